"""FISTA on a hinge, an elastic net and a guiding term, with a search for the hinge's weight: guided prototypes."""

from functools import partial

import numpy as np

from elsewise.core.arrays import Array
from elsewise.search.gradient.calculus import Function, Tensor, gradient
from elsewise.search.gradient.lanes import Lanes

_GROWTH = 10.0
_LEAK = 1e-3  # of the log odds' slope, since a probability near 0 has none for any weight to magnify


def fista(
    lanes: Lanes,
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
    box, at = lanes.box, lanes.at
    weights, failed, worked = np.full(len(at), float(weight)), np.zeros(len(at)), np.full(len(at), np.inf)
    hinge = partial(_hinge, lanes, margin)
    for _ in range(rounds):
        points = ahead = box.project(at, box.origin)
        succeeded = np.zeros(len(at), bool)
        for step in range(steps):
            lanes.visit(ahead)
            change = lanes.space.encode(lanes.codes) - box.origin
            lanes.keep((sparsity * np.abs(change) + change**2).sum(axis=1))
            succeeded |= lanes.valid
            slope = weights[:, None] * lanes.slope(hinge) + 2 * (ahead - box.origin) + gradient(guide, ahead)
            moved = box.step(at, ahead, rate * np.sqrt(1 - step / steps) * slope, np.array(sparsity))
            points, ahead = moved, box.project(at, moved + step / (step + 3) * (moved - points))
        failed, worked = np.where(succeeded, failed, weights), np.where(succeeded, weights, worked)
        weights = np.where(np.isinf(worked), _GROWTH * weights, (failed + worked) / 2)
    return points


def _hinge(lanes: Lanes, margin: float, logits: Tensor) -> Tensor:
    """How far the likeliest other class leads the target, or the target falls short of a raised edge."""
    targets, lead = lanes.targets(), lanes.log_odds(logits) - lanes.edge()
    chances = logits.softmax(1)
    own, rival = (chances * targets).sum(1), chances.masked_fill(targets, 0).amax(1)
    if not lanes.problem.goal.by_decision or lanes.problem.goal.profile.threshold:
        own = lead.sigmoid()
        rival = 1 - own
    return lanes.hinge(rival - own + margin - _LEAK * (lead - lead.detach()))
