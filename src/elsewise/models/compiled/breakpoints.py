"""Finds the split points that one column meets when a row's other columns are held."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import kernel
from elsewise.models.compiled.scoring import ScoringArrays, cell_at
from elsewise.models.compiled.structure import COLUMN, INSIDE, LAST, LEAF, OUTSIDE, SET, child_of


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
