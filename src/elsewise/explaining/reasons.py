"""Why a row has no answer: its cause, and a sentence that names what is in the way."""

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.limits import limits_sentence
from elsewise.core import causes
from elsewise.core.errors import listing
from elsewise.core.text import number
from elsewise.methods.problem import Problem, Proposals

ALREADY_MET = "The row already meets the target."
ZERO_PREDICTION = "The prediction is 0, so a change relative to it is undefined. Give a Range as the target."
STOPPED = {
    None: "",
    "time_limit": "The time limit passed before this row was finished.",
    "interrupt": "The run was interrupted before this row was finished.",
    "terminate": "The run was terminated before this row was finished.",
    "error": "An error ended the run before this row was finished.",
}
_MOST_ASKED_AGAIN = 1_000


def ruled_out(bounds: RowBounds) -> dict[int, tuple[str, str]]:
    """The cause and the reason for each row that the constraints leave nothing to search for."""
    names = bounds.constraints.schema.names
    trapped = ~bounds.stays & ~bounds.free & ~bounds.constraints.is_derived
    found = {}
    for row in np.flatnonzero(trapped.any(axis=1) | ~bounds.free.any(axis=1)).tolist():
        columns = np.flatnonzero(trapped[row])
        if len(columns):
            column = min(columns.tolist(), key=lambda position: len(bounds.inferred_limits(row, [position])))
            inferred = bounds.inferred_limits(row, [column])
            reason = f"{listing([names[column]])} is outside its range or `moves`, and no other value is open to it."
            reason += limits_sentence("The constraints are", bounds.stated_limits(row))
        else:
            inferred = bounds.inferred_limits(row)
            reason = "The constraints leave no feature free to change." + limits_sentence(
                "They are", bounds.stated_limits(row)
            )
        reason += limits_sentence("This rests on limits that come from the data", inferred)
        found[row] = _if_proved(bounds, row, causes.DATA_LIMITS if inferred else causes.IMPOSSIBLE, reason)
    return found


def unanswered(problem: Problem, proposals: Proposals, row: int, closest: float) -> tuple[str, str]:
    """The cause and the reason for a row that was searched. `closest` is the best value that it reached."""
    reason = proposals.reasons.get(row) or _none_found(problem.bounds, row)
    measure = problem.goal.predictor.measure
    reached = (
        "" if measure == "decision" or np.isnan(closest) else f" The closest {measure} reached was {number(closest)}."
    )
    cause, reason = _if_proved(problem.bounds, row, proposals.causes.get(row, causes.SEARCH), reason)
    return cause, reason + reached


def _if_proved(bounds: RowBounds, row: int, cause: str, reason: str) -> tuple[str, str]:
    """Withdraws a proof that left out some waits, since that limit is the search's and not the data's."""
    finest = bounds.constraints.clocks.skipping(bounds.rows[row]) if cause == causes.DATA_LIMITS else None
    if finest is None:
        return cause, reason
    steps = f" It tried only waits that end on a step of {listing([bounds.constraints.schema.names[finest]])}."
    return causes.SEARCH, _none_found(bounds, row) + steps


def _none_found(bounds: RowBounds, row: int) -> str:
    limits = limits_sentence("They are", bounds.stated_limits(row))
    return f"The search found no change that meets the target within the constraints.{limits}"


def model_failures(problem: Problem) -> dict[int, str]:
    """The reason for each row that the model cannot score. It is asked again about the first ones, for its message."""
    failed = np.flatnonzero(problem.goal.failed).tolist()
    said = {row: problem.reference.failure(problem.rows[row], problem.schema) for row in failed[:_MOST_ASKED_AGAIN]}
    return {row: f"The model cannot score this row. {said.get(row, '')}".strip() for row in failed}
