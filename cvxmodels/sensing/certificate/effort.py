"""How hard a proof tries: its accuracy and deadline, and which methods there is time for."""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.factorization import envelope_widths
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.sensing.data.system import System

# The Gram matrix of a sparse A is factored as a dense one up to this order, in about two seconds.
_DENSE_GRAM = 6000
_SPARSE_FLOPS = 1e10  # and beyond that by SuperLU, which is ten times as slow for each operation
# Exact arithmetic gets about a second: that is one solve of order 150 with 53-bit entries.
_EXACT_WORK, EXACT_ENTRIES = 150**3 * 53**2, 10**6
_MOST_GRAM_WORK = 3e10  # multiplications, about a second
_GRACE = 0.5  # seconds past a time limit in which the last point may still be repaired


class Effort(NamedTuple):
    """How hard to try for a narrow interval. Any effort gives a true one.

    accuracy   the share of the objective that one rounding error may cost
    deadline   the `time.perf_counter()` at which iterative repairs are given up
    """

    accuracy: float
    deadline: float

    @staticmethod
    def of(tol: float, seconds: float, has_x: bool = True) -> Effort:
        """Without an x, a repair would be a whole solve, so it gets little grace."""
        return Effort(tol / 32, time.perf_counter() + seconds + _GRACE * (1 if has_x else 0.1))


def column_samples(system: System) -> list[Array | None]:
    """Sets of columns whose Gram matrix is likely to prove full row rank. None stands for all."""
    m, n = system.m, system.n
    if m > n or memory_refusal(48.0 * m * m) or not (system.is_dense or _has_dense_gram(system.A)):
        return []
    count = int(1.1 * m) + 20
    # With x ≥ 0, all entries move inward in any case. On a small A, choosing costs more.
    if system.nonneg or not system.is_dense or n < 1.5 * count or m * m * n < 2e6:
        return [None]
    return [np.sort(np.random.default_rng(0).choice(n, count, replace=False)), None]


def has_quick_gram(system: System, most_columns: int) -> bool:
    m, n = system.m, system.n
    return n <= most_columns and m * n * max(n, 500) <= _MOST_GRAM_WORK


def exact_steps(A: Array, nonneg: bool) -> int:
    """How many linear systems on A there is time for in rational numbers, or 0 if too few."""
    from cvxmodels.numerics.verified.exact import bits

    work = min(A.shape) ** 3 * (bits(A) + 3) ** 2
    steps = min(_EXACT_WORK // max(work, 1), 4 * len(A) + 10)
    return 0 if nonneg and steps < 10 else steps  # With x ≥ 0, a few steps are seldom enough.


def can_eliminate(system: System, rows: Array) -> bool:
    """Whether there is time to find, in rational numbers, which of these rows are redundant."""
    count, most = len(rows), min(len(rows) - 1, system.n)
    if most < 0 or count * system.n * max(most, 1000) > 1000 * EXACT_ENTRIES:
        return False
    from cvxmodels.numerics.verified.exact import bits

    length = bits(np.column_stack([dense(system.A[rows]), system.b[rows]]).ravel().view(float))
    parts = 2 if system.is_complex else 1
    return parts**3 * most**2 * (count - most) * (length + 3) * 300 <= _EXACT_WORK


def can_factor_rows(A: Matrix) -> bool:
    """Whether there are the time and the memory to factor AAᴴ, and it may be nonsingular."""
    m, n = A.shape
    if m > n or isinstance(A, np.ndarray):
        return m <= n and not memory_refusal(6.0 * A.nbytes * A.itemsize / 8)
    return m <= _DENSE_GRAM / 2 or _envelope_flops(A) <= _SPARSE_FLOPS


def _has_dense_gram(A: sp.csr_array) -> bool:
    m = A.shape[0]
    if m <= 1000 or m > _DENSE_GRAM:
        return m <= 1000
    return _gram_products(A) > m * m / 10 or _envelope_flops(A) > m**3 / 100


def _gram_products(A: sp.csr_array) -> float:
    return float(np.square(np.bincount(A.indices), dtype=float).sum())


def _envelope_flops(A: sp.csr_array) -> float:
    """The work of factoring AAᴴ in the reverse Cuthill-McKee order."""
    if _gram_products(A) > 1e8:  # Forming AAᴴ alone would take seconds.
        return math.inf
    gram = sp.csr_array(abs(A) @ abs(A).T + sp.eye_array(A.shape[0]))
    return float(np.square(envelope_widths(gram), dtype=float).sum())
