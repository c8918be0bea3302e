"""The routes for a user's CVXPY problem: each conic solver, and a search for rays."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial

from cvxmodels.conic import footprint, rays
from cvxmodels.conic.builders import Answer, Built, Pair
from cvxmodels.conic.chordal import split_footprint
from cvxmodels.conic.points import START
from cvxmodels.conic.program import Program, Units, natural_units, units_at
from cvxmodels.conic.residuals import residuals, typical_sizes
from cvxmodels.conic.solvers import SOLVERS, Solver
from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import Candidate, Side
from cvxmodels.core.job import Job
from cvxmodels.dispatch import solver_routes
from cvxmodels.dispatch.route import Route

_FINEST, _FOR_RAYS = 1e-14, 1e-10
_QUICK_SECONDS = 1.0
_SMALL = 5000  # nonzeros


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
    program = model.units.program
    quick = solver.seconds(program.footprint()) < _QUICK_SECONDS
    # Multipliers get only half of a solver's digits, so ask for more where they cost nothing.
    share = 1e-2 if solver.first_order else 1e-3 if program.A.nnz + program.P.nnz < _SMALL else 2e-2
    usual, fine = max(share * job.tol, _FINEST), max(1e-6 * job.tol, _FINEST)

    def point_in(units: Units) -> Pair | None:
        answer = Built(units.program, side, solver.name).solve(solver, fine, job)
        return None if answer.point is None else units.back(*answer.point)

    built = Built(program, side, solver.name)
    first = built.solve(solver, usual, job)
    if (point := first.point) is None:
        yield from _rays(solver, first, model, job)
        return
    if quick:
        point = _sharpened(program, point, point_in, job)
    yield Candidate(*model.points(*point))
    if (inner := _narrowed(program, point)) and (
        inside := Built(inner, side, solver.name).solve(solver, fine, job).point
    ):
        yield Candidate(*model.points(*inside))
    if first.claim == "converged" and (finer := built.solve(solver, fine, job).point):
        yield Candidate(*model.points(*(point := finer)))
    for _ in range(3 if quick else int(not solver.first_order)):
        if (point := point_in(units_at(program, point[0], typical_sizes(program, *point)))) is None:
            break
        yield Candidate(*model.points(*point))
    if quick:
        yield from _rays(solver, Answer("failed", None, None), model, job)


def _narrowed(program: Program, point: Pair) -> Program | None:
    """The program with its cones pulled in, if it is their violation that leaves a gap."""
    found, value = residuals(program, *point), program.value(point[0]) + program.offset
    step = program.cones.shortfall(program.b - program.A @ point[0]) * program.cones.curved
    if not (step.any() and found.upper - value > 10 * (value - found.lower)):
        return None
    return dataclasses.replace(program, b=program.b - program.cones.along(2 * step))


def _sharpened(
    program: Program, point: Pair, point_in: Callable[[Units], Pair | None], job: Job
) -> Pair:
    """Solve again around a point whose value is near 0, where it would pass with few digits.

    Data far from the origin look like that, since their offset sets the natural units.
    """
    best = residuals(program, *point)
    for _ in range(3):
        width, far = best.upper - best.lower, max(-best.lower, best.upper)
        if job.expired() or not 1e-6 * far < width <= 2 * far < 1e-4 * best.scale:
            break
        if (step := point_in(natural_units(program.centred(point[0])))) is None:
            break
        moved = point[0] + step[0], step[1]
        found = residuals(program, *moved)
        if not (found.upper < best.upper and found.upper - found.lower < 1e-6 * found.scale):
            break
        point, best, gain = moved, found, best.upper - found.upper
        if gain < 1e-13 * best.scale:
            break
    return point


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
