"""Restates estimators in terms of the data's columns, so that no step of the pipeline is left."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import REFUSED, Feature
from elsewise.models.compiled.reading.members import FeatureTrees, Member
from elsewise.models.compiled.structure import (
    BLANK_CELL,
    COLUMN,
    FIRST,
    INSIDE,
    LAST,
    LEAF,
    NODE_FIELDS,
    OUTSIDE,
    SET,
    TREE,
    Head,
    NotCompiled,
    Structure,
    Trees,
    cell_of,
    cell_starts,
    code_in_each_cell,
)

MAX_SET_CELLS = 200_000_000  # bytes for the splits that no range of cells describes


def assemble(members: list[Member], has_blanks: Array) -> Structure:
    members = [replace(member, features=[feature.as_floats() for feature in member.features]) for member in members]
    cuts = _cuts(members, len(has_blanks))
    cell_start, codes = cell_starts(cuts), [code_in_each_cell(column_cuts) for column_cuts in cuts]
    score_start = np.cumsum([0, *(len(member.intercept) for member in members)])
    declined, lacks_levels = np.zeros(cell_start[-1], bool), np.zeros(len(cuts), bool)
    offsets, slopes = np.zeros((2, cell_start[-1], score_start[-1]))
    trees = _TreeTable(max(map(len, codes)))
    spans = list(zip(members, score_start, score_start[1:], strict=False))
    for member, start, stop in spans:
        values = [feature.at(codes[feature.column]) for feature in member.features]
        heeded = np.isin(np.arange(len(values)), [] if member.trees is None else member.trees.feature)
        heeded |= False if member.weights is None else member.weights.any(axis=1)
        for position, feature in enumerate(member.features):
            cells = slice(cell_start[feature.column], cell_start[feature.column + 1])
            declined[cells] |= values[position] == REFUSED if member.takes_blanks else ~np.isfinite(values[position])
            declined[cells.start + BLANK_CELL] |= not has_blanks[feature.column]
            lacks_levels[feature.column] |= feature.lacks_levels and heeded[position]
            if member.weights is not None:
                follows = feature.follows[cell_of(feature.cuts, codes[feature.column])]
                constant = np.where(
                    follows, feature.shift, np.where(np.isfinite(values[position]), values[position], 0)
                )
                offsets[cells, start:stop] += constant[:, None] * member.weights[position]
                slopes[cells, start:stop] += (follows * feature.slope)[:, None] * member.weights[position]
        if member.trees is not None:
            trees.add(member.trees, member.features, values, start)
    return Structure(
        cuts,
        declined,
        np.concatenate([member.intercept for member in members]).astype(float),
        offsets,
        slopes,
        trees.joined(),
        tuple(Head(int(start), int(stop), member.stages, member.hidden) for member, start, stop in spans),
        members[0].decision,
        any(member.single_precision for member in members),
        any(member.hidden for member in members),
        lacks_levels,
    )


def _cuts(members: list[Member], columns: int) -> tuple[Array, ...]:
    """Every code at which a feature jumps or bends, or a tree's split turns."""
    found: list[list[Array]] = [[np.zeros(0)] for _ in range(columns)]
    for member in members:
        for feature in member.features:
            found[feature.column].append(feature.cuts)
        if member.trees is None:
            continue
        trees = member.trees
        for position, nodes in _nodes_by_feature(trees):
            feature = member.features[position]
            if feature.follows.any():
                # A number that is taken for a category stands for every value up to the next whole number.
                listed = trees.listed[trees.feature[trees.listed[:, 0]] == position, 1]
                edges = np.nextafter(np.union1d(listed, listed + 1), -np.inf)
                found[feature.column].append(feature.last_codes_up_to(np.union1d(trees.threshold[nodes], edges)))
    return tuple(np.unique(np.concatenate(parts)) for parts in found)


def _nodes_by_feature(trees: FeatureTrees) -> Iterator[tuple[int, Array]]:
    splits = np.flatnonzero(trees.feature >= 0)
    splits = splits[np.argsort(trees.feature[splits], kind="stable")]
    positions, starts = np.unique(trees.feature[splits], return_index=True)
    return zip(positions, np.split(splits, starts[1:]), strict=False)


