"""Gauss-Newton steps toward a common zero of the squares that an objective was typed as.

Newton's method on the multiplied-out objective stops at half the digits, or sooner where the zeros
form a curve. The roots of the squares can be driven to the rounding of the point.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.numerics.arrays import Array
from cvxmodels.polynomial.algebra.evaluator import Evaluator
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.squares import TypedSquares

_MAX_ENTRIES = 1e6  # of the dense Jacobian, whose least-squares solve then takes under a second
_MAX_STEPS = 30  # A step at a double root gains one bit of the point, and two of the residual.


def nearest_zero(program: PolyProgram, typed: TypedSquares, frame: Frame, x: Array) -> Array:
    """x, moved by least-norm steps for as long as each halves the residual. Integers stay."""
    roots = tuple(root for _, root in typed.squares)
    if len(roots) * program.n > _MAX_ENTRIES:
        return x
    local = Frame(x * program.shifts_cheaply, frame.radii)
    equations = PolyProgram(
        program.variables, Polynomial.constant(0), (), roots + program.equalities
    )
    evaluator = Evaluator(local.normalize(equations), program.whole)
    u, best, least = local.inward(x), x, np.inf
    for _ in range(_MAX_STEPS):
        powers = evaluator.powers(u[:, None])
        residual = (evaluator.levels @ powers)[1:, 0]
        if not (size := float(np.linalg.norm(residual))) < least / 2:
            break
        best, least = local.outward(u), size
        jacobian = evaluator.jacobians(evaluator.slopes @ powers)[0, 1:] * ~evaluator.fixed
        u = u - np.linalg.lstsq(jacobian, residual)[0] * ~evaluator.fixed
    return best
