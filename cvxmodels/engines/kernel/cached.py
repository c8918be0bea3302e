"""Columns of any kernel, computed in blocks and kept in a cache of bounded size."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from cvxmodels.data.arrays import Array, Matrix
from cvxmodels.data.blocks import Blocks
from cvxmodels.data.gram import fill
from cvxmodels.data.threads import Team
from cvxmodels.engines.kernel.steps import add_rows


class CachedColumns:
    """The kernel on the rows `index` of the data. The oldest column leaves the cache first."""

    def __init__(
        self, blocks: Blocks, scale: float, index: Array, dtype: Any, memory: float, team: Team
    ) -> None:
        self.blocks, self.scale, self.index, self.team = blocks, scale, index, team
        self.dtype, self.memory = np.dtype(dtype), memory
        self.noise = 3e-7 if self.dtype == np.float32 else 1e-15
        n = len(index)
        self.capacity = int(min(n, max(1, 0.6 * memory // (n * self.dtype.itemsize))))
        self.slot_of, self.owner = np.full(n + 1, -1), np.full(self.capacity, n)
        self.cursor = 0

    @cached_property
    def cache(self) -> Array:
        return np.empty((self.capacity, len(self.index)), self.dtype)

    @cached_property
    def everything(self) -> Matrix:
        return self._cast(self.blocks.right(self.blocks.rows[self.index]))

    def restricted(self, keep: Array) -> CachedColumns:
        memory = self.memory - self.capacity * len(self.index) * self.dtype.itemsize
        index = self.index[keep]
        return CachedColumns(self.blocks, self.scale, index, self.dtype, memory, self.team)

    def square(self, chosen: Array, size: int) -> Array:
        out, m = np.zeros((size, size), self.dtype), len(chosen)
        fill(self.blocks, self._left(chosen), self.everything[chosen], out[:m, :m], self.team)
        out /= self.scale
        return out

    def product(self, chosen: Array, weights: Array) -> Array:
        slots = self.slot_of[chosen]
        kept = slots >= 0
        out = self._combine(slots[kept], weights[kept])
        chosen, weights = chosen[~kept], weights[~kept]
        while len(chosen):
            count = min(len(chosen), self.capacity - self.cursor)
            slots = np.arange(self.cursor, self.cursor + count)
            room = self.cache[self.cursor : self.cursor + count]
            fill(self.blocks, self._left(chosen[:count]), self.everything, room, self.team)
            self.slot_of[self.owner[slots]] = -1
            self.owner[slots], self.slot_of[chosen[:count]] = chosen[:count], slots
            self.cursor = (self.cursor + count) % self.capacity
            out += self._combine(slots, weights[:count])
            chosen, weights = chosen[count:], weights[count:]
        return out

    def _combine(self, slots: Array, weights: Array) -> Array:
        out, cache = np.zeros(len(self.index)), self.cache

        def add(part: slice) -> None:
            add_rows(cache, slots, weights, part.start, out[part])

        self.team.share(add, len(out), 4096, len(out) * len(slots) / 4)
        return out

    def _left(self, chosen: Array) -> Matrix:
        return self._cast(self.blocks.left(self.blocks.rows[self.index[chosen]]))

    def _cast(self, rows: Matrix) -> Matrix:
        return rows.astype(self.dtype, copy=False) if self.blocks.single else rows
