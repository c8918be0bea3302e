"""The certificates of the convex problems: the best ends, their witnesses and the KKT report."""

from __future__ import annotations

import math
import sys

import numpy as np

from cvxmodels.core.certificate import Certificate
from cvxmodels.core.kkt import Condition
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.numerics.verified.rounding import EPS
from cvxmodels.sensing.certificate import (
    bounds,
    conditions,
    dual_points,
    last_digits,
    multipliers,
    origin,
    products,
    round_off,
)
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.certificate.feasibility import Feasibility, Feasible
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.system import System

_UNDERFLOWED = sys.float_info.min  # An optimum below this cannot be told from 0.
_NORM_ERROR = 4 * EPS  # by which two ways to compute ‖b‖ may differ


def least_norm(feasibility: Feasibility, x: Array, nu: Array, effort: Effort) -> Certificate:
    system = feasibility.system
    m = multipliers.uncorrected(system, nu, effort.accuracy)
    if system.has_entries and (length := norm(m.g)).rad > effort.accuracy * length.mid:
        m = multipliers.sharpened(system, m, np.arange(system.n))
    found = feasibility.bound(x, effort)
    lower = bounds.least_norm_lower(m, found.move if found else None)
    nu, g = (nu, m.g) if lower else (np.zeros_like(system.b), Ball(system.zeros()))
    if found is None:
        return Certificate(lower, math.inf, {}, {"nu": nu}, caveats=products.caveats(system))
    return Certificate(
        lower,
        bounds.least_norm_upper(found.bound),
        {"x": found.x},
        {"nu": nu},
        conditions=conditions.least_norm(system, found.x, found.residual, g),
        caveats=products.caveats(system) + found.caveats,
    )


def l1(
    problem: L1Problem, feasibility: Feasibility, x: Array, nu: Array, effort: Effort
) -> Certificate:
    system = problem.system
    if near := _near_origin(system):
        found: Feasible | None = Feasible(near.x, system.residual(near.x), near.upper)
        lower, nu, g, rounding = near.lower, near.nu, near.g, _UNDERFLOWED
    else:
        found, rounding = _primal(problem, feasibility, x, effort), 0.0
        # Where free entries fit b but for rounding, ν = 0 is the witness and that is the whole gap.
        if found and round_off.is_exact_fit(problem, found.x, found.bound):
            nu, rounding = np.zeros_like(nu), found.bound
        move = found.move if found else None
        lower, nu, g = dual_points.l1_bound(problem, nu, move, effort.accuracy)
    dual: dict[str, Array | float] = {"nu": system.unpack(nu)}
    if system.sigma:
        dual["mu"] = norm(nu).mid
    if system.nonneg:
        # A group's gradient takes up the negative part of g, and the multiplier of x ≥ 0 the rest.
        slopes = system.regularizer.weighted(np.ones(system.n)) + g.mid
        dual["lam"] = system.shaped(slopes if system.regularizer.labels is None else g.mid.clip(0))
    if found is None:
        return Certificate(lower, math.inf, {}, dual, caveats=products.caveats(system))
    residual = {} if problem.is_equation else {"residual": system.unpack(found.residual)}
    return Certificate(
        lower,
        found.bound,
        {"x": system.shaped(found.x), **residual},
        dual,
        conditions=conditions.l1(problem, found.x, found.residual, nu, g),
        caveats=products.caveats(system) + found.caveats,
        rounding=rounding,
    )


def repair_condition(
    problem: L1Problem, feasibility: Feasibility, x: Array, effort: Effort
) -> tuple[Condition, ...]:
    """That the point whose objective is the upper bound is close to the x that was given."""
    cost = problem.system.regularizer.value
    if near := _near_origin(problem.system):
        # That point is not made from x, and columns may tie, so only the objectives are compared.
        change = max(cost(near.x) - cost(x), cost(x) - near.upper, 0)
        return conditions.repair_cost(change, near.upper + cost(x))
    found = None if problem.penalty else _primal(problem, feasibility, x, effort)
    if found is None or not (problem.is_constrained or found.x.any()):
        return ()
    # A free entry costs nothing to move, so it is judged by the misfit that the repair removed.
    hidden = last_digits.hidden_misfit(problem.system, x)
    if hidden and not last_digits.hidden_misfit(problem.system, found.x):
        return conditions.repair_cost(hidden, 1.0)
    change, distance = abs(cost(x) - cost(found.x)), cost(x - found.x)
    return conditions.repair_cost(change, found.bound + cost(x), distance)


def _near_origin(system: System) -> origin.Bracket | None:
    """A σ that was computed as ‖b‖ means x = 0. The bounds are those of an exact step from it."""
    near, is_all_noise = origin.bracket(system), system.sigma >= (1 - _NORM_ERROR) * system.b_norm
    return near._replace(x=system.zeros()) if near and is_all_noise else near


def _primal(
    problem: L1Problem, feasibility: Feasibility, x: Array, effort: Effort
) -> Feasible | None:
    """The upper bound. Without a constraint it is the least of those at x, 0 and an exact fit."""
    if problem.is_constrained:
        return feasibility.bound(x, effort)
    system, found = problem.system, []

    def at(x: Array) -> Feasible:
        value = bounds.penalized(problem, residual := products.residual(system, x))
        if system.has_entries and value.rad > effort.accuracy * value.mid:
            value = bounds.penalized(problem, residual := products.accurate_residual(system, x))
        return Feasible(x, residual.entries.mid, value.upper)

    for _ in range(2):
        found.append(direct := at(x))
        # A large weight times a residual at rounding level would swamp the objective.
        is_close = round_off.is_nearly_exact(problem, x, direct.residual, effort.accuracy)
        if not (is_close and (fit := feasibility.bound(x, effort))):
            break
        if fit.x is x:
            if system.is_opaque or not fit.caveats:
                found.append(fit._replace(bound=bounds.penalized_at_solution(problem, fit.bound)))
            break
        x = fit.x  # A bound must be one that its witness gives again.
    if not found[0].bound < 0.999 * problem.level * problem.value(system.zeros(), -system.b):
        found.insert(0, at(system.zeros()))
    return min(found, key=lambda point: point.bound)
