"""Some of the variables of a `BoxQP`, with their gradient and their kernel columns, for SMO."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from cvxmodels.kernel.engines.box_qp import BoxQP
from cvxmodels.kernel.engines.fused import FEW_ROWS, WIDTH
from cvxmodels.kernel.engines.smo_steps import pair_steps
from cvxmodels.kernel.engines.violation import Violation, violation_of
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.simd import aligned

# A round's steps times its variables. Nothing can interrupt a round, and this many take 0.3 s.
_ROUND_WORK = 400_000_000


class Columns(Protocol):
    """The kernel on some rows of the data."""

    @property
    def is_float32(self) -> bool:
        """Whether the entries are float32."""

    @property
    def scale(self) -> float:
        """The largest entry."""

    def restricted(self, keep: Array) -> Columns:
        """The same on fewer rows."""

    def square(self, chosen: Array, out: Array) -> None:
        """Put K[chosen][:, chosen] / scale in the corner of `out`."""

    def product(self, rows: Array | slice, chosen: Array, weights: Array) -> Array:
        """K[rows][:, chosen] @ weights."""


class Workspace:
    """Room for a working set's matrix. Fresh memory would cost as much as filling it."""

    _buffer: Array = np.empty(0)

    def square(self, order: int, dtype: type) -> Array:
        if len(self._buffer.view(dtype)) < order**2:
            self._buffer = aligned((order**2,), dtype)
        return self._buffer.view(dtype)[: order**2].reshape(order, order)


class Subproblem(NamedTuple):
    """The variables at `places` of the whole program, with the others held."""

    qp: BoxQP
    columns: Columns
    places: Array
    beta: Array
    gradient: Array

    def restricted(self, keep: Array) -> Subproblem:
        qp, columns = self.qp.restricted(keep, self.beta), self.columns.restricted(keep)
        return Subproblem(qp, columns, self.places[keep], self.beta[keep], self.gradient[keep])

    def violation(self) -> Violation:
        return violation_of(self.qp, self.beta, self.gradient)

    def move(self, chosen: Array, values: Array, rows: Array | slice = slice(None)) -> None:
        """Give these variables new values, and update the gradient in `rows`."""
        change = values - self.beta[chosen]
        if len(moved := change.nonzero()[0]) and self.gradient[rows].size:
            self.gradient[rows] += self.columns.product(rows, chosen[moved], change[moved])
        self.beta[chosen] = values

    def adopt(self, chosen: Array, values: Array, gradient: Array, rows: Array) -> None:
        """`move`, where SMO has already updated the gradient of the chosen variables.

        Of the other entries, those of the mask `rows` are updated.
        """
        if len(chosen) < FEW_ROWS * self.qp.n and rows.all():
            return self.move(chosen, values)
        rows = rows.copy()
        rows[chosen], self.gradient[chosen] = False, gradient
        return self.move(chosen, values, rows.nonzero()[0])

    def within_reach(self, keep: Array, inner: Subproblem, violation: Violation) -> Array:
        """A mask of the variables whose gradient matters after the moves of `restricted(keep)`.

        A change d moves no entry of the gradient by more than √(Kᵢᵢ dᵀKd), by the Cauchy-Schwarz
        inequality. So a variable at 0 that is twice as far from the margin stays there. If later
        moves make its old entry matter, the certificate fails and the gradient is recomputed.
        """
        energy = (inner.beta - self.beta[keep]) @ (inner.gradient - self.gradient[keep])
        reach, rows = math.sqrt(self.columns.scale * abs(energy)), self.beta != 0
        rows[violation.near(violation.size + 2 * reach)] = True
        return rows

    def optimized(
        self, chosen: Array, violation: Violation, goal: float, workspace: Workspace
    ) -> tuple[Array, Array, int]:
        """The values, their gradient and the steps after SMO has aimed at the violation `goal`."""
        order, m = chosen.argsort(), len(chosen)  # Memory is read faster in order.
        chosen, (values, gradient), size = chosen[order], np.empty((2, m)), padded_size(m)
        K = workspace.square(size, np.float32 if self.columns.is_float32 else np.float64)
        self.columns.square(chosen, K)
        K[m:] = K[:, m:] = 0
        limit = min(25 * size, _ROUND_WORK // size)
        values[order], gradient[order], steps = self.stepped(chosen, K, violation, goal, limit)
        return values, gradient, steps

    def stepped(
        self,
        chosen: Array,
        K: Array,
        violation: Violation,
        goal: float,
        limit: int,
        source: Any = None,
    ) -> tuple[Array, Array, int]:
        """The values, their gradient and the steps after SMO on K, as `Columns.square` gives it."""
        qp, m, scale = self.qp, len(chosen), self.columns.scale
        # A power of two, so that a variable that reaches a bound is exactly there in both units.
        unit = 2.0 ** round(math.log2(violation.size / scale))
        slope = unit * scale
        table, box = np.zeros((4, len(K)), K.dtype), np.zeros((4, len(K)))
        box[:3, :m] = self.beta[chosen], qp.lower[chosen], qp.upper[chosen]
        box[3, :m] = (self.gradient[chosen] - violation.level) / scale
        if qp.ridge:  # The bias joins as one more variable, orthogonal to the rest and unbounded.
            K[:, m], K[m, m] = 0, 1 / (qp.ridge * scale)
            box[:3, m] = violation.level * qp.ridge, -np.inf, np.inf
        box /= unit
        steps = pair_steps(K, table, box, qp.epsilon / slope, goal / slope, limit, source)
        return box[0, :m] * unit, self.gradient[chosen] + table[0, :m].astype(float) * slope, steps


def padded_size(count: int) -> int:
    """The order of a matrix whose rows are whole SIMD vectors, with a place for the bias."""
    return (count // WIDTH + 1) * WIDTH
