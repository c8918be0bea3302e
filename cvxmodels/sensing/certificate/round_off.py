"""Whether a difference is explained by rounding. These are estimates, and bound nothing."""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.least_squares import (
    fits_each_row,
)
from cvxmodels.sensing.data.system import MOST_ROUNDING, System, norm


def differs(system: System, x: Array, exact: Array, accuracy: float) -> bool:
    """Whether an exact solution is noticeably different from x, in itself or in what it costs."""
    cost = system.regularizer.value
    if abs(exact - x).sum() > accuracy * abs(x).sum():
        return True
    # An exact fit by free entries stays as it is, though the exact solution costs a little.
    return cost(exact - x) > accuracy * cost(x) and bool(cost(x) or not fits_each_row(system, x))


def is_nearly_exact(problem: L1Problem, x: Array, residual: Array, accuracy: float) -> bool:
    """Whether an exact penalty's residual is tiny, and yet adds noticeably to its objective."""
    if problem.penalty or not norm(residual) < 1e-6 * problem.system.b_norm:
        return False
    length = norm(residual) + (0 if problem.system.has_entries else problem.system.rounding(x))
    return bool(problem.weight * length > accuracy * np.abs(x).sum())


def dual_rounding(system: System, g: Ball) -> Array:
    """How much of `dual_magnitude` the radius of g may explain."""
    return system.regularizer.sizes(system.regularizer.unweighted(g.radii))


def is_nearly_feasible(problem: L1Problem, nu: Array) -> bool:
    """Whether ν meets the dual's constraints but for rounding."""
    system = problem.system
    g = products.correlations(system, nu)
    inside = system.dual_magnitude(g.mid) <= problem.level + dual_rounding(system, g)
    return bool(inside.all()) and norm(nu) <= problem.weight * (1 + 1e-14)


def is_exact_fit(problem: L1Problem, x: Array, bound: float) -> bool:
    """Whether free entries alone fit b, and rounding explains this bound on their objective."""
    system = problem.system
    if not len(system.regularizer.free) or system.regularizer.weighted(x).any():
        return False
    error = system.rounding(x)
    if system.transform:  # A proof must allow for the worst error of the FFT, in all n entries.
        worst = 2 * products.residual(system, x).spread.rad
        error += worst if problem.penalty else worst * math.sqrt(system.n)
    explained = error**2 / 2 if problem.penalty else cost_of_error(system, error)
    return bound <= explained and fits_each_row(system, x)


def may_round_an_exact_fit(system: System, x: Array) -> bool:
    """Whether x has few nonzeros, and misses each row by no more than rounding those would."""
    support = np.flatnonzero(x)
    if not (0 < len(support) <= min(system.m, 60) and np.isfinite(x).all()):
        return False
    terms = abs(system.columns(support)) @ abs(x[support])
    return bool(np.all(abs(system.residual(x)) <= 1e-14 * terms))


def is_decided_by_rounding(system: System, x: Array, accuracy: float) -> bool:
    """Whether σ takes up so much of b that moving b's last digits would change the optimum."""
    if system.sigma <= MOST_ROUNDING * system.b_norm:
        return False
    return cost_of_error(system, system.rounding(x)) > accuracy * system.regularizer.value(x)


def cost_of_error(system: System, error: float) -> float:
    """The norm that makes up for a residual of this length, in the column that does so cheapest."""
    effect = system.regularizer.unweighted(system.typical_lengths).max()
    return error / effect if effect else 0.0
