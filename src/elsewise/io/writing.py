"""Writing files whole or not at all, and CSV text that a spreadsheet will not run."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from elsewise.core.errors import InputError, listing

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


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`: a rename is atomic only within one file system."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror or error}.", "Choose another place.") from error


def _publish(staged: Path, path: Path) -> None:
    with staged.open("rb+") as file:
        os.fsync(file.fileno())
    staged.replace(path)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """A temporary path of the same name, which replaces `path` if the block ends without an error."""
    path = Path(path)
    with _staging(path.parent) as scratch:
        yield scratch / path.name
        _publish(scratch / path.name, path)


def nearest_existing(path: Path) -> Path:
    """The path itself, or else the closest folder above it that exists."""
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def check_free(folder: str | Path, names: Iterable[str], *, overwrite: bool = False) -> None:
    """Refuse now, before a long job, if these files could not be written into `folder`. Creates nothing."""
    folder = Path(folder)
    nearest = nearest_existing(folder)
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder.", "Choose another place for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {nearest}.", "Choose another folder.")
    taken = [name for name in names if os.path.lexists(folder / name)]
    if folders := [name for name in taken if (folder / name).is_dir()]:
        raise InputError(f"{folder} holds a folder named {listing(folders)}.", "Move it, or choose another place.")
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(taken)}.",
            "Choose another folder, or replace them with --overwrite (overwrite=True in Python).",
        )


@contextmanager
def atomic_files(folder: str | Path, names: Iterable[str], *, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once the block has ended without an error.

    `names` are all the files that such a result can have. With `overwrite`, those that the block does not write are
    removed, so that two runs never mix. Other files in `folder` stay.
    """
    folder, names = Path(folder), list(names)
    check_free(folder, names, overwrite=overwrite)
    with _staging(folder) as scratch:
        yield scratch
        written = sorted(path.name for path in scratch.iterdir())
        check_free(folder, {*names, *written}, overwrite=overwrite)  # Another run may have finished meanwhile.
        for name in written:
            _publish(scratch / name, folder / name)
        for name in set(names) - set(written):
            (folder / name).unlink(missing_ok=True)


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
