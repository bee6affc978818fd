"""Scores candidates against a structure, starting from the scores of the row that each one changes.

Trees that are too large for bitvectors are walked. The row's path through each is noted by column. A candidate is
tested only at the noted nodes of the columns whose cell it changes, and walks on only where it leaves the path.
"""

from typing import NamedTuple

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.compiled.bitvectors import Bitvectors, add_leaves
from elsewise.models.compiled.stages import apply_heads
from elsewise.models.compiled.structure import BLANK_CELL, COLUMN, INSIDE, LAST, LEAF, OUTSIDE, SET, TREE, child_of

ON_PATH = np.iinfo(np.int32).max  # in place of the node at which a candidate leaves the row's path
NO_ROW = -1
NOTED_ROW, DECLINED_COLUMNS = range(2)  # the entries of `ScoringArrays.state`


class ScoringArrays(NamedTuple):
    """A structure as flat arrays, then the rows, then scratch space for one thread."""

    cuts: Array  # by cell: its greatest code
    cell_start: Array
    declined: Array
    intercept: Array
    terms: Array  # (cells, 2, raw scores): offsets and slopes
    nodes: Array
    sets: Array
    leaves: Array
    trees: Array  # (2, trees): roots and first scores
    path_start: Array  # by column: where its part of `path` starts
    program: Array  # see `stages`
    parameters: Array
    bitvectors: Bitvectors
    rows: Array
    state: Array
    cells: Array  # (2, columns): the row's and the candidate's
    bits: Array
    path: Array  # pairs of a node on the row's path and the child that the row takes
    path_stop: Array
    walks: Array  # (4, trees + 1): the row's leaf, the candidate's node, the trees that it left, and those still walked
    scores: Array  # (4, widest stage): the raw scores of the row and the candidate, and two vectors for the stages


@kernel
def score_candidates(arrays: ScoringArrays, order: Array, owner: Array, codes: Array, outputs: Array) -> None:
    for candidate in order:
        _score_candidate(arrays, owner[candidate], codes[candidate], outputs[candidate])


@kernel
def mark_splits(arrays: ScoringArrays, free: Array, stack: Array, start: Array, marks: Array) -> None:
    """For each row, marks from `start[row]` on the cells of its `free` column after which a reachable split turns."""
    nodes, cells = arrays.nodes, arrays.cells[0]
    for row in range(len(free)):
        for column in range(len(cells)):
            first, stop = arrays.cell_start[column], arrays.cell_start[column + 1]
            cells[column] = cell_at(arrays.cuts, first, stop, arrays.rows[row, column])
        for tree in range(arrays.trees.shape[1]):
            node, depth = np.int64(arrays.trees[0, tree]), 0
            while nodes[node, COLUMN] != LEAF or depth:
                column = nodes[node, COLUMN]
                if column == LEAF:
                    depth -= 1
                    node = stack[depth]
                elif column != free[row]:
                    node = child_of(nodes, arrays.sets, node, cells[column])
                else:
                    marks[start[row] + nodes[node, LAST]] = True
                    line = nodes[node, SET]
                    for cell in range(nodes[node, LAST] if line else 0):
                        marks[start[row] + cell] |= arrays.sets[line + cell] != arrays.sets[line + cell + 1]
                    stack[depth], node = nodes[node, OUTSIDE], nodes[node, INSIDE]
                    depth += 1


@inner_kernel
def _score_candidate(arrays: ScoringArrays, row: int, codes: Array, outputs: Array) -> None:
    """Writes the candidate's outputs, or NaN. Changing `row` between calls costs noting the new one."""
    if arrays.state[NOTED_ROW] != row:
        _note_row(arrays, row)
    scores, row_cells, cells = arrays.scores[1], arrays.cells[0], arrays.cells[1]
    for score in range(len(arrays.intercept)):
        scores[score] = arrays.scores[0, score]
    declined, left = arrays.state[DECLINED_COLUMNS], 0
    for column in range(len(codes)):
        code, old = codes[column], arrays.rows[row, column]
        cells[column] = row_cells[column]
        if code == old or (code != code and old != old):
            continue
        start = arrays.cell_start[column]
        cell = cells[column] = cell_at(arrays.cuts, start, arrays.cell_start[column + 1], code)
        declined += np.int64(arrays.declined[start + cell]) - np.int64(arrays.declined[start + row_cells[column]])
        _add_term(arrays.terms, start + row_cells[column], old, -1.0, scores)
        _add_term(arrays.terms, start + cell, code, 1.0, scores)
        if cell != row_cells[column]:
            noted = arrays.path[arrays.path_start[column] : arrays.path_stop[column]]
            left = _find_departures(arrays.nodes, arrays.sets, noted, cell, arrays.walks, left)
    if len(arrays.bits):
        raw = scores[: len(arrays.intercept)]
        add_leaves(arrays.bitvectors, arrays.cell_start, cells, arrays.trees[1], arrays.bits, raw)
    _walk_on(arrays.nodes, arrays.sets, cells, arrays.walks, left)
    for index in range(left):
        tree = arrays.walks[2, index]
        old_leaf, leaf, first = arrays.walks[0, tree], arrays.walks[1, tree], arrays.trees[1, tree]
        for score in range(arrays.leaves.shape[1]):
            scores[first + score] += arrays.leaves[leaf, score] - arrays.leaves[old_leaf, score]
        arrays.walks[1, tree] = ON_PATH
    apply_heads(arrays.program, arrays.parameters, scores, arrays.scores[2], arrays.scores[3], outputs)
    if declined:
        for output in range(len(outputs)):
            outputs[output] = np.nan


