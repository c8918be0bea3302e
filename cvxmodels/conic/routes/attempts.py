"""The solves that one route makes for a cone program, each only if those before it fell short.

1. Both sides' cones are shrunk a little (`margins`). That proves most problems. A polyhedral
   program is also offered on the face of its optimum, where it needs no margin.
2. If the gap is too wide, the program is solved again in units around that answer (`refinement`).
3. If a side has no interior, the shrunken program has no solution, so it is solved as it is.
4. That answer is moved a little toward a point in the relative interior of the side
   (`facial_reduction`).
5. Where a solver claims that there is no optimum, or no point is found, rays are sought (`rays`).
6. With exponential cones and still no interval, a few extreme sizes are guessed for them.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

import numpy as np

from cvxmodels.conic.certificate.faces import restricted
from cvxmodels.conic.certificate.optimality import ConeCertificate, Prover
from cvxmodels.conic.certificate.repair_strategy import rebased_multipliers
from cvxmodels.conic.certificate.weak_duality import dual_constraints
from cvxmodels.conic.data import hidden
from cvxmodels.conic.data.geometry import inward, total
from cvxmodels.conic.data.program import Program, Step, Witness
from cvxmodels.conic.data.units import Units, far_bounds, given_units, natural_units, own_units
from cvxmodels.conic.routes import rays, refinement
from cvxmodels.conic.routes.facial_reduction import relative_interior, simplified
from cvxmodels.conic.routes.margins import FULL_ACCURACY, SolverPoint, solve_shrunk
from cvxmodels.conic.routes.record import Record
from cvxmodels.conic.solvers.answer import Answer
from cvxmodels.conic.solvers.call import call
from cvxmodels.conic.solvers.table import FINEST, Solver
from cvxmodels.core.certificate import Candidate, Point, Side
from cvxmodels.core.job import Job
from cvxmodels.numerics.arrays import Array

# Margins, in units where the data are near 1. The first is a thousandth of the default tol, which
# leaves room for a thousand cones. `python -m benchmarks proofs` shows what they cost.
_FIRST_MARGIN, _MOST_MARGIN, _LEAST_MARGIN = 1e-9, 1e-7, 1e-13
_SHARE = 0.2  # of the gap that tol allows: what each side may spend to get inside its cones
_EXPONENTIALS = (1e10, 1e-10, 1e20, 1e30, 1e40)  # sizes to try, when the data hide theirs
STALL_COST = 25.0  # A first-order solver that stalls has taken this many times its estimate.

Solving = Generator[Candidate, None, SolverPoint | None]


@dataclass
class Attempts:
    """One solver's candidates, from one side of the program.

    program   what is solved: the given program, on the face that `steps` lead to
    seconds   the time of one solve, as estimated from the size of the program
    stalls    how many more times a first-order solver may run out of iterations
    inner_x   a point in the relative interior, once one has been needed; `inner_y` is the dual's
    claims    the solver's claims of no optimum for which rays have been sought
    """

    prover: Prover
    solver: Solver
    side: Side
    record: Record
    job: Job
    program: Program
    seconds: float
    stalls: int
    steps: tuple[Step, ...] = ()
    inner_x: Witness | None = None
    inner_y: Witness | None = None
    claims: set[str] = field(default_factory=set)

    def candidates(self) -> Iterator[Candidate]:
        margin = max(_FIRST_MARGIN * min(1.0, self.job.tol / 1e-6), _LEAST_MARGIN)
        given = given_units(self.program)
        # Steps 1 and 2 of the list above.
        first = yield from self._solve(given or self.prover.units, margin)
        if first and (first.usable or self.job.expired()):
            yield from self._offers(first)
            if first.inside or not self.program.cones.polyhedral:
                first = yield from self._refinements(first)

        # Step 3, in the first units that give a point.
        natural = self.prover.units
        units = self._around(first)[0] if first and first.inside else given or natural
        point = yield from self._solve(units)
        if point is None and far_bounds(self.program).any():
            point = yield from self._solve(natural_units(self.program, far_binds=True))
        point = point or (yield from self._solve(natural if given else own_units(self.program)))
        yield from self._offers(point)

        # Steps 4 to 6.
        if point := point or first:
            point = yield from self._with_inner_points(point)
            if self.record.upper == math.inf:
                yield from rays.magnified_rays(self.prover.solvable, point.x, self._call)
            yield from self._refinements(point)
        yield from self._rays(Answer("infeasible"))
        yield from self._rays(Answer("unbounded"))
        if self.program.cones.rows_of("entropy").any() and self.record.width == math.inf:
            for size in _EXPONENTIALS:
                units = refinement.of_exponentials(self.program, size)
                point = yield from self._solve(units, margin)
                yield from self._offers(point)
                if point and point.usable:
                    yield from self._refinements(point)

    def _slackness(self, point: SolverPoint) -> Array:
        return point.y * self.program.slack(point.x)

    def _size(self, point: SolverPoint) -> tuple[float, bool]:
        """The size that the gap is judged by, and whether it is known, or else the error so far."""
        if self.prover.form.logarithmic:
            return 1.0, True
        value, width = abs(point.value), self.record.width
        error = abs(total(self.program.cones, self._slackness(point))).sum() + 1e-9 * value
        error = width if width < 100 * error else error
        if self.record.scale > max(value, error):
            return self.record.scale, True
        return max(value, error), value > 10 * error

    def _lagging(self, point: SolverPoint) -> tuple[bool, bool]:
        """Whether the best upper bound, and the best lower one, is too far from the optimum.

        The Lagrangian stands for the optimum, since a margin changes it only to second order.
        """
        record = self.record
        if record.lower == -math.inf and record.upper == math.inf:
            return True, True
        optimum = point.value - self._slackness(point).sum()
        allowed = self.job.tol * self._size(point)[0] / 2
        return not record.upper - optimum <= allowed, not optimum - record.lower <= allowed

    def _call(self, program: Program, accuracy: float = FULL_ACCURACY) -> Answer:
        if self.record.spent or self.job.expired() or not self.stalls:
            return Answer("failed")
        answer = call(program, self.solver, self.side, max(accuracy, FINEST), self.job)
        stalled = self.solver.first_order and answer.claim == "stopped"
        self.record.count(self.seconds * (STALL_COST if stalled else 1))
        self.stalls -= stalled
        return answer

    def _solve(
        self, units: Units, margin: float = 0.0, sides: tuple[bool, bool] = (True, True)
    ) -> Solving:
        """A solution, or else any rays. Those `sides` that have no inner point get the margin."""
        sides = sides[0] and self.inner_x is None, sides[1] and self.inner_y is None
        found = solve_shrunk(self.program, units, margin, sides, self._call)
        if isinstance(found, SolverPoint):
            return found
        if not self.steps:
            yield from self._rays(found)
        return None

    def _rays(self, answer: Answer) -> Iterator[Candidate]:
        if answer.claim not in self.claims:
            self.claims.add(answer.claim)
            if answer.claim == "infeasible" and self.record.upper == math.inf:
                yield from rays.farkas_rays(self.prover.solvable, answer.y, self._call)
            elif answer.claim == "unbounded" and self.record.lower == -math.inf:
                yield from rays.descent_rays(self.prover.solvable, answer.x, self._call)

    def _around(self, point: SolverPoint) -> tuple[Units, Array]:
        natural = natural_units(self.program) if self.steps else self.prover.units
        gain, rotate = self._size(point)[0], not self.solver.first_order
        return refinement.around(self.program, natural, point.x, point.y, gain, rotate)

    def _refinements(self, point: SolverPoint) -> Generator[Candidate, None, SolverPoint]:
        """Solve again around the point, for as long as that narrows the interval."""
        while True:
            width, (size, known) = self.record.width, self._size(point)
            (units, y), margin = self._around(point), _FIRST_MARGIN
            if known:  # No scaled slack is above 1.
                allowed = 2 * _SHARE * self.job.tol * size * units.objective
                cost = inward(self.program.cones) @ (abs(y) + 1) or 1.0
                margin = float(np.clip(allowed / cost, _LEAST_MARGIN, _MOST_MARGIN))
            lagging = self._lagging(point)
            sides = lagging if known and any(lagging) else (True, True)
            nearer = yield from self._solve(units, margin, sides)
            yield from self._offers(nearer)
            narrower = self.record.width < width / 2
            if not nearer or not (narrower or self._size(nearer)[0] < size / 1e3):
                return point
            point = nearer

    def _with_inner_points(self, point: SolverPoint) -> Generator[Candidate, None, SolverPoint]:
        """Find a point in the relative interior of each side that lags."""
        if self._lagging(point)[0]:
            inner, ray = relative_interior(self.program, self._call)
            yield from rays.as_farkas_ray(ray)
            self.inner_x = inner
            if inner and inner.steps and (face := restricted(self.program, inner.steps)):
                self.program, self.steps = face, inner.steps
                if (on_face := (yield from self._solve(natural_units(face)))) is None:
                    self.program, self.steps = self.prover.solvable, ()
                point = on_face or point
            yield from self._offers(point) if inner else ()
        if self.steps or self._lagging(point)[1]:
            dual, _ = dual_constraints(self.program, self.prover.curvature.least)
            self.inner_y = relative_interior(dual, self._call).witness
            yield from self._offers(point) if self.inner_y else ()
        return point

    def _offers(self, point: SolverPoint | None) -> Iterator[Candidate]:
        if point is not None:
            for x, y in self._witnesses(point):
                yield from self._offer(x, y, point)

    def _witnesses(self, point: SolverPoint) -> Iterator[tuple[Witness, Witness]]:
        """Pairs of witnesses that can be made from a point, the likeliest first."""
        cones, record, (x, y) = self.program.cones, self.record, self._moved_inward(point)
        face_first = cones.polyhedral and not (self.inner_x or self.inner_y or self._enough(point))
        if face_first:
            yield self._on_optimal_face(point)
        yield x, y
        if not face_first and (cones.polyhedral or record.scale or not self._size(point)[1]):
            yield self._on_optimal_face(point)
        if record.lower <= 0 <= record.upper < math.inf:
            # The multipliers of an exact fit are mostly 0, and noise in them passes for weak terms.
            yield x, Witness(simplified(point.y))
        if len(x.tight) and self._lagging(point)[0]:  # A thin interior can pass for none.
            yield Witness(x.vector, steps=x.steps), y
        unproved = (self.inner_x or self.inner_y) and record.width == math.inf
        if unproved and cones.rows_of("soc", "rotated").any():
            yield (
                Witness(simplified(point.x), steps=self.steps) if record.upper == math.inf else x,
                Witness(simplified(point.y)) if record.lower == -math.inf else y,
            )

    def _enough(self, point: SolverPoint) -> bool:
        """With many cones, the margins alone can cost more than the gap that is allowed."""
        return point.inside and self._slackness(point).sum() <= self.job.tol * self._size(point)[0]

    def _on_optimal_face(self, point: SolverPoint) -> tuple[Witness, Witness]:
        def held(vector: Array, rows: Array, inner: Witness | None) -> Witness:
            inner = inner or Witness(vector)
            return Witness(vector, np.union1d(inner.tight, rows), inner.steps)

        x = held(point.x, point.active, self.inner_x)
        return x, held(point.y, point.inactive, self.inner_y)

    def _moved_inward(self, point: SolverPoint) -> tuple[Witness, Witness]:
        """Each side, moved toward its inner point by as much as its share of the gap pays for."""
        program, x, y = self.program, Witness(point.x), Witness(point.y)

        def toward(start: Array, end: Array, cost: float, most: float) -> Array:
            allowed = _SHARE * self.job.tol * self._size(point)[0]
            return start + min(most, allowed / (abs(cost) or 1e-300)) * (end - start)

        if inner := self.inner_x:
            cost = program.value(inner.vector) - point.value
            x = inner._replace(vector=toward(point.x, inner.vector, cost, 1.0))
        if inner := self.inner_y:
            end = inner.vector[: len(point.y)]
            cost = (end - point.y) @ program.slack(point.x)
            # That cost is of first order, which is all there is without a quadratic term.
            most = 1.0 if program.P is None else self.job.tol
            y = inner._replace(vector=toward(point.y, end, cost, most))
        return x, y

    def _offer(self, x: Witness, y: Witness, point: SolverPoint) -> Iterator[Candidate]:
        """Offer two witnesses, and then the best of each side so far, if that is a new pair."""
        record, cones = self.record, self.prover.program.cones
        y = y._replace(vector=rebased_multipliers(cones, self.steps, y.vector, back=True))
        extras: dict[str, object] = {} if self.program.P is None else {hidden.TANGENT: point.x}
        if self.steps:
            extras[hidden.REDUCTIONS] = tuple(array for step in self.steps for array in step)
        primal: Point = hidden.offered(x)
        dual: Point = hidden.offered(y) | extras
        upper_lags, lower_lags = self._lagging(point)
        if upper_lags != lower_lags and self._size(point)[1]:  # One side needs no new witness.
            primal, dual = (primal, record.dual) if upper_lags else (record.primal, dual)
        yield Candidate(primal, dual)
        if isinstance(proof := self.job.latest, ConeCertificate) and record.enter(proof):
            yield Candidate(record.primal, record.dual)
