"""The part of a cone program in which the integer variables lie in a box, and bounds over it.

A box is split at xⱼ ≤ k or xⱼ ≥ k + 1, which loses no integer point. Its bound is that of its
continuous relaxation, by the theorems of `conic.certificate.weak_duality`. For a linear program,
any multipliers y that have the right signs give

    cᵀx ≥ -bᵀy + Σⱼ min(rⱼlⱼ, rⱼuⱼ),   where r = c + Aᵀy and l ≤ x ≤ u,

with no equation to solve (Neumaier and Shcherbina, Safe bounds in linear and mixed-integer linear
programming, Math. Program. 99, 2004). With c = 0, a positive bound shows that the box is empty.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.certificate.box import implied_box
from cvxmodels.conic.certificate.optimality import Prover
from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.hidden import offered
from cvxmodels.conic.data.program import Program, Witness
from cvxmodels.core.branching import Arrays, Bound, TreeFormat, whole_numbers
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball, product
from cvxmodels.numerics.verified.rounding import LAST_DIGITS
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.certificate.contradiction import is_contradictory

# prices   the y above, or with `ray` one that shows the box to be empty
# y, w     the multipliers and the tangent point of `Box.prover`, and `tight` the rows of its face
# near     a point for `Box.contradicts`
TREE = TreeFormat({"split": (2,)}, dict.fromkeys(("prices", "y", "w", "tight", "ray", "near"), ()))
_LARGEST = 2**52  # Beyond this, k + 1 may not be a float.


class Root:
    """What all the boxes of one problem share.

    boxed     the columns whose bounds a box states: all for a linear program, else the integer ones
    program   the rows that a box keeps. A linear program leaves out those that only bound a column
    """

    def __init__(self, form: ConeForm, integers: Array) -> None:
        self.form, self.integers, self.prover = form, integers, Prover(form)
        program = form.program
        self.linear = program.P is None and program.cones.polyhedral
        self.boxed = np.arange(len(program.c)) if self.linear else integers
        if self.linear:
            kept = np.asarray((program.A != 0).sum(axis=1) != 1)
            rows = {"A": program.A[kept], "b": program.b[kept], "sizes": program.constants[kept]}
            program = program.replace(cones=program.cones.on_rows(kept), **rows)
        self.program = program

    @cached_property
    def box(self) -> Box:
        """It is wider than the constraints by their last digits, so that 0.1x = 0.3 admits 3."""
        program = self.form.program
        # The cone of a factored quadratic form is not exactly the user's constraint.
        exact = ~program.cones.rows_of("rotated") if self.form.factored else None
        lower, upper = implied_box(program, exact)
        lower, upper = lower - abs(lower) * LAST_DIGITS, upper + abs(upper) * LAST_DIGITS
        lower[self.integers] = np.ceil(lower[self.integers])
        upper[self.integers] = np.floor(upper[self.integers])
        return Box(self, np.fmax(lower, -np.inf), np.fmin(upper, np.inf))

    @cached_property
    def step(self) -> Fraction:
        """Every value of the objective is its offset plus a multiple of this, unless this is 0.

        It is also 0 where the multiples are as close together as floats are.
        """
        program = self.form.program
        P = sp.coo_array(program.P if program.P is not None else (0, 0))
        used = np.append(np.flatnonzero(program.c), P.row)
        if not np.isin(used, self.integers).all():
            return Fraction(0)
        parts = [Fraction(c) for c in {*program.c.tolist(), *P.data[P.row != P.col].tolist()}]
        parts += [Fraction(p) / 2 for p in set(program.diagonal.tolist())]
        above, below = zip(*(part.as_integer_ratio() for part in parts), strict=True)
        step = Fraction(math.gcd(*above), math.lcm(*below)) or Fraction(1)
        return step if max(map(abs, parts)) < step * 2**48 else Fraction(0)

    def rounded_up(self, bound: float) -> Bound:
        """The least value that the objective can take without falling below a bound."""
        if not (self.step and math.isfinite(bound)):
            return bound
        offset = Fraction(self.form.program.offset)
        return offset + self.step * math.ceil((Fraction(bound) - offset) / self.step)

    def fixed(self, x: Array) -> Prover:
        """For the whole program, with the integer variables at the integers nearest to x."""
        rows = sp.eye_array(len(x), format="csr")[self.integers]
        return self.prover_of(self.form.program.with_rows("zero", rows, np.rint(x[self.integers])))

    def prover_of(self, program: Program) -> Prover:
        prover = Prover(ConeForm.nameless(program, self.form.factored))
        prover.curvature = self.prover.curvature
        return prover


@dataclass(frozen=True, eq=False)
class Box:
    """A `Region` of the tree, whose bounds are on the negative of the program's objective.

    strict   whether it also counts as empty if its data contradict only their last digits. The
             bound of such a tree is never an end of the interval
    """

    root: Root
    lower: Array
    upper: Array
    strict: bool = False

    @property
    def empty(self) -> bool:
        return bool((self.lower > self.upper).any()) or (self.settled and self._misses_a_row())

    @property
    def settled(self) -> bool:
        """Whether every integer is fixed."""
        return bool((self.lower == self.upper)[self.root.integers].all())

    def _misses_a_row(self) -> bool:
        """Whether a linear row of fixed columns fails by more than its last digits.

        A solver gives no ray for one that fails by less than its own tolerance.
        """
        program, fixed = self.root.form.program, self.lower == self.upper
        x, cones = np.where(fixed, self.lower, 0.0), program.cones
        excess = product(program.operator, x, program.absolute) - program.b
        allowed = LAST_DIGITS * (program.constants + program.absolute @ abs(x))
        fails = cones.rows_of("zero", "nonneg") & (excess.lower > allowed)
        fails |= cones.rows_of("zero") & (excess.upper < -allowed)
        return bool((fails & (program.absolute @ ~fixed == 0)).any())

    def with_ends(self, column: int | Array, lower: float | Array, upper: float | Array) -> Box:
        box = Box(self.root, self.lower.copy(), self.upper.copy(), self.strict)
        box.lower[column] = np.maximum(self.lower[column], lower)
        box.upper[column] = np.minimum(self.upper[column], upper)
        return box

    def split(self, branch: Arrays) -> tuple[list[Box], Bound]:
        pair = whole_numbers(branch.get("split", ()), -_LARGEST, _LARGEST)
        if pair is None or pair.shape != (1, 2) or pair[0, 0] not in self.root.integers:
            return [], math.inf
        j, k = pair[0].tolist()
        return [self.with_ends(j, -math.inf, k), self.with_ends(j, k + 1, math.inf)], -math.inf

    def sides(self, boxed: Array) -> tuple[Array, Array, Array]:
        """The columns that have a row xⱼ ≤ uⱼ, a row -xⱼ ≤ -lⱼ, and a row xⱼ = lⱼ."""
        lower, upper = self.lower[boxed], self.upper[boxed]
        free = lower != upper
        return boxed[free & (upper < np.inf)], boxed[free & (lower > -np.inf)], boxed[~free]

    def prover(self) -> Prover:
        """For the continuous relaxation: the root's rows, and then those of `sides`."""
        return self.root.prover_of(self._confined(self.root.program, self.root.boxed))

    def _confined(self, program: Program, boxed: Array) -> Program:
        (above, below, fixed), same = self.sides(boxed), sp.eye_array(len(self.lower), format="csr")
        limits = np.append(self.upper[above], -self.lower[below])
        program = program.with_rows("nonneg", sp.vstack([same[above], -same[below]]), limits)
        return program.with_rows("zero", same[fixed], self.lower[fixed])

    def contradicts(self, x: Array) -> bool:
        """Whether no point here meets the constraints, by a contradiction that shows at x.

        As floats, 0.1 + 0.2 > 0.3. Moving such data moves an integer optimum by a whole step, so a
        point that needs the move answers the problem only if no other point exists. With every
        integer fixed the problem is convex, and the cone prover's caveat says so. Otherwise the
        linear rows that are active at x must contradict each other.
        """
        integers = self.root.integers
        if x.shape != self.lower.shape or not np.isfinite(x).all():
            return False
        program, x = self._confined(self.root.form.program, integers), x.astype(float)
        x[integers] = np.rint(x[integers])
        if self.settled:
            return self.root.prover_of(program).upper(Witness(x)).caveat is not None
        A, b, cones = sp.csr_array(program.A), program.b, program.cones
        allowed = LAST_DIGITS * (program.constants + program.absolute @ abs(x))
        active = cones.rows_of("nonneg") & (b - A @ x <= allowed)

        def row(i: int) -> Polynomial:
            terms = slice(A.indptr[i], A.indptr[i + 1])
            return Polynomial.of(
                np.r_[0, A.indices[terms] + 1][:, None], np.r_[b[i], -A.data[terms]]
            )

        return is_contradictory(
            *([*map(row, np.flatnonzero(k).tolist())] for k in (active, cones.equalities))
        )

    def bound(self, witness: Arrays) -> Bound:
        return -self.root.rounded_up(self._least(witness))

    def _least(self, witness: Arrays) -> float:
        if self.empty or (self.strict and "near" in witness and self.contradicts(witness["near"])):
            return math.inf
        if "y" not in witness and self.root.linear:
            return self._priced(
                witness.get("prices", np.zeros(len(self.root.program.b))), "ray" in witness
            )
        prover = self.prover()
        (m, n), tight = prover.program.A.shape, witness.get("tight", np.zeros(0, int))
        y, w = witness.get("y", np.zeros(m)), witness.get("w", np.zeros(n))
        if (rows := whole_numbers(tight, 0, m - 1)) is None or (len(y), len(w)) != (m, n):
            return -math.inf
        if "ray" in witness:
            return math.inf if prover.verdict({}, offered(Witness(y, rows))) else -math.inf
        found = prover.lower(Witness(y, rows), w)
        return found.value if not found.caveat and found.value < math.inf else -math.inf

    def _priced(self, y: Array, ray: bool) -> float:
        program = self.root.program
        if y.shape != program.b.shape or not np.isfinite(y).all():
            return -math.inf
        y = np.where(program.cones.equalities, y, np.maximum(y, 0.0))
        r = product(program.operator.T, y, program.absolute.T)
        r = r if ray else r + program.c
        # A term is least at an end of its range. An end that it rises toward does not count.
        falls, rises = r.lower < 0, r.upper > 0
        at_upper = np.where(falls, self.upper, np.where(rises, self.lower, 0.0))
        at_lower = np.where(rises, self.lower, at_upper)
        terms = np.minimum((r * at_lower).lower, (r * at_upper).lower)
        value = Ball(terms).sum() - Ball(y) @ program.b
        if not ray:
            return float((value + program.offset).lower)
        return math.inf if value.lower > LAST_DIGITS * (program.constants @ abs(y)) else -math.inf
