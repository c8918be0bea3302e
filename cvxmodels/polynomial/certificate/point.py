"""An upper bound from a feasible point.

A point of floats is judged in rational arithmetic on the polynomials as they were given. If it
misses constraints by rounding, as any float misses x² = 2, then Krawczyk's test shows that a box
around it contains a point at which those hold with equality. The other inequalities are checked,
and the objective is bounded, over the whole box (Kearfott, On proving existence of feasible points
in equality constrained optimization problems, Math. Program. 83, 1998). Integer variables must be
exactly whole, and are replaced by their values before that test.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.krawczyk import enclose_root
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.polynomial import AffineForms, ExactPoint, Polynomial, exact_point
from cvxmodels.polynomial.algebra.program import PolyProgram

_MAX_ENTRIES = 2e7  # of a dense Jacobian, whose enclosure then takes about 2 GB


class FeasiblePoint(NamedTuple):
    """A point that meets every constraint: exactly, to its own rounding, or once constants move.

    value       the objective at x
    violation   the most by which x misses a constraint
    proved      whether a feasible point with an objective of at most `upper` is proved to exist.
                If not, `upper` is a first-order estimate, or else `value` in the moved problem
    """

    x: Array
    value: Fraction
    upper: Fraction
    violation: Fraction
    proved: bool


def check_point(program: PolyProgram, x: Array) -> FeasiblePoint | None:
    """The point, proved only if it is exactly feasible. None if it is not even so to rounding."""
    if not np.isfinite(x).all() or (program.integers and (x[program.whole] % 1).any()):
        return None
    point, violation, relative = exact_point(x), Fraction(0), Fraction(0)
    for g, miss in zip(program.constraints, map(abs, program.misses(point)), strict=True):
        if not miss:
            continue
        if (share := _share_of_rounding(g, point, miss)) > LAST_DIGITS:
            return None
        violation, relative = max(violation, miss), max(relative, Fraction(share))
    value = program.objective.at(point)
    margin = 8 * relative * program.objective.sensitivity(point) if violation else 0
    return FeasiblePoint(x, value, value + margin, violation, proved=not violation)


def beyond_rounding(program: PolyProgram, x: Array) -> set[int]:
    """The constraints, counted from 0, for which `check_point` refuses a finite x."""
    point = exact_point(x)
    misses = enumerate(zip(program.constraints, map(abs, program.misses(point)), strict=True))
    return {
        k for k, (g, miss) in misses if miss and _share_of_rounding(g, point, miss) > LAST_DIGITS
    }


def _share_of_rounding(g: Polynomial, point: ExactPoint, miss: Fraction) -> Fraction | float:
    """The relative change in the coordinates that would make up for a miss, to first order."""
    return miss / sensitivity if (sensitivity := g.sensitivity(point)) else math.inf


def prove(program: PolyProgram, frame: Frame, point: FeasiblePoint) -> FeasiblePoint | None:
    """The point with a proof, if one is found. The `frame` only sets the variables' units."""
    if point.proved:
        return point
    upper = _bound_near(program, frame, point.x)
    return None if upper is None else point._replace(upper=upper, proved=True)


def _bound_near(program: PolyProgram, frame: Frame, x: Array) -> Fraction | None:
    """The most that the objective is on a box that contains a feasible point."""
    if program.integers:
        fixed = _with_integers_at(program, x)
        return None if fixed is None else _bound_near(fixed, frame, x)
    # An exact expansion about x keeps cancellation out of the enclosures.
    local = Frame(x * program.shifts_cheaply, frame.radii)
    framed, u, point = local.normalize(program), local.inward(x), exact_point(x)
    count = len(program.inequalities)
    active = np.array([k >= count or g.at(point) <= 0 for k, g in enumerate(program.constraints)])
    while True:
        box = _root([framed.constraints[k] for k in np.flatnonzero(active)], u)
        if box is None:
            from cvxmodels.polynomial.algebra.elimination import simpler_equations

            held = [program.constraints[k] for k in np.flatnonzero(active)]
            if (equations := simpler_equations(held, x)) is not None:
                box = _root([h.substituted(local.forms).normalized() for h in equations], u)
        if box is None:
            return None
        ranges = _Sums.of(framed.polynomials).over(box)
        if not (doubtful := ~active & ~(ranges.lower[1:] >= 0)).any():
            upper = ranges.upper[0]
            return framed.original(upper) if upper < math.inf else None
        active |= doubtful


def _with_integers_at(program: PolyProgram, x: Array) -> PolyProgram | None:
    """The problem that is left in the other variables. None if a constraint has none and fails."""
    values = enumerate(x.tolist(), 1)
    forms = AffineForms([(0, value) if program.whole[i - 1] else (i, 1)] for i, value in values)
    left = program.with_polynomials(forms.put_into(program.polynomials))
    inequalities = tuple(g for g in left.inequalities if g.degree or g.offset < 0)
    equalities = tuple(h for h in left.equalities if len(h))
    if not all(g.degree for g in inequalities + equalities):
        return None
    return PolyProgram(left.variables, left.objective, inequalities, equalities)


def _root(equations: Sequence[Polynomial], u: Array) -> Ball | None:
    """A box around u that contains a common root."""
    if len(equations) > len(u) or len(equations) * len(u) > _MAX_ENTRIES:
        return None
    values = _Sums.of(equations)
    slopes, shape = values.derivatives(len(u)), (len(equations), len(u))

    def jacobian(box: Ball) -> Ball:
        flat = slopes.over(box)
        return Ball(flat.mid.reshape(shape), flat.rad.reshape(shape))

    return enclose_root(u, values.over(Ball(u)), jacobian)


class _Sums(NamedTuple):
    """A `number` of polynomials as one list of terms, each with the polynomial that owns it."""

    owners: Array
    rows: Array
    coefficients: Ball
    number: int

    @classmethod
    def of(cls, polynomials: Sequence[Polynomial]) -> _Sums:
        owners = np.repeat(np.arange(len(polynomials)), [len(p) for p in polynomials])
        rounded = np.concatenate([p.coefficients for p in polynomials])
        rows = mono.stacked([p.monomials for p in polynomials])
        return cls(owners, rows, Ball.of_sum(rounded, abs(rounded), 1), len(polynomials))

    def derivatives(self, n: int) -> _Sums:
        term, variable, power, rows = mono.derivatives(self.rows)
        owners = self.owners[term] * n + variable - 1
        return _Sums(owners, rows, self.coefficients[term] * (1.0 * power), self.number * n)

    def over(self, box: Ball) -> Ball:
        terms = self.coefficients * mono.enclosures(self.rows, box)
        count = len(self.owners)
        sums = sp.csr_array((np.ones(count), (self.owners, np.arange(count))), (self.number, count))
        return product(sums, terms, sums)
