"""Closing the interval: local search for the upper end, ever tighter relaxations for the lower."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxmodels.core.certificate import Certificate, Point, relative_gap
from cvxmodels.core.job import Job
from cvxmodels.core.solution import Attempt
from cvxmodels.data.polynomials.box import implied_box
from cvxmodels.data.polynomials.polynomial import rounded
from cvxmodels.dispatch import loop
from cvxmodels.dispatch import polynomial_routes as engines
from cvxmodels.errors import TooLarge
from cvxmodels.hard.polynomial import points, witness
from cvxmodels.hard.polynomial.explorer import Explorer
from cvxmodels.hard.problem import Rung
from cvxmodels.machine import single_blas_thread
from cvxmodels.models.polynomial import checks, choices
from cvxmodels.models.polynomial.relaxation import LasserreRelaxation
from cvxmodels.models.polynomial.solution import RelaxationSolution
from cvxmodels.models.polynomial.sparsity import variable_cliques

if TYPE_CHECKING:
    from cvxmodels.hard.polynomial.problem import PolynomialProblem

EFFORT = 6.0  # the default `Work` for all relaxations after the first that gives a bound
FIRST_EFFORT = 120.0
_LEVELS = 12
_ASSEMBLY = 4e-7  # `Work` for each nonzero


class Search:
    """Everything here is about the minimum; `problem.interval` turns it back for a maximum."""

    def __init__(self, problem: PolynomialProblem, job: Job) -> None:
        self.problem, self.program, self.job = problem, problem.program, job
        self.frame, self.explorer = problem.frame, Explorer(problem.program, problem.frame, job)
        self.lower, self.spent = -math.inf, 0.0
        self.dual: Point = {}
        self.verdict: Certificate | None = None
        self.solver, self.attempts = "local search", list[Attempt]()
        self.cliques = variable_cliques(self.program)

    def run(self) -> Certificate:
        with single_blas_thread():
            self.begin()
            idle = 0
            for level in range(_LEVELS):
                before, tried = self.lower, len(self.attempts)
                for options in self.ladder(level):
                    if self.finished() or not self.climb(options):
                        break
                if level == 0:
                    self.use_typed_squares()
                if self.lower == -math.inf and level == 0 and not self.finished():
                    self.look_for_curve()
                idle = 0 if self.lower > before else idle + 1
                if self.finished() or tried == len(self.attempts) or idle > 3:
                    break
            if not self.finished():
                self.explorer.from_scratch(128)
            primal = self.explorer.primal()
        return self.verdict or self.problem.interval(primal, self.dual, self.lower)

    def begin(self) -> None:
        low, high = implied_box(self.program)
        if (low > high).any():
            self.verdict = self.problem.check_ray({}, {"variable": float((low > high).argmax())})
            return
        start = self.job.start.certificate.primal.get("x") if self.job.start else None
        if np.shape(start) == (self.program.n,):
            self.explorer.descend(self.frame.inward(np.array([start], float)), (1e4,), 60)
        self.explorer.from_scratch()
        if len(self.explorer.runaways):
            self.look_for_curve()

    def use_typed_squares(self) -> None:
        typed = None if self.verdict else self.problem.typed
        if typed and (floor := rounded(typed.floor, -math.inf)) > self.lower:
            self.lower, self.dual, self.solver = floor, {"typed": 1.0}, "typed squares"

    def look_for_curve(self) -> None:
        if curve := self.explorer.curve():
            self.verdict = self.problem.verdict("unbounded", curve)

    @property
    def upper(self) -> float:
        best = self.explorer.best
        return rounded(best.ceiling, math.inf) if best else math.inf

    def size(self) -> float:
        best = self.explorer.best
        return points.local_size(self.program, self.problem.frame, best.x) if best else math.inf

    def tight(self, bound: float) -> bool:
        size = self.size() if -math.inf < bound <= 0 <= self.upper else 0.0
        return relative_gap(bound, self.upper, size) <= self.job.tol

    def finished(self) -> bool:
        return bool(self.verdict) or self.job.expired() or self.tight(self.lower)

    def ladder(self, level: int) -> Iterator[dict[str, Any]]:
        """The relaxations of one level, from the cheapest.

        Without constraints a higher order adds nothing, so the denominator's power rises instead.
        """
        program, cliques = self.program, self.cliques
        order = program.least_order + level
        if program.constraints or level == 0:
            whole = choices.sizes(program, order, [list(range(1, program.n + 1))])[0]
            if choices.few_terms(program, choices.sizes(program, order, cliques)):
                yield from ({"order": order, "sparsity": "term", "steps": k} for k in (1, 2))
            if len(cliques) > 1 and whole > 20:
                yield {"order": order, "sparsity": "correlative"}
            if len(cliques) == 1 or whole <= 60 or not program.constraints:
                yield {"order": order, "sparsity": "dense"}
        if level and not self.explorer.boxed:
            yield {"order": program.least_order, "sparsity": "dense", "denominator": level}

    def allowance(self) -> float:
        if self.job.time_limit is not None:
            return 4 * self.job.remaining() + 1
        return FIRST_EFFORT if not self.attempts else EFFORT - self.spent

    def climb(self, options: dict[str, Any]) -> bool:
        """Solve one relaxation, unless it costs too much."""
        if self.explorer.best is None and "denominator" not in options:
            self.refute(options)
        if self.finished() or not (model := self.affordable(self.program, options)):
            return False
        solution = self.solve(model)
        # A gap that the relaxation's own inaccuracy could explain may go away with centring.
        doubt = 4 * (solution.upper - solution.lower) + 1e-9 * model.unit
        blurred = not solution.certificate.verdict and self.upper - self.lower <= doubt
        if blurred and not self.finished():
            self.use_typed_squares()
        if not self.finished() and blurred and (frame := self.explorer.closer_frame()):
            before = self.lower
            if closer := self.affordable(self.program, options | {"frame": frame}):
                self.explorer.look_from(frame)
                self.solve(closer)
                self.frame = frame if self.lower > before else self.frame
                self.explorer.look_from(self.frame)
        return True

    def refute(self, options: dict[str, Any]) -> None:
        """With no feasible point in sight, try to prove that there is none."""
        if model := self.affordable(self.program.feasibility(), options):
            solution = self.attempt(model, self.job.tol)
            if solution.status == "infeasible":
                ray = witness.packed(model, solution.certificate.dual)
                self.verdict, self.solver = self.problem.verdict("infeasible", ray), solution.solver
            else:
                self.explorer.from_moments(solution)

    def affordable(self, program: Any, options: dict[str, Any]) -> LasserreRelaxation | None:
        try:
            model = LasserreRelaxation(program, **({"frame": self.frame} | options))
        except TooLarge:
            return None
        limit = self.allowance() if self.job.time_limit is None else self.job.remaining() + 0.5
        if _ASSEMBLY * model.nonzeros > limit / (1 if not self.attempts else 4):
            return None
        timed = self.job.time_limit is not None and not self.attempts
        return model if timed or engines.work(model.layout.sdp).least <= self.allowance() else None

    def attempt(self, model: LasserreRelaxation, tol: float) -> Any:
        """The engines in order, within the allowance; or the solver or side that was asked for."""
        job, cost = self.job, engines.work(model.layout.sdp)
        names: list[Any] = [job.solver]
        if not (job.solver or job.side):
            names = [route.name for route in engines.routes(model)]
            if cost.interior > max(self.allowance(), cost.least):
                names.remove(engines.INTERIOR)
            names = names[: 1 if names[0] == engines.INTERIOR else 2]
        tried = []
        for name in names:
            budget = self.allowance()
            if name == engines.SPLITTING and len(names) > 1:
                budget = min(budget, cost.interior)
            inner = engines.BudgetedJob(**vars(job.inner(solver=name, tol=tol)), budget=budget)
            tried.append(loop.attempt(model, inner))
            label = f"order {model.order + model.denominator}, {model.sparsity}: "
            self.attempts += [a._replace(outcome=label + a.outcome) for a in tried[-1].attempts]
            if self.lower > -math.inf or len(self.attempts) > 1:
                self.spent += inner.spent
            if tried[-1].status != "bracketed" or job.expired() or self.tight(_proved(tried[-1])):
                break
        return max(tried, key=lambda s: (s.status != "bracketed", _proved(s)))

    def solve(self, model: LasserreRelaxation) -> RelaxationSolution:
        tol = self.job.tol / 2
        size = model.unit * checks.typical_size(model.layout.program.objective)
        if abs(self.upper) < self.job.tol * size:
            tol *= min(1.0, self.size() / size)
        solution = self.attempt(model, max(tol, 1e-14))
        if _proved(solution) > self.lower:
            self.lower, self.solver = _proved(solution), solution.solver
            self.dual = witness.packed(model, solution.certificate.dual)
        if not solution.certificate.verdict:
            self.explorer.from_moments(solution)
        ends = self.program.sense * self.lower, self.program.sense * self.upper
        self.job.report(*sorted(ends))
        return solution

    def rungs(self, orders: Sequence[int] | None, sparsity: str) -> Iterator[Rung]:
        """The given orders, or else from the least until one is tight or the effort is spent."""
        program, sense = self.program, self.program.sense
        models = [self.problem.relaxation(order, sparsity) for order in orders or [None]]
        self.begin()
        for level in range(len(orders) if orders else _LEVELS):
            began, model = self.job.elapsed(), models[level] if level < len(models) else None
            if model is None:
                raised = {"order": program.least_order + level, "sparsity": sparsity}
                options = raised if program.constraints else {"denominator": level}
                model = self.affordable(program, options)
            if model is None or (level and self.job.expired()):
                return
            with single_blas_thread():
                solution = self.solve(model)
            empty = solution.status == "infeasible"
            bound = math.inf if empty else _proved(solution)
            power = f", denominator {model.denominator}" if model.denominator else ""
            details = {
                "order": model.order,
                "sparsity": model.sparsity,
                "blocks": _grouped(model.block_sizes),
                "moments": len(model.layout.moments),
                "ranks": solution.ranks,
                "flat": solution.flat,
            }
            best = sense * self.upper if self.explorer.best else None
            tight, seconds = empty or self.tight(bound), self.job.elapsed() - began
            name = f"order {model.order}{power}"
            yield Rung(name, sense * bound, best, tight, seconds, details, solution)
            if not orders and (tight or self.verdict):
                return


def _proved(solution: Any) -> float:
    return solution.certificate.derived.get("bound", -math.inf)


def _grouped(sizes: Sequence[int]) -> str:
    """Block sizes such as "10, 3x6": one of order 10 and three of order 6."""
    orders, counts = (part[::-1].tolist() for part in np.unique(sizes, return_counts=True))
    return ", ".join(f"{k}x{s}" if k > 1 else str(s) for s, k in zip(orders, counts, strict=True))
