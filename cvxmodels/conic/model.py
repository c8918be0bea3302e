"""A cone program as a model that the dispatcher can solve and certify."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from cvxmodels.conic.certificate.optimality import Prover
from cvxmodels.conic.compiler.to_cvxpy import InCvxpy
from cvxmodels.conic.data.cone_form import ConeForm
from cvxmodels.conic.data.hidden import RAY, REDUCTIONS
from cvxmodels.conic.data.program import Program
from cvxmodels.conic.solvers.footprint import of_program
from cvxmodels.conic.solvers.table import Solver
from cvxmodels.conic.user_points import NamedPoint
from cvxmodels.core.certificate import Certificate, Point, Shapes, Side
from cvxmodels.core.kkt import Condition
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Footprint, Model
from cvxmodels.core.route import Route
from cvxmodels.core.solution import Solution
from cvxmodels.numerics.factorization import fills_in

_MANY_EQUALITIES = 3000  # A dense factorization of this order takes about a second.


class ConeSolution(Solution):
    """`primal` takes a name or a Variable, and `dual` a label or a constraint."""

    problem: ConeModel

    @property
    def primal(self) -> Point:
        return NamedPoint(self.problem.form.variables, super().primal, self.problem.form.program)

    @property
    def dual(self) -> Point:
        return NamedPoint(self.problem.form.multipliers, super().dual, self.problem.form.program)

    @property
    def ray(self) -> Point | None:
        """Multipliers that add the constraints up to a contradiction, or a direction of descent."""
        form, ray = self.problem.form, super().ray
        layout = form.multipliers if self.status == "infeasible" else form.variables
        return None if ray is None else NamedPoint(layout, ray, form.program)

    def notes(self) -> Sequence[str]:
        if not self.certificate.dual.get(REDUCTIONS):
            return ()
        return (
            "No point is strictly feasible. The multipliers are those of the face that holds every "
            "feasible point, so they may lie outside the dual cones.",
        )


class ConeModel(Model):
    """A model whose data are the cone program in its `form`. One prover serves all of these."""

    form: ConeForm

    solution_type: ClassVar[type[ConeSolution]] = ConeSolution

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.form)

    @property
    def maximizes(self) -> bool:
        return self.form.maximizes

    def routes(self) -> Iterable[Route]:
        return self.routes_of(None)

    def routes_of(self, solver: Solver | None) -> Iterator[Route]:
        from cvxmodels.conic.routes import routes

        return routes(self.prover, solver)

    def footprint(self, side: Side) -> Footprint:
        return of_program(self.form.program)

    def shapes(self) -> tuple[Shapes, Shapes]:
        return self.form.variables.shapes(), self.form.multipliers.shapes()

    def may_be_complex(self, name: str) -> bool:
        sides = self.form.variables, self.form.multipliers
        return any(any(s.slots[s.numbers[name]].complex) for s in sides if name in s.numbers)

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        return self.prove(primal, dual, 0.0)

    def prove(
        self, primal: Point, dual: Point, tol: float, seconds: float = math.inf
    ) -> Certificate:
        if RAY in primal or RAY in dual:
            return self.check_ray(primal, dual) or self.prover.certificate({}, {}, tol)
        if seconds <= 0 and self._is_slow_to_prove:
            return self.prover.certificate({}, {}, tol)
        return self.prover.certificate(primal, dual, tol, seconds)

    @cached_property
    def _is_slow_to_prove(self) -> bool:
        """Whether the equalities need dense factorizations that would long overrun a time limit."""
        program = self.form.program
        if isinstance(program.A, np.ndarray) or program.cones.equalities.sum() < _MANY_EQUALITIES:
            return False
        E = program.A[program.cones.equalities]
        # Nearly full columns would make EEᵀ itself dense, and the prover need not move them.
        E = E[:, np.bincount(E.indices, minlength=E.shape[1]) ** 2 <= E.shape[0]]
        return fills_in(E @ E.T)

    def check_ray(self, primal: Point, dual: Point) -> Certificate | None:
        return self.prover.verdict(primal, dual)

    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        return self.prover.conditions(primal, dual)


@dataclass(frozen=True, eq=False, repr=False)
class ConeProblem(ConeModel):
    """A cone program as it is, in the arrays of a `ConeForm`.

    primal   minimize  ½xᵀPx + cᵀx + offset     subject to  b - Ax ∈ K
    dual     maximize  -½wᵀPw - bᵀy + offset    subject to  Pw + c + Aᵀy = 0,  y ∈ K*
    """

    form: ConeForm

    def primal(self) -> cp.Problem:
        """Over one vector of the user's variables and the auxiliary ones."""
        return self._stated(self.form.program, self.maximizes)

    def dual(self) -> cp.Problem:
        """Over one vector. `cm.dualize` gives it with a variable for each constraint."""
        return self._stated(self.form.program.dual(), not self.maximizes)

    @staticmethod
    def _stated(program: Program, negated: bool) -> cp.Problem:
        problem = InCvxpy(program).problem
        return cp.Problem(-problem.objective, problem.constraints) if negated else problem

    def __repr__(self) -> str:
        variables, constraints = map(len, self.shapes())
        return f"{type(self).__name__}(<{variables} variables, {constraints} constraints>)"
