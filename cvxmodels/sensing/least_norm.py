"""The least-norm solution of a linear system."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.core.kkt import Condition
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Formula
from cvxmodels.sensing.base import SensingModel, real_inner
from cvxmodels.sensing.certificate import completion, conditions, intervals, products
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.data.operators import LinearMap
from cvxmodels.sensing.data.system import norm


@dataclass(frozen=True, eq=False, repr=False)
class LeastNorm(SensingModel):
    """The shortest vector that explains the measurements. It is almost never sparse.

    primal   minimize  xᵀx   subject to  Ax = b
    dual     maximize  -¼‖Aᵀν‖² - bᵀν

    At the optimum, x = -½Aᵀν = A⁺b.
    """

    if TYPE_CHECKING:

        def __init__(self, A: LinearMap, b: ArrayLike) -> None: ...

    constraint_texts: ClassVar[Mapping[str, str]] = {"nu": "Ax = b"}
    norm_order = 2

    def primal(self) -> cp.Problem:
        A, b = self.matrix, self.b
        x = cp.Variable(A.shape[1], name="x", complex=self.is_complex)
        return cp.Problem(cp.Minimize(cp.sum_squares(x)), [(A @ x - b == 0).set_label("nu")])

    def dual(self) -> cp.Problem:
        A, b = self.matrix, self.b
        nu = cp.Variable(len(b), name="nu", complex=self.is_complex)
        return cp.Problem(cp.Maximize(-cp.sum_squares(A.conj().T @ nu) / 4 - real_inner(b, nu)))

    def formulas(self) -> tuple[Formula, Formula]:
        dual = Formula(r"-\tfrac14 \|A^\top \nu\|_2^2 - b^\top \nu")
        return Formula(r"x^\top x", ["Ax = b"]), dual

    @np.errstate(all="ignore")
    def prove(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> Certificate:
        effort = Effort.of(tol, seconds, "x" in primal)
        x, nu = completion.least_norm(self.system, *self.given(primal, dual), effort)
        return intervals.least_norm(self._feasibility, x, nu, effort)

    @np.errstate(all="ignore")
    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        system, effort = self.system, Effort.of(1e-6, math.inf)
        x, nu = completion.least_norm(system, *self.given(primal, dual), effort)
        g = products.correlations(system, nu)
        found = conditions.least_norm(system, x, system.residual(x), g)
        if repaired := self._feasibility.bound(x, effort):
            change, distance = abs(norm(x) - norm(repaired.x)), norm(x - repaired.x)
            found += conditions.repair_cost(change, repaired.bound, distance)
        return found

    def _in_units(self, a: float, beta: float) -> tuple[dict[str, float], float]:
        return {}, beta / a**2

    def _cones(self) -> frozenset[str]:
        return frozenset({"quadratic"})
