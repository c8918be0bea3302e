"""An enclosure of an exactly feasible point, beside one that is feasible to a solver's accuracy.

The equalities, and the rows that are held at 0, are solved by an enclosure. If the rest of the
cones hold the whole of it, it contains a feasible point (Jansson, Chaykin and Keil, Rigorous error
bounds for the optimal value in semidefinite programming, SIAM J. Numer. Anal. 46, 2007). Otherwise
the rows that fell below 0 are held at 0 too, as in an active-set method.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.certificate.dependence import Basis
from cvxmodels.conic.certificate.equations import correction, follows, repeats, single_entries
from cvxmodels.conic.certificate.faces import inside, mask, restricted
from cvxmodels.conic.certificate.repair_strategy import ActiveSets, Method, Weights, pivot_order
from cvxmodels.conic.data.cones import Cones
from cvxmodels.conic.data.program import Constraints, Witness
from cvxmodels.conic.data.units import far_bounds, row_max
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.cones import is_zero
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.exact_products import exact_quotient
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

_FAR = 10  # A choice: it leaves room for a few constants that add up.
_MOST_EXACT_CONES = 100


class Feasible(NamedTuple):
    """A feasible point is `centre` plus a member of `change`. It is 0 in the rows of `tight`.

    missed      None, or else the slack in each row that depends on others and disagrees with them,
                by no more than the last digits of their data. Then nothing is proved
    sensitive   whether a start that differs in its last digits may lead to another outcome
    """

    centre: Array
    change: Ball
    tight: Array = np.zeros(0, int)
    missed: Array | None = None
    sensitive: bool = False

    @classmethod
    def exactly(cls, point: Array) -> Feasible:
        return cls(point, Ball(*np.zeros((2, len(point)))))

    @property
    def ball(self) -> Ball:
        return self.change + self.centre


class _Enclosure(NamedTuple):
    """An enclosure for some equations. `confirm` says whether it holds for the dependent ones too.

    That can take exact arithmetic, so it is left until the enclosure has passed the cones.
    """

    found: Feasible
    confirm: Callable[[float], bool] = lambda deadline: True


@np.errstate(all="ignore")
def feasible_point(
    constraints: Constraints,
    witness: Witness,
    strict: bool = False,
    limits: Array | float = np.inf,
    deadline: float = np.inf,
) -> Feasible | None:
    """An enclosure of a feasible point, or None if none is proved.

    With `strict`, the point is in the interior of each curved cone, apart from entries that are 0.
    For `limits`, see `Weights`. No step begins after the `deadline` on `time.perf_counter`.
    """
    on_face = restricted(constraints, witness.steps)
    if on_face is None or not np.isfinite(witness.vector).all():
        return None
    weights = Weights(on_face, witness.vector, limits)
    for tight, method in (trials := ActiveSets(on_face, witness.tight, strict)):
        if time.perf_counter() > deadline:
            break
        face = on_face.cones.face(tight)
        solved = _solve(on_face, face.equalities, tight, weights, method)
        if not isinstance(solved, _Enclosure):
            trials.following = None if solved is None else tight & ~mask(solved, face.size)
            continue
        slack, proved = _slack(on_face, face, solved.found)
        if not (strict or proved.all()):
            proved |= _on_boundary(on_face, face, solved.found, slack, ~proved)
        if not proved.all():
            trials.following = tight | (~proved & face.signed & ~(slack.lower > 0))
        elif solved.confirm(deadline):
            routine = method in (Method.BY_POINT, Method.EVENLY) and solved.found.missed is None
            # A tiny entry that rounds to 0 would send a second repair another way.
            lost = (solved.found.centre + (step := solved.found.change.mid) == 0) & (step != 0)
            sensitive = not routine or bool(lost.any())
            return solved.found._replace(tight=tight.nonzero()[0], sensitive=sensitive)
    return None


@np.errstate(all="ignore")
def is_interior(constraints: Constraints, witness: Witness) -> bool:
    """Whether a feasible point beside the witness is in the interior of every curved cone."""
    cones = constraints.cones
    if witness.steps or (found := feasible_point(constraints, witness, strict=True)) is None:
        return False
    positive = (_slack(constraints, cones, found)[0].lower > 0) & ~mask(found.tight, cones.size)
    return bool(positive[cones.signed & ~cones.inequalities].all())


def _slack(constraints: Constraints, face: Cones, found: Feasible) -> tuple[Ball, Array]:
    """b - Ax on the enclosure, and a mask of the rows whose cones are proved to hold it."""
    A, b, size = constraints.operator, constraints.b, constraints.absolute
    slack = b - product(A, found.ball, size)
    if (proved := inside(face, slack)).all():
        return slack, proved
    slack = -accurate_product(A, found.centre, b) - product(A, found.change, size)
    return slack, inside(face, slack)


def _on_boundary(
    constraints: Constraints, face: Cones, found: Feasible, slack: Ball, doubtful: Array
) -> Array:
    """The `doubtful` rows of second-order cones that rational arithmetic shows to hold a point.

    This is for slacks that the enclosure fixes exactly, and that are on the boundary to rounding.
    """
    proved, A = np.zeros(face.size, bool), constraints.operator
    fixed = constraints.absolute @ ((found.change.mid != 0) | (found.change.radii != 0)) == 0
    for block in (block for block in face.blocks if block.kind in ("soc", "rotated")):
        S = slack.mid[block.rows] / abs(slack.mid[block.rows]).max(axis=1, keepdims=True)
        near = (doubtful & fixed)[block.rows].all(axis=1) & (abs(_excess(block.kind, S)) < 2.0**-40)
        for rows in block.rows[near][:_MOST_EXACT_CONES]:
            from cvxmodels.numerics.verified import exact

            image = exact.sparse_product(A[rows], exact.entries(found.centre))
            s = exact.entries(constraints.b[rows]) - image
            proved[rows] = _excess(block.kind, s[None])[0] <= 0 and (s[block.signed] >= 0).all()
    return proved


def _excess(kind: str, S: Array) -> Array:
    """‖z‖² less its bound, for each second-order or rotated cone."""
    if kind == "soc":
        return (S[:, 1:] ** 2).sum(axis=1) - S[:, 0] ** 2
    return (S[:, 2:] ** 2).sum(axis=1) - 2 * S[:, 0] * S[:, 1]


def _solve(
    constraints: Constraints, equal: Array, tight: Array, weights: Weights, method: Method
) -> _Enclosure | Array | None:
    """Enclose a solution of the rows of the mask `equal`, or name `tight` rows to let go first."""
    rows, centre = equal.nonzero()[0], weights.point.copy()
    if not len(rows):
        return _Enclosure(Feasible.exactly(centre))
    G, h = constraints.operator[rows], constraints.b[rows]
    if method is Method.EXACT:
        return (found := _solve_exactly(G, h, centre)) and _Enclosure(found)
    # An equation in one unknown that a float solves exactly is met by fixing that unknown.
    single, column, entry = single_entries(G)
    solved, movable = np.zeros(len(rows), bool), np.ones(len(centre), bool)
    if len(single):
        value, exact = exact_quotient(h[single], entry)
        centre[column[exact]] = value[exact]
        solved[single], movable[column[exact]] = exact & (centre[column] == value), False

    if is_zero(residual := -accurate_product(G, centre, h)).all():
        return _Enclosure(Feasible.exactly(centre))

    basis = Basis(G, weights.of(G, h, equal, method) * movable, solved.copy(), method)
    change = correction(G, residual, basis.stages, movable)
    for stage in basis.stages:
        solved |= stage.rows
    if solved.all() and not tight.any():
        return _Enclosure(Feasible(centre, change))

    centre = centre + change.mid
    change, residual = _refined(basis, h, centre, movable)
    if not np.isfinite(residual.rad).all():
        return None
    slack = np.zeros(len(equal))
    slack[rows] = _misses(residual, solved)
    if not slack.any():
        solved |= is_zero(residual)
        found = Feasible(centre, change)
        return _Enclosure(found, partial(_all_follow, basis, h, found, movable, solved))
    required = (tight | constraints.cones.equalities)[rows]
    parts = np.searchsorted(rows, constraints.parts)

    def released(x: Array, misses: Array) -> Array | None:
        sizes = constraints.constants[rows] + abs(G) @ abs(x)
        return basis.release(~solved, misses, tight[rows], required, sizes, parts)

    if (release := released(centre, slack[rows])) is None and _is_far(constraints, centre):
        # A solver can run along the equations until any contradiction is in the last digits of
        # their terms. The contradiction must then be that small at their least solution too.
        least = centre * ~movable
        least += correction(G, -accurate_product(G, least, h), basis.stages, movable).mid
        _, residual = _refined(basis, h, least, movable)
        if not np.isfinite(residual.rad).all():
            return None
        release = released(least, misses) if (misses := _misses(residual, solved)).any() else None
    if release is None:
        return _Enclosure(Feasible(centre, change, missed=slack))
    return rows[release] if release.any() else None


def _is_far(constraints: Constraints, x: Array) -> bool:
    """Whether x is far larger than any constant of the constraints accounts for."""
    entries = row_max(constraints.absolute)
    lengths = abs(constraints.b) / np.where(entries > 0, entries, 1.0)
    return bool(abs(x).max() > _FAR * lengths[~far_bounds(constraints)].max(initial=0))


def _refined(basis: Basis, h: Array, centre: Array, movable: Array) -> tuple[Ball, Ball]:
    """The change from a centre that is near a solution, and every slack to about 30 digits."""
    residual = -accurate_product(basis.G, centre, h)
    change = correction(basis.G, residual, basis.stages, movable)
    return change, residual - product(basis.G, change)


def _misses(residual: Ball, solved: Array) -> Array:
    """The slacks of the unsolved rows, or 0 where they may be 0."""
    return np.where(~solved & (abs(residual.mid) > residual.rad), residual.mid, 0.0)


def _all_follow(
    basis: Basis, h: Array, found: Feasible, movable: Array, solved: Array, deadline: float
) -> bool:
    """Whether every equation follows exactly from those that are `solved`."""
    if solved.all():
        return True
    # The solved rows are independent, so with as many of them as unknowns they have one solution.
    # If all rows hold at the simplest floats in its enclosure, those are the solution.
    unknowns = np.count_nonzero(movable & (abs(G := basis.G).sum(axis=0) > 0))
    is_unique = unknowns == sum(np.count_nonzero(stage.rows) for stage in basis.stages)
    guess = (centre := found.centre) + (change := found.change).mid
    guess[movable & (abs(guess) <= change.radii + LAST_DIGITS * abs(change.mid))] = 0.0
    if is_unique and is_zero(accurate_product(G, guess, h)).all():
        return True
    copies, originals = basis.copies(solved)
    solved[copies[solved[originals] & repeats(G, h, copies, originals)]] = True
    for row, z in basis.guesses(np.flatnonzero(~solved)):
        if time.perf_counter() > deadline:
            return False
        z[~solved & (np.arange(len(z)) != row)] = 0.0
        if not (np.isfinite(z).all() and follows(G, h, centre, movable, z, row)):
            return False
        solved[row] = True
    return bool(solved.all())


def _solve_exactly(G: Matrix, h: Array, near: Array) -> Feasible | None:
    """In rational arithmetic, for a few equations that are too ill conditioned for an enclosure."""
    from cvxmodels.numerics.verified import exact

    if not exact.is_quick(G):
        return None
    order = pivot_order(dense(G))
    if (solution := exact.solve(G[:, order], h, near[order])) is None:
        return None
    x = [solution[k] for k in np.argsort(order)]
    if not np.isfinite(centre := Ball.of_fractions(x).mid).all():
        return None
    rest = [entry - Fraction(value) for entry, value in zip(x, centre.tolist(), strict=True)]
    return Feasible(centre, Ball.of_fractions(rest))
