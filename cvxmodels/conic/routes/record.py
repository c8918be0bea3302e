"""What all the routes of one call share: the best bound on each side, and the effort spent."""

from __future__ import annotations

import math

from cvxmodels.conic.certificate.optimality import ConeCertificate
from cvxmodels.core.certificate import Point

# Any program gets the solves that one route usually needs. A small one gets more, until their
# estimated times add up to a second. No clock is read, so the outcome repeats on a slower machine.
_ROUTE_SOLVES, _MOST_SOLVES, _MOST_SECONDS = 7, 30, 1.0


class Record:
    """`primal` proves the `upper` bound on the program's minimum, and `dual` the `lower` one."""

    def __init__(self) -> None:
        self.lower, self.upper = -math.inf, math.inf
        self.primal: Point = {}
        self.dual: Point = {}
        self.scale = 0.0  # what the gap is relative to, while the interval contains 0
        self.limited = True  # A user's time limit takes the place of the limit on effort.
        self._solves, self._seconds = 0, 0.0

    @property
    def width(self) -> float:
        """Of the interval. Its ends can cross if one of them holds only for moved data."""
        return abs(self.upper - self.lower)

    def enter(self, proof: ConeCertificate) -> bool:
        """Keep the better ends. True if they make an interval that no one proof has shown."""
        lower, upper = proof.below.value, proof.above.value
        gains = lower > self.lower, upper < self.upper
        loses = lower < self.lower, upper > self.upper
        if not loses[0]:
            self.lower, self.dual = lower, proof.dual
        if not loses[1]:
            self.upper, self.primal = upper, proof.primal
        if not self.lower <= 0 <= self.upper:
            self.scale = 0.0
        elif not any(loses):
            self.scale = proof.scale
        return any(gains) and any(loses)

    @property
    def spent(self) -> bool:
        """Whether no further solve may begin."""
        most = _ROUTE_SOLVES if self._seconds > _MOST_SECONDS else _MOST_SOLVES
        return self.limited and self._solves >= most

    def count(self, seconds: float) -> None:
        """Count one solve, with the time that is estimated from its size."""
        self._solves, self._seconds = self._solves + 1, self._seconds + seconds
