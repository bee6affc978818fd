"""`elsewise evaluate`, which first pairs each line of the counterfactuals with its row."""

import re
from dataclasses import dataclass
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd

from elsewise.cli import output, terminal
from elsewise.cli.inputs import id_column, read_like
from elsewise.cli.names import fold_header
from elsewise.cli.options import Options
from elsewise.cli.policy import trains
from elsewise.cli.preparation import Setup, prepare
from elsewise.cli.query_rows import QueryRows, query_rows
from elsewise.cli.tables.reading import read_table
from elsewise.core.arrays import Array, rank_within
from elsewise.core.errors import InputError, listing
from elsewise.core.text import counted
from elsewise.core.writing import write_csv
from elsewise.evaluation import evaluate
from elsewise.evaluation.metrics.catalogue import chosen
from elsewise.results.schema import NOT_FOUND


def run(options: Options) -> None:
    if trains(options):
        raise InputError("`evaluate` needs --model, or a --policy that names its models.")
    assert options.counterfactuals is not None
    metrics = [fold_header(name) for name in options.metrics] if options.metrics else None
    chosen(metrics)
    out = output.Output(options, output.EVALUATION)
    setup = prepare(options)
    asked, given = query_rows(setup), read_like(options.counterfactuals, setup.data, setup.features, options, gaps=True)
    owner, answers = Pairing(setup, asked, options.counterfactuals).pair(given.frame)
    if not len(owner):
        raise InputError(f"{options.counterfactuals} holds no counterfactual, and no row needs one.")
    terminal.say(f"Scoring {counted(len(owner), 'line')}")
    rows = asked.frame[setup.features].iloc[owner]
    evaluation = evaluate(setup.model, setup.table, rows, answers, setup.target, metrics=metrics, **setup.settings)
    shown = evaluation._shown()
    terminal.show()
    terminal.show_table(["Metric", *map(str.capitalize, shown)], list(shown.itertuples()))
    for line in (*evaluation._remarks(), evaluation._headline()):
        terminal.show(line)
    lines = evaluation.answers.assign(row=owner, rank=rank_within(owner) + 1)
    with out.replacing(setup) as folder:
        write_csv(evaluation.summary().reset_index(), folder / "metrics.csv")
        write_csv(output.keyed(pd.concat([lines, evaluation.scores], axis=1), asked, ()), folder / "scores.csv")
        write_csv(evaluation.baseline.reset_index(), folder / "baseline.csv")
        write_csv(evaluation.tests, folder / "tests.csv")
        found = {name: getattr(evaluation, name) for name in ("counts", "skipped", "notes")}
        out.record = output.stated(setup) | found | output.provenance(setup)
    out.show()


