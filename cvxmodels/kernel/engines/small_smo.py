"""SMO without rounds, for problems so small that the rounds would cost more than the steps.

One compiled call on all variables finds the rows near the margin, in float32. Another solves for
those rows in float64.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.engines.fused import FusedColumns
from cvxmodels.kernel.engines.subproblem import Subproblem, padded_size
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.simd import aligned

# The most rows for the second call. This and the next are empirical: see the 2,000-row cases of
# `python -m benchmarks sizes`.
_MOST_NEAR = 1000
# The share of the violation that the first call leaves, and each call's steps for each variable.
_LEFT, _FIRST_STEPS, _LAST_STEPS = 1.5e-3, 2, 30


def small_smo(
    whole: Subproblem, columns: FusedColumns, gram: Gram, goal: float, job: Job
) -> tuple[Array, bool]:
    """A better point than `whole`'s, and whether its relative gap is likely to be within `goal`."""
    qp, violation = whole.qp, whole.violation()
    if not 0 < violation.size < np.inf:
        return whole.beta.copy(), False
    qp.report(job, qp.value(whole.beta, whole.gradient), violation.gap)
    workspace, source = columns.source(gram.diagonal[columns.index], padded_size(qp.n))
    left, limit = _LEFT * violation.size, _FIRST_STEPS * qp.n
    beta, gradient, steps = whole.stepped(whole.places, workspace, violation, left, limit, source)
    first = whole._replace(beta=beta, gradient=gradient)
    violation, value = first.violation(), qp.value(beta, gradient)
    qp.report(job, value, violation.gap)
    near = violation.near(3 * left)
    if steps == limit or not 0 < len(near) <= _MOST_NEAR or job.expired():
        return beta, False

    part, rows, held = first.restricted(near), columns.index[near], np.zeros(gram.n)
    held[columns.index] = beta
    held[rows] = 0
    m, K = len(near), aligned((padded_size(len(near)),) * 2, np.float64)
    gram.square(rows, K, columns.pool)
    K[m:] = K[:, m:] = 0
    part.gradient[:] = K[:m, :m] @ part.beta - part.qp.target
    if held.any():
        part.gradient[:] += gram.tiled_product(held, rows, columns.pool)
    if columns.scale != 1:
        K /= columns.scale
    wanted, limit = goal * abs(value), _LAST_STEPS * m
    while (violation := part.violation()).gap > wanted and limit > 0:
        target = violation.size_for(wanted / 2)
        part.beta[:], part.gradient[:], steps = part.stepped(
            np.arange(m), K, violation, target, limit
        )
        limit -= steps or limit
    beta[near] = part.beta
    return beta, violation.gap <= wanted
