"""The Gram matrix of a kernel on a set of rows, and products with it, a tile at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from cvxmodels.kernel.data.blocks import (
    GROUPS,
    MOST_ERROR,
    TILE,
    Blocks,
    Filler,
    Stored,
    blocks_of,
    share_bands,
)
from cvxmodels.kernel.data.mercer import Definiteness, definiteness
from cvxmodels.kernel.data.rows import narrowed, nonzero_rows, used_columns
from cvxmodels.kernel.kernels import RBF, Kernel, Linear, Polynomial, Precomputed
from cvxmodels.numerics.arrays import Array, Matrix, frozen
from cvxmodels.numerics.threads import WorkerPool
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.double_double import LEAST_NORM
from cvxmodels.numerics.verified.rounding import UNDERFLOW, gamma

if TYPE_CHECKING:
    from cvxmodels.kernel.data.column_store import ColumnStore
    from cvxmodels.kernel.data.panels import Panels

# The entries from which a product repays packing its rows, and loading Numba for its own sake.
_WORTH_PACKING, _WORTH_LOADING = 4e4, 1e9
_MOST_PRODUCTS = 16  # With more columns of coefficients, BLAS applies a tile faster.
# Measured: with fewer new rows or support vectors, or with more features, copying them for the
# compiled loops costs what those save.
_FEW_NEW_ROWS, _NARROW = 200, 100
_BAND = 2**19  # the numbers in a band of new rows
_FEW_FOR_STORE = 32  # Computing under 1/32 of the rows again is faster than reading them all.


class Gram:
    """K[i, j] = kernel(X[i], X[j]) in float64. A built-in kernel's matrix is not stored.

    rows, columns   X as it is evaluated, and the columns that it is `narrowed` to, if it is
    is_loaded       whether the compiled loops have been loaded for these rows or their source
    """

    def __init__(self, kernel: Kernel, X: Matrix, is_loaded: bool = False) -> None:
        self.kernel, self.X, self.is_loaded = kernel, X, is_loaded
        self.n: int = X.shape[0]
        self.columns = used_columns(X) if kernel.built_in else None
        self.rows = narrowed(X, self.columns)
        self._stored: dict[int, Stored] = {}  # by thread
        self._stores: dict[int, ColumnStore] = {}  # by thread
        self._panels: dict[type, tuple[float, Panels | None]] = {}  # by type, with its scale

    def __reduce__(self) -> tuple[type[Gram], tuple[Kernel, Matrix]]:
        return Gram, (self.kernel, self.X)

    @cached_property
    def blocks(self) -> Blocks:
        """The evaluator of the kernel's own values, which also takes new rows."""
        return blocks_of(self.kernel, self.rows)

    @cached_property
    def definiteness(self) -> Definiteness | None:
        """The test of a kernel whose parameters do not make it positive semidefinite."""
        return None if self.kernel.mercer else definiteness(self.kernel, self.rows)

    @property
    def identities(self) -> Matrix:
        """Rows that are equal only where the features are. A function may tell equal x apart."""
        if self.kernel.built_in or isinstance(self.kernel, Precomputed):
            return self.rows
        if (test := self.definiteness) and test.given and (parts := test.given.identities):
            sparse = any(map(sp.issparse, parts))  # K itself is rounded, so its rows do not serve.
            return sp.hstack([*map(sp.csr_array, parts)], "csr") if sparse else np.hstack(parts)
        return self.source.K if isinstance(self.source, Stored) else self.rows

    @property
    def source(self) -> Blocks:
        """Where this thread takes K's entries from."""
        if self.definiteness:
            return self.definiteness.blocks
        return self._stored.get(threading.get_ident()) or self.blocks

    @property
    def column_store(self) -> ColumnStore | None:
        """This thread's store, while it is `storing_columns`."""
        return self._stores.get(threading.get_ident())

    @cached_property
    def diagonal(self) -> Array:
        if self.definiteness and isinstance(self.source, Stored):
            return frozen(self.source.K.diagonal().copy())
        return frozen(self.kernel.diagonal(self.rows))

    def largest_among(self, rows: Array) -> float:
        """The largest diagonal entry in these rows, or 1 if they are all 0."""
        return float(self.diagonal[rows].max()) or 1.0

    def panels(self, dtype: type, scale: float = 1.0) -> Panels | None:
        """The kernel in compiled loops, if it suits them. Float64 products then use them too."""
        if type(self.kernel) not in (RBF, Polynomial, Linear):  # Importing them loads Numba.
            return None
        from cvxmodels.kernel.data.panels import panels_of

        known, self.is_loaded = self._panels.get(dtype), True
        if not known or known[0] != scale:
            known = self._panels[dtype] = scale, panels_of(self.kernel, self.rows, dtype, scale)
        return known[1]

    def _panels_for(self, entries: float) -> Panels | None:
        """The float64 loops, if this many entries repay them."""
        is_worth = entries > (_WORTH_PACKING if self.is_loaded else _WORTH_LOADING)
        is_computed = self.kernel.mercer and threading.get_ident() not in self._stored
        return self.panels(np.float64) if is_worth and is_computed else None

    def expect_products(self, count: int) -> None:
        """Load the compiled loops if this many products with all of K repay that together."""
        is_tiled = self.kernel.mercer and type(self.kernel) is not Linear
        if is_tiled and count * self.n**2 > _WORTH_LOADING:
            self.panels(np.float64)

    @contextmanager
    def stored(self) -> Iterator[Array]:
        """All of a small K. Meanwhile this thread reads a Mercer kernel's entries there."""
        source, thread = self.source, threading.get_ident()
        K = self.block(slice(None), slice(None))
        self._stored[thread] = Stored(frozen(K), source.sizes, source.errors)
        try:
            yield K
        finally:
            self._stored.pop(thread, None)

    @contextmanager
    def storing_columns(self, first: Array) -> Iterator[None]:
        """A store that begins with these rows. Meanwhile this thread's products read it."""
        from cvxmodels.kernel.data.column_store import ColumnStore

        order = np.concatenate([first, np.setdiff1d(np.arange(self.n), first)])
        panels, source, thread = self.panels(np.float64), self.source, threading.get_ident()
        filler, errors = partial(self.filler, panels=panels), (panels or source).errors
        self._stores[thread] = ColumnStore(order, filler, source.sizes, errors)
        try:
            yield
        finally:
            self._stores.pop(thread, None)

    def block(self, rows: Array | slice, cols: Array | slice) -> Array:
        """K[rows][:, cols], as a new array."""
        blocks = self.source
        left, right = blocks.left(blocks.rows[rows]), blocks.right(blocks.rows[cols])
        if left.shape[0] * right.shape[0] <= 4 * TILE**2:
            return blocks(left, right)
        out = np.empty((left.shape[0], right.shape[0]))
        with WorkerPool() as pool:
            _fill(blocks, left, right, out, pool)
        return out

    def square(self, rows: Array, out: Array, pool: WorkerPool) -> None:
        """Put K[rows][:, rows] in the corner of `out`, by the fastest `filler`."""
        self.filler(rows, pool, self._panels_for(len(rows) ** 2))(rows, out[: len(rows)])

    def filler(self, cols: Array, pool: WorkerPool, panels: Panels | None) -> Filler:
        """A function that sets out[:, : len(cols)] = K[rows][:, cols], by `panels` if given.

        Each row of `out` must be contiguous, and its further entries may be overwritten.
        """
        if panels:
            return partial(panels.fill, panels.packed(cols, pool), pool)
        blocks = self.source
        right = blocks.right(blocks.rows[cols])
        return lambda rows, out: _fill(
            blocks, blocks.left(blocks.rows[rows]), right, out[:, : len(cols)], pool
        )

    def apply(self, X_new: Matrix, coef: Array) -> Array:
        """Σⱼ coefⱼ k(x, xⱼ) for each new row x."""
        if isinstance(self.kernel, Precomputed):
            return X_new @ coef
        X_new = narrowed(X_new, self.columns)
        if type(self.kernel) is Linear:
            return X_new @ (self.rows.T @ coef)
        used = nonzero_rows(coef).nonzero()[0]
        is_dense = isinstance(X_new, np.ndarray) and isinstance(self.rows, np.ndarray)
        is_worth = min(X_new.shape[0], len(used)) > _FEW_NEW_ROWS and X_new.shape[1] <= _NARROW
        is_few = coef.size <= _MOST_PRODUCTS * self.n
        if self.is_loaded and self.kernel.mercer and is_dense and is_worth and is_few:
            return _compiled_expansion(self.kernel, self.rows[used], X_new, coef[used])
        return _expansion(self.blocks, X_new, coef)

    def product(self, coef: Array) -> Array:
        """K @ coef, for coef of shape (n,) or (n, k)."""
        source = self.source
        if isinstance(source, Stored):
            bands = (slice(j, j + TILE) for j in range(0, self.n, TILE))
            return np.add.reduce([source.K[band].T @ coef[band] for band in bands])
        if type(self.kernel) is Linear:
            return self.rows @ (self.rows.T @ coef)
        if self.n <= 2 * TILE:
            return _expansion(source, self.rows, coef)
        with WorkerPool() as pool:
            return self.tiled_product(coef, np.arange(self.n), pool)

    def enclosure(self, coef: Array) -> Ball:
        """A ball around K @ coef, for any kernel but the linear one.

        Its radius is at least γ₁ times |K|(|coef| + `UNDERFLOW`), so rounding each coefficient
        once more changes the product by less than half of it.
        """
        source, size, terms = self.source, abs(coef), int(np.count_nonzero(coef))
        sizes, errors = source.sizes, source.errors
        # A term passes through the sum of its tile, that of the tiles, and that of the groups.
        # A tile has at least 64 nonzero columns, or is a stored band.
        tiles = max(min(terms, self.n) // 64, self.n // TILE) + GROUPS + 4
        terms = min(terms, source.height + tiles) if terms > TILE else terms
        if store := self.column_store:
            with WorkerPool() as pool:
                product, errors = store.product(coef, pool), store.errors
        else:
            product = self.product(coef)
            if panels := self._panels.get(np.float64, (1.0, None))[1]:  # They may have computed it.
                errors = np.maximum(errors, panels.errors)
        # This keeps the radius clear of underflow.
        least = (1 + float(sizes.sum())) * LEAST_NORM**2 if errors.max() < MOST_ERROR else np.inf
        total = (sizes @ size + least)[..., None]
        by_columns = ((sizes * errors) @ size)[..., None]
        rad = sizes * (np.minimum(errors * total, by_columns) + gamma(terms) * total)
        return Ball(product, rad.T + UNDERFLOW)

    def tiled_product(self, coef: Array, rows: Array, pool: WorkerPool) -> Array:
        """K[rows] @ coef, with each entry that is needed twice computed once."""
        store = self.column_store
        if store and len(rows) * _FEW_FOR_STORE > self.n and store.holds_most(coef):
            return store.product(coef, pool)[rows]
        nonzero = nonzero_rows(coef)
        used = np.flatnonzero(nonzero)
        entries = len(rows) * len(used)
        panels = self._panels_for(entries) if coef.size <= _MOST_PRODUCTS * self.n else None
        # Reading a stored entry in order is this much faster.
        if not panels and isinstance(self.source, Stored) and 6 * entries > self.n**2:
            return self.product(coef)[rows]

        def part(rows: Array, cols: Array) -> Array:
            if not panels:
                blocks = self.source
                return _product(blocks, blocks.rows, rows, cols, coef[cols], pool, rows is cols)
            packed = panels.packed(rows, pool)
            return panels.product(packed, cols, coef[cols], pool, rows is cols)[: len(rows)]

        if not self.kernel.mercer or len(used) <= 3 * TILE:
            return part(rows, used)
        asked, out = np.zeros(self.n, bool), np.zeros(coef.shape)
        asked[rows] = True
        if coef.ndim > 1 and panels:  # The loops skip runs of zero coefficients, so make runs.
            used = used[np.lexsort(coef[used].T != 0)]
        both, only_columns = used[asked[used]], used[~asked[used]]
        only_rows = np.flatnonzero(asked & ~nonzero)
        out[both], out[only_rows] = part(both, both), part(only_rows, used)
        if len(only_columns):
            out[both] += part(both, only_columns)
        return out[rows]


def _expansion(blocks: Blocks, rows: Matrix, coef: Array) -> Array:
    used = np.flatnonzero(nonzero_rows(coef))
    if 0 < len(used) <= TILE and 0 < rows.shape[0] <= 2 * TILE:
        return blocks(blocks.left(rows), blocks.right(blocks.rows[used])) @ coef[used]
    with WorkerPool() as pool:
        return _product(blocks, rows, np.arange(rows.shape[0]), used, coef[used], pool)


def _compiled_expansion(kernel: Kernel, X: Array, X_new: Array, coef: Array) -> Array:
    """The compiled loops take rows and columns from one table, so new rows join X in bands."""
    out, step = np.empty((len(X_new), *coef.shape[1:])), max(len(X), _BAND // X.shape[1])
    with WorkerPool() as pool:
        for start in range(0, len(X_new), step):
            both = Gram(kernel, np.vstack([X, X_new[start : start + step]]), is_loaded=True)
            weights = np.zeros((both.n, *coef.shape[1:]))
            weights[: len(X)] = coef
            out[start : start + step] = both.tiled_product(weights, np.arange(len(X), both.n), pool)
    return out


def _product(
    blocks: Blocks,
    data: Matrix,
    rows: Array,
    cols: Array,
    coef: Array,
    pool: WorkerPool,
    symmetric: bool = False,
) -> Array:
    """The kernel between data[rows] and the columns `cols`, times `coef`.

    If `symmetric`, the rows are the columns, and only the lower triangle is computed.
    """
    parts = [slice(j, j + TILE) for j in range(0, len(cols), TILE)]
    tiles = [(part, blocks.right(blocks.rows[cols[part]])) for part in parts]
    out = np.zeros((len(rows), *coef.shape[1:]))
    mirrored = np.zeros((GROUPS * symmetric, *coef.shape))

    def band(part: slice, group: int) -> None:
        left, total = blocks.left(data[rows[part]]), out[part]
        buffer = np.empty(len(total) * TILE)
        for columns, right in tiles[: part.stop // TILE] if symmetric else tiles:
            weights = coef[columns]
            tile = blocks(left, right, buffer[: len(total) * len(weights)].reshape(len(total), -1))
            total += tile @ weights
            if symmetric and columns.start < part.start:
                mirrored[group, columns] += tile.T @ coef[part]

    work = len(rows) * len(cols) * blocks.thread_safe / (1 + symmetric)
    share_bands(band, len(rows), blocks.height, work, pool, symmetric)
    return out + mirrored.sum(axis=0) if symmetric else out


def _fill(blocks: Blocks, left: Matrix, right: Matrix, out: Array, pool: WorkerPool) -> None:
    """out[:] = blocks(left, right), a band of rows at a time."""

    def band(rows: slice) -> None:
        target = out[rows]
        if (values := blocks(left[rows], right, target)) is not target:
            target[:] = values

    # BLAS packs `right` anew for each band, so bands of wide rows must be taller to repay that.
    least = 64 if left.shape[-1] < 100 else min(TILE, 1 + len(out) // 2)
    height = max(least, 2 * TILE**2 // out.shape[1])
    pool.share(band, len(out), height, out.size * blocks.thread_safe)
