"""Bounds on the variables that the constraints imply, by interval propagation.

If a row of Ax is at most r, then each of its terms is at most r less the least sum of the others.
Signed rows and equalities give such an r at once. In a second-order, semidefinite or power cone,
the magnitude of any row is at most the sum of its two `bounding_rows`.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.conic.data.program import Constraints
from cvxmodels.numerics.arrays import Array, nonzero_entries
from cvxmodels.numerics.verified.ball import Ball

_ROUNDS = 8  # Each round bounds the variables that are one more constraint away from a bound.


@np.errstate(all="ignore")
def implied_box(constraints: Constraints, usable: Array | None = None) -> tuple[Array, Array]:
    """Vectors that every feasible x lies between, by the `usable` rows. They may be infinite."""
    A, b, cones = constraints.operator, constraints.b, constraints.cones
    (m, n), (rows, columns, a) = A.shape, nonzero_entries(A)
    bounded = cones.rows_of("soc", "rotated", "psd", "power")
    if usable is not None:
        bounded &= usable[cones.bounding_rows[0]] & usable[cones.bounding_rows[1]]
        rows, columns, a = (part[usable[rows]] for part in (rows, columns, a))
    terms = int(np.bincount(rows).max(initial=0))
    # The rows of -A follow those of A. Each term is a positive size times an entry of z = (x, -x).
    rows, a, b = np.concatenate([rows, m + rows]), np.concatenate([a, -a]), np.concatenate([b, -b])
    places, sizes = np.concatenate([columns, columns]) + n * (a < 0), Ball(abs(a))
    negated, upper = (places + n) % (2 * n), np.full(2 * n, np.inf)  # z ≤ upper

    # A term that has no least value is `endless`, and counts as 0 in the `remainder` of b.
    minima, endless = np.zeros(len(a)), np.ones(len(a), bool)
    remainder, known = Ball(b), 0
    for _ in range(_ROUNDS):
        count = np.bincount(rows, endless, 2 * m)
        # The slack lies in [-below, above], so Ax ≤ b + below and -Ax ≤ above - b.
        above = np.where(cones.equalities, 0.0, np.inf)
        if bounded.any():
            first, second, _ = cones.bounding_rows
            slack = np.where(count > 0, np.inf, remainder.upper)
            above[bounded] = (Ball(slack[first]) + slack[second]).upper[bounded]
        room = remainder + np.concatenate([np.where(cones.signed, 0.0, above), above])
        ends = ((room[rows] + minima) / sizes).upper
        np.minimum.at(upper, places, np.where(count[rows] > endless, np.inf, ends))
        before, known = known, int(np.isfinite(upper).sum())
        if known in (before, 2 * n):
            break
        minima = (sizes * -upper[negated]).lower
        minima[endless := ~np.isfinite(minima)] = 0.0
        size = np.bincount(rows, abs(minima), 2 * m)
        total = Ball.of_sum(np.bincount(rows, minima, 2 * m), size, terms)
        remainder = b - Ball(total.mid, total.rad * (size != 0))  # A sum of zeros is exact.
    return -upper[n:], upper[:n]
