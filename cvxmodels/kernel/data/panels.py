"""RBF and polynomial kernels in compiled SIMD loops, in float32 or float64. This loads Numba.

With z the scaled rows, an entry is f(offsetᵢ + offsetⱼ + zᵢ·zⱼ), where f is 2ˣ or a power. As in
BLAS (Goto and van de Geijn, 2008), the rows i are packed in panels, with a SIMD vector of them side
by side for each feature. A column j is a row of z, whose zeros cost nothing if they are many.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from cvxmodels.kernel.data.blocks import (
    GROUPS,
    TILE,
    gaussian_errors,
    is_faster_dense,
    is_near,
    share_bands,
)
from cvxmodels.kernel.kernels import RBF, Kernel, Polynomial
from cvxmodels.numerics.arrays import Array, Matrix, dense, entry_rows
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.simd import (
    LN2,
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
from cvxmodels.numerics.threads import WorkerPool
from cvxmodels.numerics.verified.rounding import FUNCTION_ERROR, gamma

load, zeros = of_width(None)
_load_narrow, _zeros_narrow = of_width(None, NARROW_BYTES)

_MOST_SPARSE = 0.15  # the share of nonzeros up to which a column is faster alone, as a sparse row
# The columns in a `_tile`, whose sum is then moved into float64. A symmetric product needs this to
# be a multiple of a vector's lanes, and `Gram.enclosure` counts on at least 64.
_RUN = 64
# Each call lists its columns' terms anew. So few panels are not split, and the columns are.
_FEW_PANELS = 32
# RBF's distances come from norms, unless the rows are so far apart that float32 would lose them.
_NORMS, _DIFFERENCES = 0, -1
# The rows z as CSR (pointers, places, values), followed by the offsets. Dense rows share one list
# of column indices, so `len(places) < len(values)` tells that they are dense.
_Rows = tuple[Array, Array, Array, Array]
# For each group of four columns, its features followed by their number, and its values there.
_Groups = tuple[Array, Array]


class Panels(NamedTuple):
    """A kernel on some data. Rows and columns are given by their indices.

    degree   that of a polynomial, or _NORMS or _DIFFERENCES for RBF
    terms    the mean number of terms in an inner product
    errors   each row's bound eᵢ on its entries' errors (see `blocks`), which holds only in float64
    """

    z: _Rows
    features: int
    degree: int
    terms: float
    errors: Array

    def packed(self, rows: Array, pool: WorkerPool) -> Array:
        """These rows in panels, with the offsets as a last feature.

        Each narrow part of a panel is contiguous, since `_tile` reads one at a time.
        """
        dtype = self.z[2].dtype
        narrow = NARROW_BYTES // dtype.itemsize
        lanes = PARTS * narrow
        panels = aligned((-(-len(rows) // lanes), PARTS, self.features + 1, narrow), dtype)

        def band(part: slice) -> None:
            _pack(self.z, rows[part.start * lanes : part.stop * lanes], panels[part])

        work = 4 * len(rows) * self.terms
        pool.share(band, len(panels), _height(len(panels), work), work)
        return panels

    def fill(self, panels: Array, pool: WorkerPool, columns: Array, out: Array) -> None:
        """out[k, i] = the entry of columns[k] and packed row i. Rows of `out` are contiguous.

        The last panel's padding is written too, where `out` has room.
        """
        count, lanes = len(panels), PARTS * panels.shape[3]

        def block(rows: slice, cols: slice) -> None:
            given = panels[rows], self.z, self.degree, columns[cols], *_workspace(panels)
            _fill(*given, out[cols], rows.start * lanes)

        work = self._work(count * lanes * len(columns))
        if count > _FEW_PANELS:
            pool.share(lambda rows: block(rows, slice(None)), count, _height(count, work), work)
        else:
            width = _RUN * _height(-(-len(columns) // _RUN), work)
            pool.share(lambda cols: block(slice(0, count), cols), len(columns), width, work)

    def product(
        self, panels: Array, columns: Array, coef: Array, pool: WorkerPool, symmetric: bool = False
    ) -> Array:
        """The kernel between packed rows and `columns`, times `coef`, for all rows of the panels.

        `coef` has at most 63 columns. If `symmetric`, the rows are the columns, and only the lower
        triangle is computed.
        """
        count, lanes, k = len(panels), PARTS * panels.shape[3], math.prod(coef.shape[1:])
        weights = np.zeros((k, len(coef) + lanes), panels.dtype)
        weights[:, : len(coef)] = coef.T
        out, mirrored = np.zeros((count, k, lanes)), np.zeros((GROUPS, k, len(coef) * symmetric))

        def band(part: slice, group: int) -> None:
            given = panels[part], self.z, self.degree, columns, *_workspace(panels)
            _add_products(*given, weights, out[part], mirrored[group], part.start * lanes)

        work = self._work(count * lanes * len(columns) / (1 + symmetric))
        height = TILE // lanes if symmetric else _height(count, work)
        share_bands(band, count, height, work, pool, symmetric)
        sums = out.transpose(0, 2, 1).reshape(-1, k)
        sums[: mirrored.shape[2]] += mirrored.sum(axis=0).T
        return sums.reshape(-1, *coef.shape[1:])

    def _work(self, entries: float) -> float:
        """Their cost in the pool's unit, which is a float32 entry of 20 terms."""
        return entries * (12 + self.terms) * self.z[2].itemsize / 128


