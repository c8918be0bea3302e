"""How narrow an interval that contains 0 must be, since it has no size of its own to be judged by.

Neither measure grows with an offset in the data or with a penalty, beyond what rounding does.
"""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.certificate.faces import inside, mask
from cvxmodels.conic.certificate.interval import IntervalProver
from cvxmodels.conic.data.cones import LINEAR
from cvxmodels.conic.data.geometry import extent, largest, matrices, total
from cvxmodels.conic.data.program import Program, Witness
from cvxmodels.conic.data.units import ROOM, column_max, row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, dense
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS, UNDERFLOW

_ULPS = 4 * EPS  # one rounding of x and one of the data, at each end of the interval
_UNDERFLOWS = 1e4 * UNDERFLOW  # Each operation on balls adds one to an exact 0.
# Times `_ULPS`, this is a thousandth of the default tol.
_MOST_CANCELLATION = 1e6
_DEPTH = 4  # Cones that are further from the objective than this are not followed.
_REACH = 1e-3  # of a step: a cone whose boundary is further away than this is inactive
# In a singular value decomposition, which then takes under a tenth of a second, or a few seconds.
_QUICK_FLOPS, _MOST_FLOPS = 1e8, 1e10
_MOST_ENTRIES = 2e7  # of the dense copy of the program that it needs
_NOISE = 1e-9  # of the largest singular value: a solver's multipliers show nothing below it
_NONE = np.zeros(0, int)


class Rounding(NamedTuple):
    """What the last digits of a point and of the constants amount to in the objective.

    reach   how far they can move it
    width   how much of the gap they do explain
    """

    reach: float = 0.0
    width: float = 0.0


def rounding(prover: IntervalProver, point: Witness, y: Array, integers: Array = _NONE) -> Rounding:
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
    rows = _ULPS * (_binding_constants(program, slack) + program.absolute @ x)
    first_order = _ULPS * (slopes @ x + abs(program.offset)) + prices @ rows
    second_order = _row_curvature(program, prices) @ rows**2 + _UNDERFLOWS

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


def _binding_constants(program: Program, slack: Array) -> Array:
    """|b|, with 0 in a row without variables, and in an inequality that is far from tight."""
    binds = ~program.cones.inequalities | (slack <= _REACH * abs(program.b))
    return abs(program.b) * (binds & (program.absolute.sum(axis=1) > 0))


def _without_cancellation(program: Program, prices: Array, slopes: Array) -> Array:
    """The prices, scaled down where they cancel far above the slope that they balance.

    Such multipliers come from a penalty or from nearly dependent rows. The cones are taken in the
    order of their distance from the objective, since a variable that has no cost of its own, as in
    an epigraph form, gets its slope from the cones before it.
    """
    A, kept, waiting = program.absolute, np.zeros(len(prices)), np.ones(len(prices), bool)
    for _ in range(_DEPTH):
        known = slopes > 0
        rows = waiting & (largest(program.cones, A @ known) > 0)
        cancelling = (((prices * rows) @ A)[known] / slopes[known]).max(initial=0)
        kept[rows] = prices[rows] / max(1.0, cancelling / _MOST_CANCELLATION)
        slopes, waiting = np.where(known, slopes, kept @ A), waiting & ~rows
    return kept


def weakest_variation(
    program: Program, x: Array, y: Array, integers: Array = _NONE, needed: float = 0.0
) -> float:
    """The least change of the Lagrangian's terms, for a step in one variable or in any direction.

    The step is the `_typical_length`, unless an active curved cone gives the variable a longer
    scale. Inactive cones have no terms. A penalty can hide other terms in its last digits, or
    between whole points. So the result exceeds 1 only as far as `_isolation` rules that out.
    `needed` is the scale at which the interval would pass. It gets more work while that is open.
    """
    A, cones, slack = program.absolute, program.cones, program.slack(x)
    curvature = _row_curvature(program, prices := extent(cones, y))
    gains, length = _gains(program, prices, curvature), _typical_length(program, x, slack)
    active = cones.equalities | ~inside(cones, Ball(slack, A @ np.full(len(x), _REACH * length)))
    room = extent(cones, slack) * (active & cones.curved)
    steps = np.maximum(length, _inverse(column_max(A, _inverse(room))))
    if len(integers):  # They move by 1, whatever bounds or fixes them.
        steps[integers] = 1.0
        active &= ((A != 0).sum(axis=1) != 1) | (A @ mask(integers, len(x)) == 0) | cones.curved
    held = active & ~cones.curved

    # The terms of the constraints. `rows` is the least that a step changes each by.
    rows = _least_entries(scaled(A, None, steps)) if length else 0 * slack
    # An equality whose multiplier is noise beside the other terms of its variables has no term.
    slopes = np.maximum(column_max(A, prices), abs(program.c))
    share = prices * row_max(A, 1 / np.maximum(slopes, 1e-300))
    active &= ~cones.equalities | (share > _REACH) | (curvature > 0)
    # At a degenerate vertex some multipliers are 0. With curved cones a 0 may hide a tiny one.
    if len(integers) or (cones.polyhedral and y.any()):
        active &= (prices > 0) | (curvature > 0)
    # The argument of a square has the slope of that square, however large its cone's multipliers.
    prices = np.where((curvature > 0) & ~cones.equalities, curvature * abs(slack), prices)
    of_rows = (prices * rows + curvature * rows**2 / 2)[active & np.isfinite(rows)]

    linear = (abs(program.c) * steps)[program.c != 0]
    quadratic = (program.diagonal * steps**2 / 2)[program.diagonal != 0]
    least = float(np.concatenate([of_rows, linear, quadratic, gains]).min(initial=np.inf))
    if not 0 < least < np.inf:
        return 0.0
    least = min(least, _of_cost_matrices(program) * (length or 1.0))
    entries = (len(x) + len(y)) * len(x)
    if (
        entries * len(x) > (_MOST_FLOPS if 0 < needed <= least else _QUICK_FLOPS)
        or entries > _MOST_ENTRIES
    ):
        return min(least, 1.0)
    kinks = prices * (active & (curvature == 0))
    least = min(least, _in_any_direction(program, steps, kinks, curvature, held))
    if least <= 1 or len(integers):
        return min(least, 1.0)
    weights = np.where(cones.equalities, 1.0, np.minimum(largest(cones, share), 1.0) * active)
    return max(1.0, least * _isolation(program, steps, slack, y, weights))


