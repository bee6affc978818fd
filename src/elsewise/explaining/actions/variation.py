"""What an action does to a row, and how new actions are made from those at hand.

An *action* is an array with one entry per column: the amount to add to a number, the code to give a category, or NaN
to leave the column alone.
"""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, differs, first_of_each, memory_blocks
from elsewise.methods.objectives import step_sizes
from elsewise.methods.problem import Problem

_SAME = 1e-6  # of a column's step: closer than this to a value at its precision is that value, but for the last bits
_DIGITS = 4  # of an amount; finer ones would serve nobody better, and be harder to read
_FINEST_SHARE = 0.003  # of an action's size: the least that a variation moves it


class ActionOutcomes(NamedTuple):
    """Each array is (actions, rows)."""

    cost: Array  # infinite where the action does not serve the row
    margin: Array  # how far past the target's edge the changed row lies


def applied(problem: Problem, owner: Array, actions: Array) -> tuple[Array, Array]:
    """Each row under its action, and whether the constraints and laws permit that.

    Nothing is repaired, so that a reader who applies the action by hand gets the same row.
    """
    bounds, schema, domain = problem.bounds, problem.schema, problem.constraints.domain
    line, column = np.nonzero(~np.isnan(actions))
    row, numeric = owner[line], schema.numeric[column]
    old = problem.rows[row, column]
    wanted = np.where(numeric, old, 0) + actions[line, column]
    low, high, stays = bounds.low[row, column], bounds.high[row, column], bounds.stays[row, column]
    stopped = np.clip(wanted, np.where(stays, np.fmin(low, old), low), np.where(stays, np.fmax(high, old), high))
    stopped = np.where(numeric, np.where(bounds.free[row, column], stopped, old), wanted)
    snapped = bounds.snap_cells(row, column, stopped)
    is_stated = np.isin(np.arange(len(schema.columns)), [*domain.allowed, *domain.positions(domain.spec.steps, "")])
    lands = ~(np.abs(snapped - stopped) > _SAME * domain.step[column]) | is_stated[column]
    lands = np.where(numeric, lands, snapped == wanted)
    codes = problem.rows[owner]
    codes[line, column] = np.where(lands, snapped, np.where(numeric, stopped, old))
    codes = follow_on(bounds, owner, schema.representable(codes))
    permitted = bounds.holds_once_snapped(owner, codes) & problem.laws.holds(owner, codes)
    # A row whose own value has more digits than its column keeps them. A column with few values keeps to those.
    listed = domain.grid.stop > domain.grid.start
    permitted[line[~lands & (listed[column] | schema.is_special(codes)[line, column])]] = False
    return codes, permitted


def made_lawful(problem: Problem, actions: Array, rows: Array) -> Array:
    """Each action with the further changes that the laws ask of the rows on its own line of `rows`.

    Columns that a law ties must move together, which random variation seldom hits on.
    """
    actions = actions.copy()
    for owner in rows.T if problem.laws.linked.any() else ():
        codes, permitted = applied(problem, owner, actions)
        owner, broken = owner[~permitted], codes[~permitted]
        mended, _ = problem.laws.repair(owner, broken)
        wanted = np.where(problem.schema.numeric, mended - problem.rows[owner], mended)
        actions[~permitted] = np.where(differs(mended, broken), wanted, actions[~permitted])
    return actions


def cost_of(problem: Problem, owner: Array, codes: Array) -> Array:
    """The distance of each changed row, under any stated weights."""
    constraints = problem.constraints
    return np.sum(step_sizes(constraints, problem.rows[owner], codes) * constraints.feature_weights(codes), axis=1)


def try_actions(problem: Problem, actions: Array, rows: Array | None = None) -> ActionOutcomes:
    """Every action on every row, or each on its own line of `rows`."""
    if rows is None:
        rows = np.broadcast_to(np.arange(len(problem.rows)), (len(actions), len(problem.rows)))
    everyone, which = rows.ravel(), np.repeat(np.arange(len(actions)), rows.shape[1])
    cost, margin = np.full(rows.size, np.inf), np.full(rows.size, -np.inf)
    for block in memory_blocks(rows.size, 4 * actions.shape[1]):
        codes, permitted = applied(problem, everyone[block], actions[which[block]])
        lines, codes = block.start + np.flatnonzero(permitted), codes[permitted]
        if len(lines):
            predictions = problem.assess(everyone[lines], codes)
            margin[lines], valid = predictions.score, predictions.valid
            cost[lines[valid]] = cost_of(problem, everyone[lines[valid]], codes[valid])
    return ActionOutcomes(cost.reshape(rows.shape), margin.reshape(rows.shape))


