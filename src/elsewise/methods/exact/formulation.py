"""One row's integer program.

It is a relaxation: it holds every candidate that the constraints and the model accept, and a few that rounding or a
tie leaves in doubt. So its bounds are true, and each of its solutions must be checked.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, differs
from elsewise.methods.exact.choices import Choice
from elsewise.methods.exact.dependencies import Dependencies, Formulas
from elsewise.methods.exact.networks import Ends, Layers, add_network, layers_of
from elsewise.methods.exact.program import ONE, ZERO, Program, Sum, complement, minus, total
from elsewise.methods.exact.space import CONTINUOUS, Segments, Space
from elsewise.methods.exact.target import Conditions
from elsewise.methods.exact.trees import Allowance, add_trees

_SINGLE = float(np.finfo(np.float32).eps)
VOTE_PARTS = 1024  # sums of multiples of its inverse are exact
_CAUTION = 1e-7


class Exclusion(NamedTuple):
    """The candidates that have these values and, in the other named columns, lie in the marked cells."""

    values: Mapping[int, float]
    cells: Mapping[int, Array]


@dataclass(frozen=True)
class RowOptions:
    """What one row's columns may become, with the cost and the raw scores of each segment."""

    space: Space
    row: int

    @cached_property
    def segments(self) -> Segments:
        return self.space.segments(self.row)

    @property
    def has_candidates(self) -> bool:
        return bool(np.bincount(self.segments.column, minlength=self.space.bounds.rows.shape[1]).all())

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas.of(self.space, self.row)

    @cached_property
    def costs(self) -> tuple[Array, Array]:
        """At the near end, and per step."""
        constraints, (column, _, near, step, _) = self.space.bounds.constraints, self.segments
        own, numeric = self.space.bounds.rows[self.row, column], constraints.numeric[column]
        weight, scale = constraints.domain.weights_at(column, near), constraints.schema.scale[column]
        size = np.where(differs(near, own), np.where(numeric, np.abs(near - own) / scale, 1.0), 0.0)
        for window, whole in zip(constraints.clocks.windows, constraints.clocks.window_sizes, strict=True):
            size[(column == window) & (size > 0)] = whole
        return weight * size, weight * np.abs(step) / scale

    @cached_property
    def scores(self) -> tuple[Array, Array]:
        """(segments, raw scores) twice: the column's own term at the near end, and per step."""
        structure, segments = self.space.model.structure, self.segments
        cells = structure.cell_start[segments.column] + segments.cell
        slopes = structure.slopes[cells]
        return structure.offsets[cells] + slopes * np.nan_to_num(segments.near)[:, None], slopes * segments.step[
            :, None
        ]

    @cached_property
    def rounding(self) -> float:
        """How far the model's own raw scores may lie from the program's."""
        model, (column, cell, near, step, count) = self.space.model, self.segments
        structure, columns = model.structure, self.space.bounds.rows.shape[1]
        cells = structure.cell_start[column] + cell
        reach = np.nan_to_num(np.abs(near) + np.abs(step) * np.where(np.isinf(count), 0, count))
        sloped, flat = np.zeros((2, columns))
        np.maximum.at(sloped, column, np.abs(structure.slopes[cells]).max(axis=1) * reach)
        np.maximum.at(flat, column, np.abs(structure.offsets[cells]).max(axis=1))
        size = sloped.sum() + flat.sum() + np.abs(structure.intercept).max() + model.largest_tree_sum
        return float(model.rounding * size + _SINGLE * sloped[self.space.cells.grid.single].sum())

    def candidate(self, segments: Array, steps: Array) -> Array:
        """The `point`, with the clocks and the derived columns following."""
        return follow_on(self.space.bounds, np.array([self.row]), self.point(segments, steps)[None])[0]

    def point(self, segments: Array, steps: Array) -> Array:
        """The codes that go whole `steps` into one segment for each column."""
        bounds, codes = self.space.bounds, self.segments.near[segments]
        if len(moved := np.flatnonzero(steps)):
            values = codes[moved] + steps[moved] * self.segments.step[segments[moved]]
            codes[moved] = bounds.constraints.domain.on_grid(moved, values, 0)
        return codes


