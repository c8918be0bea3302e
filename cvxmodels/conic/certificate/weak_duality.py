"""Bounds on the optimum of a cone program, and proofs that it has none.

For minimizing f(x) = ½xᵀPx + cᵀx + offset subject to b - Ax ∈ K:

1. f at a feasible point is an upper bound.
2. Let y ∈ K*, let w be any point, and let r = Pw + c + Aᵀy. If P ⪰ diag(μ), every feasible x has

       f(x) ≥ f(w) - yᵀ(b - Aw) + Σⱼ rⱼ(xⱼ - wⱼ) + ½μⱼ(xⱼ - wⱼ)².

   A term with μⱼ > 0 is at least -rⱼ²/2μⱼ. For the others, y and w are moved until rⱼ = 0. What is
   left is bounded over the box that the constraints imply (Neumaier and Shcherbina, Safe bounds in
   linear and mixed-integer linear programming, Math. Program. 99, 2004).
3. If y ∈ K*, Aᵀy = 0 and bᵀy < 0, no x is feasible (Farkas).
4. If -Ad ∈ K, Pd = 0 and cᵀd < 0, then f falls without end from any feasible point.
5. If z ∈ K*, Aᵀz = 0 and bᵀz = 0, every feasible slack is orthogonal to z. So it is 0 in the signed
   rows where z is positive, if z is interior to the face that its zeros define. Item 2 then needs y
   only in the dual of that smaller cone (Borwein and Wolkowicz, Facial reduction for a cone-convex
   programming problem, J. Austral. Math. Soc. 30, 1981).

Each point is an enclosure from `feasible_point`, and each bound holds for all of it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvxmodels.conic.certificate.box import implied_box
from cvxmodels.conic.certificate.curvature import Curvature, curvature
from cvxmodels.conic.certificate.faces import inside, mask, rebased
from cvxmodels.conic.certificate.feasibility import Feasible, feasible_point
from cvxmodels.conic.certificate.repair_strategy import (
    into_dual_cones,
    rebased_multipliers,
    with_idle_bounds,
)
from cvxmodels.conic.data.program import Constraints, Program, Step, Witness
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

_MOVED = (
    "equations that depend on each other to their last digits are moved by {:.1e} to agree. "
    "Read exactly, they may give another optimum, or none"
)
_SINGULAR = "a quadratic form is semidefinite only to its last digits, and nothing bounds {}"


class Bound(NamedTuple):
    """One end of the interval, which is infinite if nothing supports it.

    witness   the point repaired. The same bound follows from it again, unless it is `sensitive`
    caveat    None if the bound is proved. Otherwise, why it holds only for data that are moved in
              their last digits
    feasible  whether an exactly feasible point lies beside the witness, but for the caveat
    tangent   for a lower bound, its w
    """

    value: float
    witness: Witness
    caveat: str | None = None
    feasible: bool = False
    tangent: Array | None = None
    sensitive: bool = False


@np.errstate(all="ignore")
def upper_bound(
    program: Program, x: Witness, reach: Array | None = None, deadline: float = math.inf
) -> Bound:
    """The objective at a feasible point beside x, with |x| ≤ `reach` if that is given."""
    found = feasible_point(program, x, deadline=deadline)
    if found is None or (reach is not None and (abs(found.ball).upper > reach).any()):
        return Bound(math.inf, x)
    value = objective(program, found.centre) + _gradient(program, found.centre) @ found.change
    value = value + _half_square(program.P, found.change)
    repaired = _repaired(x, found)
    return Bound(float(value.upper), repaired, _caveat(found), True, sensitive=found.sensitive)


@np.errstate(all="ignore")
def lower_bound(
    program: Program,
    y: Witness,
    w: Array,
    reductions: Sequence[Step] = (),
    convexity: Curvature | None = None,
    deadline: float = math.inf,
) -> Bound:
    """The dual objective at feasible multipliers beside y, with w near the optimal x.

    reductions   restrictions of the primal cones, each with its `exposing` multipliers
    convexity    `curvature(program)`, for a caller that keeps it
    deadline     as in `feasible_point`
    """
    nothing, given = Bound(-math.inf, y, tangent=w), program.cones
    if (on_face := reduced(program, reductions)) is None or not np.isfinite(w).all():
        return nothing
    program, m = on_face, len(program.b)
    vector = rebased_multipliers(given, reductions, y.vector)
    least, to_rounding = convexity or curvature(program)
    priced, (dual, moving) = least > 0, dual_constraints(program, least)
    start = np.concatenate([vector, w[moving]])
    tight = with_idle_bounds(program, y.tight, w)
    found = feasible_point(dual, Witness(start, tight, y.steps), deadline=deadline)
    if found is None:
        return nothing._replace(value=bound_over_box(program, vector, w, least))

    w, change = w.copy(), Ball(*np.zeros((2, len(w))))
    w[moving], multipliers = found.centre[m:], found.ball[:m]
    change.mid[moving], change.rad[moving] = found.change.mid[m:], found.change.radii[m:]
    # At w + change the gradient vanishes in the columns that moved, which gives this Lagrangian.
    value = _lagrangian(program, w, multipliers) - _half_square(program.P, change)
    if caveat := _caveat(found):
        assert found.missed is not None
        value = value + found.missed[m:] @ w[~priced]  # The bound is for c moved by as much.
    if priced.any():
        slope = _gradient(program, w) + product(program.operator.T, multipliers, program.absolute.T)
        value = value - (slope[priced] * (slope[priced] / least[priced])).sum() * 0.5
    if (concave := least < 0).any():
        reach = (Ball.between(*implied_box(program)) - (change + w))[concave]
        loss = (reach * reach * least[concave]).sum() * 0.5
        if loss.lower > -math.inf or not to_rounding:
            value = value + loss
        else:
            caveat = _SINGULAR.format("its variables")
    repaired = _repaired(y, found)
    vector, w[moving] = repaired.vector[:m], repaired.vector[m:]
    vector = rebased_multipliers(given, reductions, vector, back=True)
    repaired = repaired._replace(vector=vector)
    return Bound(float(value.lower), repaired, caveat, True, w, found.sensitive)


def bound_without_squares(
    program: Program, y: Witness, reductions: Sequence[Step], convexity: Curvature
) -> Bound:
    """The lower bound of the program without its P, which holds with it if P ⪰ 0.

    Where x = 0 is optimal this loses nothing, not even the rⱼ²/2μⱼ of a solver's residual.
    """
    found = lower_bound(program.replace(P=None), y, np.zeros(len(program.c)), reductions)
    if (convexity.least >= 0).all():
        return found
    if convexity.to_rounding:
        return found._replace(caveat=_SINGULAR.format("its variables"))
    return found._replace(value=-math.inf)


def dual_constraints(program: Program, least: Array) -> tuple[Constraints, Array]:
    """What y and w must satisfy, given μ, and a mask of the entries of w that take part."""
    moving = (least < 0) | ((least == 0) & (program.diagonal != 0))
    P = program.P[:, moving] if program.P is not None and moving.any() else None
    return program.dual_constraints(program.c, ~(least > 0), P), moving


@np.errstate(all="ignore")
def bound_over_box(program: Program, y: Array, w: Array, least: Array | None = None) -> float:
    """A lower bound from any y, with no equation solved. It is finite if the box is.

    `least` is the μ of the theorem, for a caller that has it.
    """
    least = curvature(program).least if least is None else least
    M, cones = program.cones.dual
    y = np.where(cones.equalities, 0.0, into_dual_cones(program.cones, y))
    if not inside(cones, product(M.matrix(), y)).all():
        return -math.inf
    slope = _gradient(program, w) + product(program.operator.T, y, program.absolute.T)
    lower, upper = implied_box(program)
    # A linear or concave term is least at an end of its range. An infinite end that it rises
    # toward does not count.
    terms = np.full(len(w), np.inf)
    for end, rises in ((lower, slope.upper <= 0), (upper, slope.lower >= 0)):
        d = Ball(end) - w
        at_end = (slope * d + d * d * np.minimum(least, 0) * 0.5).lower
        terms = np.where(rises & (least >= 0) & np.isinf(end), terms, np.minimum(terms, at_end))
    terms[terms == np.inf] = 0.0
    terms = np.where(least > 0, np.fmax(terms, (slope * (slope / least) * -0.5).lower), terms)
    return float((_lagrangian(program, w, Ball(y)) + Ball(terms).sum()).lower)


@np.errstate(all="ignore")
def farkas_ray(constraints: Constraints, y: Witness) -> Witness | None:
    """A ray beside y that proves the constraints infeasible by more than their last digits."""
    found = _in_left_null_space(constraints, y, orthogonal=False)
    b, sizes = constraints.b, constraints.constants
    return _repaired(y, found) if found and _is_negative(b, sizes, found) else None


@np.errstate(all="ignore")
def descent_ray(program: Program, d: Witness) -> Witness | None:
    """A ray beside d along which the objective falls, by more than the last digits of c."""
    found = feasible_point(program.recession_cone(), d)
    return _repaired(d, found) if found and _is_negative(program.c, abs(program.c), found) else None


def _is_negative(a: Array, sizes: Array, found: Feasible) -> bool:
    """Whether aᵀz < 0 at an exactly feasible z, by more than the last digits of a's `sizes`."""
    value = accurate_product(a[None], found.centre)[0] + a @ found.change
    return found.missed is None and -value.upper > LAST_DIGITS * (sizes @ abs(found.centre))


