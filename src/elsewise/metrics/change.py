"""Metrics of a counterfactual against its own row: whether it works, and how much it asks."""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array, memory_blocks, rank_within
from elsewise.core.text import counted, number
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.models.goal import Goal, check_target
from elsewise.models.predictor import Predictor
from elsewise.objectives.distance import step_sizes
from elsewise.objectives.noise import executed

NOISE_DRAWS = 100
_SIBLINGS = 100  # diversity compares an answer with at most this many others


def violations(audit: Audit) -> Array:
    return np.sum([np.zeros(len(audit.codes)), *audit.broken.values()], axis=0)


def l1_mad(audit: Audit) -> Array:
    return _number_steps(audit, audit.problem.schema.mad).sum(axis=1)


def l1_std(audit: Audit) -> Array:
    return _mean(_number_steps(audit, audit.problem.schema.scale))


def l0_categorical(audit: Audit) -> Array:
    return _mean(audit.changed[:, audit.space.measured][:, audit.space.categorical])


def gower(audit: Audit) -> Array:
    return _gower(audit, audit.origin, audit.codes)


def diffusion(audit: Audit) -> Array:
    return audit.problem.reference.geometry.diffusion(audit.origin, audit.codes)


def diversity(audit: Audit) -> Array:
    """The mean Gower distance to the row's other answers; NaN for an answer that has none."""
    order = np.argsort(audit.owner, kind="stable")
    owner, codes = audit.owner[order], audit.codes[order]
    place, size = rank_within(owner), np.bincount(owner)[owner]
    if size.max() == 1:
        raise DoesNotApply("No row has more than one counterfactual.")
    others, total = np.minimum(size - 1, _SIBLINGS), np.zeros(len(owner))
    for offset in range(1, others.max() + 1):
        line = np.flatnonzero(others >= offset)
        total[line] += _gower(audit, codes[line], codes[line - place[line] + (place[line] + offset) % size[line]])
    return (total / np.where(others > 0, others, np.nan))[np.argsort(order)]


def robustness(audit: Audit) -> Array:
    """The share of noisy executions of a valid answer that the model, and every other model given, accepts."""
    problem, settings = audit.problem, audit.settings
    others = [_same_goal(problem.goal, problem.reference.recognise(model)) for model in settings.also_valid_for]
    draws, width = NOISE_DRAWS if settings.noise else 1, audit.codes.shape[1]
    errors = settings.noise * audit.rng(1).standard_normal((draws, width))
    shares = np.zeros(len(audit.codes))
    for block in memory_blocks(len(shares), errors.size):
        noisy = executed(problem.constraints, audit.origin[block], audit.codes[block], errors)
        owner, accepted = np.repeat(audit.owner[block], draws), np.ones(len(noisy), bool)
        for goal in (problem.goal, *others):
            outputs = problem.budget.outputs(goal.predictor, problem.schema, noisy)
            decisions = problem.budget.decisions(goal.predictor, problem.schema, noisy, outputs)
            accepted &= goal.predictions(owner, outputs, decisions).valid
        shares[block] = accepted.reshape(-1, draws).mean(axis=1)
    judges = f"the model and {counted(len(others), 'other')}" if others else "the model"
    audit.notes["robustness"] = (
        f"{counted(draws, 'draw')} of noise, {number(settings.noise)} standard deviations on each changed number, "
        f"judged by {judges}."
    )
    return shares * audit.valid


def _same_goal(goal: Goal, other: Predictor) -> Goal:
    """The same labels or bounds, asked of another model, whose classes may come in another order."""
    check_target(goal.target, other)
    if other.is_regressor:
        return replace(goal, predictor=other)
    wanted, which = np.unique(goal.position, return_inverse=True)
    positions = np.array([other.class_position(goal.predictor.classes[position]) for position in wanted])
    return replace(goal, predictor=other, position=positions[which])


def _number_steps(audit: Audit, scale: Array) -> Array:
    constraints = audit.problem.constraints
    return step_sizes(constraints, audit.origin, audit.codes, scale)[:, constraints.numeric[constraints.lead]]


def _gower(audit: Audit, a: Array, b: Array) -> Array:
    return _mean(step_sizes(audit.problem.constraints, a, b, audit.space.ranges)[:, audit.space.measured])


def _mean(by_feature: Array) -> Array:
    """0 where the data has no feature of the kind."""
    return by_feature.sum(axis=1) / max(by_feature.shape[1], 1)
