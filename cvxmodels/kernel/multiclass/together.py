"""The small binary problems of an ensemble, solved on shared data and proved in one pass.

A solve of its own has a fixed cost of about a millisecond, which is more than such a problem needs.
This is only a first try: a problem that it leaves open is then solved as usual.
"""

from __future__ import annotations

from contextlib import nullcontext, suppress
from functools import partial

import numpy as np

from cvxmodels.core.job import Job
from cvxmodels.core.solution import Attempt, Step
from cvxmodels.kernel.adapters.engine_data import width
from cvxmodels.kernel.adapters.runs import cache_bytes
from cvxmodels.kernel.certificate.together import prove_together
from cvxmodels.kernel.data.blocks import TILE
from cvxmodels.kernel.engines.active_set import MOST_ROWS, active_set
from cvxmodels.kernel.engines.box_qp import BoxQP
from cvxmodels.kernel.multiclass.ensemble import Pair, Part
from cvxmodels.kernel.multiclass_svm import MulticlassSVM
from cvxmodels.kernel.solutions.predictors import ClassifierSolution
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import single_blas_thread
from cvxmodels.numerics.threads import each_on_one_core

# With more rows times problems, the rows that each problem leaves out cost more than is saved.
_MOST_ENTRIES = 3e5
_WIDE = 200  # entries in a row
_MILD = 1e5  # Beyond this C·k(x, x), a first try in float64 alone mostly fails.


def suits(data: MulticlassSVM, pairs: list[Pair], rows: float) -> bool:
    """Whether problems of about this many rows each gain from being solved together."""
    if data.linear or not data.kernel.mercer or data.n * len(pairs) > _MOST_ENTRIES:
        return False
    # Few monomials and long rows have faster routes than SMO on its own columns.
    if rows > MOST_ROWS and (width(data) or data.X.size > _WIDE * data.n):
        return False
    return float(data.costs.max()) * float(data.gram.diagonal.max()) <= _MILD


@np.errstate(all="ignore")
def solved_together(
    data: MulticlassSVM, pairs: list[Pair], clock: Job, workers: int
) -> dict[Pair, Part]:
    """Each problem, an `SVM`, at the first point that an engine offers."""
    of_class = np.zeros((len(data.classes), len(pairs)))
    for column, (negative, positive) in zip(of_class.T, pairs, strict=True):
        column[negative], column[positive] = -1, 1  # The index None selects every class.
    signs, coef = of_class[data.codes], np.zeros((data.n, len(pairs)))
    runs: dict[Pair, tuple[str, list[Step], float]] = {}

    @np.errstate(all="ignore")
    def first_try(k: int) -> None:
        rows, job = (signs[:, k] * data.costs).nonzero()[0], Job(clock.tol)
        with suppress(ArithmeticError, ValueError):  # After a breakdown, the point is 0.
            if (beta := _first_point(data, K, rows, signs[rows, k], job)) is not None:
                coef[rows, k] = beta
        solver = "active-set" if len(rows) <= MOST_ROWS else "smo"
        runs[pairs[k]] = solver, job.history, job.elapsed()

    with single_blas_thread(), data.gram.stored() if data.n <= TILE else nullcontext() as K:
        each_on_one_core([partial(first_try, k) for k in range(len(pairs))], workers)
        proofs = prove_together(data.gram, data._costs, signs, coef)
    parts = {}
    for pair, column, proof in zip(pairs, signs.T, proofs, strict=True):
        solver, steps, seconds = runs[pair]
        attempts = (Attempt(solver, "dual", proof.status(clock.tol), proof.gap, seconds),)
        history = *steps, Step(seconds, proof.lower, proof.upper)
        fit = ClassifierSolution(data, proof, clock.tol, solver, "dual", attempts, seconds, history)
        parts[pair] = Part(*pair, column.nonzero()[0], proof.primal["coef"].nonzero()[0], fit)
    return parts


def _first_point(
    data: MulticlassSVM, K: Array | None, rows: Array, signs: Array, job: Job
) -> Array | None:
    ends, zero = signs * data.costs[rows], np.zeros(len(rows))
    qp = BoxQP(signs, np.minimum(ends, zero), np.maximum(ends, zero))
    if len(rows) <= MOST_ROWS:
        block = data.gram.block(rows, rows) if K is None else K.take(rows, 0).take(rows, 1)
        return active_set(qp, block, job)
    from cvxmodels.kernel.engines.smo import smo

    return next(smo(qp, data.gram, rows, zero, cache_bytes(len(rows)), job)).beta
