"""What each row is after, and what the model says of it now, as phrases."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.text import class_name, number, prediction_range
from elsewise.models.goal import Goal


def goal_phrase(goal: Goal, row: int) -> str:
    """One row's goal: "'good'", or "a prediction of at least 30"."""
    if goal.predictor.is_regressor:
        return prediction_range(goal.low[row], goal.high[row])
    label = class_name(goal.classes(row))
    at_least = getattr(goal.target, "at_least", None)
    return label if at_least is None else f"a probability of {label} of at least {number(at_least)}"


def outcome_phrases(goal: Goal) -> dict[str, Array]:
    """The columns `decision` and `goal` of a result's `outcomes`."""
    if goal.predictor.is_regressor:
        goals = [goal_phrase(goal, row) for row in range(len(goal.before))]
        return {"decision": np.full(len(goals), "", object), "goal": np.array(goals, dtype=object)}
    labels = np.array([*(class_name(label) for label in goal.predictor.classes), "another label"], dtype=object)
    _, first, which = np.unique(goal.wanted, axis=0, return_index=True, return_inverse=True)
    return {
        "decision": labels[goal.decision],
        "goal": np.array([goal_phrase(goal, row) for row in first], dtype=object)[which.ravel()],
    }
