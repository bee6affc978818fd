"""The principal reasons why each row misses its target, and whether each can be changed."""

from collections.abc import Hashable, Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.repair import follow_on
from elsewise.core.arrays import Array, blocks, memory_blocks
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.methods.problem import Problem
from elsewise.methods.reference import Reference
from elsewise.models.compiled import CompiledModel
from elsewise.models.compiled.policy import CompiledPolicy
from elsewise.models.goal import Goal
from elsewise.models.policy import parts_of
from elsewise.models.shapley import Shapley
from elsewise.presentation.glossary import Glossary, spelling
from elsewise.results.schema import ALONE, COLUMNS, FIXED, JOINTLY, empty_table

MAX_REASONS = 100
_ROWS_AT_ONCE = 256
_NEAREST_SHARE = 0.1  # of the data: the rows that stand in where none meets the target
_VALUES_TRIED = 32  # of a number, besides those at which a compiled copy's output jumps
_NEGLIGIBLE = 1e-7  # of the output's spread


class _Reason(NamedTuple):
    part: str
    column: int  # -1 for a formula
    shortfall: float
    size: float  # the shortfall on a scale that all parts share
    columns: tuple[int, ...]  # all that it is about


def check_reasons(count: object) -> None:
    if not isinstance(count, Integral) or isinstance(count, bool) or not 0 <= int(count) <= MAX_REASONS:
        raise InputError(f"`reasons` must be a whole number from 0 to {MAX_REASONS}, not {count!r}.")


def principal_reasons(problem: Problem, rows: Array, count: int, glossary: Glossary | None) -> pd.DataFrame:
    """Up to `count` lines for each of the problem's `rows`. Features that have the same words count as one."""
    constraints, lines = problem.constraints, []
    words = {spelling(name): text for name, text in (glossary.reasons if glossary else {}).items()}
    names = [
        constraints.feature_names[constraints.feature[at]] if constraints.is_dummy[at] else name
        for at, name in enumerate(constraints.schema.names)
    ]
    for block in blocks(len(rows), _ROWS_AT_ONCE):
        part = problem.take(rows[block])
        chosen = [
            _principal(found, count) for found in _all_reasons(part, [words.get(spelling(name)) for name in names])
        ]
        changeable = _changeable(part, chosen)
        for line, (row, reasons) in enumerate(zip(rows[block].tolist(), chosen, strict=True)):
            for rank, (name, column, shortfall, _, columns) in enumerate(reasons, 1):
                verdict = (FIXED, JOINTLY, ALONE)[changeable[line, list(columns)].max(initial=0)]
                lines.append((row, rank, name, names[column] if column >= 0 else "", shortfall, verdict))
    return pd.DataFrame(lines, columns=list(COLUMNS["reasons"]), dtype=object).astype(empty_table("reasons").dtypes)


def _principal(reasons: list[_Reason], count: int) -> list[_Reason]:
    """The greatest ones, but each part that the row fails has one before any has two."""
    ordered = sorted(reasons, key=lambda reason: -reason.size)
    firsts = {reason.part: reason for reason in reversed(ordered)}
    kept = sorted(ordered, key=lambda reason: reason is not firsts[reason.part])[:count]
    return sorted(kept, key=lambda reason: -reason.size)


def _all_reasons(problem: Problem, words: list[str | None]) -> list[list[_Reason]]:
    found: list[list[_Reason]] = [[] for _ in problem.rows]
    copy, parts = problem.reference.compiled, parts_of(problem.reference.predictor)
    models: list[tuple[str, Goal | None, CompiledModel | None, Array]] = [("", None, copy, np.arange(len(found)))]
    if parts is not None:
        margins = parts.margins(problem.schema.decode(problem.rows))
        for formula in parts.formulas:
            for row in np.flatnonzero(margins[formula.name] < 0).tolist():
                found[row].append(_Reason(formula.name, -1, np.nan, np.inf, tuple(formula.columns)))
        copies = copy.copies if isinstance(copy, CompiledPolicy) else [None] * len(parts.models)
        models = [
            (part.name, part.goal, own, np.flatnonzero(margins[part.name] < 0))
            for part, own in zip(parts.models, copies, strict=True)
        ]
    feature = _features(problem.constraints)
    for name, goal, own, failing in models:
        for rows in _alike(problem.goal, failing):
            shortfalls, spread = _shortfalls(problem, name, goal, own, rows, feature)
            for row, by_feature in zip(rows.tolist(), shortfalls.tolist(), strict=True):
                found[row] += _worded_alike(name, by_feature, spread, feature, words)
    return found


def _features(constraints: CompiledConstraints) -> Array:
    """By column. The dummies of a `one_hot` group are one feature, but each clock is its own."""
    lead = np.where(constraints.is_dummy, constraints.lead[constraints.feature], np.arange(len(constraints.feature)))
    return np.unique(lead, return_inverse=True)[1]


def _alike(goal: Goal, rows: Array) -> Iterator[Array]:
    """The rows, in groups that have the same goal and miss it on the same side."""
    aims = np.column_stack([goal.wanted, goal.low, goal.high, goal.toward])[rows]
    group = np.unique(aims, axis=0, return_inverse=True)[1].ravel()
    return (rows[group == number] for number in range(group.max(initial=-1) + 1))


