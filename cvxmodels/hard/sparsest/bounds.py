"""Lower bounds on the number of nonzeros."""

from __future__ import annotations

from functools import cached_property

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


class Isolation:
    """A bound from the fact that every solution is close to a known one, x, in Ax.

    One with s < k nonzeros differs from x on at most k + s columns, by at least the k - s smallest
    entries of x. That is too much where those columns are well conditioned, as a low coherence or a
    full column rank shows. Without noise this includes the classical k < (1 + 1/coherence)/2.
    """

    def __init__(self, system: System) -> None:
        self.system = system

    def bound(self, x: Array | None) -> int:
        """The fewest nonzeros that any solution can have."""
        system = self.system
        if system.meets(system.zeros(), system.b):
            return 0
        if (
            x is None
            or not 1 < (k := int(np.count_nonzero(x))) <= system.m
            or not searchable(system)
        ):
            return 1
        system = system.balanced
        effects = np.sort(np.abs(x[x != 0]) * np.linalg.norm(system.dense[:, x != 0], axis=0))
        reach = system.sigma + norm(system.residual(x)) + (2 + k / 100) * system.noise(x)
        # Entry s is for solutions with s nonzeros or fewer.
        apart = self._eigenvalues[k - 1 : 2 * k - 1] * np.cumsum(effects**2)[::-1]
        return max(1, int(np.count_nonzero(apart > (1 + 1e-9) * reach**2)))

    @cached_property
    def _eigenvalues(self) -> Array:
        """Entry t is below every eigenvalue of the Gram matrix of any t + 1 unit columns."""
        m, n = self.system.m, self.system.n
        B, error = unit_columns(self.system.balanced.dense), 2 * n * rounding_margin(m + n, 1.0)
        least = np.zeros(max(2 * n, 200))
        least[:200] = 1 - babel(B, 199) - error
        if n <= min(m, 2000):
            least = np.maximum(least, np.linalg.eigvalsh(B.conj().T @ B)[0] - error)
        return least
