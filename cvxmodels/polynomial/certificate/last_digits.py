"""How far a constraint's constant may move without changing what was meant.

That is `LAST_DIGITS` of the largest entry of its own data. It does not depend on a point or on
the objective, so no problem has both a point that such moves make feasible and a proof that it is
infeasible.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra.box import implied_box
from cvxmodels.polynomial.algebra.expansion import Refusal
from cvxmodels.polynomial.algebra.frame_choice import natural_frame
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
    _known: dict[Polynomial, Fraction] = field(default_factory=dict, init=False)

    def of(self, g: Polynomial) -> Fraction:
        if g not in self._known:
            self._known[g] = Fraction(LAST_DIGITS) * self._size(g)
        return self._known[g]

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The program's box, however the constants move."""
        program = self.program
        signed = [*((g, g) for g in program.constraints), *((-h, h) for h in program.equalities)]
        return implied_box(program.n, [s + Polynomial.constant(self.of(g)) for s, g in signed])

    @cached_property
    def _reach(self) -> ExactPoint:
        """The largest size of each variable on the unit cube of the constraints' own frame."""
        with np.errstate(all="ignore"):
            frame = natural_frame(self.program.feasibility())
        return exact_point(abs(frame.centre) + frame.radii)

    def _size(self, g: Polynomial) -> Fraction:
        """The largest coefficient, or the largest number that was typed if that is less.

        Multiplying out (x - 1000)⁶ exactly does not make the data less accurate. But a term with no
        variable, such as 647.1², has the digits of its value.

        In degree 2 or more, a change of units scales the constant at will. So the size is also no
        more than the terms at the variables' scale, or the parts of the constant that cancelled.
        """
        size = min(g.largest, largest_number(self.texts[g])) if g in self.texts else g.largest
        typed = list(self._typed_constants(g))
        size = max([size, *(value for value, is_alone in typed if is_alone)])
        if g.degree < 2:
            return size
        parts = [*(value for value, _ in typed), *_completing_constants(g)]
        return min(size, max([abs(g).at(self._reach), *parts]))

    def _typed_constants(self, g: Polynomial) -> Iterator[tuple[Fraction, bool]]:
        """The size of each typed term's constant, and whether the term has no variable."""
        names = tuple(self.program.variables[i - 1] for i in g.variables)
        for side in next(sides(self.texts.get(g, "")), ()):
            with suppress(Refusal, RecursionError):
                parser = SummandParser(side, PolyProgram(names, g))
                for weight, powers in parser.summands(Fraction(1)):
                    constant = weight * math.prod(base.offset() ** int(k) for base, k in powers)
                    yield abs(constant), not powers


def _completing_constants(g: Polynomial) -> list[Fraction]:
    """Those of a quadratic's squares, such as the 0.7² that has cancelled in x² - 1.4x + y² ≤ 0."""
    terms = dict(g.terms()) if g.degree == 2 else {}
    squares = ((m[:1], c) for m, c in terms.items() if len(m) == 2 and m[0] == m[1])
    return [terms.get(variable, 0) ** 2 / abs(4 * c) for variable, c in squares]