class Variation:
    """Varies the actions on the rows of `problem`. `seeds` are the rows' own answers, whose changes it borrows."""

    def __init__(self, problem: Problem, owner: Array, answers: Array, rng: np.random.Generator) -> None:
        self._domain, self._schema, self._rng = problem.constraints.domain, problem.schema, rng
        self._numeric, bounds = problem.schema.numeric, problem.bounds
        self._free: Array = np.any(bounds.free, axis=0)
        # Columns that must change as one share a unit, and are taken or dropped together.
        self._unit = np.arange(len(self._free))
        for group in problem.constraints.groups:
            self._unit[np.isin(self._unit, self._unit[group.columns])] = group.columns.min()
        rows = problem.rows[owner]
        changed = differs(rows, answers)
        in_unit = np.array([np.isin(self._unit, self._unit[own]) for own in changed]).reshape(changed.shape)
        self.seeds = self.rounded(np.where(self._numeric, answers - rows, np.where(in_unit, answers, np.nan)))
        self._room_up, self._room_down = (
            np.where(bounds.free & self._numeric, room, 0).clip(min=0)
            for room in (bounds.high - problem.rows, problem.rows - bounds.low)
        )
        self._up, self._down = self._room_up.max(axis=0), self._room_down.max(axis=0)
        self._levels = {
            position: np.flatnonzero(bounds.open_levels(position).any(axis=0))
            for position in np.flatnonzero(self._free & ~self._numeric).tolist()
        }

    def scaled(self, actions: Array, factors: Array) -> Array:
        """Each action with its amounts times each factor."""
        by_column = np.where(self._numeric, factors[:, None], 1.0)
        return self.distinct((actions[:, None] * by_column).reshape(-1, actions.shape[1]))

    def capped(self, action: Array, rows: Array) -> Array:
        """The action with no amount larger than one of `rows` can move by. It does the same for them."""
        capped = np.clip(action, -self._room_down[rows].max(axis=0), self._room_up[rows].max(axis=0))
        return np.where(self._numeric, np.where(capped == 0, np.nan, capped), action)

    def singles(self, count: int) -> Array:
        """Random actions that change one column."""
        actions, column = np.full((count, len(self._free)), np.nan), self._rng.choice(np.flatnonzero(self._free), count)
        rising = self._rng.random(count) * (self._up + self._down)[column] < self._up[column]
        amount = np.where(rising, self._up[column], -self._down[column]) * self._rng.random(count) ** 2
        for position, levels in self._levels.items():
            amount[column == position] = self._rng.choice(levels, (column == position).sum())
        actions[np.arange(count), column] = amount
        return actions

    def mutants(self, action: Array, donors: Array, count: int) -> Array:
        """Variations of about the action's own size, in which one change grows or comes in at the others' expense."""
        rng, lines = self._rng, np.arange(count)
        actions = np.tile(action, (count, 1))
        donor = np.where(rng.random((count, 1)) < 0.3, self.singles(count), rng.choice(donors, count))
        taken, dropped = self._one_unit(donor, 0.6), self._one_unit(actions, 0.3)
        share = _FINEST_SHARE ** (rng.random((count, 1)) ** 2)
        size = self._size(action[None])
        # A borrowed amount is added to the action's own, and is a share of the action's size in standard deviations.
        added = np.nan_to_num(actions) + np.sign(donor) * self._schema.scale * share * np.maximum(size, 1)
        actions = np.where(taken, np.where(self._numeric, added, donor), np.where(dropped, np.nan, actions))
        shaken = self._numeric & (rng.random(actions.shape) < 1 / max(int((~np.isnan(action)).sum()), 1))
        actions = np.where(shaken, actions * np.exp(share * rng.standard_normal(actions.shape)), actions)
        swaps = self._size(actions) - self._size(np.where(self._numeric, actions, np.nan))
        wanted = size * (1 - 0.5 * _FINEST_SHARE ** rng.random(count)) - swaps
        factor = np.maximum(wanted, 0) / np.maximum(self._size(actions) - swaps, 1e-300)
        factor[lines % 4 == 0] = 1  # an amount that stops at a bound costs less than its size says
        return self.rounded(np.where(self._numeric, actions * factor[:, None], actions))

    def merged(self, actions: Array, donors: Array) -> Array:
        """Each action with the changes of its donor, and the larger amount where both have one."""
        larger = np.isnan(actions) | (~np.isnan(donors) & (~self._numeric | (np.abs(donors) > np.abs(actions))))
        return np.where(larger, donors, actions)

    def simpler(self, action: Array) -> Array:
        """The action without each of its changes in turn."""
        units = np.unique(self._unit[~np.isnan(action)])
        return np.where(self._unit == units[:, None], np.nan, action)

    def distinct(self, actions: Array) -> Array:
        actions = self.rounded(actions)
        return actions[first_of_each(np.zeros(len(actions)), actions)]

    def _one_unit(self, actions: Array, chance: float) -> Array:
        """Marks, with the given chance, the columns of one of each action's changes."""
        present = ~np.isnan(actions)
        unit = self._unit[(present * self._rng.random(actions.shape)).argmax(axis=1)]
        return present & (self._unit == unit[:, None]) & (self._rng.random((len(actions), 1)) < chance)

    def _size(self, actions: Array) -> Array:
        """The cost for a row that makes every change in full."""
        steps = np.where(self._numeric, np.abs(actions) / self._schema.scale, ~np.isnan(actions))
        return np.nansum(steps * self._domain.weights_at(np.arange(actions.shape[1]), actions), axis=1)

    def rounded(self, actions: Array) -> Array:
        """Amounts at their columns' precision, and no change that no row could make."""
        actions = np.where(self._free & ~(self._numeric & (actions == 0)), actions, np.nan)
        line, column = np.nonzero(self._numeric & ~np.isnan(actions))
        amounts, grid = actions[line, column], self._domain.grid
        readable = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(amounts))), 0, 300)
        amounts = np.rint(amounts * readable) / readable
        amounts = (
            np.rint(amounts * grid.unit[column] / grid.multiple[column]) * grid.multiple[column] / grid.unit[column]
        )
        actions[line, column] = np.where(amounts == 0, np.nan, amounts)
        return actions
