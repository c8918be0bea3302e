"""Exact multipliers near a given ν, with enclosures of all that the duals need of them.

Any ν meets |Aᴴν| ≤ level once it is scaled down. That fails for the level 0 and for a column of
weight 0, and it is wasteful for a column so long that the rounding of ν moves aⱼᴴν by a noticeable
share of the level. Such constraints are held as equations: an exact solution of those lies near ν,
and is enclosed as in `enclosures`.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.gram import inverse_gains
from cvxmodels.numerics.verified.linear import FullRowRank
from cvxmodels.numerics.verified.norms import inner, norm
from cvxmodels.sensing.certificate import products
from cvxmodels.sensing.certificate.effort import EXACT_ENTRIES, can_factor_rows, exact_steps
from cvxmodels.sensing.certificate.enclosures import from_real_form
from cvxmodels.sensing.data.system import System, real_form

_SHIFTS = (2.0**-3, 2.0**-11, 2.0**-26)  # guesses at λmin of the free columns' Gram matrix


class Multiplier(NamedTuple):
    """An exact ν*, known by g = Aᴴν*, Re bᴴν* and ‖ν*‖. `nu` is ν* rounded."""

    nu: Array
    g: Ball
    b_dot: Ball
    length: Ball


def uncorrected(system: System, nu: Array, accuracy: float) -> Multiplier:
    """ν* = ν. If bᴴν cancels to below this `accuracy`, it gets twice the working precision."""
    g, b_dot = products.correlations(system, nu), inner(system.b, nu)
    if not b_dot.rad <= accuracy * abs(b_dot.mid):
        b_dot = inner(system.b, nu, accurately=True)
    return Multiplier(nu, g, b_dot, norm(nu))


def sharpened(system: System, rough: Multiplier, columns: Array) -> Multiplier:
    """An `uncorrected` multiplier, with Aᴴν in twice the working precision on these columns."""
    g = accurate_product(system.adjoint_rows(columns), rough.nu)
    return rough._replace(g=_replaced(rough.g, columns, g))


def corrected(system: System, nu: Array, columns: Array, target: Array) -> Multiplier | None:
    """For a matrix: ν* = ν + d, with Aᴴν* equal to the target on these columns."""
    M = real_form(system.adjoint_rows(columns))
    if (d := _correction(M, nu.view(float), target.view(float))) is None:
        return None
    d = from_real_form(d, system)
    spread = Ball(0.0, (norm(d.radii) * system.column_norm_bounds).upper)
    g = products.correlations(system, nu) + products.correlations(system, d.mid) + spread
    b_dot = inner(system.b, nu, accurately=True) + (system.b.conj() @ d).real
    return Multiplier(nu + d.mid, _replaced(g, columns, Ball(target)), b_dot, norm(d + nu))


def orthogonal(system: System, nu: Array, free: Array) -> Multiplier:
    """For an operator: a ν* near the projection of ν, and orthogonal to the free columns."""
    M = system.columns(free)
    nu = nu - M @ np.linalg.lstsq(M, nu)[0]
    g, distance = projected(system, products.correlations(system, nu), free, M.conj().T)
    d = Ball(0.0, distance)
    return Multiplier(nu, g, inner(system.b, nu) + d * norm(system.b), norm(nu) + d)


def projected(system: System, g: Ball, free: Array, M: Matrix) -> tuple[Ball, float]:
    """g = Aᴴν once ν is orthogonal to the free columns, and a bound on how far that moves ν.

    M holds those rows of Aᴴ. An operator's are computed, and so are within `error` of the true
    ones. If that is at most half of σmin(M), the true ones have at most twice the gains.
    """
    if M.shape[0] > M.shape[1] or (gains := inverse_gains(M, _SHIFTS)) is None:
        return g, math.inf
    d = Ball(0.0, norm(g[free] * gains).upper)
    if system.has_entries:
        return _replaced(g + d * system.column_norm_bounds, free, Ball(0.0)), d.rad
    error = products.correlations(system, np.eye(1, system.m)[0]).rad
    share = Ball(error) * float(gains.max()) * (math.isqrt(system.m * len(free)) + 1.0)
    d = d * 2.0 if share.upper <= 0.5 else Ball(0.0, math.inf)
    longest = 1.0 if system.transform else system.spectral_norm
    return _replaced(g + d * longest, free, Ball(0.0)), d.rad


def _correction(M: Matrix, nu: Array, target: Array) -> Ball | None:
    """A ball that holds a d with M(ν + d) = target exactly, for real data."""
    if can_factor_rows(M) and (rank := FullRowRank.prove(M)):
        missed = accurate_product(M, nu, target)
        d = rank.step(missed.mid)
        return Ball(d, rank.distance(missed + product(M, d)))
    # Dependent columns need exact arithmetic, which only the nonzeros of ν have to enter.
    used = np.flatnonzero(nu)
    if not (0 < M.shape[0] * len(used) <= EXACT_ENTRIES and np.isfinite(nu).all()):
        return None
    from cvxmodels.numerics.verified.exact_least_squares import least_squares

    B, start = dense(M[:, used]), nu[used]
    steps = exact_steps(B, nonneg=False)
    fit = least_squares(B, target, start, np.argsort(abs(start)), steps=steps) if steps else None
    if fit is None or fit.squared_norm:
        return None
    change = Ball.of_fractions([new - Fraction(old) for new, old in zip(fit.x, start, strict=True)])
    return _replaced(Ball(0 * nu), used, change)


def _replaced(ball: Ball, places: Array, entries: Ball) -> Ball:
    mid, radii = ball.mid.copy(), ball.radii.copy()
    mid[places], radii[places] = entries.mid, entries.rad
    return Ball(mid, radii)
