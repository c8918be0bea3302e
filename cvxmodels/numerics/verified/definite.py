"""Bounds on the least eigenvalue of a real symmetric matrix, by a shifted Cholesky factorization.

Theorem (Rump, Verification of positive definiteness, BIT 46, 2006). If the factorization of an n×n
matrix B runs to its end in floating point, then B + E is positive semidefinite for some E with
‖E‖₂ ≤ γₙ₊₁ trace(B) / (1 - γₙ₊₁), plus a term for underflow. So if it does for B = A - sI, then
λmin(A) ≥ s - ‖E‖₂. Computed eigenvalues only suggest the shift s.

A dense factorization reads the lower triangle. Each statement is about the symmetric members of a
ball, so a midpoint that rounding has left unsymmetric does no harm.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, most_terms
from cvxmodels.numerics.factorization import symmetric_lu
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.double_double import OPERATION_ERROR, SplitRows
from cvxmodels.numerics.verified.rounding import UNDERFLOW, gamma, reciprocal_power_of_two

_BAND = 256  # rows of a residual at a time, which is enough for BLAS to run at full speed


@np.errstate(all="ignore")
def is_semidefinite(matrices: Ball | Array) -> Array:
    """For a matrix, or each of a stack, whether it is proved to be positive semidefinite.

    The diagonal is first scaled to about 1, so that large entries do not hide small ones. Rows that
    are exactly zero are set aside; the rest must be positive definite by a margin of about n²u.
    """
    B, _, empty, margins = _equilibrated(Ball.of(matrices))
    n = B.shape[-1]
    B[..., range(n), range(n)] = (Ball(np.where(empty, 1.0, _diagonal(B))) - margins).lower
    return _factors(B)


@np.errstate(all="ignore")
def diagonal_margins(matrices: Ball | Array) -> Array:
    """How much of each diagonal entry `is_semidefinite` gives up, for a caller that makes room."""
    _, scale, empty, margins = _equilibrated(Ball.of(matrices))
    return np.where(empty, 0.0, margins / scale / scale)


def _equilibrated(A: Ball) -> tuple[Array, Array, Array, Array]:
    """The scaled midpoint, the scales, a mask of the zero rows, and the margin of each row.

    A symmetric perturbation plus the diagonal of its absolute row sums is diagonally dominant, and
    so semidefinite. Each row therefore pays only for its own radii.
    """
    n = _real(A).shape[-1]
    empty = ~(A.mid.any(axis=-1) | A.radii.any(axis=-1))
    scale = reciprocal_power_of_two(np.sqrt(abs(_diagonal(A.mid))))
    # The scales lie within 2^±538, so an entry that underflows between the two products is
    # negligible beside the margin that is kept for underflow.
    B = A.mid * scale[..., :, None] * scale[..., None, :]
    error = _factorization_error(np.where(empty, 1.0, _diagonal(B))) + n * 2.0**-500
    margins = np.asarray(error.upper)[..., None]
    if np.any(A.rad):
        radii = A.radii * scale[..., :, None] * scale[..., None, :]
        margins = (Ball(np.maximum(radii, radii.mT)).sum(axis=-1) + margins).upper
    return B, scale, empty, margins


@np.errstate(all="ignore")
def least_eigenvalue_bound(matrix: Ball | Array, shift: float) -> float:
    """A lower bound on λmin that is just below `shift`, or -inf if that cannot be proved."""
    A = Ball.of(matrix)
    B = _real(A).copy()
    # One step down from a rounded difference is below the exact one.
    np.fill_diagonal(B, diagonal := np.nextafter(B.diagonal() - shift, -np.inf))
    if not _factors(B):
        return -math.inf
    error = _factorization_error(diagonal) + (_norm_bound(A.radii) if np.any(A.rad) else 0.0)
    return float((shift - error).lower)


@np.errstate(all="ignore")
def sharp_least_eigenvalue_bound(
    A: Array, between_steps: Callable[[], None] = lambda: None
) -> float:
    """A lower bound on λmin, for a singular matrix whose diagonal is about 1.

    The bound above loses about n²u there, and this one about nu, at up to ten times the cost.
    Nothing about the pivoted Cholesky factor L is trusted: LLᵀ is positive semidefinite whatever
    L is, so λmin(A) ≥ λmin(A - LLᵀ), and that small matrix is computed in extra precision.
    `between_steps` may raise an exception to give up.
    """
    n = len(A)
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(A, lower=1, tol=gamma(n))
    rows = SplitRows.of(np.tril(factor[:, : max(rank, 1)])[np.argsort(order)])
    residual = np.zeros((n, n))
    for start in range(0, n, _BAND):
        between_steps()
        band, before = slice(start, start + _BAND), slice(start + _BAND)
        square = rows[band].inner_products(rows[before])
        residual[band, before] = A[band, before] - square.head - square.tail
    # Each of the two subtractions is rounded, and the first gives residual + tail.
    largest = float(abs(residual).max())
    error = (Ball(rows.error) + OPERATION_ERROR) * Ball(rows.norms).dot(rows.norms)
    error = error + n * gamma(2) * Ball(largest)
    least, shift = -math.inf, gamma(n) / 16
    while least == -math.inf and shift < 4 * n * largest + gamma(n) < math.inf:
        between_steps()
        least, shift = least_eigenvalue_bound(residual, -shift), 2 * shift
    return float((least - error).lower)


@np.errstate(all="ignore")
def sparse_least_eigenvalue_bound(A: sp.csr_array, shift: float) -> float:
    """The same for a sparse symmetric matrix.

    Here the factor R comes from SuperLU, and nothing about it is trusted: RᵀR is positive
    semidefinite whatever R is, so λmin(A) ≥ s - ‖A - sI - RᵀR‖₂, and that residual is enclosed.
    """
    B = sp.csc_array(A, copy=True)
    B = B - sp.diags_array(B.diagonal()) + sp.diags_array((Ball(B.diagonal()) - shift).lower)
    try:
        lu = symmetric_lu(B)
    except np.linalg.LinAlgError:  # A pivot is exactly 0.
        return -math.inf
    if not ((pivots := lu.U.diagonal()) > 0).all():
        return -math.inf
    L = sp.csr_array(lu.L @ sp.diags_array(np.sqrt(pivots)))[lu.perm_c]
    residual, ones = abs(B - L @ L.T), np.ones(B.shape[0])
    # The computed residual has one rounding beside those of LLᵀ, which γ|L||L|ᵀ bounds.
    computed = Ball(1.0, gamma(1)) * (Ball(residual) @ ones + Ball(residual.T) @ ones) / 2
    rounding = gamma(most_terms(L)) * (Ball(abs(L)) @ (Ball(abs(L).T) @ ones))
    return float((shift - (computed + rounding + len(ones) * UNDERFLOW).max()).lower)


def _real(A: Ball) -> Array:
    if np.iscomplexobj(A.mid):  # LAPACK's wrapper would drop the imaginary part.
        raise TypeError("a Hermitian A + iB must be given as the real matrix [[A, -B], [B, A]]")
    return A.mid


def _diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _factorization_error(diagonal: Array) -> Ball:
    """The theorem's bound on ‖E‖₂. Two more terms allow BLAS to divide by way of a reciprocal."""
    n, trace = diagonal.shape[-1], Ball(abs(diagonal)).sum(axis=-1)
    return gamma(n + 3) * trace + n * UNDERFLOW * (trace + 1.0)


def _norm_bound(radii: Array) -> Ball:
    """A bound on the 2-norm of every symmetric matrix whose lower triangle is within `radii`."""
    return Ball(np.maximum(radii, radii.mT)).sum(axis=-1).max(axis=-1)


def _factors(B: Array) -> Array:
    """Whether each Cholesky factorization runs to its end. It overwrites B."""
    if B.ndim == 2:
        factor, failed = scipy.linalg.lapack.dpotrf(B.T, lower=False, clean=False, overwrite_a=True)
        # LAPACK may take a NaN for a positive pivot.
        return np.array(not failed and np.isfinite(factor.diagonal()).all())
    try:
        return np.asarray(np.isfinite(_diagonal(np.linalg.cholesky(B))).all(axis=-1))
    except np.linalg.LinAlgError:
        return np.array([_factors(matrix) for matrix in B])
