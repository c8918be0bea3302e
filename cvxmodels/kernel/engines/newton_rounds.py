"""The rounds of a decomposition that factor the matrix of the free variables, and when to run one.

SMO converges slowly on an ill-conditioned kernel. So a round of this kind is due once SMO has done
as much work as the round would take, which at most about doubles the work so far.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cvxmodels.core.job import Job
from cvxmodels.kernel.engines.active_set import polished
from cvxmodels.kernel.engines.box_qp import BoxQP, Estimate
from cvxmodels.kernel.engines.interior import interior_point
from cvxmodels.kernel.engines.systems import KernelForm, box_system
from cvxmodels.numerics.arrays import Array

_MOST_ORDER = 4000  # This keeps a round's matrices within about half a gigabyte.
# The Newton steps that a polish usually takes, and the most that it is given. They are empirical.
_USUAL_STEPS, _MOST_STEPS = 2, 6


def _work(order: int, steps: int = 50) -> float:
    """That of so many Newton steps: each one's overhead, products and factorization."""
    return steps * (2e5 + 3 * order**2 + 0.005 * order**3)


class Due(NamedTuple):
    """How many variables a round takes, and whether it is by the interior-point method."""

    order: int
    is_interior: bool


@dataclass
class NewtonRounds:
    """A polish by the active-set method, or a solve by the interior-point method.

    since_interior   SMO's work since the last interior-point round
    while_settled    its work since the last polish, at points whose free set had all but settled
    """

    memory: float
    since_interior: float = 0.0
    while_settled: float = 0.0
    polishes: int = 0

    def add_work(self, work: float, is_settled: bool) -> None:
        self.since_interior += work
        if is_settled:
            self.while_settled += work

    def due(self, n: int, free: int) -> Due | None:
        """The round that should come now on some of n variables, if any."""
        order = min(n, max(500, 2 * free))
        # A polish that did not end the descent makes the next one wait three times as long.
        polish = self.while_settled > 3**self.polishes * _work(free, _USUAL_STEPS)
        fits = order <= _MOST_ORDER and 40 * order**2 <= self.memory
        is_interior = self.since_interior > _work(order)
        return Due(order, is_interior) if fits and (polish or is_interior) else None

    def estimates(
        self, due: Due, qp: BoxQP, K: Array, old: Array, size: float, goal: float, job: Job
    ) -> Iterator[tuple[Estimate | None, float]]:
        """The rays and points of a round, each with its work. A polish that fails gives None.

        `size` is that of the whole program's objective, and `goal` the relative gap to reach.
        """
        if not due.is_interior:
            self.while_settled, self.polishes = 0.0, self.polishes + 1
            # A polish aims at 1e-4 of its job's tolerance, which is then 1% of the goal.
            new = polished(qp, K, old, _MOST_STEPS, job.inner(tol=100 * goal))
            yield None if new is None else Estimate(new), _work(qp.n, _USUAL_STEPS)
            return
        self.since_interior = 0.8 * _work(qp.n)  # What needed one is likely to need another.
        form = KernelForm(K, qp.total, qp.ridge)
        for point in interior_point(box_system(qp, form, 0.0 if qp.hard else size), goal, job):
            yield point, _work(qp.n, form.steps)
            form.steps = 0
