"""MAX-CUT in Lasserre's hierarchy: a polynomial problem with xᵢ² = 1."""

from __future__ import annotations

import dataclasses
import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cvxmodels.core.certificate import Certificate, Point, Shapes
from cvxmodels.core.kkt import Condition, condition
from cvxmodels.core.validation import integer
from cvxmodels.errors import InvalidInput
from cvxmodels.io.graphs import as_graph
from cvxmodels.maxcut.certificate.relaxations import weakest_variation
from cvxmodels.maxcut.certificate.repair import factor, unit_rows
from cvxmodels.maxcut.data.graph import Graph
from cvxmodels.maxcut.rounding import RelaxedCut
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import require_memory
from cvxmodels.polynomial.algebra.monomials import exponents
from cvxmodels.polynomial.algebra.polynomial import Polynomial
from cvxmodels.polynomial.algebra.program import PolyProgram
from cvxmodels.polynomial.lasserre import LasserreRelaxation
from cvxmodels.polynomial.lasserre_solution import RelaxationSolution

_MOST_CUTS = 4096  # that are weighed to find the lightest, which covers every cut of 13 nodes


class RelaxedMoments(RelaxedCut, RelaxationSolution):
    """Moments, whose second-order part X = VVᵀ can be rounded like any relaxation's."""


@dataclass(frozen=True, eq=False, repr=False)
class LasserreCut(LasserreRelaxation):
    """The dense relaxation of: maximize Σ wᵢⱼ (1 - xᵢxⱼ)/2 subject to xᵢ² = 1."""

    graph: Graph = None  # type: ignore[assignment]

    solution_type: ClassVar[type[RelaxedMoments]] = RelaxedMoments

    def saved_arguments(self) -> dict[str, object]:
        """The program follows from the graph, so a file cannot hold one that contradicts it."""
        return {name: value for name, value in self.arguments().items() if name != "program"}

    @classmethod
    def from_saved(cls, **arguments: Any) -> LasserreCut:
        return cls(cls.of(arguments["graph"], arguments["order"]).program, **arguments)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. A new graph brings its own program."""
        if "program" in changes:
            raise InvalidInput("program follows from the graph. Replace graph instead.")
        if "graph" in changes:
            graph, order = as_graph(changes["graph"]), changes.get("order", self.order)
            new = self.of(graph, 1 if order is None else integer("order", order))
            changes |= {"graph": graph, "program": new.program, "order": new.order}
            changes.setdefault("frame", new.frame)
        return super().replace(**changes)

    @classmethod
    def of(cls, graph: Graph, order: int) -> LasserreCut:
        n = max(graph.n, 1)
        order = min(order, max(n, 2))
        rows = math.comb(n, min(order, n // 2, 50))
        what = f"Order {order} on {n:,} nodes, with a moment matrix of {rows:.3g} rows or more,"
        require_memory(100.0 * min(rows, 1e100) ** 2, what, "Use relaxation(triangles=True).")
        return cls(_program(graph, n), order, "dense", graph=graph)

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        """V and u are derived from the moments and the Gram matrices, and never read."""
        proof = super().certificate(
            {name: value for name, value in primal.items() if name != "V"},
            {name: value for name, value in dual.items() if name != "u"},
        )
        primal, dual = {**proof.primal, "V": self._vectors(proof.primal)}, proof.dual
        if "gram" in dual:
            dual = {**dual, "u": self._shares(dual["gram"])}
        scale = proof.scale and min(proof.scale, self._weakest_variation)
        return dataclasses.replace(proof, primal=primal, dual=dual, scale=scale)

    @cached_property
    def _weakest_variation(self) -> float:
        """The least by which a cut differs from 0, which caps the scale of a gap around 0.

        A larger graph has a bound on it, or else the least among the cuts that part few nodes.
        """
        graph, n = self.graph, self.graph.n
        if 2 ** (n - 1) > _MOST_CUTS and (bound := weakest_variation(graph)):
            return bound
        subsets = (itertools.combinations(range(n), k) for k in range(1, n // 2 + 1))
        # A half and its complement are the same cut.
        sides = (side for side in itertools.chain(*subsets) if 2 * len(side) < n or 0 in side)
        cuts = (graph.cut(np.isin(range(n), side)) for side in itertools.islice(sides, _MOST_CUTS))
        return float(min((abs(cut) for cut in cuts if cut), default=math.inf))

    def conditions(self, primal: Point, dual: Point) -> tuple[Condition, ...]:
        """A V or u that is given must be the one that follows from the rest of the point."""
        rows = super().conditions(primal, dual)
        if "V" in primal:
            given, V = np.asarray(primal["V"]), self._vectors(primal)
            rows += (condition("primal_feasibility", "V", given @ given.T - V @ V.T, 1.0),)
        if "u" in dual and "gram" in dual:
            u = self._shares(dual["gram"])
            size = np.abs(u).max(initial=0.0) + self.graph.magnitude / max(self.graph.n, 1)
            rows += (condition("dual_feasibility", "u", dual["u"] - u, size),)
        return rows

    def _vectors(self, primal: Point) -> Array:
        X = np.eye(self.graph.n)
        if "moments" in primal:
            pairs = (self.exponents.sum(axis=1) == 2) & (self.exponents.max(axis=1) == 1)
            i, j = np.nonzero(self.exponents[pairs])[1].reshape(-1, 2).T
            X[i, j] = X[j, i] = np.asarray(primal["moments"])[pairs]
        return unit_rows(factor(X))

    def _shares(self, gram: tuple[Array, ...]) -> Array:
        """Each node's share of the bound, which is half of all the weight plus the trace of `gram`.

        A diagonal entry multiplies a square that xᵢ² = 1 makes 1, so the nodes in it share it. At
        order 1, where the Gram matrix is Diag(u) - L/4, this gives back u.
        """
        n = self.graph.n
        members = exponents(self.layout.bases.basis, self.program.n) > 0
        members[~members.any(axis=1)] = True
        diagonal = np.concatenate([np.diagonal(Q) for Q in gram])
        return self.graph.degrees / 4 + (diagonal / members.sum(axis=1) @ members)[:n]

    def shapes(self) -> tuple[Shapes, Shapes]:
        primal, dual = super().shapes()
        return primal | {"V": (self.graph.n, None)}, dual | {"u": (self.graph.n,)}


def _program(graph: Graph, n: int) -> PolyProgram:
    """A monomial is a row of variables, counted from 1, or of zeros."""
    (i, j, _), (edge, w) = graph.edges, graph.terms
    rows = np.r_[np.c_[i + 1, j + 1][edge], [[0, 0]]]
    halves = [Fraction(weight) / 2 for weight in w.tolist()]
    negated_cut = Polynomial.of(rows, [*halves, -sum(halves)])
    signs = [Polynomial.of([[k, k], [0, 0]], [1, -1]) for k in range(1, n + 1)]
    names = tuple(f"x{k}" for k in range(1, n + 1))
    return PolyProgram(names, negated_cut, equalities=tuple(signs), maximize=True)
