"""The objectives of the four convex problems, as bounds on their optimum.

Theorem (weak duality; Boyd and Vandenberghe, Convex Optimization, section 5.2). The dual objective
at any feasible ν is at most the optimum, and the primal objective at any feasible x is at least
that. Both are evaluated on balls. No objective is negative, so 0 is a lower bound too.

    least norm   -bᴴν - ¼‖Aᴴν‖² ≤ optimum ≤ ‖x‖²
    L1           -bᴴν - h*(ν) ≤ optimum ≤ level·‖x‖₁ + h(Ax - b), where |Aᴴν| ≤ level

For the lasso, the level is its `penalty` and h(r) = ‖r‖²/2. Otherwise the level is 1, and h is the
exact penalty's `weight` times ‖r‖, or the constraint ‖r‖ ≤ σ. With weights and groups,
`primal_norm` and `dual_norm` stand for ‖x‖₁ and |Aᴴν|. If a caveat lets the entries of b `move`, a
lower bound holds for every such b.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.norms import inner, norm
from cvxmodels.sensing.certificate.enclosures import Enclosure
from cvxmodels.sensing.certificate.multipliers import Multiplier
from cvxmodels.sensing.certificate.products import Residual
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.regularizer import Regularizer
from cvxmodels.sensing.data.system import System


def upper(system: System, order: int, point: Enclosure) -> float:
    """‖x‖₂ for the order 2, or else the norm of an L1 model, at a point that is feasible."""
    if order == 1:
        return primal_norm(system.regularizer, *point)
    return (norm(point.center) + point.radius).upper


def least_norm_upper(length: float) -> float:
    return (Ball(length) * length).upper


def penalized(problem: L1Problem, residual: Residual) -> Ball:
    """The objective of the lasso or the exact penalty. Its `upper` is a bound, whatever x is."""
    size = Ball(primal_norm(problem.system.regularizer, Ball(residual.x))) * problem.level
    length = residual.length
    return size + length * (length * 0.5 if problem.penalty else problem.weight)


def penalized_at_solution(problem: L1Problem, size: float) -> float:
    """The same objective at a solution of Ax = b, from the `upper` bound on its norm."""
    return size if problem.level == 1 else (Ball(size) * problem.level).upper


def least_norm_lower(m: Multiplier, move: Array | None) -> float:
    length = norm(m.g)
    return _lower(-m.b_dot - length * length * 0.25, m.nu, move)


def l1_lower(problem: L1Problem, m: Multiplier, move: Array | None) -> tuple[float, float]:
    """The dual objective at tν*, and the t ≤ 1 that brings ν* into the dual's constraints."""
    peak = float(dual_norm(problem.system, m.g).max())
    if not (t := min(_factor(peak, problem.level), _factor(m.length.upper, problem.weight))) > 0:
        return 0.0, 0.0
    length = m.length * t
    rest = length * (length * 0.5 if problem.penalty else problem.system.sigma)
    return _lower(-(m.b_dot * t) - rest, t * m.nu, move), t


def is_ray(system: System, m: Multiplier) -> bool:
    """Whether Aᴴν* = 0, or Aᵀν* ≥ 0 under x ≥ 0, and -bᴴν* > σ‖ν*‖.

    Then ‖Ax - b‖ ≥ ν*ᴴ(Ax - b)/‖ν*‖ > σ for every x, so none is feasible (Farkas's lemma).
    """
    is_null = dual_norm(system, m.g).max() <= 0
    return bool(is_null and (-m.b_dot - m.length * system.sigma).lower > 0)


def primal_norm(regularizer: Regularizer, x: Ball, radius: float = 0.0, nonzeros: int = 0) -> float:
    """Σ ‖w ∘ x‖₂ for any member of x, plus any d with so many nonzeros and ‖d‖₂ ≤ radius."""
    # The norm of d is at most the largest weight times ‖d‖₁ ≤ √nonzeros ‖d‖₂.
    sizes, spread = abs(x), Ball(radius) * (math.isqrt(nonzeros) + 1.0)
    if regularizer.weights is not None:
        sizes, spread = sizes * regularizer.weights, spread * regularizer.weights.max()
    if regularizer.labels is not None:
        sizes = Ball(_lengths(regularizer.labels, sizes.upper))
    return (sizes.sum() + spread).upper


def dual_norm(system: System, g: Ball) -> Array:
    """For each entry, the least level at which g meets the dual constraint of its group.

    A free entry meets every level if it is exactly 0, and none otherwise. With x ≥ 0, only the
    negative part of g counts.
    """
    weights, labels = system.regularizer.weights, system.regularizer.labels
    sizes = np.maximum((-g).upper, 0) if system.nonneg else abs(g).upper
    unmet = system.regularizer.free[sizes[system.regularizer.free] > 0]
    if weights is not None:
        sizes = (Ball(sizes * (weights > 0)) / np.where(weights > 0, weights, 1)).upper
    if labels is not None:
        sizes = _lengths(labels, sizes)[labels]
    sizes[unmet] = np.inf
    return sizes


def _lengths(labels: Array, sizes: Array) -> Array:
    squares = np.bincount(labels, sizes * sizes)
    lengths = Ball.of_sum(squares, squares, int(np.bincount(labels).max())).sqrt().upper
    return np.where(np.bincount(labels, sizes) == 0, 0.0, lengths)


def _lower(value: Ball, nu: Array, move: Array | None) -> float:
    return max(0.0, (value if move is None else value - inner(abs(nu), move)).lower)


def _factor(size: float, limit: float) -> float:
    """A t ≤ 1 with t·size ≤ limit. The float below a rounded quotient is below the exact one."""
    return 1.0 if size <= limit else math.nextafter(limit / size, 0)
