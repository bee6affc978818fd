"""Descent on the code that a network turns into a row: REVISE and diffeomorphic counterfactuals."""

import numpy as np
from scipy.special import expit

from elsewise.core.arrays import Array
from elsewise.generative.adam import Adam
from elsewise.search.gradient.calculus import Function, evaluate, trace
from elsewise.search.gradient.descent import GROWTH, Schedule
from elsewise.search.gradient.lanes import Lanes

_HARDLY = 0.9


def descend_latent(
    lanes: Lanes,
    decode: Function,
    start: Array,
    schedule: Schedule,
    distance: float = 0.0,
    confidence: float | None = None,
) -> None:
    """Lowers loss + `distance` × L1, and keeps the valid row where that is least.

    With `confidence`, a lane goes on until the target is that likely, or until a round hardly lowers its loss.
    The constraints act on what is decoded, so one network serves any of them.
    """
    box, codes, adam = lanes.box, start.copy(), Adam(start)
    earlier = lanes.cost.copy()
    for step in range(schedule.steps * schedule.rounds + 1):
        decoded, pull = trace(decode, codes[lanes.at])
        points = box.project(lanes.at, np.nan_to_num(decoded))
        lanes.visit(points)
        at, costs = lanes.at, distance * lanes.weights
        change = points - box.origin[at]
        lanes.keep(evaluate(lanes.loss, lanes.logits[at]) + (costs * np.abs(change)).sum(axis=1))
        slope = GROWTH ** (step // schedule.steps) * lanes.slope(lanes.loss) + costs * np.sign(change.round(9))
        slope = pull(box.usable(at, points, slope))
        codes[at] -= schedule.rate * lanes.pace[at] * (adam.direction(slope, at) if schedule.adam else slope)
        done = np.zeros(len(at), bool)
        if step and not step % schedule.steps:
            done = lanes.found[at] & (confidence is None or lanes.cost[at] >= _HARDLY * earlier[at])
            earlier, lanes.pace[:] = lanes.cost.copy(), 1
        if confidence is not None:
            done |= lanes.valid[at] & (expit(evaluate(lanes.log_odds, lanes.logits[at])) > confidence)
        if not lanes.retire(done).any():
            return
