"""Two samplers for an energy E on a box. Each runs many chains at once, a line of `start` each."""

from collections.abc import Callable

import numpy as np

from elsewise.core.arrays import Array

_STRIDES = np.array([0.1, 0.3, 1.0, 3.0])  # in standard deviations


def langevin(
    gradient: Callable[[Array], Array],
    start: Array,
    low: Array,
    high: Array,
    rng: np.random.Generator,
    *,
    steps: int,
    rate: float,
    noise: float,
) -> Array:
    """SGLD: u ← u − (rate/2)·∇E(u) + noise·N(0, I), clipped to the box.

    With noise² = rate, both small, it samples exp(−E). Less noise gathers the chains where the energy is least.
    """
    points = start
    for _ in range(steps):
        points = np.clip(points - rate / 2 * gradient(points) + noise * rng.standard_normal(points.shape), low, high)
    return points


def metropolis(
    energy: Callable[[Array], Array],
    start: Array,
    low: Array,
    high: Array,
    rng: np.random.Generator,
    *,
    steps: int,
    unordered: Array,
) -> Array:
    """Samples exp(−E) with one call of `energy` a step. Coordinates that are `unordered` are drawn afresh, not nudged.

    Proposals vary in stride and in how many coordinates they move, so that no tuning is needed. All are symmetric.
    """
    points, current = start, energy(start)
    chains, size = start.shape
    width = np.where(high > low, high - low, 1.0)
    for _ in range(steps):
        moved = rng.random(start.shape) < rng.choice([0.0, 0.1, 0.3], (chains, 1))
        moved[np.arange(chains), rng.integers(size, size=chains)] = True
        nudged = points + rng.choice(_STRIDES, (chains, 1)) * rng.standard_normal(start.shape)
        reflected = high - np.abs((nudged - low) % (2 * width) - width)
        drawn = np.where(unordered, rng.uniform(low, high, start.shape), reflected)
        proposal = np.where(moved & (high > low), drawn, points)
        proposed = energy(proposal)
        accepted = rng.exponential(size=chains) >= proposed - current
        points, current = np.where(accepted[:, None], proposal, points), np.where(accepted, proposed, current)
    return points
