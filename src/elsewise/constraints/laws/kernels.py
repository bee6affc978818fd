"""Compiled checks and repairs of one candidate.

A *relation* is a weighted sum of columns. It has one clause, or one for each level of its given column, so the clause
that binds a candidate is found in one step however many levels there are.
"""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, grid_value, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel

# Fields named `..._start` and `..._stop` delimit a part of another array.
COLUMN = np.dtype(
    [
        *((name, np.int64) for name in ("relation_start", "relation_stop", "level_start", "level_stop", "feature")),
        ("is_category", np.bool_),
        ("unit_cost", float),
    ],
    align=True,
)
RELATION = np.dtype([(name, np.int64) for name in ("given", "clause_start", "term_start", "term_stop")])
TERM = np.dtype([("column", np.int64), ("weight", float)])
CLAUSE = np.dtype([("low", float), ("high", float), ("excluded_start", np.int64), ("excluded_stop", np.int64)])
# One step of a repair: its broken relation, the move being tried, and what the repair costs up to and with that move.
STEP = np.dtype([*((name, np.int64) for name in ("relation", "move", "column")), ("old", float), ("cost", float)])

MOST_STEPS = 48  # in one repair
_MOST_MOVES = 150  # tried for one candidate; the cheapest repair found by then is taken
# Costs beside a move's size in standard deviations: best go on with a mend, next add a change, and last cut one back.
_ADDING, _UNDOING = 1.0, 100.0
_NONE = -1


class LawArrays(NamedTuple):
    cells: CellBounds
    own: Array  # the rows, with NaN for special codes
    columns: Array
    touching: Array  # the relations that each column is in
    relations: Array
    terms: Array
    clauses: Array
    values: Array  # each column's levels, and each clause's excluded values
    max_changes: int
    steps: Array  # scratch space
    scratch: Array  # (3, columns): the candidate as it came, its best repair, and a mark per feature


@inner_kernel
def keeps_laws(laws: LawArrays, row: int, codes: Array) -> bool:
    """Whether a candidate breaks no law that its row kept."""
    return _first_broken(laws, row, codes) == _NONE


@inner_kernel
def mend_laws(laws: LawArrays, row: int, codes: Array) -> bool:
    """Makes the cheapest repair in place, by depth-first branch and bound, and tells whether there was one."""
    relation = _first_broken(laws, row, codes)
    if relation == _NONE:
        return True
    steps, start, best = laws.steps, laws.scratch[0], laws.scratch[1]
    for column in range(len(codes)):
        start[column] = best[column] = codes[column]
    most_changes = max(laws.max_changes, _count_changes(laws, row, codes))
    least, depth = np.inf, 0
    for _ in range(_MOST_MOVES):
        if relation != _NONE:  # begin a step; otherwise try this step's next move
            steps[depth].relation, steps[depth].move, steps[depth].cost = relation, _NONE, -np.inf
        else:
            codes[steps[depth].column] = steps[depth].old
        relation, spent = _NONE, steps[depth - 1].cost if depth else 0.0
        if not _make_next_move(laws, row, codes, depth, spent, least):
            depth -= 1
            if depth < 0:
                break
            continue
        broken = _first_broken(laws, row, codes)
        if broken == _NONE and _count_changes(laws, row, codes) <= most_changes:
            least = steps[depth].cost
            for column in range(len(codes)):
                best[column] = codes[column]
        elif broken != _NONE and depth + 1 < len(steps):
            relation, depth = broken, depth + 1
    for column in range(len(codes)):
        codes[column] = best[column]
    return least < np.inf


