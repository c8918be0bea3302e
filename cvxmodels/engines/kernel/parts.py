"""Some of the variables of a `BoxQP`, with their gradient and their kernel columns."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from cvxmodels.data.arrays import Array
from cvxmodels.engines.kernel.lanes import WIDTH
from cvxmodels.engines.kernel.problem import BoxQP
from cvxmodels.engines.kernel.steps import pair_steps
from cvxmodels.engines.kernel.survey import Survey, survey


class Columns(Protocol):
    """The kernel on some rows of the data."""

    @property
    def rough(self) -> bool:
        """Whether the entries are float32."""

    @property
    def scale(self) -> float:
        """The largest entry."""

    def restricted(self, keep: Array) -> Columns:
        """The same on fewer rows."""

    def square(self, chosen: Array, size: int) -> Array:
        """K[chosen][:, chosen] / scale, in the corner of a size×size matrix of finite numbers."""

    def product(self, chosen: Array, weights: Array) -> Array:
        """K[:, chosen] @ weights."""


class Part(NamedTuple):
    """The variables at `places` of the whole program, with the others held."""

    qp: BoxQP
    columns: Columns
    places: Array
    beta: Array
    gradient: Array

    def restricted(self, keep: Array) -> Part:
        qp, columns = self.qp.restricted(keep, self.beta), self.columns.restricted(keep)
        return Part(qp, columns, self.places[keep], self.beta[keep], self.gradient[keep])

    def survey(self) -> Survey:
        return survey(self.qp, self.beta, self.gradient)

    def move(self, chosen: Array, values: Array) -> bool:
        """Give these variables new values. Returns whether any changed."""
        change = values - self.beta[chosen]
        if len(moved := change.nonzero()[0]):
            np.add(self.gradient, self.columns.product(chosen[moved], change[moved]), self.gradient)
            self.beta[chosen] = values
        return len(moved) > 0

    def optimized(self, chosen: Array, state: Survey, goal: float) -> tuple[Array, int]:
        """The values that SMO reaches when it aims at the violation `goal`, and its steps."""
        qp, m, scale = self.qp, len(chosen), self.columns.scale
        order = chosen.argsort()  # Memory is read faster in order.
        chosen, values = chosen[order], np.empty(m)
        size = (m // WIDTH + 1) * WIDTH
        K = self.columns.square(chosen, size)
        # A power of two, so that a variable that reaches a bound is exactly there in both units.
        unit = 2.0 ** round(math.log2(state.violation / scale))
        slope = unit * scale
        gradient, box = np.zeros(size, K.dtype), np.zeros((3, size))
        gradient[:m] = (self.gradient[chosen] - state.level) / slope
        box[:, :m] = self.beta[chosen], qp.lower[chosen], qp.upper[chosen]
        if qp.ridge:  # The bias joins as one more variable, orthogonal to the rest and unbounded.
            K[:, m], K[m, m] = 0, 1 / (qp.ridge * scale)
            box[:, m] = state.level * qp.ridge, -np.inf, np.inf
        box /= unit
        steps = pair_steps(K, gradient, *box, qp.epsilon / slope, goal / slope, 100 * size)
        values[order] = box[0, :m] * unit
        return values, steps
