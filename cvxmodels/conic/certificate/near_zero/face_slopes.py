"""The weak costs that are left once the active constraints have taken their share of c.

A penalty on any combination of those constraints may be merged into the costs. The rest is then in
the small eigenvalues of the multipliers, where a solver's error hides it. So the multipliers are
polished until c + Aᵀy = 0 holds and those eigenvalues vanish, to rounding. What cannot be removed
is a slope along the face. A polish that fails leaves a small slope, and so widens nothing.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.near_zero.spectrum import LeastSquares, random_start
from cvxmodels.conic.certificate.near_zero.terms import REACH, inverse
from cvxmodels.conic.data.cones import LINEAR, Block, Cones
from cvxmodels.conic.data.geometry import largest, matrices
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

# Of the largest term. A polish aims at an eighth of this, which is two roundings.
_POLISHED = 16 * EPS
# At a double root Newton's method quarters the residual. Even halving it leads from `REACH` to
# rounding within these steps.
_NEWTON_STEPS, _PROGRESS = 40, 0.5
_LSQR_STEPS = 300  # enough for singular values that are spread over a factor of 30
_ROUGH = 1e-4  # the accuracy of a Newton step, since the next one removes what it leaves
_PROBES = 4  # random errors, which all fall a hundred times short in one entry in 10⁸

Projection = Callable[[Array], Array]


def least_slope(
    program: Program, steps: Array, x: Array, y: Array, active: Array, definite: Array
) -> float:
    """The least change of the costs for a step along the face of the `active` rows, or off it.

    definite   a mask of the variables in which P is definite, and so balances any cost
    """
    if not (c := (program.c * steps)[~definite]).any():
        return np.inf
    B, y, cones = _normals(program, steps, x, y, active, ~definite)
    if not len(y):
        return np.inf
    terms = abs(c) + abs(y) @ abs(B)
    if not np.isfinite(terms).all():
        return 0.0
    if not (system := LeastSquares.of(B)):
        return LAST_DIGITS * float(terms.max())
    given = y
    for _ in range(2):  # The second solve removes the rounding of the first.
        y = y - system.multipliers(c + y @ B)
    terms, residual = np.maximum(terms, abs(c) + abs(y) @ abs(B)), abs(c + y @ B)
    # The solves spread the rounding of what they were given over every entry.
    spread = abs(y - given).max() + residual.max() + LAST_DIGITS * terms.max()
    of_y, of_residual = (
        LAST_DIGITS * np.minimum(size + spread, terms.max()) for size in _carried(system, terms)
    )
    # The multipliers of inequalities are slopes too, away from the face.
    least = abs(y).min(where=cones.inequalities & (abs(y) > of_y), initial=np.inf)
    least = min(least, residual.max(where=residual > of_residual, initial=0) or np.inf)
    if not cones.polyhedral:
        least = min(least, _along_curved_face(system, cones, y, _POLISHED * terms.max()))
    return float(least)


def _carried(system: LeastSquares, terms: Array) -> tuple[Array, Array]:
    """How far errors of the size of each column's `terms` move each multiplier and each residual.

    So the rounding of a large cost hides no slope that it cannot reach.
    """
    errors = terms * random_start(_PROBES * len(terms)).reshape(_PROBES, -1)
    moves = np.array([system.multipliers(error) for error in errors])
    return abs(moves).max(axis=0), np.maximum(terms, abs(errors - moves @ system.B).max(axis=0))


def _normals(
    program: Program, steps: Array, x: Array, y: Array, active: Array, columns: Array
) -> tuple[Matrix, Array, Cones]:
    """The rows of A and P that can balance a cost, with their multipliers and their cones.

    Each cone's largest entry is about 1, and the inner product of matrices is the plain one.
    """
    cones, A = program.cones, scaled(program.operator, None, steps)[:, columns]
    heights = largest(cones, row_max(abs(A)))
    active = active & (heights > 0) & (~cones.curved | (largest(cones, y) > 0))
    weights = inverse(heights) * np.where(cones.rows_of("psd") & ~cones.signed, 2**0.5, 1.0)
    B, y = scaled(A, weights, None)[active], (y * inverse(weights))[active]
    cones = cones.on_rows(active)
    if program.P is None or not (squared := columns & (program.diagonal != 0)).any():
        return B, y, cones
    P = scaled(program.P, None, steps)[squared][:, columns]
    heights = row_max(abs(P))
    P, y = scaled(P, inverse(heights), None), np.append(y, x[squared] * heights)
    if isinstance(B, np.ndarray):
        return np.vstack([B, dense(P)]), y, cones.extended("zero", len(heights))
    return sp.vstack([B, sp.csr_array(P)], format="csr"), y, cones.extended("zero", len(heights))


def _along_curved_face(system: LeastSquares, cones: Cones, y: Array, noise: float) -> float:
    """The least slope above `noise`. Each that is found may hide a weaker one."""
    sizes, level = largest(cones, y) * cones.curved, np.inf
    while True:
        onto, left = _polished(system, cones, y, REACH * np.minimum(sizes, level), noise)
        if left <= noise:
            return min(level, _of_second_order(system, onto, sizes, noise))
        level = min(left, _PROGRESS * level)
        if not level > noise:
            return noise


def _polished(
    system: LeastSquares, cones: Cones, y: Array, limits: Array, noise: float
) -> tuple[Projection, float]:
    """The face of the eigenvalues of y below `limits`, and how near to 0 these can be brought.

    This is the Levenberg-Marquardt method. Its steps keep Aᵀy, and are at most `REACH` of y.
    """
    least, size = np.inf, abs(y[cones.curved]).max()
    for _ in range(_NEWTON_STEPS):
        onto = _small_part(cones, y, limits)
        left = float(np.linalg.norm(small := onto(y), np.inf))
        if not noise / 8 < left < _PROGRESS * least:
            break
        step, _ = _solved(system, onto, small / left, left / (REACH * size), _ROUGH)
        least, y = left, y - left * step
    return onto, min(left, least)


def _of_second_order(system: LeastSquares, onto: Projection, sizes: Array, noise: float) -> float:
    """The cost θ²‖y‖ of a direction that the constraints allow at a small angle θ to the face.

    If the multipliers are not unique, the polish can turn a weak slope into such an angle. The
    least one is a singular value of its Jacobian, which a step of inverse iteration shows.
    """
    if not (probe := onto(random_start(len(sizes)))).any():
        return np.inf
    size = float(sizes[probe != 0].max())
    unseen = (noise / size) ** 0.5  # the angle whose cost is rounding
    step, converged = _solved(system, onto, probe, unseen, unseen / np.linalg.norm(probe))
    if not converged:
        return noise
    cost = size * np.square(onto(step)).sum() / (step @ step or 1.0)
    return float(cost) if cost > noise else np.inf


def _solved(
    system: LeastSquares, onto: Projection, target: Array, damping: float, accuracy: float
) -> tuple[Array, bool]:
    """A change of y that keeps Aᵀy and has the part `target` on the face, and if LSQR converged."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    jacobian = LinearOperator(
        (len(target), len(target)),
        lambda v: onto(system.cancelling(v)),
        lambda v: system.cancelling(onto(v)),
        dtype=float,
    )
    step, _, count = lsqr(jacobian, target, damping, accuracy, accuracy, 0, _LSQR_STEPS)[:3]
    return system.cancelling(step), count < _LSQR_STEPS


