"""Whether a proved interval counts as optimal: its scale around 0, and the KKT residuals."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

import numpy as np

from cvxmodels.conic.certificate import kkt, near_zero
from cvxmodels.conic.certificate.feasibility import is_interior
from cvxmodels.conic.certificate.interval import IntervalProver
from cvxmodels.conic.certificate.near_zero.terms import REACH
from cvxmodels.conic.certificate.weak_duality import Bound, dual_constraints, objective
from cvxmodels.conic.data import hidden
from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.layout import Layout
from cvxmodels.conic.data.program import Witness
from cvxmodels.core.certificate import Certificate, Point, Status, relative_gap
from cvxmodels.core.kkt import KKT, Condition
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import EPS, LAST_DIGITS

DEFAULT_TOL = 1e-6
_DRIFT = 1e-8  # of the objective: about a hundred times what an ordinary repair moves it by
_GRACE = 1.0  # seconds for each end at any time limit, so that a solver's last point is not lost


@dataclass(frozen=True, eq=False, kw_only=True)
class ConeCertificate(Certificate):
    """A certificate that also has its two ends as bounds on the minimum of `form.program`.

    Its KKT conditions are decided by `residuals`, and put under their names only on request.
    """

    form: ConeForm
    below: Bound
    above: Bound
    residuals: kkt.Residuals

    def kkt(self, tol: float) -> KKT | None:
        return KKT(self.conditions or kkt.conditions(self.form, self.residuals), tol)

    def status(self, tol: float) -> Status:
        if self.conditions is not None:
            return super().status(tol)
        return "optimal" if self.gap <= tol and self.residuals.within(tol) else "bracketed"


class Prover(IntervalProver):
    """Makes a certificate of the interval that points prove, which it can only widen."""

    def certificate(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> ConeCertificate:
        """The interval from two points, with the scale around 0 and the KKT residuals.

        After `seconds`, each attempt at an end gets a second more. One without a proof is infinite.
        """
        form, program = self.form, self.program
        below, above, retried = self._best_ends(primal, dual, tol, seconds)
        multiplier_bound = below.value
        if retried and self.trivial[0] > below.value:
            below = below._replace(value=self.trivial[0], caveat=None)
        x, y = above.witness.vector, below.witness.vector
        # Only an end with a caveat can pass the other.
        lower, upper = min(below.value, above.value), max(below.value, above.value)
        scale, rounding = 0.0, near_zero.Rounding()
        if min(tol, 0.5) < relative_gap(lower, upper) < math.inf and not form.logarithmic:
            # Multipliers whose own bound is far worse than the trivial one may be of any size.
            y_supports_bound = lower - multiplier_bound <= upper - lower
            rounding = near_zero.rounding(
                self, above.witness, y if y_supports_bound else np.zeros(len(y))
            )
            if max(lower, -upper) <= rounding.reach:  # At most rounding keeps it from 0.
                ends = min(lower, 0.0), max(upper, 0.0)
                if upper - lower <= rounding.width:  # Moving an end to 0 adds no doubt.
                    rounding = rounding._replace(width=max(rounding.width, ends[1] - ends[0]))
                limit = max(tol, DEFAULT_TOL)
                needed = relative_gap(*ends, limit, rounding.width)
                weakest = self._weakest(x, y, dual, needed)
                passes = relative_gap(*ends, weakest, rounding.width) <= limit
                if passes or lower <= 0 <= upper:
                    (lower, upper), scale = ends, weakest
        allowed = max(tol, DEFAULT_TOL) * self._size(lower, upper, scale, x) + rounding.reach
        if below.value - above.value > allowed:
            # Moving the data has moved the optimum, so the end with a caveat has no support.
            lower = -math.inf if below.caveat else below.value
            upper = math.inf if above.caveat else above.value

        # A lower end that the trivial bound proves for the exact data needs no caveat.
        caveat_is_moot = bool(below.caveat) and -math.inf < lower <= self.trivial[0]

        size, untested = self._size(lower, upper, scale, x), (above.feasible, below.feasible)
        found = kkt.residuals(program, x, y, size, kkt.Typical(), *untested)
        if not found.within(tol):  # Only then is it worth finding the natural units.
            typical = self._typical(x, y, lower <= 0 <= upper)
            found = kkt.residuals(program, x, y, size, typical, *untested)

        points: tuple[Point, Point] = {}, {}
        if primal or dual or above.feasible:
            kept = (
                {hidden.REDUCTIONS: dual[hidden.REDUCTIONS]} if dual.get(hidden.REDUCTIONS) else {}
            )
            kept |= {hidden.RETRIED: np.zeros(0)} if retried else {}
            # Around 0 the radii of the enclosures decide, and those follow a point's last digits.
            drift = -1.0 if lower <= 0 <= upper and lower < upper else _DRIFT * size
            if program.P is not None:
                w, offered = np.asarray(below.tangent), dual.get(hidden.TANGENT, x)
                moved = abs(w) @ abs(program.P) @ abs(w - np.ravel(offered)) > max(drift, 0)
                below = below._replace(sensitive=below.sensitive or moved)
                kept[hidden.TANGENT] = np.ravel(offered) if below.sensitive else w
            # On a face of a curved cone, the enclosure depends on where the repair starts.
            if not program.cones.polyhedral and len(above.witness.tight):
                above = above._replace(sensitive=True)
            points = (
                _point(form.variables, above, primal, program.gradient(x), drift),
                {**_point(form.multipliers, below, dual, program.b, drift), **kept},
            )
        return ConeCertificate(
            *self.shown(lower, upper),
            *points,
            scale,
            caveats=self.caveats(below._replace(caveat=None) if caveat_is_moot else below, above),
            rounding=rounding.width,
            form=form,
            below=below,
            above=above,
            residuals=found,
        )

    def _best_ends(
        self, primal: Point, dual: Point, tol: float, seconds: float
    ) -> tuple[Bound, Bound, bool]:
        """The two ends, and whether the proofs that are tried if the gap is open do better.

        The lower end is that of the multipliers, even if the trivial one is better.
        """
        x, y = self.form.variables.witness(primal), self.form.multipliers.witness(dual)
        reductions, zeros = hidden.steps(dual.get(hidden.REDUCTIONS, ())), np.zeros(len(x.vector))
        given, due = bool(primal or dual), time.perf_counter() + seconds

        def deadline() -> float:
            return max(due, time.perf_counter() + _GRACE)

        def lower_at(w: Array, solve: bool = False) -> Bound:
            w = np.asarray(dual.get(hidden.TANGENT, w), float).reshape(zeros.shape)
            if not given:
                return Bound(-math.inf, y, tangent=w)
            return self.lower(y, w, reductions, solve, deadline())

        def better(one: Bound, other: Bound) -> Bound:
            return other if other.value > one.value and (one.caveat or not other.caveat) else one

        above = self.upper(x, deadline()) if given else Bound(math.inf, x)
        below = lower_at(above.witness.vector)
        if (
            hidden.RETRIED not in dual
            and relative_gap(*self.shown(below.value, above.value)) <= tol
        ):
            return below, above, False
        first, (least, most) = (below, above), self.trivial
        if most < above.value:
            above = Bound(most, Witness(zeros), feasible=True)
            below = below if hidden.TANGENT in dual else lower_at(zeros)
        if given and self.program.P is not None:
            if above.value - below.value <= self._price_of_rounding(above.witness.vector):
                below = better(below, lower_at(above.witness.vector, solve=True))
            if most == above.value < math.inf:
                below = better(below, self.lower_without_squares(y, reductions))
        return below, above, below is not first[0] or above is not first[1] or least > below.value

    def _price_of_rounding(self, w: Array) -> float:
        """About what the lower bound loses by pricing a residual Pw + c + Aᵀy that is rounding."""
        least = self.curvature.least
        assert self.program.P is not None
        residual = LAST_DIGITS * (abs(self.program.P) @ abs(w))[least > 0]
        return float(residual @ (residual / least[least > 0]))

    @np.errstate(all="ignore")
    def conditions(self, primal: Point, dual: Point) -> tuple[Condition, ...]:
        """The KKT conditions at a point as it is given."""
        form, program, proof = self.form, self.program, self.certificate(primal, dual, 0.0)
        x, y = form.variables.vector(primal), form.multipliers.vector(dual)
        lower, upper = proof.below.value, proof.above.value
        size = self._size(lower, upper, proof.scale, x)
        typical = self._typical(x, y, proof.lower <= 0 <= proof.upper)
        # Multipliers that come with their own facial reduction need not lie in the dual cones.
        proved = hidden.VECTOR not in dual or np.allclose(y, proof.below.witness.vector, 1e-12, 0)
        on_face = bool(dual.get(hidden.REDUCTIONS)) and proved
        found = kkt.residuals(program, x, y, size, typical, False, on_face and proof.below.feasible)
        conditions = kkt.conditions(form, found)
        # A point that is just outside the constraints may still be far below the optimum.
        value = float(objective(program, x).mid)
        if value < lower and found.within(1e-3):
            excess = lower - value - near_zero.rounding(self, Witness(x), y).reach
            if excess > 0:
                share = excess / (size or excess)
                conditions += (Condition("primal_feasibility", "objective", share),)
        # Where the repair or the origin has taken a point far away, the gap says nothing of it.
        witness = proof.above.witness.vector
        near = REACH * np.maximum(abs(witness), np.minimum(typical.x, 1.0))
        replaced = (abs(x - witness) > near).any() and (lower <= 0 <= upper or not witness.any())
        if replaced and value > upper >= lower > -math.inf:
            gap = relative_gap(lower, value)
            if lower <= 0 <= value:
                # A penalty's rounding at x excuses nothing if the returned point is free of it.
                width = min(near_zero.rounding(self, Witness(x), y).width, proof.rounding)
                needed = relative_gap(lower, value, 1.0, width)  # at any tol below 1
                gap = relative_gap(lower, value, self._weakest(x, y, dual, needed), width)
            conditions += (Condition("complementarity", "objective", gap),)
        return conditions

    def shows_interior(self, proof: ConeCertificate) -> bool:
        """Whether a witness is strictly inside every curved cone, which rules out a duality gap."""
        program, x, y = self.solvable, proof.above.witness, proof.below.witness
        if program.cones.polyhedral or is_interior(program, x):
            return True
        dual, moving = dual_constraints(program, self.curvature.least)
        w = np.asarray(proof.below.tangent)[moving]
        return is_interior(dual, y._replace(vector=np.concatenate([y.vector, w])))

    def _weakest(self, x: Array, y: Array, dual: Point, needed: float) -> float:
        reductions = hidden.steps(dual.get(hidden.REDUCTIONS, ()))
        return near_zero.weakest_variation(self, x, y, needed, reductions=reductions)

    def _size(self, lower: float, upper: float, scale: float, x: Array) -> float:
        """What a gap of the program is relative to."""
        if self.form.logarithmic:
            return 1.0
        if not (math.isfinite(lower) and math.isfinite(upper)):
            return abs(self.program.value(x))
        return max(abs(lower), abs(upper), scale)

    def _typical(self, x: Array, y: Array, around_zero: bool) -> kkt.Typical:
        typical = kkt.Typical.of(self.program, self.units, x, y)
        return typical if around_zero else typical._replace(objective=0.0)


def _point(layout: Layout, bound: Bound, offered: Point, slopes: Array, drift: float) -> Point:
    """The repaired witness by name, with the offered one if only that gives the bound again.

    A repair that moved the objective by more than `drift` may do so again, from its rounded result.
    """
    if bound.feasible and offered:
        given = layout.witness(offered)
        moves = abs(bound.witness.vector - given.vector) + EPS * abs(given.vector)
        if bound.sensitive or abs(slopes) @ moves > drift:
            return layout.beside(bound.witness, given)
    return layout.of(bound.witness)
