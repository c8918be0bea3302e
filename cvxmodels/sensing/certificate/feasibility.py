"""Which proof of `enclosures` gives the upper bound, and the caveat where none applies.

The proofs are tried from the cheapest on, until one is tight. If none is, then in this order:

1. Rows that are redundant to rounding count as redundant, with a `Caveat`.
2. Rational arithmetic finds an exact solution, or shows that there is none. If b then has to move
   only in its last digits, x is accepted with a `Caveat`.
3. If that is too slow, and A shows no sign of ill conditioning, x is accepted with a `Caveat`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from cvxmodels.core.certificate import Caveat
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.norms import norm
from cvxmodels.sensing.certificate import (
    bounds,
    enclosures,
    last_digits,
    products,
    repair,
    round_off,
)
from cvxmodels.sensing.certificate.effort import Effort, can_eliminate, column_samples
from cvxmodels.sensing.certificate.enclosures import Enclosure, Gains, Rows
from cvxmodels.sensing.data.system import System

INCONSISTENT = "the measurements contradict each other in their last digits"
_REDUNDANT = (
    "rows of A are dependent, exactly or to within their last digits, so the data read exactly may "
    "have another optimum"
)
_TOO_LARGE = "A is too large or too opaque to prove that an exact solution lies near x"
# Bounds that agree to this share count as equal. A saved claim leaves ten times as much room.
REPEATABLE = 1e-10


class Feasible(NamedTuple):
    """A point, and a `bound` on the norm or the objective of an exactly feasible one beside it.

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
        self._all_rows = Rows(system)
        self._hides_recurrence: bool | None = None

    def bound(self, x: Array, effort: Effort) -> Feasible | None:
        """The bound from x, repaired if need be. None if there is no support for any bound."""
        system, groups = self.system, self.system.regularizer
        x = x if self.order == 1 or system.b.any() else system.zeros()
        x, residual = repair.feasible(system, x, self.order == 1, effort.deadline)
        is_outside = len(groups.free) and residual.length.mid > system.sigma
        if is_outside and system.is_met(x, residual.entries.mid):
            refit = last_digits.without_hidden_misfit(system, x, effort.deadline)
            x, residual = refit, residual if refit is x else products.residual(system, refit)
        if system.has_entries and len(groups.free) and x.any() and not groups.weighted(x).any():
            residual = products.accurate_residual(system, x)  # It makes up the whole bound.
        if (first := self._bound(residual, effort)) is None or first.exact is None:
            return first
        # The exact point is noticeably different. Its rounded form may have another bound again.
        second = self._bound(products.residual(system, first.exact), effort)
        if second is None or second.caveats:
            return first._replace(x=first.exact, residual=system.residual(first.exact))
        is_better = first.bound < second.bound * (1 - REPEATABLE)
        return first if is_better and system.is_met(x, first.residual) else second

    def _bound(self, residual: products.Residual, effort: Effort) -> Feasible | None:
        system, x, r = self.system, residual.x, residual.entries.mid
        if inside := enclosures.as_it_stands(system, residual):
            return Feasible(x, r, bounds.upper(system, self.order, inside))
        size = norm(x).mid if self.order == 2 else system.regularizer.value(x)

        def feasible(enclosure: Enclosure) -> Feasible:
            center, bound = enclosure.center.mid, bounds.upper(system, self.order, enclosure)
            differs = center is not x and round_off.differs(system, x, center, effort.accuracy)
            return Feasible(x, r, bound, exact=center if differs else None)

        is_met, found = system.is_met(x, r), []
        for enclosure in filter(None, self._enclosures(residual, is_met)):
            found.append(feasible(enclosure))
            allowed = effort.accuracy * size or round_off.cost_of_error(system, system.rounding(x))
            if abs(found[-1].bound - size) <= allowed:
                return found[-1]
        may_move = not round_off.is_decided_by_rounding(system, x, effort.accuracy)
        y = self._dependency if may_move and system.has_entries and not self._gains else None
        is_redundant = y is not None and y.any() and not self._spanning_gains
        if is_redundant and (moved := self._moved(x, _REDUNDANT, effort, system.nonneg)):
            return moved
        if fit := enclosures.exact_fit(system, x):
            if (solution := enclosures.by_fit(system, fit)) is None:
                return self._moved(x, INCONSISTENT, effort, keep_zeros=False)
            found.append(feasible(solution))
        found = [point for point in found if point.bound < math.inf]
        if not (found or fit) and may_move and is_met and self._is_well_posed(effort):
            return self._moved(x, _TOO_LARGE, effort, keep_zeros=True)
        return min(found, key=lambda point: point.bound, default=None)

    def _enclosures(self, residual: products.Residual, is_met: bool) -> Iterator[Enclosure | None]:
        """The result of each proof that may apply, from the cheapest on."""
        system, x = self.system, residual.x
        inward = cache(lambda: repair.inward_direction(system, x, self._all_rows.gram))
        if not system.has_entries:
            if system.transform and is_met and (gains := enclosures.transform_gains(system)):
                yield enclosures.by_gains(system, residual, gains, inward)
            return
        is_vertex = system.nonneg and np.count_nonzero(x) >= system.m
        if is_met and not is_vertex and self._gains:
            yield enclosures.by_gains(system, residual, self._gains, inward)
        residual = products.accurate_residual(system, x)
        yield enclosures.as_it_stands(system, residual)
        if system.nonneg and np.count_nonzero(x) >= system.b[self._rows.kept].size:
            yield self._rows.refine(x, keep_zeros=True)
        if is_met and self._spanning_gains:
            yield enclosures.by_gains(system, residual, self._spanning_gains, inward)
        if not (system.nonneg and self._spanning_gains):
            yield self._rows.refine(x)

    def _moved(self, x: Array, reason: str, effort: Effort, keep_zeros: bool) -> Feasible | None:
        """x as the solution for a b that differs from the user's in its last digits."""
        if not (found := last_digits.solution(self.system, x, keep_zeros, effort)):
            return None
        x, move = found
        if self.system.has_entries and not move.any():  # The search has ended at b itself.
            residual = products.accurate_residual(self.system, x)
            if inside := enclosures.as_it_stands(self.system, residual):
                bound = bounds.upper(self.system, self.order, inside)
                return Feasible(x, residual.entries.mid, bound)
        caveat = Caveat("upper", f"{reason}. It holds for a b within {move.max():.1e} of yours")
        bound = bounds.upper(self.system, self.order, Enclosure(Ball(x)))
        return Feasible(x, self.system.residual(x), bound, (caveat,), move)

    @cached_property
    def _gains(self) -> Gains | None:
        """From as few columns as are likely to do, or else from all."""
        found = map(self._all_rows.gains, column_samples(self.system.single))
        return next(filter(None, found), None)

    @cached_property
    def _rows(self) -> Rows:
        if self._gains or (y := self._dependency) is None:
            return self._all_rows
        # Only rows that take part in y can be redundant. Their order here is as good as random.
        candidates = np.argsort(-abs(y))[: np.count_nonzero(y)]
        is_quick = can_eliminate(self.system, candidates)
        return Rows(self.system, candidates) if is_quick else self._all_rows

    @cached_property
    def _spanning_gains(self) -> Gains | None:
        if self._rows.is_all or not column_samples(self.system):
            return self._gains
        return self._rows.gains()

    @cached_property
    def _dependency(self) -> Array | None:
        return last_digits.dependency(self.system)

    def _is_well_posed(self, effort: Effort) -> bool:
        system = self.system
        if system.has_entries:
            return bool(self._gains) or self._dependency is not None
        if system.is_opaque and self._hides_recurrence is None:
            self._hides_recurrence = last_digits.hides_recurrence(system.single, effort.deadline)
        return not self._hides_recurrence
