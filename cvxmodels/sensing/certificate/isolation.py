"""A lower bound on the number of nonzeros, from one known solution x with k of them.

A solution x' with s < k nonzeros differs from x on at most k + s columns, and by at least the k - s
smallest entries of x. If any k + s columns are well conditioned, then A(x - x') is too long for
both to be solutions. Low coherence or full column rank shows that. Without noise this includes
the classical k < (1 + 1/coherence)/2 (Donoho, Elad and Temlyakov, Stable recovery of sparse
overcomplete representations in the presence of noise, 2006).
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import require_memory
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.definite import least_eigenvalue_bound
from cvxmodels.numerics.verified.fft import transform_error
from cvxmodels.numerics.verified.norms import unit_columns
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.certificate.effort import has_quick_gram
from cvxmodels.sensing.certificate.sparsity import Statement
from cvxmodels.sensing.data.system import real_form

_MOST_COMPARED = 200  # columns in a set whose conditioning is bounded by coherence
_BLOCK = 2**19  # entries of the Gram matrix at a time


def babel(A: Array, most: int) -> Array:
    """Tropp's function: for k = 0 … most, the largest sum of |aᵢᴴaⱼ| over k columns j other than i.

    By Gershgorin's theorem, the Gram matrix of any k + 1 columns has its eigenvalues within that
    distance of its diagonal. With unit columns, entry 1 is the coherence.
    """
    n = A.shape[1]
    kept, sums, step = min(most, n - 1), np.zeros(most + 1), max(128, _BLOCK // n)
    for first in range(0, n if kept else 0, step):
        overlap = np.abs(A[:, first : first + step].conj().T @ A)
        np.fill_diagonal(overlap[:, first:], 0)
        top = np.sort(np.partition(overlap, n - kept)[:, n - kept :])[:, ::-1]
        np.maximum(sums[1 : kept + 1], top.cumsum(axis=1).max(axis=0), out=sums[1 : kept + 1])
    return np.maximum.accumulate(sums)


class Isolation:
    """The bound for one statement. It keeps the eigenvalues, which do not depend on x."""

    def __init__(self, statement: Statement) -> None:
        self.statement, self.system = statement, statement.system
        # With rows of a Fourier transform, every column has the same overlaps with the others.
        transform = self.system.transform
        self._fourier = transform if transform and transform.basis == "fourier" else None

    def bound(self, x: Array | None) -> int:
        """The fewest nonzeros that any solution can have."""
        system, trivial = self.system, int(self.statement.excludes_zero)
        if x is None or not 1 < (k := int(np.count_nonzero(x))) <= system.m:
            return trivial
        if self._fourier:
            lengths = (Ball(float(system.m)) / system.n).sqrt()
        elif has_quick_gram(system, 10_000):
            lengths = Ball(system.dense[:, x != 0]).norm(axis=0) - self.statement.column_error
        else:
            return trivial
        effects = np.sort((abs(Ball(x[x != 0])) * lengths).lower.clip(0))
        squares = np.cumsum(effects**2)[::-1]
        reach = self.statement.radius + products.residual(system, x).length
        # Entry s is for solutions with s nonzeros or fewer.
        distance = Ball.of_sum(squares, squares, k) * self._eigenvalues[k - 1 : 2 * k - 1]
        ruled_out = np.flatnonzero(distance.lower > (reach * reach).upper)
        return int(ruled_out.max(initial=trivial - 1)) + 1

    @cached_property
    def _eigenvalues(self) -> Array:
        """Entry t is at most every eigenvalue of the Gram matrix of any t + 1 unit columns."""
        system, m, n = self.system, self.system.m, self.system.n
        if self._fourier:
            overlaps = np.abs(system.adjoint(system.columns(np.zeros(1, int))[:, 0])) * (n / m)
            sums = np.sort(overlaps)[::-1].cumsum() - 1
            error = 3 * transform_error(self._fourier.grid) * (n / m)
        else:
            require_memory(64.0 * m * n, "Comparing the columns of A", "Use fewer columns.")
            B, error = unit_columns(system.dense, self.statement.column_error)
            sums = babel(B, min(_MOST_COMPARED, 2 * n) - 1)
        discs = Ball.of_sum(sums, sums + 2, len(sums) + 20) + error * np.arange(2.0, len(sums) + 2)
        least = np.zeros(2 * n)
        least[: len(sums)] = (1.0 - discs).lower.clip(0)
        if not self._fourier and n <= min(m, 2000):
            gram = real_form(B.conj().T @ B)
            assert isinstance(gram, np.ndarray)
            shift = 0.99 * np.linalg.eigvalsh(gram)[0]
            least = np.maximum(least, least_eigenvalue_bound(Ball(gram, error), shift))
        return least
