"""Where a solver runs. Compiled code answers neither a deadline nor Ctrl-C in the middle of a step.

A solve whose steps are sure to be short runs in this process. Any other runs in a child process.
"""

from __future__ import annotations

import contextvars
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from cvxmodels.conic.solvers import child
from cvxmodels.conic.solvers.footprint import nonzeros
from cvxmodels.conic.solvers.table import SOLVERS, Solver
from cvxmodels.core.job import Job
from cvxmodels.core.model import Footprint
from cvxmodels.numerics.arrays import Matrix
from cvxmodels.numerics.factorization import envelope_widths

T = TypeVar("T")
Options = dict[str, Any]
Abandoned = Callable[[], bool]
_GRACE = 0.4  # seconds past the deadline for a solver to hand back its last iterate
# The longest that this process may be deaf, in seconds: about what it takes to start a child.
_SHORT = 1.0
# The estimates of footprint.py assume 20 steps of an interior-point method. A hard case takes 100.
_USUAL_STEPS, _MANY_STEPS = 20, 100
_SECONDS_PER_PRODUCT = 1e-9  # in a sparse factorization without dense kernels
# Measured: the rows and columns on which a whole solve takes a few hundredths of a second, and
# those on which one step of Clarabel does. It can be stopped after each step.
_INSTANT_ORDER, _INSTANT_STEP_ORDER = 200, 600
# Two solvers that swap the Ctrl-C handler at once can leave the wrong one behind.
_interrupt_handler = threading.Lock()


def perform(
    work: Callable[[Options, Abandoned], T],
    solver: Solver,
    accuracy: float,
    job: Job,
    matrices: tuple[Matrix | None, Sequence[Matrix], Sequence[int]],
    needs: str,
    allotted: float = math.inf,
) -> T | None:
    """The result of `work`, or None if it overruns. Ctrl-C raises `KeyboardInterrupt`.

    work       a picklable call of the solver, given its options and a test for being abandoned
    matrices   P, the constraints' matrices, and the orders of the semidefinite blocks
    needs      the module that `work` takes longest to import
    allotted   the seconds from now at which the solver is to stop, if the job has more left
    """
    seconds, (P, constraints, _) = job.remaining(), matrices
    deadline = time.time() + min(seconds, allotted)
    timed = partial(_timed, work, solver.options(accuracy), solver.time_option, deadline)
    order = sum(A.shape[0] for A in constraints) + max((A.shape[1] for A in constraints), default=0)
    instant = order <= (_INSTANT_STEP_ORDER if solver.name == "clarabel" else _INSTANT_ORDER)
    # HiGHS's active-set method can abort the process on a badly scaled objective of any size.
    may_abort = solver.name == "highs" and nonzeros(P) > 0
    if (may_abort or not (instant or _is_short(solver, *matrices))) and child.available():
        return child.call(timed, needs, seconds + _GRACE)
    if solver.name == "clarabel" and not instant:
        return interruptibly(timed, seconds, heeds=True)
    if not solver.traps_interrupt:
        return child.guarded(timed)
    lock = _interrupt_handler
    if not lock.acquire(timeout=min(seconds + _GRACE, threading.TIMEOUT_MAX)):
        return None
    try:
        return timed()
    finally:
        lock.release()


def _timed(
    work: Callable[[Options, Abandoned], T],
    options: Options,
    time_option: str | None,
    deadline: float,
    abandoned: Abandoned = lambda: False,
) -> T:
    """Tell the solver the time that is left when it begins, by a clock that processes share."""
    if time_option and deadline < math.inf:
        options = options | {time_option: max(deadline - time.time(), 1e-3)}
    return work(options, abandoned)


def _is_short(
    solver: Solver, P: Matrix | None, constraints: Sequence[Matrix], psd: Sequence[int]
) -> bool:
    """Whether the solver can be stopped, or will end, within `_SHORT`, however its factor fills."""
    # A solver with a Ctrl-C handler of its own forgets a signal that arrives while it factors.
    if solver.name not in SOLVERS or solver.traps_interrupt:
        return False
    n, m = constraints[0].shape[1], sum(A.shape[0] for A in constraints)
    entries = sum(map(nonzeros, (P, *constraints)))
    rows = m - sum(k * (k + 1) // 2 for k in psd)
    usual = solver.seconds(Footprint(n, rows, entries, frozenset(), tuple(psd)))
    steps = 1 if solver.name == "clarabel" else _MANY_STEPS  # It can be stopped after each step.
    products = (_SHORT - usual * steps / _USUAL_STEPS) / (steps * _SECONDS_PER_PRODUCT)
    # Eliminating the longer side leaves at worst a dense matrix on the shorter one.
    coupled = P is not None and nonzeros(P) > np.count_nonzero(P.diagonal())
    if (n if coupled else min(m, n)) ** 3 / 6 <= products:
        return True
    # The envelope holds every entry, and costs least if its rows are equally wide.
    least = (entries / 2) ** 2 / (2 * (m + n))
    return least < products and not psd and _envelope_products(P, constraints) <= products


def _envelope_products(P: Matrix | None, constraints: Sequence[Matrix]) -> float:
    """The multiplications that factor the KKT matrix in the reverse Cuthill-McKee order, at most.

    Solvers' minimum-degree orders rarely do worse. As there, nearly full rows go last.
    """
    A = sp.vstack([sp.coo_array(M) for M in constraints], format="coo")
    (m, n), Q = A.shape, sp.coo_array((1, 1) if P is None else P)
    i, j, every = np.r_[A.row + n, Q.row], np.r_[A.col, Q.col], np.arange(m + n)
    i, j = np.r_[i, j, every], np.r_[j, i, every]
    full = np.bincount(i) > 10 * math.sqrt(m + n)
    kept = ~(full[i] | full[j]) | (i == j)
    graph = sp.csr_array((np.ones(kept.sum(), bool), (i[kept], j[kept])))
    return float(np.square(envelope_widths(graph) + full.sum(), dtype=float).sum() / 2)


def interruptibly(work: Callable[[Abandoned], T], seconds: float, heeds: bool) -> T | None:
    """The result of `work` on a thread, or None if it overruns. It is told when it is abandoned.

    If it `heeds` that, Python waits for it before exiting, since a call back into an
    interpreter that is shutting down aborts the process.
    """
    result: Future[T] = Future()
    abandoned = threading.Event()

    def main() -> None:
        try:
            result.set_result(child.guarded(lambda: work(abandoned.is_set)))
        except BaseException as error:
            result.set_exception(error)

    deadline = time.perf_counter() + seconds + _GRACE
    try:
        run = contextvars.copy_context().run
        threading.Thread(target=run, args=(main,), daemon=not heeds).start()
        return result.result() if child.finishes(result, deadline) else None
    finally:
        abandoned.set()


def _after_fork() -> None:
    """A forked process inherits the lock and the solver's handler, but not the solver's thread."""
    global _interrupt_handler
    if _interrupt_handler.locked() and (handler := signal.getsignal(signal.SIGINT)) is not None:
        signal.signal(signal.SIGINT, handler)
    _interrupt_handler = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
