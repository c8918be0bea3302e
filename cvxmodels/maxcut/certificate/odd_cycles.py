"""Bounds on the odd-cycle relaxation: maximize wᵀx subject to 0 ≤ x ≤ 1 and Ax ≤ b.

Theorem (weak duality). For any y ≥ 0, the optimum is at most bᵀy + Σ max(w - Aᵀy, 0). This is
evaluated exactly.

Theorem (Barahona and Mahjoub, 1986). Take two copies of the graph. Let each edge have the length xₑ
within a copy, and 1 - xₑ from one copy to the other. Then x meets every odd-cycle inequality just
if no node is nearer than 1 to its own copy. If the least such distance is 1 - v, then (x + v)/(1 +
2v) meets them all, because a simple cycle has at least three edges.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np
import scipy.sparse as sp

from cvxmodels.maxcut.data.cycles import Steps, well_formed
from cvxmodels.maxcut.data.graph import Graph, total
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.error_free import accurate_dot
from cvxmodels.numerics.verified.exact_sums import exact_sum, rounded_up
from cvxmodels.numerics.verified.rounding import round_down

_GRID = 2.0**50  # On multiples of its reciprocal, all sums below 4 are exact.


def lagrangian(
    edges: tuple[Array, Array, Array], cycles: object, y: object, group: Array, sign: Array
) -> tuple[Graph, Fraction]:
    """The graph with the weights w - Aᵀy, and the constant bᵀy. No cut's value is lower in it.

    Nodes are tied as in `Subproblem`, so the new graph has a node for each group.
    """
    cycles, y = well_formed(cycles, y, len(group))
    (i, j, w), steps = edges, Steps.of(cycles)
    i, j, w = np.r_[i, steps.i], np.r_[j, steps.j], np.r_[w, -steps.sign * y[steps.walk]]
    constant = exact_sum(np.r_[y[steps.walk[steps.sign > 0]], -y, w[sign[i] != sign[j]]])
    size = group.max(initial=0) + 1
    return Graph.derived(size, group[i], group[j], w * sign[i] * sign[j]), constant


def reweighted(graph: Graph, cycles: Array, y: Array) -> tuple[Graph, Fraction]:
    """`lagrangian` for a whole graph, with no nodes tied."""
    (i, j, _), (edge, w) = graph.edges, graph.terms
    return lagrangian((i[edge], j[edge], w), cycles, y, np.arange(graph.n), np.ones(graph.n))


def positive_weight(graph: Graph) -> Fraction:
    return total(graph.slices[:, rounded_up(graph.slices) > 0])


def upper(graph: Graph, cycles: Array, y: Array) -> Fraction:
    reduced, constant = reweighted(graph, cycles, y)
    return constant + positive_weight(reduced)


def on_grid(x: Array) -> Array:
    return np.rint(np.clip(np.nan_to_num(x), 0, 1) * _GRID) / _GRID


def violation(graph: Graph, x: Array) -> float:
    """The most by which an x on the grid violates an odd-cycle inequality, exactly."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    n, (i, j, _) = graph.n, graph.edges
    ends = np.r_[i, i + n, i, i + n], np.r_[j, j + n, j + n, j]
    lengths = np.r_[x, x, 1 - x, 1 - x]
    doubled = sp.csr_array((lengths, ends), (2 * n, 2 * n))
    # Nodes at distance 0 are equally far from their copies, so one of them stands for all.
    near = sp.csr_array(
        (np.ones((lengths == 0).sum()), tuple(e[lengths == 0] for e in ends)), doubled.shape
    )
    sources = np.unique(connected_components(near, directed=False)[1][:n], return_index=True)[1]
    least = 1.0
    for some in np.array_split(sources, 1 + len(sources) * n // 10**6):
        distances = dijkstra(doubled, directed=False, indices=some, limit=least)
        least = distances[np.arange(len(some)), some + n].min(initial=least)
    return 1 - float(least)


def feasible(graph: Graph, x: Array) -> tuple[Array, float]:
    """x moved until it meets every inequality, and a lower bound on the objective there."""
    x, (edge, w) = on_grid(x), graph.terms
    if (v := violation(graph, x)) or (x % 1).any():
        lower = (accurate_dot(w, (x + v)[edge]) / (Ball(1.0) + 2 * v)).lower
        return (x + v) / (1 + 2 * v), float(lower)
    return x, round_down(exact_sum(w * x[edge]))
