"""Heuristics that move a point toward feasibility, or offer one for a proof to start from."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.factorization import Cholesky
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.data.least_squares import (
    OutOfTime,
    Pseudoinverse,
    is_factorable,
)
from cvxmodels.sensing.data.system import System, inner, norm

# Conic solvers leave entries below this share of the largest in place of zeros.
NEGLIGIBLE = 1e-7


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


def clipped(system: System, g: Array, level: float) -> Array:
    """Correlations near g that meet the level."""
    factors = np.minimum(level / np.maximum(system.dual_magnitude(g), 1e-300), 1)
    factors[system.regularizer.free] = 0
    return np.where(g > 0, g, g * factors) if system.nonneg else g * factors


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
