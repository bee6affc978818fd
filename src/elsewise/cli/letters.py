"""`--letters`: one page for each asked row, in a file that is named after the row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from elsewise.core.errors import InputError
from elsewise.io.writing import unescape

FOLDER, INDEX, FILE_COLUMN = "letters", "letters.csv", "letter"
_LONGEST_NAME = 50  # characters, of up to four bytes each, where file systems allow 255 bytes
_UNSAFE = re.compile(r"[^\w.-]|^[.-]")
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def file_names(labels: Sequence[str], rows: Sequence[int]) -> list[str]:
    """A name that is just the label belongs to that row alone. Any other ends in `~` and the row's position."""
    stems = [_UNSAFE.sub("_", label)[:_LONGEST_NAME] for label in labels]
    stems = [f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem for stem in stems]
    # Some file systems ignore letter case, and how an accent is encoded.
    folded = [unicodedata.normalize("NFKC", stem).casefold() for stem in stems]
    uses = Counter(folded)
    return [
        f"{stem}.html" if stem and stem == label and uses[key] == 1 else f"{stem or 'row'}~{row}.html"
        for label, stem, key, row in zip(labels, stems, folded, rows, strict=True)
    ]


def check_folder(out: Path, *, overwrite: bool) -> None:
    folder = out / FOLDER
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Move it, or choose another --out.")
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise InputError(f"{folder} already holds files.", "Choose another --out, or add --overwrite.")


def earlier_letters(out: Path) -> list[Path]:
    """Those of an earlier run, by its own list. Whatever else is in the folder is the user's."""
    with suppress(OSError, ValueError):
        names = pd.read_csv(out / INDEX, dtype=str).iloc[:, -1].dropna()
        return [out / FOLDER / Path(unescape(name)).name for name in names if name.endswith(".html")]
    return []
