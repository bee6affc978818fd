"""A row's target, as linear conditions on the model's final scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy.special import entr, logit, logsumexp, softmax

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.targets import Probability
from elsewise.methods.exact.networks import layers_of, without_hidden_layers
from elsewise.methods.reference import Reference
from elsewise.models.compiled import CompiledModel
from elsewise.models.compiled.policy import CompiledPolicy
from elsewise.models.compiled.structure import LIKELIEST, Operation, Stage, Structure
from elsewise.models.goal import Goal

CURE = 'Use method="nearest", which searches for the smallest change without a proof.'
_FARTHEST = np.float64(1e100).view(np.int64)  # no score comes near it, and no stage overflows to NaN on it
_TRIALS = 256  # scores that are tried at once in the search for a threshold
_MOST_UNITS = 1_000
_SINGLE = 2 * float(np.finfo(np.float32).eps)


class Conditions(NamedTuple):
    """`weights @ scores >= least`. With `softmax_of`, these are only some tangents of a convex condition.

    With several `alternatives` the conditions fall into that many equal runs, and it is enough to meet one run.
    """

    weights: Array  # (conditions, final scores)
    least: Array
    exact_votes: bool = False  # a forest's votes are compared, and the model decides a tie just as the copy does
    softmax_of: "Softmax | None" = None
    alternatives: int = 1

    def with_tangent(self, scores: Array) -> "Conditions":
        assert self.softmax_of is not None
        weights, least = self.softmax_of.tangents(self.softmax_of.shares(scores)[None])
        return self._replace(weights=np.vstack([self.weights, weights]), least=np.append(self.least, least))


@dataclass(frozen=True)
class Softmax:
    """The class at `position` has at least the log odds `odds`, under the softmax of `scale` times the scores."""

    position: int
    odds: float
    scale: float

    def margin(self, scores: Array) -> float:
        rivals = np.delete(scores, self.position)
        return float(self.scale * scores[self.position] - logsumexp(self.scale * rivals) - self.odds)

    def shares(self, scores: Array) -> Array:
        return softmax(self.scale * np.delete(scores, self.position))

    def tangents(self, shares: Array) -> tuple[Array, Array]:
        """Log-sum-exp is at least any weighted mean plus the entropy of its weights, here the rivals' `shares`."""
        return self.scale * np.insert(-shares, self.position, 1.0, axis=1), self.odds + entr(shares).sum(axis=1)

    def conditions(self, classes: int) -> Conditions:
        shares = np.vstack([np.eye(classes - 1), np.full(classes - 1, 1 / (classes - 1))])
        return Conditions(*self.tangents(shares), softmax_of=self)


def check_model(reference: Reference) -> None:
    if (model := reference.compiled) is None:
        note = reference.compiled_note
        raise InputError(f"The method 'exact' needs a model whose structure it can read. {note}", CURE)
    if isinstance(model, CompiledPolicy):
        for part, copy in zip(model.parts.models, model.copies, strict=True):
            _check_structure(copy, f"the part {part.name!r}")
    else:
        _check_structure(model, "this model")
    if note := reference.proof_note:
        raise InputError(f"The method 'exact' can prove nothing about this model. {note}", CURE)


def _check_structure(model: CompiledModel, name: str) -> None:
    refusal = f"The method 'exact' cannot serve {name}"
    (head, *others), (layers,) = model.structure.heads, layers_of(model)
    if others:
        cure = f"Calibrate with ensemble=False. {CURE}"
        raise InputError(f"{refusal}: it is the mean of several calibrated models.", cure)
    units, width = 0, layers.raw.stop
    for operation, matrix, _ in layers.stages:
        if operation == Operation.AFFINE:
            width = matrix.shape[1]
        elif operation == Operation.RELU:
            units += width
        else:
            raise InputError(
                f"{refusal}: it is a network with the activation {operation.name.lower()}, not ReLU.", CURE
            )
    if units > _MOST_UNITS:
        raise InputError(f"{refusal}: it has {units:,} hidden units, and the limit is {_MOST_UNITS:,}.", CURE)
    if width > 1 and not all(map(_keeps_order, head.stages[head.hidden :])):
        raise InputError(f"{refusal}: its classes are calibrated one by one.", CURE)


