"""How far a constraint's constant may move without changing what was meant.

That is `LAST_DIGITS` of the size of its own data. A coefficient and a constant have different
units, so the coefficient counts as the term that it gives at the point. In y ≤ 1e15·b with b = 0,
the last digits of 1e15 therefore excuse nothing, and no change of units hides a contradiction.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra.box import implied_box
from cvxmodels.polynomial.algebra.expansion import Refusal
from cvxmodels.polynomial.algebra.parser import largest_number, sides
from cvxmodels.polynomial.algebra.polynomial import ExactPoint, Polynomial, exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.summands import SummandParser


@dataclass(frozen=True, eq=False)
class LastDigits:
    """The moves for the constraints of `program`. `texts` has the relation that each was typed as.

    Those that integers and roots of numbers add have no text.
    """

    program: PolyProgram
    texts: Mapping[Polynomial, str]
    _known: dict[Polynomial, tuple[Fraction, Fraction]] = field(default_factory=dict, init=False)

    def of(self, g: Polynomial, sizes: ExactPoint | None = None) -> Fraction:
        """The move where the variables have these sizes, by default the least that they can."""
        if g not in self._known:
            self._known[g] = self._limit(g), self._constant(g)
        limit, constant = self._known[g]
        terms = abs(g.varying()).at(sizes or self._least_sizes)
        return Fraction(LAST_DIGITS) * min(limit, max(constant, terms))

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The program's box, however the constants move."""
        program = self.program
        signed = [*((g, g) for g in program.constraints), *((-h, h) for h in program.equalities)]
        return implied_box(program.n, [s + Polynomial.constant(self.of(g)) for s, g in signed])

    @cached_property
    def _least_sizes(self) -> ExactPoint:
        low, high = self.program.box
        return exact_point(np.nan_to_num(np.maximum(low, -high).clip(0)))

    def _limit(self, g: Polynomial) -> Fraction:
        """The largest coefficient, so that a far point excuses no more than a near one.

        It is no more than the largest number that was typed, since multiplying out (x - 1000)⁶
        exactly does not make the data less accurate.
        """
        return min(g.largest, largest_number(self.texts[g])) if g in self.texts else g.largest

    def _constant(self, g: Polynomial) -> Fraction:
        """The size of the constant before its parts cancelled, as in (x - 0.7)² + y² ≤ 0.49.

        The parts are those of the typed terms, and those of a quadratic's completed squares.
        """
        parts = [g.offset]
        if g.degree == 2:
            terms = dict(g.terms())
            parts += [terms.get(m[:1], 0) ** 2 / (4 * c) for m, c in terms.items() if _is_square(m)]
        names = tuple(self.program.variables[i - 1] for i in g.variables)
        for side in next(sides(self.texts.get(g, "")), ()):
            with suppress(Refusal, RecursionError):
                parser = SummandParser(side, PolyProgram(names, g))
                parts += [
                    weight * math.prod(base.offset() ** int(k) for base, k in powers)
                    for weight, powers in parser.summands(Fraction(1))
                ]
        return max(map(abs, parts))


def _is_square(monomial: tuple[int, ...]) -> bool:
    return len(monomial) == 2 and monomial[0] == monomial[1]
