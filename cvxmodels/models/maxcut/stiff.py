"""Negative weights so large that their rounding would drown the rest, as in "keep these together".

Raising a weight can only raise the optimum, so a dual point of the graph with such weights eased
is a dual point of the graph itself. A primal point loses nothing on them once their ends coincide.
"""

from __future__ import annotations

import math

import numpy as np

from cvxmodels.data.arrays import Array
from cvxmodels.data.graph import Graph
from cvxmodels.data.rounding import EPS


def eased(graph: Graph) -> Graph:
    """The graph with its stiff weights raised to a limit, or the same object if it has none."""
    w = graph.edges[2]
    pull = graph.at_nodes(np.maximum(w, 0)).max(initial=0.0)
    # An edge of weight -K gives way by about pull²/K, and rounds by about n·EPS·K.
    limit = pull / math.sqrt(4 * (graph.n + 4) * EPS)
    if not pull or w.min() >= -limit:
        return graph
    W = graph.weights.copy()
    W.data = np.maximum(W.data, -limit)
    return Graph(W)


def joined(graph: Graph, eased: Graph, V: Array) -> Array:
    """V with one vector for all the nodes that stiff edges connect."""
    if eased is graph:
        return V
    from scipy.sparse.csgraph import connected_components

    _, cluster = connected_components(graph.weights != eased.weights, directed=False)
    first = np.unique(cluster, return_index=True)[1]
    return V[first[cluster]]
