"""Everything that is printed. Results go to stdout, the rest to stderr, and users' text is only ever text."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TextIO

_LONGEST_CELL = 200
_PIPE_WIDTH = 160
_HARMLESS = "\xa0\u202f\u3000\u200c\u200d"  # the spaces and joiners of ordinary writing
_PLAIN_SIGNS = {"→": "->", "↑": "(higher)", "↓": "(lower)", "≤": "<=", "≥": ">=", "≠": "!=", "±": "+/-", "×": "x"}
_PLAIN_SIGNS |= {"−": "-", "–": "-", "—": "-", "…": "...", "²": "^2", "’": "'", "\xa0": " ", "\u202f": " "}


def printable(text: object) -> str:
    """Control codes, line breaks and marks that turn the direction of writing are spelt out."""
    return "".join(
        letter if letter.isprintable() or letter in _HARMLESS else repr(letter)[1:-1] for letter in str(text)
    )


def _for_console(text: object, stream: TextIO) -> str:
    """Printable, and in the console's encoding. Signs that it lacks get a plain spelling, and letters an escape."""
    encoding = stream.encoding or "utf-8"
    lacking = {sign: plain for sign, plain in _PLAIN_SIGNS.items() if not sign.encode(encoding, "ignore")}
    return printable(text).translate(str.maketrans(lacking)).encode(encoding, "backslashreplace").decode(encoding)


def show(line: str = "") -> None:
    _write(_for_console(line, sys.stdout), sys.stdout)


def say(line: str) -> None:
    _write(_for_console(line, sys.stderr), sys.stderr)


def show_table(header: Sequence[str], lines: Iterable[Sequence[object]], right: Collection[str] = ()) -> None:
    """An empty line sets sections apart. The columns named in `right` are aligned right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        text = _for_console(value, sys.stdout)
        return Text(text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "...")

    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(cell(name), justify="right" if name in right else "left", overflow="fold")
    for line in lines:
        if line:
            table.add_row(*map(cell, line))
        else:
            table.add_section()
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as drawn:
        console.print(table)
    _write("\n".join(line.rstrip() for line in drawn.get().splitlines()) + "\n", sys.stdout)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:  # The reader has left, as `head` does, or the log's disk is full. The files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
