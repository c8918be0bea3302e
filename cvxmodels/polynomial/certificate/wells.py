"""Whether the rise of the objective from a point may measure an interval around 0.

The rise says nothing of another well, and a multiplied-out penalty can steepen several while the
rest of the objective decides among them. So the rise counts only if the squares behind the bound
confine every lower point to this well, or to a few others that are no lower. In any doubt, the
coefficients measure the interval. Nothing here is random, or depends on more than the problem, the
point and the squares, so `solve` and `certify` judge alike.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.spectra import eigh
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS, round_up
from cvxmodels.polynomial.algebra import newton
from cvxmodels.polynomial.algebra.frame import Frame, FramedProgram
from cvxmodels.polynomial.algebra.polynomial import exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.confinement import Roots, Rows, Small, on_a_flat, roots
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.point import FeasiblePoint
from cvxmodels.polynomial.certificate.repair import Grams
from cvxmodels.polynomial.certificate.restoration import Restorer
from cvxmodels.polynomial.certificate.second_order import level_flat
from cvxmodels.polynomial.relaxation.layout import MomentLayout

# A bottom that is right but for its last digits is this share of the terms' size above the minimum.
_BOTTOM = Fraction(LAST_DIGITS) ** 2
_INSIDE = Fraction(8 * EPS)  # twice the depth inside its constraints at which a point is restored
# A square confines if its weight is this share of the rise. Wells then count as one within ten
# times the distance over which the rise uses up the gap. No theorem gives the share: it defines how
# near two wells must be to count as one, and `RESOLVED` and `_REACH` follow from it.
_STIFF = 1e-2
RESOLVED = _STIFF**2  # the largest gap, as a share of the rise, at which that distance is 1/10
_EXACT = 1 / RESOLVED  # the weight of an equality: stiff, and it leaves digits for the squares
# How far, in the surroundings, a root may be from the bottom of its well. Over that distance, the
# rise uses up the largest gap.
_REACH = RESOLVED**0.5
_MAX_WELLS = 32  # so few short descents that no clock is needed, which `certify` would not share
_HOLDING, _STEPS = (1e6,), 25  # the penalty and the Newton steps of a descent from near a minimizer

# Gives an identity for the points up to a value, or None. Reading one is slow, and seldom needed.
LazyIdentity = Callable[[float], tuple[MomentLayout, Grams] | None]


class Survey(NamedTuple):
    """What an interval around 0 is measured against, and a point in a lower well if one showed."""

    scale: float
    lower_well: FeasiblePoint | None = None


def survey(
    variation: Variation, x: Array, lower: float, upper: float, identity: LazyIdentity | None
) -> Survey:
    """The measure of the interval [lower, upper] of a minimization, whose upper end is from x."""
    rise, safe = variation.weakest(x), variation.by_coefficients(x)
    if rise <= safe or upper - lower > RESOLVED * rise:
        return Survey(safe)
    program, frame = variation.program, variation.surroundings(x)
    restorer, u = Restorer(program, frame), frame.inward(x)
    if (floor := _constraint_floor(program)) > -math.inf:
        bottom = _bottom(program, frame, x, _REACH)
        if bottom and floor >= _level(program, bottom):
            return Survey(rise)
    along = level_flat(restorer.framed, u)
    equalities = restorer.framed.equalities
    exact = Small(frame, [*Rows.of(equalities, [_EXACT] * len(equalities))])
    for squares, gap in _squares(variation, restorer.framed, identity, upper, rise):
        small, resolved = [squares, exact], gap <= RESOLVED
        # An identity's residual grows with its size. Squares that weigh 1/RESOLVED times the gap
        # with that residual still confine a point to 1/100 of the surroundings.
        soft = (_STIFF if resolved else gap / RESOLVED) ** 0.5
        if math.isfinite(soft) and on_a_flat(small, frame, u, along, soft):
            return Survey(rise)
        for found in roots(small, frame, soft, max(gap, 0) ** 0.5) if resolved else ():
            if (bottoms := _bottoms(restorer, found, x)) is not None:
                lowest = min(bottoms[1:], key=lambda point: point.upper)
                is_lower = lowest.upper < _level(program, bottoms[0])
                return Survey(safe, lowest) if is_lower else Survey(rise)
    return Survey(safe)


def _constraint_floor(program: PolyProgram) -> Fraction | float:
    """The greatest c for which f = λg + c, with g = 0 or else with g ≥ 0 and λ > 0. Then f ≥ c."""
    f, floors = program.objective.varying(), []
    for k, g in enumerate(program.constraints):
        if g.variables == f.variables and len(rest := g.varying()) == len(f):
            factor = f.terms()[0][1] / rest.terms()[0][1]
            if (factor > 0 or k >= len(program.inequalities)) and not len(f - rest.times(factor)):
                floors.append(program.objective.offset - factor * g.offset)
    return max(floors, default=-math.inf)


def _squares(
    variation: Variation,
    framed: FramedProgram,
    identity: LazyIdentity | None,
    upper: float,
    rise: float,
) -> Iterator[tuple[Small, float]]:
    """Squares, with the most that their sum is at a point below `upper`, in units of the rise."""
    if typed := variation.typed:
        bases = list(framed.frame.forms.put_into(base for _, base in typed.squares))
        pairs = zip(typed.squares, bases, strict=True)
        weights = [math.sqrt(round_up(w * base.unit**2) / rise) for (w, _), base in pairs]
        groups = Rows.of([base.normalized() for base in bases], weights)
        yield Small(framed.frame, [*groups]), round_up(Fraction(upper) - typed.floor) / rise
    # A denominator would let the squares grow far out, and so hide a well there.
    if identity and (read := identity(upper)) and not read[0].denominator.degree:
        layout, (x, p, _) = read
        gamma, residual = layout.sdp.residual(x, p)
        gap = round_up(Fraction(upper) - layout.program.original(gamma))
        gap += layout.unit * abs(residual).sum()
        yield Small(layout.program.frame, [*_blocks(layout, x * layout.unit / rise)]), gap / rise


def _blocks(layout: MomentLayout, x: Array) -> Iterator[Rows]:
    """Each Gram matrix as squares q².

    If g·q² is small for an inequality g, then so is g·q, but for a factor √g. That grows no faster
    than |u| if g is quadratic, and others are left out.
    """
    for basis, owner, Q in zip(
        layout.block_bases, layout.bases.owners, layout.sdp.split(x), strict=True
    ):
        if layout.factors[owner].degree > 2:
            continue
        values, vectors = eigh(Q)
        values = np.maximum(values - len(Q) * EPS * abs(values).max(), 0)
        rows = Rows(basis, (vectors * np.sqrt(values)).T)
        yield rows.times(layout.factors[owner]) if owner else rows


def _bottoms(restorer: Restorer, found: Roots, x: Array) -> list[FeasiblePoint] | None:
    """The bottom of x's well, then that of the well at each real root that may be feasible.

    The result is None unless the roots are told apart, and each of those is at such a bottom.
    """
    points, evaluator = found.points, restorer.evaluator
    apart = abs(points[:, None] - points).max(axis=2) + np.diag(np.full(len(points), np.inf))
    # A quarter of the distance to the next root keeps even twice the reach clear of that root's.
    reach = np.minimum(_REACH * np.maximum(1, abs(points).max(axis=1)), apart.min(axis=1) / 4)
    if len(points) > _MAX_WELLS or not found.radius <= reach.min():
        return None
    powers = evaluator.powers(points.real.T)
    misses = abs(evaluator.violations((evaluator.levels @ powers)[1:])).T
    slopes = abs(evaluator.jacobians(evaluator.slopes @ powers)[:, 1:]).sum(axis=2)
    # No step within reach meets these constraints, even at twice the slope, or where that is 0.
    outside = (misses > 2 * reach[:, None] * (slopes + _REACH)).any(axis=1)
    kept = ~outside & (abs(points.imag).max(axis=1) <= reach)
    bottoms = []
    starts = restorer.frame.outward(points.real[kept])
    for start, limit in zip([x, *starts], [_REACH, *reach[kept]], strict=True):
        if (bottom := _bottom(restorer.program, restorer.frame, start, limit)) is None:
            return None
        bottoms.append(bottom)
    return bottoms if kept.any() else None


def _bottom(program: PolyProgram, frame: Frame, x: Array, reach: float) -> FeasiblePoint | None:
    """The minimizer within `reach` of x. An exact expansion about x avoids cancellation."""
    near = Restorer(program, Frame(x * program.shifts_cheaply, frame.scale))
    start = near.with_whole_values(u := near.frame.inward(x[None]))
    ends = newton.descend(near.evaluator, start, _HOLDING, _STEPS, expired=lambda: False)
    stayed = ends.converged[0] and abs(ends.points - u).max() <= reach
    return near.restore(ends.points[0]) if stayed else None


def _level(program: PolyProgram, bottom: FeasiblePoint) -> Fraction:
    """A value below this is lower than the bottom of a well by more than rounding."""
    f = program.objective
    level = bottom.value - _INSIDE * f.sensitivity(exact_point(bottom.x))
    return level - _BOTTOM * abs(f).at(exact_point(abs(bottom.x)))
