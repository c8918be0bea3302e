"""What the dual point of a polynomial problem proves. It holds a tree, or else an identity.

An identity comes with its frame, its cuts, the power of its denominator and its monomial bases.
None of these is trusted, since any choice of them gives a relaxation of the problem. Nor is
`repair` trusted: every bound here is one that `identity` or `region` has returned.
"""

from __future__ import annotations

import dataclasses
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cvxmodels.core.certificate import Point, Shapes
from cvxmodels.core.validation import integer, number
from cvxmodels.errors import InvalidInput
from cvxmodels.numerics.verified.rounding import reciprocal_power_of_two, round_down
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.certificate.combination import COMBINATION, quotients
from cvxmodels.polynomial.certificate.identity import exact_bound, float_bound, in_user_units
from cvxmodels.polynomial.certificate.last_digits import LastDigits
from cvxmodels.polynomial.certificate.lifting import CLIQUES
from cvxmodels.polynomial.certificate.region import TREE, tree_bound
from cvxmodels.polynomial.certificate.repair import Grams, repaired, rounded
from cvxmodels.polynomial.relaxation import format1
from cvxmodels.polynomial.relaxation.cuts import Cuts
from cvxmodels.polynomial.relaxation.layout import Bases, MomentLayout
from cvxmodels.polynomial.relaxation.options import within_floats

SHAPES: Shapes = {
    **dict.fromkeys(("order", "denominator", "bound", "typed", "ceiling"), ()),
    **dict.fromkeys(("gram", "faces", "multipliers", "centre", "scale", "axes", CLIQUES)),
    COMBINATION: (None,),
    **TREE.shapes,
    **dict.fromkeys(("factors", "triangles", *Bases._fields, *format1.ENTRIES)),
}


def dual_bound(program: PolyProgram, dual: Point) -> tuple[float, Point]:
    """The lower bound that a dual point proves, and the part of it that does so, repaired."""
    witness = SosWitness.read(program, dual)
    bound, proving = witness.proved() if witness else (-math.inf, {})
    if bound < (searched := tree_bound(program, dual)) < math.inf:
        return round_down(Fraction(searched)), _tree(dual)
    return bound, proving if bound > -math.inf else {}


def dual_ray(program: PolyProgram, dual: Point, last_digits: LastDigits) -> Point | None:
    """The part of a dual point that proves the problem infeasible, if any does.

    A contradiction counts only if a move in the last digits would not mend it.
    """
    if "variable" in dual:
        low, high = last_digits.box
        return dual if np.isin(dual["variable"], np.flatnonzero(low > high)).any() else None
    if tree_bound(program, dual, loose=last_digits) == math.inf:
        return _tree(dual)
    witness = SosWitness.read(program.feasibility(), dual)
    if witness is None or witness.cuts.ceiling is not None:  # It speaks only of the lower points.
        return None
    grams = refutation(witness.layout, witness.grams, in_box=True)
    holds = grams and _survives(witness._replace(grams=grams), last_digits)
    return witness.named() if holds else None


def _survives(witness: SosWitness, last_digits: LastDigits) -> bool:
    """Whether a refutation holds on the unit cube if each constant moves in its last digits.

    Once normalized, a product of constraints moves by about the sum of its factors' moves.
    """
    layout, (x, p, _), cuts, program = (
        witness.layout,
        witness.grams,
        witness.cuts,
        last_digits.program,
    )
    units = [g.unit for g in layout.program.frame.apply(program).constraints]
    moves = np.append(0.0, quotients([last_digits.of(g) for g in program.constraints], units))
    products = moves[np.asarray(cuts.factors, int)].sum(axis=1)
    triangles = np.full(len(cuts.triangles), moves.max())
    moves = np.r_[0.0, products, triangles, moves[len(program.inequalities) + 1 :]]
    owners = np.repeat(layout.bases.owners, layout.sdp.sizes**2)
    owners = np.append(owners, layout.bases.shift_owners + len(layout.program.inequalities) + 1)
    cost = moves[owners] @ abs(np.append(x, p))
    return bool(cost < layout.without_objective().sdp.residual(x, p)[0])


