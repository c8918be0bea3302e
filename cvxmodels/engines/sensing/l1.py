"""The L1 engine: its methods in order, from the quickest to the surest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.system import System, norm
from cvxmodels.engines.sensing import (
    greedy,
    interior,
    message_passing,
    rows,
    splitting,
    working_set,
)
from cvxmodels.engines.sensing.faces import Iterative, Pool
from cvxmodels.engines.sensing.goal import Goal, Iterate
from cvxmodels.machine import memory_refusal, single_blas_thread

_MOST_STEPS = 200_000
_MOST_DENSE_WORK = 3e11  # multiplications in one interior-point step
_SLOW_RATE = 1e10  # multiplications a second, on a slow machine


def solve(goal: Goal, job: Job, start: Array | None = None) -> Iterator[Iterate]:
    """Ever better answers, for as long as the caller asks."""
    system = goal.system
    if (answer := _at_origin(goal)) is not None:
        yield answer
    if not system.column_norms.any():
        yield Iterate(None, -system.b)
        return
    if start is not None and np.count_nonzero(start) > 0.7 * system.m:
        start = None
    if not (goal.penalty or system.sigma):
        yield from _one_thread(_sparse_answer(goal, job, _first_guesses(system, job, start)))
    if _pooled(system) and not goal.equation:
        yield from _one_thread(working_set.iterates(goal, Pool(system), job, start))
    steps = _worth_of_interior(system, job)
    if steps is None or steps >= 100:
        yield from _one_thread(_split(goal, job, steps or _MOST_STEPS, start))
    if steps is not None:
        points = _interior(goal, job)
        yield from points if min(system.m, system.n) > 1500 else _one_thread(points)


def _one_thread(points: Iterator[Iterate]) -> Iterator[Iterate]:
    """NumPy's and SciPy's BLAS threads stall each other when their calls alternate quickly."""
    while True:
        with single_blas_thread():
            point = next(points, None)
        if point is None:
            return
        yield point


def _interior(goal: Goal, job: Job) -> Iterator[Iterate]:
    reduced = rows.reduce(goal)

    def report(lower: float, upper: float) -> None:
        goal.report(job, reduced.x_unit * lower, reduced.x_unit * upper)

    def in_doubt() -> bool:
        return goal.constrained and not (job.latest and job.latest.primal)

    # A ray of zeros asks the model to find its own.
    unproved = Iterate(None, np.zeros_like(goal.system.b))
    if reduced.goal.system.m < goal.system.m and in_doubt():
        yield unproved
    for point in interior.iterates(reduced.goal, job, report):
        if point.x is not None or in_doubt():
            yield reduced.restore(point)
    if in_doubt():
        yield unproved


def _at_origin(goal: Goal) -> Iterate | None:
    """x = 0, if that is the answer."""
    system, size = goal.system, norm(goal.system.b)
    if size <= system.sigma:
        return Iterate(system.zeros(), 0 * system.b)
    if goal.constrained:
        return None
    nu = -system.b * (1 / goal.penalty if goal.penalty else goal.weight / size)
    return Iterate(system.zeros(), nu) if goal.pressure(system.adjoint(nu)).max() <= 1 else None


def _pooled(system: System) -> bool:
    """Whether columns are cheap to fetch, and to hold as dense vectors."""
    return system.is_dense or (system.explicit and system.m <= 5000)


def _first_guesses(system: System, job: Job, start: Array | None) -> Iterator[Array | None]:
    """Where matching pursuit starts. Its own steps are cheap only where faces can be factored."""
    pooled = _pooled(system)
    if pooled or start is not None:
        yield start
    if (x := message_passing.guess(system, job, 1e-3 if pooled else 1e-14)) is not None:
        yield x
    if not pooled:
        yield None


def _sparse_answer(goal: Goal, job: Job, starts: Iterable[Array | None]) -> Iterator[Iterate]:
    system = goal.system
    faces: Callable = Pool(system).face if _pooled(system) else partial(Iterative, system, job)
    for start in starts:
        if (x := greedy.sparse_fit(system, faces, job, start)) is not None:
            nu = greedy.multiplier(system, faces, job, x)
            if nu is not None and norm(nu) <= goal.weight:
                yield Iterate(x, nu)
            return


def _worth_of_interior(system: System, job: Job) -> int | None:
    """The splitting steps that cost a fraction of an interior-point solve; None if it is barred."""
    parts = 2 if system.dtype.kind == "c" else 1
    m, n = parts * system.m, parts * system.n
    work = float(min(m, n)) * m * n
    too_slow = work > min(_MOST_DENSE_WORK, _SLOW_RATE * max(job.remaining() / 10, 0.3))
    if too_slow or memory_refusal(48.0 * m * n):
        return None
    product = system.A.size * parts**2 if system.explicit else 40 * n
    return int(work / (product + 2e5) / 4)


def _split(goal: Goal, job: Job, most: int, start: Array | None) -> Iterator[Iterate]:
    system = goal.system
    wanted, milestone, excess = job.tol / 2, 40, np.inf
    for state in splitting.progress(goal, job, start):
        x, nu = state.point
        assert x is not None
        goal.report(job, state.lower, state.upper)
        last = job.expired() or state.steps >= _MOST_STEPS or not np.isfinite(state.upper)
        if last or state.gap <= wanted:
            yield state.point
            wanted = state.gap / 3
        if last or state.steps >= most or wanted < 1e-16:
            return
        if state.steps >= milestone:
            milestone *= 2
            if not (goal.penalty or system.sigma):
                # Give pursuit the large entries, if they are most of x.
                large = system.zeros()
                chosen = greedy.largest(np.abs(x), 0, int(0.45 * system.m))
                large[chosen] = x[chosen]
                if norm(x - large) < 0.05 * norm(x) and state.steps < 3000:
                    yield from _sparse_answer(goal, job, [large])
            if state.steps > 300 and state.excess > 0.9 * excess > 0:
                yield Iterate(None, nu)
            excess = state.excess
