"""Both bounds for a noise level σ that is at least ‖b‖, or nearly.

There the usual objectives cancel to nothing. These forms hold the one difference e = ‖b‖² - σ²,
which is computed exactly. If e ≤ 0, the answer is x = 0. Otherwise:

- x = sd is feasible if e - 2s Re bᴴAd + s²‖Ad‖² ≤ 0, since that is ‖Ax - b‖² - σ².
- ν = -tc has the dual value t‖c‖(‖c‖ - σ), where c is b less its projection p on some free columns.
  That exceeds t(e - ‖p‖²)/2 if this is positive.

With d along the group that correlates most with b, the two agree to first order in e.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.numerics.verified.rounding import round_down, round_up
from cvxmodels.sensing.certificate import bounds, multipliers, products, repair
from cvxmodels.sensing.data.system import NEARLY_ALL_NOISE, System

_WIDEST = Fraction(1, 10**6)  # The default tol. Past this gap, the general proof is left to try.
_ROOM = Fraction(1, 2**44)  # by which the step is lengthened, so that x stays feasible once rounded


class Bracket(NamedTuple):
    """Bounds on the optimum, their witnesses rounded, and g = Aᴴν."""

    lower: float
    upper: float
    x: Array
    nu: Array
    g: Ball


def bracket(system: System) -> Bracket | None:
    """None if ‖b‖ is plainly above σ, or if the first order does not decide the optimum."""
    size = norm(system.b)
    if size.lower > system.sigma * (1 + NEARLY_ALL_NOISE):
        return None
    if size.upper > system.sigma:
        squares = sum(Fraction(entry) ** 2 for entry in system.b.view(float).tolist())
        if (e := squares - Fraction(system.sigma) ** 2) > 0:
            return _first_step(system, e)
    return Bracket(0.0, 0.0, system.zeros(), np.zeros_like(system.b), Ball(system.zeros()))


def _first_step(system: System, e: Fraction) -> Bracket | None:
    groups, g = system.regularizer, products.correlations(system, -system.b)
    if not 0 < (t := 1 / np.abs(groups.unweighted(g.mid)).max()) < math.inf:
        return None
    d = repair.steepest_group(system, (g := g * t).mid)
    d = np.maximum(d, 0) if system.nonneg else d
    held, projection = g, 0.0
    if system.has_entries and len(free := np.flatnonzero(bounds.dual_norm(system, g) == math.inf)):
        held, projection = multipliers.projected(system, g, free, system.adjoint_rows(free))
    ends = (
        (-g * d.conj()).real.sum().lower,
        products.residual(system, d, np.zeros_like(system.b)).length.upper,
        bounds.primal_norm(groups, Ball(d)),
        bounds.dual_norm(system, held).max(),
    )
    if not (all(0 < end < math.inf for end in ends) and projection < math.inf):
        return None
    slope, length, cost, peak = map(Fraction, ends)
    slope /= Fraction(t)
    s = e / (2 * slope) * (1 + _ROOM + e * (length / slope) ** 2)
    lower = (e - (Fraction(projection) / Fraction(t)) ** 2) * Fraction(t) / peak / 2
    upper = s * cost
    if e - 2 * s * slope + (s * length) ** 2 > 0 or upper - lower > _WIDEST * upper:
        return None
    x, shrink = round_up(s) * d, 1 / float(peak)
    return Bracket(round_down(lower), round_up(upper), x, -t * shrink * system.b, g * shrink)
