"""Shapley values against background rows: what each feature's value adds to the model's output, in place of theirs.

They are exact wherever the output is a sum of terms and trees. For any other model they are estimated from random
orders of the features, which are the same for every row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import beta

from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.core.kernels import kernel
from elsewise.core.memo import Memo
from elsewise.data.schema import Schema
from elsewise.models.budget import EvaluationBudget
from elsewise.models.compiled import CompiledModel
from elsewise.models.compiled.structure import (
    COLUMN,
    FIRST,
    INSIDE,
    LAST,
    LEAF,
    OUTSIDE,
    SET,
    Operation,
    Structure,
    cell_of,
    child_of,
)
from elsewise.models.goal import Goal
from elsewise.models.scorer import CopyScorer, ModelScorer, Scorer

_DIGITS = 9  # a model's last bits vary with the batch
_TREE_WORK, _FEWEST_ROWS = 40_000_000, 500  # nodes × background rows, and the fewest rows that may stand for the rest
_LINKS = (Operation.AFFINE, Operation.DIVIDE, Operation.LOGISTIC, Operation.SOFTMAX)  # that log odds may undo
_BITS = 64  # features in one tree
_ROUNDS = (12, 12, 24, 48, 96)  # background rows, each tried in one order and in its reverse
_BLACK_BOX_ROUNDS = (48, 144, 576)  # fewer and fuller, since each is a call
_CERTAINTY = 2.5  # standard errors by which the most harmful feature must lead for the sampling to stop
_ANCHORS, _GRID = 4, 48  # rows in which a column's main effect is traced, and at how many of its values


@dataclass(frozen=True, eq=False)
class Shapley(Memo):
    """For one model and one set of wanted classes. Columns with the same number in `feature` act as one."""

    goal: Goal  # of one row
    copy: CompiledModel | None
    data: Array
    feature: Array
    seed: int

    def values(self, rows: Array, background: Array, schema: Schema, budget: EvaluationBudget, toward: float) -> Array:
        """(rows, features), times `toward`. `background` holds positions in `data`, in random order."""
        found = np.zeros((len(rows), self.feature.max() + 1))
        covered = np.zeros(len(rows), bool) if self.copy is None else self.copy.covers(rows)
        if self.copy is not None and covered.any():
            if (exact := self._exact(self.copy.structure, rows[covered], background)) is not None:
                found[covered] = toward * exact
            else:
                found[covered] = self._sampled(
                    CopyScorer(self.copy, rows[covered], budget), rows[covered], background, toward
                )
        if not covered.all():
            scorer = ModelScorer(self.goal.predictor, schema, budget)
            found[~covered] = self._sampled(scorer, rows[~covered], background, toward)
        return found.round(_DIGITS)

    def _measure(self, outputs: Array) -> Array:
        """Log odds of the wanted classes, or else the model's own number."""
        goal = self.goal
        if not goal.predictor.gives_probabilities:
            return goal.predictions(np.zeros(len(outputs), np.intp), outputs).value
        chance, against = (outputs[:, part].sum(axis=1) for part in (goal.wanted[0], ~goal.wanted[0]))
        return np.log(np.maximum(chance, goal.profile.floor) / np.maximum(against, goal.profile.floor))

    def _by_feature(self, by_column: Array) -> Array:
        return by_column @ (self.feature[:, None] == np.arange(self.feature.max() + 1))

    # Exact

    @cached_property
    def _slope(self) -> float | None:
        """What the measure gains for each unit of the copy's one raw score, if that is a constant."""
        if self.copy is None or len((structure := self.copy.structure).intercept) > 1:
            return None
        if any(stage.operation not in _LINKS for head in structure.heads for stage in head.stages):
            return None
        seen = [self.copy.scores(row)[0] for row in self.data[self.copy.covers(self.data)][:8]]
        scores = np.linspace(min(seen) - 0.1, max(seen) + 0.1, 17)
        slopes = np.diff(self._measure(self.copy.outputs_of_scores(scores[:, None]))) / np.diff(scores)
        # Most will do: beyond odds of about a billion to one, a probability no longer holds its log odds.
        middle = float(np.median(slopes))
        return middle if middle and np.isclose(slopes, middle, rtol=1e-6).mean() > 0.5 else None

    def _exact(self, structure: Structure, rows: Array, background: Array) -> Array | None:
        if self._slope is None:
            return None
        mean, leaves = self._summary(structure, background)
        if leaves is None and len(structure.trees.roots):
            return None
        cells = _cells(structure, rows)
        found = self._by_feature(_terms(structure, cells, rows) - mean)
        if leaves is not None:
            _add_trees(leaves, structure.trees.nodes, structure.trees.sets, cells, found)
        return np.asarray(self._slope * found)

    def _summary(self, structure: Structure, background: Array) -> tuple[Array, "_Patterns | None"]:
        """The mean of each column's term and the leaves' patterns. Only the last background's are kept."""
        kept = self.fitted(_Patterns, list[tuple[Array, Array, _Patterns | None]])
        for known, mean, leaves in list(kept):
            if np.array_equal(known, background):
                return mean, leaves
        rows, most = self.data[background], _TREE_WORK // max(len(structure.trees.nodes), 1)
        cells = _cells(structure, rows)
        usable = len(structure.trees.roots) and most >= min(_FEWEST_ROWS, len(rows))
        mean, leaves = _terms(structure, cells, rows).mean(axis=0), None
        if usable:
            leaves = _patterns(structure, cells[:most], self.feature)
        kept[:] = [(background, mean, leaves)]
        return mean, leaves

    # Sampled

    def _sampled(self, scorer: Scorer, rows: Array, background: Array, toward: float) -> Array:
        """Main effects serve as control variates, which takes out most of the luck in the draw of background rows."""
        features, effects = self.feature.max() + 1, toward * self._main_effects[background]
        surplus, spread = effects - effects.mean(axis=0), effects.var(axis=0)
        rng, found = np.random.default_rng([self.seed, features]), np.zeros((len(rows), features))
        gains, drawn, open_rows = np.zeros((len(rows), 0, features)), np.zeros(0, np.intp), np.arange(len(rows))
        for count in _ROUNDS if isinstance(scorer, CopyScorer) else _BLACK_BOX_ROUNDS:
            new = np.arange(len(drawn), len(drawn) + count) % len(background)
            ranks = rng.permuted(np.tile(np.arange(features), (count, 1)), axis=1)
            more = self._gains(scorer, rows, open_rows, self.data[background[new]], ranks)
            gains, drawn = np.concatenate([gains, toward * more], axis=1), np.append(drawn, new)
            control = surplus[drawn] - surplus[drawn].mean(axis=0)
            # The slope on the main effect is shrunk towards that of an additive model, which is thereby exact.
            prior = 3 * spread + 1e-300
            slope = (prior - (gains * control).sum(axis=1)) / (prior + (control**2).sum(axis=0))
            adjusted = gains + slope[:, None] * surplus[drawn]
            found[open_rows] = adjusted.mean(axis=1)
            worst = np.take_along_axis(adjusted, found[open_rows].argmin(axis=1)[:, None, None], axis=2)
            leads = adjusted - worst
            unsure = (leads.mean(axis=1) < _CERTAINTY * leads.std(axis=1, ddof=1) / np.sqrt(len(drawn)) - 1e-9).any(
                axis=1
            )
            gains, open_rows = gains[unsure], open_rows[unsure]
            if not len(open_rows):
                break
        return found

    def _gains(self, scorer: Scorer, rows: Array, which: Array, others: Array, ranks: Array) -> Array:
        """(rows, others, features): what each feature adds when its turn comes to take the row's value."""
        count, features = ranks.shape
        others, ranks = np.vstack([others, others]), np.vstack([ranks, features - 1 - ranks])
        used = np.ones(rows.shape[1], bool) if isinstance(scorer, ModelScorer) or self.copy is None else self.copy.used
        gains = np.empty((len(which), 2 * count, features))
        for block in memory_blocks(len(which), others.size * features):
            own = rows[which[block]]
            # The first step is the other row itself, and a feature in which the two agree needs none.
            steps = np.zeros((len(own), 2 * count, features + 1), bool)
            apart = self._by_feature(1.0 * (differs(own[:, None], others) & used)) > 0
            np.put_along_axis(steps[:, :, 1:], ranks[None], apart, axis=2)
            row, walk, step = np.nonzero(steps)
            codes = np.where(ranks[:, self.feature][walk] < step[:, None], own[row], others[walk])
            outputs = scorer.outputs(np.vstack([others, codes]), np.append(np.zeros(2 * count, int), which[block][row]))
            values, measured = np.zeros(steps.shape), self._measure(outputs)
            values[:, :, 0], values[row, walk, step] = measured[: 2 * count], measured[2 * count :]
            latest = np.maximum.accumulate(steps * np.arange(features + 1), axis=2)
            by_turn = np.nan_to_num(np.diff(np.take_along_axis(values, latest, axis=2), axis=2))
            gains[block] = np.take_along_axis(by_turn, ranks[None], axis=2)
        return (gains[:, :count] + gains[:, count:]) / 2

    @cached_property
    def _main_effects(self) -> Array:
        """(data, features): the measure with one column at each row's value, averaged over a few rows for the rest."""
        anchors, schema = self.data[:_ANCHORS], self.goal.predictor.schema
        grids = []
        for position, values in enumerate(self.data.T):
            distinct = np.unique(values[~np.isnan(values)])
            if schema.numeric[position] and len(distinct) > _GRID:
                distinct = np.unique(np.nanquantile(values, np.linspace(0, 1, _GRID), method="nearest"))
            blank = [np.nan] * bool(np.isnan(values).any())
            grids.append(np.append(distinct if len(distinct) <= 10 * _GRID else distinct[:1], blank))
        column = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
        value, means = np.concatenate(grids), np.empty(len(column))
        is_covered = self.copy is not None and self.copy.covers(self.data).all()
        scorer = (
            CopyScorer(self.copy, anchors, EvaluationBudget())
            if self.copy and is_covered
            else ModelScorer(self.goal.predictor)
        )
        for block in memory_blocks(len(column), anchors.size):
            codes = np.where((np.arange(len(grids)) == column[block, None])[:, None], value[block, None, None], anchors)
            owner = np.tile(np.arange(len(anchors)), len(codes))
            measured = self._measure(scorer.outputs(codes.reshape(-1, len(grids)), owner))
            means[block] = np.nan_to_num(measured.reshape(len(codes), -1).mean(axis=1))
        effects = np.empty(self.data.shape)
        for position, (grid, values) in enumerate(zip(grids, self.data.T, strict=True)):
            own, known = means[column == position], ~np.isnan(grid)
            effects[:, position] = np.where(
                np.isnan(values), own[-1], np.interp(values, grid[known], own[known]) if known.any() else 0
            )
        return self._by_feature(effects)


