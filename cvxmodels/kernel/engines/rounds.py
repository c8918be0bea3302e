"""Which variables a round of SMO works on, and how far it takes them.

The thresholds are empirical: see `python -m benchmarks kernel scaling`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxmodels.kernel.engines.cached import CachedColumns
from cvxmodels.kernel.engines.fused import WIDTH
from cvxmodels.kernel.engines.smo_steps import MOST_VARIABLES
from cvxmodels.kernel.engines.subproblem import Subproblem
from cvxmodels.kernel.engines.violation import Violation
from cvxmodels.numerics.arrays import Array

SMALLEST_SET, LARGEST_SET = 512, 2048  # of the usual working sets
_FREE_SET = 1536  # A usual set grows with the number of free variables, up to this size.
_ROOM = 1.15  # the size of a set that holds all free variables, over their number
_MOST_BYTES = 4 * MOST_VARIABLES**2  # of its matrix, which is 270 MB


class Round(NamedTuple):
    """A working set, and the share of the present violation that may be left in it."""

    chosen: Array
    share: float


def _usual_size(part: Subproblem, violation: Violation) -> int:
    """The size of a working set, which leaves a place for the bias in whole SIMD vectors."""
    n = part.qp.n
    count = n // 16 if _is_cached(part) else max(n // 8, min(3 * violation.free, _FREE_SET))
    return min(LARGEST_SET, max(SMALLEST_SET, count)) // WIDTH * WIDTH - 1


def next_round(
    part: Subproblem, violation: Violation, last: Array, is_far: bool, memory: float
) -> Round:
    """The round after one on the variables `last`. `memory` is that of the whole method.

    Rounds that each hold only some of the free variables converge slowly, as any block coordinate
    descent does. So once the point is no longer far from optimal, a round holds them all.
    """
    n, count, all_free = part.qp.n, _usual_size(part, violation), int(_ROOM * violation.free)
    fits = all_free**2 * (4 if part.columns.is_float32 else 8) <= min(_MOST_BYTES, memory / 4)
    if not is_far and count < violation.free and fits:
        # A set that leaves out no variable near the margin can be solved almost to the end.
        if len(near := violation.near(violation.size)) <= all_free:
            return Round(near, 1e-4 if len(near) < n else 0.0)
        return Round(violation.working_set(np.flatnonzero(part.qp.free(part.beta)), all_free), 0.03)
    is_free = violation.rise[last] == violation.fall[last]
    kept = last[is_free][: count // (2 if _is_cached(part) else 3)]
    # The larger the share of the variables that a round has, the further it should go.
    share = 0.15 if 4 * count < n else 0.03 if count < n else 0.0
    return Round(violation.working_set(kept, count, is_far), share)


def _is_cached(part: Subproblem) -> bool:
    """Whether columns are dear. A working set's own matrix then is too, so the sets are smaller."""
    return isinstance(part.columns, CachedColumns) and part.columns.is_float32
