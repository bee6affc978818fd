"""What a batch job returns."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from elsewise.batch.folder import FORMAT_1_TABLES, TABLES, Folder, chunk_rows, local_path
from elsewise.batch.tables import unpacked_details
from elsewise.core.errors import InputError, suggestion
from elsewise.presentation.glossary import Glossary
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND


@dataclass(frozen=True)
class Job:
    """A batch job's folder and its counts. It comes from `ew.batch.explain` or `ew.batch.load`.

    Attributes
    ----------
    folder : Path
        Where the job is stored.
    rows : int
        How many rows the source has.
    found, already_met, not_found : int
        How many of the finished rows have each status.
    counterfactuals : int
        How many answers those rows have.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(100)})
    >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 50, output="label"), data)
    >>> job = ew.batch.explain(explainer, data[45:55], "job", target=True)
    >>> job.rows, job.counterfactuals, job.finished
    (10, 5, True)
    """

    folder: Path
    rows: int
    found: int
    already_met: int
    not_found: int
    counterfactuals: int

    @property
    def finished(self) -> bool:
        """Whether every row of the source has been explained."""
        return self.found + self.already_met + self.not_found == self.rows

    @property
    def glossary(self) -> Glossary | None:
        """The glossary of the explainer that began the job, if it had one."""
        stored = _manifest(self.folder).get("glossary")
        return None if stored is None else Glossary._from_json(stored)

    def files(self, table: str) -> list[str]:
        """List the Parquet files of one table, for Dask, pyarrow or any other reader.

        Parameters
        ----------
        table : str
            "counterfactuals", "summary", "changes", "status" or "details".

        Returns
        -------
        list of str
            The path of the table's file in each finished part, in the order of the rows.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 50, output="label"), data)
        >>> job = ew.batch.explain(explainer, data[45:55], "job", target=True)
        >>> len(pd.read_parquet(job.files("status")))
        10
        """
        if table not in TABLES:
            raise InputError(f"A job has no table {table!r}.", suggestion(table, TABLES))
        if table not in FORMAT_1_TABLES and _manifest(self.folder)["format_version"] == 1:
            raise InputError(f"The job in {self.folder} is from release 0.1, which stored no {table}.")
        return [str(part / f"{table}.parquet") for part in _parts(self.folder)]

    def read(self, table: str) -> pd.DataFrame:
        """Read one whole table into memory. For a larger one, use `files`.

        Parameters
        ----------
        table : str
            "counterfactuals", "summary", "changes", "status" or "details".

        Returns
        -------
        DataFrame
            The lines of the finished rows, with the columns of a `Result`. `row` is a position in the whole source.

        Examples
        --------
        >>> import elsewise as ew
        >>> import pandas as pd
        >>> data = pd.DataFrame({"income": range(100)})
        >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 50, output="label"), data)
        >>> job = ew.batch.explain(explainer, data[45:55], "job", target=True)
        >>> job.read("counterfactuals").head(2)
           row  rank  income
        0    0     1      50
        1    1     1      50
        """
        if not (files := self.files(table)):
            raise InputError(f"The job in {self.folder} has no finished part yet.", "Run it again.")
        frame = parquet.read_table(files, partitioning=None).to_pandas()
        return unpacked_details(frame) if table == "details" else frame


def load(folder: str | Path) -> Job:
    """Open the folder of a job, finished or not, that this or any earlier release wrote.

    Parameters
    ----------
    folder : str or Path
        The `out` of `ew.batch.explain`.

    Returns
    -------
    Job
        The job, with the counts of the rows that are finished by now.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(100)})
    >>> explainer = ew.Explainer(ew.Model(lambda rows: rows["income"] >= 50, output="label"), data)
    >>> job = ew.batch.explain(explainer, data[45:55], "job", target=True)
    >>> ew.batch.load("job").found
    5
    """
    path = local_path(folder, "folder", "Give the `out` of a job.")
    total: Counter[str] = Counter()
    for counts in _parts(path).values():
        total.update(counts)
    rows = _manifest(path)["source"]["rows"]
    return Job(path, rows, total[FOUND], total[ALREADY_MET], total[NOT_FOUND], total["counterfactuals"])


def _manifest(path: Path) -> dict[str, Any]:
    if (manifest := Folder(path).manifest()) is None:
        raise InputError(f"{path} holds no batch job.", "Give the `out` of ew.batch.explain.")
    return manifest


def _parts(path: Path) -> dict[Path, dict[str, int]]:
    """The counts of each finished part, in the order of the rows."""
    folder = Folder(path)
    return {part: counts for chunk in chunk_rows(_manifest(path)) for part, counts in folder.progress(chunk)[0].items()}
