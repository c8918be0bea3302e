"""The share of a large kernel solve that more cores cannot shorten, measured on one thread.

Only time inside a compiled call, in a loop that a pool of 16 threads would share, counts as
parallel. Everything else is serial or holds the GIL: Python, NumPy, and short loops. The speed-up
is Amdahl's, with each shared loop lasting at least as long as its longest call. It leaves out the
cost of waking threads and the limits of memory.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest import mock

import cvxmodels as cm
from benchmarks import learning_data as data
from benchmarks.harness import Row, wanted
from cvxmodels.kernel.data import panel_loops
from cvxmodels.kernels import RBF
from cvxmodels.numerics import threads

CORES = 16


def rows() -> Iterator[Row]:
    for n in (35_000, 80_000):
        if wanted("serial share", name := f"{n:,}×20, noisy"):
            yield _row(name, *data.noisy_halfspace(n, 20))
        if wanted("serial share", name := f"{n:,}×20, clustered"):
            yield _row(name, *data.clusters(n, 20, 10))


def _row(name: str, X: Any, y: Any) -> Row:
    cm.solve(cm.SVM(X[:5000], y[:5000], 1, RBF(0.05)))  # This loads the compiled code.
    calls: list[float] = []  # the seconds of each compiled call
    loops: list[tuple[float, float]] = []  # those of each shared loop, on one core and on all
    share = threads.WorkerPool.share

    def timed(function: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            began = time.thread_time()
            function(*arguments)
            calls.append(time.thread_time() - began)

        return call

    def recorded(pool: threads.WorkerPool, task: Any, length: int, step: int, work: float) -> None:
        tasks = [0.0]

        def one(part: slice) -> None:
            calls.clear()
            task(part)
            tasks.append(sum(calls))

        share(pool, one, length, step, work)
        if (count := min(CORES, threads.useful_threads(length, step, work))) > 1:
            loops.append((sum(tasks), max(sum(tasks) / count, *tasks)))

    with threads.single_core(), ExitStack() as patches:
        patches.enter_context(mock.patch.object(threads.WorkerPool, "share", recorded))
        for loop in ("fill", "add_products", "pack"):
            watched = timed(getattr(panel_loops, loop))
            patches.enter_context(mock.patch.object(panel_loops, loop, watched))
        began = time.thread_time()
        fit = cm.solve(cm.SVM(X, y, 1, RBF(0.05)))
        seconds = time.thread_time() - began
    parallel, shortened = map(sum, zip(*loops, strict=True))
    serial = seconds - parallel
    note = (
        f"{serial / seconds:.1%} serial, at most {seconds / (serial + shortened):.1f}× on {CORES} "
        f"cores; gap {fit.gap:.0e}, {len(fit.support):,} support vectors"
    )
    return Row("serial share", name, seconds, note=note)