def _shortfalls(
    problem: Problem, name: str, part: Goal | None, copy: CompiledModel | None, rows: Array, feature: Array
) -> tuple[Array, float]:
    """(rows, features) under one model, and the spread of its output. `part` is its goal within a policy."""
    reference, whole = problem.reference, problem.goal.take(rows[:1])
    goal, (data, outputs, decisions) = part or whole, _scored_data(reference)
    predictions = whole.predictions(np.zeros(len(data), np.intp), outputs, decisions)
    meets = (
        predictions.valid
        if predictions.valid.any()
        else predictions.miss <= np.quantile(predictions.miss, _NEAREST_SHARE)
    )
    shapley = reference.fitted(
        (Shapley, name, goal.wanted.tobytes(), feature.tobytes()),
        lambda: Shapley(goal, copy, data, feature, reference.seed),
    )
    toward = np.full(len(rows), whole.toward[0])
    if part is not None and part.predictor.is_regressor:
        predicted = part.predictor.outputs(problem.schema.decode(problem.rows[rows]))[:, 0]
        toward = np.where(predicted > part.high[0], -1.0, 1.0)
    shortfalls = np.empty((len(rows), feature.max() + 1))
    for way in np.unique(toward).tolist():
        own = problem.rows[rows[toward == way]]
        shortfalls[toward == way] = -shapley.values(own, np.flatnonzero(meets), problem.schema, problem.budget, way)
    return shortfalls, goal.profile.spread


@once
def _scored_data(reference: Reference) -> tuple[Array, Array, Array]:
    data = reference.sample(reference.affordable_rows)
    return data, *reference.scorer().ask(data)


def _worded_alike(
    part: str, shortfalls: list[float], spread: float, feature: Array, words: list[str | None]
) -> Iterator[_Reason]:
    """The harmful features. Those with the same words add up, under the name of the most harmful."""
    groups: dict[Hashable, list[int]] = {}
    for column, number in enumerate(feature.tolist()):
        groups.setdefault(words[column] or number, []).append(column)
    for columns in groups.values():
        own = {feature[column]: shortfalls[feature[column]] for column in columns}
        if (total := sum(own.values())) > _NEGLIGIBLE * spread:
            lead = max(columns, key=lambda column: own[feature[column]])
            yield _Reason(part, lead, total, total / spread, tuple(columns))


def _changeable(problem: Problem, chosen: list[list[_Reason]]) -> Array:
    """(rows, columns): 0 for a fixed cell, 1 for one that may change, and 2 for a reason where that is enough."""
    constraints, free = problem.constraints, problem.bounds.free
    asked = np.zeros(free.shape, bool)
    for line, reasons in enumerate(chosen):
        asked[line, [column for reason in reasons for column in reason.columns]] = True
    movers = np.eye(free.shape[1], dtype=bool)  # [a, b]: a change of b moves a
    movers[np.ix_(constraints.is_clock, constraints.is_clock)] = True
    for item in constraints.derived:
        movers[item.position] = movers[item.sources].any(axis=0)
    verdicts = free.astype(np.int8)
    quick = problem.quickest()
    row, column, value = _values_to_try(quick, *np.nonzero((asked @ movers) & free))
    for block in memory_blocks(len(row), free.shape[1]):
        owner, codes = row[block], problem.rows[row[block]]
        codes[np.arange(len(codes)), column[block]] = value[block]
        if (dummies := constraints.is_dummy[column[block]]).any():  # the repair turns the other dummy off
            codes[dummies] = problem.repair(owner[dummies], codes[dummies])
        codes = follow_on(problem.bounds, owner, codes)
        permitted = np.flatnonzero(problem.bounds.holds(owner, codes))
        works = permitted[quick.assess(owner[permitted], codes[permitted]).valid] if len(permitted) else permitted
        verdicts[owner[works], column[block][works]] = 2
    return np.maximum(1 * ((verdicts > 0) @ movers.T), 2 * ((verdicts > 1) @ movers.T))


def _values_to_try(problem: Problem, row: Array, column: Array) -> tuple[Array, Array, Array]:
    """For cells that may change, values that they may take, each with its row and column."""
    bounds, numeric = problem.bounds, problem.schema.numeric[column]
    found = [(row[:0], column[:0], np.zeros(0))]
    for position in np.unique(column[~numeric]).tolist():
        rows = row[column == position]
        line, level = np.nonzero(bounds.open_levels(position)[rows])
        found.append((rows[line], np.full(len(line), position), level.astype(float)))
    row, column = row[numeric], column[numeric]
    values = np.linspace(bounds.low[row, column], bounds.high[row, column], _VALUES_TRIED).T
    found.append((row.repeat(_VALUES_TRIED), column.repeat(_VALUES_TRIED), values.ravel()))
    if problem.compiled is not None:
        which, threshold = problem.compiled.breakpoints(problem.rows[row], column)
        rises = threshold >= problem.rows[row[which], column[which]]
        past = np.where(rises, np.nextafter(threshold, np.inf), threshold)
        found.append((row[which], column[which], bounds.constraints.domain.on_grid(column[which], past, 2 * rises - 1)))
    row, column, values = map(np.concatenate, zip(*found, strict=True))
    return row, column, bounds.snap_cells(row, column, values)
