"""Calls in a child process, which can be ended at any moment, and whose crash harms nobody.

The child is a fresh interpreter that reads pickled calls from a pipe. Unlike the children of
`multiprocessing` and loky, it may be started from a daemonic worker, needs no helper process, and
never imports the user's main module. It serves one call at a time, and is kept for the next.
"""

from __future__ import annotations

import importlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import IO, Any, TypeVar

T = TypeVar("T")
_IDLE_SECONDS = 60.0  # An unused child then ends, which returns its memory.
_READY = b"cvxmodels is ready\n"  # Whatever start-up scripts print comes before it.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_PR_SET_PDEATHSIG = 1  # from Linux's prctl.h


def available() -> bool:
    """In a frozen or embedding application, `sys.executable` would start that application again."""
    name = os.path.basename(sys.executable or "").lower()
    return name.startswith(("python", "pypy")) and not getattr(sys, "frozen", False)


def call(work: Callable[[], T], module: str, seconds: float) -> T | None:
    """The result of `work`, which needs `module`, or None if it takes over `seconds`.

    An overrun or Ctrl-C ends the child. One that is still importing is kept instead, so that a
    series of short calls does not start afresh each time.
    """
    deadline, child = time.perf_counter() + seconds, _Child.take()
    try:
        if not finishes(loaded := child.submit(_load, module), deadline):
            return None
        loaded.result()
        result = child.submit(work)
        try:
            return result.result() if finishes(result, deadline) else None
        finally:
            if not result.done():
                child.end()
    finally:
        child.release()


def finishes(result: Future[Any], deadline: float) -> bool:
    """Wait until `deadline` at most, in short spells, since Windows cannot interrupt a long one."""
    while not result.done() and (left := deadline - time.perf_counter()) > 0:
        wait([result], timeout=min(left, 0.1))
    return result.done()


def guarded(work: Callable[[], T]) -> T:
    """The result of `work`. A panic in a solver written in Rust becomes an ordinary exception."""
    try:
        return work()
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Each Rust module has a class of its own.
            raise
        raise RuntimeError(str(error)) from None


class _Child:
    """A process, and the thread that starts it, talks to it and collects its exit code."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[bytes, Future[Any]] | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self._ended = False
        threading.Thread(target=self._attend, name="cvxmodels child", daemon=True).start()

    @staticmethod
    def take() -> _Child:
        with suppress(IndexError):
            while True:
                child = _idle.pop()
                if not child._ended and (not child._process or child._process.poll() is None):
                    return child
                child.end()
        return _Child()

    def release(self) -> None:
        if not self._ended:
            _idle.append(self)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        result: Future[T] = Future()
        self._calls.put((pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL), result))
        return result

    def end(self) -> None:
        self._ended = True
        self._calls.put(None)
        if self._process:
            self._process.kill()

    def _attend(self) -> None:
        while call := self._next():
            try:
                value, error = self._exchange(call[0])
            except Exception as failure:
                self._ended, value, error = True, None, failure
            call[1].set_exception(error) if error else call[1].set_result(value)
            del call, value, error  # They may be large, and the next wait long.
        if self._process:
            with suppress(OSError), self._process:  # Leaving it closes the pipes, and waits.
                self._process.kill()

    def _next(self) -> tuple[bytes, Future[Any]] | None:
        while not (self._ended and self._calls.empty()):
            try:
                return self._calls.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with suppress(ValueError):  # A caller has just taken this child.
                    _idle.remove(self)
                    break
        return None

    def _exchange(self, request: bytes) -> tuple[Any, BaseException | None]:
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        try:
            _send(request, process.stdin)
            return pickle.loads(_receive(process.stdout))
        except (OSError, EOFError):
            raise RuntimeError(
                f"the solver's process ended with code {process.wait()}: it crashed or ran out of "
                "memory"
            ) from None


def _start() -> subprocess.Popen[bytes]:
    process = subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *(path for path in sys.path if isinstance(path, str))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # Ctrl-C goes to the parent alone, on POSIX and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert process.stdout
    for line in process.stdout:
        if line.endswith(_READY):
            break
    return process


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    if not size or len(message := pipe.read(size)) < size:
        raise EOFError
    return message


def _load(module: str) -> None:
    importlib.import_module(module)


def serve() -> None:
    """The child's main loop. It ends with its parent, even in the middle of a call."""
    if sys.platform == "linux":  # The listener cannot act while a solver holds Python's lock.
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Solvers print, and on Windows a waiting read of standard input blocks the loading of a DLL.
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(_receive(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    replies.write(_READY)
    replies.flush()
    while True:
        _send(_reply(calls.get()), replies)


def _reply(request: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return pickle.dumps((guarded(lambda: function(*arguments)), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((None, error))


_idle: list[_Child] = []
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)  # They belong to the parent.
