"""A polynomial with rational coefficients, and exact arithmetic on it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.errors import InvalidInput, TooLarge
from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra import monomials as mono

Rational: TypeAlias = int | float | Fraction
# The numerators of (1, x₁, ..., xₙ), and their common denominator.
ExactPoint: TypeAlias = tuple[Array, int]

_MAX_ENTRIES = 3e7  # terms times degree in a product or a substitution, which take about 3 GB
_LONG_DENOMINATORS = 20_000  # bits in all, as in the longest coefficient that may be typed


def over_one_denominator(numbers: Iterable[Rational]) -> tuple[Array, int]:
    """Floats, integers or fractions as exact Python integers, and their common denominator."""
    ratios = [number.as_integer_ratio() for number in numbers]
    common = math.lcm(*{below for _, below in ratios})
    return np.array([above * (common // below) for above, below in ratios], object), common


def coprime(numbers: Array) -> Array:
    """The multiple of a rational vector whose entries are whole and have no common factor."""
    integers = over_one_denominator(numbers)[0]
    return integers // math.gcd(*integers)


def float_parts(number: Fraction) -> Iterator[float]:
    """Floats whose exact sum is this number. They end only if its denominator divides 2¹⁰⁷⁴."""
    while number:
        yield (part := float(number))
        number -= Fraction(part)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Σ numerators[t] · monomials[t] / denominator, with distinct monomials in graded order."""

    monomials: Array
    numerators: tuple[int, ...]
    denominator: int = 1

    @classmethod
    def from_saved(
        cls, monomials: Array, numerators: tuple[int, ...], denominator: int
    ) -> Polynomial:
        """The constructor trusts its terms to be whole and in order, and a file's may not be."""
        whole = all(type(n) is int for n in (*numerators, denominator)) and denominator > 0
        indices = monomials.dtype.kind == "i" and (monomials >= 0).all()
        if not (whole and indices and len(monomials) == len(numerators)):
            raise InvalidInput("a polynomial's terms are not whole numbers")
        return cls.collect(np.sort(monomials, axis=1), numerators, denominator)

    @classmethod
    def collect(
        cls, rows: Array, numerators: Array | Sequence[int], denominator: int = 1
    ) -> Polynomial:
        """The sum of terms that may repeat or cancel."""
        return _in_lowest_terms(*_merged(rows, np.asarray(numerators, object)), denominator)

    @classmethod
    def of(cls, rows: ArrayLike, coefficients: Array | Sequence[Rational]) -> Polynomial:
        """From rows of variables (counted from 1, with 0 for none) and exact values of numbers."""
        numbers = coefficients.tolist() if isinstance(coefficients, np.ndarray) else coefficients
        rows = np.sort(np.asarray(rows, np.int32), axis=1)
        return cls.collect(rows, *over_one_denominator(numbers))

    @classmethod
    def constant(cls, value: Rational) -> Polynomial:
        return cls.of(mono.ONE, [value])

    def __len__(self) -> int:
        return len(self.numerators)

    @cached_property
    def degree(self) -> int:
        return int(np.count_nonzero(self.monomials[-1:]))

    @cached_property
    def variables(self) -> list[int]:
        return sorted(set(self.monomials.ravel().tolist()) - {0})

    @cached_property
    def integers(self) -> Array:
        return np.array(self.numerators, object)

    @cached_property
    def coefficients(self) -> Array:
        """The nearest floats. Normalize first: a huge coefficient overflows."""
        return (self.integers / self.denominator).astype(float)

    @cached_property
    def logs(self) -> Array:
        """log₂ of each coefficient's size."""
        return np.array([math.log2(abs(n)) for n in self.numerators]) - math.log2(self.denominator)

    @property
    def offset(self) -> Fraction:
        """The constant term."""
        has_one = len(self) > 0 and not self.monomials[0].any()
        return Fraction(self.numerators[0] if has_one else 0, self.denominator)

    @property
    def largest(self) -> Fraction:
        """The size of the largest coefficient."""
        return Fraction(max(map(abs, self.numerators), default=0), self.denominator)

    @cached_property
    def unit(self) -> Fraction:
        """The power of two nearest to the largest coefficient."""
        largest = max(map(abs, self.numerators), default=self.denominator)
        # In integers, since saved witnesses depend on it and logarithms differ between machines.
        k = largest.bit_length() - self.denominator.bit_length()
        square = (largest << max(-k, 0)) ** 2
        below = (self.denominator << max(k, 0)) ** 2
        return Fraction(2) ** (k + (square > 2 * below) - (2 * square < below))

    def terms(self) -> list[tuple[tuple[int, ...], Fraction]]:
        return [
            (tuple(filter(None, row)), Fraction(above, self.denominator))
            for row, above in zip(self.monomials.tolist(), self.numerators, strict=True)
        ]

    def only(self, keep: Array) -> Polynomial:
        """The terms in the mask `keep`."""
        rows = mono.trimmed(self.monomials[keep])
        return Polynomial(rows, tuple(self.integers[keep]), self.denominator)

    def normalized(self) -> Polynomial:
        """The polynomial divided by its `unit`."""
        return self.times(1 / self.unit)

    def varying(self) -> Polynomial:
        """The polynomial without its constant term."""
        return self.only(mono.degrees(self.monomials) > 0)

    def times(self, factor: Rational) -> Polynomial:
        above, below = factor.as_integer_ratio()
        if above == below:
            return self
        if above == 0:
            return Polynomial.constant(0)
        return Polynomial(self.monomials, tuple(self.integers * above), self.denominator * below)

    def __neg__(self) -> Polynomial:
        return self.times(-1)

    def __abs__(self) -> Polynomial:
        """The polynomial with each coefficient replaced by its size."""
        return Polynomial(self.monomials, tuple(abs(self.integers)), self.denominator)

    def __add__(self, other: Polynomial) -> Polynomial:
        return total([self, other])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return total([self, -other])

    def __mul__(self, other: Polynomial) -> Polynomial:
        _require_size(len(self) * len(other) * (self.degree + other.degree))
        return Polynomial.collect(
            mono.products(self.monomials, other.monomials),
            np.outer(self.integers, other.integers).ravel(),
            self.denominator * other.denominator,
        )

    def reduced(self, signs: Array) -> Polynomial:
        """The polynomial with the square of each ±1 variable replaced by 1."""
        if not signs.any():
            return self
        rows = mono.multiply(self.monomials, signs=signs)
        return Polynomial.collect(rows, self.integers, self.denominator)

    def at(self, point: ExactPoint) -> Fraction:
        """The exact value at an `exact_point`."""
        terms, denominator = self._terms_at(point)
        return Fraction(sum(terms), denominator)

    def sensitivity(self, point: ExactPoint) -> Fraction:
        """Σ |xᵢ ∂ᵢp|: the change in the value per relative change in the coordinates."""
        terms, denominator = self._terms_at(point)
        slopes = np.zeros(len(point[0]), object)
        np.add.at(slopes, self.monomials, terms[:, None])
        return Fraction(sum(abs(slopes[1:])), denominator)

    def gradient(self, n: int) -> tuple[Array, Array]:
        """The monomials of the partial derivatives, and a column of floats for each derivative."""
        term, variable, power, rows = mono.derivatives(self.monomials)
        table, place = mono.distinct(rows)
        columns = np.zeros((len(table), n))
        columns[place, variable - 1] = power * self.coefficients[term]
        return table, columns

    def _terms_at(self, point: ExactPoint) -> tuple[Array, int]:
        above, below = point
        terms = self.integers
        for column in self.monomials.T:
            terms = terms * above[column]
        return terms, self.denominator * below ** self.monomials.shape[1]

    def substituted(self, forms: AffineForms) -> Polynomial:
        """The polynomial with each variable replaced by its affine form."""
        return next(forms.put_into([self]))


