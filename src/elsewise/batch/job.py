"""What a batch job returns."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pyarrow import parquet

from elsewise.batch.folder import TABLES, Folder, chunk_starts, local_path
from elsewise.core.errors import InputError, suggestion
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND


@dataclass(frozen=True)
class Job:
    """A job's folder and its counts. `rows` counts the source; the other counts cover the finished parts."""

    folder: Path
    rows: int
    found: int
    already_met: int
    not_found: int
    counterfactuals: int

    @property
    def finished(self) -> bool:
        return self.found + self.already_met + self.not_found == self.rows

    def files(self, table: str) -> list[str]:
        """The Parquet files of "counterfactuals", "summary", "changes" or "status", in the order of the rows."""
        if table not in TABLES:
            raise InputError(f"A job has no table {table!r}.", suggestion(table, TABLES))
        return [str(part / f"{table}.parquet") for part in _parts(self.folder)[1]]

    def read(self, table: str) -> pd.DataFrame:
        """One whole table, in memory. For a larger one, give `files(table)` to Dask or pyarrow."""
        if not (files := self.files(table)):
            raise InputError(f"The job in {self.folder} has no finished part yet.", "Run it again.")
        return parquet.read_table(files, partitioning=None).to_pandas()


def load(folder: str | Path) -> Job:
    """Open the folder of a job, finished or not, that this or any earlier release wrote."""
    path = local_path(folder, "folder", "Give the `out` of a job.")
    rows, parts = _parts(path)
    total: Counter[str] = Counter()
    for counts in parts.values():
        total.update(counts)
    return Job(path, rows, total[FOUND], total[ALREADY_MET], total[NOT_FOUND], total["counterfactuals"])


def _parts(path: Path) -> tuple[int, dict[Path, dict[str, int]]]:
    """The number of rows in the source, and the counts of each finished part."""
    folder = Folder(path)
    if (manifest := folder.manifest()) is None:
        raise InputError(f"{path} holds no batch job.", "Give the `out` of ew.batch.explain.")
    parts = {folder.part(start): counts for start in chunk_starts(manifest) if (counts := folder.counts(start))}
    return manifest["source"]["rows"], parts
