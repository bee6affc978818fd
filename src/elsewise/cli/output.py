"""What the commands leave in --out: files that are whole, and a record that lists them and says what is missing."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.model_files.loading import save_model
from elsewise.cli.names import fold_header
from elsewise.cli.options import Options
from elsewise.cli.policy import trains
from elsewise.cli.preparation import Setup
from elsewise.cli.query_rows import QueryRows
from elsewise.core.errors import InputError, listing
from elsewise.core.text import joined
from elsewise.core.version import VERSION
from elsewise.core.writing import atomic_files, check_free, digest, files_in, unescape, write_text
from elsewise.results.record import plain

MODEL, REPORT = "model.skops", "report.html"
ANSWERS, EXACT = "counterfactuals.csv", "counterfactuals.parquet"
GROUPS, ACTIONS, ACTION_ANSWERS = "groups.csv", "actions.csv", "action_answers.csv"
REASONS, PROGRESS = "reasons.csv", "progress.csv"
LETTERS, LETTER_LIST = "letters", "letters.csv"
RUN, EVALUATION, COMPARISON, DEMO = "run.json", "evaluation.json", "comparison.json", "demo.json"
# Each command's record, with the files that the command always writes, and those that a flag adds.
FILES = {
    RUN: (ANSWERS, EXACT, "changes.csv", "summary.csv", "details.csv", "status.csv", REPORT),
    EVALUATION: ("metrics.csv", "scores.csv", "baseline.csv", "tests.csv"),
    COMPARISON: ("comparison.csv", "comparison.png"),
    DEMO: ("diabetes.csv", "limits.toml", "words.toml", MODEL),
}
_ON_REQUEST = {"--group": [GROUPS], "--actions": [ACTIONS, ACTION_ANSWERS], "--letters": [LETTER_LIST]}
_LEAST_FREE_BYTES = 2**19  # about what the smallest run writes
_READ = ("data", "rows", "counterfactuals", "model", "policy", "constraints", "glossary", "graph", "letter_template")


class Output:
    """One run's files in --out, which is locked. Making it refuses a folder that cannot take them, before any work.

    The record lists each file with its digest. Only a file that is still as a record lists it is ever replaced.
    """

    def __init__(self, options: Options, record_name: str, names: Iterable[str] | None = None) -> None:
        """`names` are the files to come. By default they are all that the command and its flags call for."""
        self.record: dict[str, Any] = {}  # as it is to be written
        self._options, self._record_name, self.names = options, record_name, list[str]()
        out = options.out
        listed = {name: _listed(out, name) for name in FILES}
        self._ours = {name for name in FILES if read_record(out / name)}
        self._ours |= {name for files in listed.values() for name in files if _is_as_listed(out / name, files[name])}
        self._earlier = listed[record_name]
        self._written = {name: known for name, known in self._earlier.items() if name in self._ours}
        if names is None:
            names = dict.fromkeys(_called_for(record_name, options.arguments(), trains(options)))
        self.expect(names)
        disk = shutil.disk_usage(out)
        if disk.total and disk.free < _LEAST_FREE_BYTES:  # Some network file systems report no sizes at all.
            raise InputError(f"The disk that holds {out} is full.", "Make room, or choose another --out.")

    def expect(self, names: Iterable[str]) -> None:
        """Adds to the files to come."""
        options = self._options
        self.names += names
        paths = [options.out / name for name in (*self.names, self._record_name, *self._stale)]
        for flag, path in _inputs(options).items():
            if any(own.exists() and own.samefile(path) for own in paths):
                raise InputError(f"The results would replace the {flag} file, {path}.", "Choose another --out.")
        check_free(options.out, [*self.names, self._record_name], self._ours, overwrite=options.overwrite)

    @property
    def _stale(self) -> list[str]:
        """A model stays until another is trained: it may be the one that --model names."""
        return [name for name in self._written if name != MODEL]

    @contextmanager
    def replacing(self, setup: Setup | None = None) -> Iterator[Path]:
        """As `adding`, but the files take the place of the earlier run's. The model is saved if it is new."""
        out, stale = self._options.out, self._stale
        terminal.say(f"Writing to {out}")
        with self.adding(stale) as scratch:
            yield scratch
            if setup is not None and setup.held_out:
                save_model(setup.trained, scratch / MODEL)
        if kept := [name for name in self._earlier if name not in self._written and (out / name).exists()]:
            warn(f"{listing(kept)} in {out} is from an earlier run, and stays because it was changed.", stacklevel=1)

    @contextmanager
    def adding(self, stale: Collection[str] = ()) -> Iterator[Path]:
        """A scratch folder. Its files move to --out once all are whole, with the record as it is by then."""
        out, gone = self._options.out, set(stale)
        gone |= {name for name in self._written if not (out / name).exists()}
        with atomic_files(out, self._record_name, stale) as scratch:
            yield scratch
            new = {name: digest(scratch / name) for name in files_in(scratch)}
            check_free(out, new, {*self._ours, *self._written}, overwrite=True)  # one may have appeared meanwhile
            written = {name: known for name, known in self._written.items() if name not in gone} | new
            files = {"missing": [name for name in self.names if name not in written], "written": written}
            write_text(json.dumps(self.record | files, indent=2) + "\n", scratch / self._record_name)
            self._written = written

    def show(self) -> None:
        """Says what was written, and what was not."""
        out = self._options.out
        record = read_record(out / self._record_name)
        if written := _top_level(name for name in self.names if name in record.get("written", ())):
            terminal.show(f"Wrote {joined([*written, self._record_name])} in {out}")
        if missing := _top_level(record.get("missing", ())):
            terminal.say(f"Not written, or not in full: {joined(missing)}. {self._record_name} lists what is missing.")


