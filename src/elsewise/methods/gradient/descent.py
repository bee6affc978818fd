"""Proximal gradient descent on a loss plus a weighted L1 distance: Generic, Wachter, ClaPROAR, DiCE and ECCCo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.gradient.autodiff import Function, Tensor, gradient
from elsewise.methods.gradient.runs import ParallelRuns
from elsewise.methods.networks.adam import Adam

GROWTH = 3.0  # of the loss's weight, from one round to the next


@dataclass(frozen=True)
class Objective:
    loss: Function  # of the logits; its weight grows with each round
    distance: Array  # the cost of a unit of change along each axis, for each run
    on_logits: Callable[[Tensor, int], Tensor] | None = None  # also given the number of the step
    on_points: Function | None = None  # of (rows, runs, axes); it ties a row's runs, which then stop together


@dataclass(frozen=True)
class Schedule:
    rate: float
    steps: int  # per round
    rounds: int
    tolerance: float | None = None  # go on past the first valid row, until no slope is steeper than this
    adam: bool = False  # then `rate` is a share of each feature's range
    stop_share: float = 1.0  # tied runs stop once this share of them could


def descend(runs: ParallelRuns, start: Array, objective: Objective, schedule: Schedule) -> None:
    feasible = runs.feasible
    points, adam = feasible.project(runs.active, start), Adam(start)
    settled = np.full(len(points), schedule.tolerance is None)
    for step in range(schedule.steps * schedule.rounds + 1):
        runs.evaluate(points[runs.active])
        runs.keep_best()
        done = runs.valid[runs.active] & settled[runs.active]
        if step and not step % schedule.steps:
            done |= runs.found[runs.active]
            runs.step_scale[:] = 1
        if objective.on_points is not None:
            done = np.repeat(done.reshape(-1, runs.count).mean(axis=1) >= schedule.stop_share, runs.count)
        if not runs.stop(done).any():
            return
        active = runs.active
        here, slope = (
            points[active],
            runs.slope(partial(_on_logits, objective, step, GROWTH ** (step // schedule.steps))),
        )
        if objective.on_points is not None:
            slope += gradient(objective.on_points, here.reshape(-1, runs.count, here.shape[1])).reshape(here.shape)
        rate = schedule.rate * runs.step_scale[active]
        if schedule.adam:
            slope, size = adam.moments(slope - feasible.mixed[active] * feasible.total(slope * here), active)
            # One size for all levels of a category, or the best of them would rise no faster than the others.
            rate = (
                rate
                * feasible.span
                / np.hypot(
                    feasible.largest(size * feasible.movable[active]) + 1e-8,
                    feasible.largest(objective.distance[active]),
                )
            )
        points[active] = feasible.step(active, here, rate * slope, rate * objective.distance[active])
        if schedule.tolerance is not None:
            settled[active] = (np.abs(points[active] - here) <= schedule.tolerance * rate).all(axis=1)


def _on_logits(objective: Objective, step: int, weight: float, logits: Tensor) -> Tensor:
    loss = weight * objective.loss(logits)
    return loss if objective.on_logits is None else loss + objective.on_logits(logits, step)
