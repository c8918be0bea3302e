"""The width of an interval around 0 that rounding at its point explains."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxmodels.conic.certificate.faces import mask
from cvxmodels.conic.certificate.interval import IntervalProver
from cvxmodels.conic.certificate.near_zero.terms import (
    DEPTH,
    NONE,
    binding_constants,
    row_curvature,
)
from cvxmodels.conic.data.geometry import extent, largest, total
from cvxmodels.conic.data.program import Program, Witness
from cvxmodels.conic.data.units import ROOM
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.rounding import EPS, UNDERFLOW

_ULPS = 4 * EPS  # one rounding of x and one of the data, at each end of the interval
_UNDERFLOWS = 1e4 * UNDERFLOW  # Each operation on balls adds one to an exact 0.
# Times `_ULPS`, this is a thousandth of the default tol.
_MOST_CANCELLATION = 1e6


class Rounding(NamedTuple):
    """What the last digits of a point and of the constants amount to in the objective.

    reach   how far they can move it
    width   how much of the gap they do explain
    """

    reach: float = 0.0
    width: float = 0.0


def rounding(prover: IntervalProver, point: Witness, y: Array, integers: Array = NONE) -> Rounding:
    """The gap is a sum of products yᵀs, one for each cone, and each is excused by its own rounding.

    So the rounding of a penalty excuses no other term. An equation adds nothing to the gap, since
    the bounds are those of an enclosure that solves it exactly. Nor does a quadratic form, to first
    order, unless its last digits decide whether it is convex. The `integers` are exact.
    """
    program, units = prover.program, prover.units
    cones, slack = program.cones, program.slack(point.vector)
    x = np.minimum(abs(point.vector), ROOM * units.columns)
    bends = 0 * x if program.P is None else abs(program.P) @ x
    size = extent(cones, np.minimum(abs(y), ROOM * units.rows / units.objective))
    prices = _without_cancellation(program, size, slopes := abs(program.c) + bends)
    rows = _ULPS * (binding_constants(program, slack) + program.absolute @ x)
    first_order = _ULPS * (slopes @ x + abs(program.offset)) + prices @ rows
    second_order = row_curvature(program, prices) @ rows**2 + _UNDERFLOWS

    solved = cones.face(mask(point.tight, cones.size) & cones.signed).equalities
    products = -y * accurate_product(program.operator, point.vector, program.b).mid
    # The point misses the rows that its enclosure solves, which can give other rows a slack that
    # the enclosure lacks. Those products cancel in the sum over all rows.
    most, first = total(cones, prices * rows), np.unique(cones.first_rows)
    shares = min(
        np.clip(total(cones, part), -most, most)[first].sum()
        for part in (products, products * ~solved)
    )
    doubtful = (prover.curvature.least < 0) & ~mask(integers, len(x))
    explained = max(shares, 0.0) + _ULPS * (bends * x)[doubtful].sum()
    # Each end has its share. Enclosures have twice the precision, so they leave eps² of the terms.
    explained = min(2 * explained + _ULPS * first_order, first_order)
    return Rounding(float(first_order + second_order), float(explained + second_order))


def _without_cancellation(program: Program, prices: Array, slopes: Array) -> Array:
    """The prices, scaled down where they cancel far above the slope that they balance.

    Such multipliers come from a penalty or from nearly dependent rows. The cones are taken in the
    order of their distance from the objective, since a variable that has no cost of its own, as in
    an epigraph form, gets its slope from the cones before it.
    """
    A, kept, waiting = program.absolute, np.zeros(len(prices)), np.ones(len(prices), bool)
    for _ in range(DEPTH):
        known = slopes > 0
        rows = waiting & (largest(program.cones, A @ known) > 0)
        cancelling = (((prices * rows) @ A)[known] / slopes[known]).max(initial=0)
        kept[rows] = prices[rows] / max(1.0, cancelling / _MOST_CANCELLATION)
        slopes, waiting = np.where(known, slopes, kept @ A), waiting & ~rows
    return kept
