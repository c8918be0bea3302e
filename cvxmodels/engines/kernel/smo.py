"""Working-set SMO for a `BoxQP`, with no n×n matrix.

A round optimizes a thousand variables and updates the gradient by the kernel columns of those
that moved. Variables that rest firmly at a bound are set aside, recursively. Columns are float32;
the gradient is recomputed in float64 on the rows near the margin whenever the drift could matter.
When SMO has spent what an interior-point solve of the free variables would cost, it buys one.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.gram import Gram, expand
from cvxmodels.data.threads import Team
from cvxmodels.engines.kernel.cached import CachedColumns
from cvxmodels.engines.kernel.fused import fused_columns
from cvxmodels.engines.kernel.interior import interior_point
from cvxmodels.engines.kernel.lanes import WIDTH
from cvxmodels.engines.kernel.problem import BoxQP, Iterate
from cvxmodels.engines.kernel.steps import pair_steps
from cvxmodels.engines.kernel.survey import Survey, survey
from cvxmodels.engines.kernel.systems import KernelForm, box_system

P = {
    "q": 1024,
    "qmin": 256,
    "qn": 6,
    "qf": 3,
    "red": 0.2,
    "margin": 0.5,
    "share": 0.6,
    "back": 30,
    "keep": 0.5,
    "lim": 100,
    "buy": 1,
    "again": 0.7,
    "mult": 2,
}
S = {}
_PATIENCE = 16


class Columns(Protocol):
    """The kernel on some rows of the data."""

    @property
    def rough(self) -> bool:
        """Whether the entries are float32."""

    def restricted(self, keep: Array) -> Columns:
        """The same on fewer rows."""

    def square(self, chosen: Array, size: int) -> Array:
        """K[chosen][:, chosen] over K's largest entry, in the corner of a size×size matrix."""

    def product(self, chosen: Array, weights: Array) -> Array:
        """K[:, chosen] @ weights."""


class _Part(NamedTuple):
    """The variables at `places` of the whole program, with the others held."""

    qp: BoxQP
    columns: Columns
    places: Array
    beta: Array
    gradient: Array

    def restricted(self, keep: Array) -> _Part:
        qp, columns = self.qp.restricted(keep, self.beta), self.columns.restricted(keep)
        return _Part(qp, columns, self.places[keep], self.beta[keep], self.gradient[keep])

    def survey(self) -> Survey:
        return survey(self.qp, self.beta, self.gradient)

    def move(self, chosen: Array, values: Array) -> bool:
        """Give these variables new values. Returns whether any changed."""
        change = values - self.beta[chosen]
        if len(moved := np.flatnonzero(change)):
            self.gradient[:] += self.columns.product(chosen[moved], change[moved])
            self.beta[chosen] = values
            S["f32"] = S.get("f32", 0) + len(moved) * len(self.beta) / 1e6
        return len(moved) > 0


def smo(
    qp: BoxQP, gram: Gram, rows: Array, start: Array, memory: float, job: Job
) -> Iterator[Iterate]:
    """Ever better points, from a feasible `start`. The variables belong to `rows` of `gram`."""
    with Team() as team:
        yield from _Search(qp, gram, rows, start, memory, job, team).run()


def _price(order: int) -> float:
    """The work of an interior-point solve, in nominal nanoseconds."""
    return 20 * (2e5 + 3 * order**2 + 0.005 * order**3)


