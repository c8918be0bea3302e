"""The Lagrange dual function of any CVXPY problem that is convex or quadratic."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.conic.data.layout import Layout
from cvxmodels.conic.theory.dual_function import CANCELS, DualFunction
from cvxmodels.conic.user_points import NamedPoint, validated
from cvxmodels.core.job import new_job
from cvxmodels.core.model import Model
from cvxmodels.core.solving import best_effort
from cvxmodels.nonconvex.data.expansion import rational
from cvxmodels.nonconvex.data.lifting import quadratic_forms
from cvxmodels.nonconvex.reading import read
from cvxmodels.nonconvex.relaxations import polynomials
from cvxmodels.nonconvex.solution import proved_bound
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.definite import is_semidefinite
from cvxmodels.numerics.verified.rounding import EPS, UNDERFLOW


class QuadraticDualFunction(DualFunction):
    """The same for a quadratic problem that is not convex. It is concave all the same.

    A boolean x stays boolean in the infimum, unless the multiplier "x.boolean" of x² - x = 0 is
    given. Other integers are continuous there.

    Each finite value is a proved bound on the problem's optimum. Where L is bounded below only if
    it cancels to seven digits, the bounds that the constraints put on x pay for the rest.
    """

    def __init__(
        self, problem: cp.Problem, *, solver: str | None = None, tol: float = 1e-6
    ) -> None:
        self._stated = polynomials(problem, "The dual function of a problem that is not convex")
        self._stated.require_quadratic("The dual function of a problem that is not convex")
        self._names = Layout.plain(*(relation.slot for relation in self._stated.relations))
        self._reach = np.append(1.0, np.abs(self._stated.as_problem().program.box).max(axis=0))
        self._job = new_job(solver=solver, tol=tol)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._names.numbers)

    @np.errstate(all="ignore")
    def __call__(
        self, multipliers: Mapping[Any, ArrayLike] | None = None, /, **by_label: ArrayLike
    ) -> float:
        stated, sense = self._stated, -1 if self._stated.maximizes else 1
        if isinstance(multipliers, NamedPoint):  # A relaxation has further entries of its own.
            multipliers = {name: multipliers[name] for name in self.labels if name in multipliers}
        given = validated("multipliers", self._names, {} if multipliers is None else multipliers)
        given |= validated("multipliers", self._names, by_label)
        parts, weights, kept = [stated.objective], [1.0], []
        for relation in stated.relations:
            if (y := given.get(relation.slot.name)) is not None:
                if not relation.equality and (y < -CANCELS * abs(y).max(initial=0)).any():
                    return -sense * math.inf
                parts += list(relation.sides.flat)
                weights += (y if relation.equality else np.maximum(y, 0)).ravel().tolist()
            elif relation.slot.implied:
                kept.append(relation)
        lagrangian = sum(p * rational(w) for p, w in zip(parts, weights, strict=True))
        if not kept:
            shape = (len(stated.unknowns) + 1,) * 2
            M = quadratic_forms([lagrangian], shape[0]).toarray().reshape(shape)
            sizes = (abs(quadratic_forms(parts, shape[0])) @ np.abs(weights)).reshape(shape)
            if (estimate := _infimum(M, sizes)) == -math.inf:
                return -sense * math.inf
            if (bound := _proved(M, sizes, estimate, self._reach)) > -math.inf:
                return sense * bound
        inner = dataclasses.replace(
            stated, objective=lagrangian, relations=kept, maximizes=False, text=""
        )
        found = best_effort(inner.as_problem(), self._job.inner(), progress=False)
        return sense * proved_bound(found)


def _proved(M: Array, sizes: Array, estimate: float, reach: Array) -> float:
    """A lower bound near the estimate γ on zᵀMz, for z = (1, x) with |z| ≤ `reach`.

    If M + diag(d) - γe₀e₀ᵀ ⪰ 0 and d ≥ 0, then zᵀMz ≥ γ - Σ dᵢ·reachᵢ². First d is 0 but for d₀,
    which gives the infimum over all x. M was rounded once and halved, and may be singular.
    """
    used = sizes.any(axis=1) | (first := np.arange(len(M)) == 0)
    M, sizes, first, reach = M[used][:, used], sizes[used][:, used], first[used], reach[used]
    matrix = Ball(M, EPS * abs(M) + 2 * UNDERFLOW) - np.diag(first * estimate)
    best = -math.inf
    for r in (first * 1.0, np.where(np.isfinite(reach), reach, 0.0)):
        unit = np.divide(sizes @ r + first * abs(estimate), r, where=r > 0, out=0 * r)
        for d in 4.0 ** np.arange(-26, -9)[:, None] * unit:  # from one rounding to `CANCELS`
            if is_semidefinite(matrix + np.diag(d)):
                best = max(best, float((estimate - (Ball(d) * r * r).sum()).lower))
                break
    return best


def _infimum(M: Array, sizes: Array) -> float:
    """An estimate for (1, x)ᵀM(1, x), where `sizes` are those of the terms that M sums."""
    largest = sizes[1:, 1:].max(axis=1)
    scale = 1 / np.sqrt(np.where(largest > 0, largest, 1))
    curvatures, axes = np.linalg.eigh(M[1:, 1:] * scale * scale[:, None])
    slopes, slope_sizes = (M[0, 1:] * scale) @ axes, (sizes[0, 1:] * scale) @ abs(axes)
    counts = (curvatures > CANCELS) | (abs(slopes) > CANCELS * slope_sizes)
    rounding = len(M) * EPS
    if curvatures[0] < -CANCELS or (curvatures[counts] <= rounding).any():
        return -math.inf
    return float(M[0, 0] - (slopes[counts] ** 2 / curvatures[counts]).sum())


def dual_function(
    problem: cp.Problem | Model, *, solver: str | None = None, tol: float = 1e-6
) -> DualFunction:
    """The dual function of a model, or of a `cvxpy.Problem` that is convex or quadratic.

    See `DualFunction` and `QuadraticDualFunction`.
    """
    if isinstance(problem, cp.Problem):
        if not isinstance(model := read(problem), Model):
            return QuadraticDualFunction(problem, solver=solver, tol=tol)
        problem = model
    return DualFunction(problem, solver=solver, tol=tol)
