"""Sums and products in twice the working precision, from float64 operations alone.

An error-free transformation returns a rounded result together with its exact error (Ogita, Rump and
Oishi, Accurate sum and dot product, SIAM J. Sci. Comput. 26, 2005). Certificates use these where
plain rounding errors would be wider than the gap that is asked for, and for residuals.
`two_sum` and `two_product` take only float64.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, nonzero_entries
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import UNDERFLOW, exactly_float64, gamma

_SPLITTER = 2.0**27 + 1  # Veltkamp's constant, which cuts a float into two halves of 26 bits
# A product has 106 bits. The last of them is still a float if the first is above 2⁻⁹⁶⁸.
_LEAST_EXACT_PRODUCT = 2.0**-960
_BAND_ENTRIES = 2**15  # of a dense matrix at a time, so that the temporary arrays stay in cache
_FEW_ENTRIES = 200  # Measured: up to this many, a list of entries is quicker than a dense matrix.


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded a + b, and its exact error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded a·b, and its error (Dekker).

    The error is exact unless it underflows, when less than 2⁻¹⁰⁷¹ is lost. An overflow gives NaN.
    """
    (a_high, a_low), (b_high, b_low), rounded = _halves(a), _halves(b), a * b
    error = ((a_high * b_high - rounded) + a_high * b_low + a_low * b_high) + a_low * b_low
    return rounded, error


def _halves(a: Array) -> tuple[Array, Array]:
    spread = _SPLITTER * a
    high = spread - (spread - a)
    return high, a - high


def accurate_sum(values: Array) -> Ball:
    return accurate_dot(np.ravel(values), np.ones(np.size(values)))


def accurate_dot(x: Array, y: Array) -> Ball:
    return accurate_product(x[None], y)[0]


@np.errstate(all="ignore")
def accurate_product(A: Matrix, x: Array, minus: Array | None = None) -> Ball:
    """A @ x - `minus`, for real or complex data, as if computed with 106 bits and then rounded.

    The radius is about u|result| + n²u²·max|aᵢⱼxⱼ| for n terms, and a residual of small whole
    numbers that vanishes is exactly 0. The cost is that of about 30 passes over A.
    """
    A, x = exactly_float64(A), exactly_float64(x)
    minus = np.zeros((A.shape[0], *x.shape[1:])) if minus is None else exactly_float64(minus)
    if x.ndim == 2:
        columns = [accurate_product(A, *pair) for pair in zip(x.T, minus.T, strict=True)]
        return Ball(np.array([c.mid for c in columns]).T, np.array([c.radii for c in columns]).T)
    if "c" in (A.dtype.kind, x.dtype.kind, minus.dtype.kind):
        both = (np.hstack if isinstance(A, np.ndarray) else sp.hstack)([A.real, A.imag])
        real = accurate_product(both, np.r_[x.real, -x.imag], minus.real)
        imag = accurate_product(both, np.r_[x.imag, x.real], minus.imag)
        return Ball(real.mid + 1j * imag.mid, (Ball(real.rad) + imag.rad).upper)
    if not isinstance(A, np.ndarray):
        return _sparse_product(A, x, minus)
    if not x.all():
        A, x = A[:, x != 0], x[x != 0]
    if np.count_nonzero(A) <= A.size / 8 + _FEW_ENTRIES:
        return _sparse_product(A, x, minus)
    step = max(1, _BAND_ENTRIES // len(x))
    bands = [slice(start, start + step) for start in range(0, len(A), step)]
    parts = [_dense_product(A[band], x, minus[band]) for band in bands]
    return parts[0] if len(parts) == 1 else Ball.concatenate(parts)


def _dense_product(A: Array, x: Array, minus: Array) -> Ball:
    def largest(sizes: Array) -> Array:
        return sizes.max(axis=1, initial=0)

    return _row_sums(A, x, minus, len(x), (slice(None), None), lambda v: v.sum(axis=1), largest)


def _sparse_product(A: Matrix, x: Array, minus: Array) -> Ball:
    rows, columns, a = nonzero_entries(A)
    terms = int(np.bincount(rows).max(initial=0))

    def total(values: Array) -> Array:
        return np.bincount(rows, values, len(minus))

    def largest(sizes: Array) -> Array:
        np.maximum.at(top := np.zeros(len(minus)), rows, sizes)
        return top

    return _row_sums(a, x[columns], minus, terms, rows, total, largest)


def _row_sums(
    a: Array,
    x: Array,
    minus: Array,
    terms: int,
    by_row: Array | tuple[slice, None],
    total: Callable[[Array], Array],
    largest: Callable[[Array], Array],
) -> Ball:
    """Σ aⱼxⱼ - `minus` for each row. Indexing with `by_row` gives each entry its row's value.

    Each product is split at a power of two σ far above the row's largest. The leading parts are
    multiples of uσ, so they add without error (Rump, Ogita and Oishi, Accurate floating-point
    summation I, 2008, theorem 3.5). Only the small remainders are rounded.
    """
    rounded, errors = two_product(a, x)
    sizes = abs(rounded)
    top = np.maximum(largest(sizes), abs(minus))
    sigma = np.ldexp(1.0, np.frexp(top)[1] + (terms + 3).bit_length())
    of_entry = sigma[by_row]
    leading, subtracted = (of_entry + rounded) - of_entry, (sigma + minus) - sigma
    rest, rest_subtracted = rounded - leading, minus - subtracted
    remainder = total(rest + errors) - rest_subtracted
    error = gamma(2 * terms + 1) * (total(abs(rest) + abs(errors)) + abs(rest_subtracted))
    underflows = (abs(minus) < _LEAST_EXACT_PRODUCT) & (minus != 0)
    if np.count_nonzero(tiny := sizes < _LEAST_EXACT_PRODUCT):
        underflows |= total(1.0 * (tiny & (a != 0) & (x != 0))) > 0
    return Ball(remainder, error + UNDERFLOW * underflows) + (total(leading) - subtracted)
