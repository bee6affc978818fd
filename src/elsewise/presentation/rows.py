"""What the report, and the page for one person, say of each asked row."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from elsewise.core import causes
from elsewise.core.text import capitalised, some
from elsewise.data.frames import to_pandas
from elsewise.presentation import sentences
from elsewise.presentation.phrasing import Phrasing, row_name
from elsewise.presentation.sentences import no_answer, notes, standing
from elsewise.presentation.steps import ENSUING, FORCED, Step, as_item, steps
from elsewise.presentation.unanswered import reason_of
from elsewise.results.tables import ALREADY_MET, FOUND, Answer, ResultTables, RowLine, answers, row_lines

_LIMITS = {"immutable": "Could not change", "increase": "Could only rise", "decrease": "Could only fall"}
_MOST_HELD = 30  # names under each of those headings
# The styles of a printed page, by the most lines, as the largest type would break them, that fit on one sheet.
_DENSITIES = {"": 22, "compact": 35, "dense": 58, "densest": math.inf}
_LINE, _MARGIN_NOTE = 95, 40  # in characters


class Item(NamedTuple):
    """One step of an option."""

    text: str
    kind: str
    least: str = ""  # a smaller move that also works, if there is one
    effect: str = ""
    objection: str = ""  # empty for a coherent change


class Option(NamedTuple):
    items: list[Item]
    warning: str
    notes: str
    on_data: bool


class Card(NamedTuple):
    noun: str
    name: str
    status: str
    standing: str
    aim: str
    reason: str
    is_models_fault: bool  # the reason then quotes its error, which is for the analyst alone
    options: list[Option]
    unrecorded: list[str]  # the row's blanks and special codes, which no answer changes
    density: str  # the largest type in which its own page should fit one sheet

    @property
    def flagged(self) -> bool:
        return any(item.objection for option in self.options for item in option.items)

    @property
    def breaks_law(self) -> bool:
        return any(option.warning for option in self.options)


def held(phrasing: Phrasing) -> dict[str, str]:
    """The names of what could not change, or only in one direction, under their headings."""
    stated = {heading: phrasing.limited(field) for field, heading in _LIMITS.items()}
    return {heading: some(list(map(phrasing.name, names)), _MOST_HELD) for heading, names in stated.items() if names}


def cards(tables: ResultTables, phrasing: Phrasing, rows: slice) -> Iterator[Card]:
    by_row, index = defaultdict(list), tables.status.index
    for answer in answers(tables, rows):
        by_row[answer.line.row].append(answer)
    noun, lines = phrasing.row_noun(index), row_lines(tables, rows)
    fixed = [f"{heading}: {text}" for heading, text in held(phrasing).items()]
    for (row, now), unrecorded in zip(lines.items(), _unrecorded(tables, phrasing, rows), strict=True):
        options = [_option(phrasing, answer, now) for answer in by_row[row]]
        reason = "" if now.status in (FOUND, ALREADY_MET) else reason_of(phrasing, now)
        state, aim = capitalised(standing(phrasing, now)), _aim(phrasing, now, len(options))
        density = _density(options, [reason, some(unrecorded), *fixed])
        said = state, aim, reason, now.cause == causes.MODEL
        yield Card(noun, row_name(index[row]), now.status, *said, options, unrecorded, density)


def _density(options: list[Option], paragraphs: list[str]) -> str:
    lengths = [len(item.text) + _MARGIN_NOTE * bool(item.least) for option in options for item in option.items]
    lengths += map(len, [*paragraphs, *(text for option in options for text in (option.warning, option.notes))])
    lines = sum(math.ceil(length / _LINE) for length in lengths)
    return next(name for name, most in _DENSITIES.items() if lines <= most)


def _aim(phrasing: Phrasing, now: RowLine, options: int) -> str:
    if now.status == ALREADY_MET:
        return "That already meets the target, so nothing needs to change."
    if not options:
        return no_answer(phrasing, now)
    result = "reach the cut-off" if phrasing.cut_off else f"give {phrasing.goal(now.decision, now.before)}"
    return f"{'Any one of these options' if options > 1 else 'This'} would {result}:"


def _option(phrasing: Phrasing, answer: Answer, now: RowLine) -> Option:
    line, taken = answer.line, steps(phrasing, answer)
    items = [_item(phrasing, step) for step in taken]
    if first := next((place for place, step in enumerate(taken) if step.kind == FORCED), 0):
        items.insert(first, Item(sentences.HEADINGS[FORCED], "opening"))
    said = notes(phrasing, line, phrasing.measure(now.decision))
    return Option(items, sentences.broken_laws(phrasing, line), said, bool(line.on_data))


def _item(phrasing: Phrasing, step: Step) -> Item:
    if step.kind == ENSUING:
        return Item(as_item(phrasing, step), step.kind, objection=step.objection)
    least = ""
    return Item(as_item(phrasing, step), step.kind, least, phrasing.effect(step.change.effect), step.objection)


def _unrecorded(tables: ResultTables, phrasing: Phrasing, rows: slice) -> list[list[str]]:
    asked = tables.rows
    frame = to_pandas(asked.iloc[rows] if isinstance(asked, pd.DataFrame) else asked[rows], "rows")
    kept, names = frame.isna().to_numpy(copy=True), frame.columns.tolist()
    for column, name in enumerate(names):
        if codes := phrasing.special_codes(name):
            kept[:, column] |= frame.iloc[:, column].isin(codes).to_numpy(bool)
    found: list[list[str]] = [[] for _ in range(len(frame))]
    for column in np.flatnonzero(kept.any(axis=0)).tolist():
        name, lines = names[column], np.flatnonzero(kept[:, column])
        for row, value in zip(lines, frame.iloc[lines, column].tolist(), strict=True):
            code, plain = (None, "blank") if pd.isna(value) else (value, "a code, not an amount")
            found[row].append(f"{phrasing.name(name)} ({phrasing.code_words(name, code) or plain})")
    return found
