"""The rows to explain: those of --rows, or those of DATA that miss the target."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from elsewise.cli import terminal
from elsewise.cli.inputs import id_column
from elsewise.cli.options import DEFAULT_LIMIT
from elsewise.cli.preparation import Setup
from elsewise.core.arrays import Array, blocks
from elsewise.core.text import counted

_ROWS_AT_ONCE = 5_000
_SECONDS_TO_COUNT = 10  # the most that the model may take merely to say how many rows --limit leaves out


@dataclass(frozen=True)
class QueryRows:
    """`frame` has every column of the file, and each row's position there as its index."""

    frame: pd.DataFrame
    id: str | None
    labels: pd.Index  # what a reader finds each row by: its ID, or else its line in a spreadsheet
    record: dict[str, Any] = field(default_factory=dict)  # what the report says of how the rows were chosen

    @property
    def named(self) -> pd.DataFrame:
        """The rows under their labels, which is how the report and the terminal then name them."""
        return self.frame.set_axis(self.labels)


def query_rows(setup: Setup) -> QueryRows:
    if setup.rows is None:
        return _taken(setup, *_missing_the_target(setup, setup.options.limit or DEFAULT_LIMIT))
    count = len(setup.rows.frame)
    taken = np.arange(count)[: setup.options.limit]
    return _taken(setup, taken, {"unasked": count - len(taken)})


def all_rows(setup: Setup) -> QueryRows:
    """Every row of --rows, or else of DATA."""
    return _taken(setup, np.arange(len((setup.rows or setup.data.table).frame)), {})


def _taken(setup: Setup, positions: Array, left_out: dict[str, int]) -> QueryRows:
    table, path = setup.rows or setup.data.table, setup.options.rows or setup.options.data
    frame, identifier = table.frame.iloc[positions], id_column(setup.options, table.frame)
    record: dict[str, Any] = {"left_out": {why: count for why, count in left_out.items() if count}}
    if identifier is not None:
        labels = pd.Index(frame[identifier].astype(object).fillna(""), name=identifier)
    elif table.sheet_rows is None:
        labels = pd.Index(positions + 1, name="record")
    else:
        labels, record["lines_of"] = pd.Index(table.sheet_rows[positions], name="line"), path.name
    return QueryRows(frame, identifier, labels, record)


def _missing_the_target(setup: Setup, limit: int) -> tuple[Array, dict[str, int]]:
    """The first such rows, and how many others are left out for each reason."""
    reference, missing = setup.reference, np.zeros(0, np.intp)
    usable, asked = np.sort(reference.shuffled), 0
    if refused := len(reference.codes) - len(usable):
        terminal.show(f"Passing over {counted(refused, 'row')} that the model cannot score, such as those with blanks.")
    is_slow = reference.seconds_per_evaluation * len(usable) > _SECONDS_TO_COUNT
    for block in blocks(len(usable), _ROWS_AT_ONCE):
        rows = usable[block]
        missing, asked = (
            np.append(missing, rows[~reference.goal(setup.target, reference.codes[rows]).met]),
            asked + len(rows),
        )
        if is_slow and len(missing) > limit:
            break
    if len(missing) > limit:
        which = "rows of the data" if setup.target is None else "rows that miss the target"
        count = f"{len(missing):,}{' or more' * (asked < len(usable))}"
        terminal.show(f"Taking the first {limit:,} of {count} {which}. --limit takes another number.")
    elif not len(missing):
        terminal.show("Every row of the data already meets the target.")
    return missing[:limit], {"missing": len(missing[limit:]), "unasked": len(usable) - asked, "blank": refused}
