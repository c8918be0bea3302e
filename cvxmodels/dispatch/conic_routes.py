"""The routes for a user's CVXPY problem: each conic solver, and a search for rays."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator
from functools import partial

from cvxmodels.conic import chordal, footprint, rays, zoom
from cvxmodels.conic.builders import Answer, Built, Pair
from cvxmodels.conic.points import START
from cvxmodels.conic.program import Program, Units
from cvxmodels.conic.residuals import Residuals, residuals
from cvxmodels.conic.solvers import SOLVERS, Solver
from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import Candidate, Side, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.dispatch import solver_routes
from cvxmodels.dispatch.route import Route

_FINEST, _FOR_RAYS = 1e-14, 1e-10
_QUICK_SECONDS = 1.0
_SMALL = 5000  # nonzeros
_MAGNIFICATIONS = 6
_CLEARLY = 1e-2  # of tol: the gap of an interval around 0, whose scale a shift can enlarge
_ROUNDING = 1e-12  # an interval this narrow, in units of its scale, cannot be improved
_EXPONENTIALS = (1e10, 1e-10, 1e20, 1e-20, 1e30, 1e40)


def routes(model: UserProblem) -> Iterator[Route]:
    """The routes that every model has, in their order, with this module's way to run them."""
    program, zero = model.form.program, _Zero()
    splits, found = chordal.pays_to_split(program), list[Route]()
    for route in solver_routes.routes(model, None, None):
        solver = chordal.splitting(SOLVERS[route.name], splits)
        route = route._replace(run=partial(_candidates, solver, route.side, zero))
        if splits and (route.name, route.side) == ("clarabel", "primal"):
            split = chordal.split_footprint(program)
            route = route._replace(memory=footprint.memory(split, first_order=False))
            if solver.seconds(split) < 5 * footprint.splitting_seconds(program.footprint()):
                found.insert(0, route._replace(on_request=None))
                continue
        found.append(route)
    for route in found:
        # `forced` waits until a fallback is wanted.
        if route.name == "scs" != found[0].name and program.forced.any():
            route = route._replace(on_request="can diverge, since no point is strictly feasible")
        yield route


class _Zero:
    """Holds back points that would pass only because their interval contains 0."""

    ruled_out = False  # by the point of any route so far

    def allows(self, found: Residuals, tol: float) -> bool:
        if not found.lower <= 0 <= found.upper:
            self.ruled_out |= relative_gap(found.lower, found.upper) < 0.5
            return True
        gap = relative_gap(found.lower, found.upper, found.scale)
        return gap > tol or (not self.ruled_out and gap <= max(tol, 1e-7) * _CLEARLY)


def _candidates(
    solver: Solver, side: Side, zero: _Zero, model: UserProblem, job: Job
) -> Iterator[Candidate]:
    """Points in natural units and then in others; rays where there is none, or none will do."""
    program = model.units.program
    again = _Again(program, solver, side, job)

    def offered(points: Iterable[Pair | None]) -> Iterator[Candidate]:
        for point in points:
            if point is not None and zero.allows(again.judged(point), job.tol):
                yield Candidate(*model.points(*point))

    # Multipliers get only half of a solver's digits, so ask for more where they cost nothing.
    share = 1e-2 if solver.first_order else 1e-3 if program.A.nnz + program.P.nnz < _SMALL else 2e-2
    built = Built(program, side, solver.name)
    first = built.solve(solver, max(share * job.tol, _FINEST), job)
    if first.point is not None:
        yield from offered(_improving(again, built, first.point, first.claim == "converged"))
    if first.point is None or again.quick:
        yield from _rays(solver, first, model, job)
    if again.quick and len(program.cones.exponential):
        yield from offered(again.solved(zoom.of_exponentials(program, k)) for k in _EXPONENTIALS)


