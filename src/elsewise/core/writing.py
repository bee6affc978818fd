"""Writing files whole or not at all, and CSV text that a spreadsheet will not run."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from filelock import FileLock, Timeout

from elsewise.core.errors import InputError, listing
from elsewise.core.signals import signals_deferred

_LOCK, _SCRATCH = ".elsewise-lock", ".elsewise-writing"

# A spreadsheet set to another separator ignores our quotes, and starts a new cell after each of these characters.
_CELL_START = r"(^|[;\t\r\n])"
# Apostrophes count, so that escaping can be undone.
_FORMULA = r"""(?:['"]|[^\S\t\r\n])*[=+\-@＝＋－＠]"""
_TO_ESCAPE = re.compile(rf"{_CELL_START}(?={_FORMULA})")
_ESCAPED = re.compile(rf"{_CELL_START}'(?={_FORMULA})")
# Signs round plain words or one number, as in "+10 yrs", hold no operator, call or cell, so there is nothing to run.
_INERT = re.compile(r" *[+\-@]+[\w .,%]*[+\-]*|[+-][0-9]+\.?[0-9]*[eE][+-][0-9]+|\+/-")
_CELL_REFERENCE = re.compile(r"\b(?:[A-Za-z]{1,3}[0-9]+|[Rr][0-9]*[Cc][0-9]*)\b")


def escape(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet could run as a formula."""
    if not isinstance(value, str) or (_INERT.fullmatch(value) and not _CELL_REFERENCE.search(value)):
        return value
    return _TO_ESCAPE.sub(r"\1'", value)


def unescape(text: str) -> str:
    return _ESCAPED.sub(r"\1", text)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = Path(*takewhile(lambda part: part != _SCRATCH, folder.parts))
        raise InputError(f"Cannot write in {place}: {error.strerror or error}.", "Choose another place.") from error


def _flush(path: Path) -> None:
    """Some file systems report a full disk only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary path of the same name, which replaces `path` if the block ends without an error."""
    path = Path(path)
    with _writing_in(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the file, since a rename is atomic only within one file system.
        with TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
            yield (staged := Path(scratch, path.name))
            _flush(staged)
            staged.replace(path)


@contextmanager
def locked(folder: Path, seconds: float = 0) -> Iterator[None]:
    """Keeps other runs out of `folder`, after waiting that long for one. A new folder that stays empty is removed."""
    new = list(takewhile(lambda place: not os.path.lexists(place), (folder, *folder.absolute().parents)))
    nearest = folder.absolute().parents[len(new) - 1] if new else folder
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder.", "Choose another place for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {nearest}.", "Choose another folder.")
    lock = FileLock(folder / _LOCK)
    with _writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(seconds)
        except Timeout:
            raise InputError(f"Another run is writing in {folder}.", "Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it.
            (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for place in new:
                place.rmdir()


def check_free(folder: Path, names: Iterable[str], ours: Collection[str], *, overwrite: bool) -> None:
    """Refuses if a file is in the way of one of `names`. With `overwrite`, those that are `ours` are not."""
    names = list(names)
    for parent in {(folder / name).parent for name in names}:
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is not a folder.", "Move it, or choose another place.")
    taken = [name for name in names if os.path.lexists(folder / name)]
    if folders := [name for name in taken if (folder / name).is_dir()]:
        raise InputError(f"{folder} holds a folder named {listing(folders)}.", "Move it, or choose another place.")
    if foreign := [name for name in taken if name not in ours]:
        raise InputError(
            f"{folder} already holds {listing(foreign)}, which elsewise did not write or someone has changed.",
            "Not even --overwrite (overwrite=True in Python) replaces that. Move it, or choose another folder.",
        )
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(taken)}.",
            "Choose another folder, or replace them with --overwrite (overwrite=True in Python).",
        )


@contextmanager
def atomic_files(folder: Path, record: str, stale: Iterable[str] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder`, which is `locked`, if the block ends without an error.

    The `stale` files go first, so that two runs never mix. The file named `record` moves before the others, which it
    lists, so that even a run that is killed then leaves word of what is missing.
    """
    scratch = folder / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    try:
        with _writing_in(folder):
            scratch.mkdir()
            yield scratch
            with signals_deferred():
                names = sorted(files_in(scratch), key=lambda name: name != record)
                for name in names:
                    _flush(scratch / name)
                    (folder / name).parent.mkdir(exist_ok=True)
                for name in stale:
                    (folder / name).unlink(missing_ok=True)
                for name in names:
                    (scratch / name).replace(folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def files_in(folder: Path) -> list[str]:
    """Their paths from `folder`, at any depth."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write_text(text: str, path: str | Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `frame` without its index, at full precision, with no text that a spreadsheet would run."""
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for position, column in safe.items():
        if column.dtype.kind in "OU":
            safe[position] = pd.Series([escape(value) for value in column], index=column.index, dtype=object)
    header = [str(escape(str(name))) for name in frame.columns]
    # With CRLF as the line end, the csv module quotes text that holds either character.
    text = safe.to_csv(index=False, header=header, lineterminator="\r\n")
    # Excel shows accents only after a byte-order mark, which plain ASCII can spare other readers.
    write_text(text if text.isascii() else "\ufeff" + text, path)
