"""How large a file may be, checked before the work that would be slow."""

from pathlib import Path
from zipfile import ZipFile

from elsewise.core.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 10_000
MAX_SHEET_CELLS = 100_000_000
MAX_PARQUET_CELLS = 2_000_000_000


def check_file(path: Path) -> None:
    if path.is_dir():
        raise InputError("This is a folder.", "Give a file.")
    if not path.exists():
        raise InputError("There is no such file.", "Check the path.")
    check_bytes(path.stat().st_size)


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The content is larger than the limit of {MAX_BYTES:,} bytes.", "Use a smaller file.")


def check_archive(archive: ZipFile) -> None:
    check_bytes(sum(member.file_size for member in archive.infolist()))


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"There are {count:,} columns; the limit is {MAX_COLUMNS:,}.", "Keep those that the model uses."
        )


def check_cells(rows: int, columns: int, most: int) -> None:
    check_columns(columns)
    if rows * columns > most:
        raise InputError(f"{rows:,} rows of {columns:,} columns exceed the limit of {most:,} cells.", "Use a sample.")
