"""Storing a result as Parquet and JSON, and opening them again exactly. Opening never runs code."""

import json
from dataclasses import fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa

from elsewise.core.errors import InputError
from elsewise.core.version import VERSION
from elsewise.core.writing import atomic_files, check_free, digest, locked
from elsewise.results import cells, parquet
from elsewise.results.tables import ResultTables

FORMAT = 2
MANIFEST = "result.json"
_TABLES = {item.name: f"{item.name}.parquet" for item in fields(ResultTables) if item.name != "run"}
FILES = (MANIFEST, *_TABLES.values())
# The command's folder has a counterfactuals.parquet with more columns, so it holds the stored result in a subfolder.
SUBFOLDER = "result"
_SECONDS_TO_WAIT = 60  # for another save into the same folder


def save(result: ResultTables, folder: str | Path, *, overwrite: bool = False) -> None:
    folder = Path(folder)
    with locked(folder, _SECONDS_TO_WAIT):
        check_free(folder, FILES, FILES if _holds_a_result(folder) else (), overwrite=overwrite)
        with atomic_files(folder, MANIFEST) as scratch:
            write(result, scratch)
        for name, file in _TABLES.items():
            if getattr(result, name) is None:  # the result that was replaced may have had it
                (folder / file).unlink(missing_ok=True)


def write(result: ResultTables, scratch: Path) -> None:
    """The files themselves, in a folder that nobody else sees yet."""
    scratch.mkdir(exist_ok=True)
    tables = {}
    for name, file in _TABLES.items():
        if (table := getattr(result, name)) is not None:
            layout = parquet.write(table, scratch / file)
            tables[name] = {"sha256": digest(scratch / file)} | layout
    manifest = {"format": FORMAT, "version": VERSION, "run": cells.pack(result.run), "tables": tables}
    (scratch / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def _holds_a_result(folder: Path) -> bool:
    try:
        return {"format", "version", "run", "tables"} <= set(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        return False


def load(folder: str | Path) -> ResultTables:
    folder = Path(folder)
    if (folder / SUBFOLDER / MANIFEST).is_file() and not _holds_a_result(folder):
        folder /= SUBFOLDER
    if not (folder / MANIFEST).is_file():
        _refuse_the_commands(folder)
        raise InputError(
            f"There is no stored result in {folder} (no {MANIFEST}).",
            "Give a folder that `save` or `elsewise explain` wrote. ew.batch.load opens that of a batch job.",
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{folder} is in format {manifest['format']}, and elsewise {VERSION} reads formats up to {FORMAT}.",
                "Upgrade elsewise to open it.",
            )
        tables = {name: _table(folder / _TABLES[name], layout) for name, layout in manifest["tables"].items()}
        stored = ResultTables(**tables, run=cells.unpack(manifest["run"]))
        return _from_format_1(stored) if manifest["format"] == 1 else stored
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError, pa.ArrowException) as error:
        raise InputError(
            f"The result in {folder} is damaged ({type(error).__name__}: {error}).", "Restore it, or save it again."
        ) from error


def _refuse_the_commands(folder: Path) -> None:
    """Says why a folder that the command did write holds no stored result."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
        version, _ = record["version"], record["command"]
    except (OSError, ValueError, TypeError, LookupError, RecursionError):
        return
    if "written" not in record:
        cause = f"The command of elsewise {version} wrote {folder}, and that release stored no result to open."
    else:
        cause = f"The command wrote {folder}, but its subfolder {SUBFOLDER!r} is missing or incomplete."
    raise InputError(cause, "Its CSV files still open. To follow the advice up or load it, explain the rows again.")


def _from_format_1(stored: ResultTables) -> ResultTables:
    """It held each row's decision as the phrase for its class."""
    classes = stored.run["model"]["classes"] or ()
    labels = {f"'{label}'" if isinstance(label, str) else f"class {label}": label for label in classes}
    decisions = cells.as_series([labels.get(phrase) for phrase in stored.outcomes["decision"]], object)
    return replace(stored, outcomes=stored.outcomes.assign(decision=decisions.set_axis(stored.outcomes.index)))


def _table(path: Path, layout: dict[str, Any]) -> Any:
    content = path.read_bytes()
    if sha256(content).hexdigest() != layout["sha256"]:
        raise ValueError(f"{path.name} is not the file that was saved")
    return parquet.read(content, layout)
