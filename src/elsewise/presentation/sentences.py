"""A result in plain sentences."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from elsewise.constraints.laws.law import Claim
from elsewise.core import causes
from elsewise.core.text import capitalised, number, number_pair, percent
from elsewise.presentation.follow_up import news
from elsewise.presentation.language import later
from elsewise.presentation.laws import unlikely
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.reasons import Reason, reasons_by_row
from elsewise.presentation.steps import ENSUING, FORCED, REQUIRED, TYPICAL, Step, as_item, in_a_row, steps
from elsewise.presentation.unanswered import reason_of
from elsewise.results.schema import ALREADY_MET, FOUND
from elsewise.results.tables import EVERY_ROW, Answer, AnswerLine, ResultTables, RowLine, answers, by_row, row_lines

_MOST_STEPS, _MOST_CHARACTERS = 3, 160  # that are told in running text; more are listed
_OPENINGS = {
    FORCED: later("To keep the values consistent, also {steps}."),
    TYPICAL: later("To be more like others who meet the target, also {steps}."),
    ENSUING: later("As a result, {steps}."),
}
HEADINGS = {
    FORCED: later("To keep the values consistent, also:"),
    TYPICAL: later("To be more like others who meet the target, also:"),
}
_NO_ANSWER = {
    causes.IMPOSSIBLE: later("There is no permitted way to reach {goal}."),
    causes.DATA_LIMITS: later("There is no way to reach {goal} within the values that the data holds."),
    causes.SEARCH: later("No way to reach {goal} was found, though one may exist."),
    causes.STOPPED: later("The search for a way to reach {goal} was not finished."),
    causes.MODEL: later("There is no answer."),
    "": later("No way to reach {goal} was found."),  # release 0.1 stored no cause
}


def describe(tables: ResultTables, rows: slice = EVERY_ROW) -> Iterator[str]:
    """One paragraph per asked row."""
    phrasing, options = Phrasing(tables.run), by_row(answers(tables, rows))
    reasons = reasons_by_row(tables, phrasing, rows)
    for row, now in row_lines(tables, rows).items():
        start = f"{phrasing.row_title(tables.status.index, row)}: {standing(phrasing, now)}"
        said = [
            start,
            news(phrasing, now),
            main_reasons(phrasing, reasons.get(row, [])),
            _what_to_do(phrasing, now, options[row]),
        ]
        yield " ".join(filter(None, said))


def _what_to_do(phrasing: Phrasing, now: RowLine, options: list[Answer]) -> str:
    say = phrasing.say
    if now.status == ALREADY_MET:
        return say("That already meets the target.")
    if now.status != FOUND:
        reason = "" if now.cause == causes.MODEL else reason_of(phrasing, now)  # that quotes its error
        return f"{no_answer(phrasing, now)} {reason}".rstrip()
    if len(options) == 1:
        advice = _advice(phrasing, options[0], phrasing.quantity, "  ")
    else:
        texts = (_advice(phrasing, answer, phrasing.quantity, "     ") for answer in options)
        numbered = (f"  {rank}. {capitalised(text)}" for rank, text in enumerate(texts, 1))
        advice = "\n".join([say("any one of these will do:"), *numbered])
    if phrasing.is_bare_policy:
        return say("To meet it, {advice}", advice=advice)
    if phrasing.cut_off:
        return say("To reach it, {advice}", advice=advice)
    return say("For {goal}, {advice}", goal=phrasing.goal(now.decision, now.starting_value), advice=advice)


def answer_sentences(tables: ResultTables) -> list[str]:
    """The advice of each line of `summary`, which can be read alone."""
    phrasing, decisions = Phrasing(tables.run), tables.outcomes["decision"].tolist()
    return [
        capitalised(_advice(phrasing, answer, phrasing.measure(decisions[answer.line.row]), ""))
        for answer in answers(tables)
    ]


def standing(phrasing: Phrasing, now: RowLine) -> str:
    """What the model says of a row now. Under a cut-off, the model's own choice of class decides nothing."""
    say = phrasing.say
    if now.cause == causes.MODEL or math.isnan(now.before):
        return say("the model gives no result.")
    if phrasing.is_bare_policy:
        return say("the policy is met.") if now.decision else say("the policy is not met.")
    if not phrasing.cut_off and phrasing.run["measure"] != "prediction":
        return say("the model says {outcome}.", outcome=phrasing.outcome(now.decision))
    parts = {"measure": phrasing.measure(), "value": phrasing.value(now.before), "cut_off": phrasing.cut_off}
    if not phrasing.cut_off:
        return say("the {measure} is {value}.", **parts)
    if now.status == ALREADY_MET:
        return say("the {measure} is {value}, at or above the cut-off of {cut_off}.", **parts)
    return say("the {measure} is {value}, below the cut-off of {cut_off}.", **parts)


def main_reasons(phrasing: Phrasing, reasons: list[Reason]) -> str:
    if not reasons:
        return ""
    texts = "; ".join(reason.text for reason in reasons)
    return phrasing.language.plural("Main reason: {reasons}.", "Main reasons: {reasons}.", len(reasons), reasons=texts)


