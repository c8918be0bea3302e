"""An active-set method for a small `BoxQP`, in NumPy alone, so that nothing waits to compile.

A few steps of ADMM on one factorization (as in Stellato and others, OSQP, 2020) guess which
variables are free. Newton steps on those then correct the guess: many variables at a time while
that makes progress, as in the primal-dual active-set method of Hintermüller, Ito and Kunisch
(2002), and otherwise one by one. On a nearly singular K the method may give up.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.kernel.engines.box_qp import BoxQP
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.factorization import Cholesky

# Up to this order, a dense factorization takes less than loading compiled code does.
MOST_ROWS = 600
# Empirical: see the small cases of `python -m benchmarks estimators sizes`. After this many Newton
# steps the interior-point method takes over.
_SPLITTING_STEPS, _NEWTON_STEPS = 12, 60
_OVER_RELAXATION = 1.8  # of ADMM, within the usual range of 1.5 to 1.8
_STIFFNESS = 1e3  # of the penalty for the equality, in units of ADMM's own


def active_set(qp: BoxQP, K: Array, job: Job) -> Array | None:
    """A β whose relative gap is far below `job.tol`, or None; the latest if the job expires."""
    rho = _penalty(qp, K, _mean_diagonal(K))
    z = _splitting(qp, K, rho)
    # Early steps are damped, since their sets are still wrong.
    return _corrected(qp, K, _proximal(qp, z, rho), z, 0.3 * rho, _NEWTON_STEPS, job)


def polished(qp: BoxQP, K: Array, beta: Array, steps: int, job: Job) -> Array | None:
    """The same in at most so many Newton steps, from a point whose free set is nearly right."""
    return _corrected(qp, K, beta.copy(), beta, 0.0, steps, job)


def _corrected(
    qp: BoxQP, K: Array, beta: Array, z: Array, damping: float, steps: int, job: Job
) -> Array | None:
    """Newton steps on `beta`, in place. If none is free, the one nearest to z is made so."""
    free, lower, upper = qp.free(beta), qp.lower, qp.upper
    # A free variable keeps to one side of 0, where ε|β| is linear.
    side = np.sign(beta)
    least, many_at_once, before = 1e-11 * _mean_diagonal(K), True, qp.n
    residual = qp.target - K @ beta
    for step in range(steps):
        if job.expired():
            return beta
        chosen = free.nonzero()[0]
        if not len(chosen) and not qp.ridge:  # The bias needs one free variable.
            chosen = np.abs(z - beta).argmin(keepdims=True)
            free[chosen], side[chosen] = True, np.sign(z[chosen])
        rows, old = K.take(chosen, 0), beta[chosen]
        right, low, high = residual[chosen], lower[chosen], upper[chosen]
        if qp.epsilon:
            right -= qp.epsilon * side[chosen]
            low, high = low * (side[chosen] < 0), high * (side[chosen] > 0)
        change, bias = _newton(qp, rows.take(chosen, 1), right, beta, max(damping, least))
        new = old + change
        inside = np.minimum(np.maximum(new, low), high)
        out = (inside != new).nonzero()[0]
        if len(out) and len(chosen) > 1 and not (many_at_once and len(out) <= 0.4 * len(chosen)):
            # Go only as far as the first bound, and hold that variable there.
            shares = (inside - old)[out] / change[out]
            out = out[shares == shares.min()]
            change *= shares.min()
            new = old + change
            new[out] = inside[out]
            beta[chosen], free[chosen[out]] = new, False
            residual -= change @ rows
            continue

        residual -= change @ rows
        descent = residual - bias
        gaps = _gaps(qp, beta, descent)
        beta[chosen] = inside
        if len(out):
            residual -= (inside - new)[out] @ rows[out]
        gaps[chosen] = 0
        value = qp.value(beta, -residual)
        qp.report(job, value, gaps.sum())
        wanted = 1e-4 * job.tol * abs(value)
        entering = gaps > wanted / qp.n
        changes = int(np.count_nonzero(entering)) + len(out)
        if not changes:
            left = max(damping, least) * abs(change).max(initial=0)  # of the free ones' gradient
            if left * abs(beta).sum() <= wanted:
                return beta
        many_at_once, before = many_at_once and (changes < before or step < 3), changes
        if not many_at_once:
            entering &= gaps > gaps.max() / 2
        free[chosen[out]] = False
        free |= entering
        if qp.epsilon:
            side[entering] = np.sign(np.where(beta, beta, descent))[entering]
        damping *= 0.2 if changes else 0.0
    return None


def _mean_diagonal(K: Array) -> float:
    return float(K.trace()) / len(K) or 1.0


def _penalty(qp: BoxQP, K: Array, spread: float) -> float:
    """ADMM's penalty: between K's mean diagonal and the ratio of a target's size to a box's."""
    if qp.total:
        return 0.5 * spread
    spread = max(spread - float(K.sum()) / K.size, 1e-6 * spread)  # The bias absorbs K's mean.
    ratio = float(abs(qp.target).sum() / (qp.upper - qp.lower).sum()) / spread
    return 1.5 * spread * max(ratio, 1e-3) ** 0.75


def _splitting(qp: BoxQP, K: Array, rho: float) -> Array:
    """The Douglas-Rachford iterate z, whose proximal point is nearly optimal.

    A guess need not meet the equality exactly, so a stiff penalty stands in for it.
    """
    stiffness = 1 / (rho * qp.ridge) if qp.ridge else _STIFFNESS
    matrix = K / rho
    matrix += stiffness
    factor, z = Cholesky(matrix, 1.0), np.zeros(qp.n)
    pull = qp.target / rho + stiffness * qp.total
    for _ in range(_SPLITTING_STEPS):
        near = _proximal(qp, z, rho)
        z += _OVER_RELAXATION * (factor.solve(pull + near + near - z) - near)
    return z


def _proximal(qp: BoxQP, z: Array, rho: float) -> Array:
    if qp.epsilon:
        z = z - np.minimum(np.maximum(z, -qp.epsilon / rho), qp.epsilon / rho)
    return np.minimum(np.maximum(z, qp.lower), qp.upper)


def _newton(qp: BoxQP, K: Array, right: Array, beta: Array, damping: float) -> tuple[Array, float]:
    """The change of the free variables that meets the equality, and the bias."""
    excess = beta.sum() - qp.total
    if not len(right):
        return right, excess / qp.ridge
    if len(right) == 1 and not qp.ridge and abs(excess) <= 1e-14 * abs(beta).sum():
        return np.zeros(1), right[0]  # Rounding must not push a lone variable out of its box.
    factor, ones = Cholesky(K, damping), np.ones(len(right))
    change, border = factor.solve(right), factor.solve(ones)
    bias = (change.dot(ones) + excess) / (qp.ridge + border.dot(ones))
    return change - bias * border, bias


def _gaps(qp: BoxQP, beta: Array, descent: Array) -> Array:
    """What each variable would gain by moving across its box, if the objective were linear."""
    if qp.epsilon:
        best = qp.upper * np.maximum(np.abs(descent) - qp.epsilon, 0)
        return best - beta * descent + qp.epsilon * np.abs(beta)
    room = np.where(descent > 0, qp.upper, qp.lower) - beta
    return np.abs(descent) * np.minimum(np.abs(room), np.abs(beta).sum())