def _of_cost_matrices(program: Program) -> float:
    """The least slope of trace(CX) within the semidefinite cone, over all matrix variables X.

    The slopes are C's eigenvalues, or their distances from the least if the trace of X is fixed.
    They come from the data, and so show a weak term that a solver's multipliers are too rough for.
    """
    A, least = program.absolute, np.inf
    blocks = [block for block in program.cones.blocks if block.kind == "psd"]
    entries = row_max(A) * ((A != 0).sum(axis=1) == 1) if blocks else np.zeros(0)
    for block in blocks:
        costs = -(program.operator @ program.c)[block.rows] * _inverse(entries[block.rows]) ** 2
        C = matrices(block, costs) * (1 + np.eye(block.order)) / 2
        values = np.linalg.eigvalsh(C[np.isfinite(costs).all(axis=1)])
        slopes = np.hstack([abs(values), values - values[:, :1]])
        noise = LAST_DIGITS * abs(values).max(axis=1, keepdims=True, initial=0)
        least = slopes.min(where=slopes > noise, initial=least)
    return float(least)


def _in_any_direction(
    program: Program, steps: Array, kinks: Array, curvature: Array, held: Array
) -> float:
    """The weakest variation that is left where the terms of several variables cancel.

    kinks, curvature   for each row, the weight of its magnitude and that of its square
    held               a mask of the linear rows that are active. A penalty on them may be merged
                       into the costs, and then only the slope along their face shows the rest
    """
    A, c = dense(program.operator) * steps, program.c * steps
    squares = (np.sqrt(curvature)[:, None] * A)[curvature > 0][:, ~_is_defined(program)]
    found = [_least_singular_value(kinks[kinks > 0, None] * A[kinks > 0], _NOISE)]
    found.append(_least_singular_value(squares, _NOISE) ** 2 / 2)
    if program.P is not None:
        P = dense(scaled(program.P, steps, steps))
        found.append(_least_singular_value(P, len(P) * EPS) / 2)
    face = (A * _inverse(row_max(abs(A)))[:, None])[held].T
    if face.size and np.isfinite(face).all() and np.isfinite(c).all():
        normal = np.linalg.lstsq(face, c)[0]
        # The multipliers of inequalities are slopes too, away from the face.
        slopes = np.append(normal[program.cones.inequalities[held]], abs(c - face @ normal).max())
        noise = LAST_DIGITS * (abs(c) + abs(face) @ abs(normal)).max()
        found.append(abs(slopes).min(where=abs(slopes) > noise, initial=np.inf))
    return float(min(found))


