"""The exhaustive search for a solution: every support of one size, then of the next.

With unit columns and a unit b, no x on a support S has ‖Ax - b‖ ≤ ρ if the Gram matrix of [b A_S],
with ρ² taken from its first entry, is positive definite. A Cholesky factorization that succeeds in
floating point after a small shift of the diagonal proves that, whatever the size of x and the
conditioning of A (see `numerics.verified.gram`). b is eliminated once for all S.

A support that fails the test is examined by itself, in exact arithmetic if need be. The supports
that contain it are then searched with its columns projected out exactly.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cvxmodels.core.certificate import Caveat
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import require_memory
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.gram import cholesky_margin
from cvxmodels.numerics.verified.norms import norm, unit_columns
from cvxmodels.numerics.verified.rounding import reciprocal_power_of_two, round_up
from cvxmodels.sensing.certificate.minors import failures
from cvxmodels.sensing.certificate.rounded_fit import rounded_fit
from cvxmodels.sensing.certificate.sparsity import Statement

if TYPE_CHECKING:
    from cvxmodels.sensing.certificate.projection import Projection

# The cost of other work, in tests of one support: a set's lookup, a fit, and one exact entry.
_LOOKUP, _FIT, _EXACT_ENTRY = 1_500, 500_000, 3_000
_AS_COMPUTED = Caveat("lower", "nearly dependent columns of the transform were taken as computed")


class SupportSearch:
    """The search of one statement. `tick` is told of all work done, and may raise to end it.

    size    up to which all supports have been tested
    lower   no solution has fewer nonzeros than this
    """

    def __init__(self, statement: Statement, tick: Callable[[int], None]) -> None:
        self.statement, self.tick = statement, tick
        self.A, self.b = statement.system.dense, statement.system.b
        self.size, self.lower = 0, 1
        self.caveats: tuple[Caveat, ...] = ()
        # The least sizes of a support that was left undecided, that has dependent columns, and that
        # meets the statement's second condition.
        self._undecided = self._dependent = self._near = math.inf
        error = statement.column_error
        self._trusts_entries = bool(error) and not unit_columns(self.A, error)[1] < 1e-9
        radius = (statement.radius / norm(self.b)).upper
        self._root = _Branch(self, (), self.A, self.b, radius, 0 if self._trusts_entries else error)

    def advance(self) -> Array | None:
        """Search the next size, and return a solution if there is one."""
        self.size += 1
        if (x := self._root.search(self.size)) is not None:
            self._undecided = min(self._undecided, self.size)
        else:
            # A solution on dependent columns has the residual of a point with fewer nonzeros.
            limit = min(self._undecided, max(self._dependent, self._near + 1))
            self.lower = int(min(self.size + 1, limit))
            if self._trusts_entries and self.statement.column_error:
                self.caveats = (_AS_COMPUTED,)
        return x

    def examine(self, support: tuple[int, ...]) -> Array | bool:
        """A solution on `support`, or else whether the supports that contain it need a search."""
        statement = self.statement
        self.tick(_FIT)
        if (x := rounded_fit(statement, np.array(support))) is not None:
            return x
        if not (exact := self._projection(support, 1)).is_independent:
            self._dependent = min(self._dependent, len(support))
            return False
        coefficients, squared = exact.fit(self.b)
        if math.isinf(statement.radius.upper) or squared <= Fraction(statement.radius.upper) ** 2:
            self._near = min(self._near, len(support))
            x = statement.system.zeros()
            x[list(support)] = coefficients.mid.view(x.dtype)
            if statement.is_witness(x):
                return x
            if not (statement.has_terms and self._misses_a_row(support, exact, coefficients)):
                self._undecided = min(self._undecided, len(support))
        return True

    def branch(self, support: tuple[int, ...]) -> _Branch:
        exact = self._projection(support, self.A.shape[1])
        M, squared = exact.directions(np.column_stack([self.A, self.b])), exact.fit(self.b)[1]
        if np.count_nonzero(M[:, :-1].any(axis=0)) + len(support) < self.A.any(axis=0).sum():
            self._dependent = min(self._dependent, len(support) + 1)
        radius = 1.0
        if squared and math.isfinite(limit := self.statement.radius.upper):
            radius = Ball(round_up(Fraction(limit) ** 2 / squared)).sqrt().upper
        return _Branch(self, support, M[:, :-1], M[:, -1], radius)

    def _misses_a_row(self, support: tuple[int, ...], exact: Projection, fit: Ball) -> bool:
        """Whether no x on the support meets the statement's first condition.

        The second bounds |x|, and so each row's allowance t. A solution then has ‖r‖ ≤ σ + ‖t‖,
        and for σ = 0 also ‖w ∘ r‖ ≤ ‖w ∘ t‖ with any weights w.
        """
        sigma = self.statement.system.sigma
        sizes = abs(fit) + exact.sensitivities() * self.statement.radius
        sizes = Ball(sizes.upper.reshape(len(support), -1)).sum(axis=1)
        t = self.statement.allowance(list(support), sizes.upper)
        weights = np.ones(len(t)) if sigma else reciprocal_power_of_two(t)
        limit = (norm(Ball(t) * weights) + sigma).upper
        squared = self._projection(support, 1, weights).fit(self.b)[1]
        return math.isfinite(limit) and squared > Fraction(limit) ** 2

    def _projection(
        self, support: tuple[int, ...], vectors: int, weights: Array | None = None
    ) -> Projection:
        from cvxmodels.sensing.certificate.projection import Projection

        self._trusts_entries = True
        self.tick(_EXACT_ENTRY * self.b.view(float).size * (len(support) + vectors) * len(support))
        return Projection(self.A[:, support], weights)


class _Branch:
    """The supports that contain `forced`, given A and b with those columns projected out.

    radius     the longest residual of a solution, as a share of this b
    examined   sets of further columns that failed the test. A branch of its own covers each
    """

    def __init__(
        self,
        owner: SupportSearch,
        forced: tuple[int, ...],
        A: Array,
        b: Array,
        radius: float,
        column_error: float = 0.0,
    ) -> None:
        self.owner, self.forced, self.radius = owner, forced, radius
        self.columns = np.flatnonzero(A.any(axis=0))
        self.A, error = unit_columns(A[:, self.columns], column_error)
        self.b, b_error = unit_columns(b[:, None])
        self.error, self.size = max(error, b_error), 0
        self.examined: set[tuple[int, ...]] = set()
        self.branches: dict[tuple[int, ...], _Branch | None] = {}

    def search(self, size: int) -> Array | None:
        """Catch up to supports of `size` columns in all."""
        while self.size < min(size - len(self.forced), len(self.columns)):
            self.size += 1
            if (x := self._enumerate()) is not None:
                return x
        for support in [s for s in self.branches if len(s) < size]:
            branch = self.branches[support] = self.branches[support] or self.owner.branch(support)
            if (x := branch.search(size)) is not None:
                return x
        return None

    def _enumerate(self) -> Array | None:
        # The last columns are the first pivots: there a known failure prunes the most.
        known = np.isin(self.columns, [j for support in self.examined for j in support])
        order = np.argsort(known, kind="stable")
        self.owner.tick(_FIT // 5 + len(order) ** 2)
        for failed in failures(self._matrix(order), self.size, self.owner.tick):
            self.owner.tick(_LOOKUP)
            added = tuple(sorted(self.columns[order[failed]].tolist()))
            if self._is_covered(added):
                continue
            outcome = self.owner.examine(self.forced + added)
            if isinstance(outcome, np.ndarray):
                return outcome
            self.examined.add(added)
            if outcome:
                self.branches[self.forced + added] = None
        return None

    def _is_covered(self, added: tuple[int, ...]) -> bool:
        """Whether a subset has been examined, looked up in the quicker of two ways."""
        if len(self.examined) < 2 ** len(added):
            return any(map(set(added).issuperset, self.examined))
        subsets = (itertools.combinations(added, k + 1) for k in range(len(added)))
        return not self.examined.isdisjoint(itertools.chain(*subsets))

    def _matrix(self, order: Array) -> Array:
        """The shifted Gram matrix after the elimination of b."""
        size = 5.0 * self.A.itemsize * len(order) ** 2
        require_memory(size, f"A search among {len(order):,} columns", "Use fewer columns.")
        diagonal = 1.0 - Ball(cholesky_margin(self.size + 1, self.error))
        if not (pivot := (diagonal - Ball(self.radius) * self.radius).lower) > 0:
            return np.zeros((len(order), len(order)))
        B = self.A[:, order]
        c = B.conj().T @ self.b[:, 0] / math.sqrt(pivot)
        H = B.conj().T @ B
        np.fill_diagonal(H, diagonal.lower)
        H -= np.outer(c, c.conj())
        return H
