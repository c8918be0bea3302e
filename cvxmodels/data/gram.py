"""The Gram matrix of a kernel on a set of rows, never stored unless it is asked for."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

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
        left, right = blocks.left(blocks.rows[rows]), blocks.right(blocks.rows[cols])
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
        return self._expand(self.blocks.rows if rows is None else self.blocks.rows[rows], coef)

    def apply(self, X_new: Matrix, coef: Array) -> Array:
        """Σⱼ coefⱼ k(x, xⱼ) for each new row x."""
        if isinstance(self.kernel, Precomputed):
            return X_new @ coef
        if isinstance(self.kernel, Linear):
            return X_new @ (self.X.T @ coef)
        return self._expand(X_new, coef)

    def product_error(self, coef: Array) -> Array:
        """A bound on the rounding error of each entry of `product(coef)`."""
        size, errors = np.abs(coef), self.blocks.errors
        terms = self.sum_terms(int(np.count_nonzero(size if size.ndim == 1 else size.any(axis=1))))
        roots = np.sqrt(np.abs(self.diagonal))
        summing = np.multiply.outer((terms + 4) * (EPS / 2) * roots, roots @ size)
        return summing + np.minimum(np.multiply.outer(errors, size.sum(axis=0)), errors @ size)

    def sum_terms(self, nonzeros: int) -> int:
        """The longest chain of additions in a product with this many nonzero coefficients."""
        if isinstance(self.kernel, Linear | Precomputed):
            return nonzeros
        return min(nonzeros, TILE + nonzeros // TILE)  # Each tile is summed first.

    def _expand(self, rows: Matrix, coef: Array) -> Array:
        blocks, used = self.blocks, np.flatnonzero(coef if coef.ndim == 1 else coef.any(axis=1))
        columns, coef = blocks.rows[used], coef[used]
        if 0 < len(used) <= TILE and 0 < rows.shape[0] <= 2 * TILE:
            return blocks(blocks.left(rows), blocks.right(columns)) @ coef
        with Team() as team:
            return expand(blocks, rows, columns, coef, team)


def expand(blocks: Blocks, rows: Matrix, columns: Matrix, coef: Array, team: Team) -> Array:
    """The kernel between two sets of rows, times `coef`, a tile at a time."""
    m, k = rows.shape[0], columns.shape[0]
    out = np.zeros((m, *coef.shape[1:]))
    coef = coef.astype(float, copy=False)
    tiles = [(blocks.right(columns[j : j + TILE]), coef[j : j + TILE]) for j in range(0, k, TILE)]

    def add(band: slice) -> None:
        left, total = blocks.left(rows[band]), out[band]
        buffer = np.empty(len(total) * TILE)
        for right, weights in tiles:
            tile = buffer[: len(total) * len(weights)].reshape(len(total), len(weights))
            total += blocks(left, right, tile) @ weights

    # Sparse products have a large fixed cost, so their tiles are taller.
    height = 8 * TILE if tiles and sp.issparse(tiles[0][0]) else TILE
    team.share(add, m, height, m * k * blocks.shared)
    return out


def fill(blocks: Blocks, left: Matrix, right: Matrix, out: Array, team: Team) -> None:
    """out[:] = blocks(left, right), a band of rows at a time."""

    def band(rows: slice) -> None:
        target = out[rows]
        if (values := blocks(left[rows], right, target)) is not target:
            target[:] = values

    team.share(band, len(out), max(64, 2 * TILE**2 // out.shape[1]), out.size * blocks.shared)
