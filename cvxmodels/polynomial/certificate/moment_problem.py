"""The bounds on the value of a relaxation itself, and its rays.

The lower end is from `identity`. The upper end is L(D·f) / L(D) for any moments that meet the other
constraints, which are all homogeneous. Such moments are found beside the given ones, or else
they are those of a single feasible point.
"""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import islice

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.core.kkt import Condition, condition
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import UNDERFLOW, round_up
from cvxmodels.polynomial.algebra.polynomial import Polynomial, float_parts
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.identity import all_semidefinite, in_user_units
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.point import FeasiblePoint, check_point, prove
from cvxmodels.polynomial.certificate.repair import Grams
from cvxmodels.polynomial.certificate.restoration import trial_points
from cvxmodels.polynomial.certificate.wells import survey
from cvxmodels.polynomial.certificate.witness import best_bound
from cvxmodels.polynomial.relaxation.extraction import Moments
from cvxmodels.polynomial.relaxation.layout import MomentLayout
from cvxmodels.polynomial.relaxation.sdp import Sdp

_MAX_PARTS = 4  # floats for one coefficient, which then has up to 60 digits


def certificate(
    program: PolyProgram, layout: MomentLayout, primal: Point, dual: Point
) -> Certificate:
    """The interval of a `layout` of `program`. `primal` may hold moments, a point, or both."""
    bound, grams = best_bound(layout, Grams.read(layout, dual), in_box=False)
    lower, frame = in_user_units(layout, bound), layout.program.frame
    primal = {name: np.array(value, float) for name, value in primal.items()}
    upper = moment_bound(layout, primal["moments"]) if "moments" in primal else math.inf
    if point := _proved_point(program, layout, primal["point"]) if "point" in primal else None:
        upper = min(upper, round_up(point.upper))
    scale = 0.0
    if -math.inf < lower <= 0 <= upper < math.inf:
        x = point.x if point else frame.outward(Moments(layout, [], primal["moments"]).mean())
        scale = survey(Variation(program, frame), x, lower, upper, lambda _: (layout, grams)).scale
    dual = grams.named(layout) if "gram" in dual else dual
    ends = (-upper, -lower) if program.maximize else (lower, upper)
    return Certificate(*ends, primal, dual, scale, conditions(layout, primal, dual))


def _proved_point(program: PolyProgram, layout: MomentLayout, x: Array) -> FeasiblePoint | None:
    point = check_point(program, x)
    return point and prove(program, layout.program.frame, point)


@np.errstate(all="ignore")
def moment_bound(layout: MomentLayout, y: Array) -> float:
    """An upper bound in the user's units from feasible moments beside y, or inf."""
    sdp, ball = layout.sdp, Ball(y)
    if sdp.E.shape[0] or not _inside_cones(sdp, y):
        # The general prover is slow to fail, so it gets only moments that are likely to pass.
        if not all_semidefinite(sdp, sdp.A @ y) or (found := _feasible_moments(layout, y)) is None:
            return math.inf
        ball = found
    c, d = (Ball.of_sum(v, abs(v), 1) for v in (sdp.c, sdp.d))
    if not ((mass := d @ ball).lower > 0 and (value := (c @ ball / mass).upper) < math.inf):
        return math.inf
    return round_up(layout.program.original(value))


def _inside_cones(sdp: Sdp, y: Array) -> bool:
    """Whether every block is semidefinite at y, for the coefficients before they were rounded."""
    # That rounding counts as one more term, or else it underflowed.
    blocks = Ball.of_sum(sdp.A @ y, abs(sdp.A) @ abs(y), np.diff(sdp.A.indptr) + 1)
    return all_semidefinite(sdp, blocks + Ball(0.0, (UNDERFLOW * Ball(abs(y)).sum()).upper))


