"""How fast the objective rises from a strict local minimizer, by the second-order conditions.

If the binding inequalities have positive multipliers, and the Lagrangian's Hessian is positive
definite on the tangent space of the binding constraints, then the objective rises in every feasible
direction, at least at the rate of one of those multipliers or eigenvalues.

Just beside a curve of minimizers the Hessian is positive definite too, through the point's own
error. Kantorovich's condition tells the cases apart: Newton's step must be short compared with the
distance over which the Hessian can change by its least eigenvalue.
"""

from __future__ import annotations

from itertools import compress

import numpy as np
import scipy.linalg

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.evaluator import Evaluator
from cvxmodels.polynomial.algebra.frame_choice import constant_directions
from cvxmodels.polynomial.algebra.polynomial import AffineForms
from cvxmodels.polynomial.algebra.program import PolyProgram

_ACTIVE = 1e-9  # the most that a converged local search leaves of a normalized constraint
_KANTOROVICH = 1 / 4  # The theorem needs 1/2. With half of that, the eigenvalue is right to 30%.


def least_rise(program: PolyProgram, u: Array, fixed: Array) -> float:
    """The least rate at which the objective rises from u along a feasible direction.

    That is the least of the binding inequalities' multipliers and of the eigenvalues of the reduced
    Hessian. Directions in which the objective is exactly constant are left out. The result is 0
    unless floats show that u meets the second-order sufficient conditions.

    `program` is normalized, with u in its unit cube. The variables in the mask `fixed` stay as
    they are, and the result is infinite if no direction is left.
    """
    evaluator = Evaluator(program, fixed)
    powers, free = evaluator.powers(u[:, None]), ~evaluator.fixed
    slopes, multipliers, binding = _first_order(evaluator, powers, free)
    inequality = evaluator.is_inequality[:, 0]

    weights = np.append(1.0, -multipliers)
    hessian, normals = evaluator.hessian(powers, weights)[np.ix_(free, free)], slopes[1:][binding]
    # On the unit cube, a term's coefficient times its degree cubed bounds its third derivatives.
    bounds = [abs(p.coefficients) @ mono.degrees(p.monomials) ** 3 for p in program.polynomials]
    lipschitz = abs(weights) @ bounds

    def least_curvature(tangents: Array) -> float:
        curvatures, axes = np.linalg.eigh(tangents.T @ hessian @ tangents)
        if (least := curvatures.min(initial=np.inf)) <= LAST_DIGITS * lipschitz:
            return 0.0
        step = np.linalg.norm(slopes[0] @ tangents @ axes / curvatures)
        return least if step * lipschitz <= _KANTOROVICH * least else 0.0

    if not (curvature := least_curvature(_null_space(normals))):
        level = _level_directions(program, u, free, binding)
        level = level @ _null_space(normals @ level)
        curvature = least_curvature(_null_space(np.vstack([normals, level.T])))
    return float(multipliers[binding & inequality].min(initial=curvature))


def level_flat(program: PolyProgram, u: Array) -> Array:
    """A basis of the directions from u that keep f and the binding linear constraints constant."""
    evaluator, free = Evaluator(program, np.zeros(program.n, bool)), np.ones(program.n, bool)
    slopes, _, binding = _first_order(evaluator, evaluator.powers(u[:, None]), free)
    linear = binding & np.array([g.degree == 1 for g in program.constraints], bool)
    level = _level_directions(program, u, free, linear)
    return level @ _null_space(slopes[1:][linear] @ level)


def _first_order(evaluator: Evaluator, powers: Array, free: Array) -> tuple[Array, Array, Array]:
    """The gradients in the free variables, the multipliers, and a mask of those that bind."""
    slopes = evaluator.jacobians(evaluator.slopes @ powers)[0][:, free]
    inequality = evaluator.is_inequality[:, 0]
    active = ~inequality | ((evaluator.levels @ powers)[1:, 0] < _ACTIVE)
    return slopes, *_multipliers(slopes[0], slopes[1:], active, inequality)


def _level_directions(program: PolyProgram, u: Array, free: Array, binding: Array) -> Array:
    """An orthonormal basis, in the free variables, of the directions that leave f exactly constant.

    Here f is the objective with the fixed variables at their values, reduced modulo the binding
    constraints in rational arithmetic. The Hessian is singular along these directions, but no lower
    point lies there, unlike in a valley that is flat only to rounding.
    """
    from cvxmodels.polynomial.algebra.elimination import remainders

    n, values = program.n, enumerate(u.tolist(), 1)
    forms = AffineForms([(i, 1) if free[i - 1] else (0, value)] for i, value in values)
    f, *held = forms.put_into([program.objective, *compress(program.constraints, binding)])
    if held := [g for g in held if g.degree]:
        (f,) = remainders([f], held, n) or [f]
    absent = np.eye(n)[free & ~np.isin(np.arange(1, n + 1), f.variables)]
    others = [v / max(abs(v)) for v in constant_directions(f, n).values()]
    return np.linalg.qr(np.reshape([*absent, *others], (-1, n)).astype(float).T[free])[0]


def _multipliers(
    gradient: Array, normals: Array, active: Array, inequality: Array
) -> tuple[Array, Array]:
    """Least-squares multipliers, and a mask of the active constraints that bind.

    An inequality whose multiplier is not clearly positive is released, and the rest found again.
    """
    while True:
        multipliers = np.zeros(len(active))
        multipliers[active] = np.linalg.lstsq(normals[active].T, gradient)[0]
        released = active & inequality & (multipliers <= LAST_DIGITS)
        if not released.any():
            return multipliers, active
        active = active & ~released


def _null_space(normals: Array) -> Array:
    """Constraints that are tangent to each other, as nearly as they are active, count as one.

    Where two curved constraints touch, a point within ε of both sees their normals √ε apart.
    """
    if not normals.size:
        return np.eye(normals.shape[1])
    _, sizes, rows = scipy.linalg.svd(normals, full_matrices=len(normals) < normals.shape[1])
    return rows[(sizes > _ACTIVE**0.5).sum() :].T
