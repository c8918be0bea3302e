"""Working-set SMO for a `BoxQP`, with no n×n matrix.

A round optimizes a working set and updates the gradient by the kernel columns of the variables
that moved. Those that rest firmly at a bound are set aside, recursively: this is the shrinking of
Joachims, Making large-scale SVM learning practical (1999). Columns are float32, so the gradient
drifts, and is recomputed in float64 near the margin before a point is offered.

On an ill-conditioned kernel some rounds are `NewtonRounds`. A solve on a low-rank factor of K is
tried too, once the work so far exceeds its own. Work is counted in float64 kernel entries and not
by the clock, so that the result is reproducible.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Generator, Iterator

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.kernel.data.blocks import TILE
from cvxmodels.kernel.data.column_store import ColumnStore
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.kernel.data.panels import Panels
from cvxmodels.kernel.engines.box_qp import BoxQP, Estimate
from cvxmodels.kernel.engines.cached import CachedColumns
from cvxmodels.kernel.engines.fused import FusedColumns
from cvxmodels.kernel.engines.low_rank import factor_optimum, thin_factor
from cvxmodels.kernel.engines.newton_rounds import Due, NewtonRounds
from cvxmodels.kernel.engines.rounds import LARGEST_SET, SMALLEST_SET, next_round
from cvxmodels.kernel.engines.small_smo import small_smo
from cvxmodels.kernel.engines.subproblem import Columns, Subproblem, Workspace
from cvxmodels.kernel.engines.violation import Violation
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.threads import WorkerPool

# The most terms of an inner product that is as fast to compute again as to read from a cache. It is
# empirical: see `python -m benchmarks kernel scaling`.
_MOST_FUSED_TERMS = 100
# The first and last rank of a factor of K, and its most entries, which take half a gigabyte.
_FIRST_RANK, _MOST_RANK, _MOST_ENTRIES = 300, 2400, 6e7
# With fewer rows than this, a certificate is too quick to set time aside for.
_TIMED_ROWS = 4000
# The gradient's typical error for each unit that β moves: a few roundings in float32 and float64.
_NOISE32, _NOISE64 = 3e-7, 1e-15
# Float32 is given up once that error is this many times the largest target.
_MOST_DRIFT = 1e4
# Violations as multiples of that error, all empirical: where a descent ends; where it ends in
# float32 if the goal is out of reach; and below which the goal is out of reach.
_FLOOR, _EARLY_FLOOR, _OUT_OF_REACH = 0.3, 5, 0.1
# Below this share of the violation at the start, few variables still reach or leave a bound.
_SETTLED = 1e-3
# Rounds that gain nothing before the gradient is recomputed.
_IDLE_ROUNDS = 16
# Without a time limit the method stops after this much work, plus this many passes over all of K.
_MOST_WORK, _PASSES = 4e10, 30


def smo(
    qp: BoxQP, gram: Gram, rows: Array, start: Array, memory: float, job: Job
) -> Iterator[Estimate]:
    """Ever better points, from a feasible `start`. The variables belong to `rows` of `gram`."""
    with WorkerPool() as pool:
        yield from _Decomposition(qp, gram, rows, start, memory, job, pool).run()


@dataclasses.dataclass
class _Decomposition:
    """The state of one run. `beta` is the newest point, and `value` is its objective."""

    qp: BoxQP
    gram: Gram
    rows: Array
    beta: Array
    memory: float
    job: Job
    pool: WorkerPool

    def __post_init__(self) -> None:
        n, job = self.qp.n, self.job
        self.scale, self.goal = self.gram.largest_among(self.rows), 0.5 * job.tol
        self.value, self.noise, self.idle_left = 0.0, _NOISE32, _IDLE_ROUNDS
        self.last_recomputed = np.zeros(n)  # the point at which the gradient last had no drift
        self.workspace = Workspace()
        self.work, self.newton, self.next_rank = 0.0, NewtonRounds(self.memory), _FIRST_RANK
        self.most_work = _MOST_WORK + _PASSES * n**2 if job.time_limit is None else math.inf
        self.column_seconds = self._column_seconds() if job.time_limit and n > _TIMED_ROWS else 0.0

    def run(self) -> Iterator[Estimate]:
        qp, everything, job = self.qp, np.arange(self.qp.n), self.job
        whole = Subproblem(qp, self._first_columns(), everything, np.zeros(qp.n), -qp.target)
        if self._out_of_time():  # A ball starts with 1/C support vectors, which may be too many.
            job.wind_up()
            return
        whole.move(everything, self.beta)
        if isinstance(whole.columns, FusedColumns) and qp.n < LARGEST_SET and not qp.ridge:
            self.beta, done = small_smo(whole, whole.columns, self.gram, self.goal, job)
            if done:
                yield Estimate(self.beta.copy())
            whole.move(everything, self.beta)
        self.far = 0.9 * whole.violation().size  # A larger violation is far from optimal.
        # A descent has stalled if it does not halve the gap.
        best, certified, stalls, offers = math.inf, math.inf, 0, 0
        while stalls < 4 and offers < 5:
            self.value, self.idle_left = qp.value(whole.beta, whole.gradient), _IDLE_ROUNDS
            yield from self._descend(whole, 0.0)
            if self._out_of_time():
                job.wind_up()
                break
            if self.work > self.most_work:
                break
            if whole.columns.is_float32 and self._drift() > _MOST_DRIFT * np.abs(qp.target).max():
                whole, stalls = self._in_float64(whole), 0
                continue
            if self._low_rank_is_due():
                yield from self._solve_low_rank(whole)
                continue
            self._remove_drift(whole)
            if (gap := self._relative_gap(whole)) <= 1.5 * self.goal:
                yield Estimate(self.beta.copy())
                before, certified = certified, job.latest.gap if job.latest else math.inf
                if offers >= 2 and 0.9 * before < certified < 1:
                    return  # What is left of the certificate's gap is its margin for rounding.
                self._recompute(whole, everything)
                if (gap := self._relative_gap(whole)) <= 2 * self.goal:
                    self.goal = min(gap, self.goal) / 10
                best, offers = math.inf, offers + 1
            best, stalls = (gap, 0) if gap < best / 2 else (best, stalls + 1)
            if stalls == 2 and whole.columns.is_float32:
                whole, stalls = self._in_float64(whole), 0
        yield Estimate(self.beta)

    def _descend(self, part: Subproblem, enough: float) -> Iterator[Estimate]:
        """Improve `part` until its violation is `enough`, or as small as the drift or the goal.

        It yields only the rays that an interior-point round finds.
        """
        qp, chosen = part.qp, np.empty(0, np.intp)
        columns = part.columns
        # A restriction computes its columns anew, which pays less if these are all in the cache.
        holds_all = isinstance(columns, CachedColumns) and len(columns.cache) >= qp.n
        few = qp.n * (0.2 if holds_all else 0.6)
        while self.idle_left and not (self._out_of_time() or self._low_rank_is_due()):
            violation = part.violation()
            qp.report(self.job, self.value, violation.gap)
            if not violation.gap > (wanted := self.goal * abs(self.value)):
                return
            if not violation.size > (floor := max(enough, self._floor(part, violation))):
                return
            near = violation.near(violation.size / 2)
            if qp.n >= SMALLEST_SET and len(near) <= few:
                inner = part.restricted(near)
                yield from self._descend(inner, max(enough, violation.size / 1000))
                if self._out_of_time():
                    return
                if self._charge_moves(part, near, inner.beta):
                    rows = part.within_reach(near, inner, violation)
                    part.adopt(near, inner.beta, inner.gradient, rows)
                    chosen = chosen[:0]
                    continue
            if due := self.newton.due(qp.n, violation.free):
                chosen = violation.working_set(np.flatnonzero(qp.free(part.beta)), due.order)
                values, gradient = (yield from self._newton_round(due, part, chosen)), None
            else:
                is_far = violation.size > self.far
                chosen, share = next_round(part, violation, chosen, is_far, self.memory)
                goal = max(0.9 * floor, violation.size_for(wanted / 2), share * violation.size)
                values, gradient, steps = part.optimized(chosen, violation, goal, self.workspace)
                work = steps * (60 + 0.2 * len(chosen)) + 1e5
                self.work += work
                self.newton.add_work(work, violation.size < _SETTLED * self.far)
            self._accept(part, chosen, values, gradient, violation)

    def _floor(self, part: Subproblem, violation: Violation) -> float:
        """The violation at which a descent ends, since a smaller one would be mostly drift.

        If the goal needs far less, the gradient will be recomputed, and that undoes all progress
        below the drift. The descent then ends sooner.
        """
        drift, needed = self._drift(), self._needed(violation)
        if part.columns.is_float32 and needed < _OUT_OF_REACH * drift:
            return max(_FLOOR * drift, min(_EARLY_FLOOR * drift, _SETTLED * self.far))
        return _FLOOR * drift

    def _needed(self, violation: Violation) -> float:
        """The violation at which the goal is likely to be met, if that is below the present one."""
        wanted = self.goal * abs(self.value)
        return violation.size_for(wanted) if violation.gap > wanted else violation.size

    def _newton_round(
        self, due: Due, part: Subproblem, chosen: Array
    ) -> Generator[Estimate, None, Array]:
        """The best values of the chosen variables, with the others held, in float64."""
        places, old, held = part.places[chosen], part.beta[chosen], self.beta.copy()
        held[places] = 0
        qp = self.qp.restricted(places, held, self.qp.target[places] - self._product(places, held))
        self.gram.square(self.rows[places], K := np.empty((qp.n, qp.n)), self.pool)
        estimates = self.newton.estimates(due, qp, K, old, abs(self.value), self.goal, self.job)
        for point, work in estimates:
            self.work += work
            if point is None:
                break
            if not point.ray:
                # So long a step makes a float32 gradient drift, and the descent must end.
                self.idle_left = 0 if part.columns.is_float32 else max(0, self.idle_left - 2)
                new = qp.feasible(point.beta)
                better = qp.value(new, K @ new - qp.target) < qp.value(old, K @ old - qp.target)
                return new if better and not self._out_of_time() else old
            ray = np.zeros(self.qp.n)
            ray[places] = point.beta
            yield Estimate(ray, ray=True)
        return old

    def _low_rank_is_due(self) -> bool:
        """Whether the work so far exceeds that of the next factor, or all that is allowed."""
        n, rank = self.qp.n, self.next_rank
        fits = rank <= min(_MOST_RANK, n / 2) and n * rank <= _MOST_ENTRIES
        return self.work > min(5e7 + 0.3 * n * rank**2 if fits else math.inf, self.most_work)

    def _solve_low_rank(self, whole: Subproblem) -> Iterator[Estimate]:
        """Go to the optimum for a low-rank factor of K, if that is a better point."""
        qp, job, rank, self.next_rank = self.qp, self.job, self.next_rank, 2 * self.next_rank
        if job.time_limit is not None:  # Two products with all of K and the certificate follow.
            reserve = 3 * self.column_seconds * np.count_nonzero(self.beta)
            job = dataclasses.replace(job, time_limit=job.time_limit - reserve)
        gap = min(1.0, self._relative_gap(whole)) / 10
        if (factor := thin_factor(qp, self.gram, self.rows, rank, gap, job)) is None:
            return
        if factor.shape[1] < rank:  # No larger factor is more accurate.
            self.next_rank = 2 * _MOST_RANK
        beta = yield from factor_optimum(qp, factor, job)
        if beta is None or self._out_of_time():
            return
        gradient = self._product(whole.places, beta) - qp.target
        # Recompute the gradient in float64 first: float32 error understates the current objective.
        self._recompute(whole, whole.places)
        if qp.value(beta, gradient) < qp.value(whole.beta, whole.gradient):
            whole.beta[:], whole.gradient[:] = beta, gradient
            self.beta, self.last_recomputed = beta, beta.copy()
            self.newton.add_work(math.inf, is_settled=False)  # An interior-point round is now due.

    def _charge_moves(self, part: Subproblem, chosen: Array, values: Array) -> int:
        """How many variables these values move. Their columns are added to the work."""
        count = int(np.count_nonzero(values != part.beta[chosen]))
        self.work += 0.3 * part.qp.n * count
        return count

    def _accept(
        self,
        part: Subproblem,
        chosen: Array,
        values: Array,
        gradient: Array | None,
        violation: Violation,
    ) -> None:
        """Take a round's values. The trapezoidal rule gives the objective's change exactly."""
        qp, old, before = part.qp, part.beta[chosen], part.gradient[chosen]
        if self._charge_moves(part, chosen, values) and gradient is not None:
            part.adopt(chosen, values, gradient, np.ones(qp.n, bool))
        else:
            part.move(chosen, values)
        self.beta[part.places[chosen]], step = values, values - old
        change = step @ (before + part.gradient[chosen] - 2 * violation.level) / 2
        if qp.epsilon:
            change += qp.epsilon * (np.abs(values) - np.abs(old)).sum()
        if qp.ridge:
            change += step.sum() ** 2 / (2 * qp.ridge)
        self.value += change
        if not change < -1e-22 * abs(self.value):
            self.idle_left = max(0, self.idle_left - 1)

    def _in_float64(self, whole: Subproblem) -> Subproblem:
        self.noise = _NOISE64
        self._recompute(whole, whole.places)
        if self.qp.hard and self.qp.value(whole.beta, whole.gradient) > 0:
            self.beta[:] = whole.beta[:] = 0  # Float32 has led to a point that is worse than 0.
            self._recompute(whole, whole.places)
        return whole._replace(columns=self._cached(np.float64))

    def _first_columns(self) -> Columns:
        if store := self.gram.column_store:
            panels = self.gram.panels(np.float32) if self.scale == 1 else None
            return self._cached(np.float32, panels, store)
        panels = self.gram.panels(np.float32, self.scale)
        if panels and panels.terms <= _MOST_FUSED_TERMS:
            return FusedColumns(panels, self.scale, self.rows, self.pool)
        return self._cached(np.float32 if panels or 1e-20 < self.scale < 1e20 else float, panels)

    def _cached(
        self, dtype: type, panels: Panels | None = None, store: ColumnStore | None = None
    ) -> CachedColumns:
        gram, memory = self.gram, self.memory
        return CachedColumns(gram, panels, self.scale, self.rows, dtype, memory, self.pool, store)

    def _relative_gap(self, whole: Subproblem) -> float:
        return whole.violation().gap / (abs(self.qp.value(whole.beta, whole.gradient)) or 1e-300)

    def _drift(self) -> float:
        """The likely error of the gradient."""
        change = self.beta - self.last_recomputed
        moved, size = math.sqrt(change @ change), math.sqrt(self.beta @ self.beta)
        return self.scale * (self.noise * moved + _NOISE64 * size)

    def _remove_drift(self, whole: Subproblem) -> None:
        """Measure the drift on a sample of rows, and if it matters, remove it near the margin."""
        violation, moved = whole.violation(), np.linalg.norm(self.beta - self.last_recomputed)
        if not (moved and self._drift() > 0.01 * violation.size):
            return
        near = violation.near(violation.size)
        sample = near[:: 1 + len(near) // 32]
        exact = self._product(sample, self.beta) - self.qp.target[sample]
        error = np.abs(exact - whole.gradient[sample]).max(initial=0)
        most = 1e-4 if whole.columns.is_float32 else _NOISE64
        self.noise = min(error / (self.scale * moved), most)
        if error > 0.1 * self._needed(violation):
            self._recompute(whole, violation.near(2 * violation.size + 5 * error))

    def _recompute(self, whole: Subproblem, places: Array) -> None:
        whole.gradient[places] = self._product(places, self.beta) - self.qp.target[places]
        self.last_recomputed = self.beta.copy()

    def _product(self, places: Array, beta: Array) -> Array:
        """K[places] @ beta in float64."""
        coef = np.zeros(self.gram.n)
        coef[self.rows] = beta
        self.work += len(places) * np.count_nonzero(beta)
        return self.gram.tiled_product(coef, self.rows[places], self.pool)

    def _out_of_time(self) -> bool:
        """Whether the certificate needs the time that is left, and half a second more."""
        needed = self.column_seconds and self.column_seconds * self._columns_to_compute() - 0.5
        return self.job.remaining() <= max(0, needed)

    def _columns_to_compute(self) -> int:
        """The support vectors whose columns the certificate will not find in a store."""
        support, store = np.flatnonzero(self.beta), self.gram.column_store
        return int(np.count_nonzero(store.slot_of[support] < 0)) if store else len(support)

    def _column_seconds(self) -> float:
        """What each support vector adds to the certificate's time, from a timed product."""
        rows, beta, seconds = np.arange(12 * TILE), np.zeros(self.qp.n), math.inf
        beta[-2 * TILE :] = 1
        for _ in range(2):
            began = self.job.elapsed()
            self._product(rows, beta)
            seconds = min(seconds, self.job.elapsed() - began)
        return 0.7 * seconds * self.gram.n / (2 * TILE * len(rows))  # Long products run faster.
