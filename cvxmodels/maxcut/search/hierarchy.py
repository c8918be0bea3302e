"""The bounds on MAX-CUT from the weakest to the tightest, against the best cut."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxmodels.core.dispatch import attempt
from cvxmodels.core.hard_problem import HierarchyRow
from cvxmodels.core.job import Job
from cvxmodels.core.solution import Solution
from cvxmodels.maxcut.certificate.cuts import Objective
from cvxmodels.maxcut.certificate.relaxations import Prover
from cvxmodels.maxcut.certificate.semidefinite import DualBound
from cvxmodels.maxcut.routes import proof_seconds
from cvxmodels.numerics.lanczos import least_eigenvalue
from cvxmodels.numerics.verified.rounding import round_down, round_up

if TYPE_CHECKING:
    from cvxmodels.maxcut.problem import MaxCut

# Each relaxation, with the most nodes and edges at which it is solved in seconds.
_RELAXATIONS: tuple[tuple[str, dict[str, Any], float, float], ...] = (
    ("Goemans-Williamson", {}, math.inf, math.inf),
    ("odd cycles", {"odd_cycles": True}, math.inf, 2000),
    ("triangles", {"triangles": True}, 150, math.inf),
    ("order 2", {"order": 2}, 20, math.inf),
)
_ENGINES = {"interior": 0, "low-rank": 0, "odd-cycles": 1, "cutting-planes": 2}  # and their rows


def eigenvalue_bound(prover: Prover) -> DualBound:
    """n·λmax(L)/4 (Mohar and Poljak, 1990): the best dual point u whose entries are all equal."""
    if prover.is_zero:
        return prover.trivial
    laplacian, u = prover.laplacian, np.zeros(prover.graph.n)
    if not isinstance(S := laplacian.slack(u), np.ndarray):
        u -= least_eigenvalue(S, 500).cautious * (1 + 1e-9) * laplacian.unit
    return laplacian.raised(u)


def hierarchy_rows(
    problem: MaxCut, best: Solution, objective: Objective, job: Job
) -> Iterator[HierarchyRow]:
    """Each bound is given in the units of `objective`, as is the value of `best`."""
    prover, lattice = Prover(problem.graph), problem.components.lattice
    outward = round_up if objective.slope > 0 else round_down

    def row(
        name: str, cut: float, proved: bool, began: float, found: Solution | None
    ) -> HierarchyRow:
        if cut == np.inf:
            return left_out(name, "no bound found")
        bound, details = outward(objective.at(Fraction(cut))), dict[str, float]()
        tight = prover.gap(*sorted((best.value, bound))) <= 2 * job.tol
        if lattice.step and best.problem is problem:
            details["rounded down"] = round_up(lattice.floor(Fraction(cut)))
        details["proved"] = proved
        return HierarchyRow(name, bound, best.value, tight, job.elapsed() - began, details, found)

    def left_out(name: str, reason: str) -> HierarchyRow:
        return HierarchyRow(name, None, best.value, False, 0.0, {"left out": reason})

    if job.remaining() > 2 * proof_seconds(prover, job):
        began, bound = job.elapsed(), eigenvalue_bound(prover)
        yield row("eigenvalue", bound.upper, bound.proved, began, None)
    else:
        yield left_out("eigenvalue", "no time")
    for k, (name, arguments, nodes, edges) in enumerate(_RELAXATIONS):
        if problem.graph.n > nodes:
            yield left_out(name, f"over {nodes} nodes")
        elif problem.graph.m > edges:
            yield left_out(name, f"over {edges:,} edges")
        elif job.expired():
            yield left_out(name, "no time")
        else:
            # An engine that is named serves only the relaxation that it was written for.
            solver = job.solver if _ENGINES.get(job.solver or "", k) == k else None
            began, inner = job.elapsed(), job.inner(1 / (len(_RELAXATIONS) - k), solver=solver)
            found = attempt(problem.relaxation(**arguments), inner)
            yield row(name, found.upper, found.certificate.proves("upper"), began, found)