def _small_part(cones: Cones, y: Array, limits: Array) -> Projection:
    """The orthogonal projection onto the span of the face on which y is below its `limits`."""
    curved = [block for block in cones.blocks if block.kind not in LINEAR]
    parts = [
        (_of_matrices if block.kind == "psd" else _of_rays)(
            block, y[block.rows], limits[block.rows[:, :1]]
        )
        for block in curved
    ]

    def onto(v: Array) -> Array:
        result = np.zeros(len(v))
        for block, part in zip(curved, parts, strict=True):
            result[block.rows] = part(v[block.rows])
        return result

    return onto


def _of_matrices(block: Block, Y: Array, limits: Array) -> Projection:
    i, j = np.triu_indices(block.order)
    factors = np.where(i == j, 1.0, 2**0.5)
    values, vectors = np.linalg.eigh(matrices(block, Y / factors))
    projector = (vectors * (abs(values) < limits)[:, None]) @ vectors.mT
    return lambda V: (projector @ matrices(block, V / factors) @ projector)[:, i, j] * factors


def _of_rays(block: Block, Y: Array, limits: Array) -> Projection:
    rays = _cheapest_rays(block, Y * inverse(abs(Y).max(axis=1, keepdims=True)))
    rays *= inverse(np.linalg.norm(rays, axis=1, keepdims=True))
    rays *= abs((rays * Y).sum(axis=1, keepdims=True)) < limits
    return lambda V: rays * (rays * V).sum(axis=1, keepdims=True)


def _cheapest_rays(block: Block, Y: Array) -> Array:
    """For each cone, the ray of its boundary that is orthogonal to y if y is on its dual's."""
    if block.kind == "soc":
        return np.column_stack([np.ones(len(Y)), -_directions(Y[:, 1:])])
    first, second, last = np.maximum(Y[:, [0, 1, -1]], 1e-300).T
    if block.kind == "entropy":
        return np.column_stack([last * (np.log(last) - np.log(first)), last, first])
    a = 0.5 if block.alpha is None else block.alpha
    u, w = a * second, (1 - a) * first
    factor = {"rotated": 2**0.5, "power": 1.0, "dual power": 1 / (a**a * (1 - a) ** (1 - a))}
    z = factor[block.kind] * u**a * w ** (1 - a)
    return np.column_stack([u, w, -z[:, None] * _directions(Y[:, 2:])])


def _directions(Z: Array) -> Array:
    return Z * inverse(np.linalg.norm(Z, axis=1, keepdims=True))
