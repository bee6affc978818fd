"""A batch job's folder, which is a stored format.

Everything is written in a scratch folder, then appears by one rename of a directory. That rename fails where the
target exists, so the first writer wins and nobody needs a lock.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from elsewise.core.errors import InputError, listing, suggestion
from elsewise.results.schema import ALREADY_MET, COLUMNS, FOUND, NOT_FOUND

FORMAT, FORMAT_VERSION = "elsewise-batch", 3
TABLES = ("counterfactuals", "rows", *COLUMNS)
_FORMAT_1_TABLES = ("counterfactuals", "summary", "changes", "status")
_EARLIER_TABLES = {1: _FORMAT_1_TABLES, 2: (*_FORMAT_1_TABLES, "details")}
OTHER_DETAILS = "others"  # a method may give any details, and parts must agree in their columns, so these are JSON
STATES = (FOUND, ALREADY_MET, NOT_FOUND)
_SCRATCH = ".elsewise-scratch"
_PARTS = "parts/" + "[0-9]" * 12


def local_path(path: object, what: str, cure: str) -> Path:
    """Absolute, since a worker has its own working directory."""
    if not isinstance(path, str | os.PathLike) or not str(path) or "://" in str(path):
        raise InputError(f"`{what}` must be a path on a mounted file system, not {str(path)[:80]!r}.", cure)
    return Path(path).expanduser().absolute()


def chunk_rows(manifest: Mapping[str, Any]) -> list[range]:
    """A source with no rows counts as having one. It gets an empty part, so that its tables can still be read."""
    rows, size = max(manifest["source"]["rows"], 1), manifest["chunk_size"]
    return [range(start, min(start + size, rows)) for start in range(0, rows, size)]


@dataclass(frozen=True)
class Folder:
    path: Path
    run: str = field(default_factory=lambda: uuid4().hex)

    @property
    def scratch(self) -> Path:
        return self.path / _SCRATCH / self.run

    def part(self, start: int) -> Path:
        return self.path / "parts" / f"{start:012d}"

    def manifest(self) -> dict[str, Any] | None:
        path = self.path / "job" / "manifest.json"
        if not os.path.exists(path):
            return None
        try:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            if manifest["format"] != FORMAT:
                raise ValueError("another format")
            newer = manifest["format_version"] > FORMAT_VERSION
            if not newer and not (chunk_rows(manifest) and manifest["identity"].keys()):
                raise ValueError("it is incomplete")
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not the manifest of a job ({error!r}).", "Choose another folder.") from error
        if newer:
            raise InputError(f"{self.path} was written in a later format than this release knows.", "Upgrade elsewise.")
        return manifest

    def stored(self) -> dict[str, Any]:
        """The manifest of a folder that must hold a job."""
        if (manifest := self.manifest()) is None:
            raise InputError(f"{self.path} holds no batch job.", "Give the `out` of ew.batch.explain.")
        return manifest

    def parts(self) -> dict[Path, dict[str, int]]:
        """The counts of each finished part, in the order of the rows."""
        return {part: counts for chunk in chunk_rows(self.stored()) for part, counts in self.progress(chunk)[0].items()}

    def tables(self) -> tuple[str, ...]:
        """Those that the job's format has."""
        return _EARLIER_TABLES.get(self.stored()["format_version"], TABLES)

    def files(self, table: str) -> list[str]:
        if table not in TABLES:
            raise InputError(f"A job has no table {table!r}.", suggestion(table, TABLES))
        if table not in self.tables():
            release = self.stored()["identity"].get("version")
            raise InputError(f"The job in {self.path} is from release {release}, which stored no {table}.")
        return [str(part / f"{table}.parquet") for part in self.parts()]

    def read(self, table: str) -> pd.DataFrame:
        if not (files := self.files(table)):
            raise InputError(f"The job in {self.path} has no finished part yet.", "Run it again.")
        frame = parquet.read_table(files, partitioning=None).to_pandas()
        return _unpacked(frame) if table == "details" else frame

    def counts(self, start: int) -> dict[str, int] | None:
        """What a part holds. None if it is not there, or has been damaged since it was written."""
        part = self.part(start)
        try:
            receipt = json.loads((part / "part.json").read_bytes())
            sizes = receipt["bytes"]
            whole = all(
                (part / f"{name}.parquet").stat().st_size == sizes[name] for name in {*_FORMAT_1_TABLES, *sizes}
            )
            return dict(receipt["counts"]) if whole else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def progress(self, chunk: range) -> tuple[dict[Path, dict[str, int]], range]:
        """A chunk's parts with their counts, and its rows that are still to do.

        A chunk is one part unless it was stopped. Each further part then begins where the last one ends.
        """
        parts = {}
        while chunk and (counts := self.counts(chunk.start)):
            parts[self.part(chunk.start)] = counts
            chunk = chunk[max(sum(counts.get(state, 0) for state in STATES), 1) :]
        return parts, chunk

    def is_finished(self) -> bool:
        manifest = self.manifest()
        return manifest is not None and not any(self.progress(chunk)[1] for chunk in chunk_rows(manifest))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuses a folder that holds something else, and provides this run's scratch folder."""
        with self._writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            # Listed first: another client's job has its manifest before it has anything else.
            others = sorted(set(os.listdir(self.path)) - {_SCRATCH})
            if others and self.manifest() is None:
                raise InputError(
                    f"{self.path} holds {listing(others, 3)}, and no job.", "Choose a new or empty folder."
                )
            self.scratch.mkdir(parents=True)
        try:
            yield
        finally:
            with suppress(OSError, InputError):
                for scratch in list(self.scratch.parent.iterdir()) if self.is_finished() else [self.scratch]:
                    self._discard(scratch)

    def clear(self) -> None:
        """Deletes the job. A new one needs the folder empty, so anything else in it is refused first."""
        ours = {self.path / name for name in (_SCRATCH, "job", "job/manifest.json", "parts")}
        ours |= set((self.path / _SCRATCH).rglob("*"))
        for part in self.path.glob(_PARTS):
            ours |= {part, part / "part.json", *(part / f"{name}.parquet" for name in TABLES)}
        if others := sorted(str(path.relative_to(self.path)) for path in set(self.path.rglob("*")) - ours):
            raise InputError(f"{self.path} holds {listing(others, 3)} beside the job.", "Move that out of it first.")
        with self._writing(self.path):
            shutil.rmtree(self.path / "parts", ignore_errors=True)  # first, so that no part outlasts its manifest
            shutil.rmtree(self.path)

    def begin(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """The manifest in force: this one, unless the folder already has one."""
        if self.manifest() is None:
            with self._publishing(self.path / "job") as staged:
                stamp = {"format": FORMAT, "format_version": FORMAT_VERSION}
                (staged / "manifest.json").write_text(json.dumps(stamp | dict(manifest), indent=2))
        if (stored := self.manifest()) is None:
            raise InputError(f"{self.path / 'job'} holds no manifest.", "Choose a new or empty folder.")
        return stored

    def missing(self, manifest: Mapping[str, Any]) -> list[range]:
        """The rows of each chunk that are still to do. A damaged part is cleared away, with the rest of its chunk."""
        # Listed first, since another client may publish a part at any moment.
        present = set(self.path.glob(_PARTS))
        progress = [self.progress(chunk) for chunk in chunk_rows(manifest)]
        for part in present.difference(*(parts for parts, _ in progress)):
            self._discard(part)
        return [rows for _, rows in progress if rows]

    def write_scratch(self, name: str, content: bytes) -> None:
        try:
            with self._staging(self.scratch) as staged:
                (staged / name).write_bytes(content)
                (staged / name).replace(self.scratch / name)
        except InputError:
            if not self.is_finished():  # or another client has finished the job, and cleared up
                raise

    def write_part(self, start: int, tables: Mapping[str, pa.Table], counts: Mapping[str, int]) -> None:
        with self._publishing(self.part(start)) as staged:
            for name in TABLES:
                parquet.write_table(tables[name], staged / f"{name}.parquet")
            sizes = {name: (staged / f"{name}.parquet").stat().st_size for name in TABLES}
            (staged / "part.json").write_text(json.dumps({"counts": counts, "bytes": sizes}))

    @contextmanager
    def _publishing(self, target: Path) -> Iterator[Path]:
        with self._staging(target) as staged:
            yield staged
            for path in staged.iterdir():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            target.parent.mkdir(exist_ok=True)
            try:
                staged.rename(target)
            except OSError:
                if not target.is_dir():  # or another writer was first
                    raise

    @contextmanager
    def _staging(self, target: Path) -> Iterator[Path]:
        if not os.path.isdir(self.scratch):
            raise InputError(
                f"A worker cannot see {self.scratch}. `out` must be on storage that the client and every worker "
                "reach by the same path, and must stay there while the job runs."
            )
        staged = self.scratch / uuid4().hex
        try:
            with self._writing(target):
                staged.mkdir()
                yield staged
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    @contextmanager
    def _writing(self, target: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot write {target}: {error.strerror or error}.",
                "Finished parts are kept: mend the cause, then run the job again.",
            ) from error

    def _discard(self, directory: Path) -> None:
        # Moved first, or a worker could publish a staged part from which files had just been deleted.
        trash = self.path / _SCRATCH / uuid4().hex
        with suppress(OSError):
            directory.rename(trash)
        shutil.rmtree(trash, ignore_errors=True)


def _unpacked(stored: pd.DataFrame) -> pd.DataFrame:
    """The details as a result has them: a column for each one that any answer gives."""
    entries: list[dict[str, Any]] = [json.loads(text) for text in stored[OTHER_DETAILS].fillna("{}")]
    optional = [name for name in COLUMNS["details"] if name in stored and name not in ("row", "rank")]
    details = stored.drop(columns=[OTHER_DETAILS, *(name for name in optional if stored[name].isna().all())])
    for name in dict.fromkeys(name for entry in entries for name in entry):
        typed = details.get(name, [None] * len(entries))
        details[name] = pd.Series([entry.get(name, value) for entry, value in zip(entries, typed, strict=True)])
    return details
