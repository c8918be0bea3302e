"""The interval that a dual point and some primal points prove, whoever chose them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxmodels.core.certificate import Caveat, relative_gap
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import Space, Vector
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball, Values


class Primal(NamedTuple):
    """A primal point, and what `Program.upper` proves there."""

    w: Vector
    offset: Values
    objective: Ball
    residuals: Ball


class Bounds:
    """The dual objective at α, and the least primal objective among the points offered so far.

    u, given   the vector of α, and the one that the arguments `w` or `coef` give, or else u
    """

    primal: Primal

    def __init__(
        self, program: Program, space: Space, alpha: Array, w: Array | None, coef: Array | None
    ) -> None:
        self.program, self.space, self.alpha = program, space, program.clipped(alpha)
        self.given, self.u = space.vectors(w, coef, program.coef(self.alpha))
        self.dual_objective = program.lower(space, self.alpha, self.u)
        self.lower = max(self.dual_objective.lower, program.least(space))

    def offer(self, w: Vector, offset: Values, cap: float) -> Primal:
        """Evaluate a vector of this space with an offset, and keep the point if it is better."""
        point = Primal(w, offset, *self.program.upper(self.space, w, offset, cap))
        has_none = not (hasattr(self, "primal") and np.isfinite(self.primal.offset).all())
        if has_none or point.objective.upper < self.upper:
            self.primal = point
        return point

    @property
    def upper(self) -> float:
        if self.program.vanishes:
            return 0.0
        return self.primal.objective.upper if hasattr(self, "primal") else math.inf

    def caveats(self, proved_upper: float) -> tuple[Caveat, ...]:
        """What an `unshifted` space leaves unproved. A ball's lower bound uses definiteness too."""
        reason = (
            "it takes the kernel to be positive semidefinite, which is proved only up to its last "
            f"digits. Without that, the upper end is {proved_upper:.10g}"
        )
        return (Caveat("both" if self.program.total else "upper", reason),) * self.space.is_assumed

    def gap(self) -> float:
        rounding = self.program.rounding_at(self.primal.w) if hasattr(self, "primal") else 0.0
        return relative_gap(self.lower, self.upper, rounding=rounding)
