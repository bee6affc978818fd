"""Why a row has no answer, in words for the analyst."""

import math
from collections.abc import Sequence

from elsewise.constraints.limits import Limit
from elsewise.core import causes
from elsewise.core.text import number
from elsewise.methods import no_answer
from elsewise.methods.no_answer import Finding, NoAnswer
from elsewise.presentation.language import later
from elsewise.presentation.limits import clauses
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.tables import RowLine

_MOST_NAMED = 6
MEETS_THE_TARGET = "The row already meets the target."
USE_A_POLICY = "A rule limits only the answers. To make it part of the decision, state it in ew.Policy."
ZERO_PREDICTION = later("The prediction is 0, so a change relative to it is undefined. Give a Range as the target.")
_STOPPED = {
    "time_limit": later("The time limit passed before this row was finished."),
    "interrupt": later("The run was interrupted before this row was finished."),
    "terminate": later("The run was terminated before this row was finished."),
    "error": later("An error ended the run before this row was finished."),
}
_PROVED = (no_answer.PROVED, no_answer.PROVED_BUT_NOT_CLOSEST)
_FINDINGS = {
    **dict.fromkeys(_PROVED, later("It is proved that no permitted change meets the target.")),
    no_answer.KNOCKED_OUT: later("It is proved that no permitted change meets the requirement on {name}."),
    no_answer.NONE_FOUND: later("The search found no change that meets the target within the constraints."),
    no_answer.PROOF_UNFINISHED: later(
        "The search found no change that meets the target, and it was not proved in the time allowed that there is "
        "none."
    ),
    no_answer.COPY_FAILS: later(
        "The search found no change that meets the target, and nothing is proved, since the model's copy does not "
        "hold for this row."
    ),
    no_answer.SKIPPED_WAITS: later(
        "The search found no change that meets the target. It tried only waits that end on a step of {name}."
    ),
    no_answer.OUT_OF_BOUNDS: later("{name} is outside its range or `moves`, and no other value is open to it."),
    no_answer.NOTHING_FREE: later("The constraints leave no feature free to change."),
    no_answer.ZERO_PREDICTION: ZERO_PREDICTION,
    no_answer.FRAGILE: later(
        "The search found changes that meet the target now, but none that survives retraining {asked}% of the time. "
        "The best rate reached was {reached}%."
    ),
    no_answer.NO_NEIGHBOUR: later(
        "No real row that the constraints permit is within one step. Raise `radius` from {radius}."
    ),
    no_answer.BARRED_NEIGHBOURS: later(
        "Every real row that can be reached breaks a constraint, and FACE returns only real rows."
    ),
    no_answer.DOUBTFUL_NEIGHBOURS: later(
        "The real rows within reach that meet the target fall short of `confidence`, have another label or are "
        "isolated. Lower `confidence` or raise `radius`."
    ),
    no_answer.REFUSED_NEIGHBOURS: later("No real row that can be reached within the constraints meets the target."),
    no_answer.UNSURE_ACTIONS: later(
        "Some actions are expected to meet the target, but none with enough confidence. Lower `gamma`."
    ),
    no_answer.NO_ACTION: later("No action was found that meets the target and whose effects keep to the constraints."),
    no_answer.EMPTY_SPHERES: later(
        "No point of any sphere, out to the edge of the permitted values, meets the target."
    ),
    no_answer.UNLIKELY_ROW: later(
        "The features that cannot change are too unusual: the likeliest row found with them reaches only the quantile "
        "{reached}, and {asked} is asked. Lower `quantile`."
    ),
    no_answer.NONE_LIKELY: later(
        "The search found no change that meets the target and reaches the quantile {asked} of likelihood within the "
        "constraints."
    ),
    no_answer.UNSERVED: later("None of the shared actions works for this row."),
}
_CLOSEST = {
    "probability": later("The closest probability reached was {value}."),
    "prediction": later("The closest prediction reached was {value}."),
    "score": later("The closest score reached was {value}."),
}


def reason_of(phrasing: Phrasing, now: RowLine) -> str:
    """A result that an earlier release stored has only the English of its day."""
    return now.reason if now.no_answer is None else reason(phrasing, now.cause, NoAnswer.from_json(now.no_answer))


def reason(phrasing: Phrasing, cause: str, why: NoAnswer) -> str:
    """What is in the way comes first, if that is known, and then the other limits need no listing."""
    say, said = phrasing.say, []
    if why.in_the_way:
        said.append(say("What is in the way: {limits}.", limits=_listed(phrasing, why.in_the_way)))
    inferred = _listed(phrasing, why.inferred, why.unlisted[1])
    if cause == causes.DATA_LIMITS and inferred and why.finding.kind in _PROVED:
        said.append(
            say("It is proved that no change works within limits that you did not state: {limits}.", limits=inferred)
        )
    else:
        said.append(_finding(phrasing, why.finding))
        said.append(inferred and say("This rests on limits that you did not state: {limits}.", limits=inferred))
    if not why.in_the_way and (limits := _listed(phrasing, why.stated, why.unlisted[0])):
        said.append(say("The constraints are: {limits}.", limits=limits))
    if not math.isnan(why.closest):
        said.append(say(_CLOSEST[phrasing.run["measure"]], value=phrasing.language.digits(number(why.closest))))
    if why.finding.kind == no_answer.PROVED_BUT_NOT_CLOSEST:
        said.append(say("A permitted change may come closer than any that was found."))
    return " ".join(filter(None, said))


def breaks_a_rule(rule: str) -> str:
    return f"The row already meets the target, although it breaks the rule {rule}. {USE_A_POLICY}"


def model_fails(why: NoAnswer) -> str:
    """It quotes the model's error, so it is for the analyst's tables alone."""
    return f"The model cannot score this row. {why.finding.facts[0]}".strip()


def _finding(phrasing: Phrasing, finding: Finding) -> str:
    say, (kind, facts) = phrasing.say, finding
    match kind:
        case no_answer.OWN_WORDS:
            return str(facts[0])
        case no_answer.MODEL_FAILS:
            return model_fails(NoAnswer(finding))
        case no_answer.STOPPED:
            return say(_STOPPED[facts[0]]) if facts[0] else ""
        case no_answer.KNOCKED_OUT:
            return say(_FINDINGS[kind], name=f"'{facts[0]}'")
        case no_answer.SKIPPED_WAITS | no_answer.OUT_OF_BOUNDS:
            return say(_FINDINGS[kind], name=phrasing.mention(facts[0]))
    numbers = [phrasing.language.digits(number(fact)) for fact in facts]
    names = ("radius",) if kind == no_answer.NO_NEIGHBOUR else ("asked", "reached")
    return say(_FINDINGS[kind], **dict(zip(names, numbers, strict=False)))


def _listed(phrasing: Phrasing, limits: Sequence[Limit], unlisted: int = 0) -> str:
    """With semicolons, since a clause may hold a list of its own."""
    said = clauses(phrasing, limits)
    more = unlisted + max(len(said) - _MOST_NAMED, 0)
    others = [phrasing.language.plural("and {count} other limit", "and {count} other limits", more)] * bool(more)
    return "; ".join([*said[:_MOST_NAMED], *others])
