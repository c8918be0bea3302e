"""The rows of `cm.hierarchy` for a CVXPY problem: its relaxations, and then the search."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial

import cvxpy as cp

from cvxmodels.conic.user_problem import UserProblem
from cvxmodels.core.certificate import relative_gap
from cvxmodels.core.hard_problem import HardProblem, HierarchyRow
from cvxmodels.core.job import Job
from cvxmodels.core.model import Model
from cvxmodels.core.solving import best_effort
from cvxmodels.errors import InvalidInput
from cvxmodels.nonconvex.data.continuous import continuous
from cvxmodels.nonconvex.integer_problem import IntegerProblem
from cvxmodels.nonconvex.relaxations import KINDS, is_rounded, polynomials, relaxation, valid_kind
from cvxmodels.nonconvex.solution import proved_bound
from cvxmodels.polynomial.algebra.reading import listed

_MOST_ROWS = 70  # of a moment matrix that is solved unasked, which then takes a second or two


def hierarchy_rows(
    problem: HardProblem, source: cp.Problem, job: Job, relaxations: object
) -> Iterator[HierarchyRow]:
    """The given relaxations. By default, those that apply and are small, up to a tight order.

    A relaxation with rounded coefficients need not relax the problem. Its value is a bound only as
    far as the search has proved one, and a value beyond that goes into the column "unproved".
    """
    stated = cache(partial(polynomials, source, "This relaxation"))

    def model(kind: str | int) -> Model:
        if isinstance(kind, int):  # Its own engine is far quicker than a general solver.
            return stated().as_problem().relaxation(kind, "dense")
        return UserProblem.compiled(
            continuous(source) if kind == "continuous" else relaxation(stated(), kind)
        )

    def applies(kind: str | int) -> bool:
        if kind == "continuous":
            return True
        if isinstance(problem, IntegerProblem) and not stated().boolean.any():
            return False  # No other relaxation sees a general integer.
        n, order = len(stated().unknowns), kind if isinstance(kind, int) else 1
        if kind == "mccormick":  # Without products of its own, it is the continuous one.
            return any(d == 2 for k, d in stated().degrees().items() if not k.endswith(".boolean"))
        return math.comb(n + order, order) <= _MOST_ROWS

    def usual() -> Iterator[tuple[str | int, Model]]:
        for kind in (*KINDS, *range(2, 6)):
            if isinstance(kind, int) and tight:
                return
            with suppress(InvalidInput):
                if applies(kind):
                    yield kind, model(kind)

    given = [(kind, model(kind)) for kind in map(valid_kind, listed(relaxations))]
    found, tight = best_effort(problem, job.inner(0.5), progress=False), False
    best = found.value if math.isfinite(found.value) else None
    sense = -1 if problem.maximizes else 1
    searched = proved_bound(found, problem.maximizes)
    for kind, relaxed in given or usual():
        if job.expired():
            break
        began = job.elapsed()
        solution = best_effort(relaxed, job.inner(0.5), progress=False)
        bound = proved_bound(solution, problem.maximizes)
        value = solution.upper if problem.maximizes else solution.lower
        if bound != value or (kind in KINDS[1:] and is_rounded(stated(), str(kind))):
            bound = sense * min(sense * value, sense * searched)
        # A search that ends at exactly [0, 0] has needed no scale.
        scale = found.certificate.scale or (solution.certificate.scale if searched == best else 0.0)
        near = bound == value or relative_gap(bound, value, scale) <= 2 * job.tol
        details = {} if near else {"unproved": value}
        ends = {"upper" if problem.maximizes else "lower": bound, "scale": scale}
        beside = dataclasses.replace(found.certificate, **ends, on_lattice=False, verdict=None)  # type: ignore[arg-type]
        tight = beside.gap <= 2 * job.tol or bound == searched == sense * math.inf
        name = kind if isinstance(kind, str) else f"order {kind}"
        yield HierarchyRow(name, bound, best, tight, job.elapsed() - began, details, solution)
    closed = found.status != "bracketed"
    yield HierarchyRow("search", searched, best, closed, found.seconds, {}, found)
