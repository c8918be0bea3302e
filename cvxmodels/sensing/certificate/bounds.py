"""The certificates of the four convex problems.

Theorem (weak duality; Boyd and Vandenberghe, Convex Optimization, section 5.2). The dual objective
at any feasible ν is at most the optimum, and the primal objective at any feasible x is at least
that. `multipliers` and `feasibility` supply such points, and both objectives are evaluated on
balls. Every objective here is non-negative, so 0 is a lower bound too, with the witness ν = 0.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.core.certificate import Certificate
from cvxmodels.core.kkt import Condition
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.norms import inner, norm
from cvxmodels.sensing.certificate import (
    conditions,
    last_digits,
    multipliers,
    origin,
    products,
    repair,
)
from cvxmodels.sensing.certificate.enclosures import Enclosure
from cvxmodels.sensing.certificate.feasibility import REPEATABLE, Feasibility, Feasible
from cvxmodels.sensing.certificate.products import Effort
from cvxmodels.sensing.data.l1_problem import L1Problem


def least_norm(feasibility: Feasibility, x: Array, nu: Array, effort: Effort) -> Certificate:
    """-¼‖Aᴴν‖² - bᴴν ≤ optimum ≤ ‖x‖²."""
    system, g = feasibility.system, products.correlations(feasibility.system, nu)
    length = norm(g)
    if system.has_entries and length.rad > effort.accuracy * length.mid:
        length = norm(g := accurate_product(system.adjoint_rows(np.arange(system.n)), nu))
    value = -multipliers.accurate_enough(system.b, nu, effort.accuracy) - length * length * 0.25
    found = feasibility.bound(x if system.b.any() else system.zeros(), effort)
    if not (lower := _lower(value, nu, found)):
        nu, g = np.zeros_like(system.b), Ball(system.zeros())
    if found is None:
        return Certificate(lower, math.inf, {}, {"nu": nu}, caveats=products.caveats(system))
    return Certificate(
        lower,
        (Ball(found.bound) * found.bound).upper,
        {"x": found.x},
        {"nu": nu},
        conditions=conditions.least_norm(system, found.x, found.residual, g),
        caveats=products.caveats(system) + found.caveats,
    )


def l1(
    problem: L1Problem, feasibility: Feasibility, x: Array, nu: Array, effort: Effort
) -> Certificate:
    """-bᴴν - h*(ν) ≤ optimum ≤ level·‖x‖₁ + h(Ax - b), where |Aᴴν| ≤ level.

    For the lasso, which has a `penalty`, that is the level and h(r) = ‖r‖²/2. Otherwise the level
    is 1, and h is the exact penalty's `weight` times ‖r‖, or the constraint ‖r‖ ≤ σ.
    """
    system = problem.system
    if near := origin.bracket(system):
        found: Feasible | None = Feasible(near.x, system.residual(near.x), near.upper)
        lower, nu, g, rounding = near.lower, near.nu, near.g, origin.UNDERFLOWED
    else:
        if problem.is_constrained:
            found = feasibility.bound(x, effort)
        else:
            found = _unconstrained(problem, feasibility, x, effort)
        rounding = 0.0
        # Where free entries fit b but for rounding, ν = 0 is the witness and that is the whole gap.
        if found and repair.is_exact_fit(problem, found.x, found.bound):
            nu, rounding = np.zeros_like(nu), found.bound
        lower, nu, g = _dual_bound(problem, nu, found, effort)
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
    if near := origin.bracket(problem.system):
        # That point is not made from x, and columns may tie, so only the objectives are compared.
        change = max(cost(near.x) - cost(x), cost(x) - near.upper, 0)
        return conditions.repair_cost(change, near.upper + cost(x))
    if problem.is_constrained:
        found = feasibility.bound(x, effort)
    elif problem.penalty or not (found := _unconstrained(problem, feasibility, x, effort)).x.any():
        return ()
    if found is None:
        return ()
    # A free entry costs nothing to move, so it is judged by the misfit that the repair removed.
    hidden = last_digits.hidden_misfit(problem.system, x)
    if hidden and not last_digits.hidden_misfit(problem.system, found.x):
        return conditions.repair_cost(hidden, 1.0)
    return conditions.repair_cost(cost(x - found.x), found.bound + cost(x))


def _dual_bound(
    problem: L1Problem, nu: Array, found: Feasible | None, effort: Effort
) -> tuple[float, Array, Ball]:
    """The lower bound, a witness from which it can be computed again, and Aᴴν."""
    system, level = problem.system, problem.level

    def value(m: multipliers.Multiplier) -> Ball:
        return -m.b_dot - m.length * (m.length * 0.5 if problem.penalty else system.sigma)

    def best_near(nu: Array) -> tuple[float, multipliers.Multiplier]:
        options = multipliers.feasible(system, nu, level, effort.accuracy, problem.weight)
        return max(((_lower(value(m), m.nu, found), m) for m in options), key=lambda o: o[0])

    lower, m = best_near(nu)
    if not lower:
        return 0.0, np.zeros_like(nu), Ball(system.zeros())
    g_error = system.regularizer.unweighted(m.g.radii).max() / level
    if max(g_error, m.length.rad * system.b_norm / lower) <= effort.accuracy:
        return lower, m.nu, m.g
    # Here the rounding of the repaired ν changes its bound, so that is computed from it anew.
    again, second = best_near(m.nu)
    if lower > again * (1 + REPEATABLE) and repair.is_nearly_feasible(problem, nu):
        return lower, nu, m.g
    return again, m.nu, second.g


def _lower(value: Ball, nu: Array, found: Feasible | None) -> float:
    """The dual's value. If a caveat lets b `move` in its last digits, it holds for that b too."""
    if found and found.move is not None:
        value = value - inner(abs(nu), found.move)
    return max(0.0, value.lower)


def _unconstrained(
    problem: L1Problem, feasibility: Feasibility, x: Array, effort: Effort
) -> Feasible:
    """The least objective of the lasso or the exact penalty: at x, at 0 or at an exact fit."""
    system = problem.system

    def misfit(length: Ball) -> Ball:
        return length * (length * 0.5 if problem.penalty else problem.weight)

    def at(x: Array) -> Feasible:
        size = Ball(feasibility.norm_above(Enclosure(Ball(x)))) * problem.level
        residual = products.residual(system, x)
        value = size + misfit(residual.length)
        if system.has_entries and value.rad > effort.accuracy * value.mid:
            residual = products.accurate_residual(system, x)
            value = size + misfit(residual.length)
        return Feasible(x, residual.entries.mid, value.upper)

    found = [Feasible(system.zeros(), -system.b, misfit(norm(system.b)).upper)]
    for _ in range(2):
        found.append(direct := at(x))
        # A large weight times a residual at rounding level would swamp the objective.
        is_close = repair.is_nearly_exact(problem, x, direct.residual, effort.accuracy)
        if not (is_close and (fit := feasibility.bound(x, effort))):
            break
        if fit.x is x:
            if system.is_opaque or not fit.caveats:
                found.append(fit)
            break
        x = fit.x  # A bound must be one that its witness gives again.
    return min(found, key=lambda point: point.bound)