def _feasible_moments(layout: MomentLayout, y: Array) -> Ball | None:
    """An enclosure of feasible moments beside y, from the prover for cone programs.

    That takes floats. So each constraint is scaled to whole coefficients, and one that is too long
    for a float is a sum of floats, each of which multiplies its own copy of the moments.
    """
    from cvxmodels.conic.certificate.feasibility import feasible_point
    from cvxmodels.conic.data.cones import Block, Cones, linear
    from cvxmodels.conic.data.program import Constraints, Witness

    sdp, (row, moment, place), m = layout.sdp, layout.terms, len(y)
    splits = [_as_floats(n, g) for g in layout.factors for n in g.numerators]
    if (count := max(map(len, splits))) > _MAX_PARTS:
        return None
    parts = np.array([split + [0.0] * (count - len(split)) for split in splits])
    shape = (len(sdp.identity) + sdp.E.shape[0], m)
    maps = sp.hstack([sp.csr_array((-part[place], (row, moment)), shape) for part in parts.T])
    copies = sp.kron(np.diff(np.eye(count), axis=0), sp.eye_array(m))
    A = sp.vstack([maps, copies], format="csr")
    A.eliminate_zeros()
    blocks = [linear("zero", np.arange(len(sdp.identity), A.shape[0]))]
    for _, entries in sdp.batches:
        upper = entries[:, *np.triu_indices(entries.shape[1])]
        blocks.append(Block("psd", upper) if entries.shape[1] > 1 else linear("nonneg", upper))
    constraints = Constraints(A, np.zeros(A.shape[0]), Cones.of(blocks, A.shape[0]))
    found = feasible_point(constraints, Witness(np.tile(y, count)))
    return None if found is None or found.missed is not None else found.ball[:m]


def _as_floats(numerator: int, g: Polynomial) -> list[float]:
    """Floats whose sum is the numerator over a power of two, the same for all of g."""
    parts = float_parts(Fraction(numerator, 1 << g.denominator.bit_length() - 1))
    return list(islice(parts, _MAX_PARTS + 1))


def conditions(layout: MomentLayout, primal: Point, dual: Point) -> tuple[Condition, ...]:
    """The KKT conditions, in the frame. They measure a gap, and no proof rests on them."""
    sdp, (x, p, _) = layout.sdp, Grams.read(layout, dual)
    y = np.asarray(primal.get("moments", np.zeros(len(sdp.c))), float)
    matrices, equations, mass = sdp.A @ y, sdp.E @ y, sdp.d @ y
    if not all(np.isfinite(v).all() for v in (x, p, matrices, equations, mass)):
        return (Condition("primal_feasibility", "gram", math.inf),)
    negative = np.zeros((2, len(sdp.sizes)))
    for blocks, entries in sdp.batches:
        least = np.linalg.eigvalsh(np.array([matrices[entries], x[entries]]))[:, :, 0]
        negative[:, blocks] = np.minimum(least, 0)
    gamma, residual = sdp.residual(x, p)
    given = dual.get("bound", gamma * layout.unit) / layout.unit
    size = max(abs(sdp.c).max(), abs(x).max(), 1.0)
    products = np.add.reduceat(x * matrices, sdp.starts[:-1])
    # The products add up to the gap, which is relative to the objective with its constant term.
    value = abs(layout.value(gamma)) / layout.unit
    return (
        condition("primal_feasibility", "bound", mass - 1, 1.0),
        condition("primal_feasibility", "gram", negative[0], abs(y).max()),
        condition("primal_feasibility", "multipliers", equations, abs(y).max()),
        condition("dual_feasibility", "gram", negative[1], size),
        condition("stationarity", "moments", residual + (gamma - given) * sdp.d, size),
        condition("complementarity", "gram", products, size + value + abs(x) @ abs(matrices)),
    )


def unboundedness(program: PolyProgram, layout: MomentLayout, primal: Point) -> Point | None:
    """The ray of an unbounded relaxation, with the feasible moments that it starts from.

    These are `start`, or those of a feasible `point`. Without constraints, any point will do.
    """
    if (direction := descent_ray(layout)) is None:
        return None
    if not program.constraints:
        return {"moments": direction}
    if "start" in primal and moment_bound(layout, primal["start"]) < math.inf:
        return {"moments": direction, "start": primal["start"]}
    for x in trial_points(program, layout, primal):
        if _proved_point(program, layout, x):
            return {"moments": direction, "point": x}
    return None


def descent_ray(layout: MomentLayout, free_constant: bool = True) -> Array | None:
    """A change of one moment that lowers the objective and only raises diagonal entries.

    No identity can then match that term of the objective, and from any feasible moments the
    objective falls without end. Without `free_constant`, L(D) may change too.
    """
    sdp, A = layout.sdp, layout.sdp.A.tocoo()
    direction = np.where((sdp.d != 0) & free_constant, 0.0, -np.sign(sdp.c))
    raises = (sdp.identity[A.row] > 0) & (A.data * direction[A.col] > 0)
    direction[A.col[~raises]] = direction[sdp.E.indices] = 0.0
    if not direction.any():
        return None
    direction[: np.flatnonzero(direction)[-1]] = 0.0
    return direction
