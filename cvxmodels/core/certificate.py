"""An interval around the optimum, with the witnesses for its ends."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from cvxmodels.core.kkt import KKT, Condition

# Values by name: floats, arrays, or tuples of arrays. Nothing else, so that any point can be saved.
Point: TypeAlias = Mapping[str, Any]
Side: TypeAlias = Literal["primal", "dual"]
Status: TypeAlias = Literal["optimal", "bracketed", "infeasible", "unbounded"]


class Candidate(NamedTuple):
    """What a route offers for checking. Either side may lack entries, or be empty.

    With `ray`, it is offered as a direction: `dual` for infeasibility, `primal` for unboundedness.
    """

    primal: Point
    dual: Point
    ray: bool = False


@dataclass(frozen=True, eq=False)
class Certificate:
    """What the data and a point prove.

    lower, upper   bounds on the optimum, already widened for rounding
    primal, dual   the repaired points that give them; for a `verdict`, the ray
    scale          the gap's denominator while the interval contains 0
    conditions     the KKT conditions at the repaired points; None where there are none to check
    caveats        a sentence for each bound that is not proved: which end, and why
    verdict        set once infeasibility or unboundedness is established
    derived        by-products for the solution and for restarts, such as a kernel product
    """

    lower: float
    upper: float
    primal: Point = field(default_factory=dict)
    dual: Point = field(default_factory=dict)
    scale: float = 0.0
    conditions: tuple[Condition, ...] | None = None
    caveats: tuple[str, ...] = ()
    verdict: Literal["infeasible", "unbounded"] | None = None
    derived: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # An overflow bounds nothing, and only a verdict may put an end at the far infinity.
        for end, nothing in (("lower", -math.inf), ("upper", math.inf)):
            bound = float(getattr(self, end))
            object.__setattr__(
                self, end, bound if self.verdict or math.isfinite(bound) else nothing
            )

    @property
    def gap(self) -> float:
        return 0.0 if self.verdict else relative_gap(self.lower, self.upper, self.scale)

    def kkt(self, tol: float) -> KKT | None:
        return None if self.conditions is None else KKT(tuple(self.conditions), tol)

    def status(self, tol: float) -> Status:
        if self.verdict:
            return self.verdict
        kkt = self.kkt(tol)
        return "optimal" if self.gap <= tol and (kkt is None or kkt.passed) else "bracketed"


def relative_gap(lower: float, upper: float, scale: float = 0.0) -> float:
    """The width of an interval, free of units. Ends that cross count as a gap too."""
    if not (math.isfinite(lower) and math.isfinite(upper)):
        return math.inf
    if lower == upper:
        return 0.0
    around_zero = min(lower, upper) <= 0 <= max(lower, upper) and 0 < scale < math.inf
    return abs(upper - lower) / (scale if around_zero else max(abs(lower), abs(upper)))


def times(point: Point, **factors: Any) -> dict[str, Any]:
    """`point` with each named entry that it has multiplied by its factor."""
    return {k: v * factors[k] if k in factors else v for k, v in point.items()}
