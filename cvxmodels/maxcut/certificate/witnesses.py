"""How presolve and search trees are kept in a dual point. A mistake could only lose a witness."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cvxmodels.core.branching import Node, TreeFormat, whole_numbers
from cvxmodels.core.certificate import Point
from cvxmodels.maxcut.certificate.presolve import Presolve, Reduction
from cvxmodels.maxcut.data.cliques import WIDTH, from_triangle_rows
from cvxmodels.maxcut.data.cycles import well_formed
from cvxmodels.maxcut.data.graph import Graph, unit_of
from cvxmodels.numerics.arrays import Array

# A branch ties a `pair` of groups together in its first child, and apart in its second. Witnesses:
#   u, cliques, gamma   of the semidefinite relaxation, on the groups and in units of `witness_unit`
#   cycles, y           of the odd-cycle relaxation, on the nodes
#   those and cycle_u   of the semidefinite relaxation with those cycles
#   order               in which to eliminate the groups
TREE = TreeFormat(
    {"pair": ()},
    {"u": (), "cliques": (WIDTH,), "gamma": ()}
    | {"cycles": (), "y": (), "cycle_u": (), "order": ()},
)


def witness_unit(W: Array) -> float:
    """The unit of a witness's numbers. Saved files fix it, so a weight of -1 must give 1, not 2."""
    return unit_of(W + np.abs(W) * 2.0**-40)


def presolve(graph: Graph, dual: Point) -> Presolve:
    """The steps in a dual point. One that no rule allows is skipped."""
    steps = Presolve(graph)
    cycles, y = well_formed(dual.get("penalty_cycles", ()), dual.get("penalty_y", ()), graph.n)
    if len(y):
        steps.reweight(cycles, y)
    removed = whole_numbers(np.ravel(dual.get("removed", ())), 0, graph.n - 1)
    if removed is not None and len(removed):
        reduction = Reduction(steps.graph)
        for v in dict.fromkeys(removed.tolist()):
            reduction.remove(v)
        steps.reduce(reduction)
    steps.split(dual.get("blocks", np.nan))
    return steps


def packed(trees: Mapping[int, Node]) -> Point:
    """The numbers of the components that have a tree, and their trees."""
    return {"roots": np.array(list(trees)), **TREE.pack(list(trees.values()))} if trees else {}


def unpacked(dual: Point, components: int) -> dict[int, Node]:
    roots = whole_numbers(np.ravel(dual.get("roots", ())), 0, components - 1)
    trees = TREE.unpack(_from_format_1(dual))
    return {} if roots is None else dict(zip(roots.tolist(), trees, strict=False))


def _from_format_1(dual: Point) -> Point:
    """Format 1 knew only triangle inequalities, and had other arrays for its trees.

    `tree` has a row (a, b, entries of u, triangles) for each node, in preorder. A leaf has a = b.
    """
    rows = np.asarray(dual.get("tree", ()))
    if rows.shape[1:] != (4,):
        return dual
    a, b, entries, count = rows.T
    triangles = from_triangle_rows(np.asarray(dual.get("tree_triangles", ())))
    return {
        **dual,
        "tree_nodes": np.c_[2 * (a != b), 2 * (a != b), entries, count, count],
        "tree_pair": rows[a != b, :2].ravel(),
        "tree_cliques": np.pad(triangles, ((0, 0), (0, WIDTH - triangles.shape[1]))),
    }