def stored_identity(
    program: PolyProgram, dual: Point, upper: float
) -> tuple[MomentLayout, Grams] | None:
    """The identity in a dual point, if it speaks of every point with a value up to `upper`."""
    witness = SosWitness.read(program, dual)
    if witness is None or (witness.cuts.ceiling is not None and not witness.cuts.ceiling >= upper):
        return None
    return witness.layout, witness.grams


def _tree(dual: Point) -> Point:
    return {name: dual[name] for name in (*TREE.shapes, CLIQUES) if name in dual}


class SosWitness(NamedTuple):
    layout: MomentLayout
    grams: Grams
    cuts: Cuts
    order: int
    power: int

    @classmethod
    def read(cls, program: PolyProgram, dual: Point) -> SosWitness | None:
        """The witness in a dual point, or None if that does not fit the program."""
        try:
            power = integer("denominator", dual["denominator"], least=0)
            frame = Frame(dual["centre"], dual["scale"], dual.get("axes")).validated(program.n)
            dual = dual if "basis" in dual else format1.upgraded(program, frame, power, dual)
            cuts = Cuts(dual["factors"], np.asarray(dual["triangles"]), dual.get("ceiling"))
            framed = within_floats(frame.normalize(cuts.applied(program)))
            bases = Bases.read(dual, framed)
            power = min(power, bases.basis.shape[1])  # No higher degree could be matched.
            layout = MomentLayout.of(framed, power, bases)
            order = int(number("order", dual["order"]))
            return cls(layout, Grams.read(layout, dual), cuts, order, power)
        except (InvalidInput, LookupError, TypeError, ValueError, OverflowError):
            return None

    def proved(self) -> tuple[float, Point]:
        """The bound on the polynomial problem, and the repaired dual point that proves it."""
        bound, grams = best_bound(self.layout, self.grams, in_box=True)
        ceiling = math.inf if self.cuts.ceiling is None else float(self.cuts.ceiling)
        return min(in_user_units(self.layout, bound), ceiling), self._replace(grams=grams).named()

    def named(self) -> Point:
        """The inverse of `read`."""
        frame = self.layout.program.frame
        entries = {
            **self.grams.named(self.layout),
            **self.layout.bases._asdict(),
            **self.cuts._asdict(),
            **{field.name: getattr(frame, field.name) for field in dataclasses.fields(frame)},
            "order": float(self.order),
            "denominator": float(self.power),
        }
        return {name: value for name, value in entries.items() if value is not None}


@np.errstate(all="ignore")
def best_bound(layout: MomentLayout, grams: Grams, in_box: bool) -> tuple[float, Grams]:
    """The best bound on the normalized objective, and the repaired matrices that prove it.

    The residual is absorbed by the Gram matrices, or paid for over the box, or removed in exact
    arithmetic. The last serves where every feasible Gram matrix is singular. With `in_box` the
    bound is one on the polynomial problem, and without it one on the relaxation too.
    """
    x, p, _ = grams
    gamma, residual = layout.sdp.residual(x, p)
    if not (np.isfinite(residual).all() and math.isfinite(gamma)):
        return -math.inf, grams
    best, kept = float_bound(layout, x, p, in_box, absorb=True), x
    for other, absorb in repaired(layout, x, p, in_box) if best == -math.inf else ():
        if (value := float_bound(layout, other, p, in_box, absorb)) > best:
            best, kept = value, other
    identity = rounded(layout, grams, gamma - best, residual)
    if identity and (value := exact_bound(layout, identity, in_box)) > best:
        return value, grams
    return best, grams._replace(x=kept)


def refutation(layout: MomentLayout, grams: Grams, in_box: bool) -> Grams | None:
    """The identity, scaled, if it bounds the zero polynomial above 0. Then nothing is feasible."""
    empty = layout.without_objective()
    if not 0 < (gamma := empty.sdp.residual(grams.x, grams.p)[0]) < math.inf:
        return None
    # A power of two scales exactly, so a stored identity is judged as it was when it was found.
    t = reciprocal_power_of_two(np.array(gamma))
    bound, scaled = best_bound(empty, grams._replace(x=t * grams.x, p=t * grams.p), in_box)
    return scaled if bound > 0 else None