class Formulation:
    """The program for the candidates that cost at most `ceiling`. It knows the target's `margins`, but not yet that
    they must be 0 or more. A `cautious` one leaves out the doubtful candidates, and so proves nothing.
    """

    def __init__(
        self,
        options: RowOptions,
        target: Conditions,
        deadline: float,
        ceiling: float = math.inf,
        cautious: bool = False,
    ) -> None:
        self.options, self.program, self._cautious = options, Program(deadline), cautious
        self._constraints = constraints = options.space.bounds.constraints
        self.choices, self._positions = self._choices(ceiling)
        self._changed: dict[int, Sum] = {}
        self.margins, self._alternatives = [ONE] * len(target.least), target.alternatives
        self.rounding = options.rounding  # how far the model's own final scores may lie from the program's
        if self.program.contradicted:
            return
        Dependencies(self.program, options.space, options.row, self.choices, cautious).add(options.formulas)
        if constraints.spec.max_changes is not None:
            self._change_at_most(range(len(constraints.lead)), constraints.max_changes)
        self.margins = self._margins(target, ceiling)

    @cached_property
    def cost(self) -> Sum:
        return total((1, self._largest(feature, self._costs)) for feature in range(len(self._constraints.lead)))

    def meet_target(self) -> None:
        program, count = self.program, self._alternatives
        chosen = [ONE] if count == 1 else [program.variable(whole=True) for _ in range(count)]
        program.require(total((1, own) for own in chosen), low=1)
        for at, margin in enumerate(self.margins):
            # The margins of an alternative that is not chosen may fall as far as they can. Where that is without
            # limit the margin is left out, which can only weaken a proof.
            slack = 0.0 if count == 1 else max(program.greatest(total([(-1, margin)])), 0.0)
            if slack < math.inf:
                own = chosen[at * count // len(self.margins)]
                program.require(total([(1, margin), (slack, complement(own))]), low=0)

    def least_margin(self) -> Sum:
        least = self.program.variable(math.inf, low=-math.inf)
        for margin in self.margins:
            self.program.require(minus(margin, least), low=0)
        return least

    def avoid(self, features: Array) -> None:
        """Leaves out the candidates that change all of these."""
        self._change_at_most(features.tolist(), len(features) - 1)

    def exclude(self, exclusions: Iterable[Exclusion]) -> bool:
        """Returns whether all of them could be stated."""
        stated = True
        for values, cells in [] if self.program.contradicted else exclusions:
            ways = [self.choices[column].other_than(value) for column, value in values.items()]
            ways += [self.choices[at].table(~marked[self.choices[at].segments.cell]) for at, marked in cells.items()]
            if None in ways:
                stated = False
            else:
                self.program.require(total((1, way) for way in ways if way is not None), low=1)
        return stated

    def solution(self, values: Array) -> tuple[Array, Array]:
        """For each column, its segment among the options and its steps into it, which may be a fraction."""
        chosen = [choice.chosen(values) for choice in self.choices]
        segments = np.array([own[segment] for own, (segment, _) in zip(self._positions, chosen, strict=True)])
        return segments, np.array([steps for _, steps in chosen])

    def _choices(self, ceiling: float) -> tuple[list[Choice], list[Array]]:
        options, constraints = self.options, self._constraints
        segments, (cost, step_cost), cells = options.segments, options.costs, options.space.cells
        continuous = cells.grid.multiple == CONTINUOUS
        with np.errstate(all="ignore"):
            affordable = np.where(step_cost > 0, (ceiling - cost) / step_cost, np.inf)
        affordable = np.where(continuous[segments.column], affordable, np.floor(affordable * (1 + 1e-9) + 1e-9))
        segments = segments._replace(length=np.minimum(segments.length, affordable))
        read = np.isin(segments.column, [*options.formulas.numbers(), *constraints.clocks.positions])
        extends = read | options.scores[1].any(axis=1)
        order = np.lexsort([segments.near, segments.column])
        order = order[cost[order] <= ceiling]
        positions = np.split(order, np.searchsorted(segments.column[order], np.arange(1, len(continuous))))
        own, numeric = cells.origin[options.row], constraints.schema.numeric
        choices = [
            Choice(self.program, segments.take(at), own[column], numeric[column], extends[at], continuous[column])
            for column, at in enumerate(positions)
        ]
        return choices, positions

    def _margins(self, target: Conditions, ceiling: float) -> list[Sum]:
        options, constraints, model = self.options, self._constraints, self.options.space.model
        structure, costs = model.structure, [options.costs[0][at] for at in self._positions]
        weights, doubt = np.zeros((len(target.least), len(structure.intercept))), np.zeros(len(target.least))
        from_networks = [ZERO] * len(weights)
        for layers in layers_of(model):
            own = target.weights[:, layers.final]
            if layers.stages:
                scores, off = self._network(layers, ceiling)
                from_networks = [
                    total([(1, before), *zip(line, scores, strict=True)])
                    for before, line in zip(from_networks, own.tolist(), strict=True)
                ]
                doubt, self.rounding = doubt + np.abs(own) @ off, max(self.rounding, off.max())
            else:
                weights[:, layers.raw], doubt = own, doubt + np.abs(own).sum(axis=1) * options.rounding
        allowance = Allowance(costs, constraints.feature.tolist(), ceiling, constraints.max_changes)
        from_trees, leaves = add_trees(self.program, structure, self.choices, allowance, weights)
        if target.exact_votes and not (leaves * VOTE_PARTS % 1).any():
            least = (np.ceil(target.least * VOTE_PARTS) - 0.5) / VOTE_PARTS
        else:
            least = target.least + (
                2 * doubt + _CAUTION * (1 + np.abs(target.least.clip(-1e9, 1e9))) if self._cautious else -doubt
            )
        parts = zip(weights, from_trees, from_networks, np.clip(least, -1e100, 1e100), strict=True)
        return [
            total([(1, self._terms(line)), (1, trees), (1, networks), (-bound, ONE)])
            for line, trees, networks, bound in parts
        ]

    def _terms(self, weights: Array) -> Sum:
        """`weights @ raw scores`, but for the trees."""
        constant = float(self.options.space.model.structure.intercept @ weights)
        near, per_step = (part @ weights for part in self.options.scores)
        terms = [choice.table(near[at], per_step[at]) for choice, at in zip(self.choices, self._positions, strict=True)]
        return total([(constant, ONE), *((1, term) for term in terms)])

    def _network(self, layers: Layers, ceiling: float) -> tuple[list[Sum], Array]:
        """Its final scores and their rounding. Where a column has no limit they have none, which weakens a proof."""
        options, model, feature = self.options, self.options.space.model, self._constraints.feature
        at = np.concatenate(self._positions).repeat(2)
        segments, (near, per_step) = options.segments.take(at), (part[at] for part in options.scores)
        steps = np.concatenate([choice.segments.length for choice in self.choices]).repeat(2)
        steps[::2], steps[~per_step[:, layers.raw].any(axis=1)] = 0, 0
        if np.isinf(steps).any():
            width = layers.final.stop - layers.final.start
            return [self.program.variable(math.inf, low=-math.inf) for _ in range(width)], np.zeros(width)
        self.program.dense = not len(model.structure.trees.roots)
        # A feature costs as much as the dearest of its columns, and so no less than their mean.
        costs = (options.costs[0][at] + steps * options.costs[1][at]) / np.bincount(feature)[feature[segments.column]]
        terms = near + steps[:, None] * per_step
        offsets = model.structure.offsets[model.structure.cell_start[segments.column] + segments.cell]
        starts = np.searchsorted(segments.column, np.arange(len(feature)))

        def summed(table: Array) -> Sum:
            rates = (table[1::2] - table[::2]) / np.where(steps[1::2] > 0, steps[1::2], 1)
            parts = zip(self.choices, *(np.split(part, starts[1:] // 2) for part in (table[::2], rates)), strict=True)
            return total((1, choice.table(*own)) for choice, *own in parts)

        ends, intercept = Ends(starts, costs, ceiling, summed), model.structure.intercept
        raw = ends.shifted(terms, intercept)[:, layers.raw]
        sizes = ends.shifted(np.abs(offsets) + np.abs(terms - offsets), np.abs(intercept))[:, layers.raw]
        return add_network(self.program, layers.stages, ends, raw, sizes, model.rounding)

    @cached_property
    def _costs(self) -> list[Sum]:
        near, per_step = self.options.costs
        return [choice.table(near[at], per_step[at]) for choice, at in zip(self.choices, self._positions, strict=True)]

    def _largest(self, feature: int, by_column: list[Sum]) -> Sum:
        """At least the largest among a feature's columns."""
        columns = np.flatnonzero(self._constraints.feature == feature).tolist()
        if len(columns) == 1:
            return by_column[columns[0]]
        largest = self.program.variable(math.inf)
        for column in columns:
            self.program.require(minus(largest, by_column[column]), low=0)
        return largest

    def _change_at_most(self, features: Iterable[int], most: int) -> None:
        by_column, features = [choice.changed for choice in self.choices], list(features)
        self._changed |= {
            feature: self._largest(feature, by_column) for feature in features if feature not in self._changed
        }
        self.program.require(total((1, self._changed[feature]) for feature in features), high=most)
