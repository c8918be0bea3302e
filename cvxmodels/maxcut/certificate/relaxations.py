"""The choice of witnesses for the relaxations.

By weak duality the optimum lies between the objective at a feasible X, which `vectors` encloses,
and the bound of a dual point, which `semidefinite` proves. For the odd-cycle relaxation, both come
from `odd_cycles`. They hold for any point chosen here.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cvxmodels.core.certificate import Certificate, Point, relative_gap
from cvxmodels.maxcut.certificate import odd_cycles, repair, vectors
from cvxmodels.maxcut.certificate.lattice import Lattice
from cvxmodels.maxcut.certificate.semidefinite import (
    ESTIMATE,
    DualBound,
    GraphDual,
    Laplacian,
    WithCliques,
)
from cvxmodels.maxcut.data import cliques as inequalities
from cvxmodels.maxcut.data.cycles import well_formed
from cvxmodels.maxcut.data.graph import Graph
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.rounding import round_up


@dataclass(frozen=True, eq=False, kw_only=True)
class RelaxationCertificate(Certificate):
    """It keeps the checked dual point, and how far V was computed to violate a triangle."""

    dual_bound: DualBound
    violation: float


_VARIATIONS = WeakKeyDictionary[Graph, float]()  # Each candidate and its KKT report ask again.


def weakest_variation(graph: Graph) -> float:
    """A lower bound on how much a cut differs from a best cut of 0, which no penalty enlarges.

    That is the step of an exact lattice, or the lightest edge if no weight can cancel another.
    """
    if graph not in _VARIATIONS:
        lattice, w = Lattice.of(graph), graph.edges[2]
        step = 0.0 if lattice.slack else float(lattice.step)
        _VARIATIONS[graph] = max(step, -w.max() if len(w) else 0.0)
    return _VARIATIONS[graph]


class Prover(GraphDual):
    """The certificates of one graph's relaxation."""

    def __init__(self, graph: Graph, triangles: bool = False) -> None:
        super().__init__(graph)
        self.triangles = triangles

    def scale(self, lower: float) -> float:
        """The `scale` of a certificate, which matters only if its interval contains 0."""
        return 0.0 if lower > 0 else weakest_variation(self.graph)

    def gap(self, lower: float, upper: float) -> float:
        return relative_gap(lower, upper, self.scale(lower))

    def laplacian_with(self, cliques: Array, gamma: Array) -> Laplacian:
        """The Laplacian with triangle multipliers moved into its weights."""
        return WithCliques(self.laplacian.W, cliques, gamma) if len(gamma) else self.laplacian

    @cached_property
    def softened(self) -> Array:
        """Weights with the same optimum and milder negative entries, for engines and for repair."""
        if not self.triangles:
            return self.weights
        limit = repair.stiff_limit_under_triangles(self.graph, self.weights)
        return np.maximum(self.weights, -limit)

    def _feasible(self, V: Array) -> tuple[Array, float, float]:
        """V repaired, the lower bound that it proves, and its violation of a triangle."""
        graph = self.graph
        cluster = repair.representatives(graph, self.softened > graph.enclosure.upper)
        V = repair.unit_rows(V)
        if not self.triangles:
            return V[cluster], vectors.objective(graph, V[cluster]).lower, 0.0
        value, excess = vectors.under_triangles(graph, V, cluster)
        if excess > vectors.triangle_error(V[cluster]):
            V = repair.unit_rows(np.c_[V[cluster], np.sqrt(excess) * np.eye(graph.n)])
            value, excess = vectors.under_triangles(graph, V, cluster)
        return V[cluster], value, excess

    def multipliers(self, dual: Point, V: Array) -> tuple[Array, Array, Array]:
        """u, the triangles and their γ. A missing u is the one that is stationary at V."""
        n, gamma = self.graph.n, np.asarray(dual.get("gamma", ()) if self.triangles else ())
        if "triangles" not in dual and 0 < gamma.size == inequalities.triangle_count(n):
            cliques = inequalities.every_triangle(n)
        else:
            cliques = inequalities.from_triangle_rows(np.asarray(dual.get("triangles", ())))
        cliques, gamma = inequalities.well_formed(cliques, gamma, n)
        if "u" in dual:
            return np.asarray(dual["u"], dtype=float), cliques, gamma
        laplacian = self.laplacian_with(cliques, gamma)
        u = -np.einsum("ij,ij->i", laplacian.slack(np.zeros(n)) @ V, V) * laplacian.unit
        return u, cliques, gamma

    def certificate(self, primal: Point, dual: Point) -> RelaxationCertificate:
        n, W = self.graph.n, self.laplacian.W
        V, lower, violation = self._feasible(repair.given_vectors(primal, n))
        u, cliques, gamma = self.multipliers(dual, V)
        bound = WithCliques(W, cliques, gamma).raised(u) if len(gamma) else self.dual_bound(u)
        if not lower > 0:
            V, lower, violation = np.ones((n, 1)), 0.0, 0.0
            # An optimum of 0 is proved exactly, by the triangles that are tight at this V.
            tight = np.sign(cliques).sum(axis=1) < 3
            if tight.any() and (zero := WithCliques(W, cliques[tight], gamma[tight]).zero()):
                bound, cliques, gamma = zero, cliques[tight], gamma[tight]
        if not bound.upper < self.trivial.upper:
            bound, cliques, gamma = self.trivial, inequalities.NONE, np.zeros(0)
        point = {"u": bound.u}
        if self.triangles:
            point |= {"triangles": inequalities.triangle_rows(cliques), "gamma": gamma}
        return RelaxationCertificate(
            lower,
            bound.upper,
            {"V": V},
            point,
            self.scale(lower),
            caveats=() if bound.proved else (ESTIMATE,),
            dual_bound=bound,
            violation=violation,
        )


def cycle_certificate(graph: Graph, primal: Point, dual: Point) -> Certificate:
    """The odd-cycle relaxation's ends, which are at least as good as those of x = 0 and y = 0."""
    x, lower = odd_cycles.feasible(graph, np.asarray(primal.get("x", np.zeros(graph.m)), float))
    x, lower = (x, lower) if lower > 0 else (0 * x, 0.0)
    cycles, y = well_formed(dual.get("cycles", ()), dual.get("y", ()), graph.n)
    upper, trivial = odd_cycles.upper(graph, cycles, y), odd_cycles.positive_weight(graph)
    if upper >= trivial:
        upper, cycles, y = trivial, cycles[:0], y[:0]
    scale = 0.0 if lower else weakest_variation(graph)
    return Certificate(lower, round_up(upper), {"x": x}, {"y": y, "cycles": cycles}, scale)
