"""Factorizations of symmetric matrices in plain floating point, for engines. They prove nothing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix

_EPS = float(np.finfo(float).eps)
_SMALL_ORDER = 1000  # Up to this, even a full sparse factorization takes under a second.
_GROWTH = 30  # of the shift, which so runs from rounding level to the whole diagonal in ten tries


class Cholesky:
    """L Lᵀ = matrix + diag(shift), for a real matrix that is semidefinite up to rounding.

    If the factorization breaks down, the diagonal is raised by a growing fraction of itself until
    it succeeds (Nocedal and Wright, Numerical Optimization, algorithm 3.3). The matrix is left as
    it is. The factor is stored in `workspace` if given, a C-ordered array of the same shape.

    lower   L, with arbitrary entries above its diagonal
    """

    def __init__(
        self, matrix: Array, shift: Array | float = 0.0, workspace: Array | None = None
    ) -> None:
        workspace = np.empty_like(matrix, order="C") if workspace is None else workspace
        diagonal, fraction = matrix.diagonal() + shift, _EPS
        while fraction < 1:
            workspace[:] = matrix
            workspace.ravel()[:: len(workspace) + 1] = diagonal
            self.lower, failed = scipy.linalg.lapack.dpotrf(
                workspace.T, lower=1, clean=0, overwrite_a=1
            )
            if not failed:
                return
            fraction *= _GROWTH
            diagonal += fraction * (diagonal + _EPS * diagonal.max())
        raise np.linalg.LinAlgError("the matrix is not positive definite")

    def solve(self, right: Array) -> Array:
        """The solution for a vector, or for each column of a matrix."""
        if right.ndim == 2:
            return scipy.linalg.lapack.dpotrs(self.lower, right, lower=1)[0]
        half = scipy.linalg.blas.dtrsv(self.lower, right, lower=1)
        return scipy.linalg.blas.dtrsv(self.lower, half, lower=1, trans=1, overwrite_x=1)


def symmetric_lu(matrix: sp.sparray, shift: Array | float = 0.0) -> scipy.sparse.linalg.SuperLU:
    """SuperLU's factors of a sparse symmetric matrix + diag(shift), in minimum-degree order.

    It pivots on the diagonal unless that entry is 0. Then L has the pattern of a Cholesky factor,
    and the diagonal of U has as many positive entries as the matrix has positive eigenvalues.
    """
    from scipy.sparse.linalg import splu

    shifted = sp.csc_array(matrix + sp.diags_array(np.full(matrix.shape[0], shift)))
    try:
        return splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error


def fills_in(gram: Matrix) -> bool:
    """Whether a sparse matrix is like a random one, whose factor is nearly dense in any order.

    Its usual row then has many entries, and no ordering brings them near the diagonal. A sparse
    factorization of such a matrix of order 8,000 takes minutes, and a dense one seconds.
    """
    m, gram = gram.shape[0], sp.csr_array(gram)
    if m <= _SMALL_ORDER or np.median(counts := np.diff(gram.indptr)) < 16:
        return False
    # A nearly full row brings all rows within two steps of each other, but fills nothing if it is
    # eliminated last. The threshold is that of the approximate minimum degree ordering.
    if (full := counts > 10 * np.sqrt(m)).any() and full.sum() < m / 10:
        return fills_in(gram[~full][:, ~full])
    return bool(np.median(abs(band_offsets(gram))) > m / 10)


def band_offsets(pattern: sp.csr_array) -> Array:
    """How far left of the diagonal each entry lies in the reverse Cuthill-McKee order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place = np.argsort(reverse_cuthill_mckee(pattern, symmetric_mode=True))
    return np.repeat(place, np.diff(pattern.indptr)) - place[pattern.indices]


def envelope_widths(pattern: sp.csr_array) -> Array:
    """The largest of the `band_offsets` in each row of a symmetric pattern with a full diagonal.

    A Cholesky factor stays within this envelope, and takes about half the sum of the widths'
    squares in multiplications (George and Liu, Computer Solution of Large Sparse Positive Definite
    Systems, chapter 4).
    """
    return np.maximum.reduceat(band_offsets(pattern), pattern.indptr[:-1])


def inverse_iteration(solve: Callable[[Array], Array], order: int, steps: int) -> Array:
    """An estimate of the least eigenvalue's vector, with a norm of about 1 over that eigenvalue."""
    v = np.cos(np.arange(order) ** 2.0)  # a fixed start with no structure
    for _ in range(steps):
        v = solve(v / np.linalg.norm(v))
    return v
