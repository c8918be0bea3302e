"""Stopping work from outside: by Ctrl-C, or by a clock that acts like it."""

from __future__ import annotations

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interruptible() -> Iterator[None]:
    """Any error after Ctrl-C is Ctrl-C: a compiled module turns it into an ImportError."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed = threading.Event()

    def stop(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    handler = signal.signal(signal.SIGINT, stop)
    try:
        yield
    except Exception:
        if pressed.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, handler)


@contextmanager
def deadline(seconds: float | None, error: Exception) -> Iterator[None]:
    """Interrupt the block after `seconds`, and raise `error` in its place."""
    if seconds is None or seconds > threading.TIMEOUT_MAX:
        yield
        return
    late = threading.Event()

    def ring() -> None:
        late.set()
        _thread.interrupt_main()

    alarm = threading.Timer(seconds, ring)
    try:
        with interruptible():
            try:
                alarm.start()
                yield
            finally:
                alarm.cancel()
                alarm.join()
    except KeyboardInterrupt:
        if late.is_set():
            raise error from None
        raise
