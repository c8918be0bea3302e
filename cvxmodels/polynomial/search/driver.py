"""Closing the interval: local search for the upper end, and for the lower end branch and bound
and ever tighter moment relaxations, which take turns.

A `Frame` centres and scales the variables. `Work` is a count of operations that stands for time.
Level k holds the relaxations whose order is k above the least, sparse ones first.
"""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.core.dispatch import attempt
from cvxmodels.core.job import Job
from cvxmodels.core.search import Search
from cvxmodels.core.solution import Attempt
from cvxmodels.errors import TooLarge
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.numerics.verified.rounding import round_up
from cvxmodels.polynomial.algebra import monomials as mono
from cvxmodels.polynomial.algebra.frame import Frame
from cvxmodels.polynomial.certificate.combination import COMBINATION
from cvxmodels.polynomial.certificate.interval import Judgement
from cvxmodels.polynomial.certificate.wells import RESOLVED
from cvxmodels.polynomial.engines.work import ASSEMBLY, fits
from cvxmodels.polynomial.lasserre_solution import RelaxationSolution
from cvxmodels.polynomial.relaxation import products
from cvxmodels.polynomial.routes import INTERIOR, SPLITTING
from cvxmodels.polynomial.search.bounding import BoundingRelaxation
from cvxmodels.polynomial.search.branching import Branching
from cvxmodels.polynomial.search.curves import find_curve
from cvxmodels.polynomial.search.exact_fit import nearest_zero
from cvxmodels.polynomial.search.incumbent import LocalSearch
from cvxmodels.polynomial.search.schedule import Choice, choices
from cvxmodels.polynomial.search.settings import TREE_SOLVER, Budget, Descents, Relaxations, Turns

if TYPE_CHECKING:
    from cvxmodels.polynomial.problem import PolynomialProblem


