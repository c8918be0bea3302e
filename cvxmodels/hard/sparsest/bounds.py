"""Lower bounds on the number of nonzeros."""

from __future__ import annotations

import numpy as np

from cvxmodels.data.arrays import Array
from cvxmodels.data.coherence import babel, unit_columns
from cvxmodels.data.rounding import rounding_margin
from cvxmodels.data.system import System, norm
from cvxmodels.engines.sensing.supports import Search

MOST_SUPPORTS = 10**13  # of one size: about half a day's work


def searchable(system: System) -> bool:
    """Whether the Gram matrix of the columns can be formed in about a second."""
    return system.n <= 5000 and system.m * system.n * max(system.n, 500) <= 3e10


def replay(system: System, size: int) -> int:
    """The size, up to `size`, through which a new search rules out every support."""
    if not searchable(system) or norm(system.b) <= system.sigma:
        return 0
    search = Search(system, lambda steps: None)
    while search.size < search.lower <= size and search.cost() <= MOST_SUPPORTS:
        search.advance()
    return search.lower - 1


def isolation_bound(system: System, x: Array | None) -> int:
    """The fewest nonzeros of any solution, given that every solution is close to x in Ax.

    One with s < k nonzeros differs from x on at most k + s columns, by at least the k - s smallest
    entries of x. That is too much where those columns are well conditioned, as a low coherence or a
    full column rank shows. Without noise this includes the classical k < (1 + 1/coherence)/2.
    """
    if system.meets(system.zeros(), system.b):
        return 0
    if x is None or np.count_nonzero(x) < 2 or not searchable(system):
        return 1
    system = system.balanced
    A, k = system.dense, int(np.count_nonzero(x))
    B = unit_columns(A)
    # Entry t bounds the least eigenvalue of the Gram matrix of any t + 1 columns.
    entry = 2 * rounding_margin(system.m + system.n, 1.0)
    least = 1 - babel(B, 2 * k - 2) - 2 * k * entry
    if system.n <= min(system.m, 2000):
        least = np.maximum(least, np.linalg.eigvalsh(B.conj().T @ B)[0] - 2 * system.n * entry)
    effects = np.sort((np.abs(x) * np.linalg.norm(A, axis=0))[x != 0])
    reach = system.sigma + norm(system.residual(x)) + (2 + k / 100) * system.noise(x)
    # Entry s is for solutions with s nonzeros or fewer.
    ruled_out = least[k - 1 :] * np.cumsum(effects**2)[::-1] > (1 + 1e-9) * reach**2
    return max(1, int(np.count_nonzero(ruled_out)))
