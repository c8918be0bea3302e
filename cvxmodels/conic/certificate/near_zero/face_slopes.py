"""The weak costs that are left once the active constraints have taken their share of c.

A penalty on any combination of those constraints may be merged into the costs. The rest is then in
the small eigenvalues of the multipliers, where a solver's error hides it. So the multipliers are
polished until c + Aᵀy = 0 holds and those eigenvalues vanish, to rounding. What cannot be removed
is a slope along the face. A polish that fails leaves a small slope, and so widens nothing.

A slope within `POLISHED` of its own terms counts as 0. Ordinary data have such slopes, as a
computed product of low rank does, and their exact fits must stay optimal. Rows whose dependence is
less exact than that hide a direction that is too weak to measure, and give the slope 0.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.near_zero.spectrum import LeastSquares, random_start
from cvxmodels.conic.certificate.near_zero.terms import REACH
from cvxmodels.conic.data.cones import LINEAR, Block, Cones
from cvxmodels.conic.data.geometry import largest, matrices, total
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import column_max, row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, dense, reciprocal
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

# Of a slope's terms, or of the norm of a cone's multiplier. A polish aims at an eighth of this,
# which is two roundings.
POLISHED = 16 * EPS
# At a double root Newton's method quarters the residual. Even halving it leads from `REACH` to
# rounding within these steps.
_NEWTON_STEPS, _PROGRESS = 40, 0.5
_LSQR_STEPS = 300  # enough for singular values that are spread over a factor of 30
_ROUGH = 1e-4  # the accuracy of a Newton step, since the next one removes what it leaves

Projection = Callable[[Array], Array]


class _Face(NamedTuple):
    """The scaled rows of A and P that can balance a cost, and their cones."""

    cones: Cones
    system: LeastSquares

    @classmethod
    def of(cls, cones: Cones, B: Matrix) -> _Face | None:
        """None unless the rows that seem to be dependent are so to rounding."""
        if not (B.shape[0] and (system := LeastSquares.of(B))):
            return None
        y = system.cancelling(system.cancelling(random_start(B.shape[0])))
        return None if (face := cls(cones, system)).unbalanced(y, 0.0).any() else face

    def unbalanced(self, y: Array, c: Array | float) -> Array:
        """The sizes of what is left of the costs, after the best multipliers beside y."""
        B = self.system.B
        return self.system.unexplained(c + y @ B, POLISHED * (abs(y) @ abs(B)))


def least_slope(
    program: Program, steps: Array, x: Array, y: Array, active: Array, columns: Array
) -> float:
    """The least change of the costs for a step along the face of the `active` rows, or off it.

    columns   a mask of the variables whose costs P cannot balance
    """
    if not columns.any():
        return np.inf
    N, weights, y, cones = _normals(program, steps, x, y, active, columns)
    if not len(y):
        return np.inf
    # Whether rows balance the costs does not depend on the units of the variables.
    costs, steps, widths = program.c[columns], steps[columns], column_max(abs(N), weights)
    B = scaled(N, weights, units := np.where(widths > 0, reciprocal(widths), steps))
    terms = abs(c := costs * units) + abs(y) @ abs(B)
    if not (np.isfinite(terms).all() and (face := _Face.of(cones, B))):
        return 0.0
    if not costs.any():
        return np.inf
    y, noise = _balancing(face.system, c, y)
    # The multipliers of inequalities are slopes too, away from the face. Where one may be 0, its
    # row is left out, so that any slope that it has stays in the residual.
    if not (kept := ~face.cones.inequalities | (abs(y) > noise)).all():
        if not (wider := _Face.of(cones.on_rows(kept), B[kept])):
            return 0.0
        face, y = wider, y[kept]
    least = abs(y).min(where=face.cones.inequalities, initial=np.inf)
    if top := (r := face.unbalanced(y, c)).max():
        least = min(least, r @ (r / top) / (r / top * units / steps).sum())  # the slope along r
    return float(least if cones.polyhedral else min(least, _along_curved_face(face, y)))


def _balancing(system: LeastSquares, c: Array, given: Array) -> tuple[Array, Array]:
    """The multipliers nearest to the given ones that balance c, and the rounding of each."""
    B, y = system.B, given
    for _ in range(2):  # The second solve removes the rounding of the first.
        y = y - system.multipliers(c + y @ B)
    terms = abs(c) + np.maximum(abs(y), abs(given)) @ abs(B)
    # The solves spread the rounding of what they were given over every entry.
    spread = abs(y - given).max() + abs(c + y @ B).max() + LAST_DIGITS * terms.max()
    return y, LAST_DIGITS * np.minimum(system.carried(terms)[0] + spread, terms.max())


def _normals(
    program: Program, steps: Array, x: Array, y: Array, active: Array, columns: Array
) -> tuple[Matrix, Array, Array, Cones]:
    """The rows of a `_Face`, their weights, the weighted rows' multipliers, and their cones.

    With the weights and the steps, each cone's largest entry is about 1, and the inner product of
    matrices is the plain one.
    """
    cones, A = program.cones, program.operator[:, columns]
    heights = largest(cones, row_max(abs(A), steps[columns]))
    active = active & (heights > 0) & (~cones.curved | (largest(cones, y) > 0))
    weights = reciprocal(heights) * np.where(cones.rows_of("psd") & ~cones.signed, 2**0.5, 1.0)
    N, weights, y, cones = A[active], weights[active], y[active], cones.on_rows(active)
    if program.P is not None and (squared := columns & (program.diagonal != 0)).any():
        P = program.P[squared][:, columns]
        weights = np.append(weights, reciprocal(row_max(abs(P), steps[columns])))
        y, cones = np.append(y, x[squared]), cones.extended("zero", P.shape[0])
        if isinstance(N, np.ndarray):
            N = np.vstack([N, dense(P)])
        else:
            N = sp.vstack([N, sp.csr_array(P)], format="csr")
    return N, weights, y * reciprocal(weights), cones


def _along_curved_face(face: _Face, y: Array) -> float:
    """The least slope above the rounding of its cone. Each that is found may hide a weaker one."""
    system, cones = face.system, face.cones
    sizes, level = largest(cones, y) * cones.curved, np.inf
    noise = POLISHED * sizes * np.sqrt(total(cones, (y * reciprocal(sizes)) ** 2))
    while level > noise[cones.curved].min():
        limits = np.maximum(REACH * np.minimum(sizes, level), noise)
        onto, left = _polished(system, cones, y, limits, noise)
        if not left:
            return min(level, _of_second_order(system, onto, sizes))
        level = min(left, _PROGRESS * level)
    return level


def _polished(
    system: LeastSquares, cones: Cones, y: Array, limits: Array, noise: Array
) -> tuple[Projection, float]:
    """The face of the eigenvalues of y below `limits`, and how near to 0 these can be brought.

    This is the Levenberg-Marquardt method. Its steps keep Aᵀy, and are at most `REACH` of y. A cone
    in which they are down to its `noise` counts for 0, and so hides nothing in a lighter one.
    """
    least, slope, sizes = np.inf, np.inf, largest(cones, y)
    for _ in range(_NEWTON_STEPS):
        onto = _small_part(cones, y, limits)
        parts = largest(cones, small := onto(y))
        slope = min(slope, float(parts.max(where=parts > noise, initial=0)))
        small *= parts > noise / 8
        if not 0 < (left := float(abs(small).max())) < _PROGRESS * least:
            break
        damping = float((abs(small) * reciprocal(REACH * sizes)).max())
        least, y = left, y - left * _solved(system, onto, small / left, damping, _ROUGH)[0]
    return onto, slope


def _of_second_order(system: LeastSquares, onto: Projection, sizes: Array) -> float:
    """The cost θ²‖y‖ of a direction that the constraints allow at a small angle θ to the face.

    If the multipliers are not unique, the polish can turn a weak slope into such an angle. The
    least one is a singular value of its Jacobian, which a step of inverse iteration shows.
    """
    if not (probe := onto(random_start(len(sizes)))).any():
        return np.inf
    unseen = POLISHED**0.5  # the angle whose cost is rounding
    step, converged = _solved(system, onto, probe, unseen, unseen / np.linalg.norm(probe))
    if not converged:
        return 0.0
    squares = np.square(onto(step)) / (step @ step or 1.0)
    return float(sizes @ squares) if squares.sum() > POLISHED else np.inf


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
    rays = _cheapest_rays(block, Y * reciprocal(abs(Y).max(axis=1, keepdims=True)))
    rays *= reciprocal(np.linalg.norm(rays, axis=1, keepdims=True))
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
    return Z * reciprocal(np.linalg.norm(Z, axis=1, keepdims=True))
