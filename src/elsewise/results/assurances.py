"""What is known of an answer beyond its validity: laws that it breaks, its survival, and what was proved of it."""

from elsewise.core.text import counted, number, number_pair, percent
from elsewise.results.lines import AnswerLine
from elsewise.results.phrasing import Phrasing

_MOST_LAWS = 3  # named in one sentence


def broken_laws(phrasing: Phrasing, answer: AnswerLine) -> str:
    if answer.possible:
        return ""
    laws = [phrasing.translated(law, formula=True) for law in answer.broken_laws[:_MOST_LAWS]]
    which = f": {'; '.join(laws)}" if laws else ""
    patterns = "patterns" if len(laws) > 1 else "a pattern"
    return f"This may not be possible, as it breaks {patterns} that real cases keep{which}."


def given_models(phrasing: Phrasing) -> int:
    """How many models the user listed as the retrained ones; 0 if they were fitted for the run."""
    refit = phrasing.run["settings"].get("refit")
    return len(refit) if isinstance(refit, list) else 0


def survival(phrasing: Phrasing, answer: AnswerLine) -> str:
    if answer.survival is None:
        return ""
    # An estimate from a sample of models never shows certainty.
    chance = f"about {percent(answer.survival)}" if answer.survival < 0.99 else "about 99% or more"
    count = given_models(phrasing)
    basis = f", a rough guide from only {counted(count, 'given model')}" if count else ""
    return f"The chance that it still works after the model is retrained is {chance}{basis}."


def proof(phrasing: Phrasing, answer: AnswerLine) -> str:
    if not answer.proof:
        return ""
    among = "" if answer.rank == 1 else ", apart from those that change everything that an earlier option does"
    gap = phrasing.run["settings"].get("gap", 0)
    if answer.proof == "optimal":
        within = f", to within {number(100 * gap)}%" if gap else ""
        return f"It is proved to be the smallest permitted change that works{among}{within}."
    size, bound = number_pair(answer.distance, answer.lower_bound, 3)
    return f"It is not proved to be the smallest: its size is {size}, and no answer can be below {bound}{among}."
