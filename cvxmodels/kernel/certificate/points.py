"""Between the named entries of a user's point and a program's arrays on centred rows."""

from __future__ import annotations

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.kernel.certificate.monomials import MonomialSpace
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import LinearSpace, Space, Vector
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import narrowed
from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.numerics.verified.ball import Values

# A longer w would take over a gigabyte. If most of X's columns are empty, `coef` stands for it.
_LONGEST_VECTOR = 2**27


class NarrowedSpace(LinearSpace):
    """Sparse rows without their empty columns. A point's w has an entry for every column."""

    def __init__(self, gram: Gram, translate: bool) -> None:
        self.columns, self.width = gram.columns, gram.X.shape[1]
        super().__init__(gram.rows, translate and self.width <= _LONGEST_VECTOR)


def written(space: Space, w: Array, name: str) -> Point:
    """The entry of a point that holds w, which is in the space's coordinates."""
    if not isinstance(space, NarrowedSpace):
        return {"monomials" if isinstance(space, MonomialSpace) else name: w}
    if space.width > _LONGEST_VECTOR:
        return {}
    whole = np.zeros((space.width, *w.shape[1:]))
    whole[space.columns] = w[:-1]
    return {name: whole}


def read_alpha(program: Program, primal: Point, dual: Point) -> Array:
    """Each α as given, or else from `coef`, or else zero."""
    if "coef" in primal:
        alpha = program.multipliers(primal["coef"])
    else:
        alpha = np.zeros(program.costs.values.shape)
    return overridden(program, "alpha", alpha, dual)


def read_w(program: Program, space: Space, primal: Point, alpha: Array) -> Array | None:
    """The primal point's explicit vector, if it has one."""
    w = primal.get("monomials" if isinstance(space, MonomialSpace) else program.vector_name)
    if w is not None and isinstance(space, NarrowedSpace):
        w = dense(narrowed(np.atleast_2d(w.T), space.columns)).T.reshape(-1, *w.shape[1:])
    if not (program.total and space.origin is not None and space.origin.any()):
        return w
    # Far from the origin, one float64 centre stands for the centres that round to it.
    best = space.features.T @ primal.get("coef", program.coef(alpha))
    w = best + space.origin if w is None else w
    w, reach = w - space.origin, 0.499 * np.spacing(abs(w))
    return np.clip(best, w - reach, w + reach)


def read_offset(program: Program, space: Space, primal: Point, w: Vector) -> Values:
    """The offset for the centred rows, or None if none is given."""
    given = primal.get(program.offset_name)
    return None if given is None else given + offset_change(program, space, w)


def offset_change(program: Program, space: Space, w: Vector) -> Values:
    """What the offset gains from centring the rows and the targets."""
    if space.origin is None or w.w is None or program.total:
        return -program.level
    return space.origin @ w.w - program.level


def primal_point(program: Program, space: Space, w: Vector, offset: Values, slack: Array) -> Point:
    offset = offset - offset_change(program, space, w)
    if w.coef.ndim > 1 and space.origin is not None and space.origin.any():
        offset = offset - offset.mean()
    point = {"coef": w.coef, program.offset_name: offset}
    if w.w is not None:
        point |= written(space, w.w + space.origin if program.total else w.w, program.vector_name)
    return point | named(program, "slack", slack)


def beta(program: Program, alpha: Array) -> Array | None:
    """The multipliers of ξ ≥ 0, where the program has that constraint."""
    return None if program.squared or program.costs.hard else program.costs.values - alpha


def named(program: Program, name: str, values: Array | None) -> dict[str, Array]:
    """An entry for each kind of constraint."""
    kinds = enumerate(program.suffixes)
    return {} if values is None else {name + suffix: values[kind] for kind, suffix in kinds}


def overridden(program: Program, name: str, default: Array, point: Point) -> Array:
    """The entries of that name for each kind of constraint, where the point has them."""
    kinds = enumerate(program.suffixes)
    return np.array([point.get(name + suffix, default[kind]) for kind, suffix in kinds], float)
