"""The interval of a polynomial problem, and the proof that one is unbounded."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.core.certificate import Caveat, Certificate, Point
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import round_down, round_up
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.polynomial import AffineForms, Polynomial, over_one_denominator
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.identity import largest_on_box
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.point import FeasiblePoint
from cvxmodels.polynomial.certificate.wells import LazyIdentity, survey

MAX_CURVE_DEGREE = 4


class Judgement(NamedTuple):
    """A certificate, and a point in a lower well if one showed while its gap was measured."""

    proof: Certificate
    lower_well: FeasiblePoint | None


def judge(
    program: PolyProgram,
    variation: Variation,
    bound: float,
    point: FeasiblePoint | None,
    identity: LazyIdentity | None = None,
) -> Judgement:
    """The certificate, in the user's sense and without witnesses, from a bound and a point.

    An `identity` for the problem may show that no other well is lower.
    """
    low: Fraction | float = bound
    high: Fraction | float = point.upper if point else math.inf
    must_meet = False
    if low > -math.inf and _is_homogeneous(program):
        low = program.objective.offset
    if values := lattice(program):
        origin, spacing = values
        if low > -math.inf:
            low = origin + spacing * math.ceil((Fraction(low) - origin) / spacing)
        if point:
            high = origin + spacing * math.floor((point.upper - origin) / spacing)
        # With whole values, no gap is allowed for as long as floats can show the ends to meet.
        must_meet = spacing.denominator == 1 and low < high and -(2**53) < high < 2**53
    lower = -math.inf if low == -math.inf else round_down(Fraction(low))
    upper = math.inf if high == math.inf else round_up(Fraction(high))
    scale, rounding, caveats, lower_well = 0.0, 0.0, [], None
    if point and -math.inf < lower <= 0 <= upper and lower < upper:
        scale, lower_well = survey(variation, point.x, lower, upper, identity)
        # Only an exact fit is excused its rounding. Far from the origin, that can be any size.
        rounding = variation.rounding(point) if lower == 0 else 0.0
    if point and not point.proved:
        reason = (
            "its point is feasible only once the constraints' constants are moved by up to "
            f"{round_up(point.violation):.1e}, which is within their last digits. The answer is "
            "that of the moved problem."
        )
        caveats.append(Caveat("lower" if program.maximize else "upper", reason))
    ends = (0.0 - upper, 0.0 - lower) if program.maximize else (lower, upper)
    proof = Certificate(
        *ends, scale=scale, caveats=tuple(caveats), rounding=rounding, on_lattice=must_meet
    )
    return Judgement(proof, lower_well)


def _is_homogeneous(program: PolyProgram) -> bool:
    """Whether the constraints are forms, and the objective is a form plus a constant.

    Then every whole positive multiple of a feasible point is feasible. So an objective that has any
    lower bound has that constant as one.
    """
    forms = (program.objective.varying(), *program.constraints)
    return all((mono.degrees(p.monomials) == p.degree).all() for p in forms)


@np.errstate(all="ignore")
def termwise_bound(program: PolyProgram) -> float:
    """A bound with no relaxation: each term is ≥ 0 by its signs, or is bounded over the box."""
    f, (low, high) = program.objective.varying(), program.box
    # The sign of each variable is 0 if it is unknown. An even power has the sign 1.
    signs = np.append(1, np.where(low >= 0, 1, np.where(high <= 0, -1, 0)))
    term, variable, power, _ = mono.derivatives(f.monomials)
    products = np.where(f.integers > 0, 1, -1)
    np.multiply.at(products, term, np.where(power % 2, signs[variable], 1))
    if not len(doubtful := f.only(products <= 0)):
        return round_down(program.objective.offset)
    sizes = abs(doubtful.normalized().coefficients)
    loss = (Ball.of_sum(sizes, sizes, 1) @ largest_on_box(program, doubtful.monomials)).upper
    if loss == math.inf:
        return -math.inf
    return round_down(program.objective.offset - doubtful.unit * Fraction(loss))


def lattice(program: PolyProgram) -> tuple[Fraction, Fraction] | None:
    """An origin and a spacing for the objective's values, if its variables are integers.

    If every xᵢ ≡ aᵢ modulo q, each monomial is congruent to its value at a.
    """
    f, corner, steps = program.objective, [0] * program.n, dict.fromkeys(program.integers, 1)
    for i, roots in program.whole_roots.items():
        corner[i - 1], steps[i] = roots[0], math.gcd(*(root - roots[0] for root in roots)) or 1
    if not f.variables or not steps.keys() >= set(f.variables):
        return None
    spacing = math.gcd(*f.varying().numerators) * math.gcd(*(steps[i] for i in f.variables))
    return f.at(over_one_denominator([1, *corner])), Fraction(spacing, f.denominator)


def is_descent_curve(program: PolyProgram, curve: Point) -> bool:
    """Whether xᵢ = startᵢ + directionᵢ·t^powersᵢ is feasible for all large t, with f → -∞."""
    parts = [np.asarray(curve.get(name, ()), float) for name in ("start", "direction", "powers")]
    if any(part.shape != (program.n,) or not np.isfinite(part).all() for part in parts):
        return False
    start, direction, powers = parts
    if not np.isin(powers, range(1, MAX_CURVE_DEGREE + 1)).all():
        return False
    # Whole values of t then give whole values of the integer variables.
    if any(start[i - 1] % 1 or direction[i - 1] % 1 for i in program.integers):
        return False
    # Variable k stands for t^k, so a monomial's power of t is the sum of its row.
    terms = zip(start.tolist(), direction.tolist(), powers.astype(int).tolist(), strict=True)
    forms = AffineForms([(0, a), (k, b)] for a, b, k in terms)

    def leading(p: Polynomial) -> tuple[int, int]:
        """The highest power of t along the curve, and a positive multiple of its coefficient."""
        along = p.substituted(forms)
        in_t = Polynomial.collect(along.monomials.sum(axis=1)[:, None], along.integers)
        return (in_t.monomials[-1, 0], in_t.numerators[-1]) if len(in_t) else (0, 0)

    power, value = leading(program.objective)
    return bool(
        power > 0 > value
        and all(leading(g)[1] >= 0 for g in program.inequalities)
        and all(leading(h)[1] == 0 for h in program.equalities)
    )