class _Search:
    def __init__(
        self, qp: BoxQP, gram: Gram, rows: Array, start: Array, memory: float, job: Job, team: Team
    ) -> None:
        self.qp, self.gram, self.rows, self.memory = qp, gram, rows, memory
        self.job, self.team, self.goal = job, team, 0.5 * job.tol
        self.scale = float(gram.diagonal[rows].max()) or 1.0
        # The newest point, its objective, and the point at which the gradient was last exact.
        self.beta, self.value, self.anchor = start.copy(), 0.0, np.zeros(qp.n)
        self.noise = 3e-7  # of the gradient, for each unit that β moves
        self.rent = 0.0  # SMO's work since the last interior-point round, in nominal nanoseconds
        self.patience = _PATIENCE  # rounds left before the gradient is checked

    def run(self) -> Iterator[Iterate]:
        qp, everything = self.qp, np.arange(self.qp.n)
        whole = _Part(qp, self._rough_columns(), everything, np.zeros(qp.n), -qp.target)
        whole.move(everything, self.beta)
        best, failures, offers = math.inf, 0, 0
        while failures < 4 and offers < 5:
            self.value, self.patience = qp.value(whole.beta, whole.gradient), _PATIENCE
            yield from self._descend(whole, 0.0)
            if self.job.expired():
                break
            self._correct(whole)
            S["outer"] = S.get("outer", 0) + 1
            if (gap := self._relative_gap(whole)) <= 1.5 * self.goal:
                yield Iterate(self.beta.copy())
                self._refresh(whole, everything)
                if (gap := self._relative_gap(whole)) <= 2 * self.goal:
                    self.goal = min(gap, self.goal) / 10
                best, offers = math.inf, offers + 1
            best, failures = (gap, 0) if gap < best / 2 else (best, failures + 1)
            if failures == 2 and whole.columns.rough:
                whole, failures = whole._replace(columns=self._cached(np.float64)), 0
                self.noise = 1e-15
                S["dbl"] = 1
                self._refresh(whole, everything)
        yield Iterate(self.beta)

    def _descend(self, part: _Part, enough: float) -> Iterator[Iterate]:
        """Improve `part` until its violation is `enough`, or the goal or the drift is reached."""
        qp, chosen = part.qp, np.empty(0, np.intp)
        while self.patience and not self.job.expired():
            state = part.survey()
            floor, wanted = max(enough, 0.3 * self._drift()), self.goal * abs(self.value)
            if qp.n == self.qp.n:
                qp.report(self.job, self.value, state.gap)
            if not (state.violation > floor and state.gap > wanted):
                return
            width = (
                int(min(P["q"], max(P["qmin"], qp.n / P["qn"], P["qf"] * state.free)))
                // WIDTH
                * WIDTH
            )
            near = state.near(P["margin"] * state.violation)
            if qp.n >= width and len(near) <= P["share"] * qp.n:
                inner = part.restricted(near)
                yield from self._descend(inner, max(enough, state.violation / P["back"]))
                if self.job.expired() or part.move(near, inner.beta):
                    chosen = chosen[:0]
                    continue
            size = min(qp.n, max(500, int(P["mult"] * state.free)))
            if size <= self._most_dense() and self.rent > P["buy"] * _price(size):
                chosen = state.working_set(np.flatnonzero(qp.free(part.beta)), size)
                values = yield from self._interior_round(part, chosen)
                self._accept(part, chosen, values, state.level)
                # What needed one such round is likely to need another.
                self.rent = P["again"] * P["buy"] * _price(size)
                self.patience = 0 if part.columns.rough else self.patience // 2
            else:
                kept = chosen[qp.free(part.beta)[chosen]][: int(width * P["keep"])]
                chosen = state.working_set(kept, width - 1)
                share = P["red"] if len(chosen) < qp.n else 1e-3
                goal = max(0.9 * floor, state.violation_for(wanted / 2), share * state.violation)
                self._accept(part, chosen, self._smo_round(part, chosen, state, goal), state.level)

    def _most_dense(self) -> float:
        return min(4000, math.sqrt(self.memory / 40))

    def _smo_round(self, part: _Part, chosen: Array, state: Survey, goal: float) -> Array:
        qp, m = part.qp, len(chosen)
        size = (m // WIDTH + 1) * WIDTH
        K = part.columns.square(chosen, size)
        # A power of two, so that a variable that reaches a bound is exactly there in both units.
        unit = 2.0 ** round(math.log2(state.violation / self.scale))
        slope = unit * self.scale
        gradient, box = np.zeros(size, K.dtype), np.zeros((3, size))
        gradient[:m] = (part.gradient[chosen] - state.level) / slope
        box[:, :m] = part.beta[chosen], qp.lower[chosen], qp.upper[chosen]
        if qp.ridge:  # The bias joins as one more variable, orthogonal to the rest and unbounded.
            K[:, m], K[m, m] = 0, 1 / (qp.ridge * self.scale)
            box[:, m] = state.level * qp.ridge, -np.inf, np.inf
        box /= unit
        steps = pair_steps(K, gradient, *box, qp.epsilon / slope, goal / slope, P["lim"] * size)
        self.rent += steps * (60 + 0.2 * size) + 0.4 * size**2 + 1e5
        S["steps"] = S.get("steps", 0) + steps
        S["rounds"] = S.get("rounds", 0) + 1
        return box[0, :m] * unit

    def _interior_round(self, part: _Part, chosen: Array) -> Generator[Iterate, None, Array]:
        places = part.places[chosen]
        S["ipm"] = S.get("ipm", 0) + 1
        S["m"] = len(chosen)
        held = self.beta.copy()
        held[places] = 0
        qp = self.qp.restricted(places, held, self.qp.target[places] - self._exact(places, held))
        K = self.gram.block(self.rows[places], self.rows[places])
        system = box_system(
            qp, KernelForm(K, qp.total, qp.ridge), 0.0 if qp.hard else abs(self.value)
        )
        old = part.beta[chosen]
        for point in interior_point(system, self.goal, self.job):
            if not point.ray:
                new = qp.feasible(point.beta)
                better = qp.value(new, K @ new - qp.target) < qp.value(old, K @ old - qp.target)
                return new if better and not self.job.expired() else old
            ray = np.zeros(self.qp.n)
            ray[places] = point.beta
            yield Iterate(ray, ray=True)
        return old

    def _accept(self, part: _Part, chosen: Array, values: Array, level: float) -> None:
        qp, old, before = part.qp, part.beta[chosen], part.gradient[chosen]
        part.move(chosen, values)
        self.beta[part.places[chosen]], change = values, values - old
        gain = change @ (before + part.gradient[chosen] - 2 * level) / 2
        gain += qp.epsilon * (np.abs(values) - np.abs(old)).sum()
        if qp.ridge:
            gain += change.sum() ** 2 / (2 * qp.ridge)
        self.value += gain
        self.patience -= not gain < -1e-22 * abs(self.value)

    def _rough_columns(self) -> Columns:
        if fused := fused_columns(self.gram.kernel, self.gram.X, self.scale, self.team):
            return fused.restricted(self.rows)
        return self._cached(np.float32 if 1e-20 < self.scale < 1e20 else np.float64)

    def _cached(self, dtype: type) -> CachedColumns:
        return CachedColumns(self.gram.blocks, self.scale, self.rows, dtype, self.memory, self.team)

    def _relative_gap(self, whole: _Part) -> float:
        return whole.survey().gap / (abs(self.qp.value(whole.beta, whole.gradient)) or 1e-300)

    def _drift(self) -> float:
        """The likely error of the gradient."""
        change = self.beta - self.anchor
        moved, size = math.sqrt(change @ change), math.sqrt(self.beta @ self.beta)
        return self.scale * (self.noise * moved + 1e-15 * size)

    def _correct(self, whole: _Part) -> None:
        """Measure the drift on a sample of rows, and if it matters, remove it near the margin."""
        state, moved = whole.survey(), np.linalg.norm(self.beta - self.anchor)
        if not (moved and self._drift() > 0.01 * state.violation):
            return
        near = state.near(state.violation)
        sample = near[:: 1 + len(near) // 64]
        exact = self._exact(sample, self.beta) - self.qp.target[sample]
        error = np.abs(exact - whole.gradient[sample]).max(initial=0)
        self.noise = min(error / (self.scale * moved), 1e-4 if whole.columns.rough else 1e-15)
        if error > 0.1 * state.violation:
            self._refresh(whole, state.near(2 * state.violation + 30 * error))

    def _refresh(self, whole: _Part, places: Array) -> None:
        whole.gradient[places] = self._exact(places, self.beta) - self.qp.target[places]
        self.anchor = self.beta.copy()

    def _exact(self, places: Array, beta: Array) -> Array:
        """K[places] @ beta in float64."""
        blocks, used = self.gram.blocks, np.flatnonzero(beta)
        rows, columns = blocks.rows[self.rows[places]], blocks.rows[self.rows[used]]
        S["f64"] = S.get("f64", 0) + len(places) * len(used) / 1e6
        return expand(blocks, rows, columns, beta[used], self.team)
