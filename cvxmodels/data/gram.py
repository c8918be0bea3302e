"""The Gram matrix of a kernel on a set of rows, never stored unless it is asked for."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from cvxmodels.data.arrays import Array, Matrix, frozen
from cvxmodels.data.blocks import Blocks, blocks_of
from cvxmodels.data.kernels import Kernel, Linear, Precomputed
from cvxmodels.data.rounding import EPS
from cvxmodels.data.threads import Team
from cvxmodels.machine import require_memory

# A tile of 256 by 256 entries stays in a core's own cache from the product through exp to the sum.
TILE = 256


class Gram:
    """K[i, j] = kernel(X[i], X[j]) in float64, for dense or CSR rows."""

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.kernel, self.X = kernel, X
        self.n: int = X.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Gram, (self.kernel, self.X)

    @cached_property
    def blocks(self) -> Blocks:
        return blocks_of(self.kernel, self.X)

    @cached_property
    def diagonal(self) -> Array:
        return frozen(self.kernel.diagonal(self.X))

    @cached_property
    def entry_error(self) -> float:
        """A bound on the rounding error of any one entry. `product_error` is much sharper."""
        return float(self.blocks.errors.max())

    def dense(self) -> Array:
        """The whole matrix, as a new array."""
        require_memory(
            8.0 * self.n**2,
            f"The Gram matrix of {self.n:,} rows",
            "Use fewer rows, or the default solver, which never forms it.",
        )
        return self.block(slice(None), slice(None))

    def block(self, rows: Array | slice, cols: Array | slice) -> Array:
        """K[rows][:, cols], as a new array."""
        blocks = self.blocks
        left, right = blocks.left[rows], blocks.right[cols]
        if left.shape[0] * right.shape[0] <= 4 * TILE**2:
            return blocks(left, right)
        out = np.empty((left.shape[0], right.shape[0]))
        with Team() as team:
            fill(blocks, left, right, out, team)
        return out

    def product(self, coef: Array, rows: Array | None = None) -> Array:
        """K @ coef, or the given rows of it, for coef of shape (n,) or (n, k)."""
        if isinstance(self.kernel, Linear | Precomputed):
            values = self.apply(self.X, coef)
            return values if rows is None else values[rows]
        left = self.blocks.left
        return self._expand(left if rows is None else left[rows], coef)

    def apply(self, X_new: Matrix, coef: Array) -> Array:
        """Σⱼ coefⱼ k(x, xⱼ) for each new row x."""
        if isinstance(self.kernel, Precomputed):
            return X_new @ coef
        if isinstance(self.kernel, Linear):
            return X_new @ (self.X.T @ coef)
        return self._expand(self.blocks.lift(X_new), coef)

    def product_error(self, coef: Array) -> Array:
        """A bound on the rounding error of each entry of `product(coef)`."""
        size, errors = np.abs(coef), self.blocks.errors
        terms = np.count_nonzero(size if size.ndim == 1 else size.any(axis=1))
        if not isinstance(self.kernel, Linear | Precomputed):
            terms = min(terms, TILE + terms // TILE)  # Each tile is summed first.
        roots = np.sqrt(np.abs(self.diagonal))
        summing = np.multiply.outer((terms + 4) * (EPS / 2) * roots, roots @ size)
        return summing + np.minimum(np.multiply.outer(errors, size.sum(axis=0)), errors @ size)

    def _expand(self, left: Matrix, coef: Array) -> Array:
        used = np.flatnonzero(coef if coef.ndim == 1 else coef.any(axis=1))
        right, coef = self.blocks.right[used], coef[used]
        if 0 < len(used) <= TILE and 0 < left.shape[0] <= 2 * TILE:
            return self.blocks(left, right) @ coef
        with Team() as team:
            return expand(self.blocks, left, right, coef, team)


def expand(blocks: Blocks, left: Matrix, right: Matrix, coef: Array, team: Team) -> Array:
    """blocks(left, right) @ coef, a tile at a time."""
    m, k = left.shape[0], right.shape[0]
    out = np.zeros((m, *coef.shape[1:]))
    coef = coef.astype(left.dtype if blocks.single else float, copy=False)
    tiles = [(right[j : j + TILE], coef[j : j + TILE]) for j in range(0, k, TILE)]

    def add(rows: slice) -> None:
        part, total = left[rows], out[rows]
        buffer = np.empty(part.shape[0] * TILE, coef.dtype)
        for columns, weights in tiles:
            tile = buffer[: len(total) * len(weights)].reshape(len(total), len(weights))
            total += blocks(part, columns, tile) @ weights

    height = TILE * 8 // coef.itemsize if isinstance(left, np.ndarray) else 8 * TILE
    team.share(add, m, height, m * k * blocks.shared)
    return out


def fill(blocks: Blocks, left: Matrix, right: Matrix, out: Array, team: Team) -> None:
    """out[:] = blocks(left, right), a band of rows at a time."""

    def band(rows: slice) -> None:
        target = out[rows]
        if (values := blocks(left[rows], right, target)) is not target:
            target[:] = values

    team.share(band, len(out), max(64, 2 * TILE**2 // out.shape[1]), out.size * blocks.shared)
