"""The rows to explain: those of --rows, or those of DATA that miss the target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.inputs import id_column
from elsewise.cli.job import Job
from elsewise.cli.options import DEFAULT_LIMIT
from elsewise.core.arrays import blocks
from elsewise.core.text import counted

_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class QueryRows:
    """`frame` has every column of the file, and each row's position there as its index."""

    frame: pd.DataFrame
    id: str | None

    @property
    def named(self) -> pd.DataFrame:
        """The rows under their IDs, which is how the report and the terminal then name them."""
        return self.frame if self.id is None else self.frame.set_index(self.frame[self.id].fillna(""))


def query_rows(job: Job) -> QueryRows:
    options = job.options
    if job.rows is None:
        return QueryRows(_missing_the_target(job, options.limit or DEFAULT_LIMIT), job.data.id)
    return QueryRows(job.rows.iloc[: options.limit], id_column(options, job.rows))


def _missing_the_target(job: Job, limit: int) -> pd.DataFrame:
    reference, missing = job.reference, np.zeros(0, np.intp)
    taken = np.sort(reference.shuffled)
    if refused := len(reference.codes) - len(taken):
        terminal.show(f"Passing over {counted(refused, 'row')} with blanks, which the model cannot take.")
    for block in blocks(len(taken), _ROWS_AT_ONCE):
        missing = np.append(missing, taken[block][~reference.goal(job.target, reference.codes[taken[block]]).met])
        if len(missing) > limit:
            which = "of the data" if job.target is None else "missing the target"
            terminal.show(f"Taking the first {counted(limit, 'row')} {which}. --limit takes another number.")
            break
    if not len(missing):
        terminal.show("Every row of the data already meets the target.")
    return job.data.frame.iloc[missing[:limit]]
