"""The advice that a follow-up starts from, and which of its people are back."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from elsewise.core import causes
from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError, listing
from elsewise.data.frames import rows_to_pandas, to_pandas
from elsewise.data.schema import Schema
from elsewise.methods.problem import Problem
from elsewise.results import storage
from elsewise.results.job_folder import Folder
from elsewise.results.record import Run, plain
from elsewise.results.tables import ResultTables

JOB_IN_OUT = "batch"  # where the command puts a job
POSITIONS = (None, "line", "record")  # an index of numbers under such a name may only count the rows
_MOST_COMPARED = 64  # rows, each with every earlier one
_CHANCE = 1e-3  # that one of them is so like a stranger


@dataclass(frozen=True)
class Earlier:
    """`people` has a line under each one's label, with the columns of a result's `status` and `outcomes`.

    `rows` and `first_rows` are under their positions in it. A job of release 0.1 or 0.2 has only those with an answer.
    `answers` runs line for line with `details`.
    """

    run: Run
    people: pd.DataFrame
    rows: pd.DataFrame
    first_rows: pd.DataFrame
    answers: pd.DataFrame
    details: pd.DataFrame

    def check_columns(self, schema: Schema) -> None:
        then, now = list(map(str, self.run["data"]["columns"])), list(map(str, plain(list(schema.names))))
        gone, new = [name for name in then if name not in now], [name for name in now if name not in then]
        if gone or new:
            said = [f"{words} {listing(names)}" for words, names in (("lacks", gone), ("adds", new)) if names]
            raise InputError(
                f"The columns have changed since the earlier advice: the data {' and '.join(said)}.",
                "Give the explainer the earlier columns, or begin again with `explain`.",
            )

    def returning(self, rows: Any) -> tuple[pd.DataFrame, Array]:
        """Today's rows, and each one's position among the people."""
        labels = self.people.index
        if rows is None:
            if len(self.rows) < len(labels):
                raise InputError("The earlier job did not store the rows that have no answer.", "Give `rows`.")
            frame, positions = self.rows.set_axis(labels), np.arange(len(labels))
        else:
            frame = rows_to_pandas(rows, "rows")
            has_labels = isinstance(rows, pd.DataFrame) or (isinstance(rows, pd.Series) and rows.name is not None)
            if not has_labels and not labels.equals(frame.index):
                raise InputError(
                    f"`rows` has no index, so it cannot say which of the {len(labels):,} earlier people it holds.",
                    "Give a pandas frame whose index holds their labels, as in `earlier.status.index`.",
                )
            positions = _positions(labels, frame.index)
        if "follow_up" in self.people and (self.people["cause"].to_numpy()[positions] == causes.STOPPED).any():
            raise InputError(
                "The earlier follow-up was stopped before it reached some of these people, so it lacks their advice.",
                "Follow up the result that it started from.",
            )
        return frame, positions

    def of(self, positions: Array) -> "Earlier":
        """The advice of the people at these positions, who are numbered from 0 in that order."""
        places = pd.Index(positions)
        stored, owner = (places.get_indexer(pd.Index(rows)) for rows in (self.rows.index, self.details["row"]))
        rows = self.rows[stored >= 0].set_axis(stored[stored >= 0])
        first_rows = rows if self.first_rows is self.rows else self.first_rows[stored >= 0].set_axis(rows.index)
        details = self.details[owner >= 0].assign(row=owner[owner >= 0])
        return Earlier(self.run, self.people.iloc[positions], rows, first_rows, self.answers[owner >= 0], details)

    def check_not_mixed_up(self, index: pd.Index, positions: Array, problem: Problem) -> None:
        """Where the labels may be mere positions, refuses a row that is plainly another person's.

        As in record linkage, two rows are alike by the rarity of the values that they share.
        """
        labels = self.people.index
        if labels.name not in POSITIONS or labels.inferred_type != "integer" or self.rows.empty:
            return
        today, then, data = problem.rows, problem.schema.encode(self.rows, "earlier")[1], problem.reference.codes
        own = self.rows.index.get_indexer(pd.Index(positions))
        changed = np.flatnonzero((own < 0) | differs(today, then[own]).any(axis=1))
        for row in changed[:: len(changed) // _MOST_COMPARED + 1].tolist():
            shared = then == today[row]
            frequency = (shared.sum(axis=0) + (data == today[row]).sum(axis=0) + 1) / (len(then) + len(data) + 1)
            likeness = shared @ -np.log(frequency)
            if likeness.max() - (likeness[own[row]] if own[row] >= 0 else 0.0) > np.log(len(then) / _CHANCE):
                other = labels[self.rows.index[likeness.argmax()]]
                raise InputError(
                    f"The row labelled {index[row]} has the values of the earlier row {other}, so the labels seem to "
                    "be positions that have changed.",
                    "Give both visits an ID: a named index, `id_column` or --id.",
                )


def _positions(labels: pd.Index, asked: pd.Index) -> Array:
    counts_rows = asked.name is None and asked.equals(pd.RangeIndex(len(asked))) and len(asked) > 0
    if labels.name != asked.name and labels.name is not None and (counts_rows or asked.name is not None):
        raise InputError(
            f"The earlier people are known by {labels.name!r}, and these rows by "
            f"{'their positions' if counts_rows else repr(asked.name)}.",
            f"Give `rows` an index named {labels.name!r}.",
        )
    if asked.has_duplicates:
        raise InputError(f"`rows` has {listing(asked[asked.duplicated()].unique())} more than once.", "Keep one row.")
    is_repeated = labels.duplicated(keep=False)
    if (unclear := asked.isin(labels[is_repeated]) | asked.to_frame().isna().any(axis=1).to_numpy()).any():
        raise InputError(
            f"The label {listing(asked[unclear])} is blank, or belongs to several of the earlier rows.",
            "It cannot be told whose advice is meant. Leave those rows out.",
        )
    found = labels[~is_repeated].get_indexer(asked) if labels.nlevels == asked.nlevels else np.full(len(asked), -1)
    if (found < 0).any():
        raise InputError(
            f"The earlier advice has nobody labelled {listing(asked[found < 0])}.",
            f"Its labels are such as {listing(labels[:3])}. For new people, call `explain`.",
        )
    return np.flatnonzero(~is_repeated)[found]


def opened(earlier: Any) -> Earlier:
    """From a result, a job, or the folder of either."""
    if isinstance(earlier, Earlier):
        return earlier
    if isinstance(earlier, str | os.PathLike):
        path = Path(earlier).expanduser()
        for folder in (Folder(path), Folder(path / JOB_IN_OUT)):
            if folder.manifest() is not None:
                return _of_job(folder)
        earlier = storage.load(path)
    if not isinstance(earlier, ResultTables):
        raise InputError(f"`earlier` is a {type(earlier).__name__}.", "Give a result, a job, or the folder of either.")
    rows, answers, first = (
        None if table is None else to_pandas(table, "earlier").reset_index(drop=True)
        for table in (earlier.rows, earlier.counterfactuals, earlier.first_rows)
    )
    assert rows is not None and answers is not None
    people = earlier.status.assign(**{name: values.to_numpy() for name, values in earlier.outcomes.items()})
    return Earlier(earlier.run, people, rows, rows if first is None else first, answers, earlier.details)


def _of_job(folder: Folder) -> Earlier:
    if not folder.is_finished():
        raise InputError(f"The job in {folder.path} is not finished.", "Run it again first.")
    run, tables = folder.stored()["identity"], folder.tables()
    names, people = run["data"]["columns"], folder.read("status")

    def features(table: str) -> pd.DataFrame:
        return folder.read(table).iloc[:, -len(names) :].set_axis(names, axis=1)

    answers, details = features("counterfactuals"), folder.read("details" if "details" in tables else "summary")
    if "rows" in tables:
        classes = {str(label): label for label in run["model"]["classes"] or ()}
        rows, people["decision"] = features("rows"), folder.read("outcomes")["decision"].astype(object).map(classes)
    else:
        rows = _undone(answers, details, folder.read("changes"), run["constraints"].get("one_hot", {}))
    if run.get("id_column") is not None:
        people.index = pd.Index(people.iloc[:, 0], name=run["id_column"])
    return Earlier(cast(Run, run), people, rows, rows, answers, details)


def _undone(answers: pd.DataFrame, keys: pd.DataFrame, changes: pd.DataFrame, one_hot: dict[str, Any]) -> pd.DataFrame:
    """The rows that have an answer, from the first answer of each and its changes."""
    is_first = (keys["rank"] == 1).to_numpy()
    rows = answers[is_first].set_axis(keys["row"][is_first]).astype(object)
    by_text = {str(name): name for name in rows}
    for feature, own in changes[changes["rank"] == 1].groupby("feature"):
        for name in one_hot.get(str(feature)) or [by_text[str(feature)]]:
            if feature in one_hot:
                old = (own["old"] == str(name)).astype(answers[name].dtype)
            elif answers[name].dtype.kind in "iuf":
                old = own["old_number"].fillna(pd.to_numeric(own["old"], errors="coerce"))
            else:
                old = own["old"] == "True" if answers[name].dtype.kind == "b" else own["old"]
            rows.loc[own["row"].to_numpy(), name] = old.to_numpy()
    return rows
