"""A primal and a dual, solved independently and set side by side."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cvxmodels.api import as_problem
from cvxmodels.conic.certificate.optimality import ConeCertificate
from cvxmodels.conic.model import ConeModel, ConeProblem
from cvxmodels.conic.solvers import table as solvers
from cvxmodels.conic.theory.slater import search
from cvxmodels.core import plan
from cvxmodels.core.certificate import Side, relative_gap
from cvxmodels.core.job import Job, new_job
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Model
from cvxmodels.core.solution import Solution
from cvxmodels.core.solving import best_effort
from cvxmodels.core.table import Table, Tabular
from cvxmodels.errors import InvalidInput

Verdict = Literal["strong", "gap", "not dual", "infeasible", "inconclusive"]
# Limits on a conic solver's estimated time for one side of a model. Beyond the first, an engine
# solves that side, or the other side if this one has no engine. The second applies once a conic
# solver has done the first side, since the comparison is then independent of the engines anyway.
_MODEST_SECONDS, _QUICK_SECONDS = 5.0, 0.3
_MEANING = {
    "strong": "the optima agree.",
    "gap": "the dual is a bound, but not a tight one. Check the derivation and Slater's condition.",
    "not dual": "weak duality fails: the dual's value lies beyond the primal's.",
    "infeasible": "a side has no feasible point.",
    "inconclusive": "a side was not certified, or neither has a strictly feasible point.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """Two solutions, their objective values p* and d*, and the relative `gap` between those.

    `proved` says whether the verdict rests on proved bounds alone. With the verdict "strong", it
    means that strong duality is proved for these data.

    `findings` says what is wrong with a hand-made dual, in a sentence for each mistake. They come
    from comparing it with the true dual function in the variables `compared`: those that are named
    after the primal's labels.
    """

    primal: Solution
    dual: Solution
    primal_value: float
    dual_value: float
    gap: float
    verdict: Verdict
    findings: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()
    proved: bool = field(init=False)

    def __post_init__(self) -> None:
        sides = self.primal, self.dual
        if self.verdict == "infeasible":
            proved = any(side.proved and side.certificate.verdict for side in sides)
        else:
            proved = self.verdict != "inconclusive" and all(side.proved for side in sides)
        object.__setattr__(self, "proved", proved and not self._agrees_only_to_tol())

    def _agrees_only_to_tol(self) -> bool:
        """Whether the verdict is "strong" although the two intervals have no point in common."""
        p, d = self.primal, self.dual
        return self.verdict == "strong" and (p.upper < d.lower or d.upper < p.lower)

    def tables(self) -> Sequence[Table]:
        sides = ("primal", self.primal, self.primal_value), ("dual", self.dual, self.dual_value)
        rows = [
            (side, s.status, value, s.lower, s.upper, s.kkt and s.kkt.passed, s.solver, s.seconds)
            for side, s, value in sides
        ]
        columns = ("side", "status", "value", "lower", "upper", "KKT", "solver", "seconds")
        notes = [f"Verdict: {self.verdict} (gap {self.gap:.1e}): {_MEANING[self.verdict]}"]
        if self.verdict != "inconclusive":
            claim = "Strong duality" if self.verdict == "strong" else "This verdict"
            notes.append(f"{claim} is {'proved' if self.proved else 'not proved'}.")
            notes += [
                f"Not proved of the {side}: {why}" for side, s, _ in sides for why in s.caveats
            ]
        if self._agrees_only_to_tol():
            notes.append("The two intervals do not meet: the optima differ, by less than tol.")
        if self.findings:
            lead = "Yet this" if self.verdict == "strong" else "This"
            notes += [f"{lead} is not the Lagrange dual.", *self.findings]
        elif self.compared:
            notes.append(f"It matches the dual function at each {', '.join(self.compared)} tried.")
        if self.primal.problem is self.dual.problem and self.primal.side == self.dual.side:
            notes.append(
                f"Both rows come from the {self.dual.side} side: the other has no quick route."
            )
        return [Table(f"{self.primal.problem.title}: primal and dual", columns, rows, notes)]


def compare(
    primal: Model | cp.Problem,
    dual: Model | cp.Problem | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    solver: str | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Comparison:
    """Solve a primal and a dual independently, and say whether their optima agree.

    compare(model)           the model's own two sides
    compare(problem)         a cvxpy.Problem against its conic dual
    compare(primal, dual)    against a dual that was derived by hand

    The verdict is "strong", "gap", "not dual", "infeasible" or "inconclusive". It is about these
    data: a wrong dual can agree on one instance by accident. Name its variables after the primal's
    labels, and `findings` shows that too; they call constants by their `names`, as `derive` does.
    Two CVXPY problems are "strong" only if Slater's condition also rules out a gap below `tol`.
    `time_limit` is for both sides.
    """
    job = new_job(solver=solver, tol=tol, time_limit=time_limit, seed=seed)
    model = _convex(primal, "primal")
    if dual is None and not isinstance(model, ConeProblem):
        first = _solve_side(model, "primal", _MODEST_SECONDS, job.inner(0.5), progress)
        patience = _QUICK_SECONDS if first.solver in solvers.SOLVERS else _MODEST_SECONDS
        return _of_model(first, _solve_side(model, "dual", patience, job.inner(), progress))
    by_hand = dual
    if dual is None and isinstance(model, ConeProblem):
        from cvxmodels.conic.conic_dual import dual_of

        dual = dual_of(model.form)
    other = _convex(dual, "dual")
    if isinstance(other, ConeProblem) and getattr(dual, "logarithmic", False):
        # The dual of a geometric program bounds log p*. Its exponential is set beside p*.
        other = other.replace(form=dataclasses.replace(other.form, logarithmic=True))
    maximizes = _sense(primal, model, dual, other)
    first = best_effort(model, job.inner(0.5), progress)
    comparison = _of_problems(first, best_effort(other, job.inner(), progress), maximizes, job)
    if not isinstance(by_hand, cp.Problem) or hasattr(by_hand, "multipliers"):
        return comparison
    from cvxmodels.conic.dualize import cvxpy_problem
    from cvxmodels.conic.notation.problems import constants_of
    from cvxmodels.study.diagnosis.findings import diagnose

    stated = cvxpy_problem(primal)
    findings, compared = diagnose(stated, by_hand, constants_of(stated, names), job)
    return dataclasses.replace(comparison, findings=findings, compared=compared)


def _convex(problem: object, argument: str) -> Model:
    try:
        model = as_problem(problem)
    except InvalidInput as error:
        raise type(error)(str(error).replace("problem", argument, 1)) from None
    if not isinstance(model, Model):
        how = f"cm.relax({argument}, kind)" if isinstance(problem, cp.Problem) else ".relaxation()"
        raise InvalidInput(f"{argument} is not convex. Compare its {how} instead.")
    return model


def _sense(primal: object, model: Model, dual: object, other: Model) -> bool:
    """Whether the primal maximizes. A constant objective may be written either way."""
    if model.maximizes != other.maximizes or _constant(dual):
        return model.maximizes
    if _constant(primal):
        return not other.maximizes
    same, opposite = ("Maximize", "Minimize") if model.maximizes else ("Minimize", "Maximize")
    raise InvalidInput(
        f"dual is a {same} problem, like the primal, so it cannot bound it. "
        f"Write {same}(f) as {opposite}(-f), so that both optima have the same sign."
    )


def _constant(problem: object) -> bool:
    return isinstance(problem, cp.Problem) and problem.objective.expr.is_constant()


def _solve_side(
    model: Model, side: Side, patience: float, job: Job, progress: bool | None
) -> Solution:
    """By the side's CVXPY builder where that is quick, since engines may serve both sides alike."""
    job, size = dataclasses.replace(job, side=side), model.footprint(side)
    first = solvers.SOLVERS["clarabel"] if size is None else solvers.order(size)[0]
    seconds = 0.0 if size is None else first.seconds(size)
    if job.solver is None and seconds <= patience and _first_route(model, first.name, side):
        found = best_effort(model, job.inner(solver=first.name), progress)
        if found.status != "bracketed" or job.expired():
            return found
    route = _first_route(model, job.solver, side)
    if route is None or (
        job.solver is None and route in solvers.SOLVERS and seconds > _MODEST_SECONDS
    ):
        # Any route gives both a primal and a dual point. The solution's `side` shows which ran.
        job = dataclasses.replace(job, side=None)
    return best_effort(model, job.inner(), progress)