def _top_level(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys("".join(name.partition("/")[:2]) for name in names))


def _called_for(record_name: str, command: Collection[str], is_trained: bool) -> list[str]:
    extras = [name for flag, names in _ON_REQUEST.items() if flag in command for name in names]
    return [*FILES[record_name], *extras, *[MODEL] * is_trained]


def _listed(out: Path, record_name: str) -> dict[str, str | None]:
    """The files that a record says its run wrote, with their digests where it has them."""
    record = read_record(out / record_name)
    files: dict[str, str | None] = {}
    with suppress(OSError, ValueError, TypeError, LookupError):
        if "written" in record:
            files = dict(record["written"])
        elif record_name == DEMO:  # Up to release 0.2.0, the demo's files are the inputs that its run lists.
            run = read_record(out / RUN)
            files = {Path(file["path"]).name: file["sha256"] for file in run["files"].values() if "demo" in run}
        elif record:  # Those releases list no output, but it follows from the command.
            files = dict.fromkeys(_called_for(record_name, record["command"], "--model" not in record["command"]))
            if LETTER_LIST in files:
                letters = pd.read_csv(out / LETTER_LIST, dtype=str)["letter"].dropna()
                files |= dict.fromkeys(f"{LETTERS}/{unescape(name)}" for name in letters)
    return {name: known for name, known in files.items() if not Path(name).anchor and ".." not in Path(name).parts}


def _is_as_listed(path: Path, known: str | None) -> bool:
    return path.is_file() and known in (None, digest(path))


def read_record(path: Path) -> dict[str, Any]:
    """An earlier run's record; empty if there is none, or if the file is something else."""
    try:
        record = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    is_ours = {"version", "command"} <= set(record) and ("columns_read" in record or "written" in record)
    return record if is_ours else {}


def stated(setup: Setup) -> dict[str, Any]:
    """The start of a record that is not one result's."""
    asked = {"target": plain(setup.target), "constraints": plain(setup.constraints._stated())}
    return {"version": VERSION, "seed": setup.options.seed} | asked


def provenance(setup: Setup) -> dict[str, Any]:
    """What the command adds to the library's record."""
    files = {flag: {"path": str(path), "sha256": digest(path)} for flag, path in _inputs(setup.options).items()}
    read = {"files": files, "columns_read": [asdict(read) for read in setup.data.table.columns]}
    return {"command": setup.options.arguments()} | read | ({"held_out": setup.held_out} if setup.held_out else {})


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


def _inputs(options: Options) -> dict[str, Path]:
    given = {name: getattr(options, name) for name in _READ}
    return {name: Path(path) for name, path in given.items() if path and Path(path).is_file()}
