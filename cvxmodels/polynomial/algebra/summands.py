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
            base, power, end = self.base(0), Fraction(self.exponent(0) or 0), self.at
            opens = power == 1 and tokens[start] == "(" and bracket is None
            if not (base.degree() and power):  # This gives a number, or a root as a variable.
                base, power = self.expander.power(base, power), Fraction(1)
            if (value := base.number()) is not None:
                weight = weight / value if divide else weight * value
            elif opens:
                bracket = start + 1
            else:
                powers.append((base, power))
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


class WeightedPower(NamedTuple):
    """weight · baseᵖᵒʷᵉʳ, with a positive weight."""

    weight: Fraction
    base: Polynomial
    power: int


def typed_summands(text: str, program: PolyProgram) -> list[WeightedPower]:
    """The terms in `text` without their signs, or none if they are the objective's monomials."""
    parser, terms = SummandParser(text, program), []
    for summand in parser.summands(Fraction(1)):
        single = len(summand.powers) == 1
        base, power = summand.powers[0] if single else (parser.multiplied_out(summand), 1)
        terms.append((abs(summand.weight), base, int(power)))
    if len(terms) == sum(len(base.terms) for _, base, _ in terms) == len(program.objective):
        return []
    return [WeightedPower(w, as_polynomial(base), k) for w, base, k in terms if w and base.degree()]
