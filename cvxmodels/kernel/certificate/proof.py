"""From any point to a certificate: repair it, choose among its `Bounds`, and report on it."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass

from cvxmodels.core.certificate import Caveat, Certificate, Point
from cvxmodels.kernel.certificate import points, repair
from cvxmodels.kernel.certificate.bounds import Bounds
from cvxmodels.kernel.certificate.conditions import CompletePoint
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import Space
from cvxmodels.kernel.certificate.witness import do_no_worse_than_a_constant, rounding, searched
from cvxmodels.numerics.arrays import Array

_GRACE = 0.2  # seconds past a time limit that a certificate may spend on extra precision
_FAR_FROM_ROUNDING = 1000  # Extra precision cannot close a gap this many times the rounding errors.


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelCertificate(Certificate):
    """It keeps each constraint's residual and ‖w‖², which would cost a product with K again."""

    residuals: Array
    square: float


def prove(
    program: Program,
    space: Space,
    primal: Point,
    dual: Point,
    caveats: tuple[Caveat, ...],
    tol: float,
    seconds: float,
) -> KernelCertificate:
    """The bounds in float64, and if their gap is open, whatever narrows it within `seconds`."""
    deadline = time.perf_counter() + seconds + _GRACE
    if program.vanishes:  # The data alone show that the optimum is 0.
        primal, dual = {}, {}
    alpha = repair.feasible(program, points.read_alpha(program, primal, dual))
    bounds = searched(program, space, primal, alpha, tol / 100)
    if not bounds.gap() <= tol:
        bounds, proved_upper = _tightened(bounds, primal, tol, deadline)
        if program.rounding and not bounds.gap() <= tol:
            bounds, proved_upper = _constant(bounds, tol, deadline) or (bounds, proved_upper)
        caveats += bounds.caveats(proved_upper)
    return _certificate(bounds, caveats)


def _tightened(plain: Bounds, primal: Point, tol: float, deadline: float) -> tuple[Bounds, float]:
    """The bounds in extra precision if rounding may be why the gap is open, or else the best.

    For a user's kernel the cause may also be the shift Δ. `unshifted` leaves it out, which shows
    what it adds and is not proved. A `sharp` shift is a smaller one that takes longer to prove.
    The second result is the least upper end that is proved.
    """
    program, space, alpha = plain.program, plain.space, plain.alpha
    best = unshifted = plain
    if space.shift is not None:
        unshifted = searched(program, space.unshifted(), primal, alpha)
    allowed = tol * abs(plain.dual_objective.mid)
    sharp = (plain.upper - unshifted.upper) + (unshifted.lower - plain.lower) > allowed / 10
    error, width = rounding(plain), plain.upper - plain.lower
    if sharp or (error > allowed / 4 and not _FAR_FROM_ROUNDING * error < width < math.inf):
        with suppress(TimeoutError):
            best = searched(program, space.precise(deadline, sharp), primal, alpha, tol)
            if space.shift is not None and min(best.gap(), unshifted.gap()) > tol:
                unshifted = searched(program, best.space.unshifted(), primal, alpha, tol)
    # The shift exceeds K's own rounding by a factor that grows with n, and so may its cost.
    if unshifted.gap() <= tol < best.gap() <= min(len(alpha[0]) * tol, math.sqrt(tol)):
        return unshifted, best.upper
    if best.gap() > tol:
        do_no_worse_than_a_constant(plain)
        plain.lower = best.lower = max(plain.lower, best.lower)  # Both are from the same α.
        best = min(best, plain, key=lambda bounds: bounds.upper)
    return best, best.upper


def _constant(given: Bounds, tol: float, deadline: float) -> tuple[Bounds, float] | None:
    """The bounds of the best constant and their proved upper end, if rounding explains the gap."""
    program, space, zero = given.program, given.space, 0 * given.alpha
    bounds, proved_upper = _tightened(searched(program, space, {}, zero), {}, tol, deadline)
    if bounds.gap() > tol and space.shift is not None:
        bounds = searched(program, space.unshifted(), {}, zero)
    return (bounds, proved_upper) if bounds.gap() <= tol else None


def _certificate(bounds: Bounds, caveats: tuple[Caveat, ...]) -> KernelCertificate:
    program, lower, upper = bounds.program, bounds.lower, bounds.upper
    point = CompletePoint.of(bounds)
    around_zero = program.rounding_at(point.w)
    return KernelCertificate(
        lower,
        upper,
        points.primal_point(program, bounds.space, point.w, point.offset, point.slack),
        points.named(program, "alpha", point.alpha) | points.named(program, "beta", point.beta),
        conditions=point.conditions(upper if upper < math.inf else point.objective()),
        caveats=caveats,
        # A saved file allows for this much. A large C enlarges it, so it excuses no gap around 0.
        rounding=rounding(bounds) if 0 < lower < (1 - 1e-6) * upper else around_zero,
        residuals=point.residuals,
        square=max(point.w.square.mid, 0.0),
    )
