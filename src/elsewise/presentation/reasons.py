"""A row's principal reasons in words, and the commonest ones of a run."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from elsewise.core.text import capitalised
from elsewise.data.frames import to_pandas
from elsewise.presentation.language import later
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.schema import FIXED, ReasonLine
from elsewise.results.tables import EVERY_ROW, ResultTables, reason_lines


class Reason(NamedTuple):
    subject: str  # the same for every row that has this reason
    text: str  # with the row's own value; it has no full stop
    changeable: str
    feature: Hashable  # empty for a formula


class ReasonCount(NamedTuple):
    subject: str
    rows: int
    first: int  # the rows whose principal reason it is
    fixed: int  # the rows that cannot change it


def reasons_by_row(tables: ResultTables, phrasing: Phrasing, rows: slice = EVERY_ROW) -> dict[int, list[Reason]]:
    """Only for the rows that have any. Features with the same words count as one."""
    if not (lines := reason_lines(tables, rows)):
        return {}
    found: dict[int, dict[str, Reason]] = {}
    asked = dict(zip(range(len(tables.status))[rows], own_values(tables, rows), strict=True))
    for line in lines:
        reason = _worded(phrasing, line, asked[line.row])
        found.setdefault(line.row, {}).setdefault(reason.subject, reason)
    return {row: list(own.values()) for row, own in found.items()}


def commonest(by_row: Mapping[int, list[Reason]]) -> list[ReasonCount]:
    every = [reason for own in by_row.values() for reason in own]
    first = Counter(own[0].subject for own in by_row.values())
    fixed = Counter(reason.subject for reason in every if reason.changeable == FIXED)
    counts = Counter(reason.subject for reason in every)
    lines = [ReasonCount(subject, rows, first[subject], fixed[subject]) for subject, rows in counts.items()]
    return sorted(lines, key=lambda line: (-line.rows, -line.first))


def own_values(tables: ResultTables, rows: slice) -> Iterator[dict[Hashable, Any]]:
    """Each asked row's values, by column."""
    asked = tables.rows
    frame = to_pandas(asked.iloc[rows] if isinstance(asked, pd.DataFrame) else asked[rows], "rows")
    names = frame.columns.tolist()
    return (dict(zip(names, line, strict=True)) for line in frame.itertuples(index=False, name=None))


def _worded(phrasing: Phrasing, line: ReasonLine, own: Mapping[Hashable, Any]) -> Reason:
    is_formula = line.feature == ""
    if words := phrasing.reason_words(line.part if is_formula else line.feature):
        return Reason(words.rstrip("."), words.rstrip("."), line.changeable, line.feature)
    if is_formula:
        text = phrasing.say("the requirement on {part} is not met", part=phrasing.spaced(line.part))
        return Reason(capitalised(text), text, line.changeable, line.feature)
    name = phrasing.name(line.feature)
    if dummies := phrasing.stated("one_hot").get(str(line.feature)):
        value = phrasing.level(line.feature, next((dummy for dummy in dummies if own[dummy] == 1), "none"))
        value = phrasing.set_off(value) if phrasing.personal else value
    else:
        value = phrasing.cell_in_sentence(line.feature, own[line.feature])
    text = later("{name}: {value}") if phrasing.personal else later("{name} ({value})")
    return Reason(name, phrasing.say(text, name=name, value=value), line.changeable, line.feature)
