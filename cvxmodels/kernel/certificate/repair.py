"""Closed forms that turn any point into a good witness. No bound depends on them being right."""

from __future__ import annotations

import math
from functools import singledispatch

import numpy as np

from cvxmodels.kernel.certificate.programs import BallProgram, JointProgram, Program, ScalarProgram
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball, Values
from cvxmodels.numerics.verified.rounding import gamma

_FEW_ROUNDINGS = gamma(6)  # An equality that holds to this share of its terms is left alone.
_SWEEPS = 2  # over the classes' biases, which start close to optimal


def box(program: Program) -> tuple[Array, Array]:
    """The bounds on each coefficient, in a program with hinge losses and one function."""
    ends = program.signs * program.costs.values
    return np.minimum(ends.min(axis=0), 0.0), np.maximum(ends.max(axis=0), 0.0)


def feasible(program: Program, alpha: Array) -> Array:
    """α within its bounds, and moved until it meets the dual's equality up to rounding."""
    alpha = program.clipped(alpha)
    for _ in range(2):  # A long move leaves rounding errors, which a second one removes.
        if (moved := balanced(program, alpha)) is alpha:
            break
        alpha = program.clipped(moved)
    return alpha


@singledispatch
def balanced(program: Program, alpha: Array) -> Array:
    """A clipped α, moved within its bounds until it meets the dual's equality up to rounding."""
    raise NotImplementedError


@balanced.register
def _(program: ScalarProgram, alpha: Array) -> Array:
    coef, costs = program.coef(alpha), program.costs.values[0]
    if program.regularized_bias or abs(coef.sum()) <= _FEW_ROUNDINGS * abs(coef).sum():
        return alpha
    if program.squared:
        return program.multipliers(coef - coef.sum() * (costs / costs.sum()))
    return program.multipliers(with_sum(coef, *box(program), 0.0))


@balanced.register
def _(program: BallProgram, alpha: Array) -> Array:
    if abs(alpha.sum() - 1) <= _FEW_ROUNDINGS or not (alpha.any() or program.vanishes):
        return alpha  # α = 0 bounds the optimum by 0, and needs no product with K.
    return with_sum(np.minimum(alpha[0], 1e100), *box(program), 1.0)[None]


@balanced.register
def _(program: JointProgram, alpha: Array) -> Array:
    """α is a flow between the classes, which a flow along a potential makes conserved."""

    def imbalance() -> Array | None:
        sums = program.coef(alpha).sum(axis=0)
        return None if abs(sums).max() <= 4 * _FEW_ROUNDINGS * alpha.sum() else sums

    costs, own = program.costs.values, program.own
    for keep_bounds in (True, False, False):
        if (sources := imbalance()) is None:
            return alpha
        room = np.minimum(alpha, costs - alpha) if keep_bounds else alpha
        potential = _potential(own, room[0], sources)
        drop = (own @ potential)[:, None] - potential
        if not keep_bounds or abs(drop).max() <= 1:
            alpha = np.maximum(alpha - room * drop, 0)
            alpha = np.minimum(alpha / np.where(alpha > costs, alpha / costs, 1.0).max(), costs)
    if imbalance() is None:
        return alpha
    flow = own.T @ alpha[0]  # As a last resort, each pair of classes is balanced by itself.
    return alpha * (own @ np.where(flow > flow.T, flow.T / flow, 1.0))


def with_sum(coef: Array, low: Array, high: Array, total: float) -> Array:
    """`coef`, which lies in its box, moved within it until it sums to `total` up to rounding."""
    excess, size = float(coef.sum()) - total, abs(coef)
    # Entries at zero or at a bound stay there, if the others have room.
    room = np.minimum(size, np.minimum(coef - low, high - coef))
    if room.sum() < abs(excess):
        if abs(excess) <= 16 * _FEW_ROUNDINGS * size.sum():
            return coef
        room = np.maximum(math.copysign(1, excess) * coef, 0)
        if total == 0:
            return np.where(room > 0, coef * (size[room == 0].sum() / room.sum()), coef)
        if excess > 0:
            return coef * (total / coef.sum())
        room = np.minimum(high, total) - coef
    return coef - excess / (max(room.sum(), abs(excess)) or 1.0) * room


def _cautious(residuals: Ball) -> Array:
    """Residuals with room for their rounding, so that a large C does not multiply that."""
    return residuals.mid + 2 * residuals.rad


@singledispatch
def best_offset(program: Program, residuals: Ball, alpha: Array, given: Values) -> Values:
    """The offset with the least primal objective, given the residuals at the offset 0."""
    raise NotImplementedError


@best_offset.register
def _(program: ScalarProgram, residuals: Ball, alpha: Array, given: Values) -> float:
    costs, signs = program.costs.values.ravel(), program.signs.ravel()
    if program.squared:
        return float(costs @ (signs * residuals.mid[0]) / costs.sum())
    kinks = signs * _cautious(residuals).ravel()
    falling, rising = np.where(signs > 0, costs, 0.0), np.where(signs < 0, costs, 0.0)
    if not program.costs.hard:
        return weighted_quantile(kinks, falling, rising, program.regularized_bias)
    low, high = float(kinks[falling > 0].max()), float(kinks[rising > 0].min())
    return (
        min(max(0.0, low), high) if program.regularized_bias and low <= high else (low + high) / 2
    )


