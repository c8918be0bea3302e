"""RBF and polynomial kernels in float32 or float64: the scaled rows, their errors, and threads.

With z the scaled rows, an entry is f(offsetᵢ + offsetⱼ + zᵢ·zⱼ), where f is 2ˣ or a power. The
loops that compute it are in `panel_loops`. This loads Numba.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxmodels.kernel.data import panel_loops as loops
from cvxmodels.kernel.data.blocks import (
    GROUPS,
    TILE,
    gaussian_errors,
    is_faster_dense,
    is_near,
    share_bands,
)
from cvxmodels.kernel.data.panel_loops import DIFFERENCES, NORMS, RUN, ScaledRows
from cvxmodels.kernel.kernels import RBF, Kernel, Polynomial
from cvxmodels.numerics.arrays import Array, Matrix, dense, entry_rows
from cvxmodels.numerics.jit import compiled
from cvxmodels.numerics.simd import (
    LN2,
    NARROW_BYTES,
    PARTS,
    aligned,
)
from cvxmodels.numerics.threads import WorkerPool
from cvxmodels.numerics.verified.rounding import FUNCTION_ERROR, gamma

_MOST_SPARSE = 0.15  # the share of nonzeros up to which a column is faster alone, as a sparse row
# Each call groups its columns anew. With at most this many panels, threads divide the columns.
_FEW_PANELS = 32


class Panels(NamedTuple):
    """A kernel on some data. Rows and columns are given by their indices.

    degree   that of a polynomial, or NORMS or DIFFERENCES for RBF
    terms    the mean number of terms in an inner product
    errors   each row's bound eᵢ on its entries' errors (see `blocks`), which holds only in float64
    """

    z: ScaledRows
    features: int
    degree: int
    terms: float
    errors: Array

    def packed(self, rows: Array, pool: WorkerPool) -> Array:
        """These rows in panels, with the offsets as a last feature.

        Each narrow part of a panel is contiguous, since a loop reads one at a time.
        """
        dtype = self.z[2].dtype
        narrow = NARROW_BYTES // dtype.itemsize
        lanes = PARTS * narrow
        panels = aligned((-(-len(rows) // lanes), PARTS, self.features + 1, narrow), dtype)

        def band(part: slice) -> None:
            loops.pack(self.z, rows[part.start * lanes : part.stop * lanes], panels[part])

        work = 4 * len(rows) * self.terms
        pool.share(band, len(panels), _height(len(panels), work), work)
        return panels

    def fill(self, panels: Array, pool: WorkerPool, columns: Array, out: Array) -> None:
        """out[k, i] = the entry of columns[k] and packed row i. Rows of `out` are contiguous.

        The last panel's padding is written too, where `out` has room.
        """
        count, lanes = len(panels), PARTS * panels.shape[3]

        def block(rows: slice, cols: slice) -> None:
            given = panels[rows], self.z, self.degree, columns[cols], *loops.workspace(panels)
            loops.fill(*given, out[cols], rows.start * lanes)

        work = self._work(count * lanes * len(columns))
        if count > _FEW_PANELS:
            pool.share(lambda rows: block(rows, slice(None)), count, _height(count, work), work)
        else:
            width = RUN * _height(-(-len(columns) // RUN), work)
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
            given = panels[part], self.z, self.degree, columns, *loops.workspace(panels)
            loops.add_products(*given, weights, out[part], mirrored[group], part.start * lanes)

        work = self._work(count * lanes * len(columns) / (1 + symmetric))
        height = TILE // lanes if symmetric else _height(count, work)
        share_bands(band, count, height, work, pool, symmetric)
        sums = out.transpose(0, 2, 1).reshape(-1, k)
        sums[: mirrored.shape[2]] += mirrored.sum(axis=0).T
        return sums.reshape(-1, *coef.shape[1:])

    def _work(self, entries: float) -> float:
        """Their cost in the pool's unit, which is a float32 entry of 20 terms."""
        return entries * (12 + self.terms) * self.z[2].itemsize / 128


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
        degree, factor = NORMS, math.sqrt(kernel.gamma) * math.sqrt(2 / LN2)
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
            degree, factor = DIFFERENCES, factor / math.sqrt(2)
            pointers, places, values, _ = _scaled(dense(X), centre, factor, True, dtype)
    z: ScaledRows = (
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
