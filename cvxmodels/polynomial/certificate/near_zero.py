"""What an interval that contains 0 is measured against, since a relative gap means nothing.

The measure is the objective's weakest variation around the point. Derivatives cannot give it alone.
In f = P·g + h, a penalty g may vanish on a curve, or at several points, and h decides among those
while P hides it from floats. So the measure is also held down by f's exact coefficients.

Theorem. Let g have whole coefficients, and leave the constant terms out. For every P, the greatest
common divisor of f's coefficients is at most 2·max|gᵢ|·max|hᵢ|, unless h is a multiple of g.
Proof: some gᵢfⱼ - gⱼfᵢ = gᵢhⱼ - gⱼhᵢ is not 0, and it is a whole multiple of that divisor.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS, round_up
from cvxmodels.polynomial.algebra.box import two_values
from cvxmodels.polynomial.algebra.expansion import Refusal
from cvxmodels.polynomial.algebra.frame import Frame, FramedProgram
from cvxmodels.polynomial.algebra.frame_choice import (
    balanced,
    constant_directions,
    curvature_scale,
    power_of_two,
)
from cvxmodels.polynomial.algebra.polynomial import AffineForms, ExactPoint, Polynomial, exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.squares import TypedSquares
from cvxmodels.polynomial.algebra.summands import WeightedPower, typed_summands
from cvxmodels.polynomial.certificate.point import FeasiblePoint
from cvxmodels.polynomial.certificate.second_order import least_rise

_MAX_ENTRIES = 5e7  # of a dense matrix of derivatives, whose decomposition then takes seconds


@dataclass(eq=False)
class Variation:
    """How much the objective of `program` changes around a point.

    `text` is how it was typed, and `typed` holds the squares that it was typed as.
    """

    program: PolyProgram
    frame: Frame
    text: str | None = None
    typed: TypedSquares | None = None
    _last: tuple[Array, tuple[float, float]] | None = field(default=None, init=False)

    def weakest(self, x: Array) -> float:
        """What an interval around 0 is measured against if `wells` shows that none is lower."""
        return self._at(x)[0]

    def by_coefficients(self, x: Array) -> float:
        """What it is measured against otherwise. It is 0 if nothing is."""
        return self._at(x)[1]

    def measured(self, x: Array) -> tuple[float, float]:
        """The weakest variation, and the part of it that no penalty can have enlarged.

        Both are at most the weakest variation along a line, and that of the weakest typed term. By
        the theorem above, the coefficients' common divisor is the third limit on the second.
        Coefficients with many digits make the divisor tiny, though. So at a strict local minimizer,
        which lies in no valley, the first may exceed it up to the least rate of rise. It then stays
        below 1 and below every difference between the sizes of the coefficients.
        """
        program = self.program
        if program.objective.degree == 0:
            return 1.0, 1.0
        framed = self.surroundings(x).normalize(program)
        if not (along_lines := _along_lines(framed)) or self._summands is None:
            return 0.0, 0.0
        units = _decimal_units(framed.frame)
        f = program.objective.substituted(AffineForms([(i, u)] for i, u in enumerate(units, 1)))
        divisor, difference = _divisor_and_difference(f.varying())
        most = min([along_lines, *map(round_up, self._of_summands(framed.frame))])
        safe, most = min(most, divisor), min(most, 1.0, difference)
        if most <= safe:
            return safe, safe
        rise = least_rise(framed, framed.frame.inward(x), program.whole) * round_up(framed.unit)
        return max(safe, min(rise, most)), safe

    def _at(self, x: Array) -> tuple[float, float]:
        """A search asks about the same point again with each new bound."""
        if self._last is None or not np.array_equal(self._last[0], x):
            self._last = x.copy(), self.measured(x)
        return self._last[1]

    def rounding(self, point: FeasiblePoint) -> float:
        """How much of an interval the rounding of the point's coordinates explains.

        Only an exact fit is excused, in which each typed term vanishes. So a penalty's rounding
        does not cover for another term. Whole and two-valued coordinates are not rounded at all.
        """
        program, x = self.program, exact_point(point.x)
        if program.whole.any() or any(map(two_values, program.equalities)):
            return 0.0
        excesses = [
            weight * max(abs(base.at(x)) - 2 * _rounding(base, x), Fraction(0)) ** power
            for weight, base, power in self._summands or ()
        ]
        if any(excess > 0 for excess in excesses):
            sizes = self._of_summands(self.surroundings(point.x))
            if any(a > Fraction(LAST_DIGITS) * b for a, b in zip(excesses, sizes, strict=True)):
                return 0.0
        return round_up(_rounding(program.objective, x) + 2 * abs(point.upper - point.value))

    def along_lines(self, x: Array) -> float:
        """The weakest variation along a line through x. A penalty can enlarge it."""
        if self.program.objective.degree == 0:
            return 1.0
        return _along_lines(self.surroundings(x).normalize(self.program))

    @cached_property
    def _summands(self) -> list[WeightedPower] | None:
        """The typed terms, or None if they are too many to multiply out one by one."""
        try:
            return typed_summands(self.text, self.program) if self.text else []
        except (Refusal, RecursionError):
            return None

    def _of_summands(self, frame: Frame) -> list[Fraction]:
        """The variation of each typed term, from its base's coefficients about the centre."""
        terms = self._summands or []
        forms = Frame(frame.centre, np.array(_decimal_units(frame), float)).forms
        bases = forms.put_into(term.base for term in terms)
        return [
            weight * ((abs(base.offset) + base.varying().largest) ** k - abs(base.offset) ** k)
            for (weight, _, k), base in zip(terms, bases, strict=True)
        ]

    def surroundings(self, x: Array) -> Frame:
        """The frame whose unit cube counts as the surroundings of x.

        A variable moves by no more than its scale in `frame`, the larger of its own size and 1, and
        the distance at which higher terms overtake lower ones. So neither a wide box, a tiny
        coefficient nor a far origin can enlarge it. An integer moves by no more than 1.
        """
        program = self.program
        centre = x * program.shifts_cheaply
        own = np.maximum(abs(x), np.minimum(1, 2 * balanced(program.unconstrained())))
        curved = np.maximum(1, curvature_scale(program, Frame(centre, np.ones(program.n))))
        own = np.where(program.whole, np.minimum(own, 1), own)
        return Frame(centre, power_of_two(np.min([self.frame.radii, own, curved], axis=0)))