def _isolation(program: Program, steps: Array, slack: Array, y: Array, weights: Array) -> float:
    """From 0 to 1: how fast the flattest direction leaves the face on which the objective is least.

    That face lies in the null spaces of P and of the equalities, and in the part of each cone that
    is orthogonal to y. For a matrix this is YS = 0. In any other cone it is the apex if y is
    interior, and otherwise a ray. `weights` say how much each cone counts.
    """
    A, (M, duals) = dense(program.operator) * steps, program.cones.dual
    y = M(y)
    interior = inside(duals, Ball(y, _REACH * largest(program.cones, y)))
    parts = [] if program.P is None else [dense(scaled(program.P, None, steps))[:, None]]
    shares = [np.ones(len(part)) for part in parts]
    for block in program.cones.blocks:
        B, s, first = A[block.rows], slack[block.rows], block.rows[:, 0]
        if block.kind == "psd":
            S = matrices(block, B.transpose(0, 2, 1).reshape(-1, B.shape[1]))
            S = S.reshape(len(B), len(steps), block.order, block.order)
            B = (
                (matrices(block, y[block.rows])[:, None] @ S)
                .reshape(*S.shape[:2], -1)
                .swapaxes(1, 2)
            )
        elif block.kind not in LINEAR:
            ray = s * _inverse(np.linalg.norm(s, axis=1, keepdims=True))
            across = B - ray[:, :, None] * (ray[:, None] @ B)
            at_apex = abs(s).max(axis=1) <= _REACH * abs(B).max(axis=(1, 2))
            B = np.where(interior[first, None, None], B, across * ~at_apex[:, None, None])
        parts, shares = [*parts, B], [*shares, weights[first]]
    rows = [
        (B * (share * _inverse(abs(B).max(axis=(1, 2))))[:, None, None]).reshape(-1, len(steps))
        for B, share in zip(parts, shares, strict=True)
    ]
    if len(G := np.vstack(rows)) < len(steps) or not np.isfinite(G).all():
        return 0.0
    least = np.linalg.svd(G, compute_uv=False)[-1]
    return float(min(least, 1.0)) if least > _NOISE else 0.0


def _least_singular_value(M: Array, noise: float) -> float:
    """Of those above this share of the largest, or infinity."""
    values = np.linalg.svd(M, compute_uv=False) if M.size and np.isfinite(M).all() else np.zeros(1)
    return float(values.min(where=values > noise * values[0], initial=np.inf))


def _gains(program: Program, prices: Array, curvature: Array) -> Array:
    """What a slope s gains before squares of weight q outweigh it, which is s²/q.

    There is one for each variable that has both. Its slope is the least of its cost and of its
    terms in the rows that carry another variable's slope to it, as the row of an epigraph does.
    """
    A, slopes = program.absolute, np.where(program.c != 0, abs(program.c), np.inf)
    squares = np.maximum(program.diagonal, curvature @ (A * A))
    for _ in range(_DEPTH if squares.any() else 0):
        carries = (curvature == 0) & (prices * row_max(A, 1 / slopes) > _REACH)
        terms = scaled(A, prices * carries, None).T
        carried = _least_entries(terms if isinstance(terms, np.ndarray) else terms.tocsr())
        slopes = np.minimum(slopes, carried)
    both = (squares > 0) & (slopes < np.inf)
    return slopes[both] / squares[both] * slopes[both]


def _typical_length(program: Program, x: Array, slack: Array) -> float:
    """The size of x, within the range of the steps that account for one constant each, up to 1.

    So a solution that grows far beyond its data widens nothing.
    """
    A, entries = program.absolute, row_max(program.absolute)
    used = (program.b != 0) & (entries > 0)
    shortest = (abs(program.b[used]) / A.sum(axis=1)[used]).min() if used.any() else 0.0
    longest = (_binding_constants(program, slack)[used] / entries[used]).max(initial=0) or np.inf
    return float(min(1.0, max(shortest, min(abs(x).max(initial=0), longest))))


def _row_curvature(program: Program, prices: Array) -> Array:
    """For each row that holds the argument of a square, the weight of that square.

    A square stands in the objective, behind an equality, or in a cone ‖z‖² ≤ 2uw with u or w fixed.
    """
    A, weights = program.absolute, np.zeros(len(program.b))
    if program.P is not None:
        least = _least_entries(scaled(A, None, program.diagonal * _is_defined(program)))
        weights = np.where(program.cones.equalities & np.isfinite(least), least, 0.0)
    for block in program.cones.blocks:
        for u, w in permutations(block.rows[:, :2].T) if block.kind == "rotated" else ():
            fixed = (A[w].sum(axis=1) == 0) & (program.b[w] > 0)
            weights[block.rows[fixed, 2:]] = (prices[u[fixed]] / program.b[w[fixed]])[:, None]
    return weights


def _is_defined(program: Program) -> Array:
    """A mask of the squared variables that stand for the rest of one equation."""
    A = program.absolute
    in_equation = program.cones.equalities @ A == 1
    return in_equation & (A.sum(axis=0) == 1) & (column_max(A) == 1) & (program.diagonal != 0)


def _least_entries(size: Matrix) -> Array:
    """The least positive entry of each row, or infinity."""
    if isinstance(size, np.ndarray):
        return size.min(axis=1, where=size > 0, initial=np.inf)
    inverted = size.copy()
    inverted.data = _inverse(size.data)
    return 1 / row_max(inverted)


def _inverse(values: Array) -> Array:
    return np.divide(1, values, where=values > 0, out=0 * values)