def _workspace(panels: Array) -> tuple[_Groups, Array]:
    """Room for `_group`, and for a `_tile` with one more row."""
    features, lanes = panels.shape[2], PARTS * panels.shape[3]
    terms = np.empty((_RUN // 4, features), np.uint32)
    return (terms, np.empty((_RUN // 4, 4 * features), panels.dtype)), aligned(
        (_RUN + 1, lanes), panels.dtype
    )


def _height(count: int, work: float) -> int:
    """The panels of one call. As the work grows, the calls become both more and longer."""
    pieces = 1 if work < 1e6 else 2 * math.ceil(math.sqrt(work / 1e6))
    return max(1, -(-count // pieces))


@np.errstate(all="ignore")
def panels_of(kernel: Kernel, X: Matrix, dtype: type, scale: float = 1.0) -> Panels | None:
    """An RBF, polynomial or linear kernel over `scale`, or None if the rows do not suit.

    The scale must be 1 for RBF and in float64. An entry of z has six roundings for RBF, from
    centring, the factor and the product, and two for a polynomial. With d terms, a norm adds d and
    the sum d + 2.
    """
    n, features = X.shape
    if not (is_faster_dense(X) or (features <= 2000 and n * features <= 1e8)):
        return None  # Panels of such rows are nearly all zeros.
    centre = np.zeros(features)
    if isinstance(kernel, RBF):
        degree, factor = _NORMS, math.sqrt(kernel.gamma) * math.sqrt(2 / LN2)
        if isinstance(X, np.ndarray):
            # If most rows share a value, it is the median, and subtracting it leaves zeros.
            sample = np.sort(X[:: 1 + n // 128], axis=0)
            centre = sample[len(sample) // 2].copy()
    else:
        form = kernel if isinstance(kernel, Polynomial) else Polynomial(1)
        degree, unit = form.degree, scale ** (1 / form.degree)
        factor = math.sqrt(form.gamma / unit)
    if isinstance(X, np.ndarray):
        keeps_zeros = (X[:: 1 + n // 128] != centre).mean() > _MOST_SPARSE
        pointers, places, values, norms = _scaled(X, centre, factor, keeps_zeros, dtype)
    else:  # Validation has merged any duplicate entries.
        pointers, places, values = X.indptr, X.indices, X.data * factor
        norms = np.bincount(entry_rows(X), values**2, n)
    if not norms.max() < 1e30:
        return None
    terms = int(np.diff(pointers).max())
    if degree:
        offsets, errors = np.full(n, form.coef0 / unit / 2), np.full(n, gamma(degree * (terms + 7)))
    else:
        offsets, spread = -norms / 2, norms * (LN2 / 2)
        errors = gaussian_errors(gamma(2 * terms + 14), spread) + FUNCTION_ERROR
        if dtype == np.float64 and not is_near(spread):
            return None
        if dtype == np.float32 and (norms.mean() > 100 or norms.max() > 3e4):
            if features > 100:
                return None
            degree, factor = _DIFFERENCES, factor / math.sqrt(2)
            pointers, places, values, _ = _scaled(dense(X), centre, factor, True, dtype)
    z: _Rows = (
        pointers.astype(np.uint64, copy=False),
        places.astype(np.uint32, copy=False),
        values.astype(dtype, copy=False),
        offsets.astype(dtype),
    )
    return Panels(z, features, degree, len(values) / n, errors)


def _scaled(
    X: Array, centre: Array, factor: float, keeps_zeros: bool, dtype: type
) -> tuple[Array, Array, Array, Array]:
    """(X - centre)·factor as CSR, and its rows' squared norms."""
    pointers, norms = np.zeros(len(X) + 1, np.uint64), np.empty(len(X))
    places = np.arange(X.shape[1], dtype=np.uint32) if keeps_zeros else np.empty(X.size, np.uint32)
    values: Array = np.empty(X.size, dtype)
    _compress(X, centre, factor, keeps_zeros, pointers, places, values, norms)
    return pointers, places[: pointers[-1]], values[: pointers[-1]], norms


@compiled(fastmath={"contract"}, _nrt=False)
def _compress(
    X: Array,
    centre: Array,
    factor: float,
    keeps_zeros: bool,
    pointers: Array,
    places: Array,
    values: Array,
    norms: Array,
) -> None:
    count = 0
    for i in range(len(X)):
        norm = 0.0
        for k in range(X.shape[1]):
            values[count] = value = (X[i, k] - centre[k]) * factor
            if not keeps_zeros:
                places[count] = k
            count += keeps_zeros or value != 0
            norm += value * value
        pointers[i + 1], norms[i] = count, norm


@compiled(_nrt=False)
def _pack(z: _Rows, rows: Array, panels: Array) -> None:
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
def column(panels: Array, p: int, z: _Rows, degree: int, j: int) -> Any:
    """Column j on the rows of panel p, as a SIMD vector."""
    pointers, places, values, offsets = z
    start, stop = pointers[j], pointers[j + 1]
    if degree == _DIFFERENCES:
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
def _group(z: _Rows, degree: int, columns: Array, groups: _Groups) -> int:
    """Pack dense columns in groups of four, without the features in which all four are 0.

    Returns how many columns are in these groups.
    """
    (pointers, places, values, _), (terms, factors) = z, groups
    d = np.uint64(len(places))
    whole = len(columns) // 4 if degree != _DIFFERENCES and len(places) < len(values) else 0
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
    z: _Rows,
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
def _fill(
    panels: Array,
    z: _Rows,
    degree: int,
    columns: Array,
    groups: _Groups,
    tile: Array,
    out: Array,
    first: int,
) -> None:
    """`Panels.fill` for the panels whose first row is `first`."""
    lanes = tile.shape[1]
    for start in range(0, len(columns), _RUN):
        run = columns[start : start + _RUN]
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
def _add_products(
    panels: Array,
    z: _Rows,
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
    for start in range(0, len(columns), _RUN):
        run = columns[start : start + _RUN]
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
                    store(tile, (_RUN, 0), sums)
                    for lane in range(lanes):
                        out[p, c, lane] += tile[_RUN, lane]
                if symmetric and start + _RUN <= row and _has_nonzero(weights, c, row, lanes):
                    own = load(weights, (c, row))
                    for k in range(_RUN):
                        mirrored[c, np.uint64(start + k)] += total(own * load(tile, (k, 0)))
