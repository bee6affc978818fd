"""The compiled copy of a model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.bitvectors import bitvectors_of
from elsewise.models.compiled.boxes import BoxArrays, Requirement, count_proved, requirement_of
from elsewise.models.compiled.scoring import NO_ROW, ScoringArrays, mark_splits, score_candidates
from elsewise.models.compiled.stages import OPERATION, as_program, outputs_of_scores
from elsewise.models.compiled.structure import COLUMN, LEAF, LIKELIEST, Operation, Structure, cell_of, child_of
from elsewise.models.goal import Goal

_SINGLE, _DOUBLE = float(np.finfo(np.float32).eps), 1e-13  # how far one addition leaves a sum off, with room to spare
# Of the outputs' spread: how far the model's outputs may lie from the copy's, besides what `rounding` explains.
_AGREEMENT, _SINGLE_PRECISION_AGREEMENT = 1e-9, 1e-4
_KEEP_ORDER = Operation.SOFTMAX, Operation.NORMALISE, Operation.LOGISTIC


class CompiledModel:
    """Scores codes as the model would score their rows. It never changes, so threads may share it.

    Attributes
    ----------
    structure : Structure
        What the model computes.
    width : int
        The number of outputs for each candidate.
    used : array of bool
        By column, whether the outputs depend on it.
    stepwise : array of bool
        By column, whether the outputs are constant between its `thresholds`.
    additive : bool
        Whether the outputs follow one score, which is a sum of one term for each column.
    cell_ends : array
        The greatest code in each cell.
    largest_tree_sum : float
        A bound on the size of what the trees add to a raw score.
    rounding : float
        How far the model's own arithmetic may leave a raw score off, as a share of the size of its terms.
    """

    def __init__(self, structure: Structure, numeric: Array, width: int) -> None:
        self.structure, self.width, self._numeric = structure, width, numeric
        trees, start = structure.trees, structure.cell_start
        tested = trees.nodes[:, COLUMN]
        splits = np.bincount(tested[tested != LEAF], minlength=len(numeric))
        self.stepwise = ~np.logical_or.reduceat(structure.slopes.any(axis=1), start[:-1])
        self.used = (splits > 0) | ~self.stepwise | np.logical_or.reduceat(structure.offsets.any(axis=1), start[:-1])
        self.additive = not len(trees.roots) and len(structure.intercept) == 1
        self._largest_tree = int(np.diff(trees.roots, append=len(tested)).max(initial=0))
        terms = np.column_stack([structure.offsets, structure.slopes, structure.declined])
        self._term_ends = np.append((terms[1:] != terms[:-1]).any(axis=1), True)
        self.cell_ends = np.concatenate([part for cuts in structure.cuts for part in ([np.nan], cuts, [np.inf])])
        sizes = np.abs(trees.leaves).max(axis=1) * (tested == LEAF)
        self.largest_tree_sum = float(np.maximum.reduceat(sizes, trees.roots).sum()) if len(sizes) else 0.0
        # The trees' errors need not cancel: small leaves that are added to a large sum can all be lost.
        additions = 2 + math.sqrt(len(numeric)) + len(trees.roots) / 2
        self.rounding = additions * (_SINGLE if structure.single_precision else _DOUBLE)
        self._program, self._parameters, self._widest = as_program(structure.heads)
        self._terms = np.stack([structure.offsets, structure.slopes], axis=1)
        self._trees = np.stack([trees.roots, trees.first_score])
        self._path_start = np.cumsum([0, *splits], dtype=np.int64)
        self._bitvectors = bitvectors_of(structure)

    def outputs(self, codes: Array) -> Array:
        """Like `Predictor.outputs`. A candidate that the copy does not cover gets a line of NaN."""
        return self.around(codes).outputs(np.arange(len(codes)), codes)

    def tolerance(self, outputs: Array, spread: float) -> Array:
        """How far the model may be from each of the copy's `outputs`, if its outputs vary by `spread`."""
        share = _SINGLE_PRECISION_AGREEMENT if self.structure.single_precision else _AGREEMENT
        return share * spread + self.rounding * np.abs(outputs)

    def disagreements(self, codes: Array, outputs: Array, spread: float) -> Iterator[int]:
        """The candidates for which the model's `outputs` are not the copy's, or which either cannot score."""
        copied = self.outputs(codes)
        error, intercept = np.abs(copied - outputs), self.structure.intercept
        for line in np.flatnonzero(~(error <= self.tolerance(copied, spread)).all(axis=1)).tolist():
            # A steep step of a calibration curve magnifies the rounding in a score.
            scores = self.scores(codes[line])
            doubt = self.rounding * np.diag(np.abs(scores - intercept) + np.abs(intercept) + self.largest_tree_sum)
            moved = [np.abs(self.outputs_of_scores(scores + way * doubt) - copied[line]) for way in (1, -1)]
            if not (error[line] <= np.maximum(*moved).sum(axis=0)).all():
                yield line

    def scores(self, codes: Array) -> Array:
        """The raw scores of one candidate."""
        structure, trees = self.structure, self.structure.trees
        cells = np.array([cell_of(cuts, code) for cuts, code in zip(structure.cuts, codes, strict=True)])
        lines = structure.cell_start[:-1] + cells
        scores = (
            structure.intercept + structure.offsets[lines].sum(axis=0) + np.nan_to_num(codes) @ structure.slopes[lines]
        )
        for node, first in zip(trees.roots, trees.first_score, strict=True):
            while (column := trees.nodes[node, COLUMN]) != LEAF:
                node = child_of(trees.nodes, trees.sets, node, cells[column])
            scores[first : first + trees.leaves.shape[1]] += trees.leaves[node]
        return scores

    def outputs_of_scores(self, scores: Array) -> Array:
        """The outputs for each line of raw scores."""
        outputs = np.empty((len(scores), self.width))
        outputs_of_scores(self._program, self._parameters, _plain(scores), np.empty((2, self._widest)), outputs)
        return outputs

    def decisions(self, outputs: Array) -> Array:
        """The position of the class that the model's own `predict` picks; 0 for a regressor, and -1 for NaN."""
        position, threshold = self.structure.decision
        if position == LIKELIEST:
            decided = outputs.argmax(axis=1)
        else:
            decided = np.where(outputs[:, position] >= threshold, position, 1 - position)
        return np.where(np.isnan(outputs[:, 0]), -1, decided)

    def covers(self, rows: Array) -> Array:
        """Whether the copy can score each row. It cannot score a level or a blank that its column lacks in the data."""
        return ~np.isnan(self.outputs(rows)[:, 0])

    def thresholds(self, column: int) -> Array:
        """The sorted numbers t at which the model tells a code of at most t from a greater one."""
        return self.structure.cuts[column] if self._numeric[column] else np.zeros(0)

    def breakpoints(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The `thresholds` at which the outputs may jump or bend when only `columns[i]` of row i moves.

        Returns each one's i, and the threshold itself.
        """
        cell_start, columns = self.structure.cell_start, _plain(columns, np.int64)
        counts = np.diff(cell_start)[columns]
        start = np.cumsum(counts) - counts
        marks, stack = np.zeros(counts.sum(), bool), np.empty(self._largest_tree, np.int64)
        mark_splits(self.around(rows).arrays, columns, stack, start, marks)
        which = np.repeat(np.arange(len(columns)), counts)
        cells = np.arange(len(marks)) + (cell_start[columns] - start)[which]
        cuts = self.cell_ends[cells]
        kept = (marks | self._term_ends[cells]) & np.isfinite(cuts) & self._numeric[columns[which]]
        return which[kept], cuts[kept]

    def boxes_proved(self, goal: Goal, owner: Array, codes: Array, low: Array, high: Array) -> Array:
        """For each candidate, how many of its boxes are proved to meet the goal of its row at every point.

        `low` and `high` are (candidates, boxes, columns). A candidate's boxes hold its `codes` and each lies within
        the next. The first must be known to meet the goal, and always counts. The work is bounded, and the same in
        any batch.
        """
        decision = self.structure.decision
        arrays = self._box_arrays[goal.by_decision and decision.position == LIKELIEST]
        requirement = requirement_of(goal, owner, decision, self.rounding, len(arrays.program) < len(self._program))
        if goal.margin:  # it was measured on the model, and covers the rounding of terms in single precision
            arrays = arrays._replace(term_doubt=_DOUBLE)
        return count_proved(arrays, requirement, _plain(codes), _plain(low), _plain(high))

    def warm_up_proofs(self) -> None:
        """Compiles or loads the kernel, so that no time limit pays for that."""
        requirement = Requirement(np.zeros((0, 0), bool), np.zeros(0), np.zeros(0), False)
        count_proved(self._box_arrays[False], requirement, np.zeros((0, 0)), *np.zeros((2, 0, 0, 0)))

    @cached_property
    def _box_arrays(self) -> tuple[BoxArrays, BoxArrays]:
        """For the outputs, and for telling the likeliest class, whose scores are bounded more tightly."""
        structure, program = self.structure, self._program
        while len(structure.heads) == 1 and program[-2, OPERATION] in _KEEP_ORDER:
            program = np.delete(program, -2, axis=0)
        size = self.largest_tree_sum + np.abs(structure.intercept).max()
        stops = np.flatnonzero(self._term_ends | np.isinf(self.cell_ends))
        arrays = BoxArrays(
            cuts=self.cell_ends,
            cell_start=structure.cell_start,
            declined=structure.declined,
            term_stop=stops[np.searchsorted(stops, np.arange(len(self.cell_ends)))],
            intercept=structure.intercept,
            terms=self._terms,
            nodes=structure.trees.nodes,
            sets=structure.trees.sets,
            leaves=structure.trees.leaves,
            trees=self._trees,
            program=self._program,
            parameters=self._parameters,
            widest=self._widest,
            largest_tree=self._largest_tree,
            tree_doubt=float(self.rounding * size if self._largest_tree else 0.0),
            term_doubt=self.rounding,
        )
        return arrays, arrays._replace(program=program)

    def around(self, rows: Array) -> "IncrementalScorer":
        """A scorer for candidates that differ from `rows` in few columns."""
        structure, columns = self.structure, len(self._numeric)
        arrays = ScoringArrays(
            cuts=self.cell_ends,
            cell_start=structure.cell_start,
            declined=structure.declined,
            intercept=structure.intercept,
            terms=self._terms,
            nodes=structure.trees.nodes,
            sets=structure.trees.sets,
            leaves=structure.trees.leaves,
            trees=self._trees,
            path_start=self._path_start,
            program=self._program,
            parameters=self._parameters,
            bitvectors=self._bitvectors,
            rows=_plain(rows),
            state=np.array([NO_ROW, 0], np.int64),
            cells=np.empty((2, columns), np.int32),
            bits=np.empty(self._bitvectors.reachable.shape[1], np.uint64),
            path=np.empty((self._path_start[-1], 2), np.int32),
            path_stop=np.empty(columns, np.int64),
            walks=np.empty((4, len(structure.trees.roots) + 1), np.int32),
            scores=np.empty((4, self._widest)),
        )
        return IncrementalScorer(arrays, self.width)


@dataclass(frozen=True, eq=False)
class IncrementalScorer:
    """Scores changes to some rows. It holds scratch space, so one thread may use it at a time."""

    arrays: ScoringArrays
    width: int

    def outputs(self, owner: Array, codes: Array) -> Array:
        """The outputs of candidates, where candidate i changes the row at `owner[i]`."""
        outputs, owner = np.empty((len(codes), self.width)), _plain(owner, np.int64)
        score_candidates(self.arrays, owner.argsort(kind="stable"), owner, _plain(codes), outputs)
        return outputs


def _plain(values: Array, dtype: type = float) -> Array:
    """In the one layout for which the kernels are compiled. `np.require` takes ten times as long."""
    plain: Array = np.ascontiguousarray(values, dtype)
    return plain if plain.flags.writeable else plain.copy()