@inner_kernel
def _note_row(arrays: ScoringArrays, row: int) -> None:
    scores, cells = arrays.scores[0], arrays.cells[0]
    for score in range(len(arrays.intercept)):
        scores[score] = arrays.intercept[score]
    arrays.state[NOTED_ROW], arrays.state[DECLINED_COLUMNS] = row, 0
    for column in range(len(cells)):
        start, code = arrays.cell_start[column], arrays.rows[row, column]
        cells[column] = cell_at(arrays.cuts, start, arrays.cell_start[column + 1], code)
        arrays.state[DECLINED_COLUMNS] += arrays.declined[start + cells[column]]
        arrays.path_stop[column] = arrays.path_start[column]
        _add_term(arrays.terms, start + cells[column], code, 1.0, scores)
    for tree in range(0 if len(arrays.bits) else arrays.trees.shape[1]):
        node = arrays.trees[0, tree]
        while arrays.nodes[node, COLUMN] != LEAF:
            column = arrays.nodes[node, COLUMN]
            child, slot = child_of(arrays.nodes, arrays.sets, node, cells[column]), arrays.path_stop[column]
            arrays.path[slot, 0], arrays.path[slot, 1] = node, child
            arrays.path_stop[column], node = slot + 1, child
        arrays.walks[0, tree], arrays.walks[1, tree] = node, ON_PATH
        for score in range(arrays.leaves.shape[1]):
            scores[arrays.trees[1, tree] + score] += arrays.leaves[node, score]


@inner_kernel
def cell_at(cuts: Array, start: int, stop: int, code: float) -> int:
    if code != code:
        return BLANK_CELL
    low, count = start + 1, stop - start - 1
    while count > 1:
        half = count >> 1
        low += half * (cuts[low + half - 1] < code)
        count -= half
    return low - start


@inner_kernel
def _add_term(terms: Array, cell: int, code: float, sign: float, scores: Array) -> None:
    amount = code if code == code else 0.0
    for score in range(terms.shape[2]):
        scores[score] += sign * (terms[cell, 0, score] + terms[cell, 1, score] * amount)


# The two below have no branch on the data, which a processor would mispredict half the time. Their indices are
# unsigned, which spares numba's test for negative ones.


@inner_kernel
def _find_departures(nodes: Array, sets: Array, noted: Array, cell: int, walks: Array, left: int) -> int:
    """Keeps for each tree the first node at which the candidate turns off. Returns how many trees it has left."""
    for step in range(len(noted)):
        node = noted[step, 0]
        tree = np.uint32(nodes[np.uint32(node), TREE])
        turns, earlier = child_of(nodes, sets, node, cell) != noted[step, 1], walks[1, tree]
        walks[1, tree] = min(earlier, node if turns else ON_PATH)
        walks[2, np.uint32(left)] = tree
        left += turns & (earlier == ON_PATH)
    return left


@inner_kernel
def _walk_on(nodes: Array, sets: Array, cells: Array, walks: Array, walking: int) -> None:
    """Takes the trees that were left down to their leaves, a level at a time, so that their loads overlap."""
    for index in range(walking):
        walks[3, index] = walks[2, index]
    while walking:
        kept = 0
        for index in range(walking):
            tree = np.uint32(walks[3, index])
            node = np.uint32(walks[1, tree])
            child = child_of(nodes, sets, node, cells[np.uint32(nodes[node, COLUMN])])
            walks[1, tree], walks[3, np.uint32(kept)] = child, tree
            kept += nodes[np.uint32(child), COLUMN] != LEAF
        walking = kept
