"""The interval between an integer point and the bound of a tree."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.conic.certificate import near_zero
from cvxmodels.conic.certificate.optimality import DEFAULT_TOL
from cvxmodels.conic.data.program import Program, Witness
from cvxmodels.core.branching import Bound, Node, replay
from cvxmodels.core.certificate import Caveat, Certificate, Point
from cvxmodels.nonconvex.certificate.region import TREE, Root
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import round_down, round_up

_NEGLIGIBLE = DEFAULT_TOL / 10  # of the scale: up to this, the rounding of the data may count as 0
_ANY_SCALE = math.ulp(0.0)  # that an interval may need, while its other end and the tol are unknown


class Incumbent(NamedTuple):
    """A point beside which an exactly feasible one has the same integers and at most this value.

    y                 multipliers of the program with those integers fixed
    scale, rounding   as in a `Certificate`
    """

    value: Bound = math.inf
    x: Witness | None = None
    y: Array = np.zeros(0)
    caveat: str | None = None
    scale: float = 0.0
    rounding: float = 0.0


def incumbent(root: Root, x: Witness, y: Array, to_beat: Bound = math.inf) -> Incumbent:
    """What x proves once its integers are rounded and fixed. Without a proof the value is inf.

    A point whose value is not below `to_beat` gets no scale, since it will not be kept.
    """
    if not np.isfinite(x.vector).all():
        return Incumbent()
    prover = root.fixed(x.vector)
    program, found = prover.program, prover.upper(x)
    if not found.value < math.inf:
        return Incumbent()
    vector = found.witness.vector.copy()
    vector[root.integers] = np.rint(x.vector[root.integers]) + 0.0
    y = y if np.shape(y) == program.b.shape and np.isfinite(y).all() else np.zeros(len(program.b))
    value, point = found.value, found.witness._replace(vector=vector)
    if root.step:  # The objective has only integer variables, so its value is known exactly.
        return Incumbent(_exact_value(program, vector), point, np.zeros(0), found.caveat)
    if not value < to_beat:
        return Incumbent(value, point, y, found.caveat)
    (reach, width), scale = near_zero.rounding(prover, point, y, root.integers), 0.0
    if -reach <= value <= max(reach, 1.0):  # Otherwise no interval around 0 can pass.
        scale = near_zero.weakest_variation(prover, vector, y, _ANY_SCALE, root.integers)
    rounding = max(width, min(reach, _NEGLIGIBLE * scale))
    return Incumbent(value, point, y, found.caveat, scale, rounding)


def _exact_value(program: Program, x: Array) -> Fraction:
    from cvxmodels.numerics.verified import exact

    entries = exact.entries(x)
    value: Any = exact.entries(program.c) @ entries
    if program.P is not None:
        value += entries @ exact.sparse_product(program.P, entries) / 2
    return Fraction(program.offset) + Fraction(int(value.p), int(value.q))


def admissible(root: Root, best: Incumbent, strict: Sequence[Node] = ()) -> bool:
    """Whether a point is feasible, or else nearly so where the `strict` tree leaves no other."""
    if best.x is None or best.caveat is None:
        return True
    box = dataclasses.replace(root.box, strict=True)
    return box.contradicts(best.x.vector) or any(replay(n, box) == -math.inf for n in strict)


def interval(root: Root, best: Incumbent, least: Bound, tree: Point) -> Certificate:
    """In the user's sense and names, from a proved bound `least` on the program's minimum.

    `tree` holds the tree of that bound, and then the strict one if the point needs it. A point that
    is not admissible is kept as "near", and bounds nothing.
    """
    if (x := best.x) and not admissible(root, best, TREE.unpack(tree)[1:2] if best.caveat else ()):
        best, tree = Incumbent(), {**tree, "near": x.vector}
    form, ends = root.form, (min(least, best.value), best.value)  # A caveat may let them cross.
    lower, upper = (
        rounded(end) if isinstance(end, Fraction) else end
        for rounded, end in zip((round_down, round_up), ends, strict=True)
    )
    if not root.step and max(lower, -upper) <= best.rounding:
        lower, upper = min(lower, 0.0), max(upper, 0.0)
    caveats = [Caveat("upper", reason) for reason in (best.caveat, form.caveat) if reason]
    return Certificate(
        *root.prover.shown(lower, upper),
        {} if best.x is None else form.variables.of(best.x),
        {**tree, "fixed": best.y} if len(best.y) else tree,
        best.scale,
        caveats=tuple(caveat.mirrored() if form.maximizes else caveat for caveat in caveats),
        rounding=best.rounding,
        # Ends that are equal but are not floats still lie a last digit apart.
        on_lattice=bool(root.step) and ends[0] != ends[1],
    )
