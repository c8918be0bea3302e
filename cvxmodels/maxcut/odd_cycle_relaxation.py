"""The odd-cycle relaxation of MAX-CUT, which is a linear program."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from cvxmodels.core.certificate import Certificate, Point, Shapes, Side, times
from cvxmodels.core.kkt import Condition
from cvxmodels.core.lazy import cp
from cvxmodels.core.model import Footprint, Formula, Model, Scaled
from cvxmodels.core.route import Route
from cvxmodels.core.solution import Solution
from cvxmodels.errors import TooLarge
from cvxmodels.maxcut.certificate.conditions import cycle_conditions
from cvxmodels.maxcut.certificate.relaxations import cycle_certificate
from cvxmodels.maxcut.data.chordal import Triangulation
from cvxmodels.maxcut.data.graph import unit_of
from cvxmodels.maxcut.on_graph import OnGraph
from cvxmodels.numerics.arrays import Array

MOST_PAIRS = 2e8  # of a node and an edge: a search for paths from every node takes seconds


class FractionalCut(Solution):
    """The solution of the odd-cycle relaxation."""

    problem: OddCycleRelaxation

    @property
    def x(self) -> Array:
        """How far each edge is cut, from 0 to 1, in the order of `problem.graph.edges`."""
        return self.primal["x"]


class OddCycleRelaxation(OnGraph, Model):
    """A cut holds an even count of each cycle's edges. Let xₑ say how far the edge e is cut.

    primal   maximize  wᵀx        subject to  Ax ≤ b,  0 ≤ x ≤ 1
    dual     minimize  bᵀy + Σz   subject to  Aᵀy + z ≥ w,  y ≥ 0,  z ≥ 0

    Ax ≤ b says Σ_F x - Σ_rest x ≤ |F| - 1, for each cycle and each odd set F of its edges. The
    optimum is the best cut if the graph has no K₅ minor, as a planar one has none (Barahona and
    Mahjoub, 1986).

    There are exponentially many cycles. The CVXPY problems therefore add chords of weight 0 until
    every cycle splits into triangles, and state only the triangles. That leaves the optimum as it
    is. A point holds x for the graph's own edges, and the positive y with their `cycles`.
    """

    solution_type: ClassVar[type[FractionalCut]] = FractionalCut

    constraint_texts: ClassVar[Mapping[str, str]] = {"y": "odd-cycle inequalities"}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.graph.n * self.graph.m > MOST_PAIRS:
            raise TooLarge(
                f"graph has {self.graph.n:,} nodes and {self.graph.m:,} edges, too many to check "
                "every odd cycle. cm.solve(cm.MaxCut(graph)) uses this bound at any size."
            )

    @property
    def title(self) -> str:
        return "Odd-cycle relaxation"

    def primal(self) -> cp.Problem:
        w, A, b = self.triangulation.linear_program()
        x = cp.Variable(len(w), name="x")
        return cp.Problem(cp.Maximize(w @ x), [(A @ x - b <= 0).set_label("y"), x >= 0, x <= 1])

    def dual(self) -> cp.Problem:
        w, A, b = self.triangulation.linear_program()
        y, z = cp.Variable(len(b), name="y"), cp.Variable(len(w), name="z")
        return cp.Problem(
            cp.Minimize(b @ y + cp.sum(z)),
            [(w - A.T @ y - z <= 0).set_label("x"), y >= 0, z >= 0],
        )

    def formulas(self) -> tuple[Formula, Formula]:
        cycles = r"\sum_{e \in F} x_e - \sum_{e \in C \setminus F} x_e \le |F| - 1"
        return (
            Formula(r"w^\top x", [cycles + r" \ (|F| \text{ odd})", r"0 \le x \le 1"]),
            Formula(r"b^\top y + \sum_e z_e", [r"A^\top y + z \ge w", r"y \ge 0", r"z \ge 0"]),
        )

    @cached_property
    def triangulation(self) -> Triangulation:
        return Triangulation(self.graph)

    def routes(self) -> Iterable[Route]:
        from cvxmodels.maxcut.routes import odd_cycle_route

        return [odd_cycle_route(self.graph)]

    def certificate(self, primal: Point, dual: Point) -> Certificate:
        proof = cycle_certificate(self.graph, primal, self._with_cycles(dual))
        return dataclasses.replace(proof, conditions=cycle_conditions(self.graph, proof, {}, {}))

    def conditions(self, primal: Point, dual: Point) -> Sequence[Condition]:
        proof = cycle_certificate(self.graph, primal, self._with_cycles(dual))
        return cycle_conditions(self.graph, proof, primal, dual)

    def _with_cycles(self, dual: Point) -> Point:
        """Multipliers that come without their cycles are those of the CVXPY problems."""
        if "cycles" in dual or "y" not in dual:
            return dual
        return {"y": dual["y"], "cycles": self.triangulation.cycles}

    def shapes(self) -> tuple[Shapes, Shapes]:
        return {"x": (self.graph.m,)}, {"y": (None,), "cycles": (None,)}

    def read(self, side: Side, variables: Point, multipliers: Point) -> tuple[Point, Point]:
        primal, dual = super().read(side, variables, multipliers)
        return (
            {"x": np.ravel(primal["x"])[: self.graph.m]} if "x" in primal else {},
            {"y": np.ravel(dual["y"])} if "y" in dual else {},
        )

    def scaled(self) -> Scaled:
        unit = unit_of(self.graph.edges[2])
        model = self.replace(graph=self.graph.weights / unit)
        cycles = {"cycles": model.triangulation.cycles}
        return Scaled(model, lambda primal, dual: (primal, {**times(dual, y=unit), **cycles}))

    def footprint(self, side: Side) -> Footprint:
        rows = 4 * self.triangulation.count + 1
        edges = min(self.graph.n**2 // 2, self.graph.m + rows // 4) + 1
        if side == "primal":
            return Footprint(edges, rows + 2 * edges, 3 * rows + 2 * edges)
        return Footprint(rows + edges, rows + 2 * edges, 4 * rows + 2 * edges)
