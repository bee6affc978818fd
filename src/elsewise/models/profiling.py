"""Watches the model on the data, to learn its scale and where its own `predict` draws the line."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.schema import Schema
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import Goal, OutputProfile
from elsewise.models.predictor import Predictor

# Lines across the boundary, points on each, and how often to close in: the threshold is then known to a millionth.
_PAIRS, _POINTS, _ROUNDS = 8, 33, 4


def observe(predictor: Predictor, schema: Schema, codes: Array, outputs: Array, decisions: Array) -> OutputProfile:
    """`outputs` and `decisions` are the model's for `codes`, all of which it can score."""
    if predictor.is_regressor:
        return OutputProfile(spread=float(outputs.std()) or 1.0)
    profile = OutputProfile()
    if predictor.gives_probabilities and (outputs <= 0).any():
        profile = OutputProfile(floor=float(np.clip(outputs[outputs > 0].min() / 2, profile.floor, 1e-2)))
    if predictor.own_decision is None:
        return profile

    def ask(points: Array) -> tuple[Array, Array]:
        budget = EvaluationBudget()
        outputs = budget.outputs(predictor, schema, points)
        return outputs, budget.decisions(predictor, schema, points, outputs)

    seen = [(outputs, decisions), *_near_the_boundary(ask, schema, codes, decisions)]
    outputs, decisions = np.vstack([part for part, _ in seen]), np.concatenate([part for _, part in seen])
    scored = ~np.isnan(outputs[:, 0])
    outputs, decisions = outputs[scored], decisions[scored]
    if len(seen) > 1 and (predictor.likeliest(outputs) == decisions).all():
        return profile
    profile = replace(profile, decides_apart=True)
    if len(predictor.classes) != 2 or not {0, 1} <= set(decisions):
        return profile
    goal = Goal.of(predictor.classes[1], predictor, profile, outputs, decisions)
    score = goal.predictions(np.arange(len(outputs)), outputs).score
    return replace(profile, threshold=float(score[decisions == 1].min() + score[decisions == 0].max()) / 2)


def _near_the_boundary(
    ask: Callable[[Array], tuple[Array, Array]], schema: Schema, codes: Array, decisions: Array
) -> list[tuple[Array, Array]]:
    """Outputs and decisions along lines between differently decided rows, closing in on where the decision turns."""
    alike = decisions == decisions[0]
    count = min(_PAIRS, alike.sum(), (~alike).sum())
    if not count:
        return []
    start, end, lines = codes[alike][:count, None], codes[~alike][:count, None], np.arange(count)
    turns_at = np.linspace(0, 1, codes.shape[1] + 2)[1:-1]  # where each category switches over
    low, width, seen = np.zeros(count), 1.0, []
    for _ in range(_ROUNDS):
        along = (low[:, None] + width * np.linspace(0, 1, _POINTS))[:, :, None]
        switched = np.where(along < turns_at, start, end)
        points = np.where(schema.numeric & ~np.isnan(end - start), start + along * (end - start), switched)
        seen.append(ask(schema.representable(points.reshape(-1, codes.shape[1]))))
        turned = (seen[-1][1].reshape(count, -1) != decisions[0]).argmax(axis=1)
        low, width = along[lines, np.maximum(turned - 1, 0), 0], width / (_POINTS - 1)
    return seen
