"""An upper bound on the least norm of a point that meets the measurements.

The proofs in `enclosures` are tried from the cheapest on, until one is tight. If none is, then in
this order:

1. Rows that are redundant to rounding count as redundant, with a `Caveat`.
2. Rational arithmetic finds an exact solution, or shows that there is none. If b then has to move
   only in its last digits, x is accepted with a `Caveat`.
3. If that is too slow, and A shows no sign of ill conditioning, x is accepted with a `Caveat`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from cvxmodels.core.certificate import Caveat
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.gram import lower_gram
from cvxmodels.numerics.verified.linear import FullRowRank
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.sensing.certificate import enclosures, group_norms, last_digits, products, repair
from cvxmodels.sensing.certificate.enclosures import Enclosure, Gains
from cvxmodels.sensing.data.system import System, real_form

INCONSISTENT = "the measurements contradict each other in their last digits"
_REDUNDANT = (
    "rows of A are dependent, exactly or to within their last digits, so the data read exactly may "
    "have another optimum"
)
_TOO_LARGE = "A is too large or too opaque to prove that an exact solution lies near x"
# Bounds that agree to this share count as equal. A saved claim leaves ten times as much room.
REPEATABLE = 1e-10


class Feasible(NamedTuple):
    """A point, and a `bound` on the norm of an exactly feasible one beside it.

    move    with a caveat, how far the entries of b must move for the bound to hold
    exact   that point, rounded, if it is noticeably different from x
    """

    x: Array
    residual: Array
    bound: float
    caveats: tuple[Caveat, ...] = ()
    move: Array | None = None
    exact: Array | None = None


class Feasibility:
    """The proofs for one system and its regularizer (order 1) or the L2 norm (order 2).

    It keeps what does not depend on x.
    """

    def __init__(self, system: System, order: Literal[1, 2]) -> None:
        self.system, self.order = system, order
        self._hides_recurrence: bool | None = None

    def bound(self, x: Array, effort: products.Effort) -> Feasible | None:
        """The bound from x, repaired if need be. None if there is no support for any bound."""
        system, groups = self.system, self.system.regularizer
        x, residual = repair.feasible(system, x, self.order == 1, effort.deadline)
        if len(groups.free) and system.is_met(x, residual.entries.mid):
            refit = last_digits.without_hidden_misfit(system, x, effort.deadline)
            x, residual = refit, residual if refit is x else products.residual(system, refit)
        if system.has_entries and len(groups.free) and x.any() and not groups.weighted(x).any():
            residual = products.accurate_residual(system, x)  # It makes up the whole bound.
        if (first := self._bound(x, residual, effort)) is None or first.exact is None:
            return first
        # The exact point is noticeably different. Its rounded form may have another bound again.
        second = self._bound(first.exact, products.residual(system, first.exact), effort)
        if second is None or second.caveats:
            return first._replace(x=first.exact, residual=system.residual(first.exact))
        is_better = first.bound < second.bound * (1 - REPEATABLE)
        return first if is_better and system.is_met(x, first.residual) else second

    def _bound(
        self, x: Array, residual: products.Residual, effort: products.Effort
    ) -> Feasible | None:
        system, r = self.system, residual.entries.mid
        assert not (system.nonneg and x.min() < 0)  # The proofs below take this for granted.
        if residual.length.upper <= system.sigma:
            return Feasible(x, r, self.norm_above(Enclosure(Ball(x))))
        size = norm(x).mid if self.order == 2 else system.regularizer.value(x)

        def feasible(enclosure: Enclosure) -> Feasible:
            center = enclosure.center.mid
            differs = center is not x and repair.differs(system, x, center, effort.accuracy)
            return Feasible(x, r, self.norm_above(enclosure), exact=center if differs else None)

        is_met, found = system.is_met(x, r), []
        for enclosure in filter(None, self._enclosures(x, residual, is_met)):
            found.append(feasible(enclosure))
            allowed = effort.accuracy * size or repair.cost_of_error(system, system.rounding(x))
            if abs(found[-1].bound - size) <= allowed:
                return found[-1]
        may_move = not repair.is_decided_by_rounding(system, x, effort.accuracy)
        is_redundant = may_move and system.has_entries and self._has_redundant_rows
        if is_redundant and (moved := self._moved(x, _REDUNDANT, effort, system.nonneg)):
            return moved
        if fit := enclosures.exact_fit_of(system, x):
            if fit.squared_norm > Fraction(system.sigma) ** 2:
                return self._moved(x, INCONSISTENT, effort, keep_zeros=False)
            center = enclosures.from_real_form(Ball.of_fractions(fit.x), system)
            found.append(feasible(Enclosure(center)))
        found = [point for point in found if point.bound < math.inf]
        if not (found or fit) and may_move and is_met and self._is_well_posed(effort):
            return self._moved(x, _TOO_LARGE, effort, keep_zeros=True)
        return min(found, key=lambda point: point.bound, default=None)

    def norm_above(self, enclosure: Enclosure) -> float:
        if self.order == 2:
            return (norm(enclosure.center) + enclosure.radius).upper
        return group_norms.primal(self.system.regularizer, *enclosure)

    def _enclosures(
        self, x: Array, residual: products.Residual, is_met: bool
    ) -> Iterator[Enclosure | None]:
        """The result of each proof that may apply, from the cheapest on."""
        system = self.system
        inward = cache(lambda: repair.inward_direction(system, x, self._gram))
        if not system.has_entries:
            if system.transform and is_met and (gains := enclosures.transform_gains(system)):
                yield enclosures.by_gains(system, x, residual, gains, inward)
            return
        is_vertex = system.nonneg and np.count_nonzero(x) >= system.m
        if is_met and not is_vertex and self._gains:
            yield enclosures.by_gains(system, x, residual, self._gains, inward)
        residual = products.accurate_residual(system, x)
        if residual.length.upper <= system.sigma:
            yield Enclosure(Ball(x))
        if system.nonneg and np.count_nonzero(x) >= system.b[self._rows].size:
            yield enclosures.by_refinement(system, x, self._rows, self._rank(weights=x))
        if is_met and self._spanning_gains:
            yield enclosures.by_gains(system, x, residual, self._spanning_gains, inward)
        if not (system.nonneg and self._spanning_gains):
            yield enclosures.by_refinement(system, x, self._rows, self._full_rank)

    def _moved(
        self, x: Array, reason: str, effort: products.Effort, keep_zeros: bool
    ) -> Feasible | None:
        """x as the solution for a b that differs from the user's in its last digits."""
        if not (found := last_digits.solution(self.system, x, keep_zeros, effort)):
            return None
        x, move = found
        caveat = Caveat("upper", f"{reason}. It holds for a b within {move.max():.1e} of yours")
        bound = self.norm_above(Enclosure(Ball(x)))
        return Feasible(x, self.system.residual(x), bound, (caveat,), move)

    @cached_property
    def _gains(self) -> Gains | None:
        """From as few columns as are likely to do, or else from all."""
        single, copies = self.system.single, self.system.copies
        for columns in repair.column_samples(single):
            B = single.A if columns is None else single.columns(columns)
            if found := enclosures.gains(B, self._gram if single.nonneg else None):
                return Gains(np.tile(found.factors, copies), found.nonzeros * copies)
        return None

    @cached_property
    def _gram(self) -> Array | None:
        """AAᵀ, which a proof with x ≥ 0 needs twice."""
        return lower_gram(self.system.single.A) if self.system.has_entries else None

    @cached_property
    def _rows(self) -> Array | slice:
        """Rows of [A b] that span all the others."""
        if self._gains or (y := self._dependency) is None:
            return slice(None)
        # Only rows that take part in y can be redundant. Their order here is as good as random.
        rows = enclosures.spanning_rows(self.system, np.argsort(-abs(y))[: np.count_nonzero(y)])
        return slice(None) if rows is None or not len(rows) else rows

    @cached_property
    def _spanning_gains(self) -> Gains | None:
        if isinstance(self._rows, slice) or not repair.column_samples(self.system):
            return self._gains
        if (found := enclosures.gains(self.system.A[self._rows])) is None:
            return None
        factors = np.zeros(self.system.m)
        factors[self._rows] = found.factors
        return Gains(factors, found.nonzeros)

    @cached_property
    def _full_rank(self) -> FullRowRank | None:
        return self._rank(weights=None)

    def _rank(self, weights: Array | None) -> FullRowRank | None:
        A = self.system.A[self._rows]
        return FullRowRank.prove(real_form(A), weights) if repair.can_factor_rows(A) else None

    @cached_property
    def _dependency(self) -> Array | None:
        return last_digits.dependency(self.system)

    @property
    def _has_redundant_rows(self) -> bool:
        if self._spanning_gains or self._dependency is None:
            return False
        return bool(self._dependency.any())

    def _is_well_posed(self, effort: products.Effort) -> bool:
        system = self.system
        if system.has_entries:
            return bool(self._gains) or self._dependency is not None
        if system.is_opaque and self._hides_recurrence is None:
            self._hides_recurrence = last_digits.hides_recurrence(system.single, effort.deadline)
        return not self._hides_recurrence