class AffineForms:
    """For each variable, the terms (variable or 0, coefficient) of what replaces it."""

    def __init__(self, forms: Iterable[Iterable[tuple[int, Rational]]]) -> None:
        kept: list[list[tuple[int, Rational]]] = [
            [(0, 1)],
            *([term for term in form if term[1]] for form in forms),
        ]
        self.counts = np.array([len(form) for form in kept])
        self.starts = np.cumsum(self.counts) - self.counts
        self.variables = np.array([i for form in kept for i, _ in form])
        self.numerators, self.denominator = over_one_denominator(
            value for form in kept for _, value in form
        )

    def put_into(self, polynomials: Iterable[Polynomial]) -> Iterator[Polynomial]:
        """Each with its variables replaced. Neighbours of one degree are treated together."""
        for width, group in itertools.groupby(polynomials, lambda p: p.monomials.shape[1]):
            parts = list(group)
            owners = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
            rows = np.column_stack([owners, np.vstack([p.monomials for p in parts])])
            sums = np.concatenate([p.integers for p in parts])
            # One factor of every term is replaced at a time, so that like terms merge early.
            for k in range(1, width + 1):
                _require_size(self.counts[rows[:, k]].sum() * width)
                source, place = spans(self.starts[rows[:, k]], self.counts[rows[:, k]])
                rows, sums = rows[source], sums[source] * self.numerators[place]
                rows[:, k] = self.variables[place]
                rows[:, 1 : k + 1].sort(axis=1)
                if k == width or self.counts.max() > 1:
                    rows, sums = _merged(rows, sums)
            ends = np.searchsorted(rows[:, 0], np.arange(len(parts) + 1)).tolist()
            for p, start, end in zip(parts, ends, ends[1:], strict=False):
                below = p.denominator * self.denominator**width
                yield _in_lowest_terms(rows[start:end, 1:], sums[start:end], below)


def exact_point(x: Array) -> ExactPoint:
    """A point in the form that `Polynomial.at` takes."""
    return over_one_denominator([1, *x.tolist()])


def total(parts: Sequence[Polynomial]) -> Polynomial:
    """The sum. Long denominators often cancel among neighbours, so those are summed by halves."""
    denominators = {p.denominator for p in parts}
    if len(parts) > 2 and sum(map(int.bit_length, denominators)) > _LONG_DENOMINATORS:
        half = len(parts) // 2
        parts = [total(parts[:half]), total(parts[half:])]
    common = math.lcm(*(p.denominator for p in parts))
    numerators = [n * k for p in parts for k in [common // p.denominator] for n in p.numerators]
    return Polynomial.collect(mono.stacked([p.monomials for p in parts]), numerators, common)


def spans(starts: Array, counts: Array) -> tuple[Array, Array]:
    """The ranges [start, start + count) end to end: for each element, its range and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner]


def _require_size(entries: int) -> None:
    if entries > _MAX_ENTRIES:
        raise TooLarge(
            "Centring the variables, or a product of polynomials, would give millions of terms. "
            "Name the parts of long terms with new variables and equalities."
        )


def _in_lowest_terms(rows: Array, numerators: Array, denominator: int) -> Polynomial:
    common = math.gcd(denominator, *numerators)
    return Polynomial(mono.trimmed(rows), tuple(numerators // common), denominator // common)


def _merged(rows: Array, numerators: Array) -> tuple[Array, Array]:
    rows, places = mono.distinct(rows)
    sums = np.zeros(len(rows), object)
    np.add.at(sums, places, numerators)
    kept = sums != 0
    return rows[kept], sums[kept]
