"""What can be learned of a model once, for all rows: which columns matter, and where its output jumps.

A compiled copy lists its split points. For any other model they are found by bisection, so trees are searched at their
thresholds whichever library or function holds them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, best_per_owner, first_of_each, memory_blocks
from elsewise.core.memo import once
from elsewise.methods.reference import Reference
from elsewise.models.budget import EvaluationBudget
from elsewise.models.compiled import CompiledModel
from elsewise.models.scorer import scorer_for

TRACED_COLUMNS = 64  # the most that a row is traced along, so that its cost is linear in the number of columns
_FEW_ROWS, _MANY_ROWS, _QUANTILES = 4, 128, 17
_FLAT_SHARE = 0.25  # of a column's steps leave the output exactly as it was, if the model is made of thresholds
_OPEN_INTERVALS = 4_000
_JUMPS_PER_COLUMN = 64
_ROWS_PER_JUMP = 8
_LEVELS = 10_000


@dataclass(frozen=True)
class ModelProfile:
    """Signals are (entries, classes) of centred log probabilities, or of whatever else the model gives."""

    relevance: Array  # per column
    stepped: Array  # per column: the output is flat between jumps
    jump_column: Array
    below: Array  # the column's last value before each jump
    above: Array  # and its first after
    jump: Array  # the signal's usual rise there
    level_column: Array
    level: Array
    level_signal: Array

    @cached_property
    def jump_start(self) -> Array:
        """By column, and one more: where its jumps start. They are sorted by column and value."""
        return np.searchsorted(self.jump_column, np.arange(len(self.relevance) + 1))


@once
def model_profile(reference: Reference) -> ModelProfile:
    return _Profiler(reference).model_profile()


class _Profiler:
    def __init__(self, reference: Reference) -> None:
        self.reference, self.schema = reference, reference.schema
        self.domain = Domain(Constraints(), reference.schema)
        self.data = reference.sample(2_000)
        self.rows = self.data[:_MANY_ROWS]
        copy = reference.compiled
        self.copy = copy if copy is not None and copy.covers(self.rows).all() else None
        self.scorer = scorer_for(reference.predictor, self.copy, self.rows, self.schema, EvaluationBudget())

    def model_profile(self) -> ModelProfile:
        schema, size = self.schema, len(self.schema.columns)
        relevance, stepped = np.zeros(size), np.zeros(size, bool)
        numbers = np.flatnonzero(schema.numeric & (schema.high > schema.low))
        if len(numbers) > TRACED_COLUMNS:
            relevance[numbers] = _spans(self._scan(numbers, 3, _FEW_ROWS)[1]).mean(axis=1)
            numbers = numbers[np.argsort(-relevance[numbers], kind="stable")[:TRACED_COLUMNS]]
        grid, signal = self._scan(numbers, _QUANTILES, _FEW_ROWS)
        relevance[numbers] = _spans(signal).mean(axis=1)
        steps = np.broadcast_to((np.diff(grid) > 0)[:, None], (*signal.shape[:2], _QUANTILES - 1))
        counted = steps & (_spans(signal) > 0)[:, :, None]
        flat = counted & ~np.diff(signal, axis=2).any(axis=3)
        if self.copy is not None:
            numbers = numbers[self.copy.stepwise[numbers]]
        elif flat.sum() < _FLAT_SHARE * counted.sum():
            numbers = numbers[:0]
        # Labels alone jump wherever the boundary happens to cross a row's line, so they prove no threshold.
        stepped[numbers] = self.reference.predictor.output != "label"
        jumps = _usual(*(self._bisected(numbers) if self.copy is None else self._split_points(self.copy, numbers)))
        np.add.at(relevance, jumps[0], np.abs(jumps[3]).max(axis=1, initial=0) / _MANY_ROWS)
        levels = self._levels()
        np.maximum.at(relevance, levels[0], 2 * np.abs(levels[2]).max(axis=1, initial=0))
        return ModelProfile(relevance, stepped, *jumps, *levels)

    def _signal(self, row: Array, column: Array, value: Array) -> Array:
        """For each of `self.rows[row]`, with one column set to a value."""
        predictor, profile = self.reference.predictor, self.reference.profile
        parts = [np.zeros((0, max(len(predictor.classes), 1)))]
        for block in memory_blocks(len(row), self.rows.shape[1]):
            codes = self.rows[row[block]]
            codes[np.arange(len(codes)), column[block]] = value[block]
            parts.append(self.scorer.outputs(codes, row[block]))
        signal = np.vstack(parts) / profile.spread
        if predictor.gives_probabilities:
            signal = np.log(np.maximum(signal, profile.floor))
        return (signal if predictor.is_regressor else signal - signal.mean(axis=1, keepdims=True)).round(9)

    def _scan(self, columns: Array, points: int, rows: int) -> tuple[Array, Array]:
        """Quantiles as (columns, points), and the signal there as (columns, rows, points, classes)."""
        values = np.where(np.isnan(self.data), self.schema.mean, self.data)[:, columns]
        grid = np.sort(values, axis=0)[np.linspace(0, len(values) - 1, points).astype(int)].T
        grid[:, 0], grid[:, -1] = self.schema.low[columns], self.schema.high[columns]
        grid = self.domain.on_grid(columns[:, None], grid, 0)
        shape = len(columns), min(rows, len(self.rows)), points
        line, row, point = np.indices(shape).reshape(3, -1)
        signal = self._signal(row, columns[line], grid[line, point])
        return grid, signal.reshape(*shape, signal.shape[1])

    def _split_points(self, copy: CompiledModel, columns: Array) -> tuple[Array, Array, Array]:
        """The thresholds that some rows meet along each column: its column, the values on both sides, and the rise."""
        line, row = np.indices((len(columns), len(self.rows))).reshape(2, -1)
        which, threshold = copy.breakpoints(self.rows[row], columns[line])
        column, row = columns[line[which]], row[which]
        on_grid = self.domain.on_grid
        ends = np.column_stack([on_grid(column, threshold, -1), on_grid(column, np.nextafter(threshold, np.inf), 1)])
        inside = np.flatnonzero((self.schema.low[column] <= ends[:, 0]) & (ends[:, 1] <= self.schema.high[column]))
        # A few rows for each jump, taken in an order that differs between jumps, are enough to tell its usual rise.
        place = np.unique(column[inside] + 1j * ends[inside, 0], return_inverse=True)[1]
        kept = inside[best_per_owner(place, np.random.default_rng(0).random(len(inside)), count=_ROWS_PER_JUMP)]
        column, row, ends = column[kept], row[kept], ends[kept]
        rise = self._signal(row, column, ends[:, 1]) - self._signal(row, column, ends[:, 0])
        moves = np.abs(rise).max(axis=1, initial=0) > 1e-7
        return column[moves], ends[moves], rise[moves]

    def _bisected(self, columns: Array) -> tuple[Array, Array, Array]:
        """Halves each interval over which the signal changes, until its ends are neighbouring values."""
        grid, signal = self._scan(columns, _QUANTILES, _MANY_ROWS)
        line, row, point = np.nonzero(np.diff(signal, axis=2).any(axis=3))
        column, ends = columns[line], np.column_stack([grid[line, point], grid[line, point + 1]])
        start, end = signal[line, row, point], signal[line, row, point + 1]
        found = [(column[:0], ends[:0], start[:0])]
        while len(column):
            # Rows that rise alike over an interval cross the same thresholds, so one can stand for them all.
            keep = first_of_each(column, np.hstack([ends, (end - start).round(7)]))
            keep = keep[np.argsort(-np.abs(end - start).max(axis=1)[keep], kind="stable")[:_OPEN_INTERVALS]]
            keep = keep[np.abs(end - start).max(axis=1)[keep] > 1e-7]
            column, row, ends, start, end = (part[keep] for part in (column, row, ends, start, end))
            middle = self.domain.on_grid(column, ends.mean(axis=1), 0)
            wide = (ends[:, 0] < middle) & (middle < ends[:, 1])
            found.append((column[~wide], ends[~wide], (end - start)[~wide]))
            column, row, ends, start, end, middle = (part[wide] for part in (column, row, ends, start, end, middle))
            there = self._signal(row, column, middle)
            ends = np.vstack([np.column_stack([ends[:, 0], middle]), np.column_stack([middle, ends[:, 1]])])
            column, row, start, end = (
                np.tile(column, 2),
                np.tile(row, 2),
                np.vstack([start, there]),
                np.vstack([there, end]),
            )
        column, ends, rise = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return column, ends, rise

    def _levels(self) -> tuple[Array, Array, Array]:
        """Each level in use, and its signal against the mean of its column's."""
        positions = np.flatnonzero(self.schema.categorical)
        used = [np.asarray(self.schema.columns[position].values) for position in positions.tolist()]
        column, level = np.repeat(positions, [len(values) for values in used]), np.concatenate([np.zeros(0), *used])
        rows = min(len(self.rows), _FEW_ROWS if len(level) <= _LEVELS else 1)
        signal = self._signal(np.tile(np.arange(rows), len(level)), column.repeat(rows), level.repeat(rows))
        signal = signal.reshape(len(level), rows, signal.shape[1]).mean(axis=1)
        scored = ~np.isnan(signal[:, 0])
        for position in np.unique(column[scored]):
            signal[column == position] -= signal[scored & (column == position)].mean(axis=0)
        return column, level, np.nan_to_num(signal)


def _spans(signal: Array) -> Array:
    """(columns, rows): how far a scan's signal ranges, over the points that the model can score."""
    return np.nan_to_num(np.fmax.reduce(signal, axis=2) - np.fmin.reduce(signal, axis=2)).max(axis=2)


def _usual(column: Array, ends: Array, rise: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's largest jumps, in order, with the mean of the rises seen at each."""
    places, which, count = np.unique(np.column_stack([column, ends]), axis=0, return_inverse=True, return_counts=True)
    usual = np.zeros((len(places), rise.shape[1]))
    np.add.at(usual, which.ravel(), rise / count[which.ravel(), None])
    keep = np.sort(best_per_owner(places[:, 0], -np.abs(usual).max(axis=1, initial=0), count=_JUMPS_PER_COLUMN))
    return places[keep, 0].astype(np.int64), places[keep, 1], places[keep, 2], usual[keep]
