"""Columns of any kernel, computed in blocks and kept in a cache of bounded size."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from cvxmodels.kernel.data.blocks import Filler, Stored
from cvxmodels.kernel.data.column_store import ColumnStore
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.panels import Panels
from cvxmodels.kernel.data.row_loops import combination, gather
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.threads import WorkerPool

# A cache takes the first share of the memory, and leaves the rest to its restrictions to fewer
# rows. It takes up to the second if it then holds every column: SMO restricts such a cache only to
# a fifth of its rows, whose matrix is 4% of the whole.
_OWN_SHARE, _WHOLE_SHARE = 0.6, 0.95


@dataclasses.dataclass
class CachedColumns:
    """The kernel on the rows `index` of the data. The oldest column leaves the cache first.

    The cache holds K / scale if `panels` fill it, and otherwise K. A `store` that begins with the
    rows `index` takes the cache's place. It holds K, so `panels` then need a scale of 1, and its
    size is not part of `memory`.
    """

    gram: Gram
    panels: Panels | None
    scale: float
    index: Array
    dtype: type
    memory: float
    pool: WorkerPool
    store: ColumnStore | None = None

    def __post_init__(self) -> None:
        n, source = len(self.index), self.gram.source
        self.is_float32, self.unit = self.dtype == np.float32, self.scale if self.panels else 1.0
        room = self.memory / (n * np.dtype(self.dtype).itemsize)  # in columns
        held = n if n <= _WHOLE_SHARE * room else max(1, int(_OWN_SHARE * room))
        self.cache: Array = self.store.leading if self.store else np.empty((held, n), self.dtype)
        self.slot_of = self.store.slot_of if self.store else np.full(n + 1, -1)
        self.owner, self.cursor = np.full(len(self.cache), n), 0
        K = source.K if isinstance(source, Stored) else None
        self.matrix = K if isinstance(K, np.ndarray) else None  # all of K, if it is at hand

    @cached_property
    def _fill(self) -> Filler:
        return self.gram.filler(self.index, self.pool, self.panels)

    def restricted(self, keep: Array) -> CachedColumns:
        spare = self.memory if self.store else self.memory - self.cache.nbytes
        return dataclasses.replace(self, index=self.index[keep], memory=spare, store=None)

    def square(self, chosen: Array, out: Array) -> None:
        slots, rows = self.slot_of[chosen], self.index[chosen]
        held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        self._copy(self.cache, slots[held], chosen, out, held)
        if self.matrix is not None:
            self._copy(self.matrix, rows[missing], rows, out, missing)
        elif len(missing):  # The rows that are held give the rest of the missing ones.
            block: Array = np.empty((len(missing),) * 2, self.dtype)
            self.gram.filler(rows[missing], self.pool, self.panels)(rows[missing], block)
            out[missing, : len(rows)] = out[: len(rows), missing].T
            out[np.ix_(missing, missing)] = block
        if self.scale != self.unit:
            out[: len(rows), : len(rows)] /= self.scale

    def product(self, rows: Array | slice, chosen: Array, weights: Array) -> Array:
        slots = self.slot_of[chosen]
        out = self._combine(slots[slots >= 0], weights[slots >= 0])
        chosen, weights = chosen[slots < 0], weights[slots < 0]
        while len(chosen):
            count = min(len(chosen), len(self.cache) - self.cursor)
            out += self._combine(self._load(chosen[:count]), weights[:count])
            chosen, weights = chosen[count:], weights[count:]
        return out[rows] * self.unit

    def _load(self, chosen: Array) -> Array:
        """Compute these columns into the next slots, and return those."""
        if self.store:
            return self.store.load(chosen, self.pool)
        span = slice(self.cursor, self.cursor + len(chosen))
        slots = np.arange(span.start, span.stop)
        if self.matrix is not None:
            self._copy(self.matrix, self.index[chosen], self.index, self.cache, slots)
        else:
            self._fill(self.index[chosen], self.cache[span])
        self.slot_of[self.owner[span]] = -1
        self.owner[span], self.slot_of[chosen] = chosen, slots
        self.cursor = span.stop % len(self.cache)
        return slots

    def _copy(self, source: Array, rows: Array, columns: Array, out: Array, lines: Array) -> None:
        """out[lines] = source[rows][:, columns]."""

        def copy(part: slice) -> None:
            gather(source, rows[part], columns, out, lines[part])

        self.pool.share(copy, len(rows), 64, len(rows) * source.shape[1] / 2)

    def _combine(self, slots: Array, weights: Array) -> Array:
        return combination(self.cache, slots, weights, len(self.index), self.pool)
