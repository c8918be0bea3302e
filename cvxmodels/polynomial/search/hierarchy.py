"""The rows of `cm.hierarchy`: Lasserre's relaxations as they stand, with no cuts."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cvxmodels.core.hard_problem import HierarchyRow
from cvxmodels.polynomial.relaxation import products
from cvxmodels.polynomial.search.driver import PolynomialSearch
from cvxmodels.polynomial.search.schedule import Choice
from cvxmodels.polynomial.search.settings import Budget


def hierarchy_rows(
    search: PolynomialSearch, orders: Sequence[int], sparsity: str
) -> Iterator[HierarchyRow]:
    """The given orders, or else from the least until one is tight or the budget is spent."""
    problem, program, job = search.problem, search.program, search.job
    least, sense, cuts = program.least_order, program.sense, products.cuts(program)
    given = [problem.relaxation(order, sparsity) for order in orders or [least]]
    search.find_points()
    for level in range(len(orders) or Budget.levels):
        if level and job.expired():
            return
        began = job.elapsed()
        if level < len(given):
            choice = Choice(cuts, given[level].order, given[level].sparsity, 0, given[level].steps)
        elif program.constraints:
            choice = Choice(cuts, least + level, sparsity)
        else:
            choice = Choice(cuts, least, sparsity, denominator=level)
        if not (model := search.build(choice, problem.frame, required=level < len(given))):
            return
        found = search.solve(model)
        bound, empty, point = found.lower, found.status == "infeasible", found.certificate
        relaxation = model.as_relaxation_of(program.continuous())
        proof = relaxation.check_ray({}, point.dual) if point.verdict else None
        proof = proof or relaxation.prove(point.primal, point.dual, job.tol, job.remaining())
        solution = dataclasses.replace(found, problem=relaxation, certificate=proof, tol=job.tol)
        details = {
            "order": model.order,
            "sparsity": model.sparsity,
            "blocks": _grouped(model.block_sizes),
            "moments": len(model.layout.moments),
            "ranks": found.ranks,
            "flat": found.flat,
        }
        power = f", denominator {model.denominator}" if model.denominator else ""
        name = f"order {model.order}{power}"
        best = sense * search.upper if search.local.best else None
        tight = empty or search.judged(bound).proof.status(job.tol) == "optimal"
        yield HierarchyRow(
            name, sense * bound, best, tight, job.elapsed() - began, details, solution
        )
        unbounded = search.verdict is not None and search.verdict.verdict == "unbounded"
        if not orders and (tight or unbounded or (level >= 3 and search.lower == -math.inf)):
            return


def _grouped(sizes: Sequence[int]) -> str:
    """Block sizes such as "10, 3x6": one of order 10 and three of order 6."""
    orders, counts = (part[::-1].tolist() for part in np.unique(sizes, return_counts=True))
    return ", ".join(f"{k}x{s}" if k > 1 else str(s) for s, k in zip(orders, counts, strict=True))
