"""A polynomial problem in standard form."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.box import implied_box, whole_roots
from cvxmodels.polynomial.algebra.polynomial import ExactPoint, Polynomial


@dataclass(frozen=True, eq=False, repr=False)
class PolyProgram:
    """Minimize `objective` where every inequality is ≥ 0 and every equality is 0.

    With `maximize`, `objective` is the negative of the user's, and results are negated back.
    `integers` are the variables, counted from 1, that must be whole.
    """

    variables: tuple[str, ...]
    objective: Polynomial
    inequalities: tuple[Polynomial, ...] = ()
    equalities: tuple[Polynomial, ...] = ()
    maximize: bool = False
    integers: tuple[int, ...] = ()

    @property
    def n(self) -> int:
        return len(self.variables)

    @property
    def sense(self) -> int:
        return -1 if self.maximize else 1

    @property
    def constraints(self) -> tuple[Polynomial, ...]:
        return self.inequalities + self.equalities

    @property
    def polynomials(self) -> tuple[Polynomial, ...]:
        return (self.objective, *self.constraints)

    @cached_property
    def least_order(self) -> int:
        """The first order whose moments reach every term."""
        return max(1, *((p.degree + 1) // 2 for p in self.polynomials))

    @cached_property
    def signs(self) -> Array:
        """Whether each variable, counted from 1, is held to ±1 by an equality x² = 1."""
        signs = np.zeros(self.n + 1, bool)
        for h in self.equalities:
            signs[sign_variable(h)] = True
        signs[0] = False
        return signs

    @cached_property
    def whole_roots(self) -> dict[int, list[int]]:
        """The values of each variable that an equality such as x² = x confines to integers."""
        return {h.variables[0]: roots for h in self.equalities if (roots := whole_roots(h))}

    @cached_property
    def whole(self) -> Array:
        """A mask of the variables that are integers at every feasible point."""
        return np.isin(np.arange(1, self.n + 1), [*self.integers, *self.whole_roots])

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """A lower and an upper bound on each variable that every feasible point obeys."""
        return implied_box(self.n, [*self.constraints, *(-h for h in self.equalities)])

    @property
    def boxed(self) -> bool:
        return bool(np.isfinite(self.box).all())

    @cached_property
    def shifts_cheaply(self) -> bool:
        """Whether a new origin leaves few terms. It turns a product of k variables into 2ᵏ."""
        terms = 0.0
        for p in (p for p in self.polynomials if p.degree > 4):
            factors = np.where(p.monomials > 0, 1 + 1 / mono.runs(p.monomials), 1)
            terms += min(math.comb(self.n + p.degree, self.n), float(factors.prod(axis=1).sum()))
        return terms <= 20_000 + 30 * sum(map(len, self.polynomials))

    def misses(self, point: ExactPoint) -> Iterator[Fraction]:
        """The value of each constraint where it is violated, and otherwise 0."""
        yield from (min(g.at(point), Fraction(0)) for g in self.inequalities)
        yield from (h.at(point) for h in self.equalities)

    def feasibility(self) -> Self:
        """The same constraints, with 0 to minimize."""
        return dataclasses.replace(self, objective=Polynomial.constant(0), maximize=False)

    def continuous(self) -> PolyProgram:
        return dataclasses.replace(self, integers=()) if self.integers else self

    def unconstrained(self) -> PolyProgram:
        return PolyProgram(self.variables, self.objective)

    def with_polynomials(self, polynomials: Iterable[Polynomial]) -> PolyProgram:
        """Without integrality, which a change of variables does not keep."""
        (f, *sides), count = polynomials, len(self.inequalities)
        inequalities, equalities = tuple(sides[:count]), tuple(sides[count:])
        return PolyProgram(self.variables, f, inequalities, equalities, self.maximize)

    def __repr__(self) -> str:
        degree = max(p.degree for p in self.polynomials)
        return f"<{self.n} variables, degree {degree}, {len(self.constraints)} constraints>"


def sign_variable(h: Polynomial) -> int:
    """The variable x if h is a multiple of x² - 1, or else 0."""
    two_terms = len(h) == 2 and h.degree == 2 and len(h.variables) == 1
    return h.variables[0] if two_terms and h.offset and sum(h.numerators) == 0 else 0
