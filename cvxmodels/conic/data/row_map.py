"""A matrix with at most two entries in each row.

Reordering, scaling, symmetrizing and rotating rows all have this form. On a small program it is
applied in a tenth of the time that building a sparse matrix takes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix


class RowMap(NamedTuple):
    """Row k of the result is `weights[0, k]` times row `sources[0, k]`, plus the same for 1."""

    sources: Array
    weights: Array
    width: int

    @classmethod
    def select(cls, rows: Array, width: int, weights: Array | float = 1.0) -> RowMap:
        """With one entry in each row. The second can be written in afterwards."""
        both = np.zeros((2, len(rows)))
        both[0] = weights
        return cls(np.array([rows, rows], int), both, width)

    @classmethod
    def stack(cls, maps: Sequence[RowMap], width: int) -> RowMap:
        maps = maps or [cls.select(np.zeros(0, int), width)]
        sources = np.concatenate([m.sources for m in maps], axis=1)
        weights = np.concatenate([m.weights for m in maps], axis=1)
        return cls(sources, weights, width)

    def __call__(self, values: Array) -> Array:
        """The product with a vector or a dense matrix."""
        sources, weights, _ = self
        result = (values[sources[0]].T * weights[0]).T
        if len(both := weights[1].nonzero()[0]):
            result[both] += (values[sources[1, both]].T * weights[1, both]).T
        return result

    def times(self, A: Matrix) -> Matrix:
        return self(A) if isinstance(A, np.ndarray) else sp.csr_array(self.matrix() @ A)

    def transposed(self, values: Array) -> Array:
        """The product of the transpose with a vector."""
        terms = (self.weights * values).ravel()
        return np.bincount(self.sources.ravel(), terms, self.width).astype(float, copy=False)

    def matrix(self) -> sp.csr_array:
        used = self.weights.T != 0
        starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
        entries = self.weights.T[used], self.sources.T[used], starts
        return sp.csr_array(entries, shape=(len(used), self.width))
