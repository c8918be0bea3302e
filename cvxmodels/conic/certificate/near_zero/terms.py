"""What both measures read from a program: its binding constants and the weights of its squares."""

from __future__ import annotations

from itertools import permutations

import numpy as np

from cvxmodels.conic.data.program import Program
from cvxmodels.conic.data.units import column_max, row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, reciprocal

DEPTH = 4  # Cones that are further from the objective than this are not followed.
# Of a step: a cone whose boundary is further away than this is inactive. It is the root of the
# default tol, which is how far that tol leaves a point from the minimum of a square.
REACH = 1e-3
NONE = np.zeros(0, int)


def binding_constants(program: Program, slack: Array) -> Array:
    """|b|, with 0 in a row without variables, and in an inequality that is far from tight."""
    binds = ~program.cones.inequalities | (slack <= REACH * abs(program.b))
    return abs(program.b) * (binds & (program.absolute.sum(axis=1) > 0))


def row_curvature(program: Program, prices: Array) -> Array:
    """For each row that holds the argument of a square, the weight of that square.

    A square stands in the objective, behind an equality, or in a cone ‖z‖² ≤ 2uw with u or w fixed.
    """
    A, weights = program.absolute, np.zeros(len(program.b))
    if program.P is not None:
        least = least_entries(scaled(A, None, program.diagonal * is_defined(program)))
        weights = np.where(program.cones.equalities & np.isfinite(least), least, 0.0)
    for block in program.cones.blocks:
        for u, w in permutations(block.rows[:, :2].T) if block.kind == "rotated" else ():
            fixed = (A[w].sum(axis=1) == 0) & (program.b[w] > 0)
            weights[block.rows[fixed, 2:]] = (prices[u[fixed]] / program.b[w[fixed]])[:, None]
    return weights


def is_defined(program: Program) -> Array:
    """A mask of the squared variables that stand for the rest of one equation."""
    A = program.absolute
    in_equation = program.cones.equalities @ A == 1
    return in_equation & (A.sum(axis=0) == 1) & (column_max(A) == 1) & (program.diagonal != 0)


def least_entries(size: Matrix) -> Array:
    """The least positive entry of each row, or infinity."""
    if isinstance(size, np.ndarray):
        return size.min(axis=1, where=size > 0, initial=np.inf)
    inverted = size.copy()
    inverted.data = reciprocal(size.data)
    return 1 / row_max(inverted)
