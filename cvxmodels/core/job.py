"""One call of `solve`: its options, its clock and what has been learned so far."""

from __future__ import annotations

import dataclasses
import math
import time
from dataclasses import dataclass, field
from typing import Any, cast

from cvxmodels.core.certificate import Certificate, Side
from cvxmodels.core.solution import Solution, Step
from cvxmodels.core.validation import integer, number
from cvxmodels.errors import InvalidInput


@dataclass
class Job:
    """Routes and searches read their options here, watch the clock and report their progress."""

    tol: float = 1e-6
    solver: str | None = None
    side: Side | None = None
    time_limit: float | None = None
    start: Solution | None = None
    seed: int = 0
    max_steps: int | None = None  # the job expires once it has reported so many intervals
    began: float = field(default_factory=time.perf_counter)
    history: list[Step] = field(default_factory=list)
    latest: Certificate | None = None  # of the candidate that the running route offered last
    obstacle: str | None = None  # why no route can close the gap; once it is set, no other begins
    # What engines keep for the next solve of a sweep, such as a factorization, under their class.
    workspace: dict[type, Any] = field(default_factory=dict)

    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def remaining(self) -> float:
        """Seconds left; infinite without a limit."""
        if self.max_steps is not None and len(self.history) >= self.max_steps:
            return 0.0
        return math.inf if self.time_limit is None else max(0.0, self.time_limit - self.elapsed())

    def expired(self) -> bool:
        return self.remaining() == 0

    def wind_up(self) -> None:
        """Expire now, when the time left would not cover a step, so that no slower route begins."""
        if self.time_limit is not None:
            self.time_limit = min(self.time_limit, self.elapsed())

    def report(self, lower: float, upper: float) -> None:
        """Record the current interval for the progress bar and the convergence plot only."""
        self.history.append(Step(self.elapsed(), float(lower), float(upper)))

    def inner(self, share: float = 1.0, **changes: Any) -> Job:
        """A job for a sub-problem, with a `share` of the time that is left."""
        limit = None if self.time_limit is None else share * self.remaining()
        fresh = Job(self.tol, self.solver, self.side, limit, seed=self.seed)
        return dataclasses.replace(fresh, **changes)


def new_job(
    *,
    solver: object = None,
    side: object = None,
    tol: object = 1e-6,
    time_limit: object = None,
    start: object = None,
    seed: object = 0,
    max_steps: object = None,
) -> Job:
    """The options of `solve`, validated. The clock starts here."""
    if not isinstance(solver, str | None):
        raise InvalidInput(f"solver must be a name such as 'clarabel', but it is {solver!r}.")
    if side is not None and (side := str(side).lower()) not in ("primal", "dual"):
        raise InvalidInput(f"side must be 'primal', 'dual' or None, but it is {side!r}.")
    if (tol := number("tol", tol)) >= 1:
        raise InvalidInput(f"tol is a relative gap and must be below 1, but it is {tol}.")
    if time_limit is not None:
        time_limit = number("time_limit", time_limit, zero_ok=True, inf_ok=True)
    if not isinstance(start, Solution | None):
        raise InvalidInput(f"start must be a Solution, but its type is {type(start).__name__}.")
    return Job(
        tol=tol,
        solver=solver if solver is None else solver.strip().lower(),
        side=cast("Side | None", side),
        time_limit=None if time_limit == math.inf else time_limit,
        start=None if start is None or start.certificate.verdict else start,
        seed=integer("seed", seed, least=0),
        max_steps=None if max_steps is None else integer("max_iter", max_steps, least=0),
    )
