"""Reads DATA's cells as the user's model knows them, and checks that our answers read back so.

A text file states no types. We tidy its cells, and `pandas.read_csv`, on which most models are fitted, does otherwise:
it keeps spaces, takes `None` for a blank, `007` for 7, and numbers with a `?` among them for text. Where the two
differ, the model itself shows which it has learnt.
"""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from elsewise.cli.tables.cells import Cells
from elsewise.cli.tables.columns import kind_of
from elsewise.cli.tables.numerals import MOST_OPTIONS
from elsewise.cli.tables.reading import Table
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.data.profiling import looks_like_id
from elsewise.data.schema import Schema
from elsewise.models.predictor import Predictor
from elsewise.models.recognition import recognise

_MOST_ROWS, _MOST_CELLS = 2_000, 200_000  # in one call of the model
_TOLERANCE = 1e-6  # of the largest output: a model's arithmetic may differ in its last bits from call to call
_UNKNOWN_TEXT, _UNKNOWN_NUMBERS = ("qzx unknown", "another 7j"), (-987_654.0, 987_654.0)


@dataclass(frozen=True, eq=False)
class Difference:
    """Cells of one column that pandas reads otherwise than we do."""

    column: str
    kind: Literal["blank", "spelling", "type"]  # "type" covers the whole column
    rows: Array  # a mask
    theirs: pd.Series
    example: str  # as written
    makes_numbers: bool = False  # of what we read as text

    def applied(self, values: pd.Series) -> pd.Series:
        """Some of the column's rows, as pandas reads them."""
        theirs = self.theirs[values.index]
        return theirs if self.kind == "type" else values.mask(self.rows[values.index], theirs)

    @property
    def is_id(self) -> bool:
        return looks_like_id(self.theirs.rename(self.column))

    @property
    def remark(self) -> str:
        what = {"blank": "is a blank", "spelling": "is kept as written", "type": f"is read as {kind_of(self.theirs)}"}
        return f"{self.example!r} {what[self.kind]}, as the model knows it"


def as_the_model_knows(
    table: Table, features: list[str], model: Any, text: Collection[str], categorical: Collection[str]
) -> tuple[Table, list[str]] | None:
    """The table with each feature in the reading that the model has learnt, and the codes that thus became numbers.

    None if the model takes no reading.
    """
    differences = [
        difference
        for name in features
        if name in table.written
        for difference in _differences(table.frame[name], table.written[name], is_text=name in text)
    ]
    trial = _first_accepted(table.frame[features], differences, model, categorical)
    if trial is None:
        return None
    numbered = [difference for difference in differences if difference.makes_numbers]
    amounts = [found for found in numbered if not table.notation[found.column].labels and trial.is_amount(found)]
    adopted = [difference for difference in differences if difference in amounts or trial.prefers_pandas(difference)]
    codes = [found.column for found in numbered if found in adopted and found not in amounts and not found.is_id]
    frame = _with(table.frame, adopted)
    columns = {read.name: read for read in table.columns}
    for name in dict.fromkeys(difference.column for difference in adopted):
        remark = "; ".join(difference.remark for difference in adopted if difference.column == name)
        missing = int(frame[name].isna().sum())
        columns[name] = replace(columns[name], kind=kind_of(frame[name]), missing=missing, remark=remark)
    return replace(table, frame=frame, columns=tuple(columns.values())), codes


def with_categories(frame: pd.DataFrame, categorical: Collection[str]) -> pd.DataFrame:
    """LightGBM's and XGBoost's estimators take text only in the category dtype, which a text file cannot state."""
    return frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O" or name in categorical})


def misread_columns(path: Path, answers: pd.DataFrame, predictor: Predictor) -> list[str]:
    """The columns that `pandas.read_csv` alters in our file of `answers`, if that changes what the model says."""
    read = pd.read_csv(path, usecols=lambda name: name in answers, low_memory=False)
    if escaped := [name for name in answers if name not in read]:
        return escaped
    altered = [name for name in answers if _cells(read[name]) != _cells(answers[name])]
    # No text file holds these dtypes, so their users restore them in any case.
    typed = {name: kind for name, kind in answers.dtypes.items() if kind == "category" or kind.kind in "mM"}
    with suppress(ValueError, TypeError):
        if not altered or _same(predictor.outputs(read[answers.columns].astype(typed)), predictor.outputs(answers)):
            return []
    return altered


