"""A small autoencoder in NumPy, for judging how well a set of rows explains a point."""

from itertools import pairwise

import numpy as np

from elsewise.core.arrays import Array

_HIDDEN = (20, 10)
_BATCH, _EPOCHS, _MOST_STEPS, _RATE = 128, 500, 4_000, 5e-3


class Autoencoder:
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