def conditions_of(goal: Goal, model: CompiledModel) -> list[Conditions]:
    """For each row. Every candidate that meets the goal meets them, but for rounding in the scores."""
    if isinstance(model, CompiledPolicy):
        return [_of_policy(model)] * len(goal.wanted)
    model = without_hidden_layers(model)
    structure = model.structure
    votes = goal.by_decision and structure.decision.position == LIKELIEST and _counts_votes(structure)
    if len(structure.intercept) == 1:
        return _on_one_score(goal, model, votes)
    if isinstance(goal.target, Probability):
        chance = goal.target.at_least * (1 - (_SINGLE if structure.single_precision else 1e-15))
        if (found := _probability(structure, goal.wanted[0], chance)) is None:
            raise InputError(
                "The method 'exact' cannot serve this Probability target for this model of several classes.",
                f"Give the class or classes alone as the target. {CURE}",
            )
        return [found] * len(goal.wanted)
    # Some wanted class must beat every class that is not wanted. A tie goes to the first class.
    wanted, rivals, unit = np.flatnonzero(goal.wanted[0]), np.flatnonzero(~goal.wanted[0]), np.eye(model.width)
    own, rival = np.repeat(wanted, len(rivals)), np.tile(rivals, len(wanted))
    beats = Conditions(unit[own] - unit[rival], np.where(rival < own, 1e-300, 0), votes, alternatives=len(wanted))
    return [beats] * len(goal.wanted)


def nearness_to(goal: Goal, row: int, model: CompiledModel, target: Conditions) -> Conditions | None:
    """Conditions whose least margin is greatest where the reported value is closest to the target, if there are any."""
    if goal.predictor.is_policy:  # its parts have no common scale
        return None
    structure = without_hidden_layers(model).structure
    if len(structure.intercept) > 1 and goal.predictor.gives_probabilities:
        return _probability(structure, goal.wanted[row], 0.5)
    if np.isinf(target.least).any():  # no score at all would do
        return Conditions(target.weights[np.isinf(target.least)], np.zeros(np.isinf(target.least).sum()))
    return target._replace(exact_votes=False) if target.alternatives == 1 else None


def _of_policy(policy: CompiledPolicy) -> Conditions:
    """The conditions of all its models. Its formulas join the program as rules."""
    spans = [layers.final for layers in layers_of(policy)]
    width = spans[-1].stop if spans else 0
    runs = [[(np.zeros((1, width)), np.array([-1.0]))]]  # always met, so that formulas alone make a program too
    for part, copy, span in zip(policy.parts.models, policy.copies, spans, strict=True):
        (own,) = conditions_of(part.goal, copy)
        if own.softmax_of is not None:
            cause = f"The method 'exact' cannot serve the part {part.name!r}: a Probability among several classes."
            raise InputError(cause, f"Give the class alone as its target. {CURE}")
        weights = np.pad(own.weights, ((0, 0), (span.start, width - span.stop)))
        runs.append(list(zip(np.split(weights, own.alternatives), np.split(own.least, own.alternatives), strict=True)))
    choices = list(product(*runs))
    weights, least = map(np.concatenate, zip(*chain(*choices), strict=True))
    return Conditions(weights, least, alternatives=len(choices))


def _counts_votes(structure: Structure) -> bool:
    operations = [stage.operation for stage in structure.heads[0].stages]
    return operations in ([Operation.DIVIDE], [Operation.DIVIDE, Operation.AFFINE])


def _keeps_order(stage: Stage) -> bool:
    """Whether the greatest entry of a vector stays the greatest."""
    if stage.operation == Operation.AFFINE:
        matrix = stage.parameters
        return matrix[0, 0] > 0 and np.array_equal(matrix, matrix[0, 0] * np.eye(*matrix.shape))
    return stage.operation != Operation.INTERPOLATE


