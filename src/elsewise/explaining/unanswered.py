"""Why a row has no answer: its cause, what the search found, and the limits that are in the way."""

from collections.abc import Iterator, Mapping

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.limits import Limit
from elsewise.constraints.repair import follow_on
from elsewise.core import causes
from elsewise.core.arrays import Array, best_per_owner, differs, memory_blocks
from elsewise.core.errors import InputError
from elsewise.methods import no_answer
from elsewise.methods.no_answer import Finding, NoAnswer
from elsewise.methods.problem import Problem, Proposals
from elsewise.models.budget import TimeUp

_MOST_ASKED_AGAIN = 1_000
_TRIED_VALUES = 7  # of each number, evenly spaced over the data's range
_TRIED_LEVELS = 12
_MOST_LIFTED = 3  # features that go past their limits at once
# With these, a change that meets the target was found or never looked for, so no limit need be in the way.
_NOT_OF_LIMITS = (
    no_answer.UNLIKELY_ROW,
    no_answer.NONE_LIKELY,
    no_answer.FRAGILE,
    no_answer.UNSURE_ACTIONS,
    no_answer.UNSERVED,
    no_answer.OUT_OF_BOUNDS,
)


def ruled_out(bounds: RowBounds) -> dict[int, tuple[str, NoAnswer]]:
    """The cause and the reason for each row that the constraints leave nothing to search for."""
    trapped = ~bounds.stays & ~bounds.free & ~bounds.constraints.is_derived
    found = {}
    for row in np.flatnonzero(trapped.any(axis=1) | ~bounds.free.any(axis=1)).tolist():
        if columns := np.flatnonzero(trapped[row]).tolist():
            column = min(columns, key=lambda position: len(bounds.inferred_limits(row, [position])))
            finding = Finding(no_answer.OUT_OF_BOUNDS, (bounds.constraints.schema.names[column],))
            inferred = bounds.inferred_limits(row, [column])
        else:
            finding, inferred = Finding(no_answer.NOTHING_FREE), bounds.inferred_limits(row)
        found[row] = _reason(bounds, row, causes.DATA_LIMITS if inferred else causes.IMPOSSIBLE, finding, inferred)
    return found


def why_unanswered(problem: Problem, proposals: Proposals, row: int, closest: float) -> tuple[str, NoAnswer]:
    """The cause and the reason for a row that was searched. `closest` is the best value that it reached."""
    bounds, cause = problem.bounds, proposals.causes.get(row, causes.SEARCH)
    given = proposals.reasons.get(row) or Finding(no_answer.NONE_FOUND if cause == causes.SEARCH else no_answer.PROVED)
    finding = given if isinstance(given, Finding) else Finding(no_answer.OWN_WORDS, (str(given),))
    cause, reason = _reason(
        bounds, row, cause, finding, bounds.inferred_limits(row) if cause == causes.DATA_LIMITS else []
    )
    return cause, reason if problem.goal.predictor.measure == "decision" else reason._replace(closest=float(closest))


def _reason(bounds: RowBounds, row: int, cause: str, finding: Finding, inferred: list[Limit]) -> tuple[str, NoAnswer]:
    """Withdraws a proof that left out some waits, since that limit is the search's and not the data's."""
    finest = bounds.constraints.clocks.skipping(bounds.rows[row]) if cause == causes.DATA_LIMITS else None
    if finest is not None:
        cause, inferred = causes.SEARCH, []
        finding = Finding(no_answer.SKIPPED_WAITS, (bounds.constraints.schema.names[finest],))
    return cause, NoAnswer.among(finding, bounds.stated_limits(row), inferred)


def model_failures(problem: Problem) -> dict[int, NoAnswer]:
    """The reason for each row that the model cannot score. It is asked again about the first ones, for its message."""
    failed = np.flatnonzero(problem.goal.failed).tolist()
    said = {row: problem.reference.failure(problem.rows[row], problem.schema) for row in failed[:_MOST_ASKED_AGAIN]}
    return {row: NoAnswer(Finding(no_answer.MODEL_FAILS, (said.get(row, ""),))) for row in failed}