class _TreeTable:
    """Gathers the members' trees, with each split turned into a test of a column's cell."""

    def __init__(self, most_cells: int) -> None:
        self.parts: list[Trees] = []
        self.sets = [np.ones(most_cells, bool)]
        self.set_cells, self.node_count, self.tree_count = most_cells, 0, 0

    def add(self, trees: FeatureTrees, features: list[Feature], values: list[Array], first_score: int) -> None:
        """`values` holds each feature's value in each cell of its column."""
        roots = self.node_count + np.cumsum(trees.sizes) - trees.sizes
        tree = np.repeat(np.arange(len(roots)), trees.sizes)
        nodes = np.zeros((len(tree), NODE_FIELDS), np.int32)
        nodes[:, COLUMN], nodes[:, TREE] = LEAF, self.tree_count + tree
        nodes[:, INSIDE], nodes[:, OUTSIDE] = roots[tree] + trees.left, roots[tree] + trees.right
        splits = np.flatnonzero(trees.feature >= 0)
        children = nodes[splits, OUTSIDE : INSIDE + 1] - self.node_count
        if (children <= splits[:, None]).any() or np.bincount(children.ravel()).max(initial=0) > 1:
            raise NotCompiled("The trees' nodes are not stored from the root down, each under one parent.")
        for position, chosen in _nodes_by_feature(trees):
            nodes[chosen, COLUMN] = features[position].column
            by_cell, threshold = values[position], trees.threshold[chosen]
            if np.isnan(threshold).any():
                listing = chosen[np.isnan(threshold)]
                self._test(nodes, listing, _listed_cells(trees, listing, by_cell), np.arange(len(listing)))
                chosen, threshold = chosen[~np.isnan(threshold)], threshold[~np.isnan(threshold)]
            if np.isnan(by_cell[BLANK_CELL]) and (by_cell[2:] >= by_cell[1:-1]).all():
                nodes[chosen, FIRST] = np.where(trees.blank_left[chosen], BLANK_CELL, BLANK_CELL + 1)
                nodes[chosen, LAST] = np.searchsorted(by_cell[1:], threshold, side="right")
            elif len(chosen):
                # Splits with the same threshold and side for blanks share one line.
                distinct, which = np.unique(threshold, return_inverse=True)
                self._check_room(2 * len(distinct) * len(by_cell))
                below = by_cell <= distinct[:, None]
                lines = np.vstack([below, below | np.isnan(by_cell)])
                self._test(nodes, chosen, lines, which + len(distinct) * trees.blank_left[chosen])
        self.parts.append(Trees(nodes, np.zeros(0), trees.leaves, roots, first_score + trees.first_score))
        self.node_count, self.tree_count = self.node_count + len(nodes), self.tree_count + len(roots)

    def joined(self) -> Trees:
        nothing = Trees(np.zeros((0, NODE_FIELDS)), np.zeros(0), np.zeros((0, 1)), np.zeros(0), np.zeros(0))
        nodes, _, leaves, roots, first_score = map(np.concatenate, zip(*self.parts or [nothing], strict=True))
        return Trees(
            nodes.astype(np.int32, copy=False),
            np.concatenate(self.sets),
            np.ascontiguousarray(leaves, float),
            roots.astype(np.int32),
            first_score.astype(np.int32),
        )

    def _test(self, nodes: Array, chosen: Array, goes_left: Array, line: Array) -> None:
        """Makes each chosen node send the cells of its `line` of `goes_left` to its left child."""
        nodes[chosen, LAST] = goes_left.shape[1] - 1
        nodes[chosen, SET] = self.set_cells + line * goes_left.shape[1]
        self.sets.append(goes_left.ravel())
        self.set_cells += goes_left.size

    def _check_room(self, cells: int) -> None:
        if self.set_cells + cells > MAX_SET_CELLS:
            raise NotCompiled("The trees have too many different splits on encoded columns.")


def _listed_cells(trees: FeatureTrees, nodes: Array, by_cell: Array) -> Array:
    """(nodes, cells): whether each of the sorted nodes lists the cell's category."""
    node, category = trees.listed[np.isin(trees.listed[:, 0], nodes)].T
    present, which = np.unique(np.floor(by_cell), return_inverse=True)
    spot = np.minimum(np.searchsorted(present, category), len(present) - 1)
    found = present[spot] == category
    lists = np.zeros((len(nodes), len(present)), bool)
    lists[np.searchsorted(nodes, node[found]), spot[found]] = True
    return np.where(np.isnan(by_cell), trees.blank_left[nodes, None], lists[:, which])
