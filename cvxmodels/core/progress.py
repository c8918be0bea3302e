"""The progress bar of a long call: on a terminal or in a notebook, and silent anywhere else."""

from __future__ import annotations

import contextvars
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

from cvxmodels.core.certificate import relative_gap
from cvxmodels.core.job import Job
from cvxmodels.core.table import escaped, inert

DELAY, _REFRESH = 1.0, 0.2  # seconds
State: TypeAlias = tuple[float, str]  # the fraction done, and a few words
_Draw: TypeAlias = Callable[[float, str], None]
_showing = contextvars.ContextVar("showing", default=False)


def job_state(job: Job) -> State:
    """A solve is as far along as the digits of `tol` that it has, or the time that it has used."""
    gap = relative_gap(*job.history[-1][1:]) if job.history else math.inf
    digits = math.log(min(max(gap, job.tol), 1.0)) / math.log(job.tol)
    time = job.elapsed() / job.time_limit if job.time_limit else 0.0
    words = f"gap {gap:.1e}" if math.isfinite(gap) else "no bounds yet"
    return min(max(digits, time), 1.0), f"{words}, {job.elapsed():.0f} s"


def progress_bar(
    title: str, state: Callable[[], State], wanted: bool | None
) -> AbstractContextManager[None]:
    """Show `state()` while the block runs: at once if `wanted`; by default once it has run a while.

    A call made inside another shows no bar of its own.
    """
    notebook = _in_notebook()
    watched = notebook or bool(sys.stderr and sys.stderr.isatty())
    if wanted or (wanted is None and watched and not _showing.get()):
        screen = _notebook if notebook else _terminal
        return _shown(screen(inert(title)), state, 0.0 if wanted else DELAY)
    return nullcontext()


@contextmanager
def _shown(
    screen: AbstractContextManager[_Draw], state: Callable[[], State], delay: float
) -> Iterator[None]:
    done = threading.Event()

    def refresh() -> None:
        if delay and done.wait(delay):
            return
        with screen as draw:
            draw(*state())
            while not done.wait(_REFRESH):
                draw(*state())
            draw(*state())

    thread = threading.Thread(target=contextvars.copy_context().run, args=(refresh,), daemon=True)
    token = _showing.set(True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        _showing.reset(token)
        thread.join()


@contextmanager
def _terminal(title: str) -> Iterator[_Draw]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[words]}", markup=False),
        console=console,
        auto_refresh=False,
        transient=console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(title, total=1.0, words="")
        yield lambda done, words: bar.update(task, completed=done, words=words, refresh=True)


@contextmanager
def _notebook(title: str) -> Iterator[_Draw]:
    from IPython.display import display

    handle = display({"text/plain": ""}, raw=True, display_id=True)

    def draw(done: float, words: str) -> None:
        bar = f'<progress value="{done:.3f}" style="vertical-align:middle"></progress>'
        handle.update({"text/html": f"{escaped(title)} {bar} {escaped(words)}"}, raw=True)

    try:
        yield draw
    finally:
        handle.update({"text/plain": ""}, raw=True)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(getattr(ipython, "get_ipython", lambda: None)(), "kernel")