def _in_left_null_space(constraints: Constraints, y: Witness, orthogonal: bool) -> Feasible | None:
    """A y ∈ K* with Aᵀy = 0, and bᵀy = 0 too if `orthogonal`."""
    rays = constraints.dual_constraints(np.zeros(constraints.A.shape[1]))
    if orthogonal:
        rays = rays.with_rows("zero", constraints.b[None], np.zeros(1))
    limits = (abs(constraints.b) @ abs(y.vector) or np.inf) / abs(constraints.b)
    found = feasible_point(rays, y, strict=orthogonal, limits=limits)
    return None if found is None or found.missed is not None else found


def reduced(program: Program, steps: Sequence[Step]) -> Program | None:
    """The same program on a face of its cones, if the steps' multipliers prove that it is."""
    for basis, rows, z in steps:
        if (changed := rebased(program, basis)) is None or z.shape != program.b.shape:
            return None
        M, cones = changed.cones.dual
        zeros = np.flatnonzero(cones.signed & (M(z) == 0))
        found = _in_left_null_space(changed, Witness(z, zeros), orthogonal=True)
        rows = mask(rows, len(z)) & changed.cones.signed
        if found is None or not (found.ball.lower[rows] > 0).all():
            return None
        program = changed.replace(cones=changed.cones.face(rows))
    return program


