"""The command as a process: its signals, its exit status and its temporary files."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import typer

from elsewise.core.signals import interrupted_by_sigterm, stop_kind

FAILED, BAD_INPUT = 1, 2
# By `run["stopped"]`. A signal gives 128 plus its number, as in a shell. The time limit was asked for, so it gives 0.
STOPPED = {"error": 3, "interrupt": 130, "terminate": 143}


@contextmanager
def running(out: Path | None) -> Iterator[None]:
    """Surrounds every command. `out` is its folder for results, which no other run may use meanwhile."""
    from elsewise.core.writing import locked

    # Without a home folder matplotlib caches in a private temporary one, and its advice on that is no news to users.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        with interrupted_by_sigterm(), nullcontext() if out is None else locked(out):
            _ensure_temporary_folder(out)
            yield
    except BaseException as error:
        if (kind := stop_kind(error)) != "error":
            exit_if_stopped(kind)
        raise


def _ensure_temporary_folder(out: Path | None) -> None:
    """In a read-only container, or with the system's disk full, the results' folder may be the only place to write."""
    try:
        tempfile.gettempdir()
    except OSError:
        if out is not None:
            tempfile.tempdir = os.environ["TMPDIR"] = str(out.absolute())


def exit_if_stopped(stopped: str | None) -> None:
    if stopped in STOPPED:
        raise typer.Exit(STOPPED[stopped])