def _along_lines(framed: FramedProgram) -> float:
    """The least change of the objective over the unit cube, among directions that have any.

    The derivative along v is a polynomial whose coefficients are linear in v, so the weakest
    direction belongs to the least singular value of that map. The result is 0 if floats cannot see
    that value.
    """
    f, n = framed.objective, framed.n
    if max(len(f), len(framed.polynomials), n) * n > _MAX_ENTRIES:
        return 0.0
    sizes = np.linalg.svd(f.gradient(n)[1], compute_uv=False)
    seen = sizes[sizes > LAST_DIGITS * sizes[0]]
    if (unseen := len(f.variables) - len(seen)) and unseen > len(constant_directions(f, n)):
        return 0.0
    return float(seen[-1]) * round_up(framed.unit)


def _divisor_and_difference(f: Polynomial) -> tuple[float, float]:
    """The coefficients' greatest common divisor, and the least difference between their sizes."""
    steps = np.diff(np.unique(abs(f.integers)), prepend=0)
    divisor, least = (Fraction(k, f.denominator) for k in (math.gcd(*steps), steps.min()))
    return round_up(divisor), round_up(least)


def _decimal_units(frame: Frame) -> list[Fraction]:
    """Powers of ten near the frame's scales. A change of units is mostly by such a factor."""
    return [Fraction(10) ** int(k) for k in np.log10(frame.scale)]


def _rounding(p: Polynomial, point: ExactPoint) -> Fraction:
    """How much p changes when each coordinate moves in its last place, at both ends."""
    return 2 * Fraction(EPS) * p.sensitivity(point)
