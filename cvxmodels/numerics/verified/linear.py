"""An enclosure of an exact solution of Ax = b, near a point that solves it to rounding.

A floating-point x almost never meets an equation exactly. If A has full row rank, though, an exact
solution lies within ‖Ax - b‖₂ / σmin(A) of it, and a bound can be widened by what that distance may
cost (Rump, Verified bounds for least squares problems and underdetermined linear systems, SIAM J.
Matrix Anal. Appl. 33, 2012). Dependent rows, and condition numbers near 1/u, need `exact`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, dense, most_terms
from cvxmodels.numerics.factorization import inverse_iteration, symmetric_lu
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.definite import (
    least_eigenvalue_bound,
    sparse_least_eigenvalue_bound,
)
from cvxmodels.numerics.verified.error_free import accurate_product, two_sum
from cvxmodels.numerics.verified.gram import inverse_gains, lower_gram
from cvxmodels.numerics.verified.independence import (
    full_columns,
    independent_rows,
    is_best_dense,
    with_weak_rows,
)
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.numerics.verified.rounding import (
    EPS,
    UNDERFLOW,
    exactly_float64,
    gamma,
    reciprocal_power_of_two,
)

# Up to this many rows a dense factorization takes less than the calls of a sparse one.
_DENSE_ROWS = 200
_MOST_INVERSE_FLOPS = 2e10  # about a second, for the m²n of an explicit right inverse
_INVERSE_ITERATIONS = 4  # enough to estimate an eigenvalue within the factor that the shifts try
_SHIFTS = (1 / 4, 1 / 64)  # shares of that estimate
_QUICK_SHIFT = 2.0**-30
_REFINEMENTS = 8  # Each gains -log(κu) digits, so this serves up to a condition number of 1e14.


@dataclass(eq=False)
class FullRowRank(ABC):
    """A proof that a real matrix A maps onto every right-hand side.

    It is about B = diag(`rows`) A diag(`columns`). Both scales are powers of two, and a column
    with the scale 0 is an unknown that must not move.
    """

    A: Matrix
    rows: Array
    columns: Array
    B: Matrix

    @staticmethod
    @np.errstate(all="ignore")
    def prove(
        A: Matrix, weights: Array | None = None, by_inverse: bool = True
    ) -> FullRowRank | None:
        """The proof, or None. Unknown j moves in proportion to `weights[j]`, by default 1.

        Without `by_inverse` it gives up where AAᵀ is too ill conditioned, which saves time.
        """
        m, n = (A := exactly_float64(A)).shape
        columns = np.ones(n)
        if weights is not None:
            columns = np.where(weights > 0, 1 / reciprocal_power_of_two(weights), 0.0)
        if not 0 < m <= np.count_nonzero(columns):
            return None
        B = _scaled(A, np.ones(m), columns)
        if not (np.isfinite(sizes := dense(abs(B).max(axis=1)).ravel()).all() and sizes.all()):
            return None
        rows = reciprocal_power_of_two(sizes)
        B = _scaled(B, rows, np.ones(n))
        # The scaling is exact, except that an entry which underflows moves by up to this much.
        moved = (Ball(rows.max()) + 1.0) * UNDERFLOW
        if found := _gram_bound(dense(B) if m <= _DENSE_ROWS and m * n <= 1e6 else B):
            least = (Ball(found[0]).sqrt() - moved * (m * n)).lower
            if least > 0:
                return _BySingularValue(A, rows, columns, B, found[1], least)
        if not by_inverse or m * m * n > _MOST_INVERSE_FLOPS:
            return None
        inverse = right_inverse(dense(B))
        defect = abs(np.eye(m) - Ball(dense(B), moved.upper) @ inverse).sum(axis=1).upper
        return _ByInverse(A, rows, columns, B, inverse, defect) if defect.max() < 1 else None

    @staticmethod
    def quickly(A: Array, weights: Array) -> FullRowRank | None:
        """The same for a small dense A with a condition number below 3e4, in a fifth of the time.

        Its distances can be wider by that factor, which is harmless for a residual near u².
        """
        columns = np.ldexp(1.0 * (weights > 0), np.frexp(weights)[1])
        # An entry that underflows here is negligible beside the squares that the test accepts.
        gram = lower_gram(B := A * columns)
        if (gains := inverse_gains(B, (_QUICK_SHIFT,), gram)) is None:
            return None
        factor = scipy.linalg.lapack.dpotrf(gram, lower=True, clean=False, overwrite_a=True)[0]
        return _ByGains(A, np.ones(len(A)), columns, B, factor, gains)

    @abstractmethod
    def solve_gram(self, r: Array) -> Array:
        """About (BBᵀ)⁻¹r, for a vector or for each column of a matrix."""

    def _solve(self, r: Array) -> Array:
        """About the shortest z with Bz = r."""
        return self.B.T @ self.solve_gram(r)

    @abstractmethod
    def _bound(self, r: Ball) -> Ball:
        """For each member of r, some z with Bz = r has no entry larger than this."""

    def step(self, residual: Array) -> Array:
        """About the shortest change of x, in the weighted norm, that removes a residual Ax - b."""
        return -self.columns * self._solve(self.rows * residual)

    @np.errstate(all="ignore")
    def distance(self, residual: Ball) -> Array:
        """If Ax - b lies in `residual`, an exact solution is within this of x, entry by entry."""
        if not (np.any(residual.mid) or np.any(residual.rad)):
            return np.zeros(len(self.columns))
        bound = (self._bound(residual * self.rows) * self.columns).upper
        return np.where(self.columns > 0, bound, 0.0)

    @np.errstate(all="ignore")
    def enclose(self, x: Array, b: Array) -> Ball:
        """A ball near x that contains an exact solution of Ax = b.

        Iterative refinement carries x and its residual in twice the working precision, so the
        radius is about u|x| even where A is ill conditioned.
        """
        tail, radius = np.zeros(len(x)), np.zeros(len(x))
        residual = accurate_product(self.A, x, b)
        for _ in range(_REFINEMENTS if np.any(residual.mid) or np.any(residual.rad) else 0):
            x, tail = two_sum(x, tail + self.step(residual.mid))
            residual = accurate_product(self.A, x, b) + product(self.A, tail)
            if (radius := self.distance(residual)).max() <= EPS * abs(x).max():
                break
        return Ball(x, (Ball(abs(tail)) + radius).upper)


@dataclass(eq=False)
class _BySingularValue(FullRowRank):
    """σmin(B) ≥ `least` > 0, so the shortest solution of Bz = r has ‖z‖₂ ≤ ‖r‖₂ / `least`."""

    gram_solver: Callable[[Array], Array]
    least: float

    def solve_gram(self, r: Array) -> Array:
        return self.gram_solver(r)

    def _bound(self, r: Ball) -> Ball:
        return norm(r) / self.least


@dataclass(eq=False)
class _ByGains(FullRowRank):
    """Each Bz = r has a solution with ‖z‖₂ ≤ ‖`gains` ∘ r‖₂, with room for a few roundings."""

    gram_factor: Array
    gains: Array

    def solve_gram(self, r: Array) -> Array:
        return scipy.linalg.lapack.dpotrs(self.gram_factor, r, lower=True)[0]

    def _bound(self, r: Ball) -> Ball:
        return norm((abs(r.mid) + r.rad) * self.gains) + UNDERFLOW

    def distance(self, residual: Ball) -> Array:
        if not (residual.mid.any() or residual.radii.any()):
            return np.zeros(len(self.columns))
        bound = self._bound(residual).upper * self.columns + UNDERFLOW
        return np.where(self.columns > 0, bound, 0.0)


@dataclass(eq=False)
class _ByInverse(FullRowRank):
    """BR = I - C, where the rows of |C| sum to at most `defect` < 1.

    Then z = Rw solves Bz = r for the w = r + Cw, which has ‖w‖∞ ≤ ‖r‖∞ / (1 - ‖C‖∞). This reaches
    condition numbers near 1/u, where BBᵀ, which squares them, stops at 1/√u.
    """

    R: Array
    defect: Array

    def solve_gram(self, r: Array) -> Array:
        return self.R.T @ (self.R @ r)

    def _solve(self, r: Array) -> Array:
        return self.R @ r

    def _bound(self, r: Ball) -> Ball:
        size = abs(r).upper
        w = size + self.defect * (size.max() / (1.0 - Ball(self.defect.max())))
        return abs(self.R) @ w


def right_inverse(B: Array) -> Array:
    """About the pseudoinverse of a wide matrix. It drops no singular value, and may hold NaN."""
    Q, R = scipy.linalg.qr(B.T, mode="economic", check_finite=False)
    inverse, singular = scipy.linalg.lapack.dtrtri(R)
    return np.full(B.T.shape, np.nan) if singular else Q @ inverse.T


def _scaled(A: Matrix, rows: Array, columns: Array) -> Matrix:
    if isinstance(A, np.ndarray):
        return A * columns * rows[:, None]
    return sp.csr_array(sp.diags_array(rows) @ (A @ sp.diags_array(columns)))


def _gram_bound(B: Matrix) -> tuple[float, Callable[[Array], Array]] | None:
    """A positive lower bound on λmin(BBᵀ), and an approximate solver for that matrix."""
    if (full := full_columns(B)) is not None:
        return _bordered_gram_bound(B, full)
    m, gram = B.shape[0], B @ B.T
    # The computed BBᵀ is within γ|B||B|ᵀ of the true one. Row sums bound that matrix's 2-norm.
    terms = most_terms(B)
    sums = product(abs(B), product(abs(B).T, np.ones(m)))
    error = gamma(terms) * sums.max() + m * UNDERFLOW
    solve: Callable[[Array], Array]
    try:
        if is_best_dense(gram):
            if memory_refusal(24.0 * m * m):
                return None
            gram = dense(gram)
            factor = scipy.linalg.cho_factor(gram, check_finite=False)
            solve = partial(scipy.linalg.cho_solve, factor, check_finite=False)
            bound = partial(least_eigenvalue_bound, gram)
        else:
            gram = sp.csr_array(sp.tril(gram) + sp.tril(gram, -1).T)
            solve = (lu := symmetric_lu(gram)).solve
            bound = partial(sparse_least_eigenvalue_bound, gram)
            if lu.nnz > m * m / 16:  # Multiplying out such factors takes longer than a dense test.
                bound = partial(least_eigenvalue_bound, dense(gram))
    except np.linalg.LinAlgError:
        return None
    v = inverse_iteration(solve, m, _INVERSE_ITERATIONS)
    for share in _SHIFTS:
        if (least := (bound(share / np.linalg.norm(v)) - error).lower) > 0:
            return least, solve
    return None


def _bordered_gram_bound(B: Matrix, full: Array) -> tuple[float, Callable[[Array], Array]] | None:
    """The same for B = [S U] with a few `full` columns U, in the time and memory that S takes.

    Unit columns E make up for the rank that S lacks, so that σmin([S E]) ≥ s > 0. For any X and
    R = E - BX, a unit vector v has s ≤ ‖Sᵀv‖ + ‖XᵀBᵀv‖ + ‖Rᵀv‖. So σmin(B) ≥ (s - ‖R‖)/(1 + ‖X‖).
    The solver is Woodbury's, for BBᵀ = (SSᵀ + EEᵀ) + UUᵀ - EEᵀ.
    """
    S, U = sp.csr_array(B[:, ~full]), dense(B[:, full])
    if len(lacking := np.flatnonzero(~independent_rows(S))) > U.shape[1]:
        return None
    lacking = with_weak_rows(S, lacking, U.shape[1])
    E = sp.eye_array(len(U), format="csr")[:, lacking]
    if not (found := _gram_bound(sp.hstack([S, E], format="csr"))):
        return None
    (least, inner), V = found, np.hstack([U, E := dense(E)])
    W, signs = inner(V), np.repeat([1.0, -1.0], [U.shape[1], len(lacking)])
    try:
        capacitance = np.linalg.inv(np.diag(signs) + V.T @ W)
    except np.linalg.LinAlgError:
        return None

    def roughly(r: Array) -> Array:
        z = inner(r)
        return z - W @ (capacitance @ (V.T @ z))

    def solve(r: Array) -> Array:
        z = roughly(r)  # Woodbury's formula is not stable without a step of refinement.
        return z + roughly(r - B @ (B.T @ z))

    if len(lacking):
        X = B.T @ solve(E)
        value = (Ball(least).sqrt() - norm(E - product(B, X))) / (norm(X) + 1.0)
        if not value.lower > 0:
            return None
        least = float((value * value).lower)
    return (least, solve) if least > 0 else None
