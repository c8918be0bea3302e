"""Support vector regression (Vapnik, The Nature of Statistical Learning Theory, 1995)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Formula, Scaled
from cvxmodels.core.route import Route
from cvxmodels.core.validation import number, vector
from cvxmodels.kernel.base.machine import KernelMachine
from cvxmodels.kernel.base.scaling import ScaledRows
from cvxmodels.kernel.certificate import tube
from cvxmodels.kernel.certificate.programs import TubeProgram
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.labels import sample_weights
from cvxmodels.kernel.data.names import Names
from cvxmodels.kernel.kernels import LINEAR, Kernel, KernelLike, Rows
from cvxmodels.kernel.solutions.predictors import KernelSolution
from cvxmodels.numerics.arrays import Array, Matrix


class RegressionSolution(KernelSolution):
    """A solved regression."""

    problem: SVR

    def predict(self, X: Rows) -> Array:
        return self._scores(X)

    @property
    def _unit(self) -> float:
        y = self.problem.y[self.problem.costs > 0]
        return float(np.abs(y - np.median(y)).mean()) or 1.0


@dataclass(frozen=True, eq=False, repr=False)
class SVR(KernelMachine):
    """The flattest f(x) = w·φ(x) + b that stays within ε of y, at a cost Cᵢ for each unit beyond.

    primal   minimize  ½‖w‖² + Σ Cᵢ(ξ⁺ᵢ + ξ⁻ᵢ)   subject to  -ε - ξ⁻ ≤ y - f ≤ ε + ξ⁺,  ξ± ≥ 0
    dual     maximize  yᵀc - ε Σ(α⁺ + α⁻) - ½‖Σ cᵢφ(xᵢ)‖²   subject to  Σc = 0,  0 ≤ α±ᵢ ≤ Cᵢ

    Here c = α⁺ - α⁻, and Cᵢ is C times the row's `sample_weight`.
    """

    X: Matrix
    y: Array
    C: float = 1.0
    epsilon: float = 0.1
    kernel: Kernel = LINEAR
    sample_weight: Array | None = None
    feature_names: Names = None

    solution_type: ClassVar[type[RegressionSolution]] = RegressionSolution
    estimator = "SVR"

    if TYPE_CHECKING:  # What users may pass. The fields are what it is turned into.

        def __init__(
            self,
            X: Rows,
            y: ArrayLike,
            C: float = 1.0,
            epsilon: float = 0.1,
            kernel: KernelLike = LINEAR,
            sample_weight: ArrayLike | None = None,
            feature_names: Iterable[str] | None = None,
        ) -> None: ...

    constraint_texts: ClassVar[Mapping[str, str]] = {
        "alpha_plus": "y - f(x) <= epsilon + slack_plus",
        "alpha_minus": "f(x) - y <= epsilon + slack_minus",
        "beta_plus": "slack_plus >= 0",
        "beta_minus": "slack_minus >= 0",
    }

    def __post_init__(self) -> None:
        self._set_rows(hard_ok=False)
        y, weights = vector("y", self.y, self.n), sample_weights(self.sample_weight, self.n)
        self._set(y=y, epsilon=number("epsilon", self.epsilon, zero_ok=True), sample_weight=weights)
        self._set(_costs=Costs.of(self.C, self.n, weights))

    def primal(self) -> cp.Problem:
        w, b = cp.Variable(self.features.shape[1], name="w"), cp.Variable(name="b")
        plus, minus = (
            cp.Variable(self.n, name="slack_plus"),
            cp.Variable(self.n, name="slack_minus"),
        )
        f = self.features @ w + b
        return cp.Problem(
            cp.Minimize(cp.sum_squares(w) / 2 + self.costs @ (plus + minus)),
            [
                (self.y - f - self.epsilon - plus <= 0).set_label("alpha_plus"),
                (f - self.y - self.epsilon - minus <= 0).set_label("alpha_minus"),
                (-plus <= 0).set_label("beta_plus"),
                (-minus <= 0).set_label("beta_minus"),
            ],
        )

    def dual(self) -> cp.Problem:
        plus, minus = (
            cp.Variable(self.n, name="alpha_plus"),
            cp.Variable(self.n, name="alpha_minus"),
        )
        coef = plus - minus
        square = cp.sum_squares(self.features.T @ coef)
        return cp.Problem(
            cp.Maximize(self.y @ coef - self.epsilon * cp.sum(plus + minus) - square / 2),
            [
                (cp.sum(coef) == 0).set_label("b"),
                (plus - self.costs <= 0).set_label("slack_plus"),
                (minus - self.costs <= 0).set_label("slack_minus"),
                plus >= 0,
                minus >= 0,
            ],
        )

    def formulas(self) -> tuple[Formula, Formula]:
        return (
            Formula(
                r"\tfrac12 \|w\|^2 + \sum_i C_i (\xi_i^+ + \xi_i^-)",
                [
                    r"-\varepsilon - \xi_i^- \le y_i - w \cdot \varphi(x_i) - b"
                    r" \le \varepsilon + \xi_i^+",
                    r"\xi^\pm \ge 0",
                ],
            ),
            Formula(
                r"y^T c - \varepsilon \sum_i (\alpha_i^+ + \alpha_i^-) - \tfrac12 c^T K c",
                [r"c = \alpha^+ - \alpha^-", r"\sum_i c_i = 0", r"0 \le \alpha_i^\pm \le C_i"],
            ),
        )

    @cached_property
    def program(self) -> TubeProgram:
        return tube.program(self.y, self.epsilon, self._costs, self.gram)

    def routes(self) -> Iterable[Route]:
        from cvxmodels.kernel.routes import box_routes

        used, (y, epsilon) = self.costs > 0, tube.narrowed(self.y, self.epsilon, self.program)
        if epsilon < self.epsilon:  # That has the same solution only if f varies little.
            for route in box_routes(self, y - y[used].mean(), epsilon, trial=True):
                yield route._replace(step=", ".join(filter(None, ["narrow tube", route.step])))
        yield from box_routes(self, self.y - self.y[used].mean(), self.epsilon)

    def scaled(self) -> Scaled:
        rows = ScaledRows(self)
        least = tube.variation(self.y[rows.kept], self.epsilon, rows.features, self.costs.max())
        y, epsilon = tube.narrowed(self.y, self.epsilon, self.program, least)
        y = y[rows.kept] - np.median(y[rows.kept])
        r = float(np.abs(y).mean()) or 1.0
        # Dividing the features by s and y by r multiplies w by s/r, and C and α by s²/r.
        s = rows.unit(rows.C / r)
        C, epsilon = rows.C * s * s / r, epsilon / r
        model = SVR(rows.features / s, y / r, C, epsilon, LINEAR, rows.weights)
        return rows.scaled(model, r / s, r / (s * s))
