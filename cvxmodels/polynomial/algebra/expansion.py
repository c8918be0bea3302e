"""Multiplying out what a user wrote, within stated limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

MAX_DEGREE = 200
MAX_INDEX = 12  # of a root
MAX_NESTING = 150
MAX_TERMS = 1_000_000
MAX_PRODUCTS = 5_000_000  # of two terms, while multiplying out one problem
MAX_BITS = 20_000  # of a numerator or denominator: about 6,000 digits


class Refusal(Exception):
    """Why a part of an expression cannot be used. The reader adds where it stands."""


class Sum(NamedTuple):
    """Integer coefficients by sorted tuple of variables, over one denominator."""

    terms: dict[tuple[int, ...], int]
    denominator: int = 1

    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    def bits(self) -> int:
        return max([self.denominator, *map(abs, self.terms.values())]).bit_length()

    def offset(self) -> Fraction:
        return Fraction(self.terms.get((), 0), self.denominator)

    def number(self) -> Fraction | None:
        """Its value, if it has no variable."""
        return None if self.degree() else self.offset()


class Radical(NamedTuple):
    """The positive number whose power `degree` is `radicand`."""

    radicand: Fraction
    degree: int

    def __float__(self) -> float:
        return math.pow(self.radicand, 1 / self.degree)


Term = tuple[tuple[int, ...], int, int]  # variables, numerator, denominator


def check(degree: int = 0, bits: int = 0) -> None:
    if degree > MAX_DEGREE:
        raise Refusal(f"its degree is above the limit of {MAX_DEGREE}. Lower the exponents")
    if bits > MAX_BITS:
        raise Refusal("a coefficient has over 6,000 digits. Round it, or change the units")


def summed(terms: Sequence[Term]) -> Sum:
    common = 1
    for below in {below for _, _, below in terms}:
        common = math.lcm(common, below)
        check(bits=common.bit_length())
    result: dict[tuple[int, ...], int] = {}
    for key, above, below in terms:
        result[key] = result.get(key, 0) + above * (common // below)
    return Sum({key: value for key, value in result.items() if value}, common)


class Expander:
    """Numbers the variables as they appear, and counts the work of one problem.

    Given `radicals`, it takes a root of a number as one more variable, and notes it there.
    """

    def __init__(self, radicals: dict[str, Radical] | None = None) -> None:
        self.radicals = radicals
        self.names: dict[str, int] = {}
        self.work = 0

    def variable(self, name: str) -> int:
        return self.names.setdefault(name, len(self.names) + 1)

    def product(self, left: Sum, right: Sum) -> Sum:
        degree, bits = left.degree() + right.degree(), left.bits() + right.bits()
        check(degree, bits)
        self.work += len(left.terms) * len(right.terms) * (1 + degree // 16 + bits // 512)
        terms: dict[tuple[int, ...], int] = {}
        for a, x in left.terms.items():
            if self.work > MAX_PRODUCTS or len(terms) > MAX_TERMS:
                raise Refusal(
                    f"multiplying it out takes over {MAX_PRODUCTS:,} products or {MAX_TERMS:,} "
                    "terms. Name inner sums with new variables and equalities"
                )
            for b, y in right.terms.items():
                key = tuple(sorted(a + b))
                terms[key] = terms.get(key, 0) + x * y
        return Sum({k: v for k, v in terms.items() if v}, left.denominator * right.denominator)

    def power(self, base: Sum, exponent: Fraction | int | None) -> Sum:
        if exponent and exponent.denominator > 1 and self.radicals is not None:
            radicand, index = base.number(), exponent.denominator
            if radicand is not None:
                if not (1e-30 <= radicand <= 1e30 and index <= MAX_INDEX):
                    raise Refusal(
                        f"a root needs a number from 1e-30 to 1e30, and an index up to {MAX_INDEX}"
                    )
                name = f"({radicand})^(1/{index})"
                self.radicals[name] = Radical(radicand, index)
                whole, rest = divmod(exponent.numerator, index)
                root = Sum({(self.variable(name),) * rest: 1})
                return self.product(self.power(base, whole), root)
        if exponent is None or exponent.denominator != 1:
            raise Refusal("a polynomial has only whole numbers as exponents")
        count = int(exponent)
        if count < 0:
            base, count = reciprocal(base), -count
        check(base.degree() * count, (base.bits() - 1) * count)
        if (value := base.number()) is not None:
            return constant(value**count)
        result = base if count else constant(1)
        for _ in range(count - 1):
            result = self.product(result, base)
        return result


def constant(value: Fraction | int) -> Sum:
    return Sum({(): value.numerator} if value else {}, value.denominator)


def reciprocal(divisor: Sum) -> Sum:
    value = divisor.number()
    if value is None:
        raise Refusal("a polynomial cannot divide by a variable or a root. Multiply through by it")
    if value == 0:
        raise Refusal("it divides by zero")
    return constant(1 / value)