@dataclass(frozen=True)
class Pairing:
    setup: Setup
    asked: QueryRows
    path: Path  # of the counterfactuals

    def pair(self, answers: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
        """Line for line: a position among the rows, and its counterfactual, which is blank where it has none."""
        rows, filled = self.asked.frame, answers[answers.notna().any(axis=1)]
        ids = self._ids(filled)
        key = self._own_column("row", answers) if self._own_column("rank", answers) else None
        by_id = ids is not None and ids.notna().all() and rows[self.asked.id].nunique() == len(rows)
        if by_id:
            owner = self._by_id(ids)
        elif key and not _lined_up(owner := _numbers(filled[key], self.path), rows[self.setup.features]):
            self._check_source(owner)
            self._check_ids(ids, owner)
        else:
            return self._by_position(filled if len(filled) == len(rows) else answers)
        terminal.show(f"Paired the counterfactuals with the rows by the column {self.asked.id if by_id else key!r}.")
        owner = np.concatenate([owner, np.setdiff1d(self._owed_an_answer(by_id), owner)])
        order = np.argsort(owner, kind="stable")
        return owner[order], filled[self.setup.features].astype(object).reset_index(drop=True).reindex(order)

    def _by_id(self, ids: pd.Series) -> Array:
        owner = pd.Index(self.asked.frame[self.asked.id]).get_indexer(ids)
        if (owner < 0).any():
            raise InputError(
                f"{self.path} answers {self.asked.id} {listing(ids[owner < 0].unique(), 3)}, which "
                f"{self.setup.options.rows} lacks.",
                "Give the rows that were explained.",
            )
        return owner

    def _by_position(self, answers: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
        owner = np.arange(len(self.asked.frame))
        if len(answers) != len(owner):
            raise InputError(
                f"{self.setup.options.rows} has {len(owner):,} rows and {self.path} has {len(answers):,}.",
                "They are paired by position: repeat a row that has several answers, and give a line of empty cells "
                "for one that has none. Or name with --id a column that both have.",
            )
        self._check_ids(self._ids(answers), owner)
        terminal.show("Paired the counterfactuals with the rows by position.")
        return owner, answers[self.setup.features]

    def _own_column(self, name: str, table: pd.DataFrame) -> str | None:
        """See `output.own_name`."""
        users = [*self.setup.data.frame, self.asked.id]
        return max(
            (ours for ours in table if re.fullmatch(f"_*{name}", ours) and ours not in users), key=len, default=None
        )

    def _ids(self, table: pd.DataFrame) -> pd.Series | None:
        name = id_column(self.setup.options, table)
        return None if name is None else table[name]

    def _check_ids(self, ids: pd.Series | None, owner: Array) -> None:
        for given, expected in () if ids is None else zip(ids, self.asked.frame[self.asked.id][owner], strict=True):
            if pd.notna(given) and given != expected:
                raise InputError(
                    f"The counterfactual of {self.asked.id} {given!r} would be paired with the row of {expected!r}.",
                    "Give the rows that were explained, in their order.",
                )

    def _check_source(self, owner: Array) -> None:
        cure = "Give the file that `explain` had as --rows, or DATA if it had none."
        rows, count = Path(str(self.setup.options.rows)), len(self.asked.frame)
        if owner.max(initial=0) >= count:
            raise InputError(f"{self.path} answers row {owner.max():,}, and {rows} has {count:,} rows.", cure)
        files = output.read_record(self.path.with_name(output.RUN)).get("files", {}) if self._is_in_run_folder else {}
        if (source := files.get("rows") or files.get("data")) and source.get("sha256") != output.digest(rows):
            warn(f"The row numbers count in {source.get('path')}, and {rows} differs from it. {cure}", stacklevel=1)

    @property
    def _is_in_run_folder(self) -> bool:
        """Whether the other files of its run lie beside it."""
        return self.path.name in (output.ANSWERS, output.EXACT) and self.path.with_name("status.csv").is_file()

    def _owed_an_answer(self, by_id: bool) -> Array:
        """Rows that count as missing if they have no counterfactual: not those that were never asked, or need none."""
        setup, rows, path = self.setup, self.asked.frame, self.path.with_name("status.csv")
        if self._is_in_run_folder:
            status = read_table(path, identifier=setup.options.id, gaps=True).frame
            if key := self._own_column("row", status):
                status = status[status.iloc[:, status.columns.get_loc(key) + 1] == NOT_FOUND]
                if by_id and (ids := self._ids(status)) is not None:
                    return np.flatnonzero(rows[self.asked.id].isin(ids))
                return np.intersect1d(_numbers(status[key], path), rows.index)
        if setup.options.data.samefile(str(setup.options.rows)):
            terminal.show("Nothing says which rows of the data were asked about, so none counts as missing.")
            return np.zeros(0, np.intp)
        schema, codes = setup.reference.schema.encode(rows, "rows")
        return np.flatnonzero(~setup.reference.goal(setup.target, codes, schema).met)


def _numbers(values: pd.Series, path: Path) -> Array:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if not ((numbers >= 0) & (numbers < 2**53) & (numbers == np.rint(numbers))).all():
        raise InputError(f"{path}: the column {values.name!r} must hold positions among the rows, counted from 0.")
    return numbers.astype(np.intp)


def _lined_up(numbers: Array, rows: pd.DataFrame) -> bool:
    """Whether the user has already put one row beside each counterfactual, so that `numbers` count in another file."""
    if len(numbers) != len(rows):
        return False
    alike = bool((rows.groupby(numbers).nunique(dropna=False) == 1).all(axis=None))
    return alike and (numbers.max() >= len(rows) or len(set(numbers)) < len(numbers))
