"""The routes for a user's CVXPY problem: each conic solver, and a search for rays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from cvxmodels.conic import rays
from cvxmodels.conic.builders import Answer, Built
from cvxmodels.conic.points import START
from cvxmodels.conic.solvers import SOLVERS, Solver
from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import Candidate, Side
from cvxmodels.core.job import Job
from cvxmodels.dispatch import solver_routes
from cvxmodels.dispatch.route import Route

_ACCURACIES = (1e-2, 1e-5)
_FINEST, _FOR_RAYS = 1e-14, 1e-10


def routes(model: UserProblem) -> Iterator[Route]:
    for route in solver_routes.routes(model, None, None):
        yield route._replace(run=partial(_candidates, SOLVERS[route.name], route.side))


def _candidates(solver: Solver, side: Side, model: UserProblem, job: Job) -> Iterator[Candidate]:
    built = Built(model.units.program, side, factored=solver.name == "ecos")
    for fraction in _ACCURACIES:
        answer = built.solve(solver, max(fraction * job.tol, _FINEST), job)
        if answer.claim in ("infeasible", "unbounded"):
            yield from _rays(solver, answer, model, job)
        elif answer.claim != "failed":
            yield Candidate(*model.points(answer.x, answer.y))
        if answer.claim != "converged":
            return


def _rays(solver: Solver, answer: Answer, model: UserProblem, job: Job) -> Iterator[Candidate]:
    """The solver's own ray if it gave one, then rays from two programs that always have optima."""
    program = model.units.program
    if answer.claim == "infeasible":
        yield Candidate(*model.points(None, answer.y), ray=True)
    _, x, y = Built(rays.feasibility(program)).solve(solver, _FOR_RAYS, job)
    if x is None or x[-1] < 0.5:
        yield Candidate(*model.points(None, None if y is None else y[:-1]), ray=True)
        return
    start = {START: x[:-1] / x[-1] * model.units.columns}
    if answer.claim == "unbounded":
        yield Candidate(model.points(answer.x, None)[0] | start, {}, ray=True)
    direction = Built(rays.recession(program)).solve(solver, _FOR_RAYS, job).x
    yield Candidate(model.points(direction, None)[0] | start, {}, ray=True)
