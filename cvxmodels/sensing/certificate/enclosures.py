"""Three proofs that a point near x meets the measurements exactly.

A floating-point x almost never solves Ax = b. But if A has full row rank, some d with Ad = b - Ax
has ‖d‖₂ ≤ ‖Ax - b‖₂ / σmin(A), so x + d is a solution whose objective is known to within ‖d‖
(Rump, Verified bounds for least squares problems and underdetermined linear systems, 2012).
`by_gains` is the quick form of that, `Rows.refine` reaches condition numbers near 1e15, and
`by_fit` needs no condition at all. A row's *gain* bounds how far x must move for each unit of
residual in that row. A solution of Ax = b also meets ‖Ax - b‖ ≤ σ.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array, dense
from cvxmodels.numerics.machine import all_blas_threads
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.gram import inverse_gains, lower_gram
from cvxmodels.numerics.verified.linear import FullRowRank
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.sensing.certificate import products, repair
from cvxmodels.sensing.certificate.effort import EXACT_ENTRIES, can_factor_rows, exact_steps
from cvxmodels.sensing.data.system import System, real_form

if TYPE_CHECKING:
    from cvxmodels.numerics.verified.exact_least_squares import Fit

# Guesses at λmin(BBᴴ) for rows of length 1. For 1.1 m Gaussian columns it is (1 - 1/√1.1)² = 2e-3.
_SHIFTS = (2.0**-11, 2.0**-26)
_THREADED_ORDER = 1500  # of a Gram matrix that gains from a second thread


class Enclosure(NamedTuple):
    """A member of `center`, plus a d with so many `nonzeros` and ‖d‖₂ ≤ `radius`, is feasible."""

    center: Ball
    radius: float = 0.0
    nonzeros: int = 0


class Gains(NamedTuple):
    """For r = Ax - b, a d with so many `nonzeros` has Ad = r and ‖d‖₂ ≤ ‖factors ∘ r‖₂."""

    factors: Array
    nonzeros: int

    def distance(self, r: products.Residual) -> Ball:
        return norm(r.entries * self.factors) + r.spread * float(self.factors.max())


class Rows:
    """The rows of [A b], less those `candidates` that are exact combinations of earlier ones."""

    def __init__(self, system: System, candidates: Array | None = None) -> None:
        self.system, self.is_all = system, True
        self.kept: Array | slice = slice(None)
        if candidates is None:
            return
        from cvxmodels.numerics.verified.exact_least_squares import spanning_rows

        M = real_form(np.column_stack([dense(system.A[candidates]), system.b[candidates]]))
        parts = len(M) // len(candidates)
        if (needed := spanning_rows(M, parts * min(len(candidates) - 1, system.n))) is not None:
            redundant = np.delete(candidates, np.array(needed, int) // parts)
            if len(redundant) < system.m:
                self.kept, self.is_all = np.setdiff1d(np.arange(system.m), redundant), False

    @cached_property
    def gram(self) -> Array | None:
        """AAᵀ, which a proof with x ≥ 0 needs twice."""
        return lower_gram(self.system.single.A) if self.system.has_entries else None

    def gains(self, columns: Array | None = None) -> Gains | None:
        """The gains if only these columns move. Copies of one A share theirs."""
        part = self.system.single if self.is_all else self.system
        B = part.A if columns is None else part.columns(columns)
        B, copies = B if self.is_all else B[self.kept], self.system.m // part.m
        gram = self.gram if part.nonneg and self.is_all and columns is None else None
        with all_blas_threads() if B.shape[0] > _THREADED_ORDER else nullcontext():
            if B.shape[0] > B.shape[1] or (found := inverse_gains(B, _SHIFTS, gram)) is None:
                return None
        factors = np.zeros(part.m)
        factors[self.kept] = found
        return Gains(np.tile(factors, copies), B.shape[1] * copies)

    def refine(self, x: Array, keep_zeros: bool = False) -> Enclosure | None:
        """An enclosure by iterative refinement in twice the working precision."""
        if (rank := self._rank(weights=x) if keep_zeros else self._full_rank) is None:
            return None
        center = rank.enclose(x.view(float), self.system.b[self.kept].view(float))
        if self.system.nonneg and not center.lower.min() >= 0:
            return None
        return Enclosure(from_real_form(center, self.system))

    @cached_property
    def _full_rank(self) -> FullRowRank | None:
        return self._rank(weights=None)

    def _rank(self, weights: Array | None) -> FullRowRank | None:
        A = self.system.A[self.kept]
        return FullRowRank.prove(real_form(A), weights) if can_factor_rows(A) else None


def transform_gains(system: System) -> Gains | None:
    """The rows of a transform are orthonormal, so d = Aᴴr has the length of r.

    For a real d, add the conjugate of each row and of its entry in r. That at most doubles ‖r‖².
    """
    assert system.transform is not None
    if system.is_packed and not system.transform.is_conjugate_symmetric(system.unpack(system.b)):
        return None
    return Gains(np.full(system.m, 1.42 if system.is_packed else 1.0), system.n)


def as_it_stands(system: System, residual: products.Residual) -> Enclosure | None:
    """An enclosure of radius 0 around the residual's x, if that is feasible with no correction."""
    is_inside = residual.length.upper <= system.sigma
    has_signs = not system.nonneg or residual.x.min() >= 0
    return Enclosure(Ball(residual.x)) if is_inside and has_signs else None


def by_gains(
    system: System, residual: products.Residual, gains: Gains, inward: Callable[[], Array | None]
) -> Enclosure | None:
    """For x ≥ 0, x first moves `inward`: along a null vector of A that lifts its zeros by 1."""
    center, radius = Ball(residual.x), gains.distance(residual)
    if system.nonneg and residual.x.min() < radius.upper:
        if (direction := inward()) is None:
            return None
        shift = 2 * radius.upper * direction
        center = center + shift
        radius = radius + gains.distance(products.residual(system, shift, 0 * system.b))
        if not center.lower.min() >= radius.upper:
            return None
    return Enclosure(center, radius.upper, gains.nonzeros)


def by_fit(system: System, fit: Fit) -> Enclosure | None:
    """The point of an `exact_fit`. None means that no point is feasible."""
    if fit.squared_norm > Fraction(system.sigma) ** 2:
        return None
    return Enclosure(from_real_form(Ball.of_fractions(fit.x), system))


def exact_fit(system: System, near: Array) -> Fit | None:
    """The least-squares fit of the real form in rational numbers; None if that takes too long."""
    if not (system.has_entries and system.m * system.n <= EXACT_ENTRIES):
        return None
    from cvxmodels.numerics.verified.exact_least_squares import least_squares

    A, b, nonneg = dense(real_form(system.dense)), system.b.view(float), system.nonneg
    if not ((steps := exact_steps(A, nonneg)) and np.isfinite(near).all()):
        return None
    assert not (nonneg and near.min() < 0)
    first = repair.basis(system, near)
    return least_squares(A, b, near.view(float), first, nonneg=nonneg, steps=steps)


def from_real_form(ball: Ball, system: System) -> Ball:
    if not system.is_complex:
        return ball
    radii = Ball(ball.radii[::2]) + ball.radii[1::2]
    return Ball(np.ascontiguousarray(ball.mid).view(complex), radii.upper)
