"""Whether data err only by rounding, which gives an answer with a caveat in place of none.

Rows of G are dependent up to rounding if each combination z in Z has zᵀG ≈ 0.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxmodels.conic.data.cone_form import Factored
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import column_max, row_max
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.round_off import is_round_off, is_short
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

_MOST_FLOPS = 1e9  # in fitting the combinations again


def cancel_entrywise(Z: Array, G: Matrix, parts: Array) -> bool:
    """With each entry of G moved in its own last digits, which no scaling of G affects.

    This is the backward error of Oettli and Prager (Numer. Math. 6, 1964). A computed combination
    of k rows errs by up to k·eps/2 of its terms. The rest allows for scaling it, and for this test.

    In the `parts` of a complex equation, an entry such as sin(π) has the size of its complex entry.
    Those come from `exp` or a transform, which lose more digits.
    """
    counts, weights = np.count_nonzero(Z, axis=1), abs(Z)
    weights[:, parts] += weights[:, parts[::-1]]
    terms = weights @ abs(G)
    allowed = np.minimum(2 * EPS * counts, LAST_DIGITS)
    allowed[Z[:, parts.ravel()].any(axis=1)] = LAST_DIGITS
    missed = ~(abs(Z @ G) <= allowed[:, None] * terms).all(axis=1)
    flops = counts**2.0 @ (missed * np.count_nonzero(terms, axis=1))
    if flops > _MOST_FLOPS or not np.isfinite(terms).all():
        return False
    return all(_least_error(Z[k], G, terms[k]) <= allowed[k] for k in np.flatnonzero(missed))


def _least_error(z: Array, G: Matrix, terms: Array) -> float:
    """The backward error once z is fitted again, with each column in the units of its `terms`."""
    rows = z[z != 0, None] * dense(G[z != 0][:, terms > 0]) / terms[terms > 0]
    others = np.arange(len(rows)) != abs(rows).sum(axis=1).argmax()
    factors = np.ones(len(rows))
    factors[others] -= np.linalg.lstsq(rows[others].T, rows.sum(axis=0), rcond=None)[0]
    return float((abs(factors @ rows) / (abs(factors) @ abs(rows))).max())


def hold_round_off(Z: Array, G: Matrix) -> bool:
    """Whether the rows were computed, and differ all along, as those of a Fourier matrix do."""
    rows = G[Z.any(axis=0)]
    entries = rows if isinstance(rows, np.ndarray) else rows.data
    return not is_short(entries).all() and is_round_off(Z @ G, abs(Z) @ abs(G), rows)


def cancel_by_rows(Z: Array, G: Matrix) -> bool:
    """With each entry moved in the last digits of its row or of its column, whichever is less.

    A bound on one unknown sets no size for its column.
    """
    size, pattern = abs(G), 1.0 * (G != 0)
    by_row = (abs(Z) * row_max(size)) @ pattern
    by_column = (abs(Z) @ pattern) * column_max(size[pattern.sum(axis=1) > 1])
    terms = np.maximum(abs(Z) @ size, np.minimum(by_row, by_column))
    return bool((abs(Z @ G) <= LAST_DIGITS * terms).all())


def errs_in_last_digits(program: Program, quadratics: Sequence[Factored]) -> bool:
    """Whether each factor is that of its form with the entries moved only in their last digits."""
    doubled = program.absolute[program.cones.rows_of("rotated")]
    diagonal = (doubled * doubled).sum(axis=0) / 4
    return all(
        quadratic.absolute.max()
        <= len(quadratic.columns) * LAST_DIGITS * diagonal[quadratic.columns].max()
        for quadratic in quadratics
        if len(quadratic.columns)
    )
