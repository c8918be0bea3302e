"""The routes for a user's CVXPY problem: each conic solver, and a search for rays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from cvxmodels.conic import chordal, footprint, rays, zoom
from cvxmodels.conic.builders import Answer, Built, Pair
from cvxmodels.conic.points import START
from cvxmodels.conic.refine import CLEARLY, FINEST, Refiner
from cvxmodels.conic.residuals import Residuals
from cvxmodels.conic.solvers import SOLVERS, Solver
from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import Candidate, Side, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.dispatch import solver_routes
from cvxmodels.dispatch.route import Route

_FOR_RAYS = 1e-10  # the accuracy of the search for one
_SMALL = 5000  # nonzeros
_EXPONENTIALS = (1e10, 1e-10, 1e20, 1e30, 1e40)  # sizes to try, when the data hide theirs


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
        if route.name == "scs" and found[0].name != "scs" and program.forced.any():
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
        return gap > tol or (not self.ruled_out and gap <= max(tol, 1e-7) * CLEARLY)


def _candidates(
    solver: Solver, side: Side, zero: _Zero, model: UserProblem, job: Job
) -> Iterator[Candidate]:
    """Points in natural units and then in others; rays where there is none, or none will do."""
    program = model.units.program
    refiner = Refiner(program, solver, side, job)

    def offered(points: Iterable[Pair | None]) -> Iterator[Candidate]:
        for point in points:
            if point is not None and zero.allows(refiner.judged(point), job.tol):
                yield Candidate(*model.points(*point))

    share = 1e-2  # of tol, asked of the solver
    if not solver.first_order:
        # Multipliers get only half of its digits, so ask for more where they cost nothing.
        share = 1e-3 if program.A.nnz + program.P.nnz < _SMALL else 2e-2
    built = Built(program, side, solver.name)
    first = built.solve(solver, max(share * job.tol, FINEST), job)
    if first.point is not None:
        yield from offered(refiner.improving(built, first.point, first.claim == "converged"))
    if first.point is None or refiner.quick:
        yield from _rays(solver, first, model, job)
    if refiner.quick and not solver.first_order and len(program.cones.exponential):
        yield from offered(refiner.solved(zoom.of_exponentials(program, k)) for k in _EXPONENTIALS)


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
