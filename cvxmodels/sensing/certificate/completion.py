"""The side of a point that was not given, from the optimality conditions."""

from __future__ import annotations

import contextlib

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.sensing.certificate import dual_points
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.certificate.repair import NEGLIGIBLE
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.least_squares import OutOfTime, Pseudoinverse
from cvxmodels.sensing.data.system import System, inner, norm

TIGHT = 1 - 1e-5  # A dual constraint counts as active from this share of its limit.


def least_norm(
    system: System, x: Array | None, nu: Array | None, effort: Effort
) -> tuple[Array, Array]:
    """2x + Aᴴν = 0."""
    if nu is None:
        x = system.zeros() if x is None else x
        nu = _multiplier(system, np.arange(system.n), -2 * x, effort, unit_columns=False)
    return -system.adjoint(nu) / 2 if x is None else x, nu


def l1(
    problem: L1Problem, x: Array | None, nu: Array | None, effort: Effort
) -> tuple[Array, Array]:
    system = problem.system
    if x is None:
        x = system.zeros() if nu is None else _minimizer(problem, nu, effort)
    if nu is not None:
        return x, nu
    residual = system.residual(x)
    if problem.penalty:
        nu = residual
    elif system.sigma:
        peak = system.dual_magnitude(system.adjoint(residual)).max()
        nu = residual / peak if peak > 0 else 0 * residual
    elif not problem.is_constrained and norm(residual) > NEGLIGIBLE * system.b_norm:
        nu = residual * (problem.weight / norm(residual))
    else:
        # Fuchs's multiplier, which is optimal if x is sparse enough.
        groups, size = system.regularizer, system.regularizer.sizes(x)
        used = size > NEGLIGIBLE * size.max()
        support = np.union1d(np.flatnonzero(used & (x > 0) if system.nonneg else used), groups.free)
        nu = _multiplier(system, support, -groups.gradient(x), effort)
    # The user did not give this ν, so it must not fail the test of dual feasibility.
    return x, dual_points.best_near(problem, nu, None, effort.accuracy)[1]


def _multiplier(
    system: System, support: Array, target: Array, effort: Effort, unit_columns: bool | None = None
) -> Array:
    """The shortest ν with Aᴴν = target on the support."""
    with contextlib.suppress(OutOfTime):
        if target.any():
            rows, deadline = system.equilibrated, effort.deadline
            inverse = Pseudoinverse(rows, support, unit_columns=unit_columns, deadline=deadline)
            return system.by_row(inverse.multiplier(target))
    return np.zeros_like(system.b)


def _minimizer(problem: L1Problem, nu: Array, effort: Effort) -> Array:
    """The x that goes with an optimal ν: least squares on the columns of active constraints."""
    system = problem.system
    active = np.flatnonzero(system.dual_magnitude(system.adjoint(nu)) >= TIGHT * problem.level)
    active = np.union1d(active, system.regularizer.free)
    inverse = Pseudoinverse(system, active, deadline=effort.deadline)
    with contextlib.suppress(OutOfTime):
        # The residual is tν.
        t = 1.0 if problem.penalty else system.sigma / (norm(nu) or 1)
        if norm(nu) >= TIGHT * problem.weight:
            # Here only its direction is known, and outside the active columns it must cancel b.
            across = inverse.reject(nu)
            if norm(across) > NEGLIGIBLE * norm(nu):
                t = max(-inner(across, system.b), 0) / inner(across, across)
        return inverse.fit(system.b + t * nu)
    return system.zeros()
