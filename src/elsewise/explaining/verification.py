"""The guarantee. Whatever a method proposes, only what the model and every constraint accept gets through.

On a compiled copy this is provisional, until `confirmation` has asked the user's own model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from elsewise.core.arrays import Array, best_per_owner, first_of_each
from elsewise.core.errors import InputError
from elsewise.explaining.advice import Answers
from elsewise.explaining.ranges import ranges_of
from elsewise.explaining.unanswered import why_unanswered
from elsewise.methods.base import Method
from elsewise.methods.no_answer import NoAnswer
from elsewise.methods.objectives import effects
from elsewise.methods.problem import Problem, Proposals
from elsewise.models.goal import Goal, Predictions


class AnswerArrays(NamedTuple):
    """One entry per answer, sorted by row and best first."""

    owner: Array
    codes: Array
    after: Array
    diffusion: Array
    support: Array
    possible: Array
    details: Array  # of dicts
    effect: Array  # this and the next two are by feature
    sign: Array
    needed: Array
    works_from: Array  # this and the next two are by column
    works_to: Array
    open_ended: Array
    ranges_proved: Array
    corners: Array  # of arrays of codes, which `confirmation` puts to the model

    @classmethod
    def none(cls, columns: int, features: int) -> "AnswerArrays":
        by_feature, by_column, flags = np.zeros((0, features)), np.zeros((0, columns)), np.zeros(0, bool)
        per_answer = np.zeros(0), np.zeros(0), np.zeros(0), flags, np.zeros(0, object)
        advice = by_feature > 0, by_column, by_column, by_column > 0, flags, np.zeros(0, object)
        return cls(np.zeros(0, np.int64), by_column, *per_answer, by_feature, by_feature, *advice)

    def take(self, which: Array) -> "AnswerArrays":
        return AnswerArrays(*(part[which] for part in self))


class Unanswered(NamedTuple):
    cause: str
    reason: NoAnswer
    closest: float  # the value nearest to the target that a permitted candidate reached


@dataclass(frozen=True)
class Verified:
    """What was found for the rows of one problem, by their positions in it."""

    goal: Goal
    answers: AnswerArrays
    unanswered: Mapping[int, Unanswered]
    overruled: Array  # rows with no answer, although the model's probabilities favoured one of their candidates


def verify(method: Method, problem: Problem, proposals: Proposals, n: int, whole: Problem | None = None) -> Verified:
    """If `problem` keeps to a part of the data's range, `whole` is the same without that limit, for the ranges."""
    goal = problem.goal
    owner, codes = _checked(problem, proposals)
    codes = problem.schema.representable(codes) if proposals.repaired else problem.repair(owner, codes)
    kept = first_of_each(owner, codes) if len(owner) > 1 else np.arange(len(owner))
    kept = kept[problem.bounds.holds(owner[kept], codes[kept])]
    owner, codes = owner[kept], codes[kept]
    outputs, decisions = problem.scorer.ask(codes, owner)
    predictions = goal.predictions(owner, outputs, decisions)

    best = np.flatnonzero(goal.firm(owner, predictions))
    best = best[best_per_owner(owner[best], count=n)]
    details: list[Mapping[str, Any]] = [
        {} if proposals.details is None else proposals.details[position] for position in kept[best].tolist()
    ]
    found = Answers(method, problem, owner[best], codes[best])
    answers = _described(found, whole or problem, predictions.value[best], details)
    missing = np.flatnonzero(np.bincount(answers.owner, minlength=len(problem.rows)) == 0)
    if not len(missing):
        return Verified(goal, answers, {}, missing)
    closest, unanswered = _closest(goal, owner, predictions), {}
    for row in missing.tolist():
        value = proposals.closest.get(row, closest[row])
        unanswered[row] = Unanswered(*why_unanswered(problem, proposals, row, value), value)
    favoured = owner[goal.firm(owner, goal.predictions(owner, outputs)) & (not goal.profile.decides_apart)]
    return Verified(goal, answers, unanswered, np.intersect1d(favoured, missing))


def _checked(problem: Problem, proposals: Proposals) -> tuple[Array, Array]:
    """A user's own method may get these wrong, and compiled kernels do not check their indices."""
    owner, codes = np.asarray(proposals.owner, dtype=np.int64), np.asarray(proposals.codes, dtype=float)
    codes = codes if codes.size else problem.rows[:0]
    fits = owner.ndim == 1 and codes.shape == (len(owner), problem.rows.shape[1])
    if not fits or ((owner < 0) | (owner >= len(problem.rows))).any():
        raise InputError(
            "The method's proposals must have one line of codes, and one position in `problem.rows`, each."
        )
    return owner, codes


def _described(answers: Answers, whole: Problem, after: Array, details: list[Mapping[str, Any]]) -> AnswerArrays:
    """The answers with all that a result says of them."""
    problem, owner, codes = answers.problem, answers.owner, answers.codes
    constraints = problem.constraints
    if not len(owner):
        return AnswerArrays.none(codes.shape[1], len(constraints.lead))
    # A larger action would have other effects, so the values of a causal answer cannot be varied one by one.
    has_effects = np.array(["effects" in own for own in details])
    *ranges, longest = ranges_of(replace(answers, problem=whole), after, has_effects)
    if constraints.is_clock.any():
        waits = constraints.wait(problem.rows[owner], codes)
        timed = zip(details, waits.tolist(), np.maximum(waits, longest).tolist(), strict=True)
        details = [{**own, "wait": wait, "longest_wait": most} for own, wait, most in timed]
    if len(lines := np.flatnonzero(~answers.possible)):
        for line, laws in zip(lines.tolist(), problem.laws.broken(owner[lines], codes[lines]), strict=True):
            details[line] = {**details[line], "broken_laws": list(laws)}
    forced = answers.for_laws
    for line in np.flatnonzero(forced.any(axis=1)).tolist():
        names = [str(constraints.feature_names[feature]) for feature in np.flatnonzero(forced[line]).tolist()]
        details[line] = {**details[line], "for_laws": names}
    alone = effects(constraints, problem.goal, problem.rows, owner, codes, problem.scorer.outputs)
    return AnswerArrays(
        owner,
        codes,
        after,
        problem.geometry.diffusion(owner, codes),
        problem.geometry.support(owner, codes),
        answers.possible,
        np.fromiter(details, object, len(details)),
        alone.effect,
        alone.sign,
        answers.needed,
        *ranges,
    )


def _closest(goal: Goal, owner: Array, predictions: Predictions) -> Array:
    """For each row, the value of its nearest miss, or its own if that is nearer to the target."""
    closest = goal.before.copy()
    nearest = best_per_owner(owner, predictions.miss, -goal.toward[owner] * predictions.value)
    whose, reached = owner[nearest], predictions.value[nearest]
    closest[whose] = np.where((reached - closest[whose]) * goal.toward[whose] > 0, reached, closest[whose])
    return closest