def _cells(structure: Structure, rows: Array) -> Array:
    return np.column_stack([cell_of(cuts, codes) for cuts, codes in zip(structure.cuts, rows.T, strict=True)])


def _terms(structure: Structure, cells: Array, rows: Array) -> Array:
    lines = structure.cell_start[:-1] + cells
    return np.asarray(structure.offsets[lines, 0] + structure.slopes[lines, 0] * np.nan_to_num(rows))


class _Patterns(NamedTuple):
    """A row's *pattern* at a node has a bit for each feature in which it fails a test on the way there."""

    bit: Array  # by node: that of the feature that it tests
    tree: Array  # by node
    features: Array  # (trees, bits)
    start: Array  # by node: where its patterns start; only leaves have any
    patterns: Array  # the distinct ones among the background rows
    sizes: Array  # how many bits each has
    worth: Array  # the leaf's value, times the share of the background rows that have the pattern
    weights: Array  # [a, b]: the share of orders in which one feature comes after a others and before b others


def _patterns(structure: Structure, cells: Array, feature: Array) -> _Patterns | None:
    """None if a tree tests more features than a pattern has bits."""
    nodes, sets, values, roots, _ = structure.trees
    bit, features = np.zeros(len(nodes), np.uint64), np.zeros((len(roots), _BITS), np.int64)
    found, cells = [(np.zeros(0, np.uint64), np.zeros(0))] * len(nodes), np.ascontiguousarray(cells.T)
    stops = np.append(roots[1:], len(nodes))
    for tree, (root, stop) in enumerate(zip(roots.tolist(), stops.tolist(), strict=True)):
        tests = root + np.flatnonzero(nodes[root:stop, COLUMN] != LEAF)
        tested, place = np.unique(feature[nodes[tests, COLUMN]], return_inverse=True)
        if len(tested) > _BITS:
            return None
        features[tree, : len(tested)], bit[tests] = tested, np.uint64(1) << place.astype(np.uint64)
        waiting = [(root, np.zeros(cells.shape[1], np.uint64))]
        while waiting:
            at, patterns = waiting.pop()
            if (node := nodes[at])[COLUMN] == LEAF:
                distinct, counts = np.unique(patterns, return_counts=True)
                found[at] = distinct, values[at, 0] * counts / len(patterns)
                continue
            cell = cells[node[COLUMN]]
            inside = (node[FIRST] <= cell) & (cell <= node[LAST]) & sets[node[SET] + cell]
            waiting += [(node[INSIDE], patterns | bit[at] * ~inside), (node[OUTSIDE], patterns | bit[at] * inside)]
    patterns, worth = map(np.concatenate, zip(*found, strict=True))
    sizes = np.unpackbits(patterns.view(np.uint8)).reshape(-1, _BITS).sum(axis=1, dtype=np.int64)
    start, others = np.cumsum([0, *(len(own) for own, _ in found)]), np.arange(1.0, _BITS + 2)
    tree_of = np.repeat(np.arange(len(roots)), stops - roots)
    return _Patterns(bit, tree_of, features, start, patterns, sizes, worth, beta(others[:, None], others))


