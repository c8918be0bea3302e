"""The certificate of MAX-CUT, and of the problems that convert to it.

Theorem. The best cut of a graph is at most a constant plus that of the kernel that `presolve`
leaves, which is the sum of the best cuts of its connected components. That of a component is at
most the sum of its positive weights, at most its share of a dual point u of the Goemans-Williamson
relaxation, and at most the bound of a search tree. The least of these rounds down to the lattice of
cut values. All sums are exact, and only the two final ends are rounded.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxmodels.core.branching import Bound, replay
from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.maxcut.certificate import repair, witnesses
from cvxmodels.maxcut.certificate.lattice import Lattice
from cvxmodels.maxcut.certificate.presolve import Presolve
from cvxmodels.maxcut.certificate.semidefinite import ESTIMATE, DualBound, GraphDual
from cvxmodels.maxcut.certificate.subproblem import Subproblem
from cvxmodels.maxcut.data.graph import Graph, total
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified.ball import Ball
from cvxmodels.numerics.verified.exact_sums import rounded_up
from cvxmodels.numerics.verified.rounding import round_down, round_up


class Objective(NamedTuple):
    """What the user optimizes: `offset + slope·cut`, which a negative slope minimizes."""

    offset: Fraction = Fraction(0)
    slope: int = 1

    def at(self, cut: Fraction) -> Fraction:
        return self.offset + self.slope * cut

    def interval(self, value: Fraction, cut_bound: Fraction, whole: Components) -> Certificate:
        """The interval from the objective's `value` at a point to a bound on every cut.

        It has no scale, so an interval that contains 0 is optimal only if its ends are equal.
        """
        lower, upper = sorted((value, self.at(cut_bound)))
        must_meet = lower < upper and repair.is_coarse(*whole.lattice, value, self.slope)
        return Certificate(round_down(lower), round_up(upper), on_lattice=must_meet)


class Components:
    """The connected components of a graph, numbered in the order of their first nodes.

    positive   the sum of each component's positive weights, in a row for each of `Graph.slices`
    step       a guess at the step of `lattice`, which is then checked
    """

    def __init__(self, graph: Graph, step: float | None = None) -> None:
        from scipy.sparse.csgraph import connected_components

        self.graph, self._step = graph, step
        self.count, self.of_node = connected_components(graph.weights, directed=False)
        self.of_edge = self.of_node[graph.edges[0]]
        self.sizes = np.bincount(self.of_node, minlength=self.count)
        self.is_positive = rounded_up(graph.slices) > 0
        parts = graph.slices * self.is_positive
        self.positive = np.array([np.bincount(self.of_edge, p, self.count) + 0.0 for p in parts])

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice.of(self.graph, self._step)

    def frustrated(self, partition: Array) -> Array:
        """The components in which a partition misses a positive edge, or cuts a negative one."""
        i, j, _ = self.graph.edges
        missed = (partition[i] != partition[j]) != self.is_positive
        return np.flatnonzero(np.bincount(self.of_edge, missed, self.count))

    @cached_property
    def _members(self) -> list[tuple[Array, Array]]:
        labels = self.of_node, self.of_edge
        ends = (np.r_[0, np.bincount(label, minlength=self.count).cumsum()] for label in labels)
        return [(np.argsort(x, kind="stable"), end) for x, end in zip(labels, ends, strict=True)]

    def part(self, k: int) -> tuple[Array, Subproblem]:
        """The nodes of component k, and MAX-CUT on them."""
        nodes, edges = (order[ends[k] : ends[k + 1]] for order, ends in self._members)
        i, j = (np.searchsorted(nodes, ends[edges]) for ends in self.graph.edges[:2])
        untied = np.arange(len(nodes)), np.ones(len(nodes), dtype=np.int64)
        return nodes, Subproblem(i, j, self.graph.slices[:, edges], *untied)

    def shares(self, relaxed: DualBound | None) -> Array:
        """The bound that a dual point u gives each component."""
        if relaxed is None:
            return np.full(self.count, np.inf)
        shares = relaxed.shares
        value, size = (np.bincount(self.of_node, v, self.count) for v in (shares, abs(shares)))
        return (Ball.of_sum(value, size, self.graph.n) + relaxed.margin).upper

    def upper(
        self, partition: Array, relaxed: DualBound | None, searched: Mapping[int, Bound]
    ) -> Fraction:
        """A bound on every cut. The partition only tells which components need no further look."""
        chosen, shares = self.frustrated(partition), self.shares(relaxed)
        bound = total(np.delete(self.positive, chosen, axis=1))
        for k in chosen.tolist():
            least = min(total(self.positive[:, k]), shares[k], searched.get(k, np.inf))
            bound += self.lattice.floor(Fraction(least))
        if relaxed is not None and relaxed.upper < bound:
            return self.lattice.floor(Fraction(relaxed.upper))
        return bound


class Presolved(NamedTuple):
    """What presolve leaves of a graph, and the checked dual point u of its relaxation, if any."""

    steps: Presolve
    parts: Components
    relaxed: DualBound | None = None

    @classmethod
    def of(cls, whole: Components, steps: Presolve) -> Presolved:
        parts = Components(steps.graph, float(whole.lattice.step)) if steps.witness else whole
        return cls(steps, parts)

    @classmethod
    def replayed(cls, whole: Components, dual: Point) -> Presolved:
        kernel = cls.of(whole, witnesses.presolve(whole.graph, dual))
        u, graph = np.asarray(dual.get(kernel.name_of_u, np.nan), float), kernel.parts.graph
        relaxed = GraphDual(graph).dual_bound(u) if u.shape == (graph.n,) else None
        return kernel._replace(relaxed=relaxed)

    @property
    def name_of_u(self) -> str:
        """`u` is kept for a vector over the user's own nodes."""
        return "kernel_u" if self.steps.witness else "u"

    @property
    def witness(self) -> Point:
        return self.steps.witness | ({self.name_of_u: self.relaxed.u} if self.relaxed else {})


def is_best(graph: Graph, partition: Array) -> bool:
    """Whether a cut is proved to be the best, as it is wherever the relaxation is strictly tight.

    Negate the weights of its edges. Each cut of that graph is the gain of one change of sides.
    """
    (i, j, _), weights = graph.edges, graph.enclosure
    gains = Ball(weights.mid * partition[i] * partition[j], weights.rad).upper
    return not (graph.at_nodes(gains) > 0).any() and GraphDual(graph, gains).is_zero


def certificate(
    whole: Components,
    objective: Objective,
    value: Fraction,
    partition: Array,
    dual: Point,
    kernel: Presolved | None = None,
) -> Certificate:
    """The interval for a partition at which the objective is `value`.

    `kernel` is that of the dual point, if a search has built it already.
    """
    kernel = kernel or Presolved.replayed(whole, dual)
    parts, relaxed, sides = kernel.parts, kernel.relaxed, partition[kernel.steps.origin]
    trees = witnesses.unpacked(dual, parts.count)
    searched = {k: replay(root, parts.part(k)[1]) for k, root in trees.items()}
    bound, cut = parts.upper(sides, relaxed, searched), parts.graph.cut(sides)
    estimated = relaxed and not relaxed.proved and bound < parts.upper(sides, None, searched)
    if repair.may_be_rounding(parts.graph, bound - cut) and is_best(parts.graph, sides):
        bound, estimated = cut, False
    return dataclasses.replace(
        objective.interval(value, kernel.steps.constant + bound, whole),
        dual={**kernel.witness, **witnesses.packed(trees)},
        caveats=(ESTIMATE if objective.slope > 0 else ESTIMATE.mirrored(),) if estimated else (),
    )