@best_offset.register
def _(program: BallProgram, residuals: Ball, alpha: Array, given: Values) -> float:
    distances, costs = _cautious(residuals)[0], program.costs.values[0]
    if program.vanishes:
        return 0.0
    if program.costs.hard:
        return max(float(distances[costs > 0].max()), 0.0)
    rising = np.zeros(len(costs) + 1)
    rising[-1] = 1  # R² itself is one more hinge, with its kink at 0.
    return max(weighted_quantile(np.append(distances, 0.0), np.append(costs, 0.0), rising), 0.0)


@best_offset.register
def _(program: JointProgram, residuals: Ball, alpha: Array, given: Values) -> Array:
    """No closed form exists: begin from `given` or the free α, then improve each bₖ in turn."""
    own, costs, shortfall = program.own, program.costs.values[0], _cautious(residuals)[0]
    alpha, codes, used = program.clipped(alpha)[0], own.argmax(axis=1), costs > 0
    room = np.minimum(alpha, costs - alpha)
    # A free α has no shortfall. Squaring discounts one that is free only by a solver's error.
    room = (room / (room.max() or 1.0)) ** 2
    fitted = _potential(own, room, program.coef((room * shortfall)[None]).sum(axis=0))

    def loss(b: Array) -> float:
        short = (shortfall - (b[codes, None] - b))[used]
        value = short.max() if program.costs.hard else costs[used] @ np.maximum(short, 0)
        return math.inf if math.isnan(value) else value

    b = np.array(fitted if given is None else min(given, fitted, key=loss), float)
    for k in list(range(len(b))) * _SWEEPS:
        mine, rivals = used & own[:, [k]], used[:, k]
        below, above = (shortfall + b)[mine], (b[codes] - shortfall[:, k])[rivals]
        if program.costs.hard:
            b[k] = (below.max() + above.min()) / 2
        else:
            slopes = np.concatenate([costs[mine], costs[rivals, k]])
            falls = np.arange(len(slopes)) < len(below)
            kinks = np.concatenate([below, above])
            b[k] = weighted_quantile(kinks, slopes * falls, slopes * ~falls)
    return b if given is None else b + np.mean(given - b)  # Only their differences matter.


def weighted_quantile(kinks: Array, falling: Array, rising: Array, ridge: bool = False) -> float:
    """The b that minimizes Σ fallingᵢ max(0, kinkᵢ - b) + Σ risingᵢ max(0, b - kinkᵢ).

    It is the midpoint where a whole interval is optimal. `ridge` adds ½b².
    """
    order = kinks.argsort()
    kinks = kinks[order]
    # The slope just right of each kink, as two sums, so that a flat stretch cancels exactly.
    up, down = rising[order].cumsum(), np.zeros(len(kinks) + 1)
    down[:-1] = falling[order[::-1]].cumsum()[::-1]
    if ridge:
        k = int(np.count_nonzero(kinks + (up - down[1:]) < 0))
        between = down[k] - (up[k - 1] if k else 0.0)
        return float(between if k == len(kinks) else min(kinks[k], between))
    slope, flat = up - down[1:], 4 * gamma(len(kinks)) * up
    first, last = int(np.count_nonzero(slope < -flat)), int(np.count_nonzero(slope <= flat))
    return float(kinks[min(first, len(kinks) - 1)] + kinks[min(last, len(kinks) - 1)]) / 2


def best_stretch(margins: Array, costs: Array, square: float) -> float:
    """The t ≥ 1 that minimizes ½t²·square + Σ costᵢ max(0, 1 - t·marginᵢ), where that matters.

    It matters when C is so large that the least shortfall of a margin outweighs the norm.
    """
    short = (margins < 1) & (costs > 0)
    margins, pull = margins[short], costs[short] * margins[short]
    if not (square > 0 and pull.sum() > 2 * square):
        return 1.0
    order = margins.argsort()
    margins, pull = margins[order], pull[order].cumsum()
    # While the k least margins still fall short, the objective is least at pull[k - 1] / square.
    right = margins > 0
    best = np.minimum(1 / margins[right], pull[right] / square).max(initial=1.0)
    return float(best) * (1 + 2 * _FEW_ROUNDINGS)


def _potential(own: Array, weights: Array, sources: Array) -> Array:
    """The p for which the flow weightsᵢₖ (p_yᵢ - pₖ) has these `sources` at the classes."""
    links = own.T @ weights
    links += links.T
    laplacian = np.diag(links.sum(axis=1)) - links
    if not (np.isfinite(laplacian).all() and np.isfinite(sources).all()):
        return np.zeros(len(sources))
    return np.linalg.lstsq(laplacian, sources, rcond=1e-14)[0]
