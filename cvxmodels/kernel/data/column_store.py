"""Columns of a symmetric kernel matrix, each entry of which is computed once. This loads Numba.

An entry is computed in float64 and kept as the sum of two float32 numbers (Dekker, 1971). SMO reads
the leading parts, which are whole columns. A certificate adds the remainders, which are kept for
only one of each pair of symmetric entries. All of K then takes 6n² bytes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxmodels.kernel.data.blocks import TILE, Filler
from cvxmodels.kernel.data.row_loops import combination, gather
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.threads import WorkerPool, single_core
from cvxmodels.numerics.verified.rounding import UNIT_ROUNDOFF, gamma

_BATCH = 512  # The most columns that are computed together. Larger batches are no faster.
# Once half of the columns are here, the rest is under a quarter of the work, and a small batch
# costs more in copying than in computing. So each load then takes this many others along.
_ALONG = 4 * _BATCH
# What the store adds to an entry's relative error. Two roundings to float32 leave 2⁻⁴⁸ = 32u. An
# entry that is dropped or underflows loses less than u, and so does the sum of up to 2²⁴
# remainders. Adding that sum to the leading parts' is one more rounding.
_ERROR = gamma(35)


class _Remainders(NamedTuple):
    """values[i, k] belongs to rows[i] and columns[k]. No row is a column of an earlier batch."""

    rows: Array
    columns: Array
    values: Array


class ColumnStore:
    """Rows and columns are numbered by their place in `order`, a permutation of the data's rows.

    filler          for some of the data's rows and a pool, `Gram.filler` in float64
    sizes, errors   r and e of its entries (see `blocks`). The attribute `errors` is the store's
    leading         the leading parts of column j are in its row `slot_of[j]`, or that is -1
    """

    def __init__(
        self,
        order: Array,
        filler: Callable[[Array, WorkerPool], Filler],
        sizes: Array,
        errors: Array,
    ) -> None:
        assert self.bytes_for(sizes) < np.inf
        self.errors = errors + _ERROR
        self.order, self._filler, n = order, filler, len(order)
        self.leading = np.empty((n, n), np.float32)  # Memory is taken only as it is written.
        self.slot_of, self._count = np.full(n, -1), 0
        self._remainders: list[_Remainders] = []
        # Smaller entries are dropped, since subnormal numbers would slow SMO down.
        self._negligible = UNIT_ROUNDOFF / 100 * float(sizes.min()) ** 2

    @staticmethod
    def bytes_for(sizes: Array) -> float:
        """The most that a store takes, given its rows' sizes r. Float32 must have their range."""
        n, is_in_range = len(sizes), sizes.min() >= 1e-5 and sizes.max() <= 1e10
        return 2.0 * n * (3 * n + _BATCH) if is_in_range else np.inf

    def holds_most(self, coef: Array) -> bool:
        """Whether over half of the columns that `coef` needs are here."""
        slots = self.slot_of[coef[self.order].nonzero()[0]]
        return 2 * int(np.count_nonzero(slots >= 0)) > len(slots)

    def load(self, columns: Array, pool: WorkerPool) -> Array:
        """The slots of these distinct columns, which are computed if they are not yet here."""
        missing = np.sort(columns[self.slot_of[columns] < 0])
        if len(missing) and 2 * self._count > len(self.order):
            others = np.setdiff1d(np.flatnonzero(self.slot_of < 0), missing)
            missing = np.union1d(missing, others[:_ALONG])
        if len(missing):
            for batch in np.array_split(missing, -(-len(missing) // _BATCH)):
                self._add(batch, pool)
        return self.slot_of[columns]

    def product(self, coef: Array, pool: WorkerPool) -> Array:
        """K @ coef, both in the data's own order."""
        if coef.ndim > 1:
            return np.column_stack([self.product(column, pool) for column in coef.T])
        weights, n = coef[self.order], len(coef)
        used = np.flatnonzero(weights)
        slots, sums = self.load(used, pool), np.zeros(n)
        for start in range(0, len(used), TILE):  # `Gram.enclosure` counts on sums by tiles.
            tile = slice(start, start + TILE)
            sums += combination(self.leading, slots[tile], weights[used[tile]], n, pool)
        out = np.empty(n)
        out[self.order] = sums + self._product_of_remainders(weights, pool)
        return out

    def _product_of_remainders(self, weights: Array, pool: WorkerPool) -> Array:
        groups = min(8, len(self._remainders))  # Each has its own sums, whatever the threads.
        sums = np.zeros((groups, len(weights)))

        def add(group: slice) -> None:
            for batch in self._remainders[group.start :: groups]:
                _add_both_ways(*batch, self.slot_of, weights, sums[group.start])

        pool.share(add, groups, 1, self._count * len(weights) / 4)
        return sums.sum(axis=0)

    def _add(self, columns: Array, pool: WorkerPool) -> None:
        """Compute new columns. Their entries in the rows of older ones are copied from those."""
        rows, width = np.flatnonzero(self.slot_of < 0), len(columns)
        remainders = np.empty((len(rows), width), np.float32)
        slots = slice(self._count, self._count + width)
        with single_core():  # The threads share the bands, and not the work within one.
            fill = self._filler(self.order[columns], WorkerPool())

        def band(part: slice) -> None:
            new = slice(*rows.searchsorted((part.start, part.stop)))
            entries = np.empty((new.stop - new.start, width))
            if len(entries):
                fill(self.order[rows[new]], entries)
            leading = np.empty((part.stop - part.start, width), np.float32)
            _split(entries, self._negligible, leading, rows[new] - part.start, remainders[new])
            old = np.flatnonzero(self.slot_of[part] >= 0)
            gather(self.leading, self.slot_of[part][old], columns, leading, old)
            self.leading[slots, part] = leading.T

        pool.share(band, len(self.order), TILE, 8.0 * len(self.order) * (width + 32))
        self.slot_of[columns], self._count = np.arange(slots.start, slots.stop), slots.stop
        self._remainders.append(_Remainders(rows.astype(np.uint32), columns, remainders))


@compiled(_nrt=False)
def _split(
    entries: Array, negligible: float, leading: Array, lines: Array, remainders: Array
) -> None:
    """Round `entries` into leading[lines], and what that leaves into `remainders`."""
    for i in range(len(entries)):
        line = lines[i]
        for k in range(entries.shape[1]):
            entry = 0.0 if abs(entries[i, k]) < negligible else entries[i, k]
            leading[line, k] = rounded = np.float32(entry)
            remainders[i, k] = entry - rounded


@compiled(fastmath={"reassoc", "contract"})
def _add_both_ways(
    rows: Array, columns: Array, values: Array, slot_of: Array, weights: Array, out: Array
) -> None:
    """Add a batch's product with `weights` to `out`, and that of its mirror image.

    The batch's own rows have the slots from first to last, and are their own mirror image.
    """
    own, mirrored = weights[columns], np.zeros(len(columns))
    first, last = slot_of[columns[0]], slot_of[columns[-1]]
    for i in range(len(rows)):
        row, total = rows[i], 0.0
        weight = 0.0 if first <= slot_of[row] <= last else weights[row]
        for k in range(len(columns)):
            total += values[i, k] * own[k]
            mirrored[k] += values[i, k] * weight
        out[row] += total
    for k in range(len(columns)):
        out[columns[k]] += mirrored[k]
