"""Ctrl-C and SIGTERM: the work that is finished is kept, and then the program ends as it was told to."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from elsewise.core.errors import ModelError, chain

_Kept = TypeVar("_Kept")


class Terminated(SystemExit):
    """The process received SIGTERM. `result` is what the call had finished, or None."""

    def __init__(self, result: Any = None) -> None:
        super().__init__(128 + signal.SIGTERM)  # the exit status that a shell reports for the signal
        self.result = result


SIGNALLED = (KeyboardInterrupt, Terminated)


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """Raises `Terminated` on SIGTERM. A program that handles or ignores the signal itself is left alone."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _terminate(*_: object) -> None:
    raise Terminated


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect after the block."""
    caught: list[int] = []
    # Only the main thread receives signals, or may set their handlers. One that C code set cannot be put back.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in numbers
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(signal.SIGTERM if signal.SIGTERM in caught else signal.SIGINT)


def even_if_terminated(call: Callable[..., _Kept], *arguments: Any, **named: Any) -> _Kept:
    """What `call` returns, or had finished at SIGTERM. The caller stores it, and must then end as the run did."""
    try:
        return call(*arguments, **named)
    except Terminated as stop:
        if stop.result is None:
            raise
        return cast(_Kept, stop.result)


def stop_kind(error: BaseException) -> str:
    """What `run["stopped"]` says of a run that `error` ended. Compiled code may wrap a signal in another error."""
    link = next((link for link in chain(error) if isinstance(link, SIGNALLED)), None)
    return "error" if link is None else "terminate" if isinstance(link, Terminated) else "interrupt"


def raise_if_stopped(stopped: str | None, error: str | None = None) -> None:
    """Takes `run["stopped"]` and `run["error"]`. A time limit was asked for, so it raises nothing."""
    if stopped == "error":
        raise ModelError(error or "")
    if stopped in ("interrupt", "terminate"):
        raise Terminated if stopped == "terminate" else KeyboardInterrupt
