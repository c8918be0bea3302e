"""Splitting a loop over all cores, for work that releases the GIL."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np

from cvxmodels import machine

# Waking a thread costs about as much as this many kernel entries.
_WORTH_SHARING = 300_000


class Team:
    """Threads that share loops, with BLAS held to one thread each. They start on first need."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._pool: ThreadPoolExecutor | None = None
        self.size = machine.cores()

    def __enter__(self) -> Team:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._pool = None

    def share(self, task: Callable[[slice], Any], length: int, step: int, work: float) -> None:
        """Call `task` on each slice of `step` indices below `length`, in any order.

        The slices do not depend on the number of threads, so neither does the result.
        """
        starts = iter(range(0, length, step))
        lock, stopped = threading.Lock(), threading.Event()

        def drain() -> None:
            try:
                with np.errstate(all="ignore"):
                    while not stopped.is_set():
                        with lock:
                            start = next(starts, None)
                        if start is None:
                            break
                        task(slice(start, min(start + step, length)))
            finally:
                stopped.set()  # After an error or Ctrl-C, the others take no further slice.

        helpers = min(self.size - 1, (length - 1) // step, int(work / _WORTH_SHARING))
        running = [self._started().submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            if not helper.cancel():
                helper.result()

    def _started(self) -> ThreadPoolExecutor:
        if self._pool is None:
            self._stack.enter_context(machine.single_blas_thread())
            self._pool = self._stack.enter_context(ThreadPoolExecutor(self.size - 1))
        return self._pool
