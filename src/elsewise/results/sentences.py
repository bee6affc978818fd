"""A result in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from elsewise.core import causes
from elsewise.core.text import capitalised as capitalised
from elsewise.results import assurances
from elsewise.results.lines import EVERY_ROW, Answer, AnswerLine, ChangeLine, RowLine, answers, row_lines
from elsewise.results.phrasing import Phrasing
from elsewise.results.steps import ENSUING, OPTIONAL, REQUIRED, listed, steps
from elsewise.results.tables import ALREADY_MET, FOUND, ResultTables

_NO_ANSWER = {
    causes.IMPOSSIBLE: "No permitted change gives {}.",
    causes.DATA_LIMITS: "No permitted change gives {} within the values that the data holds.",
    causes.SEARCH: "No answer was found for {}, though one may exist.",
    causes.STOPPED: "The search for {} was not finished.",
    causes.MODEL: "There is no answer.",
}


def shown_values(change: Any) -> tuple[str, str]:  # until cli/display.py takes Phrasing.shown
    line = ChangeLine(*(getattr(change, name) for name in ChangeLine._fields[:9]))
    return Phrasing({"target": None, "measure": "", "constraints": {}}).shown(line)


Voice = Phrasing  # likewise


def describe(tables: ResultTables, rows: slice = EVERY_ROW) -> Iterator[str]:
    """One paragraph per asked row."""
    phrasing, options = Phrasing(tables.run), defaultdict(list)
    measure = phrasing.measure() if tables.run["measure"] == "prediction" else tables.run["measure"]
    for answer in answers(tables, rows):
        options[answer.line.row].append(_advice(phrasing, answer, measure))
    for row, now in row_lines(tables, rows).items():
        start = f"{phrasing.row_title(tables.status.index, row)}: {standing(phrasing, now)}"
        aim = "To reach it" if phrasing.cut_off else f"For {phrasing.goal(now.goal, now.before)}"
        if now.status == ALREADY_MET:
            yield f"{start} That already meets the target."
        elif now.status != FOUND:
            yield f"{start} {no_answer(phrasing, now)} {phrasing.translated(now.reason)}"
        elif len(options[row]) == 1:
            yield f"{start} {aim}, {options[row][0]}"
        else:
            numbered = (f"  {rank}. {capitalised(text)}" for rank, text in enumerate(options[row], 1))
            yield "\n".join([f"{start} {aim}, any one of these will do:", *numbered])


def answer_sentences(tables: ResultTables) -> list[str]:
    """The advice of each line of `summary`, which can be read alone."""
    phrasing, now = Phrasing(tables.run), tables.outcomes["goal"].tolist()
    return [
        capitalised(_advice(phrasing, answer, phrasing.measure(now[answer.line.row]))) for answer in answers(tables)
    ]


def reasons(tables: ResultTables) -> list[str]:
    """`status.reason` in the glossary's words."""
    return list(map(Phrasing(tables.run).translated, tables.status["reason"].tolist()))


def standing(phrasing: Phrasing, now: RowLine) -> str:
    """What the model says of a row now. Under a cut-off, the model's own choice of class decides nothing."""
    if now.cause == causes.MODEL or math.isnan(now.before):
        return "the model gives no result."
    if phrasing.cut_off:
        side = "at or above" if now.status == ALREADY_MET else "below"
        return f"the {phrasing.measure()} is {phrasing.value(now.before)}, {side} the cut-off of {phrasing.cut_off}."
    if now.decision:
        return f"the model says {phrasing.outcome(now.decision)}."
    return f"the {phrasing.measure()} is {phrasing.value(now.before)}."


def no_answer(phrasing: Phrasing, now: RowLine) -> str:
    return _NO_ANSWER.get(now.cause, "There is no answer for {}.").format(phrasing.goal(now.goal, now.before))


def movement(phrasing: Phrasing, answer: AnswerLine, measure: str) -> str:
    """What an answer does to the model's output; empty for a model that gives only labels."""
    if not phrasing.has_values:
        return ""
    return "The {} goes from {} to {}.".format(measure, *phrasing.values(answer.before, answer.after))


def _advice(phrasing: Phrasing, answer: Answer, measure: str) -> str:
    """The steps, starting in lower case, and then what is known of them."""
    said = defaultdict(list)
    for step in steps(phrasing, answer):
        said[step.kind].append(f"{step.text} (which {step.objection})" if step.objection else step.text)
    required, optional = listed(said[REQUIRED]), listed(said[OPTIONAL])
    # Each optional change was undone alone, so nothing is known of leaving out two.
    if not required:
        text = f"{optional} (any one of these is optional)" if len(said[OPTIONAL]) > 1 else optional
    elif len(said[OPTIONAL]) > 1:
        text = f"{required}; also {optional} (any one of these last is optional)"
    else:
        text = f"{required}; it is optional to also {optional}" if optional else required
    text += f"; as a result, {listed(said[ENSUING])}." if said[ENSUING] else "."
    notes = (note(phrasing, answer.line) for note in (assurances.broken_laws, assurances.survival, assurances.proof))
    return " ".join(filter(None, [text, movement(phrasing, answer.line, measure), *notes]))
