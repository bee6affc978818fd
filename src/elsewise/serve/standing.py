"""Where a row stands against its target, in figures and in words. A probability is a percentage throughout."""

import copy
import math
import re
from typing import Any

import numpy as np
from scipy.special import expit

from elsewise.core.arrays import Array
from elsewise.core.targets import Probability
from elsewise.core.text import capitalised, number, number_pair
from elsewise.methods.problem import Problem
from elsewise.models.goal import Goal
from elsewise.models.policy import parts_of
from elsewise.presentation.phrasing import Phrasing
from elsewise.serve import replies
from elsewise.serve.cells import as_json
from elsewise.serve.service import Service

ONLY_ROW = np.zeros(1, np.intp)
_SIGNS = {" <= ": " ≤ ", " >= ": " ≥ ", " == ": " = ", " != ": " ≠ ", " * ": " × "}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_SCALE_MARGIN = 0.05  # of the gauge's length at each end, so that a target at its end still shows


def standings(service: Service, problem: Problem, codes: Array) -> list[replies.Standing]:
    """Of each line of `codes`, against the goal of the problem's one row."""
    goal, phrasing, found = problem.goal, _aimed(service, problem.goal), []
    outputs, decisions = problem.model.ask(codes)
    for line in range(len(codes)):
        service.check_scored(np.isnan(outputs[[line], 0]), codes[[line]])
    for output, decision, parts in zip(outputs, decisions, _parts(service, problem, codes), strict=True):
        judged = goal.predictions(ONLY_ROW, output[None], decision[None])
        value, is_met = float(judged.value[0]), bool(judged.valid[0])
        low, high = _target_interval(goal, output, value, float(judged.score[0]))
        edge = min((low, high), key=lambda end: abs(end - value))
        if parts:
            passed = sum(part["passed"] for part in parts)
            figure, distance = "", service.say("Requirements passed: {some} of {all}.", some=passed, all=len(parts))
        elif phrasing.has_values:
            figure = _figure(service, phrasing, value, edge)
            distance = f"{capitalised(phrasing.measure(service.label(goal.decision[0])))}: {figure}."
            if is_met == (low <= value <= high) and math.isfinite(edge):  # or the decision rests on more than this
                distance += f" {_gap(service, goal, value, edge, edge == low)}"
        else:
            figure, distance = "", service.say("How close the decision is cannot be told.")
        standing: replies.Standing = {
            **service.prediction(decision, value, is_met),
            "low": as_json(low),
            "high": as_json(high),
            "outcome": _outcome(service, goal, decision, figure, is_met),
            "value_text": "" if goal.predictor.is_regressor else figure,
            "distance": distance,
            "parts": parts,
        }
        found.append(standing)
    return found


def goal_text(service: Service, goal: Goal) -> str:
    phrasing = _aimed(service, goal)
    if phrasing.is_bare_policy:
        return service.say("every requirement is passed")
    if isinstance(goal.target, Probability):
        return service.say(
            "{measure} at {low} or more", measure=phrasing.measure(), low=_percent(service, goal.target.at_least)
        )
    return phrasing.goal(service.label(goal.decision[0]), goal.before[0])


def scale(service: Service, shown: list[replies.Standing]) -> list[float] | None:
    """The ends of the gauge: wide enough for the model's usual values, these ones and the target."""
    if service.run["measure"] in ("probability", "decision"):
        return [0.0, 1.0] if service.phrasing.has_values else None
    ends = [end for standing in shown for end in (standing["value"], standing["low"], standing["high"])]
    values = [*np.nanquantile(service.sample_goal.before, [0.02, 0.98]), *(end for end in ends if end is not None)]
    margin = _SCALE_MARGIN * (max(values) - min(values)) or 1.0
    return [float(min(values) - margin), float(max(values) + margin)]


def _aimed(service: Service, goal: Goal) -> Phrasing:
    """Someone who is back keeps the target of their first visit, which need not be the server's."""
    phrasing = copy.copy(service.phrasing)
    phrasing.target = goal.target
    return phrasing


def _parts(service: Service, problem: Problem, codes: Array) -> list[list[replies.Part]]:
    if (policy := parts_of(problem.goal.predictor)) is None:
        return [[] for _ in codes]
    phrasing, margins = service.phrasing, policy.margins(problem.schema.decode(codes))
    rules = {
        part.name: _SIGN.sub(lambda sign: _SIGNS[sign[0]], phrasing.formula(part.text)) for part in policy.formulas
    }
    return [
        [
            {"label": capitalised(phrasing.spaced(name)), "rule": rules.get(name, ""), "passed": bool(own[line] > 0)}
            for name, own in margins.items()
        ]
        for line in range(len(codes))
    ]


def _outcome(service: Service, goal: Goal, decision: Any, figure: str, is_met: bool) -> str:
    phrasing = _aimed(service, goal)
    if goal.predictor.is_regressor:
        return figure
    if goal.by_decision and not phrasing.is_bare_policy:
        return capitalised(phrasing.outcome(service.label(decision)))
    worded = None if goal.by_decision else phrasing.verdict(is_met)
    return capitalised(worded or (service.say("criteria met") if is_met else service.say("criteria not met")))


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


def _percent(service: Service, share: float) -> str:
    return service.language.digits(f"{number(100 * share, 4)}%")


def _figure(service: Service, phrasing: Phrasing, value: float, edge: float) -> str:
    """Never rounded onto certainty, or onto the target's `edge`."""
    if service.run["measure"] != "probability":
        return phrasing.value(value)
    if 0 < value < 0.01 < edge:
        return service.say("under 1%")
    if edge < 0.99 < value < 1:
        return service.say("over 99%")
    return service.language.digits(f"{number_pair(100 * value, 100 * edge, 2)[0]}%")


def _gap(service: Service, goal: Goal, value: float, edge: float, is_least: bool) -> str:
    """How far a value is from the nearer end of the target, which among several classes is its rival's probability."""
    say, phrasing = service.say, _aimed(service, goal)
    if service.run["measure"] == "probability":
        shown = float(number_pair(100 * value, 100 * edge, 2)[0])  # so that the sentence's own figures add up
        size = service.language.digits(number(abs(shown - 100 * edge), 4))
        size, end = say("1 point") if size == "1" else say("{size} points", size=size), _percent(service, edge)
    else:
        size, end = phrasing.effect(abs(value - edge)).lstrip("+"), phrasing.value(edge)
    if goal.by_decision and goal.predictor.gives_probabilities and goal.wanted.shape[1] > 2 and goal.wanted.sum() == 1:
        aim = say("the {end} of the likeliest other outcome", end=end)
    else:
        aim = say("the {end} needed", end=end) if is_least else say("the {end} allowed", end=end)
    if value == edge:
        return say("That is exactly {aim}.", aim=aim)
    if value < edge:
        return say("That is {size} below {aim}.", size=size, aim=aim)
    return say("That is {size} above {aim}.", size=size, aim=aim)
