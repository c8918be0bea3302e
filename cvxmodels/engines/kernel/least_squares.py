"""The bordered system of the least-squares SVM: (K + diag(1/costs)) β + b = target, Σβ = 0."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, lapack

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.gram import Gram
from cvxmodels.engines.kernel.problem import Iterate
from cvxmodels.engines.kernel.systems import FeatureForm, KernelForm

_PIVOTS = 200  # candidates in one round of the pivoted Cholesky factorization


def direct(form: KernelForm | FeatureForm, target: Array, costs: Array) -> Iterator[Iterate]:
    """The solution by one Cholesky factorization, then its iterative refinements."""
    form.factor(costs)
    beta, u = np.zeros(len(target)), np.zeros(form.unknowns)
    for refinements in range(10):
        f, r = form.residuals(beta, u)
        dbeta, du = form.solve(target - f - beta / costs, r)
        beta, u = beta + dbeta, u + du
        if refinements in (1, 9):
            yield Iterate(beta, u[:-1] if len(u) > 1 else None)


def conjugate_gradients(
    product: Callable[[Array], Array],
    factor: Array,
    target: Array,
    costs: Array,
    limit: float,
    job: Job,
) -> Iterator[Iterate]:
    """Ever better points from at most `limit` steps, given β ↦ Kβ and K ≈ factor factorᵀ.

    The preconditioner is the same system with that approximation, so every step keeps Σβ = 0.
    """
    if job.expired():
        return
    form = FeatureForm(factor)
    form.factor(costs)
    beta, residual, zero = np.zeros(len(target)), target.copy(), np.zeros(form.unknowns)
    direction, before = np.zeros(len(target)), math.inf
    goal, best, waited = 0.3 * job.tol, math.inf, 0
    while limit > 0 and waited < 200 and goal > 1e-6 * job.tol and not job.expired():
        residual -= costs @ residual / costs.sum()  # The bias takes up any constant.
        value, gap = beta @ (target + residual) / 2, costs @ residual**2 / 2
        job.report(value, value + gap)
        if gap <= goal * value:
            yield Iterate(beta.copy())
            goal, before = goal / 30, math.inf
            residual = target - product(beta) - beta / costs
            continue
        best, waited = (gap, 0) if gap < best / 2 else (best, waited + 1)
        limit -= 1
        step = form.solve(residual, zero)[0]
        step -= step.mean()
        if not (energy := float(step @ residual)) > 0:
            break
        direction, before = step + energy / before * direction, energy
        began = job.elapsed()
        image = product(direction) + direction / costs
        if job.remaining() < 2 * (job.elapsed() - began) - 0.5:
            job.time_limit = job.elapsed()  # What is left is needed by the certificate.
        length = energy / (direction @ image)
        beta += length * direction
        residual -= length * image
    yield Iterate(beta)


def low_rank_factor(gram: Gram, rows: Array, costs: Array, rank: int, job: Job) -> Array:
    """F with K ≈ F Fᵀ, by Cholesky with random pivots (Chen, Epperly, Tropp and Webber, 2025).

    It stops short of `rank` columns once what is left of K is small beside diag(1/costs).
    """
    rng, left = np.random.default_rng(job.seed), gram.diagonal[rows].copy()
    transposed, done, floor = np.empty((rank, len(rows))), 0, 1e-12 * left.max()
    while done < rank and costs @ left > 2000 and left.max() > floor and not job.expired():
        chances = costs * left / (costs @ left)
        picks = np.unique(rng.choice(len(rows), min(_PIVOTS, rank - done), p=chances))
        known = transposed[:done]
        block = gram.block(rows[picks], rows) - known[:, picks].T @ known
        root, order, count, _ = lapack.dpstrf(block[:, picks], lower=1, tol=floor)
        if not count:
            break
        new = blas.dtrsm(
            1.0, root[:count, :count], block[order[:count] - 1].T, side=1, lower=1, trans_a=1
        ).T
        transposed[done : done + count], done = new, done + count
        left = np.maximum(left - np.einsum("ij,ij->j", new, new), 0)
    return transposed[:done].T
