"""Many soft-margin SVMs on the rows of one Gram matrix, proved in one pass.

Each problem is a column of every array, with a cost of 0 on the rows that it leaves out. The bounds
are those of `ScalarProgram`, in a space whose sums run over each column by itself.
"""

from __future__ import annotations

import numpy as np

from cvxmodels.core.certificate import Certificate
from cvxmodels.kernel.certificate.programs import ScalarProgram
from cvxmodels.kernel.certificate.space import KernelSpace
from cvxmodels.kernel.certificate.witness import column_points
from cvxmodels.kernel.data.costs import Costs
from cvxmodels.kernel.data.gram import Gram
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball


class _Columns(KernelSpace):
    def dot(self, values: Ball, weights: Array) -> Ball:
        return values.dot(weights, by_column=True)

    def total(self, values: Array) -> Ball:
        ones = np.ones(len(values))
        return Ball.of_sum(ones @ values, ones @ abs(values), len(values))


def prove_together(gram: Gram, costs: Costs, signs: Array, coef: Array) -> list[Certificate]:
    """A certificate for each column of `coef`, on the rows whose entry of `signs` is ±1, not 0.

    The kernel must be a built-in Mercer kernel other than the linear one. There is no KKT report.
    """
    assert gram.kernel.mercer and not costs.hard
    program, space = ScalarProgram(signs, costs.against(signs != 0)), _Columns(gram)
    alpha = program.clipped(program.multipliers(coef))
    u = space.vectors(None, None, program.coef(alpha))[1]
    points = column_points(signs, costs.values, u)
    lower = program.lower(space, alpha, u)
    upper = program.upper(space, u, np.array([primal["b"] for primal, _ in points]), np.inf)[0]
    # A saved file allows for this much. With 0 in the interval, it would excuse a gap.
    rounding = np.where(lower.lower > 0, lower.rad + 2 * upper.rad, 0.0)
    ends = zip(np.maximum(lower.lower, 0.0), upper.upper, points, rounding, strict=True)
    return [Certificate(low, high, *point, rounding=rad) for low, high, point, rad in ends]
