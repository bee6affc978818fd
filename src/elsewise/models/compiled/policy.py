"""The compiled copy of a policy: its models' copies, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from elsewise.constraints.enclosures import keeps, leading
from elsewise.core.arrays import Array
from elsewise.models.compiled.model import CompiledModel, IncrementalScorer
from elsewise.models.compiled.structure import (
    COLUMN,
    FIRST,
    INSIDE,
    LAST,
    LEAF,
    NODE_FIELDS,
    OUTSIDE,
    SET,
    TREE,
    Decision,
    Head,
    Structure,
    Trees,
    cell_of,
    cell_starts,
    code_in_each_cell,
)
from elsewise.models.goal import Goal
from elsewise.models.policy import Parts, combined

_AGREEMENT = 1e-3  # of a margin; each copy is held to its own model far more closely, at every leaf


class CompiledPolicy(CompiledModel):
    """`structure` holds the raw scores of every model, and those of `copies[i]` start at `first_scores[i]`."""

    def __init__(self, parts: Parts, copies: Sequence[CompiledModel]) -> None:
        structure, self.first_scores = _joined([copy.structure for copy in copies], len(parts.schema.columns))
        super().__init__(structure, parts.schema.numeric, 2)
        self.parts, self.copies, self.additive = parts, copies, False
        self.rounding = max((copy.rounding for copy in copies), default=self.rounding)
        for formula in parts.formulas:
            self.used[formula.columns], self.stepwise[formula.columns] = True, False
        self._levels = [np.inf if column.kind == "number" else len(column.levels) for column in parts.schema.columns]

    def around(self, rows: Array) -> Any:
        return _PolicyScorer(self, [copy.around(rows) for copy in self.copies])

    def breakpoints(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        found = [(np.zeros(0, np.intp), np.zeros(0)), *(copy.breakpoints(rows, columns) for copy in self.copies)]
        which, thresholds = map(np.concatenate, zip(*found, strict=True))
        order = np.lexsort((thresholds, which))
        return which[order], thresholds[order]

    def boxes_proved(self, goal: Goal, owner: Array, codes: Array, low: Array, high: Array) -> Array:
        proved = np.where(goal.wanted[owner, 1], low.shape[1], 1)
        for part, copy in zip(self.parts.models, self.copies, strict=True):
            proved = np.minimum(proved, copy.boxes_proved(part.goal, np.zeros_like(owner), codes, low, high))
        ends = low.reshape(-1, low.shape[2]), high.reshape(-1, low.shape[2]), codes.repeat(low.shape[1], axis=0)
        for rule in (rule for formula in self.parts.formulas for rule in formula.rules):
            proved = np.minimum(proved, leading(keeps(rule, *ends).reshape(low.shape[:2])))
        return proved

    def disagreements(self, codes: Array, outputs: Array, spread: float) -> Iterator[int]:
        agree = np.isclose(self.outputs(codes), outputs, rtol=_AGREEMENT, atol=_AGREEMENT)
        return iter(np.flatnonzero(~agree.all(axis=1)).tolist())

    def formula_margins(self, codes: Array) -> list[Array]:
        """NaN for a candidate with a category that the data lacks, which the formulas were not compiled for."""
        margins = []
        for formula in self.parts.formulas:
            unseen = np.asarray((codes >= self._levels)[:, formula.columns].any(axis=1))
            margins.append(np.where(unseen, np.nan, formula.margins(np.where(unseen[:, None], np.nan, codes))))
        return margins


@dataclass(frozen=True, eq=False)
class _PolicyScorer:
    policy: CompiledPolicy
    scorers: list[IncrementalScorer]

    def outputs(self, owner: Array, codes: Array) -> Array:
        policy = self.policy
        margins = policy.formula_margins(codes)
        for part, copy, scorer in zip(policy.parts.models, policy.copies, self.scorers, strict=True):
            outputs = scorer.outputs(owner, codes)
            margins.append(part.margins(outputs, copy.decisions(outputs)))
        return combined(np.array(margins))[:, None] * [-0.5, 0.5]


def _joined(structures: Sequence[Structure], columns: int) -> tuple[Structure, list[int]]:
    """One structure whose cells are cut wherever any of theirs is, and where each one's raw scores start in it."""
    cuts = tuple(np.unique(np.concatenate([[], *(own.cuts[at] for own in structures)])) for at in range(columns))
    starts = np.cumsum([0, *(len(own.intercept) for own in structures)]).tolist()
    leaf_width = max((own.trees.leaves.shape[1] for own in structures), default=1)
    cells, width = cell_starts(cuts)[-1], starts[-1] + leaf_width  # a narrower leaf adds zeros to the next scores
    declined, intercept, (offsets, slopes) = np.zeros(cells, bool), np.zeros(width), np.zeros((2, cells, width))
    lacks_levels, sets = np.zeros(columns, bool), [np.ones(max(map(len, cuts)) + 2, bool)]
    trees = [(np.zeros((0, NODE_FIELDS), np.int32), np.zeros((0, leaf_width)), *np.zeros((2, 0), np.int32))]
    for own, start, stop in zip(structures, starts, starts[1:], strict=False):
        own_cells = [cell_of(own.cuts[at], code_in_each_cell(cuts[at])) for at in range(columns)]
        lines = np.concatenate([own.cell_start[at] + own_cells[at] for at in range(columns)])
        declined |= own.declined[lines]
        lacks_levels |= own.lacks_levels
        intercept[start:stop], offsets[:, start:stop] = own.intercept, own.offsets[lines]
        slopes[:, start:stop] = own.slopes[lines]
        nodes, before = _renumbered(own.trees, own_cells, sets), sum(len(part[0]) for part in trees)
        nodes[:, [OUTSIDE, INSIDE]] += before
        nodes[:, TREE] += sum(len(part[2]) for part in trees)
        leaves = np.pad(own.trees.leaves, ((0, 0), (0, leaf_width - own.trees.leaves.shape[1])))
        trees.append((nodes, leaves, own.trees.roots + before, own.trees.first_score + start))
    nodes, leaves, roots, first_score = map(np.concatenate, zip(*trees, strict=True))
    joined = Structure(
        cuts=cuts,
        declined=declined,
        intercept=intercept,
        offsets=offsets,
        slopes=slopes,
        trees=Trees(nodes, np.concatenate(sets), leaves, roots, first_score),
        heads=(Head(0, width, ()),),
        decision=Decision(),
        single_precision=any(own.single_precision for own in structures),
        has_hidden_layers=any(own.has_hidden_layers for own in structures),
        lacks_levels=lacks_levels,
    )
    return joined, starts[:-1]


def _renumbered(trees: Trees, own_cells: Sequence[Array], sets: list[Array]) -> Array:
    """The nodes, testing the finer cells. `own_cells` gives the old cell of each. New sets are appended to `sets`."""
    nodes, size = trees.nodes.copy(), sum(map(len, sets))
    for column in np.unique(nodes[nodes[:, COLUMN] != LEAF, COLUMN]).tolist():
        at, old = np.flatnonzero(nodes[:, COLUMN] == column), own_cells[column]
        nodes[at, FIRST] = np.searchsorted(old, trees.nodes[at, FIRST])
        nodes[at, LAST] = np.searchsorted(old, trees.nodes[at, LAST], "right") - 1
        listed = at[trees.nodes[at, SET] != 0]
        sets.append(trees.sets[trees.nodes[listed, SET][:, None] + old].ravel())
        nodes[listed, SET] = size + len(old) * np.arange(len(listed))
        size += len(sets[-1])
    return nodes
