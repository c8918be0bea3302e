"""Splitting a loop over all cores, for work that releases the GIL."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from cvxmodels.numerics import machine

# Waking a thread costs about as much as computing this many kernel entries.
_WORK_PER_THREAD = 500_000
_local = threading.local()


@contextmanager
def single_core() -> Iterator[None]:
    """Give this thread's worker pools no further threads, where each core already has a job."""
    before, _local.single_core = getattr(_local, "single_core", False), True
    try:
        yield
    finally:
        _local.single_core = before


def each_on_one_core(tasks: Sequence[Callable[[], None]], workers: int) -> None:
    """Run the tasks on this many threads, each with `single_core`."""

    def run(task: Callable[[], None]) -> None:
        with single_core():
            task()

    if workers == 1:
        for task in tasks:
            run(task)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        list(pool.map(run, tasks))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # An error or Ctrl-C need not wait.


def useful_threads(length: int, step: int, work: float) -> int:
    """How many threads a loop of `WorkerPool.share` can keep busy."""
    return 1 + min((length - 1) // step, int(work / _WORK_PER_THREAD))


class WorkerPool:
    """Threads that share loops, with BLAS held to one thread. They start when first needed."""

    def __init__(self) -> None:
        self._executor: ThreadPoolExecutor | None = None
        self._size = 1 if getattr(_local, "single_core", False) else None

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown()
            self._executor = None

    @property
    def size(self) -> int:
        """The most threads that share a loop, the caller's included."""
        self._size = self._size or machine.cores()
        return self._size

    def share(self, task: Callable[[slice], object], length: int, step: int, work: float) -> None:
        """Call `task` on each slice of `step` indices below `length`, in any order.

        `work` is the cost of the whole loop, counted in kernel entries. The slices do not depend
        on the number of threads, so neither does the result.
        """
        starts = iter(range(0, length, step))
        helpers = useful_threads(length, step, work) - 1
        if helpers <= 0 or self.size == 1:
            with np.errstate(all="ignore"):
                for start in starts:
                    task(slice(start, min(start + step, length)))
            return
        lock, stopped = threading.Lock(), threading.Event()

        def take_slices() -> None:
            try:
                with machine.single_blas_thread(), np.errstate(all="ignore"):
                    while not stopped.is_set():
                        with lock:
                            start = next(starts, None)
                        if start is None:
                            break
                        task(slice(start, min(start + step, length)))
            finally:
                stopped.set()  # After an error or Ctrl-C, the others take no further slice.

        self._executor = self._executor or ThreadPoolExecutor(self.size - 1)
        running = [self._executor.submit(take_slices) for _ in range(min(helpers, self.size - 1))]
        take_slices()
        for helper in running:
            if not helper.cancel():
                helper.result()
