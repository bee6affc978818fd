"""What the commands leave in --out: tables whose lines name their rows, and the record of the run."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from hashlib import file_digest
from pathlib import Path
from typing import Any

import pandas as pd

from elsewise.cli import letters, terminal
from elsewise.cli.job import Job
from elsewise.cli.options import Options
from elsewise.cli.query_rows import QueryRows
from elsewise.core.errors import InputError
from elsewise.core.text import joined
from elsewise.core.version import VERSION
from elsewise.io.models.loading import save_model
from elsewise.io.names import fold_header
from elsewise.io.writing import atomic_files, check_free, nearest_existing, write_text
from elsewise.results.record import plain

MODEL, REPORT, RUN = "model.skops", "report.html", "run.json"
ANSWERS, EXACT = "counterfactuals.csv", "counterfactuals.parquet"
GROUPS, ACTIONS, ACTION_ANSWERS = "groups.csv", "actions.csv", "action_answers.csv"
_ALWAYS = (ANSWERS, EXACT, "changes.csv", "summary.csv", "details.csv", "status.csv", REPORT, RUN)
_ON_REQUEST = {"--group": [GROUPS], "--actions": [ACTIONS, ACTION_ANSWERS], "--letters": [letters.INDEX]}
_LEAST_FREE_BYTES = 2**19  # about what the smallest run writes
_READ = ("data", "rows", "counterfactuals", "model", "constraints", "glossary", "graph")


def explained_files(options: Options) -> list[str]:
    """What `explain` writes, and what an earlier run wrote on request. A groups.csv of the user's own is neither."""
    earlier = read_record(options.out / RUN)
    # Release 0.1.0 had --group, and wrote no file for it.
    flags = [*options.arguments(), *(() if earlier.get("version") == "0.1.0" else earlier.get("command", ()))]
    return [*_ALWAYS, *(name for flag, names in _ON_REQUEST.items() if flag in flags for name in names)]


def check_out(options: Options, names: Iterable[str]) -> None:
    names = _with_model(options, names)
    for flag, path in _inputs(options).items():
        if any((options.out / name).exists() and (options.out / name).samefile(path) for name in names):
            raise InputError(f"The results would replace the {flag} file, {path}.", "Choose another --out.")
    check_free(options.out, names, overwrite=options.overwrite)
    disk = shutil.disk_usage(nearest_existing(options.out))
    if disk.total and disk.free < _LEAST_FREE_BYTES:  # Some network file systems report no sizes at all.
        raise InputError(f"The disk that holds {options.out} is full.", "Make room, or choose another --out.")


@contextmanager
def writing(job: Job, names: Iterable[str]) -> Iterator[Path]:
    """A scratch folder. Its files, and the model if it was trained, move to --out once all are whole."""
    options, names = job.options, _with_model(job.options, names)
    terminal.say(f"Writing to {options.out}")
    with atomic_files(options.out, names, overwrite=options.overwrite) as scratch:
        yield scratch
        if MODEL in names:
            save_model(job.model, scratch / MODEL)


def show_written(options: Options, names: Iterable[str]) -> None:
    written = [name for name in _with_model(options, names) if (options.out / name).exists()]
    if written:
        terminal.show(f"Wrote {joined(written + [f'{letters.FOLDER}/'] * (letters.INDEX in written))} in {options.out}")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def stated(job: Job) -> dict[str, Any]:
    """The start of a record that is not one result's."""
    asked = {"target": plain(job.target), "constraints": plain(job.constraints._stated())}
    return {"version": VERSION, "seed": job.options.seed} | asked


def provenance(job: Job) -> dict[str, Any]:
    """What the command adds to the library's record."""
    files = {flag: {"path": str(path), "sha256": digest(path)} for flag, path in _inputs(job.options).items()}
    return {"command": job.options.arguments(), "files": files} | ({"held_out": job.held_out} if job.held_out else {})


def write_record(record: dict[str, Any], job: Job, path: Path) -> None:
    columns = {"columns_read": [asdict(read) for read in job.data.table.columns]}
    write_text(json.dumps(record | columns, indent=2) + "\n", path)


def read_record(path: Path) -> dict[str, Any]:
    """An earlier run's record; empty if there is none, or if the file is something else."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def own_name(name: str, taken: Collection[str]) -> str:
    """The name of one of our columns, which gives way to the user's."""
    return own_name(f"_{name}", taken) if name in map(fold_header, taken) else name


def keyed(table: pd.DataFrame, asked: QueryRows, taken: Collection[str]) -> pd.DataFrame:
    """One of a result's tables, led by the ID, with `row` counted in the file that the rows came from."""
    rows = asked.frame.iloc[table["row"].to_numpy()]
    table = table.assign(row=rows.index).reset_index(drop=True)
    ids = [] if asked.id is None else [asked.id]
    names = {name: own_name(name, [*ids, *taken] if name in ("row", "rank", "action") else ids) for name in table}
    return pd.concat([rows[ids].reset_index(drop=True), table.rename(columns=names)], axis=1)


def _with_model(options: Options, names: Iterable[str]) -> list[str]:
    """A model that this run does not train is not its to replace: it may be the one that --model names."""
    return [*names, *([] if options.model else [MODEL])]


def _inputs(options: Options) -> dict[str, Path]:
    given = {name: getattr(options, name) for name in _READ}
    return {name: Path(path) for name, path in given.items() if path and Path(path).is_file()}
