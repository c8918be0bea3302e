"""Linear algebra in rational numbers, by python-flint. Every float is a rational number.

It decides what no enclosure can: whether rows are dependent, and whether such a system has a
solution. Importing python-flint takes longer than a small solve, so import this module on demand.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat

from cvxmodels.numerics.arrays import Array, Matrix, dense, nonzero_entries

Numbers = Array | Sequence[Fraction]
_QUICK_WORK = 1e8  # rows × columns × rank × bits, measured on dense random matrices


def rational(A: Matrix | Numbers) -> fmpq_mat:
    """A real matrix exactly as it is. A vector becomes a column."""
    values = dense(A) if hasattr(A, "toarray") else np.asarray(A)
    values = values[:, None] if values.ndim == 1 else values
    exact = fmpq_mat(*values.shape)
    rows, columns = np.nonzero(values)
    for i, j, value in zip(
        rows.tolist(), columns.tolist(), values[rows, columns].tolist(), strict=True
    ):
        exact[i, j] = fmpq(*value.as_integer_ratio())
    return exact


def fractions(A: fmpq_mat) -> list[Fraction]:
    """The entries, row by row."""
    return [Fraction(int(entry.p), int(entry.q)) for entry in A.entries()]


def entries(values: Array) -> Array:
    """A real vector exactly as it is, as an array of objects for NumPy's arithmetic."""
    exact = np.empty(len(values), object)
    exact[:] = [fmpq(*value.as_integer_ratio()) for value in values.tolist()]
    return exact


def sparse_product(A: Matrix, x: Array) -> Array:
    """Ax for exact `entries` x, in time proportional to the nonzeros of A."""
    rows, columns, a = nonzero_entries(A)
    result = np.full(A.shape[0], fmpq(0), object)
    np.add.at(result, rows, entries(a) * x[columns])
    return result


def bits(A: Matrix) -> int:
    """The length of the whole numbers that A's entries become over a common denominator."""
    values = A[A != 0] if isinstance(A, np.ndarray) else A.data
    if not values.size:
        return 0
    mantissa, exponent = np.frexp(values)
    whole = np.ldexp(mantissa, 53).astype(np.int64)
    return int(exponent.max() - (exponent - 54 + np.frexp(whole & -whole)[1]).min())


def is_quick(A: Matrix) -> bool:
    """Whether the echelon form of A takes about a second at most."""
    return A.shape[0] * A.shape[1] * min(A.shape) * max(bits(A), 16) <= _QUICK_WORK


def null_vector(A: Matrix) -> Array | None:
    """The `entries` of a z ≠ 0 with Az = 0. None if there is none, or if that is not quick."""
    if not is_quick(A):
        return None
    basis, nullity = rational(A).numer_denom()[0].nullspace()
    return np.array([fmpq(basis[i, 0]) for i in range(A.shape[1])], object) if nullity else None


def echelon(A: fmpq_mat) -> tuple[fmpq_mat, list[int]]:
    """The reduced row echelon form, and its pivot columns: the first that span all the others."""
    reduced, rank = A.rref()
    pivots, column = [], 0
    for row in range(rank):
        while not reduced[row, column]:
            column += 1
        pivots.append(column)
    return reduced, pivots


def solve(A: Matrix, b: Numbers, near: Array | None = None) -> list[Fraction] | None:
    """A solution of Ax = b, or None if there is none.

    The first columns that span the others are solved for, so put those that may move in front.
    The other unknowns keep their values in `near`, by default 0.
    """
    n, exact = A.shape[1], rational(A)
    start = rational(np.zeros(n) if near is None else near)
    residual = (rational(b) - exact * start).entries()
    rows = [[*row, entry] for row, entry in zip(exact.tolist(), residual, strict=True)]
    reduced, pivots = echelon(fmpq_mat(rows) if rows else fmpq_mat(0, n + 1))
    if n in pivots:
        return None
    for row, column in enumerate(pivots):
        start[column, 0] += reduced[row, n]
    return fractions(start)
