"""One call of `solve`: its options, its clock and what has been learned so far."""

from __future__ import annotations

import dataclasses
import math
import time
from dataclasses import dataclass, field
from typing import Any

from cvxmodels.core.certificate import Certificate, Side
from cvxmodels.core.solution import Solution, Step


@dataclass
class Job:
    """Routes and searches read their options here, watch the clock and report their progress."""

    tol: float = 1e-6
    solver: str | None = None
    side: Side | None = None
    time_limit: float | None = None
    start: Solution | None = None
    seed: int = 0
    began: float = field(default_factory=time.perf_counter)
    history: list[Step] = field(default_factory=list)
    latest: Certificate | None = None  # of the candidate that the running route offered last

    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def remaining(self) -> float:
        """Seconds left; infinite without a limit."""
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
