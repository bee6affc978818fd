"""A compiled copy is never trusted: the user's own model has the last word on everything that was found on it."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.explaining.advice import Answers
from elsewise.explaining.verification import AnswerArrays, Verified
from elsewise.methods.base import Method
from elsewise.methods.problem import Problem
from elsewise.models.goal import Goal

_TOLERANCE = 1e-4  # of the output's scale: well above single precision's error, and below any real difference


def confirm(method: Method, problem: Problem, verified: Verified) -> tuple[Verified, Array]:
    """What the user's model confirms, with its own figures, and the rows on which it disagrees with the copy.

    The rows, their answers and the ends of the answers' intervals go to the model together, since a call is dear.
    """
    reference, answers, count = problem.reference, verified.answers, len(problem.rows)
    ends_owner, ends = _interval_ends(method, problem, answers)
    owner = np.concatenate([np.arange(count), answers.owner, ends_owner])
    codes = np.vstack([problem.rows, answers.codes, ends])
    outputs, decisions = problem.model.ask(codes)
    goal = Goal.of(problem.goal.target, reference.predictor, reference.profile, outputs[:count], decisions[:count])
    predictions = goal.predictions(owner, outputs, decisions)

    refused = (goal.decision != problem.goal.decision) | ~_agree(goal, goal.before, problem.goal.before) | goal.met
    refused[owner[count:][~predictions.valid[count:]]] = True
    after = predictions.value[count : count + len(answers.owner)]
    refused[answers.owner[~_agree(goal, after, answers.after)]] = True
    answers = answers._replace(after=after)
    if refused.any():
        answers = answers.take(~refused[answers.owner])
    unanswered = {row: why for row, why in verified.unanswered.items() if not refused[row]}
    return replace(verified, goal=goal, answers=answers, unanswered=unanswered), np.flatnonzero(refused)


def _agree(goal: Goal, own: Array, copied: Array) -> Array:
    return np.abs(own - copied) <= _TOLERANCE * (goal.profile.spread + np.abs(own))


def _interval_ends(method: Method, problem: Problem, answers: AnswerArrays) -> tuple[Array, Array]:
    ends = np.stack([answers.works_from, answers.works_to])
    side, line, column = np.nonzero(~np.isnan(ends) & (ends != answers.codes) & problem.bounds.free[answers.owner])
    codes = Answers(method, problem, answers.owner, answers.codes).with_value(line, column, ends[side, line, column])
    return answers.owner[line], codes
