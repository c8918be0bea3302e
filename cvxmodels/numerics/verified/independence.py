"""Which rows of a matrix seem to be independent. This proposes rows for `linear` to prove."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.factorization import fills_in, inverse_iteration, symmetric_lu
from cvxmodels.numerics.machine import memory_refusal

_PIVOTED_ROWS = 600  # Up to this many, pivoted Cholesky factorization finds the independent rows.
_MOST_QR_FLOPS = 1e9
# With rows of length 1, a squared distance from the span of others that counts as none. The
# Cholesky factorization of their Gram matrix is good to about a hundredth of it.
_DEPENDENT = 1e-12
_WEAK = 1e-9  # an eigenvalue of SSᵀ below which Woodbury's formula may not converge


def full_columns(B: Matrix) -> Array | None:
    """A mask of the few columns that would make the BBᵀ of a large CSR matrix B dense, if any.

    The threshold is that of the approximate minimum degree ordering.
    """
    if isinstance(B, np.ndarray) or (m := B.shape[0]) <= _PIVOTED_ROWS:
        return None
    full = np.bincount(B.indices[B.data != 0], minlength=B.shape[1]) > 10 * np.sqrt(m)
    return full if 0 < full.sum() <= np.sqrt(m) and not full.all() else None


def is_best_dense(gram: Matrix) -> bool:
    """Whether a dense factorization is quicker than a sparse one."""
    return isinstance(gram, np.ndarray) or gram.nnz > gram.shape[0] ** 2 / 8 or fills_in(gram)


def independent_rows(B: Matrix) -> Array:
    """A mask of rows that span the others, for rows whose lengths are about 1 or less."""
    m, n = B.shape
    if m > max(_PIVOTED_ROWS, 4 * n) and m * n * n <= _MOST_QR_FLOPS:  # BBᵀ would be far larger.
        return _by_pivoted_qr(dense(B))
    try:
        if (full := full_columns(B)) is not None:
            return _beside_full_columns(B[:, ~full], dense(B[:, full]))
        if is_best_dense(gram := B @ B.T) or m <= _PIVOTED_ROWS:
            if memory_refusal(16.0 * m * m):
                return np.ones(m, bool)
            _, order, rank, _ = scipy.linalg.lapack.dpstrf(dense(gram), tol=_DEPENDENT)
            return np.isin(np.arange(m), order[:rank] - 1)
        # Without pivoting, the pivot of a dependent row is one that grows with a shift.
        factors = [symmetric_lu(gram, shift) for shift in (_DEPENDENT / 10, 10 * _DEPENDENT)]
    except np.linalg.LinAlgError:
        return np.ones(m, bool)
    low, high = (lu.U.diagonal()[lu.perm_c] for lu in factors)
    return high < 10 * low


def with_weak_rows(S: sp.csr_array, rows: Array, most: int) -> Array:
    """The `rows`, and up to `most` in all, whose unit columns make S well conditioned.

    Pivots miss a dependence that is spread over many rows, as in an unstable recurrence.
    """
    gram, shift = S @ S.T, np.full(S.shape[0], _DEPENDENT)
    while len(rows) < most:
        shift[rows] = 1.0
        try:
            solve = _solver(sp.csr_array(gram + sp.diags_array(shift)))
        except np.linalg.LinAlgError:
            break
        v = inverse_iteration(solve, len(shift), steps=3)
        if not np.linalg.norm(v) * _WEAK > 1:
            break
        rows = np.append(rows, abs(v).argmax())
    return rows


def _beside_full_columns(S: sp.csr_array, U: Array) -> Array:
    """The independent rows of S, and those that the full columns U add once S is eliminated."""
    if (rows := independent_rows(S)).all():
        return rows
    rest, size = U[~rows], 1.0
    if rows.any():
        first, solve = S[rows], _solver(S[rows] @ S[rows].T)
        W = first.T @ solve(U[rows])
        W += first.T @ solve(U[rows] - first @ W)
        rest, size = rest - S[~rows] @ W, max(abs(W).max(), 1.0)
    rows[~rows] = _by_pivoted_qr(rest / size)
    return rows


def _solver(gram: sp.csr_array) -> Callable[[Array], Array]:
    if not is_best_dense(gram):
        return symmetric_lu(gram).solve
    if memory_refusal(16.0 * gram.shape[0] ** 2):
        raise np.linalg.LinAlgError("The dense factor does not fit in memory.")
    return partial(scipy.linalg.cho_solve, scipy.linalg.cho_factor(dense(gram), check_finite=False))


def _by_pivoted_qr(B: Array) -> Array:
    R, order = scipy.linalg.qr(B.T, mode="r", pivoting=True, check_finite=False)
    return np.isin(np.arange(len(B)), order[: (R.diagonal() ** 2 > _DEPENDENT).sum()])
