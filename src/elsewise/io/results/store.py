"""Storing a result as Parquet and JSON, and opening them again exactly. Opening never runs code."""

import json
from dataclasses import fields
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa

from elsewise.core.errors import InputError
from elsewise.core.version import VERSION
from elsewise.io.results import cells, parquet
from elsewise.io.writing import atomic_files
from elsewise.results.tables import ResultTables

FORMAT = 1
MANIFEST = "result.json"
_TABLES = {item.name: f"{item.name}.parquet" for item in fields(ResultTables) if item.name != "run"}


def save(result: ResultTables, folder: str | Path, *, overwrite: bool = False) -> None:
    with atomic_files(folder, [MANIFEST, *_TABLES.values()], overwrite=overwrite) as scratch:
        tables = {}
        for name, file in _TABLES.items():
            layout = parquet.write(getattr(result, name), scratch / file)
            tables[name] = {"sha256": sha256((scratch / file).read_bytes()).hexdigest()} | layout
        manifest = {"format": FORMAT, "version": VERSION, "run": cells.pack(result.run), "tables": tables}
        (scratch / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def load(folder: str | Path) -> ResultTables:
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"There is no stored result in {folder} (no {MANIFEST}).", "Give a folder that `save` wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{folder} is in format {manifest['format']}, and elsewise {VERSION} reads formats up to {FORMAT}.",
                "Upgrade elsewise to open it.",
            )
        tables = {name: _table(folder / file, manifest["tables"][name]) for name, file in _TABLES.items()}
        return ResultTables(**tables, run=cells.unpack(manifest["run"]))
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, pa.ArrowException) as error:
        raise InputError(
            f"The result in {folder} is damaged ({type(error).__name__}: {error}).", "Restore it, or save it again."
        ) from error


def _table(path: Path, layout: dict[str, Any]) -> Any:
    content = path.read_bytes()
    if sha256(content).hexdigest() != layout["sha256"]:
        raise ValueError(f"{path.name} is not the file that was saved")
    return parquet.read(content, layout)
