"""Any convex CVXPY problem, as a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from cvxmodels.conic.completion import completed, ray_of
from cvxmodels.conic.data import stored
from cvxmodels.conic.explained import ExplainedModel, ExplainedSolution
from cvxmodels.conic.model import ConeProblem
from cvxmodels.conic.user_points import Held, NamedPoint, require_every_variable, validated
from cvxmodels.core.certificate import Point
from cvxmodels.core.lazy import cp
from cvxmodels.errors import InvalidInput


class UserSolution(ExplainedSolution):
    """The solution of a CVXPY problem."""

    problem: UserProblem

    def evaluate(self, expression: cp.Expression) -> Any:
        """The value of an expression at the returned point. No variable's `.value` changes.

        The problem's Parameters have the values that they had when it was solved.
        """
        from cvxmodels.conic.evaluation import evaluate

        point = NamedPoint(self.problem.form.variables, self.primal)
        return evaluate(expression, point, self.problem.held.parameters)

    def notes(self) -> Sequence[str]:
        from_powers: Sequence[str] = ()
        if (source := self.problem.source) is not None:
            from cvxmodels.conic.evaluation import binding_domains

            from_powers = binding_domains(source, self.evaluate)
        return (*super().notes(), *from_powers)

    def assign(self) -> None:
        """Write each variable's `.value` and each constraint's `.dual_value`, as CVXPY would."""
        from cvxmodels.conic.evaluation import assign

        if self.problem.source is None:
            raise InvalidInput(
                "This solution was loaded or copied, so it has no CVXPY variables to write to. "
                "Read .primal and .dual by name, or use .evaluate(variable)."
            )
        assign(self.problem.source, self.primal, self.dual)


@dataclass(frozen=True, eq=False, repr=False)
class UserProblem(ExplainedModel, ConeProblem):
    """A CVXPY problem, compiled once to a cone program. The problem itself is left as it was.

    Multipliers follow CVXPY: L = ±f + Σ⟨dual, lhs - rhs⟩ - Σ⟨dual, a cone's arguments⟩, with -f
    for Maximize. A constraint without a label is "constraints[k]", and those that attributes
    state are "x.nonneg", "x.nonpos", "x.lower", "x.upper", "X.PSD" and "X.NSD".

    source   the CVXPY problem, for `assign`. A copy or a saved file does not have it
    held     the values that it held, for `certify` and `evaluate`
    """

    source: cp.Problem | None = field(default=None, init=False)
    held: Held = field(default=Held({}, {}, {}), init=False)

    solution_type: ClassVar[type[UserSolution]] = UserSolution

    @classmethod
    def compiled(cls, problem: cp.Problem) -> UserProblem:
        # Imported here, since opening a saved file needs no CVXPY.
        from cvxmodels.conic.compiler.to_cone_form import to_cone_form

        model = cls(to_cone_form(problem))
        model._set(source=problem, held=Held.by(problem))
        return model

    @property
    def title(self) -> str:
        return "CVXPY problem"

    def read_answer(self, primal: object, dual: object) -> tuple[Point, Point]:
        """The given point, or else the one that the problem holds, with what it lacks filled in."""
        variables, multipliers = self.form.variables, self.form.multipliers
        if primal is None and dual is None and self.held.no_optimum:
            return ray_of(self.form)
        if primal is None:
            primal, held = self.held.points(variables, multipliers)
            dual = held if dual is None else dual
        x = validated("primal", variables, primal, self.form.program)
        y = validated("dual", multipliers, dual, self.form.program)
        require_every_variable(variables, x)
        return completed(self.prover, x, y)

    def saved_arguments(self) -> dict[str, object]:
        return stored.arguments(self.form)

    @classmethod
    def from_saved(cls, **arguments: Any) -> UserProblem:
        return cls(stored.form(**arguments))

    def __getstate__(self) -> dict[str, Any]:
        # A solved CVXPY problem holds its solver, which cannot be sent to another process.
        return self.__dict__ | {"source": None}
