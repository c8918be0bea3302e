"""Good cuts: from a spanning forest, by rounding and local search, and by annealing."""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from cvxmodels.core.job import Job
from cvxmodels.data.arrays import Array
from cvxmodels.data.graph import Graph
from cvxmodels.dispatch.maxcut_routes import UNCOMPILED_NODES
from cvxmodels.engines.maxcut.tabu import tabu_search
from cvxmodels.models.maxcut.rounding import cut_weights, hyperplane_cuts

_SWEEPS = 2000
_WORK = 1.5e9  # entries that an annealing run visits by default, at most


def forest_cut(graph: Graph) -> Array:
    """The cut that does right by the heaviest spanning forest.

    If any cut holds every positive edge and no negative one, as on a tree, this is it.
    """
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

    n, (i, j, w) = graph.n, graph.edges
    if not graph.m:
        return np.ones(n, dtype=np.int64)
    # Ranks stand for the weights, so that each edge of the forest can be told by its entry.
    heaviest = np.argsort(-np.abs(w), kind="stable")
    ends = i[heaviest].astype(np.int32), j[heaviest].astype(np.int32)
    ranks = sp.csr_array((np.arange(1.0, graph.m + 1), ends), (n, n))
    forest = heaviest[minimum_spanning_tree(ranks).data.astype(np.intp) - 1]
    # Node i + n is node i on the other side.
    i, j, across = i[forest], j[forest], n * (w[forest] > 0)
    links = np.r_[i, i + n], np.r_[j + across, j + n - across]
    cover = sp.csr_array((np.ones(2 * len(forest)), links), (2 * n, 2 * n))
    side = connected_components(cover, directed=False)[1]
    return np.where(side[:n] < side[n:], 1, -1)


def improve(
    graph: Graph,
    partition: Array,
    V: Array | None,
    rng: np.random.Generator,
    job: Job,
    seconds: float | None = None,
) -> Array:
    """One run from `partition` and from roundings of V: of a set length, or of `seconds`."""
    starts = partition[:, None]
    if V is not None:
        sides = hyperplane_cuts(V, 64 if graph.m < 100_000 else 8, rng)
        starts = np.c_[starts, sides[:, np.argsort(-cut_weights(graph, sides))]]
    if graph.n <= UNCOMPILED_NODES:
        found = tabu_search(graph.weights.toarray(), starts[:, :33], 3 * graph.n, rng)
        return found.astype(np.int64)
    from cvxmodels.engines.maxcut.annealing import anneal, recombine

    W = graph.weights / graph.unit
    sweeps = math.inf if seconds else float(np.clip(_WORK // (W.nnz + 4 * graph.n), 50, _SWEEPS))
    seconds = min(seconds or math.inf, 0.9 * job.remaining())
    cuts = anneal(W, rng, job.expired, sweeps, 0.6 * seconds, starts[:, :2])
    return recombine(W, cuts, rng, job.expired, sweeps, 0.3 * seconds).astype(np.int64)
