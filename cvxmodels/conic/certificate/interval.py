"""The ends of the interval, and the rays, that named points prove for a user's problem.

This applies `weak_duality` to the problem's program. Where a quadratic constraint is held through
a rounded factor, it is applied to the programs of `factored`, which enclose the true one.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cvxmodels.conic.certificate import factored, weak_duality
from cvxmodels.conic.certificate.cancellation import errs_in_last_digits
from cvxmodels.conic.certificate.curvature import Curvature, curvature
from cvxmodels.conic.certificate.faces import inside
from cvxmodels.conic.certificate.weak_duality import Bound, descent_ray, farkas_ray
from cvxmodels.conic.data import hidden
from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.program import Program, Step, Witness
from cvxmodels.conic.data.units import Units, natural_units
from cvxmodels.core.certificate import Caveat, Certificate, Point
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball

_NEARLY_SINGULAR = "a nearly singular quadratic constraint is taken as moved in its last digits"


class IntervalProver:
    """Proves what points and rays of one problem show, and keeps what depends on its data alone."""

    def __init__(self, form: ConeForm) -> None:
        self.form, self.program = form, form.program
        if parts := form.multipliers.complex_equations():
            self.program = form.program.replace(parts=np.hstack(parts))

    @cached_property
    def curvature(self) -> Curvature:
        return curvature(self.program)

    @cached_property
    def units(self) -> Units:
        return natural_units(self.program)

    @cached_property
    def solvable(self) -> Program:
        """For solvers to propose points. It leaves out each `Factored.absolute` error."""
        return factored.inner(self.program, self.form.factored, np.zeros(len(self.program.c)))

    def upper(self, x: Witness, deadline: float = math.inf) -> Bound:
        """The objective at a point beside x that meets the constraints as the user gave them."""
        if not (quadratics := self.form.factored):
            return weak_duality.upper_bound(self.program, x, deadline=deadline)
        reach = np.full(len(x.vector), np.inf)
        for columns in (each.columns for each in quadratics if len(each.columns)):
            reach[columns] = 2 * abs(x.vector[columns]) + 1e-6 * abs(x.vector[columns]).max()
        inner = factored.inner(self.program, quadratics, reach)
        return weak_duality.upper_bound(inner, x, reach, deadline)

    def lower(
        self,
        y: Witness,
        w: Array,
        reductions: tuple[Step, ...] = (),
        solve: bool = False,
        deadline: float = math.inf,
    ) -> Bound:
        """The dual objective beside y, which holds for the constraints as the user gave them.

        With `solve`, every residual is removed by moving y and w, and none is priced by curvature.
        """
        if self.program.constant:
            return Bound(self.program.offset, Witness(np.zeros(len(y.vector))), None, True, w)
        least, to_rounding = self.curvature
        convexity = Curvature(np.minimum(least, 0.0) if solve else least, to_rounding)
        if self._outer:
            return weak_duality.lower_bound(self._outer, y, w, reductions, convexity, deadline)
        if not errs_in_last_digits(self.program, self.form.factored):
            return Bound(-math.inf, y, tangent=w)
        program = factored.outer(self.program, self.form.factored, 2 * abs(w))
        found = weak_duality.lower_bound(program, y, w, reductions, convexity, deadline)
        return found._replace(caveat=_NEARLY_SINGULAR)

    def lower_without_squares(self, y: Witness, reductions: tuple[Step, ...]) -> Bound:
        if not self._outer:
            return Bound(-math.inf, y)
        return weak_duality.bound_without_squares(self._outer, y, reductions, self.curvature)

    @cached_property
    def _outer(self) -> Program | None:
        reach = factored.implied_reach(self.program, self.form.factored)
        program = factored.outer(self.program, self.form.factored, reach)
        return program if np.isfinite(program.b).all() else None

    @cached_property
    def trivial(self) -> tuple[float, float]:
        """The bounds that y = 0 and x = 0 give as they are."""
        (y, x), lower = map(np.zeros, self.program.A.shape), -math.inf
        if self._outer:
            lower = weak_duality.bound_over_box(self._outer, y, x, self.curvature.least)
        b, cones = self.program.b, self.program.cones
        feasible = not b[cones.equalities].any() and inside(cones, Ball(b)).all()
        return lower, self.program.offset if feasible else math.inf

    def caveats(self, below: Bound, above: Bound) -> tuple[Caveat, ...]:
        """Why either end of the user's interval is not proved."""
        found = [Caveat("lower", below.caveat)] if below.caveat else []
        found += [Caveat("upper", reason) for reason in (above.caveat, self.form.caveat) if reason]
        return tuple(caveat.mirrored() if self.form.maximizes else caveat for caveat in found)

    def verdict(self, primal: Point, dual: Point) -> Certificate | None:
        """That there is no optimum, if one of the points is a ray that proves it.

        If the repaired ray is not proved a second time, the given one is kept beside it.
        """
        form = self.form
        given = form.multipliers.witness(dual)
        if dual and self._outer and (y := farkas_ray(self._outer, given)):
            end, _ = self.shown(math.inf, math.inf)
            again = farkas_ray(self._outer, y)
            ray = form.multipliers.of(y) if again else form.multipliers.beside(y, given)
            return Certificate(end, end, dual=ray, verdict="infeasible")
        if not primal or any(len(each.columns) for each in form.factored):
            return None
        if (d := descent_ray(self.solvable, given := form.variables.witness(primal))) is None:
            return None
        # A ray alone leaves open that there is no feasible point to descend from.
        start = primal.get(hidden.START, self.units.columns)
        start = np.asarray(start, float).reshape(d.vector.shape)
        above = self.upper(hidden.unpacked(start, primal.get(hidden.START_FACE, ())))
        if not above.feasible:
            return None
        again = descent_ray(self.solvable, d)
        ray = form.variables.of(d) if again else form.variables.beside(d, given)
        ray |= hidden.started(above.witness)
        caveats = tuple(Caveat("both", reason) for reason in (above.caveat, form.caveat) if reason)
        end, _ = self.shown(-math.inf, -math.inf)
        return Certificate(end, end, ray, caveats=caveats, verdict="unbounded")

    def shown(self, lower: float, upper: float) -> tuple[float, float]:
        """Bounds on the user's objective, from bounds on the program's."""
        lower, upper = (0.0 - upper, 0.0 - lower) if self.form.maximizes else (lower, upper)
        if not self.form.logarithmic:
            return lower, upper
        least = math.inf if lower == math.inf else max(0.0, float(Ball(lower).exp().lower))
        return least, 0.0 if upper == -math.inf else float(Ball(upper).exp().upper)
