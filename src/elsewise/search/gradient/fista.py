"""FISTA on a hinge, an elastic net and a guiding term, with a search for the hinge's weight: guided prototypes."""

from functools import partial

import numpy as np

from elsewise.core.arrays import Array
from elsewise.search.gradient.autodiff import Function, Tensor, gradient
from elsewise.search.gradient.runs import ParallelRuns

_GROWTH = 10.0  # of the hinge's weight, until some weight has worked
_LEAK = 1e-3  # of the log odds' slope, since a probability near 0 has none for any weight to magnify


def fista(
    runs: ParallelRuns,
    guide: Function,
    *,
    weight: float,
    sparsity: float,
    margin: float,
    rate: float,
    steps: int,
    rounds: int,
) -> Array:
    """Keeps the valid row of least elastic net, and returns the last iterates. `guide` is a loss on all the points."""
    feasible, active = runs.feasible, runs.active
    weights, failed, worked = np.full(len(active), float(weight)), np.zeros(len(active)), np.full(len(active), np.inf)
    hinge = partial(_hinge, runs, margin)
    for _ in range(rounds):
        points = ahead = feasible.project(active, feasible.origin)
        succeeded = np.zeros(len(active), bool)
        for step in range(steps):
            runs.evaluate(ahead)
            change = runs.space.encode(runs.codes) - feasible.origin
            runs.keep_best((sparsity * np.abs(change) + change**2).sum(axis=1))
            succeeded |= runs.valid
            slope = weights[:, None] * runs.slope(hinge) + 2 * (ahead - feasible.origin) + gradient(guide, ahead)
            moved = feasible.step(active, ahead, rate * np.sqrt(1 - step / steps) * slope, np.array(sparsity))
            points, ahead = moved, feasible.project(active, moved + step / (step + 3) * (moved - points))
        failed, worked = np.where(succeeded, failed, weights), np.where(succeeded, weights, worked)
        weights = np.where(np.isinf(worked), _GROWTH * weights, (failed + worked) / 2)
    return points


def _hinge(runs: ParallelRuns, margin: float, logits: Tensor) -> Tensor:
    """How far the likeliest other class leads the target, or the target falls short of a raised edge."""
    targets, lead = runs.targets(), runs.log_odds(logits) - runs.edge()
    chances = logits.softmax(1)
    own, rival = (chances * targets).amax(1), chances.masked_fill(targets, 0).amax(1)
    if not runs.problem.goal.by_decision or runs.problem.goal.profile.threshold:
        own = lead.sigmoid()
        rival = 1 - own
    return runs.hinge(rival - own + margin - _LEAK * (lead - lead.detach()))
