"""A compiled copy is never trusted: the user's own model has the last word on everything that was found on it."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.explaining.advice import agree
from elsewise.explaining.verification import Verified
from elsewise.methods.problem import Problem
from elsewise.models.compiled.deciding import decided_by_outputs
from elsewise.models.goal import Goal


def confirm(problem: Problem, verified: Verified) -> tuple[Verified, Array]:
    """What the user's model confirms, with its own figures, and the rows on which it disagrees with the copy.

    The rows, their answers and the corners of the answers' boxes go to the model together, since a call is dear.
    """
    reference, answers, count = problem.reference, verified.answers, len(problem.rows)
    corner_owner = answers.owner.repeat([len(corners) for corners in answers.corners])
    owner = np.concatenate([np.arange(count), answers.owner, corner_owner])
    codes = np.vstack([problem.rows, answers.codes, *answers.corners])
    outputs, decisions = _asked(problem, codes)
    goal = Goal.of(problem.goal.target, reference.predictor, reference.profile, outputs[:count], decisions[:count])
    predictions = goal.predictions(owner, outputs, decisions)

    refused = (goal.decision != problem.goal.decision) | ~agree(goal, goal.before, problem.goal.before) | goal.met
    refused[owner[count:][~predictions.valid[count:]]] = True
    after = predictions.value[count : count + len(answers.owner)]
    refused[answers.owner[~agree(goal, after, answers.after)]] = True
    answers = answers._replace(after=after, corners=np.empty(len(after), object))
    if refused.any():
        answers = answers.take(~refused[answers.owner])
    unanswered = {row: why for row, why in verified.unanswered.items() if not refused[row]}
    return replace(verified, goal=goal, answers=answers, unanswered=unanswered), np.flatnonzero(refused)


def _asked(problem: Problem, codes: Array) -> tuple[Array, Array]:
    """The model's outputs and its decisions. Those take a second call, unless the outputs settle them."""
    model = problem.model
    outputs = model.outputs(codes, exact=True)
    decisions, unsure = model.predictor.likeliest(outputs), ~decided_by_outputs(model.predictor, outputs)
    if unsure.any():
        decisions[unsure] = model.decisions(codes[unsure], outputs[unsure], exact=True)
    return outputs, decisions