def _lagrangian(program: Program, w: Array, y: Ball) -> Ball:
    """f(w) - yᵀ(b - Aw). Unlike -bᵀy, it loses no digits to an offset in the data."""
    at_w, A = objective(program, w), program.operator
    rough = at_w + y @ (product(A, w) - program.b)
    if _is_sharp(rough) or rough.rad <= 2 * at_w.rad:
        return rough
    return _narrower(rough, at_w + y @ accurate_product(A, w, program.b))


def objective(program: Program, x: Array) -> Ball:
    """By plain products or, if their terms cancel, as one sum in twice the precision."""
    c, P, constant = program.c, program.P, np.array([-program.offset])
    rough = Ball(x).dot(c) + program.offset
    if _is_sharp(rough := rough if P is None else rough + product(P, x).dot(x) * 0.5):
        return rough
    if P is None:
        return _narrower(rough, accurate_product(c[None], x, constant)[0])
    # 2f = 2cᵀx + xᵀ(head + tail) + 2·offset, where Px = head + tail.
    tail = accurate_product(P, x, head := P @ x)
    twice = accurate_product(np.r_[c, c, head][None], np.tile(x, 3), 2 * constant)[0] + x @ tail
    return _narrower(rough, twice * 0.5)


def _is_sharp(value: Ball) -> bool:
    """Whether 11 digits are left."""
    return bool(value.rad <= 2.0**16 * EPS * abs(value.mid))


def _narrower(*values: Ball) -> Ball:
    return min(values, key=lambda ball: np.nan_to_num(ball.rad, nan=np.inf))


def _gradient(program: Program, x: Array) -> Ball:
    return Ball(program.c) if program.P is None else product(program.P, x) + program.c


def _half_square(P: Matrix | None, d: Ball) -> Ball:
    return Ball(0.0) if P is None or not (d.rad + abs(d.mid)).any() else (d @ product(P, d)) * 0.5


def _caveat(found: Feasible) -> str | None:
    return None if found.missed is None else _MOVED.format(abs(found.missed).max())


def _repaired(given: Witness, found: Feasible) -> Witness:
    return given._replace(vector=found.centre + found.change.mid, tight=found.tight)
