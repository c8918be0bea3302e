"""Global minimization of a polynomial under polynomial constraints."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cvxmodels.core.certificate import Certificate, Point, Shapes
from cvxmodels.core.formulas import MOST_ITEMS
from cvxmodels.core.hard_problem import HardProblem, HierarchyRow
from cvxmodels.core.job import Job
from cvxmodels.core.model import Formula
from cvxmodels.core.solution import Solution
from cvxmodels.core.validation import array, flag
from cvxmodels.errors import Error, InvalidInput, NoPoint
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import single_blas_thread
from cvxmodels.numerics.verified.rounding import round_down
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra import reading
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.algebra.frame_choice import default_frame
from cvxmodels.polynomial.algebra.integers import with_integers
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.algebra.squares import TypedSquares, typed_squares
from cvxmodels.polynomial.algebra.typesetting import typeset
from cvxmodels.polynomial.certificate.combination import COMBINATION, Combinations
from cvxmodels.polynomial.certificate.contradiction import moved
from cvxmodels.polynomial.certificate.interval import (
    Judgement,
    is_descent_curve,
    judge,
    termwise_bound,
)
from cvxmodels.polynomial.certificate.last_digits import LastDigits
from cvxmodels.polynomial.certificate.least_violation import LeastViolation
from cvxmodels.polynomial.certificate.near_zero import Variation
from cvxmodels.polynomial.certificate.point import FeasiblePoint, check_point, prove
from cvxmodels.polynomial.certificate.restoration import ties
from cvxmodels.polynomial.certificate.witness import (
    SHAPES,
    SosWitness,
    dual_bound,
    dual_ray,
    stored_identity,
)
from cvxmodels.polynomial.relaxation.options import valid_order
from cvxmodels.polynomial.search.settings import TREE_SOLVER

if TYPE_CHECKING:
    from cvxmodels.polynomial.decomposition import Decomposition
    from cvxmodels.polynomial.lasserre import LasserreRelaxation
    from cvxmodels.polynomial.search.driver import PolynomialSearch


class PolynomialSolution(Solution):
    problem: PolynomialProblem

    @property
    def variables(self) -> tuple[str, ...]:
        return self.problem.names

    @property
    def x(self) -> Array:
        """The best point: feasible, or within rounding of a feasible point that gives `value`."""
        if "x" not in self.primal:
            raise NoPoint("No feasible point was found. Give solve a time_limit to search longer.")
        return self.primal["x"]

    @cached_property
    def minimizers(self) -> Array:
        """The local minimizers (or maximizers) that attain `value`, a row each.

        They are global to within the gap. There are none where the optimum is only approached.
        A tree needs only one, so after branching the first reading solves relaxations for the rest.
        """
        known = self.known_minimizers
        if not self._others_unsought:
            return known
        rows = self._relaxed(share=1 / 2).primal.get("minimizers", known)
        tied = self.problem.certificate({"x": self.x, "minimizers": rows}, {}).primal
        return max(known, tied.get("minimizers", known), key=len)

    @property
    def known_minimizers(self) -> Array:
        """The `minimizers` that have been found so far. Reading these solves nothing."""
        if "minimizers" in vars(self):
            return self.minimizers
        point = self.primal if self.certificate.verdict else self.certificate.primal
        return point.get("minimizers", np.zeros((0, len(self.variables))))

    @property
    def _others_unsought(self) -> bool:
        """Whether the tree closed the gap before a relaxation did. None would see integers."""
        branched = any(attempt.solver == TREE_SOLVER for attempt in self.attempts)
        settled = self.order or self.problem.integer or "minimizers" in vars(self)
        return branched and self.status == "optimal" and not settled

    @np.errstate(all="ignore")
    def _relaxed(self, share: float) -> Certificate:
        """The result of a search from `x` without a tree, with this share of the usual effort."""
        search = self.problem._search(Job(self.tol, start=self), branch=False)
        search.budget *= share
        if not self.problem.typed:  # Bounds on the separate terms have no identity.
            search.floor = -math.inf
        with single_blas_thread():
            return search.run()

    @property
    def order(self) -> int | None:
        """The order of the relaxation that gave the bound; None if none did."""
        order = self.certificate.dual.get("order")
        return None if order is None or "typed" in self.certificate.dual else int(order)

    def sos(self, exact: bool = False) -> Decomposition:
        """The identity behind the bound, in SymPy. With `exact`, it is rational and exact.

        For an infeasible problem it writes a negative number as a sum that cannot be negative.
        A bound from branching or from the separate terms has no identity. Relaxations are then
        solved for one, whose own `bound` may be weaker.
        """
        from cvxmodels.polynomial.decomposition import decompose, from_refutation, from_typed

        problem, dual, empty = self.problem, self.certificate.dual, self.status == "infeasible"
        combinations = problem.least_violation.combinations
        if COMBINATION in dual and (found := combinations.refutation(dual[COMBINATION], True)):
            return from_refutation(problem.program, found, problem.symbols)
        if "tree_nodes" in dual or (not dual and math.isfinite(self.bound)):
            proof = self._relaxed(1 / 30 if problem.integer else 1)  # No order sees integers.
            dual, empty = proof.dual, proof.verdict == "infeasible"
        if "typed" in dual and problem.typed:
            return from_typed(problem.program, problem.typed, problem.symbols)
        program = problem.program.feasibility() if empty else problem.program
        if (witness := SosWitness.read(program, dual)) is None:
            raise Error("There is no sum-of-squares identity to show: none was used for a bound.")
        program = witness.cuts.applied(program)
        return decompose(program, witness.layout, witness.grams, exact, empty, problem.symbols)

    def notes(self) -> Sequence[str]:
        points, names, lines = self.known_minimizers, self.variables, []
        refused = any(attempt.solver == "relaxation" for attempt in self.attempts)
        if self.status == "bracketed" and (refused or not self.certificate.dual):
            last = f" Last: {self.attempts[-1].outcome}" if self.attempts else ""
            lines.append(f"No relaxation gave a bound.{last}")
        kind = "maximizer" if self.problem.maximizes else "minimizer"
        if not len(points):
            advice = "the optimum may not be attained. The best point is .x."
            return [*lines, f"No {kind} was found: {advice}"]
        more = ", ..." if len(names) > 8 else ""
        kind = kind if self.status == "optimal" else f"best local {kind}"
        lines += [f"{len(points)} {kind}{'s' * (len(points) > 1)} ({', '.join(names[:8])}{more}):"]
        lines += [f"  ({', '.join(f'{v:.9g}' for v in x[:8])}{more})" for x in points[:8]]
        lines += ["  ..."] * (len(points) > 8)
        return lines + ["There may be others, which .minimizers looks for."] * self._others_unsought


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialProblem(HardProblem):
    """Minimize (or maximize) a polynomial over the points that meet polynomial constraints.

    objective     a string such as "x^4 + y^4 - 4*x*y", a SymPy expression, or a dict from tuples
                  of exponents to coefficients
    constraints   relations such as "x^2 + y^2 <= 4", "0 <= x <= 1/3" or "x*y == 1"
    variables     their order; by default the natural one, with x2 before x10
    integer       the variables that must be whole numbers

    Coefficients are kept exactly, as fractions and their roots. One end of the interval is the
    objective at a feasible point. The other is a sum-of-squares identity from Lasserre's hierarchy,
    or a tree from branch and bound. A SymPy symbol may be integer, nonnegative or nonpositive.
    """

    objective: reading.Expression
    constraints: reading.Expression | Iterable[reading.Expression] | None = ()
    variables: reading.Variables = None
    maximize: bool = False
    integer: reading.Variables = None

    program: PolyProgram = field(init=False)  # the parsed problem, as a minimization
    symbols: reading.Symbols = field(init=False)
    radicals: Array = field(init=False)  # roots of numbers: the program's last variables
    _texts: dict[Polynomial, str] = field(init=False)  # the relation that each was typed as
    _listed: bool = field(init=False)

    solution_type: ClassVar[type[PolynomialSolution]] = PolynomialSolution

    def __post_init__(self) -> None:
        flag("maximize", self.maximize)
        given = reading.Statement(self.objective, self.constraints, self.variables, True)
        integer = {*given.listed_names("integer", () if self.integer is None else self.integer)}
        assumed = reading.assumed_constraints(given.symbols)
        given.constraints += tuple(text for text in assumed if text not in given.constraints)
        program = reading.read_program(given, bool(self.maximize))
        roots = given.radicals or {}
        names = program.variables[: program.n - len(roots)]
        integer |= {name for name, symbol in given.symbols.items() if symbol.is_integer}
        last_digits = LastDigits(program, given.texts)
        program = with_integers(program, integer, lambda: last_digits.box)
        self._set(integer=tuple(name for name in names if name in integer) or None)
        self._set(radicals=np.array([float(root) for root in roots.values()]))
        self._set(objective=given.objective, constraints=given.constraints, symbols=given.symbols)
        self._set(variables=names, maximize=program.maximize, program=program)
        self._set(_listed=given.names is not None, _texts=given.texts)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. Variables that were not listed are found anew."""
        if "constraints" in changes and "objective" not in changes:
            assumed = reading.assumed_constraints(self.symbols)
            changes["constraints"] = reading.listed(changes["constraints"]) + assumed
        other = super().replace(**({} if self._listed else {"variables": None}) | changes)
        if not {"objective", "constraints"} <= changes.keys():
            other._set(symbols={**self.symbols, **other.symbols})
        return other

    @property
    def names(self) -> tuple[str, ...]:
        return self.program.variables[: self.program.n - len(self.radicals)]

    def with_radicals(self, x: Array) -> Array:
        """Points along the last axis, in all the variables of `program`."""
        roots = np.broadcast_to(self.radicals, (*x.shape[:-1], len(self.radicals)))
        return np.concatenate([x, roots], axis=-1)

    @cached_property
    def frame(self) -> Frame:
        """The centring and scaling of the variables in which relaxations are stated."""
        with np.errstate(all="ignore"):
            return default_frame(self.program)

    @cached_property
    def variation(self) -> Variation:
        """What an interval that contains 0 is measured against."""
        return Variation(self.program, self.frame, str(self.objective), self.typed)

    @cached_property
    def last_digits(self) -> LastDigits:
        """How far each constraint's constant may move."""
        return LastDigits(self.program, self._texts)

    @cached_property
    def least_violation(self) -> LeastViolation:
        """What finds and proves a contradiction that is too slight for a relaxation."""
        return LeastViolation(Combinations(self.program, self.frame, self.last_digits))

    @cached_property
    def trivial_bound(self) -> float:
        """A lower bound that needs no relaxation."""
        return self._trivial_bound_of(self.program)

    def _trivial_bound_of(self, program: PolyProgram) -> float:
        """The same for this objective under the constraints of `program`."""
        floor = round_down(self.typed.floor) if self.typed else -math.inf
        return max(floor, termwise_bound(program))

    @cached_property
    def typed(self) -> TypedSquares | None:
        """The objective as a constant plus squares, if it was written so."""
        return typed_squares(str(self.objective), self.program)

    @property
    def maximizes(self) -> bool:
        return self.maximize

    def evaluate(self, x: ArrayLike) -> Array:
        """The objective in floats, at points that lie along the last axis."""
        return self.program.sense * self._values(x, [self.program.objective])[0]

    def violation(self, x: ArrayLike) -> Array:
        """The largest violation of a constraint, in floats, at points along the last axis."""
        misses = [-g for g in self._values(x, self.program.inequalities)]
        misses += [abs(h) for h in self._values(x, self.program.equalities)]
        return np.max([np.zeros(np.shape(x)[:-1]), *misses], axis=0)

    def _values(self, x: ArrayLike, polynomials: Iterable[Polynomial]) -> list[Array]:
        x = array("x", x)
        if x.shape[-1:] != (len(self.names),):
            raise InvalidInput(f"x must end in an axis of {len(self.names)}, not in {x.shape}.")
        x = np.moveaxis(self.with_radicals(x), -1, 0)
        return [np.tensordot(p.coefficients, mono.values(p.monomials, x), 1) for p in polynomials]

    def formula(self) -> Formula:
        program, names = self.program, self.program.variables
        rows = [(g, r"\ge") for g in program.inequalities] + [(h, "=") for h in program.equalities]
        shown = [rf"{typeset(p, names).latex} {relation} 0" for p, relation in rows[:MOST_ITEMS]]
        objective = typeset(program.objective.times(program.sense), names).latex
        return Formula(objective, shown + [r"\ldots"] * (len(rows) > MOST_ITEMS))

    def relaxation(
        self, order: int | None = None, sparsity: str = "auto", denominator: int = 0
    ) -> LasserreRelaxation:
        """Lasserre's relaxation, by default of the least order.

        sparsity      "dense" has the textbook value. "correlative" and "term" use smaller blocks
                      and may be weaker. "auto" chooses by size.
        denominator   the power of 1 + ‖x‖² that multiplies f - γ
        """
        from cvxmodels.polynomial.lasserre import LasserreRelaxation

        order = valid_order(self.program, order)
        program = self.program.continuous()
        return LasserreRelaxation(program, order, sparsity, denominator, frame=self.frame)

    def _search(self, job: Job, branch: bool = True) -> PolynomialSearch:
        from cvxmodels.polynomial.search.driver import PolynomialSearch

        return PolynomialSearch(self, job, branch)

    def bracket(self, job: Job) -> Solution:
        search = self._search(job)
        return search.solution(self, search.run())

    def hierarchy_rows(
        self, job: Job, orders: int | Iterable[int] | None = None, sparsity: str = "auto"
    ) -> Iterator[HierarchyRow]:
        from cvxmodels.polynomial.search.hierarchy import hierarchy_rows

        return hierarchy_rows(self._search(job, branch=False), reading.listed(orders), sparsity)

    def shapes(self) -> tuple[Shapes, Shapes]:
        n = len(self.names)
        return {"x": (n,), "minimizers": (None, n)}, SHAPES

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        bound, proving = dual_bound(self.program, dual)
        points = {
            name: self.with_radicals(np.reshape(primal[name], shape).astype(float))
            for name, shape in (("x", (-1,)), ("minimizers", (-1, len(self.names))))
            if name in primal
        }
        return self.with_bound(points, proving, bound)

    def with_bound(self, primal: Point, dual: Point, bound: float) -> Certificate:
        """The certificate from points of `program`, and the `bound` that `dual` has proved."""
        program, n = self.program, self.program.n
        listed = np.reshape(primal.get("minimizers", ()), (-1, n)).astype(float)
        minimizers = [point for x in listed if (point := check_point(program, x))]
        given = np.array(primal["x"], float) if "x" in primal else None
        best = None if given is None else check_point(program, given)
        best = best or min(minimizers, key=lambda point: point.upper, default=None)
        x = best.x if best else given
        if best:
            best = prove(program, self.frame, best)
        if not best and x is not None and (best := self.least_violation.accepted(x)):
            judged = (check_point(program, x) or self.least_violation.accepted(x) for x in listed)
            minimizers = list(filter(None, judged))
        found = {}
        if best:
            rows = [point.x for point in ties(program, self.frame, minimizers, best)]
            own = len(self.names)
            found = {"x": best.x[:own], "minimizers": np.reshape(rows, (-1, n))[:, :own]}
        kept = {"typed": 1.0} if self.typed and self.typed.floor > bound else dual
        bound = self.bound_for_moved_problem(best, kept, max(bound, self.trivial_bound))
        proof = self.judged(bound, best, dual).proof
        if dual and kept is not dual and proof.scale > self.judged(bound, best, kept).proof.scale:
            kept = {**dual, **kept}  # Only the identity shows that no other well is lower.
        return dataclasses.replace(proof, primal=found, dual=kept)

    def judged(self, bound: float, point: FeasiblePoint | None, dual: Point) -> Judgement:
        """The certificate without its witnesses. `dual` only helps to measure a gap around 0."""
        identity = partial(stored_identity, self.program, dual)
        return judge(self.program, self.variation, bound, point, identity)

    def bound_for_moved_problem(
        self, point: FeasiblePoint | None, dual: Point, bound: float
    ) -> float:
        """The `bound` from `dual`, lowered to hold for the moved problem if the point needs one.

        Any number bounds a problem that has no exact solution.
        """
        if point is None or point.proved:
            return bound
        other = moved(self.program, point.x)
        return min(bound, max(dual_bound(other, dual)[0], self._trivial_bound_of(other)))

    def check_ray(self, primal: Point, dual: Point) -> Certificate | None:
        if is_descent_curve(self.program, primal):
            return self.verdict("unbounded", primal)
        if COMBINATION in dual:
            holds = self.least_violation.combinations.refutes(dual[COMBINATION], loose=True)
            return self.verdict("infeasible", {COMBINATION: dual[COMBINATION]}) if holds else None
        ray = dual_ray(self.program, dual, self.last_digits)
        return None if ray is None else self.verdict("infeasible", ray)
