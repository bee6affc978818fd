"""What a batch job returns."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from elsewise.presentation.glossary import Glossary
from elsewise.results.job_folder import Folder, local_path
from elsewise.results.schema import ALREADY_MET, FOUND, NOT_FOUND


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
        stored = Folder(self.folder).stored().get("glossary")
        return None if stored is None else Glossary._from_json(stored)

    def files(self, table: str) -> list[str]:
        """List the Parquet files of one table, for Dask, pyarrow or any other reader.

        Parameters
        ----------
        table : str
            "counterfactuals", "summary", "changes", "status", "details", "reasons", "rows" or "outcomes".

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
        return Folder(self.folder).files(table)

    def read(self, table: str) -> pd.DataFrame:
        """Read one whole table into memory. For a larger one, use `files`.

        Parameters
        ----------
        table : str
            "counterfactuals", "summary", "changes", "status", "details", "reasons", "rows" or "outcomes".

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
        return Folder(self.folder).read(table)

    def __fspath__(self) -> str:
        return str(self.folder)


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
    for counts in Folder(path).parts().values():
        total.update(counts)
    rows = Folder(path).stored()["source"]["rows"]
    return Job(path, rows, total[FOUND], total[ALREADY_MET], total[NOT_FOUND], total["counterfactuals"])
