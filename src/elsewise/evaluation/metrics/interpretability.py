"""IM1 and IM2 (Van Looveren and Klaise 2021): how well autoencoders of each class reconstruct a point."""

from collections.abc import Callable, Hashable
from itertools import pairwise

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.text import counted
from elsewise.data.onehot import OneHotSpace
from elsewise.evaluation.metrics.faithfulness import samples
from elsewise.evaluation.metrics.inputs import DoesNotApply
from elsewise.evaluation.metrics.reference_set import FEWEST_ROWS, TargetGroup, class_members

_HIDDEN = (20, 10)
_BATCH, _EPOCHS, _MOST_STEPS, _RATE = 128, 500, 4_000, 5e-3
Reconstruct = Callable[[Array], Array]
_EPSILON = 1e-7
_BOTTLENECK = 6
_TRAINING_ROWS = 10_000
_MOST_AXES = 2_000


class Reconstructor:
    """Layers of d, 20, 10 and `bottleneck` units and back, trained by Adam on the squared error.

    Hidden layers are ReLU. The bottleneck is linear, because a narrow ReLU layer dies too easily.
    """

    def __init__(self, points: Array, bottleneck: int, rng: np.random.Generator) -> None:
        widths = [points.shape[1], *_HIDDEN, bottleneck, *_HIDDEN[::-1], points.shape[1]]
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]  # the last line is the bias
        self._linear = (len(_HIDDEN), len(self._shapes) - 1)
        self._centre = points.mean(axis=0)
        flat = np.zeros(sum(lines * outputs for lines, outputs in self._shapes))
        self._layers = self._as_layers(flat)
        for layer in self._layers:
            layer[:-1] = rng.normal(0, np.sqrt(1 / len(layer)), layer[:-1].shape)
        self._train(flat, points - self._centre, rng)

    def __call__(self, points: Array) -> Array:
        return self._forward(points - self._centre)[-1] + self._centre

    def _as_layers(self, flat: Array) -> list[Array]:
        """Views, so that one update of `flat` moves every layer."""
        parts = np.split(flat, np.cumsum([lines * outputs for lines, outputs in self._shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _forward(self, points: Array) -> list[Array]:
        values = [points]
        for depth, layer in enumerate(self._layers):
            summed = values[-1] @ layer[:-1] + layer[-1]
            values.append(summed if depth in self._linear else np.maximum(summed, 0))
        return values

    def _train(self, flat: Array, points: Array, rng: np.random.Generator) -> None:
        gradient, mean, square = np.zeros((3, len(flat)))
        slopes = self._as_layers(gradient)
        for step in range(1, min(_EPOCHS * -(-len(points) // _BATCH), _MOST_STEPS) + 1):
            values = self._forward(points[rng.integers(len(points), size=_BATCH)])
            error = (values[-1] - values[0]) / _BATCH
            for depth in reversed(range(len(slopes))):
                error = error if depth in self._linear else error * (values[depth + 1] > 0)
                slopes[depth][:-1], slopes[depth][-1] = values[depth].T @ error, error.sum(axis=0)
                error = error @ self._layers[depth][:-1].T
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            flat -= _RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)


def error_ratio(points: Array, target: Reconstruct, source: Reconstruct) -> Array:
    """IM1."""
    return _squared(points - target(points)) / (_squared(points - source(points)) + _EPSILON)


def disagreement(points: Array, target: Reconstruct, everything: Reconstruct) -> Array:
    """IM2."""
    return _squared(target(points) - everything(points)) / (np.abs(points).sum(axis=1) + _EPSILON)


def im1(group: TargetGroup) -> Array:
    reference = group.inputs.problem.reference

    def source(position: int) -> Reconstruct:
        if reference.predictor.is_regressor:
            known = reference.shuffled[~np.isnan(reference.labels[reference.shuffled])]
            return _trained(group, ("missing", group.key), reference.codes[known[~np.isin(known, group.members)]])
        if group.goal.wanted[0, position]:
            return _of_target(group)
        return _trained(group, ("class", position), reference.codes[class_members(group.inputs, position)])

    return _by_source(group, _of_target(group), source)


def im2(group: TargetGroup) -> Array:
    reference, target = group.inputs.problem.reference, _of_target(group)
    seen = reference.shuffled[~np.isin(reference.shuffled, group.members[: group.held_out])]
    everything = _trained(group, ("all", group.key), reference.codes[seen])
    return disagreement(_space(group).encode(group.codes), target, everything)


def im1_faithfulness(group: TargetGroup) -> Array:
    if group.goal.predictor.is_regressor:
        raise DoesNotApply("It sets the model's samples of two classes against each other, and a regression has none.")
    _space(group)  # refuses before anything is sampled

    def source(position: int) -> Reconstruct:
        return _trained(group, ("samples", position), samples(group, position).codes)

    return _by_source(group, _trained(group, ("samples", group.key), samples(group).codes), source)


def _by_source(group: TargetGroup, target: Reconstruct, source: Callable[[int], Reconstruct]) -> Array:
    """IM1 of each line, against the class that the model gives its row."""
    points, inputs = _space(group).encode(group.codes), group.inputs
    decision, scores = inputs.problem.goal.decision[inputs.owner[group.paired]], np.full(len(points), np.nan)
    if (decision < 0).all():
        raise DoesNotApply("The model gives the rows no label that is among its classes.")
    for position in np.unique(decision[decision >= 0]):
        scores[decision == position] = error_ratio(points[decision == position], target, source(int(position)))
    return scores


def _of_target(group: TargetGroup) -> Reconstruct:
    group.require_shared_target()
    group.require_real_rows(FEWEST_ROWS, "an autoencoder")
    return _trained(group, ("real rows", group.key), group.real_rows.codes[group.held_out :], fewest=1)


def _trained(group: TargetGroup, key: Hashable, codes: Array, fewest: int = FEWEST_ROWS) -> Reconstructor:
    inputs, space = group.inputs, _space(group)
    if len(codes) < fewest:
        raise DoesNotApply(
            f"The data has {counted(len(codes), 'row')} of the outcome being left, and an autoencoder needs {fewest}."
        )
    bottleneck = min(_BOTTLENECK, len(inputs.space.categorical) - 1)
    return inputs.problem.reference.fitted(
        (Reconstructor, key, inputs.space.key),
        lambda: Reconstructor(space.encode(codes[:_TRAINING_ROWS]), bottleneck, inputs.rng(4)),
    )


def _space(group: TargetGroup) -> OneHotSpace:
    schema = group.inputs.problem.reference.schema
    axes = schema.numeric.sum() + sum(column.known_levels for column in schema.columns if column.kind == "category")
    if len(group.inputs.space.categorical) < 2:
        raise DoesNotApply("An autoencoder must be narrower than the data, which has fewer than two features.")
    if axes > _MOST_AXES:
        raise DoesNotApply(f"One-hot coding gives {axes:,} columns, and the autoencoders' limit is {_MOST_AXES:,}.")
    return OneHotSpace(schema)


def _squared(gaps: Array) -> Array:
    return (gaps**2).sum(axis=1)
