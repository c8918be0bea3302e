"""Every error that the library raises on purpose."""

from __future__ import annotations

from typing import Any


class Error(Exception):
    """The base of all cvxmodels errors."""


class InvalidInput(Error, ValueError):
    """An argument cannot be used. The message names the argument, the cause and the mend."""


class TooLarge(InvalidInput):
    """The work was refused before it took memory. The message gives the estimate."""


class NoPoint(Error):
    """A point was asked of a problem that is infeasible or unbounded."""


class NotCertified(Error):
    """No route reached the tolerance. `solution` is the best attempt, and its bounds are valid."""

    def __init__(self, message: str, solution: Any) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes send errors back by their constructor's arguments.
        return type(self), (str(self), self.solution)
