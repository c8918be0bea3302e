"""The KKT conditions of the relaxations. They are a report, and bound nothing."""

from __future__ import annotations

import dataclasses

import numpy as np

from cvxmodels.core.certificate import Certificate, Point
from cvxmodels.core.kkt import Condition, condition
from cvxmodels.maxcut.certificate import odd_cycles, repair, vectors
from cvxmodels.maxcut.certificate.relaxations import (
    Prover,
    RelaxationCertificate,
    weakest_variation,
)
from cvxmodels.maxcut.data.cliques import triangle_violation
from cvxmodels.maxcut.data.graph import Graph
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.verified import rounding
from cvxmodels.numerics.verified.error_free import accurate_dot


def with_conditions(prover: Prover, proof: RelaxationCertificate) -> RelaxationCertificate:
    """A certificate with the conditions at its repaired points."""
    ends = proof.lower, proof.upper
    rows = _rows(prover, proof.primal["V"], proof.dual, ends, proof.violation, feasible=True)
    return dataclasses.replace(proof, conditions=rows)


def as_given(prover: Prover, primal: Point, dual: Point) -> tuple[Condition, ...]:
    V = repair.given_vectors(primal, prover.graph.n)
    u, _, gamma = prover.multipliers(dual, unit := repair.unit_rows(V))
    value, bound = vectors.objective(prover.graph, unit).mid, u.sum() + gamma.sum()
    # Multipliers that prove 0 cancel only up to the rounding of the weights that they go into.
    error = rounding.gamma(16 * (len(gamma) + len(u))) * (abs(u).sum() + prover.graph.magnitude)
    ends = value, 0.0 if value <= 0 and abs(bound) <= error else bound
    violation = triangle_violation(V @ V.T) if prover.triangles else 0.0
    rows = _rows(prover, V, {**dual, "u": u}, ends, violation, feasible=False)
    if "V" in primal or "X" not in primal:
        return rows
    return (*rows, condition("primal_feasibility", "X", primal["X"] - V @ V.T, 1.0))


def _gap(graph: Graph, name: str, value: float, bound: float) -> tuple[Condition, float]:
    """The row of complementarity, and the size against which multipliers are judged.

    At an optimum of 0 the objective has no size. The gap is then held against its weakest
    variation, so that no penalty hides a poor point, and a multiplier against the weights.
    """
    size, near_zero = max(abs(value), abs(bound)), not value > 0
    scale = max(size, weakest_variation(graph)) if near_zero and value != bound else size
    row = condition("complementarity", name, bound - value, scale)
    return row, max(size, graph.magnitude) if near_zero else size


def _rows(
    prover: Prover,
    V: Array,
    dual: Point,
    ends: tuple[float, float],
    violation: float,
    feasible: bool,
) -> tuple[Condition, ...]:
    """The conditions on V and on the slack S = Diag(u) - L/4 - ΣγA.

    The gap is ⟨S, X⟩ + Σγ(1 + ⟨A, X⟩), so its row covers both complementarities. Stationarity is
    scaled by the inequality ‖SV‖² ≤ ‖S‖⟨S, X⟩, so that a closed gap implies that it passes.
    `feasible` says that u is proved so already, which spares a factorization.
    """
    u, cliques, gamma = prover.multipliers(dual, V)
    laplacian = prover.laplacian_with(cliques, gamma)
    deficit, (gap, size) = 0.0, _gap(prover.graph, "X", *ends)
    if not (feasible or (not len(gamma) and (u >= prover.trivial.u).all())):
        found = laplacian.raised(u)
        deficit = (found.u - u).sum() if found.upper < np.inf else np.inf
    S, squares = laplacian.slack(u), np.einsum("ij,ij->i", V, V)
    sums = abs(S).sum(axis=1)
    terms = np.sqrt(sums.max(initial=0.0) * max(sums.sum(), size / laplacian.unit))
    rows = (
        condition("primal_feasibility", "u", squares - 1, np.maximum(squares, 1)),
        condition("dual_feasibility", "X", deficit, max(size, deficit)),
        condition("stationarity", "V", np.linalg.norm(S @ V), terms),
        gap,
    )
    if not prover.triangles:
        return rows
    return (
        *rows,
        condition("primal_feasibility", "gamma", violation, 4.0),
        condition("dual_feasibility", "gamma", np.minimum(dual.get("gamma", 0), 0), size),
    )


def cycle_conditions(
    graph: Graph, proof: Certificate, primal: Point, dual: Point
) -> tuple[Condition, ...]:
    """The odd-cycle relaxation's conditions at a point. A missing entry is taken as repaired.

    The multipliers of 0 ≤ x ≤ 1 are taken to be the best ones, so stationarity holds by definition.
    """
    x, y = primal.get("x"), dual.get("y", 0)
    value, outside, violation = proof.lower, 0.0, 0.0
    if x is not None:
        (edge, w), outside = graph.terms, x - np.clip(x, 0, 1)
        value = accurate_dot(w, x[edge]).mid
        violation = odd_cycles.violation(graph, odd_cycles.on_grid(x))
    gap, size = _gap(graph, "y", value, proof.upper)
    return (
        condition("primal_feasibility", "x", outside, 1.0),
        condition("primal_feasibility", "y", violation, 1.0),
        condition("dual_feasibility", "y", np.minimum(y, 0), size),
        gap,
    )
