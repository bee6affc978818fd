from typing import Any

from elsewise.models.goal import Goal


def outcome_phrases(goal: Goal) -> dict[str, Any]:
    return {"decision": (labels := [*goal.predictor.classes, None][goal.decision[0]],), "goal": (labels,)}
