"""The ball around dense rows, from those that lie furthest out."""

from __future__ import annotations

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.kernels import squared_norms
from cvxmodels.engines.kernel.active_set import active_set
from cvxmodels.engines.kernel.problem import BoxQP

_MOST_ROWS = 300


def outermost(qp: BoxQP, X: Array, job: Job) -> Array | None:
    """The optimal α if a few hundred rows settle it, or else None."""
    if (count := int(min(qp.n, 1.5 / qp.upper.min() + 4 * X.shape[1] + 20))) > _MOST_ROWS:
        return None
    mean = X.mean(axis=0)
    distances, keep = squared_norms(X - mean), np.empty(0, np.intp)
    while len(keep) + count <= _MOST_ROWS and not job.expired():
        keep = np.union1d(keep, np.argpartition(-distances, count - 1)[:count])
        alpha, rows = np.zeros(qp.n), X[keep] - mean
        part = qp.restricted(keep, alpha, squared_norms(rows) / 2)
        if (found := active_set(part, rows @ rows.T, job)) is None:
            break
        alpha[keep], distances = found, squared_norms(X - (mean + found @ rows))
        radius = distances[alpha > 0].min() * (1 + 1e-3 * job.tol)
        distances[keep] = -np.inf
        if distances.max() <= radius:
            return alpha
        count = min(count, 2 * int(np.count_nonzero(distances > radius)) + 10)
    return None