@kernel
def _add_trees(leaves: _Patterns, nodes: Array, sets: Array, cells: Array, found: Array) -> None:
    """A mixture of a row and a background row reaches a leaf if it takes each feature from one that does not fail it.

    So the features that the background row fails share the leaf's worth, and those that the row fails lose it.
    """
    own, sizes, one = np.zeros(len(nodes), np.uint64), np.zeros(len(nodes), np.int64), np.uint64(1)
    for row in range(len(cells)):
        for node in range(len(nodes)):
            pattern, size = own[node], sizes[node]
            if nodes[node, COLUMN] != LEAF:
                taken = child_of(nodes, sets, node, cells[row, nodes[node, COLUMN]])
                other = nodes[node, INSIDE] + nodes[node, OUTSIDE] - taken
                own[taken], sizes[taken] = pattern, size
                own[other], sizes[other] = pattern | leaves.bit[node], size + (pattern & leaves.bit[node] == 0)
                continue
            features, lost = leaves.features[leaves.tree[node]], 0.0
            for at in range(leaves.start[node], leaves.start[node + 1]):
                theirs, count = leaves.patterns[at], leaves.sizes[at]
                if theirs & pattern:
                    continue
                lost += leaves.worth[at] * leaves.weights[count, size - 1] if size else 0.0
                place = 0
                while theirs:
                    if theirs & one:
                        found[row, features[place]] += leaves.worth[at] * leaves.weights[count - 1, size]
                    theirs, place = theirs >> one, place + 1
            place = 0
            while pattern:
                if pattern & one:
                    found[row, features[place]] -= lost
                pattern, place = pattern >> one, place + 1