def no_answer(phrasing: Phrasing, now: RowLine) -> str:
    goal = phrasing.say("the cut-off") if phrasing.cut_off else phrasing.goal(now.decision, now.starting_value)
    return phrasing.say(_NO_ANSWER[now.cause], goal=goal)


def notes(phrasing: Phrasing, answer: AnswerLine, measure: str) -> str:
    """What is known of an answer as a whole."""
    said = [survival(phrasing, answer), proof(phrasing, answer)]
    if phrasing.has_values:
        old, new = phrasing.values(answer.before, answer.after)
        said.insert(0, phrasing.say("The {measure} goes from {old} to {new}.", measure=measure, old=old, new=new))
    return " ".join(filter(None, said))


def _advice(phrasing: Phrasing, answer: Answer, measure: str, indent: str) -> str:
    """The steps, starting in lower case, and then what is known of them. Many steps get a line each."""
    taken = [_with_objection(phrasing, step) for step in steps(phrasing, answer)]
    ending = [broken_laws(phrasing, answer.line), notes(phrasing, answer.line, measure)]
    lengths = [len(step.text) for step in taken if step.kind != ENSUING]
    if len(lengths) == 1 or (len(lengths) <= _MOST_STEPS and sum(lengths) <= _MOST_CHARACTERS):
        return " ".join(filter(None, [*in_sentences(phrasing, taken), *ending]))
    lines = [phrasing.language.plural("make this change:", "make these {count} changes:", len(lengths))]
    for kind, group in groupby(taken, lambda step: step.kind):
        lines += [phrasing.say(HEADINGS[kind])] if kind in HEADINGS else []
        lines += [f"- {as_item(phrasing, step)}" for step in group]
    return f"\n{indent}".join(filter(None, [*lines, " ".join(filter(None, ending))]))


def _with_objection(phrasing: Phrasing, step: Step) -> Step:
    if not step.objection:
        return step
    return step._replace(text=phrasing.say("{step} (which {objection})", step=step.text, objection=step.objection))


def in_sentences(phrasing: Phrasing, taken: list[Step]) -> Iterator[str]:
    """One for each kind of step. The first starts in lower case."""
    for kind, group in groupby(taken, lambda step: step.kind):
        text = in_a_row(phrasing.language, [step.text for step in group])
        yield f"{text}." if kind == REQUIRED else phrasing.say(_OPENINGS[kind], steps=text)


def broken_laws(phrasing: Phrasing, answer: AnswerLine) -> str:
    if answer.possible:
        return ""
    if claims := phrasing.run.get("broken_laws"):
        return unlikely(phrasing, [Claim(*claims[text]) for text in answer.broken_laws])
    return unlikely(phrasing, [] if phrasing.personal else answer.broken_laws)


def given_models(run: Mapping[str, Any]) -> int:
    """How many models the user listed as the retrained ones; 0 if they were fitted for the run."""
    refit = run["settings"].get("refit")
    return len(refit) if isinstance(refit, list) else 0


def survival(phrasing: Phrasing, answer: AnswerLine) -> str:
    if math.isnan(answer.survival):
        return ""
    rate = survival_rate(phrasing, answer.survival)
    return phrasing.say("The chance that it still works after the model is retrained is {rate}.", rate=rate)


def survival_rate(phrasing: Phrasing, share: float) -> str:
    """An estimate from a sample of models never shows certainty."""
    say = phrasing.say
    if 0.01 < share < 0.99:
        rate = say("about {share}", share=percent(share))
    else:
        rate = say("about 99% or more") if share >= 0.99 else say("about 1% or less")
    if not (count := given_models(phrasing.run)):
        return rate
    return phrasing.language.plural(
        "{rate}, a rough guide from only {count} given model",
        "{rate}, a rough guide from only {count} given models",
        count,
        rate=rate,
    )


def proof(phrasing: Phrasing, answer: AnswerLine) -> str:
    if not answer.proof:
        return ""
    say, digits = phrasing.say, phrasing.language.digits
    which = say("that works") if answer.rank == 1 else say("that leaves out a part of each earlier option")
    if answer.proof == "optimal":
        return say(
            "It is proved to be the smallest permitted change {which}, {scope}.", which=which, scope=scope(phrasing)
        )
    if phrasing.stated("weights"):  # the bound is then a weighted size, which `distance` is not
        return say("It is not proved to be the smallest permitted change {which}.", which=which)
    size, bound = map(digits, number_pair(answer.distance, answer.lower_bound, 3))
    return say(
        "It is not proved to be the smallest permitted change {which}: its size is {size}, and none can be below "
        "{bound}, {scope}.",
        which=which,
        size=size,
        bound=bound,
        scope=scope(phrasing, with_gap=False),
    )


def scope(phrasing: Phrasing, *, with_gap: bool = True) -> str:
    """The limits that a proof of the smallest change keeps to, although nobody stated them."""
    say, gap = phrasing.say, with_gap and phrasing.run["settings"].get("gap", 0)
    if phrasing.run.get("assumed"):
        text = say("within the assumed limits and the range and spacing of the data's values")
    else:
        text = say("within the range and spacing of the data's values")
    return (
        say("{scope}, to within {gap}%", scope=text, gap=phrasing.language.digits(number(100 * gap))) if gap else text
    )
