"""The KKT conditions of a kernel machine at a complete point.

The duality gap is ½‖w - u‖² plus the sums of complementarity. These are held against the objective,
as the gap is, so at a repaired point a closed gap implies that every condition passes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.core.kkt import Condition, Kind, condition
from cvxmodels.kernel.certificate import points, repair
from cvxmodels.kernel.certificate.bounds import Bounds
from cvxmodels.kernel.certificate.programs import Program
from cvxmodels.kernel.certificate.space import Space, Vector
from cvxmodels.kernel.certificate.witness import searched
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball, Values


def conditions(program: Program, space: Space, primal: Point, dual: Point) -> tuple[Condition, ...]:
    """The KKT conditions at a point as given: missing entries are derived, none repaired."""
    alpha = points.read_alpha(program, primal, dual)
    given = points.read_w(program, space, primal, alpha)
    w, u = space.vectors(given, primal.get("coef"), program.coef(alpha))
    offset = points.read_offset(program, space, primal, w)
    if offset is None and not primal.keys() & {"coef", "monomials", program.vector_name}:
        # Where rounding excuses the best constant, that may complete α as well as its own vector.
        sources = [alpha, 0 * alpha] if program.rounding else [alpha]
        completions = [searched(program, space, {}, each).primal[:2] for each in sources]
    else:
        completions = [(w, offset)]
    reports = (
        _as_given(program, space, w, u, each, alpha, primal, dual)
        for w, offset in completions
        for each in _offsets(program, space, w, alpha, offset, primal)
    )
    return min(reports, key=lambda rows: max(row.residual for row in rows))


def _offsets(
    program: Program, space: Space, w: Vector, alpha: Array, given: Values, primal: Point
) -> list[Values]:
    """The offsets that the given one may stand for, or the best ones if none is given.

    Far from the origin, one float64 b stands for every offset that rounds to it. The best offset
    keeps clear of the residuals' rounding errors, unless an exact fit leaves no room for that.
    """
    spacing = 4 * np.spacing(np.abs(points.offset_change(program, space, w)).max())
    if given is not None and spacing <= np.spacing(np.abs(given).max()):
        return [given]
    at_zero = program.residuals(space, w, 0.0)
    balls = [at_zero, Ball(at_zero.mid)] if program.vanishes else [at_zero]
    best = [repair.best_offset(program, ball, alpha, given) for ball in balls]
    if given is None:
        return best
    if program.level and alpha.any():  # The given slacks show which offset was rounded.
        slack = points.overridden(program, "slack", 0 * alpha, primal)
        apart = program.signs * (at_zero.mid - slack)
        best.append(np.vdot(abs(alpha), apart) / abs(alpha).sum())
    return [*(np.clip(each, given - spacing, given + spacing) for each in best), given]


def _as_given(
    program: Program,
    space: Space,
    w: Vector,
    u: Vector,
    offset: Values,
    alpha: Array,
    primal: Point,
    dual: Point,
) -> tuple[Condition, ...]:
    # Within its rounding error, a residual counts as 0, or as the slack that is given.
    ball = program.residuals(space, w, offset)
    least = _least_slack(program, ball.mid * (abs(ball.mid) > ball.rad))
    slack = points.overridden(program, "slack", least, primal)
    residuals = np.clip(slack, ball.mid - ball.rad, ball.mid + ball.rad)
    beta = points.beta(program, alpha)
    beta = None if beta is None else points.overridden(program, "beta", beta, dual)
    point = CompletePoint(program, space, w, u, offset, residuals, slack, alpha, beta)
    return point.conditions(point.objective())


def _least_slack(program: Program, residuals: Array) -> Array:
    if program.squared:
        return residuals
    slack = np.maximum(residuals, 0.0)
    return np.where(program.costs.values > 0, 0.0, slack) if program.costs.hard else slack


@dataclass
class CompletePoint:
    """Every variable and multiplier. α gives the vector u, and β is None without ξ ≥ 0."""

    program: Program
    space: Space
    w: Vector
    u: Vector
    offset: Values
    residuals: Array
    slack: Array
    alpha: Array
    beta: Array | None

    @staticmethod
    def of(bounds: Bounds) -> CompletePoint:
        """The points that prove these bounds."""
        program, space, alpha = bounds.program, bounds.space, bounds.alpha
        w, offset, _, convex = bounds.primal
        ball = convex if space.shift is None else program.residuals(space, w, offset)
        residuals = ball.mid
        if program.vanishes:  # A residual that is not clearly negative is rounding.
            residuals = np.where((program.costs.values > 0) & (ball.upper > 0), 0.0, residuals)
        slack, beta = _least_slack(program, residuals), points.beta(program, alpha)
        return CompletePoint(program, space, w, bounds.u, offset, residuals, slack, alpha, beta)

    def objective(self) -> float:
        """The size of the primal objective, whether or not the point is feasible."""
        program, slack = self.program, self.slack
        size = abs(program.regularizer(self.w, self.offset).mid)
        losses = slack * slack / 2 if program.squared else abs(slack)
        return size if program.costs.hard else size + float(np.vdot(program.costs.values, losses))

    def conditions(self, size: float) -> tuple[Condition, ...]:
        """The conditions, where the objective has this size."""
        program, w, u = self.program, self.w, self.u
        if w is u:
            apart = 0.0
        elif w.w is None or u.w is None:
            apart = abs(np.vdot(w.coef - u.coef, w.scores.mid - u.scores.mid))
        else:
            apart = np.vdot(w.w - u.w, w.w - u.w)
        apart = max(apart - 2 * (w.square.rad + u.square.rad), 0.0)  # less its rounding error
        rows = [_distance(self._share("stationarity", program.vector_name, apart, 2 * size))]
        excess = u.coef.sum(axis=0) - program.total
        if program.regularized_bias:
            rows.append(
                _distance(self._share("stationarity", "b", (self.offset - excess) ** 2, 2 * size))
            )
        else:
            terms = max(program.total, abs(u.coef).sum())
            rows.append(condition("dual_feasibility", program.offset_name, excess, terms))
        for kind, suffix in enumerate(program.suffixes):
            rows += (
                self._of_squares(size) if program.squared else self._of_hinge(kind, suffix, size)
            )
        return tuple(rows)

    def _of_hinge(self, kind: int, suffix: str, size: float) -> list[Condition]:
        """residual ≤ ξ and ξ ≥ 0, with the multipliers α and β."""
        costs, alpha, slack = self.program.costs.values[kind], self.alpha[kind], self.slack[kind]
        name, partner, left_out = "alpha" + suffix, "beta" + suffix, costs == 0
        value = self.residuals[kind] - (slack if self.beta is not None else slack * left_out)
        rows = [
            self._feasibility(name, np.maximum(value, 0.0), kind),
            _sign(name, np.where(left_out, alpha, np.minimum(alpha, 0.0)), alpha),
            self._summed("complementarity", name, abs(alpha * value), size),
        ]
        if self.beta is None:
            return rows
        beta = self.beta[kind]
        terms = np.where(left_out, abs(alpha).max(), costs) if left_out.any() else costs
        return [
            *rows,
            self._feasibility(partner, np.minimum(slack, 0.0), kind),
            condition("dual_feasibility", partner, np.minimum(beta, 0.0), terms),
            condition("stationarity", "slack" + suffix, costs - alpha - beta, terms),
            self._summed("complementarity", partner, abs(beta * slack), size),
        ]

    def _of_squares(self, size: float) -> list[Condition]:
        """residual = ξ, with the multiplier α."""
        costs, alpha, slack = self.program.costs.values[0], self.alpha[0], self.slack[0]
        apart = np.where(costs > 0, (alpha - costs * slack) ** 2 / costs, 0.0)
        return [
            self._feasibility("alpha", self.residuals[0] - slack, 0),
            _sign("alpha", alpha * (costs == 0), alpha),
            _distance(self._summed("stationarity", "slack", apart, 2 * size)),
        ]

    def _feasibility(self, name: str, violation: Array, kind: int) -> Condition:
        """A row's violation against its constant terms, its scores, the offset and its slack."""
        if not np.count_nonzero(violation):
            return Condition("primal_feasibility", name, 0.0)
        program, space, w = self.program, self.space, self.w
        zero = Vector(0 * w.coef, Ball(np.zeros(w.coef.shape)), Ball(0.0))
        constant = abs(program.residuals(space, zero, 0 * self.offset).mid).max(axis=0)
        terms = abs(w.scores.mid) + abs(self.offset)
        terms = terms.max(axis=1, keepdims=True) if terms.ndim > 1 else terms
        terms = terms + constant + abs(self.slack[kind])
        return condition("primal_feasibility", name, violation, terms)

    def _share(self, kind: Kind, name: str, part: float, size: float) -> Condition:
        """A part of the gap relative to `size`. One that rounding explains counts as 0."""
        if part <= self.program.rounding_at(self.w):
            return Condition(kind, name, 0.0)
        finite = 0 < size < math.inf and part < math.inf
        return Condition(kind, name, float(part) / size if finite else math.inf)

    def _summed(self, kind: Kind, name: str, parts: Array, size: float) -> Condition:
        """The `_share` of the sum of `parts`, with the index of the largest."""
        if not (residual := self._share(kind, name, parts.sum(), size).residual):
            return Condition(kind, name, 0.0)
        worst = int(parts.argmax())
        index = worst if parts.ndim == 1 else divmod(worst, parts.shape[1])
        return Condition(kind, name, residual, index)


def _sign(name: str, violation: Array, alpha: Array) -> Condition:
    if not np.count_nonzero(violation):
        return Condition("dual_feasibility", name, 0.0)
    return condition("dual_feasibility", name, violation, abs(alpha).max())


def _distance(squared: Condition) -> Condition:
    return Condition(squared.kind, squared.name, math.sqrt(squared.residual), squared.index)