class _Again:
    """Further solves of a program by one route, as accurate as they can be."""

    def __init__(self, program: Program, solver: Solver, side: Side, job: Job) -> None:
        self.program, self.solver, self.side, self.job = program, solver, side, job
        self.quick = solver.seconds(program.footprint()) < _QUICK_SECONDS
        self.accuracy = max(min(1e-6 * job.tol, 1e-12), _FINEST)
        self._latest: tuple[Pair, Residuals] | None = None

    def judged(self, point: Pair) -> Residuals:
        if self._latest is None or self._latest[0] is not point:
            self._latest = point, residuals(self.program, *point)
        return self._latest[1]

    def point(self, program: Program) -> Pair | None:
        built = Built(program, self.side, self.solver.name)
        return built.solve(self.solver, self.accuracy, self.job).point

    def solved(self, units: Units) -> Pair | None:
        point = None if self.job.expired() else self.point(units.program)
        return None if point is None else units.back(*point)


def _improving(again: _Again, built: Built, point: Pair, converged: bool) -> Iterator[Pair]:
    """From a first point on: each further one is computed only if those before it fell short."""
    program = again.program
    point = _magnified(again, point, around_zero=True)
    yield point
    if (inner := _narrowed(program, point)) and (inside := again.point(inner)):
        yield inside
    if converged and (finer := built.solve(again.solver, again.accuracy, again.job).point):
        yield (point := _magnified(again, finer, around_zero=True))
    if (nearer := _magnified(again, point, around_zero=False)) is not point:
        yield nearer
    for _ in range(3 if again.quick else int(not again.solver.first_order)):
        if (moved := again.solved(zoom.of_point(program, *point))) is None:
            break
        yield (point := _magnified(again, moved, around_zero=True))


def _magnified(again: _Again, point: Pair, around_zero: bool) -> Pair:
    """Centre at the point and solve again, until the optimum has its digits or rounding is left.

    With `around_zero`, only if the interval contains 0: there it could pass with no digits at all.
    """
    program, best = again.program, again.judged(point)
    if around_zero and not best.lower <= 0 <= best.upper:
        return point
    for _ in range(_MAGNIFICATIONS):
        width, far = best.upper - best.lower, max(-best.lower, best.upper)
        enough = max(
            again.job.tol * far / 2, (_ROUNDING if again.quick else 1e-7 * _CLEARLY) * best.scale
        )
        if not enough < width < math.inf:
            break
        if (step := again.solved(zoom.around(program, *point, width))) is None:
            break
        x, y = point[0] + step[0], step[1]
        # One side can be the worse for it, where rounding in the other has been magnified too.
        for moved in ((x, y), (x, point[1]), (point[0], y)):
            if (found := again.judged(moved)).upper - found.lower < width / 2:
                point, best = moved, found
                break
        else:
            break
    return point


def _narrowed(program: Program, point: Pair) -> Program | None:
    """The program with its cones pulled in, if it is their violation that leaves a gap."""
    found, value = residuals(program, *point), program.value(point[0]) + program.offset
    step = program.cones.shortfall(program.b - program.A @ point[0]) * program.cones.curved
    if not (step.any() and found.upper - value > 10 * (value - found.lower)):
        return None
    return dataclasses.replace(program, b=program.b - program.cones.along(2 * step))


def _rays(solver: Solver, answer: Answer, model: UserProblem, job: Job) -> Iterator[Candidate]:
    """The solver's own ray if it gave one, then rays from two programs that always have optima."""
    program = model.units.program
    if answer.claim == "infeasible":
        yield Candidate(*model.points(None, answer.y), ray=True)
    if job.expired():
        return
    _, x, y = Built(rays.feasibility(program)).solve(solver, _FOR_RAYS, job)
    if x is None:
        return
    if x[-1] < 0.5 and y is not None:
        yield Candidate(*model.points(None, y[:-1]), ray=True)
    start = {START: x[:-1] / x[-1] * model.units.columns}
    if answer.claim == "unbounded":
        yield Candidate(model.points(answer.x, None)[0] | start, {}, ray=True)
    direction = Built(rays.recession(program)).solve(solver, _FOR_RAYS, job).x
    if direction is not None and program.c @ direction < -0.5:
        yield Candidate(model.points(direction, None)[0] | start, {}, ray=True)
