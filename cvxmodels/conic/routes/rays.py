"""Candidate rays. A ray is a feasible point of other constraints, and is sought like one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxmodels.conic.data import hidden
from cvxmodels.conic.data.program import Program, Witness
from cvxmodels.conic.data.units import row_max, scaled
from cvxmodels.conic.routes.facial_reduction import Solve, relative_interior
from cvxmodels.core.certificate import Candidate
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.error_free import accurate_product

_FAR = 1e6  # times the size of a feasible point
# Times what a point misses by: a row with more room is left out of a contradiction. It is a choice,
# which keeps the magnified constants within three digits. A poor one can only lose a ray.
_SLACK = 1e3


def as_farkas_ray(y: Array | None) -> Iterator[Candidate]:
    if y is not None and y.any():
        yield Candidate({}, hidden.offered(Witness(y)), ray=True)


def farkas_rays(program: Program, claimed: Array | None, solve: Solve) -> Iterator[Candidate]:
    """The solver's own ray, and then one in the relative interior of the set of them."""
    yield from as_farkas_ray(claimed)
    if program.b.any():
        rays = program.dual_constraints(0 * program.c)
        rays = rays.with_rows("zero", program.b[None], -np.ones(1))
        if y := relative_interior(rays, solve).witness:
            yield Candidate({}, hidden.offered(y), ray=True)


def magnified_rays(program: Program, x: Array, solve: Solve) -> Iterator[Candidate]:
    """A ray of the linear rows that x nearly meets, in units in which it misses them by 1.

    A solver overlooks a contradiction below its tolerance, which may be far above the last digits.
    This is a step of iterative refinement, with the residual in extra precision.
    """
    cones, weights = program.cones, row_max(program.absolute)
    slack = -accurate_product(program.operator, x, program.b).mid
    linear = (weights > 0) & ~cones.curved
    slack = np.divide(slack, weights, where=linear, out=0 * slack)
    miss = np.where(cones.equalities, abs(slack), -slack).max(initial=0)
    if not 0 < miss < np.inf:
        return
    near = linear & (slack <= _SLACK * miss)
    A = scaled(program.A[near], 1 / weights[near], None)
    answer = solve(Program(A, slack[near] / miss, cones.on_rows(near), 0 * program.c))
    if answer.claim == "infeasible" and answer.y is not None:
        y = np.zeros(len(slack))
        y[near] = answer.y / weights[near]
        yield from as_farkas_ray(y)


def descent_rays(program: Program, claimed: Array | None, solve: Solve) -> Iterator[Candidate]:
    """The same for unboundedness, with a feasible point to begin from. There may be none."""
    if not program.c.any():
        return
    start, y = relative_interior(program, solve)
    if start and claimed is not None and claimed.any():
        yield from _along(start, Witness(claimed))
    yield from as_farkas_ray(y)
    rays = program.recession_cone().with_rows("zero", program.c[None], -np.ones(1))
    if start and (d := relative_interior(rays, solve).witness):
        yield from _along(start, d)


def _along(start: Witness, d: Witness) -> Iterator[Candidate]:
    """The ray. Where it cannot be proved, a point far along it still bounds the optimum."""
    yield Candidate(hidden.offered(d) | hidden.started(start), {}, ray=True)
    length = _FAR * (abs(start.vector).max() or 1.0) / (abs(d.vector).max() or 1.0)
    yield Candidate(hidden.offered(start._replace(vector=start.vector + length * d.vector)), {})
