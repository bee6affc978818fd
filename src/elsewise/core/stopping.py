"""For callers that store a result: hold a signal back until it is on disk, and then end as the run did."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from elsewise.core.errors import ModelError
from elsewise.core.signals import Terminated


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect after the block."""
    caught: list[int] = []
    # Only the main thread receives signals, or may set their handlers.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])


def raise_if_stopped(stopped: str | None, error: str | None = None) -> None:
    """Takes `run["stopped"]` and `run["error"]`. A time limit was asked for, so it raises nothing."""
    if stopped == "error":
        raise ModelError(error or "")
    if stopped in ("interrupt", "terminate"):
        raise Terminated if stopped == "terminate" else KeyboardInterrupt
