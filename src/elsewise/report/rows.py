"""What the report says of each asked row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from elsewise.results.sentences import (
    Phrasing,
    capitalised,
    changes_by_answer,
    feature_name,
    phrases,
    row_name,
    shown_values,
)
from elsewise.results.tables import ResultTables


class ChangeLine(NamedTuple):
    feature: str
    old: str
    new: str
    effect: str
    objection: str  # empty for a coherent change


class Option(NamedTuple):
    sentence: str
    before: str
    after: str
    on_data: bool
    changes: list[ChangeLine]


class Card(NamedTuple):
    name: str
    status: str
    reason: str
    decision: str  # empty for a regression
    measure: str  # empty for a model that gives only labels
    value: str
    goal: str
    options: list[Option]

    @property
    def flagged(self) -> bool:
        return any(change.objection for option in self.options for change in option.changes)


def cards(result: ResultTables, count: int) -> Iterator[Card]:
    """The first `count` rows, in the order asked."""
    tables = {name: getattr(result, name) for name in ("summary", "changes", "details")}
    first = replace(result, **{name: table[table["row"] < count] for name, table in tables.items()})
    phrasing, options = Phrasing(result.run), _options(first)
    status, outcomes = result.status.head(count), result.outcomes.head(count)
    lines = zip(status.index, status.itertuples(), outcomes.itertuples(), strict=True)
    for row, (label, state, now) in enumerate(lines):
        measure, value = phrasing.measure(now.goal) if phrasing.has_values else "", phrasing.value(now.before)
        yield Card(row_name(label), state.status, state.reason, now.decision, measure, value, now.goal, options[row])


def _options(result: ResultTables) -> dict[int, list[Option]]:
    phrasing, advice, changes = Phrasing(result.run), phrases(result, for_table=True), changes_by_answer(result)
    options = defaultdict(list)
    for answer in result.summary.itertuples():
        key = answer.row, answer.rank
        lines = [
            ChangeLine(
                feature_name(line.feature), *shown_values(line), phrasing.effect(line.effect), phrasing.objection(line)
            )
            for line in changes[key]
        ]
        values = phrasing.values(answer.before, answer.after)
        options[answer.row].append(Option(f"{capitalised(advice[key])}.", *values, bool(answer.on_data), lines))
    return options
