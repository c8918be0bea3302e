"""What `Sparsest` counts as a solution.

A rounded `A @ x` is exactly a combination of no few columns, so this statement includes rounding.
With r = Ax - b, a solution meets both of these:

    ‖max(|r| - 100 eps (|A||x| + |b|), 0)‖₂ ≤ σ     each row holds to within its own terms
    ‖r‖₂ ≤ σ + 2⁻³³ ‖b‖₂                            however much those terms cancel

Without the second, two equal columns with huge coefficients would excuse any residual. If σ = 0, it
is measured with each row scaled by a power of two, so that the rows' largest entries have the same
exponent. An operator has no terms to count, and only the second condition applies.
"""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.fft import transform_error
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.sensing.certificate import products, round_off
from cvxmodels.sensing.data.system import System

_MOST_RESIDUAL = 2.0**-33
_MOST_SCALING = 600  # in binary digits, so that no scaled entry of b overflows
_FEW_TERMS = 20  # A plain sum of these has an error far below 100 eps.


class Statement:
    """The conditions for one system.

    system         the same, with its rows scaled exactly
    radius         encloses the right side of the second condition
    column_error   how far a column of `system.dense` may be from the true one
    """

    def __init__(self, given: System) -> None:
        self.has_terms = given.has_entries and not given.is_opaque
        self.given = self.system = given
        if self.has_terms and not given.sigma:
            peaks = dense(abs(given.A).max(axis=1)).ravel()
            digits = np.where(peaks > 0, np.frexp(peaks.max())[1] - np.frexp(peaks)[1], 0)
            if digits.any():  # Scaling up cannot underflow.
                self.system = given.with_rows_scaled(np.ldexp(1.0, digits.clip(0, _MOST_SCALING)))
        self.radius = norm(self.system.b) * _MOST_RESIDUAL + given.sigma
        self.column_error = (
            transform_error(given.transform.grid) * given.m if given.transform else 0
        )

    def holds(self, x: Array) -> bool:
        """Whether x is proved to be a solution."""
        system = self.system
        length = products.residual(system, x).length
        if length.upper <= system.sigma or not self.has_terms or length.lower > self.radius.upper:
            return bool(length.upper <= max(self.radius.lower, system.sigma))
        A, z = system.A[:, x != 0], x[x != 0]
        is_plain = len(z) <= _FEW_TERMS and length.upper <= self.radius.lower
        r = product(A, z) - system.b if is_plain else accurate_product(A, z, system.b)
        # The factor 0.999 covers the error of the complex moduli.
        allowed = (product(abs(A), abs(z)) + abs(system.b)) * (0.999 * LAST_DIGITS)
        excess = norm((abs(r) - allowed).positive_part())
        return bool(excess.upper <= system.sigma and norm(r).upper <= self.radius.lower)

    def is_witness(self, x: Array) -> bool:
        """Whether x is a solution, or the rounded form of an exact one that is too long to be."""
        system, support = self.system, np.flatnonzero(x)
        if self.holds(x):
            return True
        if not (self.has_terms and round_off.may_round_an_exact_fit(system, x)):
            return False
        from cvxmodels.sensing.certificate.projection import Projection

        exact = Projection(system.columns(support))
        return exact.is_independent and exact.fit(system.b)[1] <= Fraction(system.sigma) ** 2

    def relaxed(self) -> System:
        """The second condition alone. If nothing meets it, there is no solution."""
        return System(self.system.A, self.system.b, self.radius.upper)

    @cached_property
    def excludes_zero(self) -> bool:
        """Whether x = 0 is proved to be no solution."""
        size = norm(self.system.b)
        if self.has_terms:
            return bool((size - size * LAST_DIGITS).lower > self.system.sigma)
        return bool(size.lower > self.radius.upper)

    def allowance(self, support: list[int], sizes: Array) -> Array:
        """Upper bounds on the first condition's allowance, if |x| ≤ `sizes` on the support."""
        terms = abs(Ball(self.system.dense[:, support])) @ sizes + abs(Ball(self.system.b))
        return (terms * LAST_DIGITS).upper
