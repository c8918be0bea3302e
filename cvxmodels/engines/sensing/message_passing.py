"""A guess at a sparse solution of Ax = b by approximate message passing.

For a random A, the Onsager term makes x + Aᴴz look like the answer plus white noise, whose level
falls by a constant factor with each product. On other matrices it soon stops falling.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.system import System, norm
from cvxmodels.engines.sensing.greedy import typical_lengths


def guess(system: System, job: Job, accuracy: float) -> Array | None:
    """The entries that stand out once the noise is `accuracy` of b, or has stopped falling."""
    m, n, real = system.m, system.n, system.dtype.kind == "f"
    if m >= n:
        return None
    lengths = typical_lengths(system)
    # Thresholds in noise levels, near the best for each undersampling.
    threshold = 1 + 0.6 * math.log(n / m) - 0.4 * system.nonneg
    threshold = threshold if real else 0.4 + 0.62 * threshold
    x, support, z = system.zeros(), np.zeros(0, np.intp), system.b
    history = [math.inf] * 10
    while not job.expired():
        history.append(norm(z))
        noise = history[-1] / math.sqrt(m)
        if history[-1] > 2 * history[10]:
            break
        u = system.adjoint(z)
        u /= lengths
        u[support] += x[support] * lengths[support]
        size = u if system.nonneg else np.abs(u)
        x[support] = 0
        if history[-1] <= accuracy * history[10] or history[-1] > 0.9 * history[-11]:
            support = np.flatnonzero(size > 5.5 * noise)
            x[support] = u[support] / lengths[support]
            return x if history[-1] < 0.1 * history[10] else None
        # The non-negative garrote, which leaves large entries almost unbiased.
        support = np.flatnonzero(size > threshold * noise)
        cut = (threshold * noise / size[support]) ** 2
        x[support] = u[support] * (1 - cut) / lengths[support]
        z = (len(support) + real * cut.sum()) / m * z - system.residual(x)
    return None
