"""What becomes of one row that is edited by hand: its decision, what it breaks, and its page for the person."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from elsewise.constraints.repair import after_edit
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import Probability
from elsewise.methods.problem import Problem
from elsewise.models.goal import Goal
from elsewise.presentation.goals import outcome_phrases
from elsewise.presentation.laws import law_phrase
from elsewise.presentation.letter import letter as letter_page
from elsewise.results.tables import NOT_FOUND
from elsewise.serve import replies, words
from elsewise.serve.cells import Row, as_json
from elsewise.serve.service import Service

ONLY_ROW = np.zeros(1, np.intp)
_SCALE_MARGIN = 0.05  # of the gauge's length at each end, so that a target at its end still shows


def edited_problem(
    service: Service, deadline: float, row: Row, edited: Row | None, constraints: Constraints | None = None
) -> tuple[Problem, Array]:
    """The problem of `row`, whose goal an edit does not move, and the codes of the edited row."""
    # Both are read together, so that one schema holds the blanks and IDs of both.
    frame = service.cells.frame([row] if edited is None else [row, edited])
    both = service.engine.problem(frame, service.target, constraints, deadline=deadline)
    problem = both.take(slice(1))
    return problem, (both.rows if edited is None else after_edit(problem.bounds, ONLY_ROW, both.rows[1:]))[0]


def what_if(service: Service, deadline: float, row: Row, edited: Row | None, constraints: Any) -> replies.WhatIf:
    problem, codes = edited_problem(service, deadline, row, edited, service.merged(constraints))
    goal, phrasing, both = problem.goal, service.phrasing, np.array([problem.rows[0], codes])
    outputs, decisions = problem.model.ask(both)
    for line in (0, 1):
        service.check_scored(np.isnan(outputs[[line], 0]), both[[line]])
    if goal.undefined[0]:
        raise InputError("The prediction for this row is 0, so a change relative to it means nothing.")
    wanted = outcome_phrases(goal)["goal"][0]
    before, after = (_standing(service, goal, wanted, outputs[[line]], decisions[[line]]) for line in (0, 1))
    is_edited = edited is not None
    laws = problem.laws.broken(ONLY_ROW, codes[None])[0] if is_edited else []
    return {
        "goal": phrasing.goal(wanted, goal.before[0]),
        "scale": _scale(service, before, after),
        "before": before,
        "after": after if is_edited else None,
        "row": service.cells.row(problem.schema, codes),
        "broken": words.broken_constraints(phrasing, problem.bounds, codes) if is_edited else [],
        "unlikely": [f"This may not be possible: in real cases, {law_phrase(phrasing, law)}." for law in laws],
    }


def _standing(service: Service, goal: Goal, wanted: str, outputs: Array, decisions: Array) -> replies.Standing:
    phrasing, judged = service.phrasing, goal.predictions(ONLY_ROW, outputs, decisions)
    value, meets_target = float(judged.value[0]), bool(judged.valid[0])
    low, high = _target_interval(goal, outputs[0], value, float(judged.score[0]))
    has_rival = goal.by_decision and goal.predictor.gives_probabilities and outputs.shape[1] > 2
    has_rival = has_rival and goal.wanted[0].sum() == 1
    if goal.by_decision:
        decided = outcome_phrases(Goal.of(goal.target, goal.predictor, goal.profile, outputs, decisions))["decision"]
        outcome = phrasing.outcome(decided[0]).strip("'")
    elif isinstance(goal.target, Probability):
        outcome = "reaches the cut-off" if meets_target else "below the cut-off"
    else:
        outcome = phrasing.value(value)
    return {
        **service.prediction(goal, decisions[0], value, meets_target),
        "low": as_json(low),
        "high": as_json(high),
        "outcome": outcome,
        "value_text": "" if goal.predictor.is_regressor else words.value_text(phrasing, value, low),
        "distance": words.distance(phrasing, phrasing.measure(wanted), value, low, high, meets_target, has_rival),
    }


def _target_interval(goal: Goal, outputs: Array, value: float, score: float) -> tuple[float, float]:
    """The values that meet the target. Among several classes, the target's must pass the likeliest other one's."""
    if goal.predictor.is_regressor:
        return float(goal.low[0]), float(goal.high[0])
    if isinstance(goal.target, Probability):
        return goal.target.at_least, np.inf
    if not goal.predictor.gives_probabilities:
        return value - score, np.inf
    if len(outputs) == 2:
        return float(expit(goal.threshold[0])), np.inf
    wanted = goal.wanted[0]  # the likeliest wanted class must make up its gap to the likeliest other
    return value + float(outputs[~wanted].max() - outputs[wanted].max()), np.inf


def _scale(service: Service, *standings: replies.Standing) -> list[float] | None:
    """The ends of the gauge: wide enough for the model's usual values, these ones and the target."""
    if service.run["measure"] in ("probability", "decision"):
        return [0.0, 1.0] if service.phrasing.has_values else None
    shown = [end for standing in standings for end in (standing["value"], standing["low"], standing["high"])]
    values = [*np.nanquantile(service.sample_goal.before, [0.02, 0.98]), *(end for end in shown if end is not None)]
    margin = _SCALE_MARGIN * (max(values) - min(values)) or 1.0
    return [float(min(values) - margin), float(max(values) + margin)]


def letter(
    service: Service, deadline: float, row: Row, edited: Row | None, constraints: Any, id: str | None
) -> replies.Letter:
    """The edited row is verified as any answer is, so no page promises what the model would refuse."""
    spec = service.merged(constraints)
    problem, codes = edited_problem(service, deadline, row, edited, spec)
    asked, plan = (problem.schema.to_pandas(lines) for lines in (problem.rows, codes[None]))
    noun = "Case" if id is None or service.cases is None else service.cases.index.name
    asked.index = plan.index = pd.Index(["entered by hand" if id is None else id], name=noun)
    result = service.engine.verify(asked, plan, service.target, spec)
    if result.status["status"].iloc[0] == NOT_FOUND:
        raise InputError("The edited row misses the target or breaks a constraint, so it is no plan to print.")
    return {"html": letter_page(result, 0)}
