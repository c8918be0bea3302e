"""Which multiplier near a given ν is offered to `bounds`, for a lower bound or as a ray."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.sensing.certificate import (
    bounds,
    enclosures,
    last_digits,
    multipliers,
    repair,
    round_off,
)
from cvxmodels.sensing.certificate.feasibility import REPEATABLE
from cvxmodels.sensing.certificate.multipliers import Multiplier
from cvxmodels.sensing.data.l1_problem import L1Problem
from cvxmodels.sensing.data.least_squares import is_factorable
from cvxmodels.sensing.data.system import System


def near(system: System, rough: Multiplier, level: float, accuracy: float) -> Iterator[Multiplier]:
    """One or two multipliers near ν. The second is corrected on the columns that need it."""
    nu = rough.nu
    # An operator's columns are worth forming only for its free entries.
    limit = accuracy * level if system.has_entries else 1e300
    weights = system.regularizer.weights
    is_doubtful = rough.g.rad > (limit if weights is None else limit * weights)
    if np.count_nonzero(is_doubtful):
        is_doubtful = is_doubtful & (bounds.dual_norm(system, rough.g) > level)
    if not len(doubtful := np.flatnonzero(is_doubtful)):
        yield rough
    elif not system.has_entries:
        yield multipliers.orthogonal(system, nu, doubtful)
    else:
        yield (sharp := multipliers.sharpened(system, rough, doubtful))
        if not bounds.dual_norm(system, sharp.g)[doubtful].max() <= level * (1 + accuracy):
            target = repair.clipped(system, sharp.g.mid, level)[doubtful]
            yield from filter(None, [multipliers.corrected(system, nu, doubtful, target)])


def best_near(
    problem: L1Problem, nu: Array, move: Array | None, accuracy: float
) -> tuple[float, Array, Ball, float]:
    """The best lower bound, its ν rounded, Aᴴν to within that rounding, and the error of ‖ν‖."""
    system, rough = problem.system, multipliers.uncorrected(problem.system, nu, accuracy)
    options = near(system, rough, problem.level, accuracy)
    (lower, t), m = max(
        ((bounds.l1_lower(problem, m, move), m) for m in options), key=lambda o: o[0][0]
    )
    if not t:
        return 0.0, np.zeros_like(nu), Ball(system.zeros()), 0.0
    return lower, t * m.nu, Ball(t * m.g.mid, t * rough.g.rad), t * m.length.rad


def l1_bound(
    problem: L1Problem, nu: Array, move: Array | None, accuracy: float
) -> tuple[float, Array, Ball]:
    """The lower bound, a witness from which it can be computed again, and Aᴴν."""
    system = problem.system
    lower, repaired, g, length_error = best_near(problem, nu, move, accuracy)
    if not lower:
        return 0.0, np.zeros_like(nu), Ball(system.zeros())
    g_error = system.regularizer.unweighted(g.radii).max() / problem.level
    if max(g_error, length_error * system.b_norm / lower) <= accuracy:
        return lower, repaired, g
    # Here the rounding of the repaired ν changes its bound, so that is computed from it anew.
    again, _, second, _ = best_near(problem, repaired, move, accuracy)
    if lower > again * (1 + REPEATABLE) and round_off.is_nearly_feasible(problem, nu):
        return lower, nu, g
    return again, repaired, second


class Infeasibility:
    """The search for a ray. A contradiction in the last digits of b is not reported."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.x, self.residual = repair.closest(system)

    def ray(self, offered: Array | None = None) -> Array | None:
        """A ray, rounded, from the least-squares residual or from the one offered."""
        system = self.system
        if last_digits.move(system, self.x) is not None:
            return None
        nu = self._own_ray
        if nu is None and offered is not None and not is_factorable(system, system.n):
            nu = self._near(offered)
        return nu if nu is not None and last_digits.is_beyond(system, nu) else None

    @cached_property
    def _own_ray(self) -> Array | None:
        if (nu := self._near(self.residual)) is not None:
            return nu
        fit = enclosures.exact_fit(self.system, self.x)
        if fit is None or enclosures.by_fit(self.system, fit):
            return None
        top = max(map(abs, fit.residual))
        return np.array([float(entry / top) for entry in fit.residual]).view(self.system.dtype)

    def _near(self, start: Array) -> Array | None:
        system = self.system
        for nu in repair.rays(system, start):
            for found in near(system, multipliers.uncorrected(system, nu, 0.0), 0.0, 0.0):
                if bounds.is_ray(system, found):
                    return found.nu
            if system.is_opaque and not system.has_entries and last_digits.is_ray(system, nu):
                return nu
        return None
