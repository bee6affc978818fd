"""Proximal gradient descent on a loss plus a weighted L1 distance: Generic, Wachter, ClaPROAR, DiCE and ECCCo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from elsewise.core.arrays import Array
from elsewise.generative.adam import Adam
from elsewise.search.gradient.calculus import Function, Tensor, gradient
from elsewise.search.gradient.lanes import Lanes

GROWTH = 3.0  # of the loss's weight, from one round to the next


@dataclass(frozen=True)
class Objective:
    loss: Function  # of the logits; its weight grows with each round
    distance: Array  # the cost of a unit of change along each axis
    on_logits: Callable[[Tensor, int], Tensor] | None = None  # also given the number of the step
    on_points: Function | None = None  # of (rows, lanes, axes); it ties a row's lanes, which then stop together


@dataclass(frozen=True)
class Schedule:
    rate: float
    steps: int  # per round
    rounds: int
    tolerance: float | None = None  # go on past the first valid row, until no slope is steeper than this
    adam: bool = False  # then `rate` is a share of each feature's range
    quorum: float = 1.0  # tied lanes stop once this share of them could


def descend(lanes: Lanes, start: Array, objective: Objective, schedule: Schedule) -> None:
    box = lanes.box
    points, adam = box.project(lanes.at, start), Adam(start)
    settled = np.full(len(points), schedule.tolerance is None)
    for step in range(schedule.steps * schedule.rounds + 1):
        lanes.visit(points[lanes.at])
        lanes.keep()
        done = lanes.valid[lanes.at] & settled[lanes.at]
        if step and not step % schedule.steps:
            done |= lanes.found[lanes.at]
            lanes.pace[:] = 1
        if objective.on_points is not None:
            done = np.repeat(done.reshape(-1, lanes.count).mean(axis=1) >= schedule.quorum, lanes.count)
        if not lanes.retire(done).any():
            return
        at = lanes.at
        here, slope = points[at], lanes.slope(partial(_on_logits, objective, step, GROWTH ** (step // schedule.steps)))
        if objective.on_points is not None:
            slope += gradient(objective.on_points, here.reshape(-1, lanes.count, here.shape[1])).reshape(here.shape)
        rate = schedule.rate * lanes.pace[at]
        if schedule.adam:
            slope, size = adam.moments(slope - box.mixed[at] * box.total(slope * here), at)
            # One size for all levels of a category, or the best of them would rise no faster than the others.
            rate = rate * box.span / np.hypot(box.largest(size * box.movable[at]) + 1e-8, objective.distance)
        points[at] = box.step(at, here, rate * slope, rate * objective.distance)
        if schedule.tolerance is not None:
            settled[at] = (np.abs(points[at] - here) <= schedule.tolerance * rate).all(axis=1)


def _on_logits(objective: Objective, step: int, weight: float, logits: Tensor) -> Tensor:
    loss = weight * objective.loss(logits)
    return loss if objective.on_logits is None else loss + objective.on_logits(logits, step)
