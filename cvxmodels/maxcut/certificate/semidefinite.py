"""Upper bounds on ¼⟨L, X⟩ over X ⪰ 0 with a unit diagonal, and so on every cut.

Theorem (weak duality; Delorme and Poljak, Laplacian eigenvalues and the maximum cut problem, 1993).
Let A = W/4 and let q hold its row sums, so that ¼⟨L, X⟩ = Σq - ⟨A, X⟩. If a Cholesky factorization
proves ⟨A + Diag(d), X⟩ ≥ -error, then ¼⟨L, X⟩ ≤ Σ(q + d) + error. This holds for any d, and u is
the name of q + d. It also holds for each union of components, with the sum taken over its nodes.

Each edge's term wᵢⱼ(1 - Xᵢⱼ)/2 grows with wᵢⱼ. So weights that are sums are rounded up, and a bound
for those is a bound for the exact ones. Every `DualBound` is made in this module.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.certificate import Caveat
from cvxmodels.maxcut.certificate import repair
from cvxmodels.maxcut.data import cliques as inequalities
from cvxmodels.maxcut.data.graph import Graph, unit_of
from cvxmodels.numerics.arrays import Array, Matrix, dense, most_terms
from cvxmodels.numerics.lanczos import least_eigenvalue
from cvxmodels.numerics.machine import memory_refusal
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.rounding import gamma
from cvxmodels.numerics.verified.sparse_cholesky import Elimination, dense_error

DENSE_NODES = 250  # up to here, a dense factorization takes less time than planning a sparse one
MOST_FLOPS = 8e12  # of a factorization that is tried: about a minute
ESTIMATE = Caveat("upper", "the graph is too large to factor, so it rests on a Lanczos estimate.")


@dataclass(frozen=True)
class DualBound:
    """A dual point u. Its `shares` over any union of components, plus `margin`, bound that part."""

    u: Array
    shares: Array
    margin: float
    proved: bool = True

    @cached_property
    def upper(self) -> float:
        return float((Ball(self.shares).sum() + self.margin).upper)


class Laplacian:
    """L/4 for a symmetric matrix W of weights with a zero diagonal.

    It is factored in units of `unit`, a power of two near the largest weight. Only `WithCliques`
    has a `shift`, which is added to each u, and a `constant`, which is added to each bound.
    """

    shift: Array | float = 0.0
    constant = 0.0

    def __init__(self, W: Matrix) -> None:
        self.n, self.W = W.shape[0], W
        self.unit = unit_of(W if isinstance(W, np.ndarray) else W.data)
        self.A = (dense(W) if self.n <= DENSE_NODES else W) / (4 * self.unit)
        terms = most_terms(self.A)
        # The radius's term for underflow also covers entries of A that underflowed.
        self.row_sums = Ball.of_sum(self.A.sum(axis=1), abs(self.A).sum(axis=1), terms)

    @cached_property
    def plan(self) -> Elimination:
        return Elimination.plan(sp.csr_array(self.A))

    @cached_property
    def can_factor(self) -> bool:
        return isinstance(self.A, np.ndarray) or (
            self.plan.flops <= MOST_FLOPS and memory_refusal(self.plan.memory) is None
        )

    def _with_diagonal(self, d: Array) -> Matrix:
        if isinstance(self.A, np.ndarray):
            return self.A + np.diag(d)
        return sp.csr_array(self.A + sp.diags_array(d))

    def slack(self, u: Array) -> Matrix:
        """Diag(u) - L/4, in units of `unit`."""
        return self._with_diagonal((u + self.shift) / self.unit - self.row_sums.mid)

    def _error(self, S: Matrix) -> float | None:
        return dense_error(S) if isinstance(S, np.ndarray) else self.plan.error(S)

    def _bound(self, u: Array) -> DualBound | None:
        """What u proves as it is, or None if the factorization fails."""
        S = self.slack(u)
        if (error := self._error(S)) is None:
            return None
        shares = (self.row_sums + S.diagonal()) * self.unit
        margin = Ball(error) * self.unit
        margin = margin + self.constant if self.constant else margin
        return DualBound(u, shares.upper, margin.upper)

    def raised(self, u: Array) -> DualBound:
        """The bound of u, once it is raised until the factorization succeeds.

        The returned u is the one that was factored, so a saved file proves the same bound again.
        Where no factorization fits, the bound is an estimate by Lanczos's method, and is marked so.
        """
        sizes = np.abs(u) + np.abs(self.shift)
        if not sizes.max(initial=0.0) < 1e30 * self.unit:
            return DualBound(u, np.zeros(len(u)), math.inf)
        if not self.can_factor:
            least = least_eigenvalue(self.slack(u), repair.lanczos_steps(self.A)).cautious
            u = u + max(0.0, -least) * self.unit
            return DualBound(u, u + self.shift, self.constant, proved=False)
        if found := self._bound(u):
            return found
        shifts = repair.shifts(self.slack(u), sizes / self.unit + np.abs(self.row_sums.mid))
        return next(filter(None, (self._bound(u + t * self.unit) for t in shifts)))

    def is_never_positive(self) -> bool:
        """Whether L ⪯ 0 is proved, so that the optimum is exactly 0.

        L vanishes on vectors that are constant on each component. So it is enough that -L is
        positive definite without one node of each component, whose diagonal entry is then free.
        """
        if (self.row_sums.mid > 0).any() or not self.can_factor:
            return False
        from scipy.sparse.csgraph import connected_components

        component = connected_components(sp.csr_array(self.W != 0), directed=False)[1]
        # The shift is a guess at the factorization's error, and is then checked against it.
        shift = 16 * gamma(self.n) * (abs(self.A).sum() + self.n)
        d = (-self.row_sums - shift).lower
        d[np.unique(component, return_index=True)[1]] += 1
        error = self._error(self._with_diagonal(d))
        return error is not None and error <= shift


class WithCliques(Laplacian):
    """Clique inequalities with γ ≥ 0, moved into the weights and a `constant`, both rounded up.

    With weights bᵢbⱼ, a cut weighs ((Σb)² - (bᵀx)²)/4, which is at most ((Σb)² - 1)/4. So
    subtracting 2γ times those weights and adding 2γ times that limit lowers the value of no cut,
    and of no X that meets the inequalities.

    shift   Diag(u) - L/4 - ΣγA is the slack of u + shift for the new weights
    """

    def __init__(self, W: Matrix, cliques: Array, gamma: Array) -> None:
        n = W.shape[0]
        cliques, gamma = inequalities.well_formed(cliques, gamma, n)
        if len(gamma):
            places, signs = inequalities.pairs(cliques, n)
            t = (2 * gamma[:, None] * signs).ravel()
            value, size = (np.bincount(places.ravel(), v, n * n).reshape(n, n) for v in (t, abs(t)))
            moved, given = Ball.of_sum(value + value.T, size + size.T, len(t)), dense(W)
            W = np.where(size + size.T > 0, (given - moved).upper, given)
            np.fill_diagonal(W, 0)
            limits = (np.square(np.sign(cliques).sum(axis=1)) - 1) / 2
            self.constant = float((Ball(gamma) @ limits).upper)
            self.shift = (W - given).sum(axis=1) / 4
        super().__init__(W)

    def zero(self) -> DualBound | None:
        """A bound of exactly 0, if these multipliers prove it."""
        if self.constant or not self.is_never_positive():
            return None
        return DualBound(np.zeros(self.n) - self.shift, np.zeros(self.n), 0.0)


class GraphDual:
    """Upper bounds for one graph, whose weights are at most w.

    weights   w with its stiffest negative entries raised, which can only raise a bound
    """

    def __init__(self, graph: Graph, w: Array | None = None) -> None:
        w = graph.enclosure.upper if w is None else w
        self.graph, self.weights = graph, np.maximum(w, -repair.stiff_limit(graph, w))
        unchanged = (self.weights == graph.edges[2]).all()
        self.laplacian = Laplacian(graph.weights if unchanged else graph.matrix(self.weights))

    @cached_property
    def is_zero(self) -> bool:
        """Whether the optimum is proved to be 0 with no witness."""
        return not (self.weights > 0).any() or self.laplacian.is_never_positive()

    @cached_property
    def trivial(self) -> DualBound:
        """0, or else the sum of the positive weights, since 0 ≤ (1 - Xᵢⱼ)/2 ≤ 1."""
        if self.is_zero:
            return DualBound(np.zeros(self.graph.n), np.zeros(self.graph.n), 0.0)
        u = self.graph.at_nodes(np.maximum(self.weights, 0)) / 2
        return DualBound(u, Ball.of_sum(u, u, self.graph.n).upper, 0.0)

    def dual_bound(self, u: Array) -> DualBound:
        """The better of `trivial` and of u raised to feasibility."""
        if self.is_zero or not u.sum() < self.trivial.u.sum():
            return self.trivial
        return min(self.trivial, self.laplacian.raised(u), key=lambda bound: bound.upper)
