"""A result in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from elsewise.core import causes
from elsewise.core.text import capitalised, counted, number, number_pair, percent
from elsewise.presentation.laws import law_phrase
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import ENSUING, FORCED, FORCED_OPENING, OPTIONAL, Step, listed, steps
from elsewise.results.tables import (
    ALREADY_MET,
    EVERY_ROW,
    FOUND,
    Answer,
    AnswerLine,
    ResultTables,
    RowLine,
    answers,
    row_lines,
)

_MOST_STEPS, _MOST_CHARACTERS = 3, 160  # that are told in running text; more are listed
_OPENINGS = {FORCED: FORCED_OPENING, OPTIONAL: "It is optional to also", ENSUING: "As a result,"}
_NO_ANSWER = {
    causes.IMPOSSIBLE: "There is no permitted way to reach {}.",
    causes.DATA_LIMITS: "There is no way to reach {} within the values that the data holds.",
    causes.SEARCH: "No way to reach {} was found, though one may exist.",
    causes.STOPPED: "The search for a way to reach {} was not finished.",
    causes.MODEL: "There is no answer.",
}
_MOST_LAWS = 3  # named in one sentence
_FRAGILE = 0.9  # under this rate of survival, readers are pointed to the method that does better


def describe(tables: ResultTables, rows: slice = EVERY_ROW) -> Iterator[str]:
    """One paragraph per asked row."""
    phrasing, options = Phrasing(tables.run), defaultdict(list)
    measure = phrasing.measure() if tables.run["measure"] == "prediction" else tables.run["measure"]
    for answer in answers(tables, rows):
        options[answer.line.row].append(answer)
    for row, now in row_lines(tables, rows).items():
        start = f"{phrasing.row_title(tables.status.index, row)}: {standing(phrasing, now)}"
        aim = "To reach it" if phrasing.cut_off else f"For {phrasing.goal(now.goal, now.before)}"
        if now.status == ALREADY_MET:
            yield f"{start} That already meets the target."
        elif now.status != FOUND:
            reason = "" if now.cause == causes.MODEL else phrasing.translated(now.reason)  # that quotes its error
            yield f"{start} {no_answer(phrasing, now)} {reason}".rstrip()
        elif len(options[row]) == 1:
            yield f"{start} {aim}, {_advice(phrasing, options[row][0], measure, '  ')}"
        else:
            texts = (_advice(phrasing, answer, measure, "     ") for answer in options[row])
            numbered = (f"  {rank}. {capitalised(text)}" for rank, text in enumerate(texts, 1))
            yield "\n".join([f"{start} {aim}, any one of these will do:", *numbered])


def answer_sentences(tables: ResultTables) -> list[str]:
    """The advice of each line of `summary`, which can be read alone."""
    phrasing, now = Phrasing(tables.run), tables.outcomes["goal"].tolist()
    return [
        capitalised(_advice(phrasing, answer, phrasing.measure(now[answer.line.row]), "")) for answer in answers(tables)
    ]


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
    goal = "the cut-off" if phrasing.cut_off else phrasing.goal(now.goal, now.before)
    return _NO_ANSWER.get(now.cause, "No way to reach {} was found.").format(goal)


def notes(phrasing: Phrasing, answer: AnswerLine, taken: list[Step], measure: str) -> str:
    """What is known of an answer as a whole."""
    # Each optional change was undone alone, so nothing is known of leaving out two.
    optional = sum(step.kind == OPTIONAL for step in taken)
    which = "of these steps" if optional == len(taken) else "optional step"
    said = [f"Any one {which} can be left out, but perhaps not several."] * (optional > 1)
    if phrasing.has_values:
        said.append("The {} goes from {} to {}.".format(measure, *phrasing.values(answer.before, answer.after)))
    return " ".join(filter(None, [*said, survival(phrasing, answer), proof(phrasing, answer)]))


def _advice(phrasing: Phrasing, answer: Answer, measure: str, indent: str) -> str:
    """The steps, starting in lower case, and then what is known of them. Many steps get a line each."""
    taken = steps(phrasing, answer)
    taken = [step._replace(text=f"{step.text} (which {step.objection})") if step.objection else step for step in taken]
    ending = [broken_laws(phrasing, answer.line), notes(phrasing, answer.line, taken, measure)]
    lengths = [len(step.text) for step in taken if step.kind != ENSUING]
    if len(lengths) == 1 or (len(lengths) <= _MOST_STEPS and sum(lengths) <= _MOST_CHARACTERS):
        return " ".join(filter(None, [*_in_sentences(taken), *ending]))
    lines = [f"make these {len(lengths)} changes:"]
    for kind, group in groupby(taken, lambda step: step.kind):
        lines += [f"{FORCED_OPENING}:"] * (kind == FORCED) + [f"- {step.sentence}" for step in group]
    return f"\n{indent}".join(filter(None, [*lines, " ".join(filter(None, ending))]))


def _in_sentences(taken: list[Step]) -> Iterator[str]:
    """One for each kind of step."""
    for place, (kind, group) in enumerate(groupby(taken, lambda step: step.kind)):
        text = listed([step.text for step in group])
        yield f"{_OPENINGS[kind]} {text}." if place else f"{text}."


class Survival(NamedTuple):
    """How many of a run's answers a retrained model can be expected to accept."""

    share: float
    answers: int  # that were judged
    asked_for: bool  # or else the command measured it afterwards


