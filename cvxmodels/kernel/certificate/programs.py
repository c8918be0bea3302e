"""The two objectives of each kernel machine, as bounds on its optimum.

Theorem (weak duality; Boyd and Vandenberghe, Convex Optimization, section 5.2). The optimum is at
most the primal objective at any vector and offset, with the least slacks, and at least the dual
objective at any feasible α. Both are evaluated in ball arithmetic, which covers rounding.

Floats rarely meet a dual's equality exactly. Each `_dual_objective` shows that a feasible point
lies nearby, and subtracts the most that the way there can cost.

A user's matrix K may be indefinite by rounding. Its optimum is defined as the maximum of the dual
program with K exactly as given, which is the usual optimum if K is positive semidefinite. The
lower bound holds for any K. For the upper bound, let K̃ = K + diag(Δ) be positive semidefinite.
Since α² ≤ Cα on [0, C], the dual objective is at most that of K̃ with ΔᵢCᵢ/2 added to the gain of
each αᵢ (the αBB bound of Androulakis, Maranas and Floudas, J. Global Optim. 7, 1995). Weak duality
bounds that concave program by its primal, in which each residual is larger by as much.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import ClassVar

import numpy as np

from cvxmodels.kernel.certificate.space import Space, Vector
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.rows import are_equal, nonzero_rows
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.ball import Ball, Values
from cvxmodels.numerics.verified.error_free import two_sum
from cvxmodels.numerics.verified.rounding import gamma

_SIDES = np.array([[1.0], [-1.0]])


class Program(ABC):
    """Constraints `residual ≤ ξ` on the rows, whose slacks ξ ≥ 0 have costs, with multipliers α.

    α, the costs and the residuals have one shape. Its first axis runs over the kinds of constraint,
    and its second over the rows.

    squared            whether the constraints are equalities, with the cost ½Cξ² in place of Cξ
    regularized_bias   whether the objective has ½b², which takes the place of the dual's equality
    margins            whether each residual is 1 less a margin that is linear in w and b
    vanishes           whether the data alone show that the optimum is exactly 0
    level              what has been subtracted from the targets and from b alike
    rounding           the gap around 0 that rounding explains where w = 0. It bounds nothing
    """

    vector_name: ClassVar[str] = "w"
    offset_name: ClassVar[str] = "b"
    total: ClassVar[float] = 0.0  # the sum of the dual's coefficients
    suffixes: tuple[str, ...] = ("",)  # of the names of each kind's slacks and multipliers
    squared = regularized_bias = margins = vanishes = False
    rounding = level = 0.0
    signs: Values = 1.0
    costs: Costs

    @abstractmethod
    def coef(self, alpha: Array) -> Array:
        """The weights on φ(xᵢ) of the vector that makes the Lagrangian stationary at α."""

    @abstractmethod
    def multipliers(self, coef: Array) -> Array:
        """The α with these weights."""

    @abstractmethod
    def residuals(self, space: Space, w: Vector, offset: Values) -> Ball:
        """By how much each constraint is broken without its slack, such as 1 - y f(x)."""

    @abstractmethod
    def _dual_objective(self, space: Space, alpha: Array, u: Vector) -> Ball: ...

    def clipped(self, alpha: Array) -> Array:
        """α within its bounds."""
        return np.minimum(np.maximum(alpha, 0.0), self.costs.values)

    def lower(self, space: Space, alpha: Array, u: Vector) -> Ball:
        """The lower bound from a `clipped` α, whose coefficients give the vector u.

        If the exact costs are smaller by a share θ, then (1 - θ)α is feasible for them, and its
        objective is at least (1 - θ)² times as large wherever that is positive.
        """
        value = self._dual_objective(space, alpha, u)
        return value * Ball(1.0, 2 * self.costs.error) if self.costs.error else value

    def least(self, space: Space) -> float:
        """The lower bound that needs no point: the dual objective at α = 0."""
        return 0.0

    def convex_residuals(self, space: Space, w: Vector, offset: Values, cap: float) -> Ball:
        """The residuals of the program that bounds this one, given that no α exceeds `cap`."""
        if space.shift is None:
            return self.residuals(space, w, offset)
        shifted = self.residuals(space, _shifted(w, space.shift), offset)
        return shifted + self._gain(space.shift, cap)

    def upper(self, space: Space, w: Vector, offset: Values, cap: float) -> tuple[Ball, Ball]:
        """The upper bound from a vector and an offset, and the `convex_residuals` there.

        A finite `cap` is for classifiers, whose dual objective is s - q/2, with s = Σα and q
        quadratic in α. Shrinking α improves that unless q ≤ s, and where q ≤ s, shrinking α to
        s = cap leaves at least cap/2. So if the bound for α ≤ cap is below cap/2, it always holds.
        """
        assert self.margins or cap == math.inf
        residuals, costs = self.convex_residuals(space, w, offset, cap), self.costs.upper
        value = self.regularizer(w if space.shift is None else _shifted(w, space.shift), offset)
        if self.squared:
            value = value + space.dot(residuals * residuals, self._convex_costs(space)) * 0.5
        elif not self.costs.hard:
            value = value + space.dot(residuals.positive_part(), costs)
        elif not (residuals.mid + residuals.rad <= 0)[costs > 0].all():
            value = Ball(math.inf)
        return (value if cap == math.inf or 2 * value.upper < cap else Ball(math.inf)), residuals

    def regularizer(self, w: Vector, offset: Values) -> Ball:
        """The primal objective without the slacks."""
        return (w.square + Ball(offset) * offset if self.regularized_bias else w.square) * 0.5

    def rounding_at(self, w: Vector) -> float:
        """The `rounding` grows with C, so it excuses the slacks of a constant and no other f."""
        return (
            self.rounding if self.rounding and not np.any(w.coef if w.w is None else w.w) else 0.0
        )

    def _gain(self, shift: Array, cap: float) -> Ball:
        """What Δ adds to each residual."""
        return Ball(0.0) if self.squared else Ball(np.minimum(self.costs.upper, cap)) * shift * 0.5

    def _convex_costs(self, space: Space) -> Array:
        """With squared slacks K + 1/C = K̃ + 1/C̃ exactly, for the costs C̃ = C/(1 - ΔC)."""
        if space.shift is None:
            return self.costs.upper
        left = (1.0 - Ball(self.costs.upper) * space.shift).lower
        return np.where(left > 0, (Ball(self.costs.upper) / left).upper, np.inf)


class ScalarProgram(Program):
    """The residuals gain - sign·f(xᵢ) of one function f = w·φ + b. Here each gain is 1.

    The dual objective is Σ gain·α - ½‖u‖², for u = Σ coefᵢφ(xᵢ) and coef = sign·α. With `squared`
    it also has -½Σα²/C, and with `regularized_bias` -½(Σ coef)².
    """

    def __init__(
        self, signs: Array, costs: Costs, *, squared: bool = False, regularized_bias: bool = False
    ) -> None:
        self.signs, self.costs, self.gains = signs[None], costs, Ball(np.ones((1, *signs.shape)))
        self.squared, self.regularized_bias, self.margins = squared, regularized_bias, not squared

    def coef(self, alpha: Array) -> Array:
        return self.signs[0] * alpha[0]

    def multipliers(self, coef: Array) -> Array:
        return self.signs * coef + 0.0

    def clipped(self, alpha: Array) -> Array:
        return alpha * (self.costs.values > 0) if self.squared else super().clipped(alpha)

    def residuals(self, space: Space, w: Vector, offset: Values) -> Ball:
        f = w.scores + offset if np.count_nonzero(offset) else w.scores
        return self.gains + Ball(-self.signs * f.mid, f.rad)

    def _dual_objective(self, space: Space, alpha: Array, u: Vector) -> Ball:
        """Shrinking the coefficients that have the sign of their sum s, by |s| in all, meets the
        equality. It keeps α within its bounds, and only lowers Σα²/C."""
        square, excess = u.square, space.total(u.coef)
        if self.squared:
            ratios = np.where(alpha != 0, alpha / self.costs.values, 0.0)
            square = square + space.dot(Ball.of_sum(ratios, abs(ratios), 1), alpha)
        if self.regularized_bias:
            return space.dot(self.gains, alpha) - (square + excess * excess) * 0.5
        slope = _largest(self.gains, alpha != 0) if len(alpha) > 1 else 1.0
        return space.dot(self.gains, alpha) - square * 0.5 - _loss(space, u, excess, slope)


class TubeProgram(ScalarProgram):
    """Two residuals on each row, ±(y - f) - ε. The `level` may be any number.

    The optimum is 0 if a constant fits in the tube with `room` to spare for each ΔᵢCᵢ.
    """

    suffixes = ("_plus", "_minus")

    def __init__(self, y: Array, epsilon: float, costs: Costs, level: float, gram: Gram) -> None:
        self.costs, self.signs, self.level = costs.repeated(2), _SIDES.repeat(len(y), axis=1), level
        moved, error = two_sum(y, np.array(-level))
        gains = Ball(_SIDES * moved) - epsilon
        self.gains = gains + _SIDES * error if error.any() else gains
        weighted = y[costs.upper > 0]
        spread = Fraction(weighted.max()) - Fraction(weighted.min())
        shift = gram.definiteness.shift if gram.definiteness else None
        self.room = 0.0 if shift is None else float((Ball(costs.upper) * shift).upper.max())
        self.vanishes = self.room <= 2 * Fraction(epsilon) - spread

    def coef(self, alpha: Array) -> Array:
        return alpha[0] - alpha[1]

    def multipliers(self, coef: Array) -> Array:
        return np.maximum(_SIDES * coef, 0.0)

    def clipped(self, alpha: Array) -> Array:
        """At most one α of a row is then positive, so `coef` is exact."""
        return super().clipped(self.multipliers(self.coef(alpha)))


class JointProgram(Program):
    """The residuals 1 - (f_yᵢ - fₖ)(xᵢ) of a function for each class. `own` marks each row's class.

    The dual objective is Σα - ½Σₖ‖uₖ‖². The cost of a row against its own class is 0.
    """

    margins = True

    def __init__(self, own: Array, costs: Costs) -> None:
        self.own, self.costs, self.classes = own, costs.against(~own), own.shape[1]

    def coef(self, alpha: Array) -> Array:
        return self.own * alpha[0].sum(axis=1, keepdims=True) - alpha[0]

    def multipliers(self, coef: Array) -> Array:
        return np.where(self.own, 0.0, -coef)[None]

    def residuals(self, space: Space, w: Vector, offset: Values) -> Ball:
        f = w.scores + offset
        shortfall = f - f[self.own][:, None] + 1.0
        return Ball(*(np.where(self.own, 0.0, a)[None] for a in (shortfall.mid, shortfall.rad)))

    def _gain(self, shift: Array, cap: float) -> Ball:
        # A row's squared coefficients add up to at most k times its squared α.
        return super()._gain(shift[:, None], cap) * float(self.classes)

    def _dual_objective(self, space: Space, alpha: Array, u: Vector) -> Ball:
        """α is a flow from each row's class to its rivals, and the equalities say that it is
        conserved. If the classes' imbalances add up to e, taking away paths of e/2 in all leaves a
        conserved flow (Ford and Fulkerson's decomposition). A path has fewer than k edges, and
        each is in two coefficients. The rounding of `coef` counts as imbalance too."""
        total, sums = space.total(alpha), (abs(space.total(column)) for column in u.coef.T)
        imbalance = sum(sums, total * gamma(self.classes))
        return total - u.square * 0.5 - _loss(space, u, imbalance * float(self.classes), 1.0)


class BallProgram(Program):
    """The residuals ‖φ(xᵢ) - c‖² - R². The vector is the centre c, and the offset is R²."""

    vector_name, offset_name, total = "center", "radius_squared", 1.0

    def __init__(self, costs: Costs, X: Matrix) -> None:
        self.costs, self.vanishes = costs.repeated(1), are_equal(X, np.flatnonzero(costs.upper))

    def coef(self, alpha: Array) -> Array:
        return alpha[0]

    def multipliers(self, coef: Array) -> Array:
        return coef[None]

    def residuals(self, space: Space, w: Vector, offset: Values) -> Ball:
        linear = space.diagonal + Ball(-2 * w.scores.mid, 2 * w.scores.rad)
        return Ball(linear.mid[None], linear.rad) + (w.square - offset)

    def regularizer(self, w: Vector, offset: Values) -> Ball:
        return Ball(offset)

    def _gain(self, shift: Array, cap: float) -> Ball:
        # The diagonal of K̃. Its dual objective exceeds that of K by ΣΔ(α - α²), from 0 to max Δ.
        return Ball(shift)

    def _dual_objective(self, space: Space, alpha: Array, u: Vector) -> Ball:
        """For σ = Σα, the least Σα‖φ(xᵢ) - c‖² is ΣαKᵢᵢ - ‖u‖²/σ. If σ > 1, then α/σ is feasible.
        If σ < 1, then α can be raised to a feasible point, and that least sum does not fall.
        That holds for K̃, whose optimum is at most max Δ above that of K."""
        total = space.total(u.coef)
        spread = (space.dot(space.diagonal, u.coef) - u.square / total) / max(total.upper, 1.0)
        return spread + self.least(space)

    def least(self, space: Space) -> float:
        return 0.0 if space.shift is None or self.vanishes else -float(space.shift.max())


def _shifted(w: Vector, shift: Array) -> Vector:
    """The vector with the same coefficients for the kernel K̃."""
    change = (Ball(w.coef.T) * shift).T
    return Vector(w.coef, w.scores + change, w.square + change.dot(w.coef))


def _loss(space: Space, u: Vector, distance: Ball, slope: float) -> Ball:
    """The most that a dual objective falls when u's nonzero rows of coefficients move by this
    distance in the 1-norm. `slope` bounds the gradient of its linear part."""
    d = abs(distance.mid) + distance.rad
    loss = d * (d * space.largest + _largest(u.scores, nonzero_rows(u.coef)) + slope)
    return Ball.of_sum(loss, loss, 6)


def _largest(values: Ball, where: Array) -> float:
    """A bound on the absolute value of these entries."""
    return math.nextafter(float((abs(values.mid) + values.rad)[where].max(initial=0)), math.inf)
