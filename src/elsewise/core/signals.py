"""SIGTERM is handled as Ctrl-C is, so that one path keeps the work that is finished."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(KeyboardInterrupt):
    """The process received SIGTERM."""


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


def stop_kind(error: BaseException) -> str:
    """What `run["stopped"]` says of a run that `error` ended. Compiled code may wrap an interrupt in another error."""
    link: BaseException | None = error
    while link is not None and not isinstance(link, KeyboardInterrupt):
        link = link.__cause__
    return "error" if link is None else "terminate" if isinstance(link, Terminated) else "interrupt"


def _terminate(*_: object) -> None:
    raise Terminated
