"""Columns of any kernel, computed in blocks and kept in a cache of bounded size."""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from cvxmodels.kernel.data.blocks import Stored
from cvxmodels.kernel.data.gram import Filler, Gram
from cvxmodels.kernel.data.panels import Panels
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.threads import WorkerPool

# A cache takes the first share of the memory, and leaves the rest to its restrictions to fewer
# rows. It takes up to the second if it then holds every column: SMO restricts such a cache only to
# a fifth of its rows, whose matrix is 4% of the whole.
_OWN_SHARE, _WHOLE_SHARE = 0.6, 0.95
# So many terms of an inner product take as long as reading one entry from main memory.
_TERMS_PER_READ = 25


@dataclasses.dataclass
class CachedColumns:
    """The kernel on the rows `index` of the data. The oldest column leaves the cache first.

    The cache holds K / scale if `panels` fill it, and otherwise K.
    """

    gram: Gram
    panels: Panels | None
    scale: float
    index: Array
    dtype: type
    memory: float
    pool: WorkerPool

    def __post_init__(self) -> None:
        n, source = len(self.index), self.gram.source
        self.is_float32, self.unit = self.dtype == np.float32, self.scale if self.panels else 1.0
        room = self.memory / (n * np.dtype(self.dtype).itemsize)  # in columns
        held = n if n <= _WHOLE_SHARE * room else max(1, int(_OWN_SHARE * room))
        self.cache: Array = np.empty((held, n), self.dtype)
        self.slot_of, self.owner, self.cursor = np.full(n + 1, -1), np.full(len(self.cache), n), 0
        K = source.K if isinstance(source, Stored) else None
        self.matrix = K if isinstance(K, np.ndarray) else None  # all of K, if it is at hand

    @cached_property
    def _fill(self) -> Filler:
        return self.gram.filler(self.index, self.pool, self.panels)

    def restricted(self, keep: Array) -> CachedColumns:
        spare = self.memory - self.cache.nbytes
        return dataclasses.replace(self, index=self.index[keep], memory=spare)

    def square(self, chosen: Array, out: Array) -> None:
        slots, rows = self.slot_of[chosen], self.index[chosen]
        if self.panels and len(rows) * self.panels.terms < _TERMS_PER_READ * len(self.index):
            self.gram.filler(rows, self.pool, self.panels)(rows, out, len(rows))
            return
        held, missing = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
        self._copy(self.cache, slots[held], chosen, out, held)
        if self.matrix is not None:
            self._copy(self.matrix, rows[missing], rows, out, missing)
        elif len(missing):  # The rows that are held give the rest of the missing ones.
            block: Array = np.empty((len(missing),) * 2, self.dtype)
            self.gram.filler(rows[missing], self.pool, self.panels)(
                rows[missing], block, len(block)
            )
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
        span = slice(self.cursor, self.cursor + len(chosen))
        slots = np.arange(span.start, span.stop)
        if self.matrix is not None:
            self._copy(self.matrix, self.index[chosen], self.index, self.cache, slots)
        else:
            self._fill(self.index[chosen], self.cache[span], len(self.index))
        self.slot_of[self.owner[span]] = -1
        self.owner[span], self.slot_of[chosen] = chosen, slots
        self.cursor = span.stop % len(self.cache)
        return slots

    def _copy(self, source: Array, rows: Array, columns: Array, out: Array, lines: Array) -> None:
        """out[lines] = source[rows][:, columns]."""

        def gather(part: slice) -> None:
            _gather(source, rows[part], columns, out, lines[part])

        self.pool.share(gather, len(rows), 64, len(rows) * source.shape[1] / 2)

    def _combine(self, slots: Array, weights: Array) -> Array:
        out = np.zeros(len(self.index))

        def add(part: slice) -> None:
            _add_rows(self.cache, slots, weights, part.start, out[part])

        pieces = 2 * (1 + len(out) // 8192)
        self.pool.share(add, len(out), -(-len(out) // pieces), len(out) * len(slots) / 4)
        return out


@compiled()
def _gather(cache: Array, slots: Array, places: Array, out: Array, lines: Array) -> None:
    last = len(slots) - 1
    for i in range(0, len(slots), 4):  # Four streams at once keep the memory busier than one.
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = cache[slots[i]], cache[slots[j]], cache[slots[k]], cache[slots[m]]
        p, q, r, s = out[lines[i]], out[lines[j]], out[lines[k]], out[lines[m]]
        for t in range(len(places)):
            place = np.uint64(places[t])
            p[t], q[t], r[t], s[t] = a[place], b[place], c[place], d[place]


@compiled(fastmath=True)
def _add_rows(rows: Array, slots: Array, weights: Array, start: int, out: Array) -> None:
    """out += weights @ rows[slots, start : start + len(out)]."""
    stop, whole = start + len(out), len(slots) // 4 * 4
    for k in range(0, whole, 4):
        a, b = rows[slots[k], start:stop], rows[slots[k + 1], start:stop]
        c, d = rows[slots[k + 2], start:stop], rows[slots[k + 3], start:stop]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for t in range(len(out)):
            out[t] += wa * a[t] + wb * b[t] + wc * c[t] + wd * d[t]
    for k in range(whole, len(slots)):
        row, weight = rows[slots[k], start:stop], weights[k]
        for t in range(len(out)):
            out[t] += weight * row[t]