def broken_laws(phrasing: Phrasing, answer: AnswerLine) -> str:
    if answer.possible:
        return ""
    laws = dict.fromkeys(law_phrase(phrasing, law) for law in answer.broken_laws[:_MOST_LAWS])
    return f"This may not be possible: in real cases, {'; and '.join(laws) or 'such values do not go together'}."


def given_models(run: dict[str, Any]) -> int:
    """How many models the user listed as the retrained ones; 0 if they were fitted for the run."""
    refit = run["settings"].get("refit")
    return len(refit) if isinstance(refit, list) else 0


def survival(phrasing: Phrasing, answer: AnswerLine) -> str:
    if answer.survival is None:
        return ""
    rate = _rate(answer.survival)
    return f"The chance that it still works after the model is retrained is {rate}{_basis(phrasing.run)}."


def survival_of_all(tables: ResultTables) -> Survival | None:
    if "survival" in tables.details and len(tables.details):
        return Survival(float(tables.details["survival"].mean()), len(tables.details), True)
    measured = tables.run.get("survival")
    return Survival(measured["share"], measured["answers"], False) if measured else None


def survival_finding(tables: ResultTables) -> str:
    """Empty if survival was neither asked for nor measured."""
    if (found := survival_of_all(tables)) is None:
        return ""
    subject = "an answer" if len(tables.summary) > 1 else "the answer"
    text = f"The chance that {subject} still works after the model is retrained is {_rate(found.share)}"
    text += f"{_basis(tables.run)}."
    if found.asked_for or found.share >= _FRAGILE:
        return text
    cure = "For answers that last, run the command with --survive 0.9."
    return f"{text} Advice that takes months to follow may fail by then. {cure}"


def _rate(share: float) -> str:
    """An estimate from a sample of models never shows certainty."""
    return "about 99% or more" if share >= 0.99 else "about 1% or less" if share <= 0.01 else f"about {percent(share)}"


def _basis(run: dict[str, Any]) -> str:
    return f", a rough guide from only {counted(count, 'given model')}" if (count := given_models(run)) else ""


def proof(phrasing: Phrasing, answer: AnswerLine) -> str:
    if not answer.proof:
        return ""
    which = "that works" if answer.rank == 1 else "that leaves out a part of each earlier option"
    gap = phrasing.run["settings"].get("gap", 0)
    if answer.proof == "optimal":
        within = f", to within {number(100 * gap)}%" if gap else ""
        return f"It is proved to be the smallest permitted change {which}{within}."
    text = f"It is not proved to be the smallest permitted change {which}"
    if phrasing.stated("weights"):  # the bound is then a weighted size, which `distance` is not
        return f"{text}."
    size, bound = number_pair(answer.distance, answer.lower_bound, 3)
    return f"{text}: its size is {size}, and none can be below {bound}."
