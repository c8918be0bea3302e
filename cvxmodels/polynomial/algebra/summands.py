"""The terms of an objective as they were typed, before like terms are collected."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.expansion import Expander, Sum, constant
from cvxmodels.polynomial.algebra.parser import ENDS, Parser
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram


class Summand(NamedTuple):
    """A weight times a product of powers, each given as (base, exponent)."""

    weight: Fraction
    powers: list[tuple[Sum, Fraction]]


class SummandParser(Parser):
    """Reads the text of a program's objective again. It raises `Refusal` past the usual limits."""

    def __init__(self, text: str, program: PolyProgram) -> None:
        super().__init__(text, Expander(radicals={}), program.variables)
        for name in program.variables:
            self.expander.variable(name)

    def summands(self, weight: Fraction) -> Iterator[Summand]:
        """The terms of the sum that comes next, each times `weight`."""
        yield from self._product(weight)
        while self.tokens[self.at] in ("+", "-"):
            yield from self._product(weight)

    def multiplied_out(self, summand: Summand, share: Fraction | int = 1) -> Sum:
        """The product of the powers, with each exponent times `share`."""
        powers = (self.expander.power(base, share * power) for base, power in summand.powers)
        return reduce(self.expander.product, powers, constant(1))

    def _product(self, weight: Fraction) -> Iterator[Summand]:
        """One term, or else the terms of its first bracket that has no exponent."""
        tokens, powers, bracket, divide = self.tokens, [], None, False
        while True:
            while tokens[self.at] in ("+", "-"):
                weight, self.at = -weight if tokens[self.at] == "-" else weight, self.at + 1
            start = self.at
            value, end = self.factor(0).number(), self.at
            if value is not None:
                weight = weight / value if divide else weight * value
            else:
                self.at = start
                base = self.base(0)
                if (power := self.exponent(0)) == 1 and tokens[start] == "(" and bracket is None:
                    bracket = start + 1
                else:
                    powers.append((base, Fraction(power or 0)))
            if tokens[end] in ENDS:
                break
            divide = tokens[end] == "/"
            self.at += tokens[end] in ("*", "/")
        if bracket is None:
            yield Summand(weight, powers)
            return
        self.at = bracket
        for inner in self.summands(weight):
            yield Summand(inner.weight, powers + inner.powers)
        self.at = end


def as_polynomial(terms: Sum) -> Polynomial:
    rows = mono.from_tuples(list(terms.terms))
    return Polynomial.collect(rows, list(terms.terms.values()), terms.denominator)


def typed_summands(text: str, program: PolyProgram) -> list[Polynomial]:
    """The terms in `text`, or none if it is a sum of distinct monomials and so hides nothing."""
    parser = SummandParser(text, program)
    terms = [(each.weight, parser.multiplied_out(each)) for each in parser.summands(Fraction(1))]
    if len(terms) == sum(len(product.terms) for _, product in terms) == len(program.objective):
        return []
    return [as_polynomial(p).times(weight) for weight, p in terms if weight and p.degree()]
