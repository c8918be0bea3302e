"""Programs that enclose one whose quadratic constraints are held through a rounded factor.

Each such constraint is the rotated cone ‖2Fx‖² ≤ 2uw with w = 2. Lowering the constants of u and w
by the factor's error gives a program inside the true one, and raising them gives one outside it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxmodels.conic.certificate.box import implied_box
from cvxmodels.conic.data.cone_form import Factored
from cvxmodels.conic.data.program import Program
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball


def inner(program: Program, quadratics: Sequence[Factored], reach: Array) -> Program:
    """Its feasible points with |x| ≤ `reach` are feasible for the true forms."""
    b = program.b.copy()
    for quadratic in quadratics:
        b[quadratic.row] = (b[quadratic.row] - _error(quadratic, reach)).lower
        b[quadratic.row + 1] = (2.0 - 2.0 * Ball(quadratic.relative)).lower
    return program.replace(b=b) if quadratics else program


def outer(program: Program, quadratics: Sequence[Factored], reach: Array) -> Program:
    """It allows every point with |x| ≤ `reach` that is feasible for the true forms."""
    b = program.b.copy()
    for quadratic in quadratics:
        b[quadratic.row] = (b[quadratic.row] + _error(quadratic, reach)).upper
        b[quadratic.row + 1] = (2.0 / (1.0 - Ball(quadratic.relative))).upper
    return program.replace(b=b) if quadratics else program


def implied_reach(program: Program, quadratics: Sequence[Factored]) -> Array:
    """A bound on |x| at every feasible point, in the columns that the errors depend on."""
    reach, usable = np.zeros(len(program.c)), np.ones(len(program.b), bool)
    if any(len(quadratic.columns) for quadratic in quadratics):
        usable[[quadratic.row + k for quadratic in quadratics for k in (0, 1)]] = False
        box = np.maximum(*map(abs, implied_box(program, usable)))
        for quadratic in quadratics:
            reach[quadratic.columns] = np.where(quadratic.absolute > 0, box[quadratic.columns], 0.0)
    return reach


def _error(quadratic: Factored, reach: Array) -> Ball:
    size = Ball(reach[quadratic.columns])
    return (size * size * quadratic.absolute).sum()