class PolynomialSearch(Search):
    """All values here are those of the minimization. `proof` has them in the user's sense."""

    def __init__(self, problem: PolynomialProblem, job: Job, branch: bool = True) -> None:
        budget = min(max(Budget.usual, Budget.per_variable * problem.program.n), Budget.first)
        super().__init__(job, "local search", budget)
        self.problem, self.program = problem, problem.program
        self.local = LocalSearch(problem.program, problem.frame, job, problem.least_violation)
        self.branching = Branching(self.local, problem.variation, self.budget if branch else 0)
        self.lower = -math.inf  # from the relaxations, with `dual` as its witness
        self.dual: Point = {}
        self.floor = problem.trivial_bound
        self.refusal = ""
        self._judged: tuple[tuple[object, ...], tuple[Judgement, bool]] | None = None

    @property
    def upper(self) -> float:
        return round_up(self.local.best.upper) if self.local.best else math.inf

    @property
    def best_bound(self) -> float:
        return max(self.lower, self.branching.lower, self.floor)

    @property
    def proof(self) -> Certificate:
        return self.verdict or self._chosen()[0].proof

    def _chosen(self) -> tuple[Judgement, bool]:
        """The certificate, and whether it is the tree's.

        An identity that closes the gap stands even if the tree's bound is higher, since around 0 a
        tree is held to a stricter measure.
        """
        best = self.local.best
        state = self.lower, self.floor, self.branching.lower, self.upper, best and best.x.tobytes()
        if self._judged is None or self._judged[0] != state:
            chosen = self.judged(max(self.lower, self.floor))
            by_tree = self.branching.lower > self.lower
            if by_tree:
                other = self.problem.judged(self.best_bound, best, {})
                by_tree = not chosen.proof.gap <= self.job.tol < other.proof.gap
                chosen = chosen._replace(proof=other.proof) if by_tree else chosen
            self._judged = state, (chosen, by_tree)
        return self._judged[1]

    def judged(self, bound: float) -> Judgement:
        """The certificate from this bound, the best point and the best identity."""
        problem, best = self.problem, self.local.best
        bound = problem.bound_for_moved_problem(best, self.dual, bound)
        return problem.judged(bound, best, self.dual)

    def interval(self) -> tuple[float, float]:
        return self.proof.lower, self.proof.upper

    def gap(self) -> float:
        return self.proof.gap

    def closed(self) -> bool:
        return self.proof.status(self.job.tol) != "bracketed"

    def outcome(self) -> str:
        status = self.proof.status(self.job.tol)
        return f"left a gap of {self.gap():.1e}" if status == "bracketed" else status

    def finished(self) -> bool:
        """Even if a trivial bound closes the gap, one relaxation is solved for the minimizers."""
        if self.verdict or self.job.expired():
            return True
        return bool(self.attempts or self.branching.tree) and self.closed()

    def run(self) -> Certificate:
        self.find_points()
        idle = 0
        for level in range(Budget.levels):
            if self.finished() or idle > Budget.idle_levels:
                break
            before, tried = self.lower, len(self.attempts)
            ceiling = self.ceiling() if level else None
            for choice in choices(self.local.framed, level, ceiling):
                if self.finished() or not self.try_relaxation(choice):
                    break
            if level == 0:
                self.add_triangles()
                self.look_for_curve()
            if tried == len(self.attempts):
                break
            idle = 0 if self.lower > before else idle + 1
        if not (self.verdict or self.job.expired() or self.closed()):
            self.local.multistart(Budget.last_starts)
            self.look_for_conflict()
        self.branch(math.inf)
        return self.conclusion()

    def ceiling(self) -> float | None:
        """A value well above the minimum, where the feasible set is not known to be compact."""
        if self.program.boxed or self.local.best is None:
            return None
        level = self.upper + self.problem.variation.along_lines(self.local.best.x)
        return level if math.isfinite(level) else None

    def conclusion(self) -> Certificate:
        """The certificate with the better of the two witnesses, and the last of the attempts."""
        refused = self.refusal and not self.attempts and not self.closed()
        bound, dual = self.lower, self.dual
        if tree := self.branching.tree:
            outcome = f"{tree.nodes:,} nodes: {self.outcome()}"
            self.attempts.append(
                Attempt(TREE_SOLVER, None, outcome, self.gap(), self.branching.seconds)
            )
            if not self.verdict and self._chosen()[1]:
                bound, dual, self.solver = self.branching.lower, self.branching.dual(), TREE_SOLVER
        if refused:
            self.attempts.append(Attempt("relaxation", None, self.refusal, math.inf, 0.0))
        proof = self.verdict or self.problem.with_bound(self.local.primal(), dual, bound)
        self.solver = "typed squares" if "typed" in proof.dual else self.solver
        return proof

    def branch(self, work: float) -> None:
        """Give the tree a turn."""
        if self.verdict or self.job.expired() or self.closed():
            return
        self.branching.grow(work)
        if self.branching.empty and (verdict := self.problem.check_ray({}, self.branching.dual())):
            self.verdict, self.solver = verdict, TREE_SOLVER
        self.report()

    def find_points(self) -> None:
        """Local search, unless bounds on a variable cross, or the tree goes first and closes."""
        low, high = self.program.box
        if (low > high).any():
            low, high = self.problem.last_digits.box
            self.verdict = self.problem.check_ray({}, {"variable": float((low > high).argmax())})
        if self.verdict:
            self.solver = "bounds"
            return
        start = self.job.start.certificate.primal.get("x", ()) if self.job.start else ()
        if np.shape(start) == (len(self.problem.names),) and np.isrealobj(start):
            x = self.problem.with_radicals(np.array([start], float))
            self.local.descend(self.problem.frame.inward(x), *Descents.given)
        if self.branching.leads:
            self.branch(Turns.least)
        if not (self.branching.tree and self.closed()):
            self.local.multistart()
            self.local.try_objective_scale()
        elif self.local.best and self.local.may_tie:
            self.local.multistart()
        self.look_for_conflict()
        combinations = self.problem.least_violation.combinations
        is_moved = self.local.best and not self.local.best.proved
        if is_moved and (wide := combinations.wide_frame) is not self.problem.frame:
            self.local.move_to(wide)  # A relaxation that saw the contradiction would give no bound.
        if (typed := self.problem.typed) and (best := self.local.best) and not self.closed():
            self.local.take(nearest_zero(self.program, typed, self.problem.frame, best.x))

    def take_lower_wells(self) -> None:
        """Move to a lower well, if the certificate finds one as it judges an interval around 0."""
        if not (self.verdict or self.job.expired()) and (well := self._chosen()[0].lower_well):
            self.local.offer(well)
            self.local.minima.append(well)

    def look_for_conflict(self) -> None:
        """Constraints may contradict each other by less than the relaxations' accuracy.

        A search without a tree is one for a relaxation's identity, which this would forestall.
        """
        while self.branching.budget and self.local.misses and not (self.verdict or self.local.best):
            weights = self.problem.least_violation.conflict_near(self.local.misses.pop())
            if weights is not None:
                self.verdict = self.problem.check_ray({}, {COMBINATION: weights})
                self.solver = "local search"

    def look_for_curve(self) -> None:
        bounded = self.best_bound > -math.inf
        if not (bounded or self.finished()) and (curve := find_curve(self.local)):
            self.verdict, self.solver = self.problem.check_ray(curve, {}), "local search"

    def try_relaxation(self, choice: Choice) -> bool:
        """Solve one relaxation, and again in a closer frame if only its accuracy falls short.

        The result is False if it costs too much.
        """
        local, frame = self.local, self.local.frame
        if not (model := self.build(choice, frame)):
            return False
        if turn := self.branching.turn_before(model, len(self.attempts), self.lower):
            self.branch(turn)
        if self.finished():
            return True
        solution = self.solve(model)
        closer = local.closer_frame() if self.inaccurate(solution) else None
        if closer and (model := self.build(choice, closer)):
            lower = self.lower
            local.move_to(closer)
            self.solve(model)
            if self.lower == lower:
                local.move_to(frame)
        return True

    def add_triangles(self) -> None:
        """Cutting planes for a quadratic problem in a box, where order 2 costs far more."""
        program, frame, n = self.program, self.local.frame, self.program.n
        if program.least_order > 1 or n not in Relaxations.triangle_variables or not program.boxed:
            return
        low, high = program.box
        middle, half = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, np.inf)
        to_box = np.diag(np.append(1, frame.scale / half))
        to_box[1:, 0] = (frame.centre - middle) / half
        choice = Choice(products.cuts(program, products.BOUNDS), 1, "dense")
        for done in range(Relaxations.triangle_rounds):
            if self.finished() or not (model := self.build(choice, frame)):
                return
            gap = self.gap()
            if not (moments := self.solve(model).moments):
                return
            slow = self.branching.moments and self.gap() > Relaxations.triangle_progress * gap
            if done > 1 and (slow or self.branching.lower > self.lower):
                return
            matrix = to_box @ moments.matrix(mono.up_to(range(1, n + 1), 1)) @ to_box.T
            most = Relaxations.triangles_per_variable * n
            if (triangles := products.next_triangles(matrix, choice.cuts.triangles, most)) is None:
                return
            choice = choice._replace(cuts=choice.cuts._replace(triangles=triangles))

    def inaccurate(self, solution: RelaxationSolution) -> bool:
        """Whether the interval is open by little more than the relaxation's own inaccuracy."""
        layout, y = solution.problem.layout, solution.certificate.primal.get("moments")
        if y is None or self.finished():
            return False
        error = abs(layout.value(layout.sdp.c @ y) - solution.lower) + 1e-9 * layout.unit
        # An error that is NaN counts as infinite.
        return not self.upper - solution.lower > Relaxations.doubt * error

    def allowance(self) -> float:
        """The `Work` that the next relaxation may take."""
        first = self.lower == -math.inf and len(self.attempts) < Budget.first_tries
        unspent = self.budget > Budget.usual / 2
        return max(self.budget, Budget.first) if first and unspent else self.budget

    def build(
        self, choice: Choice, frame: Frame, required: bool = False
    ) -> BoundingRelaxation | None:
        """The relaxation, unless it would take more memory, work or time than there is."""
        program = dataclasses.replace(self.program, maximize=False, integers=())
        cuts = choice.cuts
        try:
            model = BoundingRelaxation(cuts.applied(program), *choice[1:], frame, cuts=cuts)
        except TooLarge as refusal:
            self.refusal = str(refusal)
            return None
        if required or self.affordable(model):
            return model
        self.refusal = f"Order {choice.order} needs more time. Give solve a longer time_limit."
        return None

    def affordable(self, model: BoundingRelaxation) -> bool:
        """The assembly is judged first, since `model.cost` is known only after it."""
        assembly, seconds = ASSEMBLY * model.resolved.nonzeros, self.job.remaining()
        # Assembly is at most a quarter of a solve, and a quarter of a solve rarely beats a bound.
        if 4 * assembly > self.allowance() or not fits(assembly, seconds):
            return False
        least = model.cost.least
        return least <= self.allowance() and fits(least / 4 * bool(self.dual), seconds)

    def solve(self, model: BoundingRelaxation) -> RelaxationSolution:
        """Run the engines, or the solver that was asked for, and take the bound and the points."""
        job, cost, tried = self.job, model.cost, list[RelaxationSolution]()
        engines = [route.name for route in model.routes() if not memory_refusal(route.memory)]
        if not engines or cost.interior > max(self.allowance(), cost.least):
            engines = [SPLITTING]
        solvers: list[str | None] = [INTERIOR] if engines[0] == INTERIOR else [*engines]
        solvers = [job.solver] if job.solver or job.side else solvers
        for solver in solvers:
            # SCS leaves the larger share to the interior-point method, if that is to follow.
            share = cost.interior / 3 if solver != solvers[-1] else math.inf
            tried.append(solution := self.run_solver(model, solver, share))
            self.record(solution)
            if not self.inaccurate(solution):
                break
        return max(tried, key=lambda solution: solution.lower)

    def run_solver(
        self, model: BoundingRelaxation, solver: str | None, share: float
    ) -> RelaxationSolution:
        effort, best, tol = model.effort, self.local.best, self.job.tol / 2
        first = self.allowance() > self.budget
        effort.budget, effort.target, effort.spent = min(self.allowance(), share), self.upper, 0.0
        if best and abs(self.upper) < self.job.tol * model.layout.unit:
            effort.scale = self.problem.variation.weakest(best.x)
            if effort.scale > self.problem.variation.by_coefficients(best.x):
                # Wells are told apart at a gap of RESOLVED, which the residual must fit in too.
                tol = min(tol, RESOLVED / 100)
        if self.proof.on_lattice:  # The bound must come within 1 of the target.
            tol = min(tol, max(0.25 / max(abs(self.upper), 1), 1e-12))
        solution = attempt(model, self.job.inner(solver=solver, tol=tol))
        assert isinstance(solution, RelaxationSolution)
        # A conic solver keeps no account, and is taken to cost what our engines would.
        own = solution.solver in (INTERIOR, SPLITTING)
        spent = effort.spent if own else 4 * model.cost.least
        self.budget -= min(spent, Budget.usual / 2) if first else spent
        return solution

    def record(self, solution: RelaxationSolution) -> None:
        """Take a solved relaxation's bound or refutation and its points, and record the attempt."""
        model, bound, dual = solution.problem, solution.lower, solution.certificate.dual
        if solution.status == "infeasible" and self.local.best is None:
            if verdict := self.problem.check_ray({}, dual):
                self.verdict, self.solver = verdict, solution.solver
        elif self.lower < bound < math.inf and not solution.certificate.verdict:
            bound = self.problem.bound_for_moved_problem(self.local.best, dual, bound)
            if bound > self.lower:
                self.lower, self.dual, self.solver = bound, dual, solution.solver
        self.local.follow_moments(solution, self.closed())
        self.take_lower_wells()
        self.report()
        last = solution.attempts[-1]
        on_gap = self.closed() or last.outcome.startswith("left")
        outcome = self.outcome() if on_gap else last.outcome  # The gap is the whole search's.
        outcome = f"order {model.order + model.denominator}, {model.sparsity}: {outcome}"
        self.attempts.append(
            last._replace(outcome=outcome, gap=self.gap(), seconds=solution.seconds)
        )