def _first_route(model: Model, solver: str | None, side: Side) -> str | None:
    usable = (route.name for route, reason in plan.considered(model, solver, side) if not reason)
    return next(usable, None)


def _of_model(primal: Solution, dual: Solution) -> Comparison:
    """Each solution brackets the same optimum. Each side contributes the end that it witnesses."""
    gap = _gap(primal, dual, dual.bound)
    verdict: Verdict = "inconclusive"
    if primal.certificate.verdict or dual.certificate.verdict:
        verdict, gap = "infeasible", 0.0 if primal.status == dual.status else math.inf
    elif primal.status == dual.status == "optimal" and gap <= 2 * primal.tol:
        verdict = "strong"
    return Comparison(primal, dual, primal.value, dual.bound, gap, verdict)


def _of_problems(primal: Solution, dual: Solution, maximizes: bool, job: Job) -> Comparison:
    sign = -1.0 if maximizes else 1.0
    (p_low, p_high), (d_low, d_high) = (
        sorted((sign * s.lower, sign * s.upper)) for s in (primal, dual)
    )
    gap, size = _gap(primal, dual, dual.value), max(abs(primal.value), abs(dual.value))
    # Data that each side rounds in its own way may differ by this much.
    margin = primal.tol * size if size < math.inf else 0.0
    margin = max(margin, primal.certificate.rounding, dual.certificate.rounding)
    verdict: Verdict = "inconclusive"
    if "infeasible" in (primal.status, dual.status):
        verdict = "infeasible"
    elif d_low > p_high + margin:
        verdict = "not dual"
    elif d_high < p_low - margin:
        verdict = "gap"
    elif primal.status == dual.status == "optimal":
        if p_low == p_high == d_low == d_high or _has_no_gap(primal, job) or _has_no_gap(dual, job):
            verdict = "strong"
        elif d_high < p_low:
            verdict = "gap"
    return Comparison(primal, dual, primal.value, dual.value, gap, verdict)


def _gap(primal: Solution, dual: Solution, dual_value: float) -> float:
    """Between the two values. Around 0, each is judged by its own interval if the two meet."""
    around_zero = [side.lower <= 0 <= side.upper for side in (primal, dual)]
    meet = max(primal.lower, dual.lower) <= min(primal.upper, dual.upper)
    optimal = primal.status == dual.status == "optimal"
    if all(around_zero) or (any(around_zero) and meet and optimal):
        return max(primal.gap, dual.gap)
    if primal.value == dual_value and "bracketed" not in (primal.status, dual.status):
        return 0.0
    return relative_gap(min(primal.value, dual_value), max(primal.value, dual_value))


def _has_no_gap(solution: Solution, job: Job) -> bool:
    """Whether Slater's condition holds. The library's own models have no gap by their theory."""
    model, proof = solution.problem, solution.certificate
    if not (isinstance(model, ConeModel) and isinstance(proof, ConeCertificate)):
        return True
    return model.prover.shows_interior(proof) or bool(search(model, job.inner()))
