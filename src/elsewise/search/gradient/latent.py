"""Descent on the code that a network turns into a row: REVISE and diffeomorphic counterfactuals."""

import numpy as np
from scipy.special import expit

from elsewise.core.arrays import Array
from elsewise.generative.adam import Adam
from elsewise.search.gradient.autodiff import Function, evaluate, trace
from elsewise.search.gradient.descent import GROWTH, Schedule
from elsewise.search.gradient.runs import ParallelRuns

_STALLED = 0.9  # a round that leaves this share of the loss has stopped making progress


def descend_latent(
    runs: ParallelRuns,
    decode: Function,
    start: Array,
    schedule: Schedule,
    distance: float = 0.0,
    confidence: float | None = None,
) -> None:
    """Lowers loss + `distance` × L1, and keeps the valid row where that is least.

    With `confidence`, a run goes on until the target is that likely, or until a round hardly lowers its loss.
    The constraints act on what is decoded, so one network serves any of them.
    """
    feasible, codes, adam = runs.feasible, start.copy(), Adam(start)
    earlier = runs.cost.copy()
    for step in range(schedule.steps * schedule.rounds + 1):
        decoded, backward = trace(decode, codes[runs.active])
        points = feasible.project(runs.active, np.nan_to_num(decoded))
        runs.evaluate(points)
        active, costs = runs.active, distance * runs.weights
        change = points - feasible.origin[active]
        runs.keep_best(evaluate(runs.loss, runs.logits[active]) + (costs * np.abs(change)).sum(axis=1))
        slope = GROWTH ** (step // schedule.steps) * runs.slope(runs.loss) + costs * np.sign(change.round(9))
        slope = backward(feasible.usable(active, points, slope))
        codes[active] -= (
            schedule.rate * runs.step_scale[active] * (adam.direction(slope, active) if schedule.adam else slope)
        )
        done = np.zeros(len(active), bool)
        if step and not step % schedule.steps:
            done = runs.found[active] & (confidence is None or runs.cost[active] >= _STALLED * earlier[active])
            earlier, runs.step_scale[:] = runs.cost.copy(), 1
        if confidence is not None:
            done |= runs.valid[active] & (expit(evaluate(runs.log_odds, runs.logits[active])) > confidence)
        if not runs.stop(done).any():
            return