def limits_in_the_way(problem: Problem, unanswered: Mapping[int, NoAnswer]) -> dict[int, tuple[Limit, ...]]:
    """By row, the fewest limits that a change which meets the target was found to break.

    It takes two calls of the model and no search, so it finds the plain cases, and `diagnose` finds the rest.
    """
    rows = [row for row, why in unanswered.items() if why.finding.kind not in _NOT_OF_LIMITS]
    is_limited = problem.constraints.spec._stated() or problem.constraints.assumed
    if not (rows and is_limited and (values := list(_values_to_try(problem)))):
        return {}
    problem, found = problem.take(np.array(rows)), dict[int, tuple[Limit, ...]]()
    features, changes = (np.array(part) for part in zip(*values, strict=True))
    quick = problem.quickest()
    for block in memory_blocks(len(problem.rows), changes.size):
        part = problem.take(block)
        try:
            owner, codes = _promising(quick.take(block), features, changes)
            works = part.assess(owner, codes).valid if len(owner) else np.zeros(0, bool)
            each = part.bounds.broken_limits(owner[works], codes[works])
        except InputError:  # outside the constraints the model, or a user's rule, may be undefined
            continue
        except TimeUp:
            break
        broken: dict[int, list[Limit]] = {}
        for row, limits in zip(owner[works].tolist(), each, strict=True):
            broken[row] = min(broken.get(row, limits), limits, key=len)
        found |= {
            rows[block.start + row]: tuple(limits) for row, limits in broken.items() if len(limits) <= _MOST_LIFTED
        }
    return found


def _values_to_try(problem: Problem) -> Iterator[tuple[int, Array]]:
    """Each is a feature, and a row of codes that is NaN outside that feature's columns."""
    constraints, width = problem.constraints, problem.rows.shape[1]
    dummies = {group.columns.min(): group for group in constraints.groups if group.field == "one_hot"}
    for position, column in enumerate(problem.schema.columns):
        columns = [position]
        if position in dummies:
            columns, values = dummies[position].columns.tolist(), dummies[position].combinations[:_TRIED_LEVELS]
        elif column.kind == "fixed" or constraints.is_dummy[position] or constraints.is_derived[position]:
            continue
        elif column.kind == "category":
            values = np.asarray(column.values)[:_TRIED_LEVELS]
        else:
            spaced = np.linspace(column.low, column.high, _TRIED_VALUES)
            values = np.unique(constraints.domain.on_grid(np.array(position), spaced, 0).clip(column.low, column.high))
        for value in values:
            codes = np.full(width, np.nan)
            codes[columns] = value
            yield constraints.feature[position], codes


def _promising(problem: Problem, features: Array, changes: Array) -> tuple[Array, Array]:
    """Each row under its best barred changes, alone and with its best permitted ones, as the changes rank alone."""
    count, bounds = len(problem.rows), problem.bounds
    owner, tried = np.divmod(np.arange(count * len(changes)), len(changes))
    alone = _changed(problem, owner, changes[tried])
    gain = problem.assess(owner, alone).score - problem.assess(np.arange(count), problem.rows).score[owner]
    permitted = bounds.holds(owner, alone)
    helpful = np.flatnonzero((gain > 0) & differs(alone, problem.rows[owner]).any(axis=1))
    kind = 2 * (owner * len(problem.constraints.lead) + features[tried]) + permitted
    best = helpful[best_per_owner(kind[helpful], -gain[helpful])]
    best = best[np.lexsort((-gain[best], owner[best]))]
    owners, merged, most = [], [], int(problem.constraints.max_changes)
    for own in np.split(best, np.flatnonzero(np.diff(owner[best])) + 1) if len(best) else ():
        free, barred = tried[own[permitted[own]]], tried[own[~permitted[own]]]
        lifted = [
            *(barred[[at]] for at in range(len(barred))[:_MOST_LIFTED]),
            barred[:0],
            barred[:2],
            barred[:_MOST_LIFTED],
        ]
        for past in lifted:
            for size in sorted({0, max(most - len(past), 0), len(free)}):
                change = np.full(changes.shape[1], np.nan)
                for line in (*free[:size], *past):
                    change = np.where(np.isnan(changes[line]), change, changes[line])
                owners.append(owner[own[0]])
                merged.append(change)
    rows = np.array(owners, np.int64)
    return rows, _changed(problem, rows, np.reshape(merged, (len(rows), changes.shape[1])))


def _changed(problem: Problem, owner: Array, changes: Array) -> Array:
    codes = np.where(np.isnan(changes), problem.rows[owner], changes)
    return problem.schema.representable(follow_on(problem.bounds, owner, codes))
