"""Heuristics that move a point toward feasibility, or choose what a proof should work on."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.factorization import Cholesky, envelope_widths
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.least_squares import (
    OutOfTime,
    Pseudoinverse,
    fits_each_row,
    is_factorable,
)
from cvxmodels.sensing.data.system import MOST_ROUNDING, System, inner, norm

# Conic solvers leave entries below this share of the largest in place of zeros.
NEGLIGIBLE = 1e-7
# The Gram matrix of a sparse A is factored as a dense one up to this order, in about two seconds.
_DENSE_GRAM = 6000
_SPARSE_FLOPS = 1e10  # and beyond that by SuperLU, which is ten times as slow for each operation
# Exact arithmetic gets about a second: that is one solve of order 150 with 53-bit entries.
_EXACT_WORK, EXACT_ENTRIES = 150**3 * 53**2, 10**6
_MOST_GRAM_WORK = 3e10  # multiplications, about a second
_GRACE = 0.5  # seconds past a time limit in which the last point may still be repaired


class Effort(NamedTuple):
    """How hard to try for a narrow interval. Any effort gives a true one.

    accuracy   the share of the objective that one rounding error may cost
    deadline   the `time.perf_counter()` at which iterative repairs are given up
    """

    accuracy: float
    deadline: float

    @staticmethod
    def of(tol: float, seconds: float, has_x: bool = True) -> Effort:
        """Without an x, a repair would be a whole solve, so it gets little grace."""
        return Effort(tol / 32, time.perf_counter() + seconds + _GRACE * (1 if has_x else 0.1))


def feasible(
    system: System, x: Array, sparse: bool, deadline: float
) -> tuple[Array, products.Residual]:
    """A point near x that meets the system to rounding if one is found, and its residual.

    With σ > 0 it aims far enough inside for a proof. With `sparse`, the correction stays on the
    large entries of x where they are enough.
    """
    x = np.maximum(x, 0) if system.nonneg else x
    residual = products.residual(system, x)
    length, r = residual.length, residual.entries.mid
    if not length.mid < 1e6 * system.b_norm:  # So far off that its digits are of no use.
        return feasible(system, system.zeros(), sparse, deadline) if x.any() else (x, residual)
    # If the margin is noticeable, a point that is feasible already must not pay for it again.
    if system.has_entries and 0 < 1e-8 * system.sigma < length.rad and length.lower <= system.sigma:
        accurate = products.accurate_residual(system, x)
        if accurate.length.upper <= system.sigma:
            return x, accurate
    aim = max(system.sigma - 3 * length.rad, 0)
    if length.upper <= system.sigma or (not aim and system.is_met(x, r)):
        return x, residual
    # At an optimum, stretching x shortens the residual at the least cost, to first order.
    step = 1e-3 * x
    t = _step_length(r, 1e-3 * (r + system.b), aim) if aim else None
    # Any other new x may be far longer, and so need a wider margin.
    x = _restored(system, x, aim * (1 - 1e-9), sparse, deadline) if t is None else x + t * step
    return x, products.residual(system, x)


def _restored(system: System, x: Array, aim: float, sparse: bool, deadline: float) -> Array:
    """The first refit that succeeds, on ever larger supports, or else x."""
    size, supports = np.abs(x), [np.arange(system.n)]
    near = norm(system.residual(x)) - system.sigma < 1e-4 * system.b_norm
    for share in (0.0, NEGLIGIBLE) if sparse else ():
        support = np.flatnonzero(size > share * size.max())
        # LSQR is slow on a nearly square matrix.
        quick = near and (system.nonneg or not 0.8 < len(support) / system.m < 1.25)
        if 0 < len(support) < len(supports[0]) and (quick or is_factorable(system, len(support))):
            supports.insert(0, support)
    with contextlib.suppress(OutOfTime):
        for support in supports:
            inverse = Pseudoinverse(system.equilibrated, support, deadline=deadline)
            if (found := _refit(system, x, inverse, aim)) is not None:
                return found
    return x


def _refit(system: System, start: Array, inverse: Pseudoinverse, aim: float) -> Array | None:
    """Take least-squares steps on some columns until ‖Ax - b‖ is down to `aim`, or to rounding."""
    x = system.zeros()
    x[inverse.support] = start[inverse.support]
    residual, before = system.residual(x), math.inf
    for _ in range(12):
        step = -inverse.fit(system.by_row(residual), system.equilibrated.rounding(x) / 100)
        length = _step_length(residual, system.forward(step), aim) if aim else None
        x = x + step * (1 if length is None else length)
        if clipped := system.nonneg and x.min() < 0:
            x = np.maximum(x, 0)
        if system.is_met(x, residual := system.residual(x)):
            return x
        excess = norm(system.by_row(residual)) - system.sigma
        if clipped:
            inverse = Pseudoinverse(inverse.system, np.flatnonzero(x), deadline=inverse.deadline)
        elif not excess < before / 4:
            break
        before = math.inf if clipped else excess
    return None


def _step_length(residual: Array, change: Array, aim: float) -> float | None:
    """The least t in [0, 1] with ‖residual + t·change‖ ≤ aim, or None if there is none."""
    length, size = norm(change), norm(residual)
    if size <= aim or not length:
        return 0.0 if size <= aim else None
    along = -inner(residual, change) / length
    across = norm(residual + change * (along / length))
    if along <= 0 or across >= aim:
        return None
    # This form of the smaller root of the quadratic has no cancellation.
    t = (size - aim) * (size + aim) / (along + math.sqrt((aim - across) * (aim + across))) / length
    return t if t <= 1 else None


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


def clipped(system: System, g: Array, level: float) -> Array:
    """Correlations near g that meet the level."""
    factors = np.minimum(level / np.maximum(system.dual_magnitude(g), 1e-300), 1)
    factors[system.regularizer.free] = 0
    return np.where(g > 0, g, g * factors) if system.nonneg else g * factors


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


def column_samples(system: System) -> list[Array | None]:
    """Sets of columns whose Gram matrix is likely to prove full row rank. None stands for all."""
    m, n = system.m, system.n
    if m > n or memory_refusal(48.0 * m * m) or not (system.is_dense or _has_dense_gram(system.A)):
        return []
    count = int(1.1 * m) + 20
    # With x ≥ 0, all entries move inward in any case. On a small A, choosing costs more.
    if system.nonneg or not system.is_dense or n < 1.5 * count or m * m * n < 2e6:
        return [None]
    return [np.sort(np.random.default_rng(0).choice(n, count, replace=False)), None]


def has_quick_gram(system: System, most_columns: int) -> bool:
    m, n = system.m, system.n
    return n <= most_columns and m * n * max(n, 500) <= _MOST_GRAM_WORK


def exact_steps(A: Array, nonneg: bool) -> int:
    """How many linear systems on A there is time for in rational numbers, or 0 if too few."""
    from cvxmodels.numerics.verified.exact import bits

    work = min(A.shape) ** 3 * (bits(A) + 3) ** 2
    steps = min(_EXACT_WORK // max(work, 1), 4 * len(A) + 10)
    return 0 if nonneg and steps < 10 else steps  # With x ≥ 0, a few steps are seldom enough.


def can_eliminate(system: System, rows: Array) -> bool:
    """Whether there is time to find, in rational numbers, which of these rows are redundant."""
    count, most = len(rows), min(len(rows) - 1, system.n)
    if most < 0 or count * system.n * max(most, 1000) > 1000 * EXACT_ENTRIES:
        return False
    from cvxmodels.numerics.verified.exact import bits

    length = bits(np.column_stack([dense(system.A[rows]), system.b[rows]]).ravel().view(float))
    parts = 2 if system.is_complex else 1
    return parts**3 * most**2 * (count - most) * (length + 3) * 300 <= _EXACT_WORK


def can_factor_rows(A: Matrix) -> bool:
    """Whether there are the time and the memory to factor AAᴴ, and it may be nonsingular."""
    m, n = A.shape
    if m > n or isinstance(A, np.ndarray):
        return m <= n and not memory_refusal(6.0 * A.nbytes * A.itemsize / 8)
    return m <= _DENSE_GRAM / 2 or _envelope_flops(A) <= _SPARSE_FLOPS


def _has_dense_gram(A: sp.csr_array) -> bool:
    m = A.shape[0]
    if m <= 1000 or m > _DENSE_GRAM:
        return m <= 1000
    return _gram_products(A) > m * m / 10 or _envelope_flops(A) > m**3 / 100


def _gram_products(A: sp.csr_array) -> float:
    return float(np.square(np.bincount(A.indices), dtype=float).sum())


def _envelope_flops(A: sp.csr_array) -> float:
    """The work of factoring AAᴴ in the reverse Cuthill-McKee order."""
    if _gram_products(A) > 1e8:  # Forming AAᴴ alone would take seconds.
        return math.inf
    gram = sp.csr_array(abs(A) @ abs(A).T + sp.eye_array(A.shape[0]))
    return float(np.square(envelope_widths(gram), dtype=float).sum())


def inward_direction(system: System, x: Array, gram: Array | None) -> Array | None:
    """A p with Ap ≈ 0 that is at least 1 wherever x is 0 or nearly, or None if none is found.

    This is the Douglas-Rachford method for a point in both the null space and that orthant. For a
    matrix, `gram` holds AAᵀ in its lower triangle.
    """
    inverse = Pseudoinverse(system, np.arange(system.n), direct=False)
    factor, small = None if gram is None else Cholesky(gram.T), x <= NEGLIGIBLE * x.max()
    z, gaps = np.where(small, 1.0, 0.0), [math.inf] * 30
    while len(gaps) < 330:
        inside = np.where(small, np.maximum(z, 1), z)
        image = system.forward(p := 2 * inside - z)
        if factor is None:
            p -= inverse.fit(image, 1e-13)
        else:
            p -= system.adjoint(factor.solve(system.shaped(image)).T.ravel())
        if (least := p[small].min(initial=1)) > 0.2:
            return p / least
        gaps.append(norm(p - inside))
        if not gaps[-1] < 0.9 * gaps[-11]:  # It tends to the distance between the two sets.
            break
        z += p - inside
    return None


def steepest_group(system: System, g: Array) -> Array:
    """The direction that lowers Re gᴴx the most for its cost. It uses one group of columns."""
    groups, d = system.regularizer, system.zeros()
    best = groups.whole_groups(np.array([system.dual_magnitude(g).argmax()]))
    d[best] = groups.unweighted(groups.unweighted(-g))[best]
    return d


def basis(system: System, x: Array) -> Array:
    """The columns of the real form that an exact solution near x is likely to use, in order."""
    order = np.argsort(-np.abs(x.view(float)), kind="stable")
    if not system.nonneg:
        return order
    # The residual is rounding error. Magnified, it is fitted by columns that may only enter.
    system, support = system.equilibrated, order[: np.count_nonzero(x)]
    residual = products.accurate_residual(system, x).entries.mid
    both_ways = np.hstack([system.dense, -system.columns(support)])
    used = np.flatnonzero(_nonnegative_fit(both_ways, -residual)[: system.n])
    return np.r_[support, np.setdiff1d(used, support)]


def closest(system: System) -> tuple[Array, Array]:
    """The least-squares point and its residual, or the origin's if x ≥ 0 makes that too slow."""
    x, support = system.zeros(), np.arange(system.n)
    if system.nonneg and not is_factorable(system, system.n):
        return x, -system.b
    if system.nonneg:
        support = np.flatnonzero(x := _nonnegative_fit(system.dense, system.b))
    inverse = Pseudoinverse(system, support, unit_columns=True)
    x = inverse.refined(x)
    return np.maximum(x, 0) if system.nonneg else x, inverse.reject(system.residual(x))


def rays(system: System, nu: Array) -> Iterator[Array]:
    """Directions near ν that may prove infeasibility."""
    # Exact arithmetic is quick on the few rows that take part in a contradiction.
    if (kept := np.abs(nu) > 1e-9 * np.abs(nu).max()).sum() < np.count_nonzero(nu):
        yield nu * kept
    yield nu
    held, margin = np.zeros(system.n, bool), 1e-9 * norm(nu) * system.column_norms
    for _ in range(6 if system.nonneg else 0):  # Move into the interior of the cone Aᵀν ≥ 0.
        g = system.adjoint(nu)
        if not (outside := (g < margin / 2) & ~held).any():
            return
        held |= outside
        yield (nu := nu + Pseudoinverse(system, np.flatnonzero(held)).multiplier(margin - g))


def _nonnegative_fit(A: Array, b: Array) -> Array:
    from scipy.optimize import nnls

    lengths, size = np.maximum(np.linalg.norm(A, axis=0), 1e-150), np.abs(b).max() or 1.0
    try:
        return nnls(A / lengths, b / size, maxiter=30 * A.shape[1])[0] * size / lengths
    except (RuntimeError, ValueError):  # It ran out of iterations, or b has overflowed.
        return np.zeros(A.shape[1])
