"""How far a point is from solving a conic program, and what that leaves of its bounds.

Everything here is in the program's natural units, where its coefficients are near 1.

With the residuals v (how far b - Ax is from the cones) and r = Px + c + Aᵀy, the optimum lies in

    [dual objective + rᵀx*,  primal objective + vᵀy*].

The optimal x* and y* are unknown, so the point's own sizes stand in for them: an estimate, not a
proof. It fails where no optimal point exists. The iterates then grow without bound along the
boundary of a curved cone, where a violation v beside an entry of size X frees the other entries to
move by √(vX). So residuals are also multiplied by the growth that the data do not call for.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.cones import Cones
from cvxmodels.conic.program import Program
from cvxmodels.data.arrays import Array
from cvxmodels.data.balance import typical_size
from cvxmodels.data.rounding import EPS

_ROOM = 30.0  # how many times larger than the data call for a point may be, at no cost
_SAFETY = 3.0  # without strict feasibility, a residual costs twice its first-order estimate
_FAR = 1e-3  # beyond this residual, an estimate of first order says nothing
# Beyond this product of residual and growth the square root takes over:
# for a point that has outgrown its room, and for one that only comes near to that.
_DEGENERATE, _SUSPECT = 1e-9, 3e-8
# A row or column with a constant of its own is judged by that constant, down to these fractions.
_OWN_ROW, _OWN_COLUMN = 1e-6, 1e-9


class Residuals(NamedTuple):
    """Relative residuals, one for each cone or (`stationarity`) column, and the estimated bounds.

    `scale` is the objective's natural unit, cut down to the size of the point.
    """

    primal_feasibility: Array
    dual_feasibility: Array
    complementarity: Array
    stationarity: Array
    lower: float
    upper: float
    scale: float


def residuals(program: Program, x: Array, y: Array, tangent: Array | None = None) -> Residuals:
    """Judge x and y. The dual objective takes its w from `tangent`, by default x."""
    P, c, A, b, cones = program.P, program.c, program.A, program.b, program.cones
    abs_P, abs_A = program.magnitudes
    w = x if tangent is None else tangent
    slack, Px, Pw, pull = b - A @ x, P @ x, P @ w, A.T @ y
    primal, dual = c @ x + x @ Px / 2, -b @ y - w @ Pw / 2
    unit_x, unit_y = typical_sizes(program, x, y)
    # A large objective value calls for large points.
    value = min(abs(primal), abs(dual))
    room_x = _ROOM * max(1.0, value / max(1.0, np.abs(c).sum() + P.diagonal().sum()))
    room_y = _ROOM * max(1.0, value / max(1.0, np.abs(b).sum()))

    terms = cones.largest(np.abs(b) + abs_A @ np.abs(x))
    blur = 4 * EPS * terms
    violation = cones.shortfall(slack - cones.along(blur)) + blur * cones.of_kind("zero")
    violation += cones.largest(slack * program.forced) ** 2 / unit_x
    growth = _growth(cones, slack, room_x, dual=False)
    own = cones.largest(b)
    floor = unit_x * np.where((own > 0) & ~cones.curved, _OWN_ROW, 1.0)
    primal_feasibility = (
        max(growth, 1) * violation / np.clip(terms, floor, room_x * np.maximum(own, 1))
    )
    prices = np.where(
        cones.of_kind("zero"), cones.largest(y), np.abs(cones.total(cones.interior * y))
    )
    distance, blur = violation / program.leverage, blur / program.leverage
    above = violation @ prices + (unpriced := _unpriced(distance, blur, growth, room_x)) * unit_y

    size = cones.largest(y)
    outside, growth = cones.shortfall(y, dual=True), _growth(cones, y, room_y, dual=True)
    dual_feasibility = max(growth, 1) * outside / np.maximum(size, unit_y)
    terms = np.abs(c) + abs_P @ np.abs(x) + abs_A.T @ np.abs(y)
    # Beside a large variable, a small coefficient still matters.
    floor = unit_y * unit_x / np.maximum(np.abs(x), unit_x) * np.where(c == 0, 1.0, _OWN_COLUMN)
    terms_that_count = np.clip(terms, floor, room_y * np.maximum(np.abs(c), 1))
    stationarity = max(growth, 1) * np.abs(Px + c + pull) / terms_that_count
    blur = 4 * EPS * terms
    imbalance = np.abs(Pw + c + pull) + blur
    below = imbalance @ np.abs(w) + _unpriced(imbalance, blur, growth, room_y) * unit_x
    below += outside @ np.abs(cones.total(cones.interior * slack))

    scale = unit_x * unit_y
    objective_terms = max(abs(c @ x), x @ Px, abs(b @ y), scale)
    complementarity = np.abs(cones.total(y * slack)) / objective_terms
    rounding = 4 * EPS * (np.abs(c) @ np.abs(x) + np.abs(b) @ np.abs(y) + abs(program.offset))
    lower, upper = dual - _SAFETY * below - rounding, primal + _SAFETY * above + rounding
    if program.constant:
        lower, upper = 0.0, 0.0 if unpriced <= _FAR else math.inf
    elif not max((imbalance / terms_that_count).max(), dual_feasibility.max(initial=0)) <= _FAR:
        lower = -math.inf
    if not primal_feasibility.max(initial=0) <= _FAR:
        upper = math.inf
    lower, upper = sorted((lower + program.offset, upper + program.offset))
    return Residuals(
        primal_feasibility, dual_feasibility, complementarity, stationarity, lower, upper, scale
    )


def typical_sizes(program: Program, x: Array, y: Array) -> tuple[float, float]:
    """The `typical_size` of x and of y."""
    abs_P, abs_A = program.magnitudes
    unit_x = typical_size(x, np.abs(program.b), abs_A.sum(axis=1))
    slope = np.abs(program.c) + unit_x * abs_P.diagonal()
    return unit_x, typical_size(y, slope, abs_A.sum(axis=0))


def _unpriced(residual: Array, blur: Array, growth: float, room: float) -> float:
    """What the worst residual could cost at a typical price, whatever its own multiplier is."""
    worst = growth * residual.max(initial=0)
    if worst > (_DEGENERATE if growth > 1 else _SUSPECT):
        return math.sqrt(worst * room)
    if growth <= 1:
        return float((residual - 2 * blur).max(initial=0))
    # Rounding in the large entries themselves keeps a point that runs off to infinity from passing.
    return worst + EPS * _ROOM * growth**2


def _growth(cones: Cones, values: Array, room: float, dual: bool) -> float:
    """How many times `room` the values on the boundary of a curved cone are; 0 if far below it."""
    size = cones.largest(values) * cones.curved
    if (large := size > room / 10).any():
        large &= cones.shortfall(values - cones.along(1e-2 + 1e-9 * size), dual) > 0
    return float(size[large].max(initial=0) / room)
