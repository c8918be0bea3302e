"""MAX-CUT in Lasserre's hierarchy: a polynomial problem with xᵢ² = 1."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.data.graph import Graph
from cvxmodels.data.polynomials.polynomial import Polynomial
from cvxmodels.data.polynomials.program import Program
from cvxmodels.machine import require_memory
from cvxmodels.models.maxcut.rounding import RelaxedCut
from cvxmodels.models.maxcut.vectors import factor, unit_rows
from cvxmodels.models.polynomial.relaxation import LasserreRelaxation
from cvxmodels.models.polynomial.solution import RelaxationSolution


class RelaxedMoments(RelaxedCut, RelaxationSolution):
    """Moments, whose second-order part X = VVᵀ can be rounded like any relaxation's."""


@dataclass(frozen=True, eq=False, repr=False)
class LasserreCut(LasserreRelaxation):
    """The dense relaxation of: maximize Σ wᵢⱼ (1 - xᵢxⱼ)/2 subject to xᵢ² = 1."""

    graph: Graph = None  # type: ignore[assignment]

    solution_type = RelaxedMoments

    @classmethod
    def of(cls, graph: Graph, order: int) -> LasserreCut:
        n = max(graph.n, 1)
        order = min(order, max(n, 2))
        rows = math.comb(n, min(order, n // 2, 50))
        what = f"Order {order} on {n:,} nodes, with a moment matrix of {rows:.3g} rows or more,"
        require_memory(100.0 * min(rows, 1e100) ** 2, what, "Use relaxation(triangles=True).")
        return cls(_program(graph, n), order, "dense", graph=graph)

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        proof = super().certificate({k: v for k, v in primal.items() if k != "V"}, dual)
        X = np.eye(self.graph.n)
        if "moments" in proof.primal:
            pairs = (self.exponents.sum(axis=1) == 2) & (self.exponents.max(axis=1) == 1)
            i, j = np.nonzero(self.exponents[pairs])[1].reshape(-1, 2).T
            X[i, j] = X[j, i] = proof.primal["moments"][pairs]
        return dataclasses.replace(proof, primal={**proof.primal, "V": unit_rows(factor(X))})

    def shapes(self) -> tuple[dict[str, object], dict[str, object]]:
        primal, dual = super().shapes()
        return primal | {"V": (self.graph.n, None)}, dual


def _program(graph: Graph, n: int) -> Program:
    """A monomial is a row of variables, counted from 1, or of zeros."""
    i, j, w = graph.edges
    rows = np.r_[np.c_[i + 1, j + 1], np.zeros((graph.m + 1, 2), dtype=int)]
    negated_cut = Polynomial.of(rows, np.r_[w / 2, -w / 2, 0])
    signs = [Polynomial.of([[k, k], [0, 0]], [1, -1]) for k in range(1, n + 1)]
    names = tuple(f"x{k}" for k in range(1, n + 1))
    return Program(names, negated_cut, equalities=tuple(signs), maximize=True)
