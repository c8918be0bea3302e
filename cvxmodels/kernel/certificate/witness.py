"""The search for the primal point with the least upper bound. No bound depends on it being right.

It tries the given vector with its best offset. With a large C it also *stretches* both by a factor
just above 1, which costs less than the slack of a margin that rounding leaves short.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.kernel.certificate import points, repair
from cvxmodels.kernel.certificate.bounds import Bounds, Primal
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import Space, Vector
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Values
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

# Each stretch is rounded anew, so in extra precision a few are tried, each more generous.
_STRETCHES = 5
_SHRINKS = [4.0**-k for k in range(1, 9)]  # of a vector that does worse than a constant


def searched(
    program: Program, space: Space, primal: Point, alpha: Array, tol: float = 0.0
) -> Bounds:
    """The bounds in one precision. A point whose gap is within `tol` is not stretched."""
    w = points.read_w(program, space, primal, alpha)
    bounds = Bounds(program, space, alpha, w, primal.get("coef"))
    # A cap on α (see `Program.upper`) makes a shift cheaper where C is huge.
    capped = space.shift is not None and program.margins
    cap = 4 * bounds.lower
    if not (capped and 0 < cap < program.costs.upper.max()):
        cap = math.inf
    offset = points.read_offset(program, space, primal, bounds.given)
    latest = _offer(bounds, bounds.given, offset, cap)
    for attempt in range(program.margins * (_STRETCHES if space.is_precise else 1)):
        if bounds.gap() <= tol / 2 or (t := _stretch(bounds, latest)) == 1:
            break
        t += (t - 1) * (2**attempt - 1)
        latest = _offer(bounds, space.scaled(latest.w, t), t * latest.offset, cap)
    # Biases that were repaired before, and so are centred, may only lose by a second repair.
    if np.ndim(offset) and abs(offset.mean()) <= LAST_DIGITS * abs(offset).max():
        bounds.offer(bounds.given, offset, cap)
    if cap < math.inf == bounds.upper:  # The cap fails far from the optimum.
        _offer(bounds, bounds.given, offset, math.inf)
    return bounds


def do_no_worse_than_a_constant(bounds: Bounds) -> None:
    """Replace a vector that does worse than w = 0 by the best of its small multiples."""
    space, offset = bounds.space, bounds.primal.offset
    zero = space.vectors(None, None, np.zeros(bounds.u.coef.shape))[0]
    if _offer(bounds, zero, None, math.inf) is bounds.primal:
        for t in _SHRINKS:
            _offer(bounds, space.scaled(bounds.given, t), t * offset, math.inf)


def column_points(signs: Array, costs: Array, u: Vector) -> list[tuple[Point, Point]]:
    """For each SVM of `together`, its primal point with the best offset, and its dual point."""
    points, errors = list[tuple[Point, Point]](), u.scores.radii
    for j, column in enumerate(signs.T):
        rows = column.nonzero()[0]
        own, cost, coef = column[rows], costs[rows], u.coef[:, j][rows]
        kinks = own * (1 + 2 * errors[:, j][rows]) - u.scores.mid[:, j][rows]
        b = repair.weighted_quantile(kinks, cost * (own > 0), cost * (own < 0))
        points.append(({"coef": coef, "b": b}, {"alpha": abs(coef)}))
    return points


def rounding(bounds: Bounds) -> float:
    """About what rounding errors add to the gap, directly or through the stretch."""
    errors, alpha = bounds.primal.residuals.radii, abs(bounds.alpha)
    through_stretch = 8 * errors[alpha > 0].max(initial=0) * alpha.sum()
    return bounds.dual_objective.rad + 2 * bounds.primal.objective.rad + through_stretch


def _offer(bounds: Bounds, w: Vector, offset: Values, cap: float) -> Primal:
    """Offer the vector with its best offset."""
    at_zero = bounds.program.convex_residuals(bounds.space, w, 0.0, cap)
    offset = repair.best_offset(bounds.program, at_zero, bounds.alpha, offset)
    offset = offset - offset.mean() if w.coef.ndim > 1 else offset  # Only differences matter.
    return bounds.offer(w, offset, cap)


def _stretch(bounds: Bounds, point: Primal) -> float:
    """The factor that lifts the margins clear of their rounding errors, which the stretch
    enlarges, and of the rounding of b on its way back to the user's origin."""
    program = bounds.program
    change = points.offset_change(program, bounds.space, point.w)
    spare = min(8 * float(np.spacing(abs(change)).max()), 1e-8)
    square = 2 * program.regularizer(point.w, point.offset).mid
    margins = (1 - spare) - point.residuals.mid - 4 * point.residuals.rad
    return repair.best_stretch(margins, program.costs.values, square)
