"""What prediction needs of a fit: w, or the support vectors with their coefficients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxmodels.kernel.data.blocks import TILE
from cvxmodels.kernel.data.features import explicit_features
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import narrowed
from cvxmodels.kernel.kernels import Precomputed
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.machine import single_blas_thread


class Block(NamedTuple):
    """The coefficients of some of the kept rows in some of the functions."""

    rows: slice
    functions: Array
    coef: Array


class Predictor:
    """Functions fⱼ(x) = Σᵢ coefᵢⱼ k(x, xᵢ) + bⱼ, which hold no training rows but `kept`.

    With explicit features, `w` has a column for each function, and such a function needs no rows.
    """

    _columns: Matrix | None = None  # the kept rows as the kernel's evaluator takes them

    def __init__(
        self, gram: Gram, kept: Array, blocks: Sequence[Block], b: Array, w: Array | None = None
    ) -> None:
        self.kernel, self.kept, self.b, self.w = gram.kernel, kept, b, w
        self.blocks = [block for block in blocks if block.coef.any()]
        needs_rows = self.blocks and not isinstance(gram.kernel, Precomputed)
        self.gram = Gram(gram.kernel, gram.X[kept], gram.is_loaded) if needs_rows else None

    def __call__(self, X: Matrix) -> Array:
        """A column for each function, at validated rows. Every kernel value is computed once."""
        scores = np.repeat(self.b[:, None], X.shape[0], axis=1)
        if self.w is not None:
            scores += (explicit_features(self.kernel, X) @ self.w).T
        if self.blocks:
            with single_blas_thread():  # Waking BLAS's threads takes longer than a tile does.
                self._add_expansions(X, scores)
        return scores.T

    def _add_expansions(self, X: Matrix, scores: Array) -> None:
        entries = self._entries(X)
        for rows, functions, values in self.blocks:
            if entries is not None:
                scores[functions] += (entries[:, rows] @ values).T
            elif self.gram:
                coef = np.zeros((len(self.kept), len(functions)))
                coef[rows] = values
                scores[functions] += self.gram.apply(X, coef).T

    @np.errstate(all="ignore")
    def _entries(self, X: Matrix) -> Matrix | None:
        """The kernel between X and the kept rows, if it is given or is as small as a tile."""
        if (gram := self.gram) is None:
            return X[:, self.kept]
        if not 0 < X.shape[0] * gram.n <= TILE**2:
            return None
        if self._columns is None:
            self._columns = gram.blocks.right(gram.blocks.rows)
        return gram.blocks(gram.blocks.left(narrowed(X, gram.columns)), self._columns)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_columns": None}


def needed_rows(gram: Gram, coef: Array, support: Array, allowed: float) -> tuple[Array, float]:
    """The rows to predict from, and the most that leaving out the others moves a training score.

    An interior-point solver leaves a tiny coefficient on every row. The rows outside `support` are
    left out if that moves no score by more than `allowed`.
    """
    tiny = coef.copy()
    tiny[support] = 0
    change = float(abs(gram.product(tiny)).max()) if tiny.any() else 0.0
    if math.isfinite(change) and change <= allowed:
        return support, change
    return np.flatnonzero(coef), 0.0
