"""Closing the interval of `Sparsest`: points from above, and the exhaustive search from below."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Certificate
from cvxmodels.core.dispatch import attempt
from cvxmodels.core.hard_problem import HardProblem, HierarchyRow
from cvxmodels.core.job import Job
from cvxmodels.core.search import Search
from cvxmodels.core.solution import Solution
from cvxmodels.errors import TooLarge
from cvxmodels.numerics.arrays import Array
from cvxmodels.sensing.basis_pursuit import BasisPursuit
from cvxmodels.sensing.certificate import counts, last_digits
from cvxmodels.sensing.certificate.counts import MOST_SUPPORTS, cost, is_searchable
from cvxmodels.sensing.certificate.effort import Effort
from cvxmodels.sensing.certificate.isolation import Isolation
from cvxmodels.sensing.certificate.rounded_fit import rounded_fit
from cvxmodels.sensing.certificate.sparsity import Statement
from cvxmodels.sensing.certificate.supports import SupportSearch
from cvxmodels.sensing.data.least_squares import fit_on, is_factorable
from cvxmodels.sensing.data.system import System, norm
from cvxmodels.sensing.engines.beam import beam_search
from cvxmodels.sensing.least_norm import LeastNorm

# Supports tested without a time limit: in all, which covers 8 nonzeros among 60 columns, and of one
# size when the interval cannot close.
_BUDGET, _BUDGET_IF_OPEN = 3.2e9, 2e8
_BEAM_ENTRIES, _BEAM_GROWTH = 2e7, 6
_SMALL = 2000  # entries of A, up to which greedy pursuit goes before basis pursuit, being quicker
_REWEIGHTINGS = 4  # Candès, Wakin and Boyd report little gain from more.

# A method's point, thinned, and the solution of the convex model that gave it.
Offer = tuple[Array | None, Solution | None]


class _Stop(Exception):
    """The budget or the time has run out."""


class SparsestSearch(Search):
    """The best point and the best bounds so far, for the problem that `model` relaxes."""

    def __init__(self, model: BasisPursuit, job: Job) -> None:
        super().__init__(job, job.solver or "search", _BUDGET)
        self.model, self.system, self.statement = model, model.system, Statement(model.system)
        self.x: Array | None = None
        self.supports: SupportSearch | None = None
        self._isolation = Isolation(self.statement)
        self._isolated = self._isolation.bound(None)
        self._relaxed: Offer | None = None
        self._reweighted: Offer | None = None
        self._moved: Certificate | None = None

    @property
    def upper(self) -> float:
        return _nonzeros(self.x)

    def interval(self) -> tuple[float, float]:
        return max(self.supports.lower if self.supports else 0, self._isolated), self.upper

    def closed(self) -> bool:
        return self.verdict is not None or self._moved is not None or self.gap() == 0

    def certificate(self) -> Certificate:
        found = self.verdict or self._moved
        return found or counts.interval(self.statement, self.x, self.supports, self._isolated)

    def run(self) -> Offer:
        start = self.job.start.certificate.primal.get("x") if self.job.start else None
        try:
            if isinstance(start, np.ndarray) and start.shape == (self.system.n,):
                self._offer(fit_on(self.system, np.flatnonzero(start)))
            if self.job.solver or self.system.m * self.system.n > _SMALL:
                self.basis_pursuit()
            if not self.finished() and is_searchable(self.statement):
                with self.stage("search"), contextlib.suppress(_Stop):
                    self._search()
            elif not self.finished():
                self.reweighted()
            if self.x is None:
                self.basis_pursuit()
        except MemoryError as error:
            advice = "Use fewer columns, or solve its relaxation."
            raise TooLarge(f"The search for the sparsest x ran out of memory. {advice}") from error
        return self.x, None

    def hierarchy_rows(self, problem: HardProblem) -> Iterator[HierarchyRow]:
        methods = (self.least_norm, self.basis_pursuit, self.reweighted, self.run)
        rows = []
        for name, method in zip(("L2", "L1", "reweighted L1", "L0"), methods, strict=True):
            began = self.job.elapsed()
            x, solution = method()
            best, seconds = None if self.x is None else self.upper, self.job.elapsed() - began
            rows.append(HierarchyRow(name, None, best, False, seconds, _measures(x), solution))
        final = self.solution(problem, self.certificate())
        final = dataclasses.replace(final, seconds=self.job.elapsed())
        rows[-1] = rows[-1]._replace(bound=final.lower, solution=final)
        return (row._replace(tight=row.details.get("nonzeros") == final.lower) for row in rows)

    def least_norm(self) -> Offer:
        solution = attempt(LeastNorm(self.model.A, self.model.b), self.job.inner(0.2, solver=None))
        self._offer(x := solution.certificate.primal.get("x"))
        return x, solution

    def basis_pursuit(self) -> Offer:
        if self._relaxed is None:
            solution = self.relax(self.model, self._inner(0.7))
            x = self._thinned(solution.certificate.primal.get("x"))
            self._relaxed = x, solution
            if solution.certificate.verdict and counts.is_infeasible(self.statement):
                self.verdict, self.solver = solution.certificate, solution.solver
            elif self.x is None and x is not None and counts.is_infeasible(self.statement):
                self._solve_moved(x)
        return self._relaxed

    def reweighted(self) -> Offer:
        """Candès, Wakin and Boyd's iteration (2008): large entries cost less in the next round."""
        system, best = self.system, self._reweighted or self.basis_pursuit()
        x = best[0]
        if system.has_entries:
            is_cheap = is_factorable(system, system.n // 8 + 1)
        else:
            is_cheap = is_searchable(self.statement)
        for _ in range(_REWEIGHTINGS if is_cheap and not self._reweighted else 0):
            if x is None or not x.any() or self.job.expired():
                break
            A, before = self.model.matrix, x
            lengths = System(A, system.b).column_norms
            effects = np.abs(x) * lengths
            floor = 0.3 * effects[x != 0].mean()  # their ε, which lets a zero entry come back
            units = (effects + floor) / np.where(lengths > 0, lengths, np.inf)
            scaled = attempt(self.model.replace(A=A @ sp.diags_array(units)), self._inner(0.2))
            if (z := scaled.certificate.primal.get("x")) is None:
                break
            x = self._thinned(units * z)
            if _nonzeros(x) < _nonzeros(best[0]):
                best = x, None
            if x is not None and np.array_equal(x != 0, before != 0):
                break
        self._reweighted = best
        return best

    def _inner(self, share: float) -> Job:
        # Any other name is that of a solver for the relaxations.
        solver = None if self.job.solver == "search" else self.job.solver
        return self.job.inner(share, tol=1e-6, solver=solver)

    def _offer(self, x: Array | None) -> None:
        if x is None or _nonzeros(x) >= self.upper:
            return
        if (found := counts.witness(self.statement, x)) is not None:
            self.x, self._isolated = found, max(self._isolated, self._isolation.bound(found))
        self.report()

    def _search(self) -> None:
        """Before each size, spend a small share of its cost on finding a better point."""
        system, width = self.system, 1
        self._beam(width)
        if self.x is None:
            self.basis_pursuit()
        self.supports = search = SupportSearch(self.statement, self._tick)
        while not self.finished() and search.size < (most := int(min(self.upper - 1, system.m))):
            affordable = cost(search) <= min(self._allowance(search), MOST_SUPPORTS)
            # The beam holds `most` times n entries for each support, and each costs 20 tests.
            entries = min(_BEAM_ENTRIES, cost(search) / 20) if affordable else _BEAM_ENTRIES
            if not self._reweighted and cost(search) > 1e5:
                self.reweighted()
            elif _BEAM_GROWTH * width * most * system.n <= entries:
                self._beam(width := _BEAM_GROWTH * width)
            elif affordable:
                self._offer(search.advance())
            else:
                return

    def _allowance(self, search: SupportSearch) -> float:
        """The most supports that the next size may have."""
        system = self.system
        # With as many nonzeros as rows, nothing sparse is known yet, and the next size may hold it.
        if self.budget == math.inf or (system.m <= min(self.upper, 25) and not system.sigma):
            return self.budget
        sizes = range(search.size + 1, int(min(self.upper, system.m)))
        closes = len(sizes) < 40 and sum(math.comb(system.n, s) for s in sizes) <= self.budget
        return self.budget if closes else min(self.budget, _BUDGET_IF_OPEN)

    def _beam(self, width: int) -> None:
        most = int(min(self.upper - 1, self.system.m))
        for support in beam_search(self.system, width, most, self.job):
            if (x := rounded_fit(self.statement, support)) is not None:
                self._thinned(x)
                return

    def _tick(self, steps: int) -> None:
        if not self.spend(steps):
            raise _Stop

    def _thinned(self, x: Array | None) -> Array | None:
        """Offer the fit on as few of the largest entries of x as meet the system, and then x."""
        if x is None:
            return None
        system, fits = self.system, [x]

        def is_enough(count: int) -> bool:
            if not self.job.expired() and (fit := fit_on(system, order[:count])) is not None:
                fits.append(fit)
                return True
            return False

        order = np.argsort(-np.abs(x) * system.column_norms, kind="stable")[: np.count_nonzero(x)]
        quick = is_factorable(system, len(order))
        high = len(order) if quick else min(len(order), int(0.7 * system.m))
        # A least-squares fit undoes the shrinkage of a noisy L1 solution, even on the same support.
        fits_on_all = not (system.sigma or high < len(order)) or is_enough(high)
        if fits_on_all and high > 1 and (quick or system.sigma) and is_enough(high - 1):
            bisect.bisect_left(range(high - 1), True, lo=1, key=is_enough)
        for fit in reversed(fits):
            self._offer(fit)
        return fits[-1]

    def _solve_moved(self, x: Array) -> None:
        """Answer for the measurements Ax, if the user's differ from those in their last digits."""
        if found := last_digits.solution(self.system, x, False, Effort(math.inf, math.inf)):
            moved = SparsestSearch(self.model.replace(b=self.system.forward(found[0])), self.job)
            moved._thinned(found[0])
            if moved.x is not None:
                moved.run()
                proof = moved.certificate()
                self._moved = counts.certificate(self.statement, moved.x, proof.dual["searched"])


def _nonzeros(x: Array | None) -> float:
    return math.inf if x is None else int(np.count_nonzero(x))


def _measures(x: Array | None) -> dict[str, float]:
    if x is None:
        return {}
    return {"nonzeros": _nonzeros(x), "L1 norm": float(np.abs(x).sum()), "L2 norm": norm(x)}
