"""One solve with the cones shrunk, so that the answer lies inside the true ones.

For a direction e inside the cones and their duals, the solver gets b - εe for b and c + εAᵀe for c.
Its x then has a slack of at least εe, and εe added to its y gives multipliers for the true c. The
gap that this leaves is about ε(eᵀs + eᵀy).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.certificate.weak_duality import objective
from cvxmodels.conic.data.geometry import inward, largest
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import Units
from cvxmodels.conic.solvers.answer import Answer
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS

FULL_ACCURACY = 1e-12  # what a solver is asked for where there is no margin
# Of the margin: what it is asked for otherwise. A hundredth takes half as many iterations again on
# exponential cones, and with the whole margin some answers lie outside the cones.
_ACCURACY = 0.1
_NEAR_ZERO = 1e-4  # in the solver's units: a slack or a multiplier below this may be meant as 0


class SolverPoint(NamedTuple):
    """A solver's point, in the program's own units.

    value              of the objective, with the digits that its terms cancel
    active, inactive   the signed rows whose slacks look like 0, and those whose multipliers do
    usable             whether it has converged, or its two objectives agree to a few digits
    inside             whether the margin outweighs its residuals
    """

    x: Array
    y: Array
    value: float
    active: Array
    inactive: Array
    usable: bool
    inside: bool


def solve_shrunk(
    program: Program,
    units: Units,
    margin: float,
    sides: tuple[bool, bool],
    solve: Callable[[Program, float], Answer],
) -> SolverPoint | Answer:
    """Solve in these units, with the primal and the dual cones shrunk as `sides` says.

    If there is no point, the result is the solver's ray, or a failure.
    """
    cones, scaled = program.cones, units.of(program)
    # A cone that no variable enters needs no margin, and may have no room for one.
    direction = inward(cones) * (largest(cones, program.absolute.sum(axis=1)) > 0)
    primal = margin * sides[0] * direction
    dual = margin * (sides[1] and not program.constant) * direction
    if units.centre is not None and primal.any():  # The margin must exceed the rounding of x.
        lost = 8 * EPS * (program.absolute @ abs(units.centre))
        lost = units.rows * (lost if units.rotation is None else abs(units.rotation) @ lost)
        primal = primal + direction * np.minimum(largest(cones, lost), 0.1)
    shrunk = Program(scaled.A, scaled.b - primal, cones, scaled.c + dual @ scaled.A, scaled.P)
    claim, x, y = answer = solve(shrunk, _ACCURACY * margin or FULL_ACCURACY)
    if answer.point is not None:
        x, y = answer.point
        slack = shrunk.b - scaled.A @ x
        active = np.flatnonzero(cones.signed & (slack < np.minimum(10 * y, _NEAR_ZERO)))
        inactive = np.flatnonzero(cones.signed & (y < np.minimum(10 * slack, _NEAR_ZERO)))
        residual = shrunk.gradient(x) + y @ scaled.A
        near = abs(slack @ y) + abs(residual @ x) < _NEAR_ZERO * (1 + abs(shrunk.value(x)))
        misses = np.where(cones.equalities, abs(slack), -slack * cones.signed)
        inside = max(misses.max(initial=0), abs(residual).max()) < margin / 4
        x, y = units.back(program, x, y + dual)
        value = float(objective(program, x).mid)
        return SolverPoint(x, y, value, active, inactive, claim == "converged" or near, inside)
    x, y = 0 * scaled.c if x is None else x, 0 * scaled.b if y is None else y
    # A ray that only the shrinking accounts for shows no more than that there is no interior.
    if claim == "infeasible" and scaled.b @ y > shrunk.b @ y / 2:
        return Answer("failed")
    if claim == "unbounded" and scaled.c @ x > shrunk.c @ x / 2:
        return Answer("failed")
    return Answer(claim, *units._replace(centre=None).back(program, x, y))
