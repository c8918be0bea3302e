"""The upper end of the interval: local search, and the best feasible points found so far."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxmodels.core.certificate import Point
from cvxmodels.core.job import Job
from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra import newton
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.frame_choice import (
    balanced,
    curvature_scale,
    natural_frame,
    on_grid,
    power_of_two,
)
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.least_violation import LeastViolation
from cvxmodels.polynomial.certificate.point import FeasiblePoint, check_point
from cvxmodels.polynomial.certificate.restoration import Restorer, better, ties
from cvxmodels.polynomial.lasserre_solution import RelaxationSolution
from cvxmodels.polynomial.relaxation.sparsity import sign_symmetries
from cvxmodels.polynomial.search.settings import Descents

MAX_MINIMIZERS = 1024
_SCALE_RATIO = 32  # of two scales, from which descents at the larger miss the wells of the smaller
_MAGNIFICATION = 64  # by which a frame shrinks to look closer at a point
_RUNAWAY = 1e3  # A point this far out in the frame may be on its way to infinity.
_SQP_VARIABLES = 60  # Its steps are dense, and it cannot be stopped by the clock.
_SQP_STARTS = 4
_FAILURES = 5  # ends of one batch of descents that may fail to be made feasible
_PATIENCE = 2  # relaxations whose random points may find nothing better
_NOISY_DEGREE = 20  # above which the terms in a centred frame can cancel most digits
_ENUMERATED = 12  # two-valued variables up to which every point is tried
_FEASIBLE = 1e-9  # the violation, in the frame, that a converged descent leaves
_SAME = 1e-4  # the distance, in the frame, within which moments show a minimizer that is known
_LEVEL = 1e-7  # the relative difference below which two descents end equally low


class LocalSearch:
    """`best` is the lowest feasible point, and `minima` are local minimizers about as low.

    framed, initial   the problem in the `frame` in which descents now run, and in its first frame
    least_violation   with this, constraints that contradict in their last digits are moved
    misses            the latest ends of descents that could not be made feasible
    """

    def __init__(
        self,
        program: PolyProgram,
        frame: Frame,
        job: Job,
        least_violation: LeastViolation | None = None,
    ) -> None:
        self.least_violation = least_violation
        self.misses = deque[Array](maxlen=_FAILURES)
        self.program, self.job, self.rng = program, job, np.random.default_rng(job.seed)
        self.best: FeasiblePoint | None = None
        self.minima: list[FeasiblePoint] = []
        self.fruitless = 0  # relaxations whose random points have found nothing better
        self.move_to(frame)
        self.initial = self.framed
        self.has_sqp = program.n <= _SQP_VARIABLES and not self.evaluator.fixed.any()

    def move_to(self, frame: Frame) -> None:
        self.frame, self.restorer = frame, Restorer(self.program, frame, moved=self._accepted)
        self.framed, self.evaluator = self.restorer.framed, self.restorer.evaluator

    @property
    def may_tie(self) -> bool:
        """Whether several minimizers are likely: with integers, or two variables that are alike."""
        sizes = np.bincount(self.evaluator.slope_keys[:, 1], abs(self.evaluator.slopes).sum(axis=1))
        return bool(self.program.whole.any() or len(np.unique(sizes.round(12))) < len(sizes))

    def multistart(self, most: int = 16) -> None:
        """Descend from the centre and from random points, or from all of a few ±1 points."""
        n = self.program.n
        if self.evaluator.signs.all() and n <= _ENUMERATED:
            starts = np.array(list(itertools.product((-1.0, 1.0), repeat=n)))
        else:
            count = self.evaluator.affordable(most)
            sizes = np.resize([1.0, 0.5, 1.0, 0.5 if self.program.boxed else 3.0], count)[:, None]
            starts = self.rng.uniform(-1, 1, (count, n)) * sizes
            starts[0] *= 1e-3
        nearest = self.descend(
            starts, Descents.random.penalties, Descents.random.steps + 2 * min(n, 100)
        )
        # Penalties crawl along curved equalities whose scales differ widely, as in power flow.
        for x in self.frame.outward(nearest[:_SQP_STARTS]) if self.program.equalities else ():
            if not self.minima:
                self.sqp(x)
        # A penalty can lead out of a thin feasible set that a start was already in.
        trivial = np.vstack([np.zeros(n), starts[: 0 if self.best else 32]])
        for x in self.frame.outward(trivial):
            if (found := check_point(self.program, x)) and found.proved:
                self.offer(found)

    def try_objective_scale(self) -> None:
        """Where the constraints allow far more than the objective's own scale, search there too.

        The search stays at that scale if the best point is there.
        """
        outer, alone = self.frame, self.program.unconstrained()
        if not self.program.constraints or self.evaluator.signs.any() or self.evaluator.work > 1e5:
            return
        if (balanced(alone) > outer.scale / _SCALE_RATIO).all():
            return
        own = natural_frame(alone)
        small = own.scale <= outer.scale / _SCALE_RATIO
        centre = np.where(small, own.centre, outer.centre)
        self.move_to(Frame(centre, np.where(small, own.scale, outer.scale)))
        self.multistart()
        if self.best is None or abs(self.frame.inward(self.best.x)).max() > _SCALE_RATIO / 2:
            self.move_to(outer)

    def sqp(self, x: Array) -> None:
        """One descent by sequential quadratic programming, which takes few steps from near by."""
        evaluator, split = self.evaluator, 1 + len(self.program.inequalities)
        if not self.has_sqp or self.job.expired():
            return
        from scipy.optimize import minimize

        def part(rows: slice | int) -> dict[str, Any]:
            def jacobian(u: Array) -> Array:
                return evaluator.jacobians(evaluator.slopes @ evaluator.powers(u[:, None]))[0, rows]

            return {"fun": lambda u: evaluator.values(u)[rows], "jac": jacobian}

        sides = {"ineq": slice(1, split), "eq": slice(split, None)}
        constraints = [{"type": kind, **part(rows)} for kind, rows in sides.items()]
        options = {"method": "SLSQP", "options": {"maxiter": 30 + 8 * len(x), "ftol": 1e-13}}
        u = minimize(x0=self.frame.inward(x), constraints=constraints, **part(0), **options).x
        values = evaluator.values(u[:, None])
        level = evaluator.values(self.frame.inward(self.best.x))[0] if self.best else np.inf
        feasible = abs(evaluator.violations(values[1:])).max(initial=0) < 1e-6
        if feasible and values[0, 0] < level - 1e-12:
            before = self.best
            self.descend(u[None], *Descents.minimizer)
            if self.best is before or not self.minima:
                self.take(self.frame.outward(u))

    def follow_moments(self, solution: RelaxationSolution, closed: bool) -> None:
        """Descend from the points of flat moments, or else from random points with these."""
        if solution.flat:
            starts = self.frame.inward(solution.points)
            known = abs(starts[:, None] - self._kept()).max(axis=2) < _SAME
            self.descend(starts[~(closed & known.any(axis=1))], *Descents.atom)
        elif solution.moments and (closed or self.fruitless < _PATIENCE):
            count, before = (
                self.evaluator.affordable(512 if self.evaluator.signs.any() else 32),
                self.best,
            )
            x = solution.problem.frame.outward(solution.moments.samples(count, self.rng))
            self.descend(self.frame.inward(x), *Descents.sample)
            self.fruitless += bool(before and self.best is before and self.minima)

    def descend(self, starts: Array, penalties: Sequence[float], steps: int) -> Array:
        """Descend from each row of `starts`, and make the lowest ends feasible.

        The result has all the ends, from the one that is most nearly feasible.
        """
        if not len(starts := starts[np.isfinite(starts).all(axis=1)]):
            return starts
        starts = self.restorer.with_whole_values(starts)
        ends = newton.descend(self.evaluator, starts, penalties, steps, self.job.expired)
        finite, feasible = np.isfinite(ends.values), ends.violations <= _FEASIBLE
        near = ends.violations <= max(1e-4, np.nan_to_num(ends.violations, nan=np.inf).min())
        seen, lowest, failed = self._kept(), np.inf, list[Array]()
        for k in np.lexsort((ends.values, ~feasible)):
            u, value, converged = ends.points[k], ends.values[k], ends.converged[k]
            if len(failed) >= _FAILURES or (self.best and self.job.expired()):
                break
            # A minimizer is kept if it ties with the lowest. Any other end must beat that.
            margin = _LEVEL * (1 + abs(value)) if feasible[k] else 1e-3
            if not (near[k] and finite[k] and value < lowest + (margin if converged else -margin)):
                continue
            if any(abs(u - other).max() < 1e-6 for other in failed):
                continue
            if not self._is_known(u, value, seen):
                if (found := self.restorer.restore(u, self.best)) is None:
                    failed.append(u)
                    if (found := self._moved(u)) is None:
                        continue
                noisy = ends.last_steps[k] > 1e-7 or self.program.objective.degree > _NOISY_DEGREE
                if converged and noisy and len(self.minima) < 8:
                    found = self._polished(found)
                self.offer(found)
                if converged and len(self.minima) < 4 * MAX_MINIMIZERS:
                    self.minima.append(found)
                    seen = np.vstack([seen, u])
            if self.best and self.best.proved:  # Otherwise a higher end may have a proof.
                lowest = min(lowest, value)
        return ends.points[ends.violations.argsort()]

    def _accepted(self, x: Array) -> FeasiblePoint | None:
        """x as a point of the moved problem, while none is proved."""
        if self.least_violation is None or (self.best and self.best.proved):
            return None
        return self.least_violation.accepted(x)

    def _moved(self, u: Array) -> FeasiblePoint | None:
        """A point near u that needs the constraints' constants moved, while none is proved."""
        if self.least_violation is None or (self.best and self.best.proved):
            return None
        self.misses.append(x := self.frame.outward(u))
        return self.least_violation.point_near(x)

    def _kept(self) -> Array:
        return self.frame.inward(np.reshape([p.x for p in self.minima], (-1, self.program.n)))

    def take(self, x: Array) -> None:
        """Offer the point that is restored from a solution of a relaxation."""
        found = check_point(self.program, x + 0.0)
        if not (found and found.proved):
            found = self.restorer.restore(self.frame.inward(x), self.best)
        if found:
            self.offer(found)
            if self.best is found or not self.minima:
                self.minima.append(found)

    def offer(self, found: FeasiblePoint) -> None:
        self.best = better(self.program, self.best, found) if self.best else found

    def _polished(self, point: FeasiblePoint) -> FeasiblePoint:
        """At a flat minimum floats see only noise. An exact expansion about the point sees more."""
        cheap = (self.evaluator.work < 2000 or self.program.n == 1) and self.program.shifts_cheaply
        for k in range(1, 7) if cheap and not self.evaluator.signs.any() else ():
            scale = self.frame.scale / _MAGNIFICATION**k
            frame = Frame(point.x, scale, self.frame.axes)
            closer = Restorer(self.program, frame, moved=self._accepted)
            start = np.zeros((1, self.program.n))
            u = newton.descend(
                closer.evaluator, start, *Descents.minimizer, self.job.expired
            ).points[0]
            found = closer.restore(u) if abs(u).max() < _MAGNIFICATION else None
            if not (found and found.upper < point.upper and found.proved >= point.proved):
                break
            point = found
        return point

    def _is_known(self, u: Array, value: float, seen: Array) -> bool:
        """Whether u is a point already kept, or lies with one at the flat bottom of a well."""
        distances, evaluator = abs(seen - u).max(axis=1), self.evaluator
        if not len(seen) or distances.min() > 0.03:
            return False
        other = seen[distances.argmin()]
        there, between = evaluator.values(np.column_stack([other, (other + u) / 2]))[0]
        noise = 1e-14 * (evaluator.sizes @ abs(evaluator.powers(u)))[0]
        same_well = distances.min() < 1e-6 or between <= max(there, value) + noise
        return bool(same_well and (value >= there - 1e-10 or distances.min() < 1e-8))

    def _minimizers(self, best: FeasiblePoint) -> list[FeasiblePoint]:
        """The local minimizers that are as low as `best`, or a sample of a continuum of them."""
        kept = ties(self.program, self.initial.frame, self.minima, best)
        if kept or self.job.expired():
            centre, unit = self.frame.centre, np.maximum(self.frame.radii, 1)
            radii = np.array([(abs(p.x - centre) / unit).max() for p in kept])
            # Far out and at different distances, they are stages on the way to an infimum.
            drifting = len(kept) > 1 and _RUNAWAY < radii.min() < 0.9 * radii.max()
            return [] if drifting or all(map(self._falls_outward, kept)) else kept
        # Newton's method drifts along a continuum of minimizers, and only a damped one stops.
        starts = self.rng.uniform(-1, 1, (self.evaluator.affordable(16), self.program.n))
        starts[0] = self.frame.inward(best.x)
        ends = newton.descend(
            self.evaluator, starts, *Descents.valley, self.job.expired, damping=1.0
        )
        ends.converged[0] = False  # If it began far out, the damping alone may have held it.
        found = (self.restorer.restore(u, best) for u in ends.points[ends.stalled | ends.converged])
        kept = ties(self.program, self.initial.frame, list(filter(None, found)), best)
        # No descent converges at a cusp. A point that has not run off is no stage to an infimum.
        inside = self.program.boxed or abs(self.initial.frame.inward(best.x)).max() <= 1
        return kept or [best] * bool(inside)

    def _falls_outward(self, point: FeasiblePoint) -> bool:
        """Whether a point is far out, and a lower one lies twice as far, as along a hyperbola."""
        frame, x = self.initial.frame, point.x
        far, tiny = abs(x - frame.centre) > _RUNAWAY * frame.radii, abs(x) < frame.radii / _RUNAWAY
        if self.program.boxed or not far.any():
            return False
        further = np.select([far, tiny], [2 * x, x / 2], x)
        other = Restorer(self.program, frame).restore(frame.inward(further))
        return bool(other and other.value < point.value and (other.x[far] / x[far] > 1.5).all())

    def primal(self) -> Point:
        """The best point, and the distinct local minimizers with their mirror images."""
        if self.best is None:
            return {}
        # Other frames than the first may hide the problem's symmetries.
        first, n = self.initial.frame, self.program.n
        flips = sign_symmetries(self.initial)
        most = int(np.clip(2e6 / self.evaluator.work, 16, MAX_MINIMIZERS))
        kept = sorted(self._minimizers(self.best), key=lambda point: point.value)
        queue: list[tuple[Array, FeasiblePoint | None]] = [(p.x, p) for p in kept]
        rows, seen = list[Array](), np.zeros((0, n))
        for x, point in queue:
            if len(rows) >= most or (rows and self.job.expired()):
                break
            u = self.frame.inward(x)
            if self._is_known(u, self.evaluator.values(u)[0], seen):
                continue
            if point := point or self.restorer.restore(u, self.best):
                rows.append(point.x)
                seen = np.vstack([seen, u])
                for bit in range(int(flips.max()).bit_length()):
                    mirrored = first.inward(point.x) * np.where(flips[1:] >> bit & 1, -1, 1)
                    queue.append((first.outward(mirrored), None))
        order = np.lexsort(np.round(seen, 6).T[::-1])
        return {"x": self.best.x, "minimizers": np.reshape(rows, (-1, n))[order]}

    def closer_frame(self) -> Frame | None:
        """A frame around the best minimizers, in which the objective's higher terms balance."""
        frame, fixed, program = self.frame, self.evaluator.signs, self.program
        if not self.minima or fixed.all() or not program.shifts_cheaply:
            return None
        best = min(self.minima, key=lambda point: point.value)
        u = frame.inward(np.array([p.x for p in ties(program, frame, self.minima, best)]))
        middle, spread = np.where(fixed, 0, u.max(0) / 2 + u.min(0) / 2), np.ptp(u, axis=0) / 2
        centred = Frame(on_grid(middle, 2.0**-40), np.ones(program.n))
        scale = curvature_scale(self.framed, centred)
        scale = np.minimum(scale, np.maximum(1, abs(middle)))
        if program.objective.degree <= 2:  # Then no higher terms are lost by looking closer.
            scale /= _MAGNIFICATION
        # Terms that nearly cancel at a flat minimum would shrink the frame to nothing.
        least = np.minimum(1, np.maximum(abs(frame.inward(0 * best.x) - middle), 2.0**-20) / 2**20)
        scale = np.where(fixed, 1, power_of_two(np.max([scale, spread, least], axis=0)))
        centre = frame.outward(on_grid(middle, scale / 256))
        if np.array_equal(centre, frame.centre) and (scale == 1).all():
            return None
        return Frame(centre, scale * frame.scale, frame.axes)
