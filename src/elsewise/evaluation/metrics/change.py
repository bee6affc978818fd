"""Metrics of a counterfactual against its own row: whether it works, and how much it asks."""

import numpy as np

from elsewise.core.arrays import Array, memory_blocks, rank_within
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.core.text import counted, number
from elsewise.evaluation.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.methods.durable.refits import METRIC_REFITS, Refit, check_refit, fit_refits
from elsewise.methods.durable.survival import RefitGoals
from elsewise.methods.objectives import executed, step_sizes
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.goal import Goal
from elsewise.models.scorer import ModelScorer

NOISE_DRAWS = 100
_SIBLINGS = 100  # diversity compares an answer with at most this many others
_STREAM = 1  # of seeds, so that these are never the refits that `Durable` used


def violations(inputs: MetricInputs) -> Array:
    return np.sum([np.zeros(len(inputs.codes)), *inputs.broken.values()], axis=0)


def l1_mad(inputs: MetricInputs) -> Array:
    return _number_steps(inputs, inputs.problem.schema.mad).sum(axis=1)


def l1_std(inputs: MetricInputs) -> Array:
    return _mean(_number_steps(inputs, inputs.problem.schema.scale))


def l0_categorical(inputs: MetricInputs) -> Array:
    return _mean(inputs.changed[:, inputs.space.measured][:, inputs.space.categorical])


def gower(inputs: MetricInputs) -> Array:
    return _gower(inputs, inputs.origin, inputs.codes)


def diffusion(inputs: MetricInputs) -> Array:
    return inputs.problem.reference.geometry.diffusion(inputs.origin, inputs.codes)


def diversity(inputs: MetricInputs) -> Array:
    """The mean Gower distance to the row's other answers; NaN for an answer that has none."""
    order = np.argsort(inputs.owner, kind="stable")
    owner, codes = inputs.owner[order], inputs.codes[order]
    place, size = rank_within(owner), np.bincount(owner)[owner]
    if size.max() == 1:
        raise DoesNotApply("No row has more than one counterfactual.")
    others, total = np.minimum(size - 1, _SIBLINGS), np.zeros(len(owner))
    for offset in range(1, others.max() + 1):
        line = np.flatnonzero(others >= offset)
        total[line] += _gower(inputs, codes[line], codes[line - place[line] + (place[line] + offset) % size[line]])
    return (total / np.where(others > 0, others, np.nan))[np.argsort(order)]


def robustness(inputs: MetricInputs) -> Array:
    """The share of noisy executions of a valid answer that the model, and every other model given, accepts."""
    problem, settings = inputs.problem, inputs.settings
    others = [_under(problem, model) for model in settings.also_valid_for]
    draws, width = NOISE_DRAWS if settings.noise else 1, inputs.codes.shape[1]
    errors = settings.noise * inputs.rng(1).standard_normal((draws, width))
    shares = np.zeros(len(inputs.codes))
    for block in memory_blocks(len(shares), errors.size):
        noisy = executed(problem.constraints, inputs.origin[block], inputs.codes[block], errors)
        owner, accepted = np.repeat(inputs.owner[block], draws), np.ones(len(noisy), bool)
        for goal in (problem.goal, *others):
            scorer = ModelScorer(goal.predictor, problem.schema, problem.budget)
            accepted &= goal.predictions(owner, *scorer.ask(noisy)).valid
        shares[block] = accepted.reshape(-1, draws).mean(axis=1)
    judges = f"the model and {counted(len(others), 'other')}" if others else "the model"
    inputs.notes["robustness"] = (
        f"{counted(draws, 'draw')} of noise, {number(settings.noise)} standard deviations on each changed number, "
        f"judged by {judges}."
    )
    return shares * inputs.valid


def _under(problem: Problem, model: object) -> Goal:
    """The rows' goal under another model."""
    other = problem.reference.with_model(model).for_target(problem.goal.target)
    return problem.goal.under(other.goal(problem.goal.target, problem.rows, problem.schema))


def _number_steps(inputs: MetricInputs, scale: Array) -> Array:
    constraints = inputs.problem.constraints
    return step_sizes(constraints, inputs.origin, inputs.codes, scale)[:, constraints.numeric[constraints.lead]]


def _gower(inputs: MetricInputs, a: Array, b: Array) -> Array:
    return _mean(step_sizes(inputs.problem.constraints, a, b, inputs.space.ranges)[:, inputs.space.measured])


def _mean(by_feature: Array) -> Array:
    """0 where the data has no feature of the kind."""
    return by_feature.sum(axis=1) / max(by_feature.shape[1], 1)


@once
def _bootstrap_refits(reference: Reference) -> list[Refit]:
    return fit_refits(reference, None, METRIC_REFITS, _STREAM)


def survival(inputs: MetricInputs) -> Array:
    """The share of refits that accept each answer; 0 for an answer that is not valid now."""
    reference, refit = inputs.problem.reference, inputs.settings.refit
    check_refit(refit)
    if refit is not None:
        refits = fit_refits(reference, refit, METRIC_REFITS, _STREAM)
    else:
        try:
            refits = _bootstrap_refits(reference)
        except InputError as error:
            raise DoesNotApply(str(error)) from error
    source = "given model" if isinstance(refit, list | tuple) else "retrained model"
    inputs.notes["survival"] = f"Judged by {counted(len(refits), source)}."
    accepted = RefitGoals(inputs.problem, refits).predictions(inputs.owner, inputs.codes).valid
    return accepted.mean(axis=0) * inputs.valid
