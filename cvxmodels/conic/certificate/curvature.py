"""A diagonal lower bound on a quadratic form, which need not be definite."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.dependence import spanning_columns
from cvxmodels.conic.data.program import Program
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.definite import (
    is_semidefinite,
    least_eigenvalue_bound,
    sharp_least_eigenvalue_bound,
    sparse_least_eigenvalue_bound,
)
from cvxmodels.numerics.verified.rounding import (
    LAST_DIGITS,
    UNDERFLOW,
    gamma,
    reciprocal_power_of_two,
)

# With its diagonal scaled to about 1, these are the least eigenvalues that are tried for a form.
_SHIFTS = (2.0**-12, 2.0**-24, 2.0**-36)
_DENSE_ORDER = 400
_EXACT_BITS = 12_000  # the order times the bits of an entry at which an exact rank takes a second


class Curvature(NamedTuple):
    """P - diag(`least`) is positive semidefinite. An entry is -inf where nothing is proved.

    P couples no column whose entry is positive with one whose entry is not. `to_rounding` says
    that moving P in its last digits could account for every negative entry.
    """

    least: Array
    to_rounding: bool = True


def curvature(program: Program) -> Curvature:
    return Curvature(np.zeros(len(program.c))) if program.P is None else of_form(program.P)


def of_form(P: Matrix) -> Curvature:
    least = np.array(P.diagonal())
    coupled = np.asarray((P != 0).sum(axis=1) > (least != 0))
    if not coupled.any():
        return Curvature(least, bool((least >= 0).all()))
    Q = P if coupled.all() else P[coupled][:, coupled]
    n = Q.shape[0]
    scale = reciprocal_power_of_two(np.sqrt(abs(least[coupled])))
    B: Matrix
    if n <= _DENSE_ORDER or Q.size > n * n / 20:
        Q = dense(Q)
        B = Q * scale * scale[:, None]
    else:
        B = sp.csr_array(sp.diags_array(scale) @ Q @ sp.diags_array(scale))

    # Scaling by powers of two is exact, but for an underflow in either of its two products.
    underflow = (Ball(scale.max()) + 1.0) * (n * UNDERFLOW)

    def bound(shift: float | None) -> float:
        if not isinstance(B, np.ndarray):
            found = sparse_least_eigenvalue_bound(B, shift or -n * LAST_DIGITS / 2)
        else:
            found = least_eigenvalue_bound(B, shift) if shift else sharp_least_eigenvalue_bound(B)
        return float((found - underflow).lower)

    found = next((b for b in map(bound, _SHIFTS) if b > 0), 0.0)
    if not (found or _is_exactly_semidefinite(Q)):
        found = min(bound(None), 0.0)
    to_rounding = found >= -n * LAST_DIGITS
    least[coupled] = (Ball(found) * (1 / scale) * (1 / scale)).lower
    if found > 0:  # A bound that underflows must not part columns that P couples.
        least[coupled] *= (least[coupled] > 0).all()
    return Curvature(least, to_rounding and bool((least[~coupled] >= 0).all()))


def _is_exactly_semidefinite(Q: Matrix) -> bool:
    """By a dominant diagonal, or a definite principal submatrix whose order is the exact rank."""
    n, diagonal = Q.shape[0], Q.diagonal()
    dominant = (2 * diagonal >= abs(Q).sum(axis=1) * (1 - gamma(n))).all()
    leading = spanning_columns(Q) if isinstance(Q, np.ndarray) else None
    if not dominant and leading is None:
        return False
    from cvxmodels.numerics.verified import exact

    if dominant:
        sums = exact.sparse_product(abs(Q), exact.entries(np.ones(n)))
        if (2 * exact.entries(diagonal) >= sums).all():
            return True
    if leading is None or n * exact.bits(Q) > _EXACT_BITS:
        return False
    # The test sets rows of zeros aside, so the diagonal is checked too.
    definite = diagonal[leading].all() and is_semidefinite(dense(Q)[np.ix_(leading, leading)])
    return bool(definite) and exact.rational(Q).rank() == len(leading)
