"""The weakest variation of the objective around a point, which a gap around 0 is relative to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxmodels.conic.certificate.faces import inside, mask
from cvxmodels.conic.certificate.interval import IntervalProver
from cvxmodels.conic.certificate.near_zero.face_slopes import POLISHED, least_slope
from cvxmodels.conic.certificate.near_zero.spectrum import least_eigenvalue, least_singular_value
from cvxmodels.conic.certificate.near_zero.terms import (
    DEPTH,
    NONE,
    REACH,
    binding_constants,
    is_defined,
    least_entries,
    row_curvature,
)
from cvxmodels.conic.certificate.repair_strategy import rebased_multipliers
from cvxmodels.conic.certificate.weak_duality import reduced
from cvxmodels.conic.data.cones import LINEAR
from cvxmodels.conic.data.geometry import extent, largest, matrices
from cvxmodels.conic.data.program import Program, Step
from cvxmodels.conic.data.units import column_max, row_max, scaled
from cvxmodels.numerics.arrays import Array, Matrix, dense, reciprocal, transposed
from cvxmodels.numerics.verified.ball import Ball

# Each link of a chain of definitions takes a pass over their rows. This many take about as long
# as the rest of a proof. A longer chain gives the slope 0.
_MOST_LINKS = 100
# In the Gram matrix of a dense copy of the program, which takes milliseconds, or under a second.
_QUICK_FLOPS, _MOST_FLOPS = 1e8, 1e10
_MOST_ENTRIES = 2e7  # of that copy, which only `_isolation` makes


def weakest_variation(
    prover: IntervalProver,
    x: Array,
    y: Array,
    needed: float,
    integers: Array = NONE,
    reductions: Sequence[Step] = (),
) -> float:
    """The least change of the Lagrangian's terms, for a step in one variable or in any direction.

    The step is the `_typical_length`, unless an active curved cone gives the variable a longer
    scale. Inactive cones have no terms. A penalty can hide other terms in its last digits, or
    between whole points. So the result exceeds 1 only as far as `_isolation` rules that out.

    `needed` is the least scale at which the interval could pass. A large program is measured along
    its variables alone if that already fails it, or if rounding passes it at any scale. The
    multipliers belong to the face that the `reductions` lead to.
    """
    program = prover.program
    A, cones, slack = program.absolute, program.cones, program.slack(x)
    curvature = row_curvature(program, prices := extent(cones, y))
    gains, length = _gains(program, prices, curvature), _typical_length(program, x, slack)
    active = cones.equalities | ~inside(cones, Ball(slack, A @ np.full(len(x), REACH * length)))
    room = extent(cones, slack) * (active & cones.curved)
    steps = np.maximum(length, reciprocal(column_max(A, reciprocal(room))))
    if len(integers):  # They move by 1, whatever bounds or fixes them.
        steps[integers] = 1.0
        active &= ((A != 0).sum(axis=1) != 1) | (A @ mask(integers, len(x)) == 0) | cones.curved
    held = active.copy()

    # The terms of the constraints. `rows` is the least that a step changes each by.
    rows = least_entries(scaled(A, None, steps)) if length else 0 * slack
    # An equality whose multiplier is noise beside the other terms of its variables has no term.
    slopes = np.maximum(column_max(A, prices), abs(program.c))
    share = prices * row_max(A, 1 / np.maximum(slopes, 1e-300))
    active &= ~cones.equalities | (share > REACH) | (curvature > 0)
    # At a degenerate vertex some multipliers are 0. In a curved cone a 0 may hide a tiny one.
    if len(integers) or y.any() or not program.c.any():
        active &= (prices > 0) | (curvature > 0) | (cones.curved & (not len(integers)))
    # The argument of a square has the slope of that square, however large its cone's multipliers.
    prices = np.where((curvature > 0) & ~cones.equalities, curvature * abs(slack), prices)
    of_rows = (prices * rows + curvature * rows**2 / 2)[active & np.isfinite(rows)]

    linear = (abs(program.c) * steps)[program.c != 0]
    quadratic = (program.diagonal * steps**2 / 2)[program.diagonal != 0]
    least = float(np.concatenate([of_rows, linear, quadratic, gains]).min(initial=np.inf))
    if not 0 < least < np.inf:
        return 0.0
    least = min(least, _of_cost_matrices(program) * (length or 1.0))
    if (idle := held & ~active).any() and not len(integers):
        squares = np.maximum(program.diagonal, curvature @ (A * A))
        B, unknown = scaled(A[idle], None, steps), (slopes == 0) & (squares == 0)
        of_squares = _passed_on(B, np.sqrt(squares / 2) * steps, unknown) ** 2
        least = min(least, _passed_on(B, slopes * steps, unknown), of_squares)
    entries = (len(x) + len(y)) * len(x)
    if entries * len(x) > _QUICK_FLOPS and not 0 < needed <= least:
        return min(least, 1.0)
    kinks = prices * (active & (curvature == 0))
    face, on_face = program, y
    if reductions and (proved := reduced(program, reductions)):
        face, on_face = proved, rebased_multipliers(cones, reductions, y)
        held |= face.cones.equalities & ~cones.equalities
    along_face = least_slope(face, steps, x, on_face, held, ~(prover.curvature.least > 0))
    together = np.inf if len(integers) else least * _conditioning(program, steps, held, curvature)
    least = min(least, along_face, together, _in_any_direction(program, steps, kinks, curvature))
    if least <= 1 or len(integers) or entries * len(x) > _MOST_FLOPS or entries > _MOST_ENTRIES:
        return min(least, 1.0)
    weights = np.where(cones.equalities, 1.0, np.minimum(largest(cones, share), 1.0) * active)
    return max(1.0, least * _isolation(program, steps, slack, y, weights))


def _passed_on(size: Matrix, slopes: Array, unknown: Array) -> float:
    """The least slope that rows without multipliers pass on to the `unknown` variables.

    At an exact fit, the multiplier 0 is as valid as any other for the row that defines a weak term.
    """
    least = np.inf
    for _ in range(_MOST_LINKS):
        if not unknown.any():
            return float(least)
        gained = unknown * column_max(size, reciprocal(row_max(size, reciprocal(slopes))))
        if not gained.any():
            return float(least)
        least = gained.min(where=gained > 0, initial=least)
        slopes, unknown = slopes + gained, unknown & (gained == 0)
    return 0.0


def _of_cost_matrices(program: Program) -> float:
    """The least slope of trace(CX) within the semidefinite cone, over all matrix variables X.

    The slopes are C's eigenvalues, or their distances from the least if the trace of X is fixed.
    They come from the data, and so show a weak term that a solver's multipliers are too rough for.
    """
    A, least = program.absolute, np.inf
    blocks = [block for block in program.cones.blocks if block.kind == "psd"]
    entries = row_max(A) * ((A != 0).sum(axis=1) == 1) if blocks else np.zeros(0)
    for block in blocks:
        costs = -(program.operator @ program.c)[block.rows] * reciprocal(entries[block.rows]) ** 2
        C = matrices(block, costs) * (1 + np.eye(block.order)) / 2
        values = np.linalg.eigvalsh(C[np.isfinite(costs).all(axis=1)])
        slopes = np.hstack([abs(values), values - values[:, :1]])
        noise = POLISHED * abs(values).max(axis=1, keepdims=True, initial=0)
        least = slopes.min(where=slopes > noise, initial=least)
    return float(least)


def _in_any_direction(program: Program, steps: Array, kinks: Array, curvature: Array) -> float:
    """The weakest variation that is left where the terms of several variables cancel.

    kinks, curvature   for each row, the weight of its magnitude and that of its square
    """
    A = program.operator
    squares = scaled(A, np.sqrt(curvature), steps * ~is_defined(program))
    found = [least_singular_value(scaled(A, kinks, steps)), least_singular_value(squares) ** 2 / 2]
    if program.P is not None and (program.P != 0).sum() > np.count_nonzero(program.diagonal):
        found.append(least_eigenvalue(scaled(program.P, steps, steps)) / 2)
    return float(np.nan_to_num(np.min(found), nan=0.0, posinf=np.inf))


def _conditioning(program: Program, steps: Array, active: Array, curvature: Array) -> float:
    """From 0 to 1: how much the rows together can weaken a direction, whatever their multipliers.

    A step changes the `active` linear rows and the arguments of smooth terms, each scaled to 1, by
    their least singular value or more. A smooth objective may change by only the square of that.
    """
    cones = program.cones
    smooth = (curvature > 0) | (active & cones.rows_of("entropy", "power"))
    A = scaled(program.operator, None, steps * ~is_defined(program))
    rows = (smooth | (active & ~cones.curved)) * reciprocal(row_max(abs(A)))
    A = scaled(A, rows, None)  # A weak column is a weak variable, which is measured by itself.
    least = min(least_singular_value(scaled(A, None, reciprocal(column_max(abs(A))))), 1.0)
    return float(np.nan_to_num(least**2 if smooth.any() else least))


def _isolation(program: Program, steps: Array, slack: Array, y: Array, weights: Array) -> float:
    """From 0 to 1: how fast the flattest direction leaves the face on which the objective is least.

    That face lies in the null spaces of P and of the equalities, and in the part of each cone that
    is orthogonal to y. For a matrix this is YS = 0. In any other cone it is the apex if y is
    interior, and otherwise a ray. `weights` say how much each cone counts.
    """
    A, (M, duals) = dense(program.operator) * steps, program.cones.dual
    y = M(y)
    interior = inside(duals, Ball(y, REACH * largest(program.cones, y)))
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
            ray = s * reciprocal(np.linalg.norm(s, axis=1, keepdims=True))
            across = B - ray[:, :, None] * (ray[:, None] @ B)
            at_apex = abs(s).max(axis=1) <= REACH * abs(B).max(axis=(1, 2))
            B = np.where(interior[first, None, None], B, across * ~at_apex[:, None, None])
        parts, shares = [*parts, B], [*shares, weights[first]]
    rows = [
        (B * (share * reciprocal(abs(B).max(axis=(1, 2))))[:, None, None]).reshape(-1, len(steps))
        for B, share in zip(parts, shares, strict=True)
    ]
    if len(G := np.vstack(rows)) < len(steps) or not np.isfinite(G).all():
        return 0.0
    return min(least_singular_value(G, of_full_rank=True), 1.0)


def _gains(program: Program, prices: Array, curvature: Array) -> Array:
    """What a slope s gains before squares of weight q outweigh it, which is s²/q.

    There is one for each variable that has both. Its slope is the least of its cost and of its
    terms in the rows that carry another variable's slope to it, as the row of an epigraph does.
    """
    A, slopes = program.absolute, np.where(program.c != 0, abs(program.c), np.inf)
    squares = np.maximum(program.diagonal, curvature @ (A * A))
    for _ in range(DEPTH if squares.any() else 0):
        carries = (curvature == 0) & (prices * row_max(A, 1 / slopes) > REACH)
        slopes = np.minimum(slopes, least_entries(transposed(scaled(A, prices * carries, None))))
    both = (squares > 0) & (slopes < np.inf)
    return slopes[both] / squares[both] * slopes[both]


def _typical_length(program: Program, x: Array, slack: Array) -> float:
    """The size of x, within the range of the steps that account for one constant each, up to 1.

    So a solution that grows far beyond its data widens nothing.
    """
    A, entries = program.absolute, row_max(program.absolute)
    used = (program.b != 0) & (entries > 0)
    shortest = (abs(program.b[used]) / A.sum(axis=1)[used]).min() if used.any() else 0.0
    longest = (binding_constants(program, slack)[used] / entries[used]).max(initial=0) or np.inf
    return float(min(1.0, max(shortest, min(abs(x).max(initial=0), longest))))