@dataclass(frozen=True)
class _Trial:
    """A way to read the rows that the model accepts, from which one difference at a time is tried."""

    frame: pd.DataFrame  # in our reading
    start: list[Difference]  # those that are read as pandas does
    predictor: Predictor
    categorical: Collection[str] | None  # None unless the model needs the category dtype

    def prefers_pandas(self, difference: Difference) -> bool:
        name = difference.column
        rows = _sample(self.frame[difference.rows[self.frame.index]])
        ours = _with(rows, [other for other in self.start if other is not difference])
        by_us, by_pandas = self._outputs(ours), self._outputs(_with(ours, [difference]))
        if by_us is None or by_pandas is None or _same(by_us, by_pandas):
            return by_us is None and (by_pandas is not None or rows.empty)
        # A model has learnt a spelling if it tells that from values that nobody has seen.
        is_number = ours[name].dtype.kind in "iuf"
        unknown = [
            self._outputs(ours.assign(**{name: value})) for value in (_UNKNOWN_NUMBERS if is_number else _UNKNOWN_TEXT)
        ]
        if difference.kind == "spelling":
            return not _same(by_pandas, unknown[0])
        if not is_number and unknown[0] is not None and not _same(*unknown):
            raise InputError(
                f"Column {name!r} holds {difference.example!r}, which pandas does not read as text. The model answers "
                "differently for the two, and does not show which it has learnt.",
                f"If it was fitted on the text, add --text {name!r}. Otherwise save its training rows as Parquet.",
                column=name,
            )
        return _same(by_us, unknown[0]) and _same(*unknown)

    def is_amount(self, difference: Difference) -> bool:
        """Whether digits such as 00450 are a quantity to the model. It knows a code only by the values that it saw."""
        numbers = difference.theirs
        if numbers.nunique() <= MOST_OPTIONS or difference.is_id:
            return False
        rows = _with(_sample(self.frame), [*self.start, difference])
        ends = (numbers.min() - 1.0, numbers.max() + 1.0)
        below, above = (self._outputs(rows.assign(**{difference.column: end})) for end in ends)
        return below is not None and above is not None and not _same(below, above)

    def _outputs(self, rows: pd.DataFrame) -> Array | None:
        with suppress(InputError):
            typed = rows.copy() if self.categorical is None else with_categories(rows, self.categorical)
            outputs = self.predictor.outputs(typed) if len(rows) else np.array([np.nan])
            return outputs if np.isfinite(outputs).any() else None
        return None


def _first_accepted(
    frame: pd.DataFrame, differences: list[Difference], model: Any, categorical: Collection[str]
) -> _Trial | None:
    """Tries our reading first, then each mixture with pandas', such as its spaces with our blanks."""
    kinds = sorted({difference.kind for difference in differences})
    mixtures = [mixture for size in range(len(kinds) + 1) for mixture in combinations(kinds, size)]
    complete = frame.dropna()  # for a model that takes no blanks
    for rows, typed, mixture in product(
        [frame, complete][: 1 + (0 < len(complete) < len(frame))], (None, categorical), mixtures
    ):
        start = [difference for difference in differences if difference.kind in mixture]
        sample = _with(_sample(rows), start)
        with suppress(InputError):
            typed_sample = sample if typed is None else with_categories(sample, typed)
            trial = _Trial(rows, start, recognise(model, *Schema.infer(typed_sample, movable=list(sample))), typed)
            if trial._outputs(sample) is not None:
                return trial
    return None


def _differences(ours: pd.Series, written: Cells, *, is_text: bool) -> Iterator[Difference]:
    name, encoded = str(ours.name), written.written.dictionary_encode()
    distinct, which = pd.Series(encoded.dictionary.to_pylist(), dtype=object), encoded.indices.to_numpy()
    read = distinct.where(distinct != "") if is_text else _read_by_pandas(distinct)
    theirs, cells = read.take(which).set_axis(ours.index), distinct.to_numpy()[which]
    kinds = {"number" if kind == "whole number" else kind for kind in map(kind_of, (ours, theirs))}
    if len(kinds) > 1 and theirs.notna().any():
        makes_numbers = kind_of(ours) == "text" and "number" in kinds
        yield Difference(name, "type", np.ones(len(ours), bool), theirs, next(filter(None, distinct)), makes_numbers)
    elif kind_of(ours) == "text":
        theirs, present = theirs.astype(ours.dtype), ours.notna().to_numpy()
        blank = present & theirs.isna().to_numpy()
        for word in pd.unique(cells[blank]):
            yield Difference(name, "blank", cells == word, theirs, word)
        if (respelt := ~blank & theirs.notna().to_numpy() & (ours != theirs).to_numpy()).any():
            yield Difference(name, "spelling", respelt, theirs, cells[respelt][0])


def _read_by_pandas(cells: pd.Series) -> pd.Series:
    text = cells.to_csv(index=False, header=False, quoting=csv.QUOTE_ALL)
    return pd.read_csv(io.StringIO(text), header=None, skip_blank_lines=False, low_memory=False)[0]


def _with(frame: pd.DataFrame, differences: Iterable[Difference]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for difference in differences:
        frame[difference.column] = difference.applied(frame[difference.column])
    return frame


def _sample(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(min(len(rows), _MOST_ROWS, max(_MOST_CELLS // rows.shape[1], 1)), random_state=0)


def _same(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return False
    return bool(np.allclose(first, second, rtol=0, atol=_TOLERANCE * np.nanmax(np.abs(first)), equal_nan=True))


def _cells(values: pd.Series) -> list[Any]:
    return values.astype(object).where(values.notna(), None).tolist()
