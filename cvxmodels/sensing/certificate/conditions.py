"""The KKT conditions as relative residuals.

The duality gap is a sum of non-negative terms: one for each column, and one for the residual. Each
condition here is such a term, or its square root, relative to the sum of the two objectives. So a
closed gap implies that all pass. Whatever rounding error explains is not counted.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.core.kkt import Condition, condition
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.sensing.certificate import last_digits, round_off
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.least_squares import fit_on
from cvxmodels.sensing.data.system import System, inner, norm


def least_norm(system: System, x: Array, residual: Array, g: Ball) -> tuple[Condition, ...]:
    missed = _beyond(np.abs(2 * x + g.mid), g.rad)
    return _equations(system, x, residual), condition("stationarity", "x", missed, 4 * norm(x))


def l1(problem: L1Problem, x: Array, residual: Array, nu: Array, g: Ball) -> tuple[Condition, ...]:
    """g is Aᴴν. At an optimum, -g is the level times the sign of x wherever x is not 0."""
    system, level, groups = problem.system, problem.level, problem.system.regularizer
    y, pull, noise = (
        groups.weighted(x),
        groups.unweighted(g.mid),
        round_off.dual_rounding(system, g),
    )
    sizes, terms = groups.sizes(y), 2 * level * problem.value(x, residual)
    outside = _beyond(system.dual_magnitude(g.mid), level + noise) / level
    if len(free := groups.free):
        missed = _beyond(-g.mid[free] if system.nonneg else np.abs(g.mid[free]), g.radii[free])
        outside[free] = missed / (system.typical_lengths[free] * norm(nu) + 1e-300)
    turned = level * y + sizes * (np.minimum(pull, 0) if system.nonneg else pull)
    unpaid = level * sizes + groups.totals((pull.conj() * y).real)
    allowed = sizes * noise
    found = [
        *_residual_conditions(problem, x, residual, nu, terms),
        condition("dual_feasibility", "x", system.shaped(outside), 1.0),
        condition("stationarity", "x", system.shaped(_beyond(abs(turned), allowed)), terms),
        condition("complementarity", "x", system.shaped(_beyond(abs(unpaid), allowed)), terms),
    ]
    if system.nonneg:
        negative = system.shaped(np.minimum(x, 0))
        found.append(condition("primal_feasibility", "lam", negative, abs(x).max()))
    return tuple(found)


def repair_cost(change: float, size: float, distance: float = 0.0) -> tuple[Condition]:
    """The `change` in the objective's norm that the repair of a given x made, beside its `size`.

    A residual that is tiny beside b can still be worth the whole objective, if most of b is
    explained by a term that costs little or nothing, or is noise. The `distance` that x moved in
    that norm counts to second order, as an error in a minimizer does.
    """
    change = max(change, distance * (distance / size) if size else distance)
    return (condition("primal_feasibility", "x", change, size),)


def _residual_conditions(
    problem: L1Problem, x: Array, residual: Array, nu: Array, terms: float
) -> list[Condition]:
    """That ν is a subgradient of h at the residual."""
    system = problem.system
    if problem.is_equation:
        return [_equations(system, x, residual)]
    if problem.penalty:
        size = np.sqrt(terms) + np.abs(system.b).max()
        return [condition("stationarity", "residual", system.unpack(residual - nu), size)]
    length, reach, rounding = norm(residual), norm(nu), system.rounding(x)
    if system.sigma:
        excess = max(length - system.sigma - rounding, 0)
        unpaid = max(abs(system.sigma * reach - inner(nu, residual)) - reach * rounding, 0)
        return [
            condition("primal_feasibility", "mu", excess, system.b_norm + system.sigma),
            condition("complementarity", "mu", unpaid, terms),
        ]
    unpaid = max(problem.weight * (length - 2 * rounding) - inner(nu, residual), 0)
    return [
        condition("dual_feasibility", "residual", max(reach - problem.weight, 0), problem.weight),
        condition("complementarity", "residual", unpaid, terms),
    ]


def _equations(system: System, x: Array, residual: Array) -> Condition:
    """Ax = b, with each row in its own units unless the rows contradict each other in those."""
    rows, missed = system.equilibrated, system.by_row(residual)
    rounding = LAST_DIGITS * float(rows.column_norms @ np.abs(x)) if system.has_entries else 0.0
    differs = rows is not system and not rows.is_met(x, missed)
    is_close = differs and last_digits.move(system, x) is not None
    if is_close and fit_on(system, np.arange(system.n)) is None:
        rows, missed, rounding = system, residual, 0.0
    terms = np.abs(rows.b).max() + np.abs(missed + rows.b).max()
    missed = _beyond(np.abs(system.unpack(missed)), rounding)
    return condition("primal_feasibility", "nu", missed, terms)


def _beyond(violation: Array, allowed: Array | float) -> Array:
    return np.maximum(violation - allowed, 0)
