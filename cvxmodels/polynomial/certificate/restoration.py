"""From a point that is feasible to a solver's accuracy to one that `point` accepts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS, round_down
from cvxmodels.polynomial.algebra.evaluator import Evaluator
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.point import FeasiblePoint, check_point, prove
from cvxmodels.polynomial.relaxation.extraction import Moments
from cvxmodels.polynomial.relaxation.layout import MomentLayout

ACTIVE_AT_MOMENTS = 1e-4  # the error in a point from moments that are accurate to 1e-8
_DEPTHS = (0, 0.25, 1, 4, 16, 256, 65536)  # inside the active inequalities, in units of rounding
_MAX_STEPS = 60
_TRIALS, _FEW_VARIABLES = 8, 100  # Each trial takes dense steps, so a larger problem gets one.


def tie_level(program: PolyProgram, point: FeasiblePoint) -> Fraction:
    """The highest value that the last digits of a point cannot tell from its own."""
    return point.upper + Fraction(LAST_DIGITS) * program.objective.sensitivity(exact_point(point.x))


def better(program: PolyProgram, one: FeasiblePoint, other: FeasiblePoint) -> FeasiblePoint:
    """A proved point comes first, then the lower, but an exact one if it is as low to rounding."""
    first, second = sorted((one, other), key=lambda point: (not point.proved, point.upper))
    exact = first.violation and not second.violation and second.upper <= tie_level(program, first)
    return second if exact else first


def ties(
    program: PolyProgram, frame: Frame, points: list[FeasiblePoint], best: FeasiblePoint
) -> list[FeasiblePoint]:
    """The points that are as low as `best`, to the accuracy of a local search."""
    if all(point.value == best.value for point in points):
        return points
    allowed = tie_level(program, best) - best.value + Fraction(EPS) * abs(best.value)
    others = [d for point in points if (d := abs(point.value - best.value)) > allowed]
    # The weakest variation takes time to find, and matters only for values that are very close.
    if others and min(others) * 10**6 < program.objective.substituted(frame.forms).varying().unit:
        allowed += Fraction(min(1e-9 * Variation(program, frame).weakest(best.x), 1e300))
    return [point for point in points if abs(point.value - best.value) <= allowed]


def trial_points(program: PolyProgram, layout: MomentLayout, primal: Point) -> Iterator[Array]:
    """Points that may be feasible: a given one, and those near given moments or random points."""
    if "point" in primal:
        yield primal["point"]
    count = _TRIALS if program.n <= _FEW_VARIABLES else 1
    starts = np.random.default_rng(0).uniform(-1, 1, (count, program.n))
    starts[0] = Moments(layout, [], primal["start"]).mean() if "start" in primal else 0
    restorer = Restorer(program, layout.program.frame, ACTIVE_AT_MOMENTS)
    yield from (point.x for point in map(restorer.restore, starts) if point)


class Restorer:
    """A problem in one frame, with its derivatives in floats.

    An inequality counts as active where its slack in the frame is below `active`. Integers
    are rounded, and then stay as they are. `moved` may accept a point that has no proof.
    """

    def __init__(
        self,
        program: PolyProgram,
        frame: Frame,
        active: float = 1e-9,
        moved: Callable[[Array], FeasiblePoint | None] = lambda x: None,
    ) -> None:
        self.moved = moved
        self.program, self.frame, self.framed = program, frame, frame.normalize(program)
        self.evaluator, self.active = Evaluator(self.framed, program.whole), active

    def restore(self, u: Array, best: FeasiblePoint | None = None) -> FeasiblePoint | None:
        """A feasible point near u. No proof is attempted for one that is as high as `best`."""
        x, found = self.frame.outward(u), None
        x = np.where(self.program.whole, np.rint(x) + 0.0, x)
        for point in self._projections(x):
            point = self._rounded(point.x, point) or point
            if best and best.proved and best.upper <= tie_level(self.program, point):
                return point
            if proved := prove(self.program, self.frame, point):
                return proved
            found = found or self.moved(point.x)
        if found or not (rounded := self._rounded(x, None)):
            return found
        return prove(self.program, self.frame, rounded) or self.moved(rounded.x)

    def with_whole_values(self, starts: Array) -> Array:
        """Rows of u with their integers rounded. Descents round the ±1 variables themselves."""
        if not (integers := self.evaluator.fixed > self.evaluator.signs).any():
            return starts
        x = self.frame.outward(starts)
        return self.frame.inward(np.where(integers, np.rint(x), x))

    def _projections(self, x: Array) -> Iterator[FeasiblePoint]:
        """Gauss-Newton steps onto the equalities and ever deeper inside the active inequalities.

        Points that meet the inequalities exactly come first.
        """
        program, frame, evaluator = self.program, self.frame, self.evaluator
        one_sided, outside = evaluator.is_inequality[:, 0], []
        if not program.constraints or evaluator.fixed.all():
            yield from filter(None, [check_point(program, x)])
            return
        values, depths, violation = self.constraints(x), list(_DEPTHS), math.inf
        for depth in depths:
            active = np.flatnonzero(~one_sided | (values < self.active))
            slopes = evaluator.slopes @ evaluator.powers(frame.inward(x))
            J = evaluator.sparse_jacobian(slopes)[active + 1].toarray() * ~evaluator.fixed
            if not (np.isfinite(J).all() and np.isfinite(values).all()):
                break
            aims = one_sided[active] * depth * EPS * (abs(J) @ abs(x / frame.scale))
            step = np.linalg.lstsq(J, aims - values[active], rcond=1e-10)[0] * frame.scale
            x = np.where(program.whole, x, x + step)
            x[abs(x) < 4 * EPS * frame.radii] = 0
            values = self.constraints(x)
            if point := check_point(program, x):
                if (values[one_sided] >= 0).all():
                    yield point
                else:
                    outside.append(point)
            elif (left := abs(evaluator.violations(values[:, None])).max()) < violation / 2:
                violation = left  # Where a gradient vanishes, convergence is slow but steady.
                depths += [0] * (len(depths) < _MAX_STEPS)
        yield from outside[:1]

    def constraints(self, x: Array) -> Array:
        """The normalized constraints, evaluated exactly and rounded down."""
        if not np.isfinite(x).all():
            return np.full(len(self.framed.units), np.nan)
        point, pairs = exact_point(x), zip(self.program.constraints, self.framed.units, strict=True)
        return np.array([round_down(g.at(point) / unit) for g, unit in pairs])

    def _rounded(self, x: Array, found: FeasiblePoint | None) -> FeasiblePoint | None:
        """The point with coordinates rounded to short decimals, if that is as good as `found`.

        Problems that people write have round answers, which are exactly feasible and optimal. At a
        flat minimum all coordinates may be off in the third digit.
        """
        for short in self.shortened(x):
            point = check_point(self.program, short)
            if point and (not found or self._as_good(point, found)):
                return point
        return None

    def shortened(self, x: Array) -> Iterator[Array]:
        """x with all its coordinates rounded to short decimals, then with those that nearly are."""
        if not np.isfinite(x).all():
            return
        digits = 2 - np.floor(np.log10(self.frame.radii)).astype(int)
        short = np.array([round(*pair) for pair in zip(x.tolist(), digits.tolist(), strict=True)])
        moves = abs(short - x) / self.frame.radii
        for near in ((moves < 2e-3).all(), moves < 1e-8):
            if (near & (moves > 0)).any():
                yield np.where(near, short + 0.0, x)

    def _as_good(self, point: FeasiblePoint, found: FeasiblePoint) -> bool:
        return point.violation <= found.violation and point.value <= tie_level(self.program, found)
