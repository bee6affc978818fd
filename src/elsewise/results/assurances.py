"""What is known of an answer beyond its validity: laws that it breaks, its survival, and what was proved of it."""

from typing import Any, NamedTuple

from elsewise.core.text import counted, number, number_pair, percent
from elsewise.results.laws import law_phrase
from elsewise.results.lines import AnswerLine
from elsewise.results.phrasing import Phrasing
from elsewise.results.tables import ResultTables

_MOST_LAWS = 3  # named in one sentence
_FRAGILE = 0.9  # under this rate of survival, readers are pointed to the method that does better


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
