"""What an action does to a row.

An *action* is an array with one entry per column: the amount to add to a number, the code to give a category, or NaN
to leave the column alone.
"""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.objectives.distance import step_sizes
from elsewise.problem import Problem

_SAME = 1e-6  # of a column's step: closer than this to a value at its precision is that value, but for the last bits


class Outcomes(NamedTuple):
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
    return step_sizes(constraints, problem.rows[owner], codes) @ constraints.domain.weights[constraints.lead]


def try_actions(problem: Problem, actions: Array, rows: Array | None = None) -> Outcomes:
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
    return Outcomes(cost.reshape(rows.shape), margin.reshape(rows.shape))
