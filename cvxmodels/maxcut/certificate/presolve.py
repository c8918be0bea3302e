"""Reductions that leave a smaller graph, whose best cut plus a constant is that of the whole.

First, multipliers of odd-cycle inequalities may change the weights. That lowers the value of no
cut, as `odd_cycles` shows, and it serves to take the excess off a penalty.

The next rules are among those of Rehfeldt, Koch and Shinano, Faster exact solution of sparse MaxCut
and QUBO problems (2023). Each removes one node v, by giving it its best side for any sides of the
rest.

- If one edge outweighs all others at v, as always at degree 1 or 2, that edge decides v's side.
  So v merges with its other end.
- If v has three neighbours, its best contribution depends only on which of them differ. A constant
  and three edges among them give the same four values.

Then the graph is split into blocks, each with its own copies of its nodes. That can only raise the
best cut, whatever the blocks are. For the biconnected blocks it changes nothing.

The witness is those multipliers, the order of the removed nodes, and a block for each edge left.
Each step keeps a bound whatever its witness is.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cvxmodels.core.branching import whole_numbers
from cvxmodels.maxcut.certificate.odd_cycles import reweighted
from cvxmodels.maxcut.data.graph import Graph, as_integers
from cvxmodels.numerics.arrays import Array


class Reduction:
    """A graph from which nodes are removed. Weights are Python's integers, in units of 2^-bits.

    removed   each node that is gone, with the weights of the edges that it had then
    """

    def __init__(self, graph: Graph) -> None:
        (i, j, _), (edge, w) = graph.edges, graph.terms
        weights, self.bits = as_integers(w)
        self.neighbours: list[dict[int, int]] = [{} for _ in range(graph.n)]
        self.removed: dict[int, dict[int, int]] = {}
        self._constant = 0
        for a, b, weight in zip(i[edge].tolist(), j[edge].tolist(), weights, strict=True):
            self._add(a, b, weight)

    def _add(self, a: int, b: int, weight: int) -> None:
        weight += self.neighbours[a].get(b, 0)
        self.neighbours[a][b] = self.neighbours[b][a] = weight
        if not weight:
            del self.neighbours[a][b], self.neighbours[b][a]

    def remove(self, v: int) -> bool:
        """Remove a node if a rule allows it."""
        edges = self.neighbours[v]
        sizes = [*map(abs, edges.values())]
        dominated = 2 * max(sizes, default=-1) >= sum(sizes)
        if not (dominated or len(edges) == 3):
            return False
        self.removed[v], self.neighbours[v] = edges, {}
        for other in edges:
            del self.neighbours[other][v]
        if dominated:
            end = [*edges][sizes.index(max(sizes))]
            apart = edges[end] > 0  # Then each edge of v is cut unless it would be cut at `end`.
            self._constant += apart * sum(edges.values())
            for other, weight in edges.items():
                if other != end:
                    self._add(end, other, -weight if apart else weight)
            return True
        total = sum(edges.values())
        together, alone = max(total, 0), {k: max(w, total - w) for k, w in edges.items()}
        self._constant += together
        a, b, c = edges
        for p, q, r in (a, b, c), (b, c, a), (c, a, b):
            # Halving rounds only where a weight is subnormal, and then up, which keeps a bound.
            self._add(p, q, (alone[p] + alone[q] - alone[r] - together + 1) // 2)
        return True

    @property
    def constant(self) -> Fraction:
        return Fraction(self._constant, 1 << self.bits)

    def graph(self) -> Graph:
        """What is left, exactly: each weight is cut into floats of 53 bits."""
        rows = enumerate(self.neighbours)
        edges = [(a, b, w) for a, row in rows for b, w in row.items() if a < b]
        i, j, w = np.array(edges, dtype=object).reshape(-1, 3).T
        sizes, signs = abs(w), np.where(w < 0, -1.0, 1.0)
        shifts = range(0, max(sizes, default=1).bit_length(), 53)
        digits = [np.ldexp((sizes >> k & 2**53 - 1).astype(float), k - self.bits) for k in shifts]
        i, j = (np.tile(ends.astype(np.intp), len(digits)) for ends in (i, j))
        return Graph.derived(len(self.neighbours), i, j, (signs * digits).ravel())


class Presolve:
    """The steps so far, and the graph that they leave. Its best cut lacks `constant`.

    origin   the node of the whole graph that each node stands for
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.constant, self.origin = graph, Fraction(0), np.arange(graph.n)
        self.removed: dict[int, dict[int, int]] = {}
        self.witness: dict[str, Array] = {}

    def reweight(self, cycles: Array, y: Array) -> None:
        self.graph, constant = reweighted(self.graph, cycles, y)
        self.constant += constant
        self.witness |= {"penalty_cycles": cycles, "penalty_y": y}

    def reduce(self, reduction: Reduction) -> None:
        """Take up a reduction of the present graph."""
        self.graph, self.removed = reduction.graph(), reduction.removed
        self.constant += reduction.constant
        self.witness["removed"] = np.array([*self.removed], np.int64)

    def split(self, given: object) -> None:
        """Take the blocks apart and drop isolated nodes, if each edge is given a block's number."""
        blocks = whole_numbers(given, 0, self.graph.m)
        if blocks is None or blocks.shape != (self.graph.m,):
            return
        (i, j, _), (edge, w), n = self.graph.edges, self.graph.terms, self.graph.n
        copies, ends = np.unique(blocks * n + np.array([i, j]), return_inverse=True)
        i, j = ends.reshape(2, -1)[:, edge]
        self.graph, self.origin = Graph.derived(len(copies), i, j, w), copies % max(n, 1)
        self.witness["blocks"] = blocks
