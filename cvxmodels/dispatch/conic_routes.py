"""The routes for a user's CVXPY problem: each conic solver, and a search for rays."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from cvxmodels.conic import footprint, rays
from cvxmodels.conic.builders import Answer, Built
from cvxmodels.conic.chordal import split_footprint
from cvxmodels.conic.points import START
from cvxmodels.conic.program import Program, units_at
from cvxmodels.conic.residuals import typical_sizes
from cvxmodels.conic.solvers import SOLVERS, Solver
from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import Candidate, Side
from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.dispatch import solver_routes
from cvxmodels.dispatch.route import Route

_FINEST, _FOR_RAYS = 1e-14, 1e-10
_QUICK_SECONDS = 1.0
_POINTS = ("converged", "stopped")


def routes(model: UserProblem) -> Iterator[Route]:
    """The routes that every model has, in their order, with this module's way to run them."""
    whole, split = model.form.program.footprint(), split_footprint(model.form.program)
    # Multipliers that are completed from cliques are less accurate, so only large blocks are split.
    splits = footprint.barrier_seconds(whole) > max(
        _QUICK_SECONDS, 2 * footprint.barrier_seconds(split)
    )
    found = []
    for route in solver_routes.routes(model, None, None):
        solver = SOLVERS[route.name]
        if route.name == "clarabel":
            solver = solver._replace(options=partial(_clarabel_options, splits))
        found.append(route._replace(run=partial(_candidates, solver, route.side)))
        if splits and (route.name, route.side) == ("clarabel", "primal"):
            smaller = found.pop()._replace(memory=footprint.memory(split, first_order=False))
            if footprint.barrier_seconds(split) < 5 * footprint.splitting_seconds(whole):
                found.insert(0, smaller._replace(on_request=None))
            else:
                found.append(smaller)
    yield from found


def _clarabel_options(splits: bool, accuracy: float) -> dict[str, object]:
    return SOLVERS["clarabel"].options(accuracy) | {"chordal_decomposition_enable": splits}


def _candidates(solver: Solver, side: Side, model: UserProblem, job: Job) -> Iterator[Candidate]:
    """In natural units, then more accurately, then in the units of the point that was found."""
    program, factored = model.units.program, solver.name == "ecos"
    quick = solver.seconds(program.footprint()) < _QUICK_SECONDS
    # Digits are cheap for an interior-point solver, and multipliers get only half of them.
    usual, fine = (max(f * job.tol, _FINEST) for f in (1e-2 if solver.first_order else 1e-3, 1e-6))
    built = Built(program, side, factored)
    first = built.solve(solver, usual, job)
    if first.claim not in _POINTS:
        yield from _rays(solver, first, model, job)
        return
    claim, x, y = first
    # An optimum near 0 would pass at once, with few digits of its own.
    waits = claim == "converged" and (quick or not solver.first_order) and _near_zero(program, x)
    if not waits:
        yield Candidate(*model.points(x, y))
    if claim == "converged":
        if not job.expired() and (second := built.solve(solver, fine, job)).claim in _POINTS:
            _, x, y = second
            if not (waits and job.expired()):
                yield Candidate(*model.points(x, y))
        if waits:
            yield Candidate(*model.points(first.x, first.y))
    for _ in range(3 if quick else int(not solver.first_order)):
        if x is None or y is None:
            return
        units = units_at(program, x, typical_sizes(program, x, y))
        claim, x, y = Built(units.program, side, factored).solve(solver, fine, job)
        if claim not in _POINTS or x is None or y is None:
            break
        x, y = units.back(x, y)
        yield Candidate(*model.points(x, y))
    if quick:
        yield from _rays(solver, Answer("failed", None, None), model, job)


def _near_zero(program: Program, x: Array | None) -> bool:
    return x is not None and not program.constant and abs(program.value(x) + program.offset) < 1e-3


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
