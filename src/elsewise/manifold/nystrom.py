"""The Nyström extension, which places a new point at the weighted mean of its neighbours' diffusion coordinates."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel


@kernel
def extend(gaps: Array, near: Array, widths: Array, density: Array, coordinates: Array) -> Array:
    """`gaps` are each point's distances to the landmarks at `near`. The other arrays are by landmark."""
    placed, weights = np.empty((len(near), coordinates.shape[1])), np.empty(near.shape[1])
    for i in range(len(near)):
        width, greatest, total, point = 1e-150, -np.inf, 0.0, placed[i]
        for k in range(len(weights)):
            width = max(width, gaps[i, k])
        for k in range(len(weights)):
            weights[k] = -(gaps[i, k] * gaps[i, k]) / (width * widths[near[i, k]])
            greatest = max(greatest, weights[k])
        for k in range(len(weights)):
            # Shifted, or every weight of a far point would underflow to 0.
            weights[k] = np.exp(weights[k] - greatest) / density[near[i, k]]
            total += weights[k]
        for axis in range(len(point)):
            point[axis] = 0.0
        for k in range(len(weights)):
            share, landmark = weights[k] / total, coordinates[near[i, k]]
            for axis in range(len(point)):
                point[axis] += share * landmark[axis]
    return placed
