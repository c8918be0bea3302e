"""The SIMD loops behind `Panels`: they pack rows, compute tiles of K, and store or multiply those.

As in BLAS (Goto and van de Geijn, 2008), the rows i are packed in panels, with a SIMD vector of
them side by side for each feature. A column j is a row of z, whose many zeros may cost nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.simd import (
    NARROW_BYTES,
    PARTS,
    aligned,
    exp2,
    joined,
    of_width,
    power,
    store,
    total,
)

load, zeros = of_width(None)
_load_narrow, _zeros_narrow = of_width(None, NARROW_BYTES)

# The columns in a `_tile`, whose sum is then moved into float64. A symmetric product needs this to
# be a multiple of a vector's lanes, and `Gram.enclosure` counts on at least 64.
RUN = 64
# RBF's distances come from norms, unless the rows are so far apart that float32 would lose them.
NORMS, DIFFERENCES = 0, -1
# The rows z as CSR (pointers, places, values), followed by the offsets. Dense rows share one list
# of column indices, so `len(places) < len(values)` tells that they are dense.
ScaledRows = tuple[Array, Array, Array, Array]
# For each group of four columns, its features followed by their number, and its values there.
_Groups = tuple[Array, Array]


def workspace(panels: Array) -> tuple[_Groups, Array]:
    """Room for `_group`, and for a `_tile` with one more row."""
    features, lanes = panels.shape[2], PARTS * panels.shape[3]
    terms = np.empty((RUN // 4, features), np.uint32)
    return (terms, np.empty((RUN // 4, 4 * features), panels.dtype)), aligned(
        (RUN + 1, lanes), panels.dtype
    )


@compiled(_nrt=False)
def pack(z: ScaledRows, rows: Array, panels: Array) -> None:
    (pointers, places, values, offsets), (_, _, height, narrow) = z, panels.shape
    for i in range(len(rows)):
        p, part, lane = i // (PARTS * narrow), i // narrow % PARTS, i % narrow
        if not (part or lane):
            for k in range(PARTS * height):
                store(panels, (p * PARTS * height + k) * narrow, _zeros_narrow(panels))
        start = pointers[rows[i]]
        shared = start if len(places) < len(values) else np.uint64(0)
        for t in range(start, pointers[rows[i] + 1]):
            panels[p, part, places[t - shared], lane] = values[t]
        panels[p, part, height - 1, lane] = offsets[rows[i]]


@compiled(inline="always")
def _feature(panels: Array, p: int, t: int) -> Any:
    """Feature t of the rows of panel p, as a SIMD vector."""
    return joined(_load_narrow(panels, (p, 0, t, 0)), _load_narrow(panels, (p, PARTS - 1, t, 0)))


@compiled(_nrt=False, no_cpython_wrapper=True, forceinline=True)
def column(panels: Array, p: int, z: ScaledRows, degree: int, j: int) -> Any:
    """Column j on the rows of panel p, as a SIMD vector."""
    pointers, places, values, offsets = z
    start, stop = pointers[j], pointers[j + 1]
    if degree == DIFFERENCES:
        inner = zeros(panels)
        for t in range(start, stop):
            step = values[t] - _feature(panels, p, t - start)
            inner = inner - step * step
    else:
        inner = _feature(panels, p, panels.shape[2] - 1) + offsets[j]
        shared = start if len(places) < len(values) else np.uint64(0)
        for t in range(start, stop):
            inner = inner + values[t] * _feature(panels, p, places[t - shared])
    return exp2(inner) if degree <= 0 else power(inner, degree)


@compiled(inline="always")
def _group(z: ScaledRows, degree: int, columns: Array, groups: _Groups) -> int:
    """Pack dense columns in groups of four, without the features in which all four are 0.

    Returns how many columns are in these groups.
    """
    (pointers, places, values, _), (terms, factors) = z, groups
    d = np.uint64(len(places))
    whole = len(columns) // 4 if degree != DIFFERENCES and len(places) < len(values) else 0
    for g in range(whole):
        i, j = pointers[columns[4 * g]], pointers[columns[4 * g + 1]]
        m, n = pointers[columns[4 * g + 2]], pointers[columns[4 * g + 3]]
        count = np.uint64(0)
        for t in range(d):
            a, b, c, e = values[i + t], values[j + t], values[m + t], values[n + t]
            at = np.uint64(4) * count
            factors[g, at], factors[g, at + np.uint64(1)] = a, b
            factors[g, at + np.uint64(2)], factors[g, at + np.uint64(3)] = c, e
            terms[g, count] = t
            count += np.uint64(abs(a) + abs(b) + abs(c) + abs(e) != 0)
        terms[g, d] = count
    return 4 * whole


@compiled(inline="always")
def _tile(
    panels: Array,
    p: int,
    z: ScaledRows,
    degree: int,
    run: Array,
    groups: _Groups,
    done: int,
    tile: Array,
) -> None:
    """tile[k] = column `run[k]` on the rows of panel p. The first `done` are in groups."""
    offsets, (terms, factors), features = z[3], groups, panels.shape[2] - 1
    for part in range(PARTS):
        lane = part * NARROW_BYTES // panels.itemsize
        own = _load_narrow(panels, (p, part, features, 0))
        for k in range(0, done, 4):  # Four dense columns share each load of the panel.
            a, b = own + offsets[run[k]], own + offsets[run[k + 1]]
            c, d = own + offsets[run[k + 2]], own + offsets[run[k + 3]]
            g = np.uint64(k // 4)
            for s in range(np.int64(terms[g, features])):
                x = _load_narrow(panels, (p, part, np.uint64(terms[g, np.uint64(s)]), 0))
                a, b = (
                    a + factors[g, np.uint64(4 * s + 0)] * x,
                    b + factors[g, np.uint64(4 * s + 1)] * x,
                )
                c, d = (
                    c + factors[g, np.uint64(4 * s + 2)] * x,
                    d + factors[g, np.uint64(4 * s + 3)] * x,
                )
            store(tile, (k, lane), a)
            store(tile, (k + 1, lane), b)
            store(tile, (k + 2, lane), c)
            store(tile, (k + 3, lane), d)
    for k in range(done):
        inner = load(tile, (k, 0))
        store(tile, (k, 0), exp2(inner) if degree <= 0 else power(inner, degree))
    for k in range(done, len(run)):
        store(tile, (k, 0), column(panels, p, z, degree, run[k]))


@compiled(_nrt=False)
def fill(
    panels: Array,
    z: ScaledRows,
    degree: int,
    columns: Array,
    groups: _Groups,
    tile: Array,
    out: Array,
    first: int,
) -> None:
    """`Panels.fill` for the panels whose first row is `first`."""
    lanes = tile.shape[1]
    for start in range(0, len(columns), RUN):
        run = columns[start : start + RUN]
        grouped = _group(z, degree, run, groups)
        for p in range(len(panels)):
            _tile(panels, p, z, degree, run, groups, grouped, tile)
            row = first + p * lanes
            for k in range(len(run)):
                if row + lanes <= out.shape[1]:
                    store(out, (start + k, row), load(tile, (k, 0)))
                else:
                    for lane in range(out.shape[1] - row):
                        out[start + k, row + lane] = tile[k, lane]


@compiled(inline="always")
def _has_nonzero(weights: Array, c: int, start: int, count: int) -> int:
    found = 0
    for k in range(start, start + count):
        found |= weights[c, np.uint64(k)] != 0
    return found


@compiled(_nrt=False)
def add_products(
    panels: Array,
    z: ScaledRows,
    degree: int,
    columns: Array,
    groups: _Groups,
    tile: Array,
    weights: Array,
    out: Array,
    mirrored: Array,
    first: int,
) -> None:
    """`Panels.product` for the panels whose first row is `first`.

    Unless `mirrored` is empty, it gets the products of the transposed tiles below the diagonal.
    """
    lanes, symmetric = tile.shape[1], mirrored.size > 0
    for start in range(0, len(columns), RUN):
        run = columns[start : start + RUN]
        grouped, is_used = _group(z, degree, run, groups), 0
        for c in range(len(weights)):
            is_used |= _has_nonzero(weights, c, start, len(run)) << c
        for p in range(len(panels)):
            row = first + p * lanes
            if symmetric and start > row:
                continue
            _tile(panels, p, z, degree, run, groups, grouped, tile)
            for c in range(len(weights)):
                if is_used >> c & 1:
                    sums = zeros(tile)
                    for k in range(len(run)):
                        sums = sums + weights[c, np.uint64(start + k)] * load(tile, (k, 0))
                    store(tile, (RUN, 0), sums)
                    for lane in range(lanes):
                        out[p, c, lane] += tile[RUN, lane]
                if symmetric and start + RUN <= row and _has_nonzero(weights, c, row, lanes):
                    own = load(weights, (c, row))
                    for k in range(RUN):
                        mirrored[c, np.uint64(start + k)] += total(own * load(tile, (k, 0)))
