"""For each feature of an edited row, the values at which the target is met while the other features stay."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elsewise.constraints.repair import after_edit
from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.errors import InputError, suggestion
from elsewise.methods.problem import Problem
from elsewise.serve import replies
from elsewise.serve.cells import Row, as_json
from elsewise.serve.service import Service
from elsewise.serve.what_if import edited_problem

GRID_POINTS = 65  # along a number's range; a zone that fits between two of them can be missed
_SPLITS = 16  # each round cuts the interval round a turning point into this many
_ROUNDS = 4  # which reaches a four-millionth of the range, finer than any column's precision


def turning_points(
    service: Service,
    deadline: float,
    id: str | None,
    row: Row,
    edited: Row | None,
    constraints: Any,
    features: list[str],
) -> replies.Turns:
    problem, codes = edited_problem(service, deadline, id, row, edited, constraints)
    probe = _Probe(problem.quickest(codes[None]), codes)
    groups = {str(name): columns for name, columns in problem.constraints.spec.one_hot.items()}
    turns: dict[str, replies.Turn] = {}
    tried: dict[int, Array] = {}
    for key in features:
        turns[key] = {
            "name": key,
            "low": None,
            "high": None,
            "zones": [],
            "levels": [],
            "least": None,
            "most": None,
            "held": False,
            "closed": [],
        }
        if key in groups:
            turns[key]["levels"] = _meeting_choices(probe, [problem.schema.position(name, "") for name in groups[key]])
        elif key in service.cells.by_key:
            position = problem.schema.position(service.name(key), "")
            tried[position] = _first_values(problem, codes, position, service.cells.each[position].public)
        else:
            raise InputError(
                f"There is no feature {key!r:.60}.", suggestion(key[:60], [*service.cells.by_key, *groups])
            )
    for position, (values, met) in _refined(probe, tried).items():
        cell, column = service.cells.each[position], problem.schema.columns[position]
        if column.kind != "number":
            if len(values):
                closed = ~problem.bounds.open_levels(position)[0, values.astype(np.intp)] & (
                    values != problem.rows[0, position]
                )
                turns[cell.key]["levels"] = [cell.write(column.value(code)) for code in values[met]]
                turns[cell.key]["closed"] = [cell.write(column.value(code)) for code in values[closed]]
            continue
        (least, most), own = (ends[0, position] for ends in problem.bounds.stated_bounds), problem.rows[0, position]
        way = problem.constraints.domain.way[position]  # which may be assumed
        least, most = np.fmax(least, own) if way > 0 else least, np.fmin(most, own) if way < 0 else most
        held = not (problem.bounds.free[0, position] or problem.constraints.is_clock[position])
        turns[cell.key] |= {"least": as_json(float(least)), "most": as_json(float(most)), "held": held}
        if column.values is not None:  # the values that were tried are then copied from rows
            shown = np.isin(values, [*cell.public, own, codes[position], column.rounded_low, column.rounded_high])
            values, met = values[shown], met[shown]
        ends = np.flatnonzero(np.diff(met, prepend=False, append=False)).reshape(-1, 2) - [0, 1]
        zones = [[cell.write(values[start]), cell.write(values[stop])] for start, stop in ends]
        turns[cell.key] |= {"low": cell.write(values[0]), "high": cell.write(values[-1]), "zones": zones}
    return {"features": list(turns.values())}


@dataclass(frozen=True)
class _Probe:
    """Tries variations of the edited row's `codes` against the goal of the problem's one row."""

    problem: Problem
    codes: Array

    def meets(self, candidates: Array) -> Array:
        owner = np.zeros(len(candidates), np.intp)
        return self.problem.goal.predictions(
            owner, *self.problem.scorer.ask(after_edit(self.problem.bounds, owner, candidates), owner)
        ).valid

    def meets_along(self, tried: dict[int, Array]) -> dict[int, Array]:
        """For each column, which of its values meet the target. All columns share the model's calls."""
        sizes = [len(values) for values in tried.values()]
        column, values = np.repeat(np.array(list(tried), np.intp), sizes), np.concatenate([[], *tried.values()])
        met, is_clock = np.zeros(len(values), bool), self.problem.constraints.is_clock
        for block in memory_blocks(len(values), len(self.codes)):
            # A clock that is varied sets the wait, so the others start again from the row's own values.
            candidates = np.where(is_clock[column[block], None] & is_clock, self.problem.rows, self.codes)
            candidates[np.arange(len(candidates)), column[block]] = values[block]
            met[block] = self.meets(candidates)
        return dict(zip(tried, np.split(met, np.cumsum(sizes, dtype=int))[:-1], strict=True))


def _meeting_choices(probe: _Probe, dummies: list[int]) -> list[replies.Value]:
    """The columns of a `one_hot` group that meet the target when they are the one that is on."""
    constraints = probe.problem.constraints
    group = next(group for group in constraints.groups if set(group.columns) == set(dummies))
    candidates = np.tile(probe.codes, (len(group.combinations), 1))
    candidates[:, group.columns] = group.combinations
    columns = [constraints.schema.columns[position] for position in dummies]
    return [
        next((str(column.name) for column, code in zip(columns, line[dummies], strict=True) if column.value(code)), "")
        for line in candidates[probe.meets(candidates)]
    ]


def _first_values(problem: Problem, codes: Array, position: int, public: Array) -> Array:
    column, own = problem.schema.columns[position], np.array([problem.rows[0, position], codes[position]])
    own = own[~np.isnan(own)]
    if column.kind != "number":
        return np.union1d(public, own) if column.kind == "category" else np.zeros(0)
    own = own[~np.isin(own, column.special)]
    low, high = min([column.rounded_low, *own]), max([column.rounded_high, *own])
    inner = _on_grid(problem, position, np.linspace(low, high, GRID_POINTS))
    return np.unique([low, high, *own, *inner[(low < inner) & (inner < high)]])


def _on_grid(problem: Problem, position: int, values: Array) -> Array:
    return problem.constraints.domain.on_grid(np.array(position), values, 0)


def _refined(probe: _Probe, tried: dict[int, Array]) -> dict[int, tuple[Array, Array]]:
    """Each column's values in order, and which meet the target, with more of them wherever the decision turns."""
    known = {position: (tried[position], met) for position, met in probe.meets_along(tried).items()}
    for _ in range(_ROUNDS):
        tried = {}
        for position, (values, met) in known.items():
            if probe.problem.schema.numeric[position] and len(turn := np.flatnonzero(np.diff(met))):
                low, high = values[turn], values[turn + 1]
                between = _on_grid(probe.problem, position, np.linspace(low, high, _SPLITS + 1))
                tried[position] = np.unique(between[(low < between) & (between < high)])
        for position, met in probe.meets_along(tried).items():
            values, met = np.append(known[position][0], tried[position]), np.append(known[position][1], met)
            known[position] = np.sort(values), met[np.argsort(values)]
    return known