@inner_kernel
def _make_next_move(laws: LawArrays, row: int, codes: Array, depth: int, spent: float, limit: float) -> bool:
    """Makes the cheapest move on the step's relation that comes after its last one and keeps the cost under `limit`."""
    step, cells = laws.steps[depth], laws.cells
    relation = laws.relations[step.relation]
    clause, total = laws.clauses[_clause(laws, step.relation, codes)], _total(laws, step.relation, codes)
    shortfall = min(max(total, clause.low), clause.high) - total
    move, chosen, chosen_column, chosen_value = 0, _NONE, _NONE, 0.0
    for term in range(relation.term_start, relation.term_stop + (relation.given != _NONE)):
        is_given = term == relation.term_stop
        column = relation.given if is_given else laws.terms[term].column
        info, old, origin, start = (
            laws.columns[column],
            codes[column],
            cells.origin[row, column],
            laws.scratch[0, column],
        )
        if not cells.free[row, column] or (info.is_category and old != start):
            continue
        # The moves are: to each level, back to the row's own value, and just far enough to reach the clause's bound.
        levels = info.level_stop - info.level_start
        for option in range(levels + 1 + (not is_given and not info.is_category)):
            move += 1
            value = origin
            if option < levels:
                value = option if info.is_category else laws.values[info.level_start + option]
            elif option > levels:
                wanted = shortfall / laws.terms[term].weight
                # Short by a hair, so that floating-point error does not cost a whole step.
                value = grid_value(cells.grid, column, old + wanted * (1 - 1e-9), 1 if wanted > 0 else -1)
            if not info.is_category or option == levels:
                value = snap_value(cells, row, column, value)
            elif (
                not cells.low[row, column]
                <= cells.grid.table[cells.grid.start[column] + option]
                <= cells.high[row, column]
            ):
                continue
            if value == old or (value - old) * (old - start) < 0:  # never back the way that it came
                continue
            cost = spent + info.unit_cost * (1.0 if info.is_category else abs(value - old))
            if start == origin:
                cost += _ADDING * (old == start)
            elif value == origin or old == start:
                cost += _UNDOING * (1 + (value == origin))
            if cost >= limit or cost < step.cost or (cost == step.cost and move <= step.move):
                continue
            codes[column] = value
            # A number that stops at its bound may leave the rest to the other terms.
            helps = option > levels or not _is_broken(laws, row, step.relation, codes)
            codes[column] = old
            if helps:
                limit, chosen, chosen_column, chosen_value = cost, move, column, value
    if chosen == _NONE:
        return False
    step.move, step.column, step.old, step.cost = chosen, chosen_column, codes[chosen_column], limit
    codes[chosen_column] = chosen_value
    return True


@inner_kernel
def _first_broken(laws: LawArrays, row: int, codes: Array) -> int:
    for column in range(len(codes)):
        if abs(codes[column] - laws.own[row, column]) > 0:
            for place in range(laws.columns[column].relation_start, laws.columns[column].relation_stop):
                if _is_broken(laws, row, laws.touching[place], codes):
                    return laws.touching[place]
    return _NONE


@inner_kernel
def _is_broken(laws: LawArrays, row: int, relation: int, codes: Array) -> bool:
    """Whether the candidate breaks the relation's clause in a way that its row does not."""
    place = _clause(laws, relation, codes)
    if place == _NONE:
        return False
    clause, total, excluded = laws.clauses[place], _total(laws, relation, codes), False
    for at in range(clause.excluded_start, clause.excluded_stop):
        excluded |= laws.values[at] == total
    if not (excluded or total < clause.low or total > clause.high):
        return False
    for at in range(laws.relations[relation].term_start, laws.relations[relation].term_stop):
        if np.isnan(laws.own[row, laws.terms[at].column]):  # a special code, which is no amount
            return False
    own_place, own = _clause(laws, relation, laws.own[row]), _total(laws, relation, laws.own[row])
    return own_place != place or (own != total if excluded else not (own < clause.low or own > clause.high))


@inner_kernel
def _clause(laws: LawArrays, relation: int, codes: Array) -> int:
    given, first = laws.relations[relation].given, laws.relations[relation].clause_start
    if given == _NONE:
        return first
    info = laws.columns[given]
    if info.is_category:
        return first + int(codes[given]) if codes[given] < info.level_stop - info.level_start else _NONE
    for at in range(info.level_start, info.level_stop):
        if laws.values[at] == codes[given]:
            return first + at - info.level_start
    return _NONE


@inner_kernel
def _total(laws: LawArrays, relation: int, codes: Array) -> float:
    """NaN for a blank, or a level that the data lacks."""
    total = 0.0
    for at in range(laws.relations[relation].term_start, laws.relations[relation].term_stop):
        info, value = laws.columns[laws.terms[at].column], codes[laws.terms[at].column]
        if info.is_category:
            value = laws.values[info.level_start + int(value)] if value < info.level_stop - info.level_start else np.nan
        total += laws.terms[at].weight * value
    return total


@inner_kernel
def _count_changes(laws: LawArrays, row: int, codes: Array) -> int:
    marked, count = laws.scratch[2], 0
    for column in range(len(codes)):
        marked[column] = 0
    for column in range(len(codes)):
        if abs(codes[column] - laws.own[row, column]) > 0 and not marked[laws.columns[column].feature]:
            marked[laws.columns[column].feature] = 1
            count += 1
    return count


@kernel
def check_each(laws: LawArrays, owner: Array, codes: Array, holds: Array, clauses: Array) -> None:
    """`clauses` has no column, or one for each relation, which gets the clause that the candidate breaks or -1."""
    for line in range(len(codes)):
        holds[line] = keeps_laws(laws, owner[line], codes[line])
        for relation in range(clauses.shape[1]):
            broken = _is_broken(laws, owner[line], relation, codes[line])
            clauses[line, relation] = _clause(laws, relation, codes[line]) if broken else _NONE


@kernel
def mend_each(laws: LawArrays, owner: Array, codes: Array, holds: Array) -> None:
    for line in range(len(codes)):
        holds[line] = mend_laws(laws, owner[line], codes[line])
