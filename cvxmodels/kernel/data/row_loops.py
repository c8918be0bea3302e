"""Compiled loops over some rows of a stored matrix. This loads Numba."""

from __future__ import annotations

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.threads import WorkerPool


def combination(rows: Array, slots: Array, weights: Array, length: int, pool: WorkerPool) -> Array:
    """weights @ rows[slots, :length], in float64."""
    out = np.zeros(length)

    def add(part: slice) -> None:
        _add_rows(rows, slots, weights, part.start, out[part])

    pieces = 2 * (1 + length // 8192)
    pool.share(add, length, -(-length // pieces), length * len(slots) / 4)
    return out


@compiled(fastmath={"reassoc", "contract"})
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


@compiled()
def gather(cache: Array, slots: Array, places: Array, out: Array, lines: Array) -> None:
    """out[lines] = cache[slots][:, places], in the first columns of `out`."""
    last = len(slots) - 1
    for i in range(0, len(slots), 4):  # Four streams at once keep the memory busier than one.
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = cache[slots[i]], cache[slots[j]], cache[slots[k]], cache[slots[m]]
        p, q, r, s = out[lines[i]], out[lines[j]], out[lines[k]], out[lines[m]]
        for t in range(len(places)):
            place = np.uint64(places[t])
            p[t], q[t], r[t], s[t] = a[place], b[place], c[place], d[place]
