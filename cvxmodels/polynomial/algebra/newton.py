"""Local minimization from many starts at once: Newton's method on an augmented Lagrangian.

The multipliers and penalties are updated as in Nocedal and Wright, Numerical Optimization, section
17.4. Points are in the frame, where sizes near 1 are usual, and they are columns in this file.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.factorization import symmetric_lu
from cvxmodels.numerics.spectra import eigh
from cvxmodels.numerics.verified.rounding import EPS
from cvxmodels.polynomial.algebra.evaluator import Evaluator

_FAR = 1e13  # A descent that gets this far out has run away.
_NEAR = 30  # Up to here, a point that cannot be improved is taken for a minimizer.
_MAX_PENALTY = 1e10  # Beyond this, the Hessian has too few digits left for the objective.
_DENSE = 150  # variables up to which batched eigendecompositions beat sparse factorizations
_LENGTHS = (np.array([1, 2.5]), np.array([0.5, 0.2, 0.05, 0.01, 1e-3]), 0.2 ** np.arange(5, 20))


class Ends(NamedTuple):
    """Where each start ended, a row each.

    converged    whether it cannot be improved and Newton's step there is short
    stalled      whether it cannot be improved and is not far out, as in a flat valley
    last_steps   the relative length of the last Newton step, which is large at a flat minimum
    """

    points: Array
    values: Array
    violations: Array
    converged: Array
    stalled: Array
    last_steps: Array


def descend(
    evaluator: Evaluator,
    starts: Array,
    penalties: Sequence[float],
    steps: int,
    expired: Callable[[], bool],
    damping: float = 0.0,
) -> Ends:
    """The starts take the `penalties` in turn. A small one lets a start travel far.

    With `damping`, steps go down into a flat valley and not far along it (Levenberg).
    """
    newton = partial(_dense_newton, damping) if evaluator.n <= _DENSE else _sparse_newton
    u = starts.T.copy()
    if evaluator.signs.any():
        u = _flipped(evaluator, u, expired)
    count = u.shape[1]
    lam, rho = np.zeros((evaluator.count - 1, count)), np.resize(np.array(penalties, float), count)
    converged = np.full(count, evaluator.fixed.all())
    moving = ~converged
    last_miss, last_steps = np.full(count, np.inf), np.zeros(count)
    stalled = np.zeros(count, bool)
    for _ in range(steps):
        live = np.flatnonzero(moving)
        if not len(live) or expired():
            break
        u[:, live], length, still = _step(evaluator, newton, u[:, live], lam[:, live], rho[live])
        last_steps[live], constraints = length, evaluator.values(u[:, live])[1:]
        estimate = _multipliers(evaluator, constraints, lam[:, live], rho[live])
        miss = abs(estimate - lam[:, live]).max(axis=0, initial=0) / rho[live]
        update = still | (length < np.minimum(1e-2, 3 * miss))
        lam[:, live[update]] = estimate[:, update]
        stiffen = np.where(update, (miss > 0.03 * last_miss[live]) & (miss > 1e-12), miss > 10)
        last_miss[live[update]] = miss[update]
        stuck = still & ((miss < 1e-11) | (rho[live] > _MAX_PENALTY))
        # Far out, a slow drift towards an infimum at infinity must not pass for convergence.
        near = abs(u[:, live]).max(axis=0) <= _NEAR
        converged[live], stalled[live] = stuck & (length < np.where(near, 1e-3, 1e-7)), stuck & near
        rho[live[stiffen & (rho[live] <= _MAX_PENALTY)]] *= 10
        moving[live] = ~stuck & (abs(u[:, live]).max(axis=0) < _FAR)
    values = evaluator.values(u)
    violations = abs(evaluator.violations(values[1:])).max(axis=0, initial=0)
    return Ends(u.T, values[0], violations, converged, stalled, last_steps)


def _multipliers(evaluator: Evaluator, constraints: Array, lam: Array, rho: Array) -> Array:
    """The multipliers that the penalty implies."""
    estimate = lam - rho * constraints
    return np.where(evaluator.is_inequality, np.maximum(estimate, 0), estimate)


def _merit(evaluator: Evaluator, values: Array, lam: Array, rho: Array) -> Array:
    """The augmented Lagrangian."""
    c = np.where(evaluator.is_inequality, np.minimum(values[1:], lam / rho), values[1:])
    return values[0] + (c * (rho / 2 * c - lam)).sum(axis=0)


def _step(
    evaluator: Evaluator,
    newton: Callable[..., tuple[Array, Array]],
    u: Array,
    lam: Array,
    rho: Array,
) -> tuple[Array, Array, Array]:
    """The new points, the relative length of each Newton step, and which can improve no more."""
    powers = evaluator.powers(u)
    values = evaluator.levels @ powers
    estimate = _multipliers(evaluator, values[1:], lam, rho)
    weights = np.vstack([np.ones_like(rho), -estimate])
    stiffness = np.vstack([0 * rho, rho * (~evaluator.is_inequality | (estimate > 0))])
    curvatures = evaluator.weighted_curvatures(powers, weights)
    size = 1 + abs(u).max(axis=0)
    step, gain = newton(evaluator, evaluator.slopes @ powers, curvatures, weights, stiffness, size)
    length = abs(step).max(axis=0) / size
    step /= np.maximum(1, length)
    noise = 4 * EPS * (abs(weights) * (evaluator.sizes @ abs(powers))).sum(axis=0)
    merit, chosen = _merit(evaluator, values, lam, rho), np.zeros(len(rho))
    # Below the noise the merit cannot judge a step, and Newton's is taken on trust.
    still = (gain <= noise) | (length < 1e-11)
    chosen[still & (length < 1e-3)] = 1
    for lengths in _LENGTHS:
        open_ = np.flatnonzero((chosen == 0) & ~still)
        if len(open_):
            each = np.repeat(open_, len(lengths))
            trials = evaluator.values(u[:, each] + step[:, each] * np.tile(lengths, len(open_)))
            merits = _merit(evaluator, trials, lam[:, each], rho[each]).reshape(len(open_), -1)
            merits[np.isnan(merits)] = np.inf
            better = merits.min(axis=1) < merit[open_]
            chosen[open_[better]] = lengths[merits.argmin(axis=1)[better]]
    return u + chosen * step, length, still | (chosen == 0)


def _dense_newton(
    damping: float,
    evaluator: Evaluator,
    slopes: Array,
    curvatures: Array,
    weights: Array,
    stiffness: Array,
    size: Array,
) -> tuple[Array, Array]:
    """Steps that go downhill at saddles too, since eigenvalues are taken by their size."""
    n, free = evaluator.n, ~evaluator.fixed
    J = evaluator.jacobians(slopes) * free
    gradient = (weights.T[:, None] @ J).mT
    H = J.mT @ (stiffness.T[:, :, None] * J)
    evaluator.add_curvatures(H, curvatures)
    H *= np.outer(free, free)
    broken = ~(np.isfinite(H).all(axis=(1, 2)) & np.isfinite(gradient).all(axis=(1, 2)))
    H[broken], gradient[broken] = np.eye(n), 0
    # Equilibration keeps a narrow valley's slight curvature above the level of rounding.
    largest = abs(H).max(axis=(1, 2))[:, None] + 1e-100
    sizes = np.maximum(abs(np.einsum("bii->bi", H)), (H**2).max(axis=2) / largest)
    units = 1 / np.sqrt(np.where(sizes > 1e-30 * largest, sizes, largest))[:, :, None]
    values, vectors = eigh(units * H * units.mT)
    vectors *= units
    along = (vectors.mT @ gradient)[:, :, 0]
    # No flat direction may ask for a move so long that the others vanish beside it.
    longest = 1e-7 * abs(along) * abs(vectors).max(axis=1) / size[:, None]
    floor = np.maximum(1e-15, damping * abs(along).max(axis=1, keepdims=True) ** 0.5)
    moves = -along / np.maximum(abs(values), np.maximum(floor, longest))
    return (vectors @ moves[:, :, None])[:, :, 0].T * free[:, None], -(along * moves).sum(axis=1)


def _sparse_newton(
    evaluator: Evaluator,
    slopes: Array,
    curvatures: Array,
    weights: Array,
    stiffness: Array,
    size: Array,
) -> tuple[Array, Array]:
    """Steps from a Hessian that is shifted until its pivots are positive."""
    free = np.flatnonzero(~evaluator.fixed)
    steps, gains = np.zeros((evaluator.n, slopes.shape[1])), np.zeros(slopes.shape[1])
    for k in range(len(gains)):
        J = evaluator.sparse_jacobian(slopes[:, k])
        H = sp.csr_array(
            (curvatures[:, k], tuple(evaluator.curvature_keys[:, 1:].T)), (evaluator.n,) * 2
        )
        gradient, stiff = (weights[:, k] @ J)[free], stiffness[:, k]
        # A long row would fill the Hessian, so it borders it instead.
        long = np.diff(J.indptr) > _DENSE
        short, border = J[np.flatnonzero((stiff > 0) & ~long)], np.flatnonzero((stiff > 0) & long)
        H = (H + short.T @ (short * stiff[(stiff > 0) & ~long, None]))[free][:, free]
        if len(border):
            B = J[border][:, free]
            H = sp.block_array([[H, B.T], [B, sp.diags_array(-1 / stiff[border])]])
        rhs, ones = np.pad(gradient, (0, len(border))), np.pad(1 + 0 * gradient, (0, len(border)))
        for shift in (1e-12, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 1e2, 1e4, 1e8):
            try:
                lu = symmetric_lu(H, shift * ones)
            except np.linalg.LinAlgError:
                continue
            if (lu.U.diagonal() > 0).sum() == len(free):
                steps[free, k] = -lu.solve(rhs)[: len(free)]
                gains[k] = -gradient @ steps[free, k]
                break
    return steps, gains


def _flipped(evaluator: Evaluator, u: Array, expired: Callable[[], bool]) -> Array:
    """±1 variables rounded, then flipped one at a time while that helps.

    Every polynomial is linear in such a variable, so its slope gives the change exactly.
    """
    u[evaluator.signs] = np.where(u[evaluator.signs] < 0, -1, 1)
    if not evaluator.signs.all():
        return u  # with continuous variables still to move, a violation says little
    owner, variable = evaluator.slope_keys.T
    highest = np.append(np.inf, np.where(evaluator.is_inequality[:, 0], 0, np.inf))[owner, None]

    def cost(values: Array) -> Array:
        return np.where(owner[:, None] == 0, values, 1e3 * abs(np.minimum(values, highest)))

    for _ in range(2 * evaluator.n):
        powers = evaluator.powers(u)
        before = (evaluator.levels @ powers)[owner]
        changes = np.zeros_like(u)
        np.add.at(changes, variable, cost(before - 2 * u[variable] * (evaluator.slopes @ powers)))
        np.subtract.at(changes, variable, cost(before))
        helped = np.flatnonzero(changes.min(axis=0) < -1e-12)
        if not len(helped) or expired():
            break
        u[changes.argmin(axis=0)[helped], helped] *= -1
    return u
