"""What the report says of each asked row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from elsewise.core.findings import Findings
from elsewise.core.sentences import Voice, capitalised, feature_name, phrase, row_name, shown_values
from elsewise.core.wording import joined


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


def cards(findings: Findings, count: int) -> Iterator[Card]:
    """The first `count` rows, in the order asked."""
    voice = Voice(findings.run)
    answers, changes = (_by_row(table, count) for table in (findings.summary, findings.changes))
    status, outcomes = findings.status.head(count), findings.outcomes.head(count)
    lines = zip(status.index, status.itertuples(), outcomes.itertuples(), strict=True)
    for row, (label, state, now) in enumerate(lines):
        options = [
            _option(voice, answer, [change for change in changes[row] if change.rank == answer.rank])
            for answer in answers.get(row, ())
        ]
        measure, value = voice.measure(now.goal) if voice.has_values else "", voice.value(now.before)
        yield Card(row_name(label), state.status, state.reason, now.decision, measure, value, now.goal, options)


def _by_row(table: pd.DataFrame, count: int) -> dict[int, list[Any]]:
    lines: dict[int, list[Any]] = {}
    for line in table[table["row"] < count].itertuples():
        lines.setdefault(line.row, []).append(line)
    return lines


def _option(voice: Voice, answer: Any, changes: list[Any]) -> Option:
    lines = [
        ChangeLine(feature_name(change.feature), *shown_values(change), voice.effect(change.effect), voice.objection(change))
        for change in changes
    ]
    sentence = capitalised(joined([phrase(change) for change in changes])) + "."
    return Option(sentence, *voice.values(answer.before, answer.after), bool(answer.on_data), lines)
