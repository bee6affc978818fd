"""The trees as part of the program: a variable for each leaf that an affordable candidate can reach.

A set of a column's segments is held as the bits of an integer.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.methods.exact.choices import Choice
from elsewise.methods.exact.program import Program, Sum
from elsewise.models.compiled.structure import (
    COLUMN,
    FIRST,
    INSIDE,
    LAST,
    LEAF,
    OUTSIDE,
    SET,
    Structure,
    Trees,
    cell_of,
)


class Allowance(NamedTuple):
    """What a candidate may spend."""

    costs: Sequence[Array]  # by column: the least cost in each segment
    feature: Sequence[int]  # by column
    ceiling: float
    max_changes: int


class Leaf(NamedTuple):
    node: int
    box: dict[int, int]  # by column: the segments that lead to it, as far as they decide between affordable leaves


class Reach:
    """Walks the trees, leaving out each branch that no candidate within the allowance takes."""

    def __init__(self, trees: Trees, choices: Sequence[Choice], allowance: Allowance) -> None:
        self._trees, self._choices, self._allowance = trees, choices, allowance
        self._everything = [(1 << len(choice)) - 1 for choice in choices]
        self._own = [_bits(choice.is_own) for choice in choices]
        self._inside: dict[tuple[int, ...], int] = {}
        self._least: dict[tuple[int, int], float] = {}
        self._spent: dict[int, float] = {}  # by feature, for those that must change
        for column, everything in enumerate(self._everything):
            if not self._own[column]:
                feature = allowance.feature[column]
                self._spent[feature] = max(self._spent.get(feature, 0.0), self._cost(column, everything))

    def leaves(self, root: int) -> tuple[list[Leaf], set[tuple[int, int]]]:
        """A tree's leaves, and the sides of its splits, each as a column and some of its segments."""
        nodes, allowance, leaves, sides = self._trees.nodes, self._allowance, [], set()
        stack = [(root, dict[int, int](), dict[int, int](), self._spent, sum(self._spent.values()))]
        while stack:
            node, box, known, spent, cost = stack.pop()
            fields = nodes[node].tolist()
            if (column := fields[COLUMN]) == LEAF:
                leaves.append(Leaf(node, box))
                continue
            inside, everything = self._test(fields), self._everything[column]
            possible, feature, taken = known.get(column, everything), allowance.feature[column], []
            for child, side in ((fields[INSIDE], inside), (fields[OUTSIDE], everything ^ inside)):
                if (left := possible & side) == possible:
                    taken.append((child, side, known, spent, cost))
                elif left & self._own[column]:
                    taken.append((child, side, {**known, column: left}, spent, cost))
                elif left and (feature in spent or len(spent) < allowance.max_changes):
                    before = spent.get(feature, 0.0)
                    now = max(before, self._cost(column, left))
                    if cost + now - before <= allowance.ceiling:
                        taken.append(
                            (child, side, {**known, column: left}, {**spent, feature: now}, cost + now - before)
                        )
            for child, side, known, spent, cost in taken:
                if len(taken) == 1:
                    stack.append((child, box, known, spent, cost))
                else:
                    sides.add((column, side))
                    stack.append((child, {**box, column: box.get(column, everything) & side}, known, spent, cost))
        return leaves, sides

    def _test(self, fields: list[int]) -> int:
        key = fields[COLUMN], fields[FIRST], fields[LAST], fields[SET]
        if key not in self._inside:
            self._inside[key] = _bits(_is_inside(self._trees, fields, self._choices[fields[COLUMN]].segments.cell))
        return self._inside[key]

    def _cost(self, column: int, segments: int) -> float:
        if (column, segments) not in self._least:
            costs = self._allowance.costs[column]
            self._least[column, segments] = float(costs[_flags(segments, len(costs))].min(initial=np.inf))
        return self._least[column, segments]


def add_trees(
    program: Program, structure: Structure, choices: Sequence[Choice], allowance: Allowance, weights: Array
) -> tuple[list[Sum], Array]:
    """What the trees add to each line of `weights @ scores`, and the values of the leaves that are left."""
    trees, reach = structure.trees, Reach(structure.trees, choices, allowance)
    terms, constants = [dict[int, float]() for _ in weights], np.zeros(len(weights))
    indicators, reached = dict[tuple[int, int], Sum](), [np.zeros((0, trees.leaves.shape[1]))]
    for root, first in zip(trees.roots.tolist(), trees.first_score.tolist(), strict=True):
        own_weights = weights[:, first : first + trees.leaves.shape[1]]
        if not own_weights.any():
            continue
        program.seconds_left()
        leaves, sides = reach.leaves(root)
        if not leaves:
            program.contradicted = True
            continue
        reached.append(trees.leaves[[leaf.node for leaf in leaves]])
        gains = reached[-1] @ own_weights.T
        # Every condition is a lower bound. So a leaf that is worst for all of them needs no variable: it is what
        # a candidate gets if it claims no other.
        worst = gains.min(axis=0)
        gains -= worst
        constants += worst
        needed = np.flatnonzero(gains.any(axis=1))
        leaves = [leaves[at] for at in needed.tolist()]
        variables = program.variables(len(leaves))
        for line, line_gains in zip(terms, gains[needed].T.tolist(), strict=True):
            line.update((variable, gain) for variable, gain in zip(variables, line_gains, strict=True) if gain)
        if len(leaves) > 1:
            program.require(Sum(dict.fromkeys(variables, 1.0)), high=1)
        by_column = defaultdict(list)
        for variable, leaf in zip(variables, leaves, strict=True):
            for column, segments in leaf.box.items():
                by_column[column].append((variable, segments))
        # One row for all the leaves that need a side, wherever they are in the tree, is tighter than one per split.
        for column, side in sorted(sides):
            if within := [variable for variable, segments in by_column[column] if not segments & ~side]:
                if (column, side) not in indicators:
                    indicators[column, side] = choices[column].table(-1.0 * _flags(side, len(choices[column])))
                indicator = indicators[column, side]
                program.require(Sum(dict.fromkeys(within, 1.0) | indicator.terms, indicator.constant), high=0)
    return [Sum(line, constant) for line, constant in zip(terms, constants.tolist(), strict=True)], np.vstack(reached)


def alike_cells(structure: Structure, codes: Array) -> dict[int, Array]:
    """For each column, the cells in which it leaves every tree at the same leaf, and its own term the same."""
    trees, alike = structure.trees, {}
    cells = [int(cell_of(cuts, code)) for cuts, code in zip(structure.cuts, codes, strict=True)]
    for column, cell in enumerate(cells):
        offsets = structure.offsets[structure.cells(column)]
        alike[column] = (offsets == offsets[cell]).all(axis=1) & ~structure.slopes[structure.cells(column)].any(axis=1)
    for node in trees.roots.tolist():
        while (column := (fields := trees.nodes[node].tolist())[COLUMN]) != LEAF:
            inside = _is_inside(trees, fields, np.arange(len(alike[column])))
            alike[column] &= inside == inside[cells[column]]
            node = fields[INSIDE if inside[cells[column]] else OUTSIDE]
    return alike


def _is_inside(trees: Trees, fields: list[int], cells: Array) -> Array:
    return (fields[FIRST] <= cells) & (cells <= fields[LAST]) & trees.sets[fields[SET] + cells]


def _bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _flags(bits: int, count: int) -> Array:
    packed = np.frombuffer(bits.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(bool)
