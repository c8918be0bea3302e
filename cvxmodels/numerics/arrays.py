"""The array types of the whole package, and a few operations on them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# `isinstance(A, np.ndarray)` tells the two apart, for a reader and for a type checker.
Matrix: TypeAlias = Array | sp.csr_array


def frozen(values: Array) -> Array:
    """Make an array of our own read-only, and return it."""
    values.flags.writeable = False
    return values


def dense(A: Matrix) -> Array:
    """A sparse matrix as an array. An array is returned as it is, and a number as an array."""
    return A.toarray() if hasattr(A, "toarray") else np.asanyarray(A)


def transposed(A: Matrix) -> Matrix:
    """Aᵀ, stored by rows if it is sparse."""
    return A.T if isinstance(A, np.ndarray) else A.T.tocsr()


def reciprocal(values: Array) -> Array:
    """1/v for positive v, short of overflow, and 0 for the rest."""
    return (values > 0) / np.maximum(values, 1e-300)


def entry_rows(A: sp.csr_array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(A.shape[0]), np.diff(A.indptr))


def nonzero_entries(A: Matrix) -> tuple[Array, Array, Array]:
    """The rows, the columns and the values, row by row. Of a sparse matrix, all that it stores."""
    if not isinstance(A, np.ndarray):
        A = A.tocsr()
        return entry_rows(A), A.indices, A.data
    # On a matrix, `nonzero` itself takes several times as long.
    rows, columns = np.divmod((A != 0).ravel().nonzero()[0], A.shape[1])
    return rows, columns, A[rows, columns]


def most_terms(X: Matrix) -> int:
    """The most nonzero terms in an inner product with a row."""
    return X.shape[1] if isinstance(X, np.ndarray) else max(1, int(np.diff(X.indptr).max()))
