"""What the report says of each asked row."""

from collections.abc import Iterator
from typing import NamedTuple

from elsewise.core.text import capitalised
from elsewise.presentation import letter, sentences
from elsewise.presentation.follow_up import news
from elsewise.presentation.letter import Letter
from elsewise.presentation.phrasing import Phrasing, row_name
from elsewise.presentation.reasons import reasons_by_row
from elsewise.presentation.steps import ENSUING, as_item, steps
from elsewise.presentation.unanswered import reason_of
from elsewise.results.schema import ALREADY_MET, NOT_FOUND
from elsewise.results.tables import Answer, ResultTables, RowLine, answers, by_row, row_lines


class Item(NamedTuple):
    """One step of an option."""

    text: str
    kind: str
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
    news: str  # of a follow-up
    main_reasons: str
    aim: str
    reason: str  # for having no answer
    options: list[Option]
    letter: Letter

    @property
    def flagged(self) -> bool:
        return any(item.objection for option in self.options for item in option.items)

    @property
    def breaks_law(self) -> bool:
        return any(option.warning for option in self.options)


def cards(tables: ResultTables, phrasing: Phrasing, rows: slice) -> Iterator[Card]:
    found, reasons, index = by_row(answers(tables, rows)), reasons_by_row(tables, phrasing, rows), tables.status.index
    noun, letters = phrasing.row_noun(index), letter.contents(tables, Phrasing(tables.run, personal=True), rows)
    for (row, now), own in zip(row_lines(tables, rows).items(), letters, strict=True):
        yield Card(
            noun=noun,
            name=row_name(index[row]),
            status=now.status,
            standing=capitalised(sentences.standing(phrasing, now)),
            news=news(phrasing, now),
            main_reasons=sentences.main_reasons(phrasing, reasons.get(row, [])),
            aim=_aim(phrasing, now, len(found[row])),
            reason=reason_of(phrasing, now) if now.status == NOT_FOUND else "",
            options=[_option(phrasing, answer, now) for answer in found[row]],
            letter=own,
        )


def _aim(phrasing: Phrasing, now: RowLine, options: int) -> str:
    if now.status == ALREADY_MET:
        return "That already meets the target, so nothing needs to change."
    if not options:
        return sentences.no_answer(phrasing, now)
    result = "reach the cut-off" if phrasing.cut_off else f"give {phrasing.goal(now.decision, now.starting_value)}"
    return f"{'Any one of these options' if options > 1 else 'This'} would {result}:"


def _option(phrasing: Phrasing, answer: Answer, now: RowLine) -> Option:
    line, items = answer.line, list[Item]()
    for step in steps(phrasing, answer):
        if step.kind in sentences.HEADINGS and items[-1].kind != step.kind:
            items.append(Item(phrasing.say(sentences.HEADINGS[step.kind]), "opening"))
        effect = "" if step.kind == ENSUING else phrasing.effect(step.change.effect)
        items.append(Item(as_item(phrasing, step), step.kind, effect, step.objection))
    notes = sentences.notes(phrasing, line, phrasing.measure(now.decision))
    return Option(items, sentences.broken_laws(phrasing, line), notes, bool(line.on_data))
