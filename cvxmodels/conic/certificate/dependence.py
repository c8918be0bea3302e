"""Which equations to solve, in what order, and how the others depend on them.

Like `repair_strategy`, this only proposes. Whatever a proof takes from it is checked.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from cvxmodels.conic.certificate.cancellation import (
    cancel_by_rows,
    cancel_entrywise,
    hold_round_off,
)
from cvxmodels.conic.certificate.equations import Stage, single_entries
from cvxmodels.conic.certificate.repair_strategy import Method
from cvxmodels.conic.data.units import scaled, unit_rows
from cvxmodels.numerics.arrays import Array, Matrix
from cvxmodels.numerics.verified.error_free import accurate_product
from cvxmodels.numerics.verified.independence import independent_rows
from cvxmodels.numerics.verified.rounding import LAST_DIGITS

_FEW_ROWS = 100  # Up to this many, one factorization takes less time than finding stages.
_MOST_STAGES = 3  # Each multiplies the radius of the enclosure by its condition number.
_NOISE = 1e-10  # of a combination's largest term: a coefficient that is taken for 0
_MOST_ENTRIES = 3e7  # in all the combinations that are computed for one set of equations
_MOST_FLOPS = 1e8  # in a nonnegative least-squares problem, and a tenth of those in an inverse
_BATCH = 256


class Basis:
    """Stages for a set of independent equations among the rows of G that are not `fixed`.

    A fixed row sets one unknown, whose weight is 0.
    """

    def __init__(self, G: Matrix, weights: Array, fixed: Array, method: Method) -> None:
        self.G, self.weights, self.fixed, self.stages = G, weights, fixed, list[Stage]()
        self.pattern = 1.0 * (G != 0)
        rows = ~fixed & (self.pattern @ weights > 0)
        while (
            method is not Method.BY_INVERSE
            and np.count_nonzero(rows) > _FEW_ROWS
            and len(self.stages) < _MOST_STAGES
            and (stage := self._sparse_stage(rows))
        ):
            self.stages.insert(0, stage)
            rows = rows & ~stage.rows
        columns = (weights > 0) & (rows @ self.pattern > 0)
        count = np.count_nonzero(rows)
        affordable = float(count) ** 2 * int(np.count_nonzero(columns)) <= 10 * _MOST_FLOPS
        thorough = affordable and method is Method.BY_INVERSE
        self.core = Stage.of(G, rows, columns, weights, thorough) if count else None
        if self.core is None and count:
            rows[rows] = independent_rows(unit_rows(scaled(G[rows], None, weights)))
            self.core = Stage.of(G, rows, columns, weights, affordable) if rows.any() else None
        if self.core is not None:
            self.stages.insert(0, self.core)

    def _sparse_stage(self, rows: Array) -> Stage | None:
        """The equations that unknowns with one entry can solve, or else those with two.

        Their Gram matrix is diagonal, or nearly so. CVXPY's auxiliary variables and the multipliers
        of bounds are of this kind.
        """
        count = (rows @ self.pattern) * (self.weights > 0)
        for most in (1, 2):
            columns = (count > 0) & (count <= most)
            mine = rows & (self.pattern @ columns > 0)
            if 20 * mine.sum() > rows.sum() and (count > most).any():
                return Stage.of(self.G, mine, columns, self.weights, thorough=False)
        return None

    def copies(self, solved: Array) -> tuple[Array, Array]:
        """Unsolved rows that look like a solved one up to their sign, and that one."""
        keys = abs(self.G @ np.cos(np.arange(self.G.shape[1]) ** 2.0))
        known, rest = np.flatnonzero(solved), np.flatnonzero(~solved)
        if not len(known):
            return known, known
        known = known[np.argsort(keys[known])]
        nearest = known[np.searchsorted(keys[known], keys[rest]).clip(max=len(known) - 1)]
        alike = keys[nearest] == keys[rest]
        return rest[alike], nearest[alike]

    def guesses(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """For each row, a combination that may cancel exactly: small fractions are made whole."""
        if len(rows) * len(self.fixed) > _MOST_ENTRIES:
            return
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            mantissa, exponent = np.frexp(45045 * self._combinations(batch))  # 3²·5·7·11·13
            rounded = np.ldexp(np.rint(mantissa * 2**26), exponent - 26)
            yield from zip(batch.tolist(), rounded, strict=True)

    def _combinations(self, rows: Array) -> Array:
        """For each row, a z with a 1 there and zᵀG ≈ 0 in the columns that can move."""
        Z = np.zeros((len(rows), len(self.fixed)))
        Z[range(len(rows)), rows] = 1.0
        if self.core is not None:
            kept, columns, proof = self.core
            G, weights = self.G[:, columns], proof.columns
            for _ in range(3):  # The corrected seminormal equations (Björck 1987).
                right = proof.rows[:, None] * (proof.A @ ((Z @ G) * weights**2).T)
                Z[:, kept] -= (proof.rows[:, None] * proof.solve_gram(right)).T
            terms = abs(Z) * (abs(G) @ weights)
            Z[terms < _NOISE * terms.max(axis=1, keepdims=True)] = 0.0
        return Z

    def release(
        self,
        unsolved: Array,
        slack: Array,
        tight: Array,
        required: Array,
        sizes: Array,
        parts: Array,
    ) -> Array | None:
        """A mask of `tight` rows to let go, so that the unsolved rows lose their `slack`.

        Each combination z with zᵀG = 0 fixes zᵀs for the slacks s. Nonnegative least squares finds
        slacks for tight rows that account for those values. If there are none, the equations
        contradict each other. The result is then None if they do so only in their last digits,
        and among `required` rows: not among those that vanish only because a tight row does.

        Each coefficient may move in its own last digits, or in those of its row where it is
        round-off or that hides no other solution. For `parts`, see `Constraints`.
        """
        if unsolved.sum() * len(slack) > _MOST_ENTRIES / 30:
            unsolved = slack != 0
        if unsolved.sum() * len(slack) > _MOST_ENTRIES:
            return tight & (slack > 0)
        Z = self._with_fixed_rows(self._combinations(np.flatnonzero(unsolved)))
        values = slack[unsolved]
        release, enough = _nonnegative_slacks(Z, values, tight)
        if enough:
            return release
        Z, values = Z[values != 0], values[values != 0]
        if Z[:, ~required].any() or not (abs(values) <= LAST_DIGITS * (abs(Z) @ sizes)).all():
            return release
        agree = cancel_entrywise(Z, self.G, parts) or (
            cancel_by_rows(Z, self.G)
            and (hold_round_off(Z, self.G) or self._determine(required & ~tight, Z))
        )
        return None if agree else release

    def _determine(self, rows: Array, Z: Array) -> bool:
        """Whether the `rows` alone fix every unknown that the combinations hold.

        Then the exact equations have no solution but the one at hand, and so no other optimum.
        """
        columns = Z.any(axis=0) @ self.pattern > 0
        rows = rows & (self.pattern @ ~columns == 0) & (self.pattern @ columns > 0)
        if rows.sum() <= (count := columns.sum()):
            return False
        return bool(independent_rows(unit_rows(self.G[rows])).sum() == count)

    def _with_fixed_rows(self, Z: Array) -> Array:
        """The combinations with the multiples of fixed rows that cancel their columns too."""
        rows, columns, entries = single_entries(self.G)
        ours = np.flatnonzero(self.fixed[rows])
        ours = ours[np.unique(columns[ours], return_index=True)[1]]
        part = self.G[:, columns[ours]]
        rest = Z @ part
        Z[:, rows[ours]] -= rest * (abs(rest) > LAST_DIGITS * (abs(Z) @ abs(part))) / entries[ours]
        return Z


def _nonnegative_slacks(Z: Array, values: Array, tight: Array) -> tuple[Array, bool]:
    """The support of an s ≥ 0 on the tight rows with Zs nearest to `values`, and if they agree."""
    from scipy.optimize import nnls

    release = tight & (Z * values[:, None] > 0).any(axis=0)
    if not (release.any() and np.isfinite(Z).all()):
        return release & False, False
    rows = (values != 0) | Z[:, release].any(axis=1)
    release, Z, values = tight & Z[rows].any(axis=0), Z[rows], values[rows]
    if len(Z) ** 2 * release.sum() > _MOST_FLOPS:
        return release & False, False
    # A combination that holds already must go on holding, as closely as the smallest value is met.
    scale = np.where(values != 0, values, abs(values[values != 0]).min())
    M = Z[:, release] / scale[:, None]
    try:
        slacks, distance = nnls(M / abs(M).max(axis=0), values / scale)
    except (RuntimeError, ValueError):
        return release & False, False
    release[release] = slacks > 0
    return release, distance < 1e-6


def spanning_columns(Q: Array) -> Array | None:
    """Columns that seem to span a semidefinite Q exactly. None if it is singular only to rounding.

    For a computed null vector v, vᵀQv is of the order u² in the first case, and u in the second.
    This is only a guess, which the caller checks.
    """
    R, order, rank, _ = lapack.dpstrf(Q)
    if not rank:
        return None
    if rank < len(Q):
        v = np.zeros(len(Q))
        v[order[:rank] - 1] = lapack.dtrtrs(R[:rank, :rank], R[:rank, rank])[0]
        v[order[rank] - 1] = -1.0
        if abs(v @ accurate_product(Q, v).mid) > 2.0**-66 * (abs(v) @ abs(Q) @ abs(v)):
            return None
    return order[:rank] - 1