def _probability(structure: Structure, wanted: Array, chance: float) -> Conditions | None:
    stages, classes = structure.heads[0].stages, len(structure.intercept)
    operations = [stage.operation for stage in stages]
    if operations == [Operation.DIVIDE]:
        return Conditions(1.0 * wanted[None], chance * stages[0].parameters)
    if wanted.sum() == 1 and operations in ([Operation.SOFTMAX], [Operation.AFFINE, Operation.SOFTMAX]):
        scale = stages[0].parameters[0, 0] if len(stages) > 1 else 1.0
        return Softmax(int(wanted.argmax()), float(logit(chance)), scale).conditions(classes)
    return None


def _on_one_score(goal: Goal, model: CompiledModel, votes: bool) -> list[Conditions]:
    """Every stage is monotone, so each end of the target is a threshold on the score, which bisection finds."""
    at_low, at_high = model.outputs_of_scores(np.array([[-1.0], [1.0]]) * _FARTHEST.view(np.float64))
    rises = np.where(at_high >= at_low, 1.0, -1.0)[goal.wanted.argmax(axis=1)]
    if goal.predictor.is_regressor:
        ends = [(way, bounds) for way, bounds in ((1.0, goal.low), (-1.0, goal.high)) if np.isfinite(bounds).any()]
        tests = [(partial(_is_past, model, way, bounds), way * rises) for way, bounds in ends]
    else:
        tests = [(partial(_is_class, model, goal), rises)]
    ways, least = np.zeros((2, len(rises), len(tests)))
    for side, (test, way) in enumerate(tests):
        ways[:, side], least[:, side] = way, _thresholds(test, way)
    return [Conditions(way[:, None], bounds, votes) for way, bounds in zip(ways, least, strict=True)]


def _rounding(model: CompiledModel) -> float:
    """The share by which the model's own outputs may be off. A step of a calibration curve is the same in both."""
    stepwise = any(stage.operation == Operation.INTERPOLATE for stage in model.structure.heads[0].stages)
    return 0.0 if stepwise else _SINGLE if model.structure.single_precision else 1e-15


def _is_past(model: CompiledModel, way: float, bounds: Array, scores: Array) -> Array:
    values = model.outputs_of_scores(scores.reshape(-1, 1)).reshape(scores.shape)
    return way * values >= way * bounds - _rounding(model) * np.abs(bounds)


def _is_class(model: CompiledModel, goal: Goal, scores: Array) -> Array:
    outputs = model.outputs_of_scores(scores.reshape(-1, 1))
    lines, position = np.arange(scores.size), np.tile(goal.wanted.argmax(axis=1), len(scores))
    if isinstance(goal.target, Probability):
        return (outputs[lines, position] >= goal.target.at_least - _rounding(model)).reshape(scores.shape)
    if model.structure.single_precision:
        outputs[lines, position] += _rounding(model)
    return np.asarray(model.decisions(outputs) == position).reshape(scores.shape)


def _thresholds(passes: Callable[[Array], Array], way: Array) -> Array:
    """For each row, the least value of `way` × score that passes. `passes` takes scores as (trials, rows)."""

    def number(ranks: Array) -> Array:  # floats are in the order of their bits
        return np.copysign(np.abs(ranks).view(np.float64), ranks)

    low, high = np.full(len(way), -_FARTHEST), np.full(len(way), _FARTHEST)
    always, ever = passes(way * number(np.array([low, high])))
    parts = max(_TRIALS // len(way), 2)
    while (high > low + 1).any():
        trials = np.minimum(low + np.arange(1, parts)[:, None] * np.maximum(high // parts - low // parts - 1, 1), high)
        passed = passes(way * number(trials))
        high = np.where(passed, trials, high).min(axis=0)
        low = np.where(trials < high, trials, low).max(axis=0)
    return np.where(always, -np.inf, np.where(ever, number(high), np.inf))
