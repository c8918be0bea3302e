"""Float32 kernel columns that are never stored, since SIMD computes them as fast as it reads."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from cvxmodels.kernel.data.panel_loops import column, zeros
from cvxmodels.kernel.data.panels import Panels
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.simd import PARTS, aligned, store
from cvxmodels.numerics.threads import WorkerPool

WIDTH = 64  # A multiple of this many float32 entries is a whole number of SIMD vectors.
FEW_ROWS = 0.15  # Leaving this share of the rows out of a product does not repay packing the rest.


@dataclasses.dataclass(frozen=True)
class FusedColumns:
    """The kernel on the rows `index` of the data. `panels` compute it divided by `scale`."""

    panels: Panels
    scale: float
    index: Array
    pool: WorkerPool
    is_float32 = True

    @cached_property
    def packed(self) -> Array:
        return self.panels.packed(self.index, self.pool)

    def restricted(self, keep: Array) -> FusedColumns:
        return dataclasses.replace(self, index=self.index[keep])

    def square(self, chosen: Array, out: Array) -> None:
        rows = self.index[chosen]
        self.panels.fill(self.panels.packed(rows, self.pool), self.pool, rows, out)

    def source(self, diagonal: Array, size: int) -> tuple[Array, tuple[Any, ...]]:
        """A workspace for `square` on all rows, and what `stored_row` needs to fill it."""
        padded, slots = np.zeros(size, np.float32), np.full(size + 1, -1)
        padded[: len(diagonal)] = diagonal / self.scale
        source = padded, slots, self.packed, self.panels.z, self.panels.degree, self.index
        return aligned((size, size), np.float32), source

    def product(self, rows: Array | slice, chosen: Array, weights: Array) -> Array:
        size, index = np.abs(weights).max(initial=1e-300), self.index[rows]
        if len(index) > (1 - FEW_ROWS) * len(self.index):
            packed = self.packed
        else:
            packed, rows = self.panels.packed(index, self.pool), slice(len(index))
        sums = self.panels.product(packed, self.index[chosen], weights / size, self.pool)
        return sums[: len(self.index)][rows] * (size * self.scale)


@compiled(_nrt=False, no_cpython_wrapper=True)
def stored_row(source: Any, workspace: Array, i: int) -> int:
    """Where row i is in `workspace`. Rows are stored as needed, so little memory is touched."""
    _, slots, packed, z, degree, index = source
    if slots[i] < 0:
        slots[i] = slots[-1] = slots[-1] + 1
        slot, lanes = slots[i], PARTS * packed.shape[3]
        for p in range(len(packed)):
            store(workspace, (slot, p * lanes), column(packed, p, z, degree, index[i]))
        for t in range(len(packed) * lanes, len(workspace), lanes):
            store(workspace, (slot, t), zeros(workspace))
    return slots[i]
