"""Units in which the data of a linear or conic program are near 1, whatever units they came in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.data.program import quickest
from cvxmodels.conic.data.row_map import RowMap
from cvxmodels.numerics.arrays import Array, Matrix, dense, nonzero_entries
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

# Pass by pass: an entry this many bits below the largest of its row and of its column counts half.
_DEPTHS = (64.0, 16.0, 6.0, 4.0, 4.0)
_PER_LINE = 6  # entries sampled from each row and column of a large matrix
_SAMPLE_FROM = 20_000
_DENSE_UP_TO = 200
_MOST_BITS = 600.0


class Ties(NamedTuple):
    """Rows that cannot be scaled apart, such as those of one cone."""

    mix: RowMap  # the logarithms of the rows' factors are `mix(parameters)`
    loose: Array  # the parameters that stay 0 unless the data move them
    group: Array  # of each row
    follows: Array  # the rows without a parameter of their own, whose entries compete in the group


def balance(
    A: Matrix, b: Array, c: Array, curvature: Array, ties: Ties
) -> tuple[Array, Array, float]:
    """Fit the logarithms of the factors by least squares, so that the entries come out near 1.

    That is Curtis and Reid's scaling, whose result does not depend on the units of the input.
    Later passes discount entries that are small in both their row and their column, so that
    neither rounding noise nor one outsized bound sets a unit.

    `curvature` is the diagonal of a quadratic objective. The factors are those of `Units`.
    """
    m, n = A.shape
    mix, loose, group, follows = ties
    i, j, power, bits = _entries(A, b, c, curvature)
    p = mix.width
    # The objective is row m, and the right-hand side is column n, whose factor is 1. The scale of
    # each entry has three terms: two for its row, and one for its column.
    of_row = RowMap.stack([mix, RowMap.select(np.array([p]), p + 1)], p + 1)
    places = np.vstack([of_row.sources[:, i], p + 1 + np.minimum(j, n - 1)]).T.ravel()
    shares = np.vstack([of_row.weights[:, i], power * (j < n)]).T.ravel()
    terms = sp.csr_array((shares, places, 3 * np.arange(len(i) + 1)), (len(i), p + 1 + n))
    terms.sum_duplicates()
    design = quickest(terms)
    anchor = np.zeros(design.shape[1])
    anchor[loose] = 1e-3
    group, follows = np.append(group, m)[i], np.append(follows, False)[i]
    logs = np.zeros(design.shape[1])
    for depth in _DEPTHS if len(bits) < _SAMPLE_FROM else _DEPTHS[::2]:
        scaled = bits + design @ logs
        across = np.where(follows, _largest(group, scaled, m + 1), _largest(i, scaled, m + 1))
        below = np.minimum(across, _largest(j, scaled, n + 1)) - scaled
        weights = 1 / (1 + (below / depth) ** 4)
        logs -= _step(design, weights, anchor, design.T @ (weights * scaled) + anchor * logs)
    rows, objective, columns = (
        np.exp2(np.clip(part, -_MOST_BITS, _MOST_BITS))
        for part in (mix(logs[:p]), logs[p], logs[p + 1 :])
    )
    return rows, columns, float(objective)


def _entries(A: Matrix, b: Array, c: Array, curvature: Array) -> tuple[Array, ...]:
    """Each nonzero's row, column, power of its column's factor, and size in bits."""
    (m, n), (i, j, entries) = A.shape, nonzero_entries(A)
    size = abs(entries)
    # An entry such as sin(π) is round-off beside both its row and its column, and sets no unit.
    real = size > LAST_DIGITS * np.minimum(_largest(i, size, m), _largest(j, size, n))
    i, j, size = i[real], j[real], size[real]
    if len(size) > _SAMPLE_FROM:
        line = np.minimum(np.bincount(i)[i], np.bincount(j)[j])
        keep = np.random.default_rng(0).random(len(size)) * line < _PER_LINE
        keep |= _first(i, size == _largest(i, size, m), m)
        keep |= _first(j, size == _largest(j, size, n), n)
        i, j, size = i[keep], j[keep], size[keep]
    i = np.concatenate([i, np.arange(m), np.full(2 * n, m)])
    j = np.concatenate([j, np.full(m, n), np.arange(n), np.arange(n)])
    size = np.abs(np.concatenate([size, b, c, curvature]))
    power = np.concatenate([np.ones(len(size) - n), np.full(n, 2.0)])
    used = size > 0
    return i[used], j[used], power[used], np.log2(size[used])


def _largest(line: Array, values: Array, lines: int) -> Array:
    """For each value, the largest on its line."""
    top = np.full(lines, -np.inf)
    np.maximum.at(top, line, values)
    return top[line]


def _first(line: Array, marked: Array, lines: int) -> Array:
    """A mask of one marked entry on each line."""
    chosen = np.full(lines, len(line))
    chosen[line[marked]] = np.flatnonzero(marked)
    mask = np.zeros(len(line) + 1, dtype=bool)
    mask[chosen] = True
    return mask[:-1]


def _step(design: Matrix, weights: Array, anchor: Array, gradient: Array) -> Array:
    """A Newton step, damped so that the factors which no entry determines stay where they are."""
    normal, damping = design.T @ (design * weights[:, None]), anchor + 1e-6
    if len(anchor) <= _DENSE_UP_TO:
        return np.linalg.solve(dense(normal) + np.diag(damping), gradient)
    from scipy.sparse.linalg import cg

    normal = sp.csr_array(normal) + sp.diags_array(damping)
    jacobi = sp.diags_array(1 / (normal.diagonal() + 1e-3))
    return cg(normal, gradient, rtol=1e-3, atol=0.05, maxiter=60, M=jacobi)[0]
