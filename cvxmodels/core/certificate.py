"""An interval around the optimum, with the witnesses for its ends."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from cvxmodels.core.kkt import KKT, Condition

# Values by name: floats, arrays, or tuples of arrays. Nothing else, so that any point can be saved.
Point: TypeAlias = Mapping[str, Any]
# The shape of each named entry of a point. None stands for a length or a shape that varies.
Shapes: TypeAlias = dict[str, tuple[int | None, ...] | None]
Side: TypeAlias = Literal["primal", "dual"]
Status: TypeAlias = Literal["optimal", "bracketed", "infeasible", "unbounded"]


class Candidate(NamedTuple):
    """What a route offers for checking. Either side may lack entries, or be empty.

    With `ray`, it is offered as a direction: `dual` for infeasibility, `primal` for unboundedness.
    """

    primal: Point
    dual: Point
    ray: bool = False


class Caveat(NamedTuple):
    """Why one end of an interval is not proved. A verdict that is not proved has "both"."""

    end: Literal["lower", "upper", "both"]
    reason: str

    def mirrored(self) -> Caveat:
        """The same caveat for the negated objective."""
        return self if self.end == "both" else self._replace(end=_OPPOSITE[self.end])

    def __str__(self) -> str:
        subject = "both ends" if self.end == "both" else f"the {self.end} end"
        return f"{subject}, because {self.reason}"


_OPPOSITE: dict[str, Literal["lower", "upper"]] = {"lower": "upper", "upper": "lower"}


@dataclass(frozen=True, eq=False)
class Certificate:
    """What the data and a point prove.

    lower, upper   bounds on the optimum, already widened for rounding
    primal, dual   the repaired points that give them; for a `verdict`, the ray
    scale          the gap's denominator while the interval contains 0: the objective's weakest
                   variation around the primal point, and not that of a penalty or an offset
    conditions     the KKT conditions at the repaired points; None where there are none to check
    caveats        one for each reason why an end is not proved
    verdict        set once infeasibility or unboundedness is established
    rounding       the width that rounding at the primal point explains. It is not counted in the
                   gap while the interval contains 0, so that an exact fit is optimal
    on_lattice     whether the objective takes only evenly spaced values, such as integers. Both
                   ends are then rounded to these, and the answer is optimal only if they meet
    """

    lower: float
    upper: float
    primal: Point = field(default_factory=dict)
    dual: Point = field(default_factory=dict)
    scale: float = 0.0
    conditions: tuple[Condition, ...] | None = None
    caveats: tuple[Caveat, ...] = ()
    verdict: Literal["infeasible", "unbounded"] | None = None
    rounding: float = field(default=0.0, kw_only=True)
    on_lattice: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        # An overflow bounds nothing, and only a verdict may put an end at the far infinity.
        for end, nothing in (("lower", -math.inf), ("upper", math.inf)):
            bound = float(getattr(self, end))
            object.__setattr__(
                self, end, bound if self.verdict or math.isfinite(bound) else nothing
            )

    @property
    def gap(self) -> float:
        if self.verdict:
            return 0.0
        return relative_gap(self.lower, self.upper, self.scale, self.rounding)

    def proves(self, end: Literal["lower", "upper"]) -> bool:
        return not any(caveat.end in (end, "both") for caveat in self.caveats)

    def kkt(self, tol: float) -> KKT | None:
        return None if self.conditions is None else KKT(tuple(self.conditions), tol)

    def status(self, tol: float) -> Status:
        if self.verdict:
            return self.verdict
        kkt = self.kkt(tol)
        closed = self.lower == self.upper if self.on_lattice else self.gap <= tol
        return "optimal" if closed and (kkt is None or kkt.passed) else "bracketed"


def relative_gap(lower: float, upper: float, scale: float = 0.0, rounding: float = 0.0) -> float:
    """The width of an interval, free of units. Ends that cross count as a gap too.

    `scale` and `rounding` are those of a `Certificate`, and matter only around 0.
    """
    if not (math.isfinite(lower) and math.isfinite(upper)):
        return math.inf
    width, around_zero = abs(upper - lower), min(lower, upper) <= 0 <= max(lower, upper)
    if width == 0 or (around_zero and width <= rounding < math.inf):
        return 0.0
    return width / (scale if around_zero and 0 < scale < math.inf else max(abs(lower), abs(upper)))


def times(point: Point, **factors: Any) -> dict[str, Any]:
    """`point` with each named entry that it has multiplied by its factor."""
    return {k: v * factors[k] if k in factors else v for k, v in point.items()}
