"""Makes *witnesses*: rows that between them reach every leaf of a copy's trees, and both ends of every cell.

A leaf's path confines some columns to a box. Its witness is a row of the data with those columns moved into the box.
"""

from collections.abc import Iterator

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array, blocks
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.data.column import Column
from elsewise.data.schema import Schema
from elsewise.models.compiled.model import CompiledModel
from elsewise.models.compiled.scoring import cell_at
from elsewise.models.compiled.structure import BLANK_CELL, COLUMN, INSIDE, LAST, LEAF, OUTSIDE, SET, Trees, child_of

# The work of one witness for each leaf is leaves times trees. Up to this much, each leaf gets several.
MOST_WORK_FOR_CORNERS = 5_000_000
_SPARE_ROWS, _MOST_SPARE_ROUNDS = 4_000, 16  # further witnesses, at random, where the leaves are few
_ROWS_AT_ONCE = 8_192
# An aim says where in its box a column is put: a share of the way from its least value to its greatest, or a blank.
_LEAST, _GREATEST, _BLANK = 0.0, 1.0, np.nan


def witnesses(model: CompiledModel, schema: Schema, data: Array) -> Iterator[Array]:
    """The witnesses, in blocks of codes. The copy must cover the rows of `data`."""
    rng, size = np.random.default_rng(0), max(min(_ROWS_AT_ONCE, CELLS_AT_ONCE // data.shape[1]), 1)
    ends, usable = _ends_of_cells(model, schema)
    yield from _of_cells(model, ends, usable, data, size, rng)
    yield from filter(len, _of_leaves(model, ends, usable, data, size, rng))


def beside(column: Column, cuts: Array, above: Array | bool) -> Array:
    """The column's greatest value up to each cut or, where `above`, its least value past it."""
    if column.whole or column.kind != "number":
        return np.clip(np.floor(cuts) + above, *(column.dtype_limits if column.whole else (0, len(column.levels))))
    dtype = np.dtype(f"float{column.float_bits}").type
    nearest = np.clip(cuts, *column.dtype_limits).astype(dtype)
    below = np.where(nearest > cuts, np.nextafter(nearest, dtype(-np.inf)), nearest)
    return np.where(above, np.nextafter(below, dtype(np.inf)), below).astype(float)


def _ends_of_cells(model: CompiledModel, schema: Schema) -> tuple[Array, Array]:
    """Each cell's least and greatest value, and whether it holds any that the copy covers.

    A cell that is open to one side ends where the data does.
    """
    parts = list[Array]()
    for column, cuts, used in zip(schema.columns, model.structure.cuts, model.used, strict=True):
        first, last = (column.low, column.high) if column.kind == "number" else (0.0, 0.0)
        least, greatest = np.append(first, beside(column, cuts, True)), np.append(beside(column, cuts, False), last)
        least[0], greatest[-1] = min(least[0], greatest[0]), max(least[-1], greatest[-1])
        holds = (np.append(-np.inf, cuts) < least) & (least <= np.append(cuts, np.inf)) & np.isfinite(least)
        if column.kind != "number":
            holds &= least < len(column.levels)
        # A step may refuse a blank in a column that a later step drops.
        parts += [np.array([[np.nan], [np.nan], [used]]), np.array([least, greatest, holds])]
    table = np.hstack(parts)
    return table[:2].copy(), (table[2] > 0) & ~model.structure.declined


def _of_cells(
    model: CompiledModel, ends: Array, usable: Array, data: Array, size: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Rows that hold each category, each blank, and the values on both sides of every cut."""
    cells = map(model.structure.cells, range(data.shape[1]))
    values = [np.unique(ends[:, own][:, usable[own]]) for own in cells]
    for block in blocks(max(map(len, values)), size):
        rows = data[rng.integers(len(data), size=max(len(own[block]) for own in values))]
        for position, own in enumerate(values):
            rows[rng.permutation(len(rows))[: len(own[block])], position] = own[block]
        yield rows


def _of_leaves(
    model: CompiledModel, ends: Array, usable: Array, data: Array, size: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Two opposite corners of each leaf's box try both sides of every split, and a third tries its blanks.

    In a large forest only the leaves that no earlier witness has reached get one, at a corner chosen by chance.
    """
    trees, cell_start = model.structure.trees, model.structure.cell_start
    leaves = rng.permutation(np.flatnonzero(trees.nodes[:, COLUMN] == LEAF))
    if not len(leaves):
        return
    parents, spans = _paths(trees)

    def reaching(chosen: Array, aims: Array | float) -> Array:
        rows = data[rng.integers(len(data), size=len(chosen))]
        aims = np.full(rows.shape, aims)
        found = _move_into(trees.nodes, trees.sets, parents, spans, cell_start, usable, ends, chosen, aims, rows)
        return rows[found]

    if len(leaves) * len(trees.roots) <= MOST_WORK_FOR_CORNERS:
        for block in blocks(len(leaves), size):
            for aim in (_LEAST, _GREATEST, _BLANK)[: 2 + usable[cell_start[:-1] + BLANK_CELL].any()]:
                yield reaching(leaves[block], aim)
        spare = np.tile(leaves, min(_SPARE_ROWS // len(leaves), _MOST_SPARE_ROUNDS))
        for block in blocks(len(spare), size):
            yield reaching(spare[block], rng.random((len(spare[block]), data.shape[1])))
        return
    reached = np.zeros(len(trees.nodes), bool)
    while len(leaves):
        chosen, leaves = leaves[:size], leaves[size:]
        rows = reaching(chosen, rng.choice([_LEAST, _GREATEST], (len(chosen), data.shape[1])))
        _mark_leaves(trees.nodes, trees.sets, trees.roots, model.cell_ends, cell_start, rows, reached)
        leaves = leaves[~reached[leaves]]
        yield rows


def _paths(trees: Trees) -> tuple[Array, Array]:
    """Each node's parent or -1, and the first and last cell, the blank aside, that its parent may send to it."""
    splits = np.flatnonzero(trees.nodes[:, COLUMN] != LEAF)
    last, line = trees.nodes[splits, LAST], trees.nodes[splits, SET]
    sides = np.array([[last + 1, np.full_like(last, np.iinfo(last.dtype).max)], [np.ones_like(last), last]])
    starts, first_use, which = np.unique(line, return_index=True, return_inverse=True)
    of_lines = np.zeros((2, 2, len(starts)), last.dtype)
    for at in np.flatnonzero(starts):
        inside = trees.sets[starts[at] + 1 : starts[at] + last[first_use[at]] + 1]
        for side, cells in enumerate((~inside, inside)):
            of_lines[side, :, at] = cells.argmax() + 1, len(cells) - cells[::-1].argmax()
    sides = np.where(line > 0, of_lines[:, :, which], sides)
    parents, spans = np.full(len(trees.nodes), -1, np.int32), np.zeros((len(trees.nodes), 2), np.int32)
    for field, side in zip((OUTSIDE, INSIDE), sides, strict=True):
        parents[trees.nodes[splits, field]], spans[trees.nodes[splits, field]] = splits, side.T
    return parents, spans


@kernel
def _move_into(
    nodes: Array,
    sets: Array,
    parents: Array,
    spans: Array,
    cell_start: Array,
    usable: Array,
    ends: Array,
    leaves: Array,
    aims: Array,
    rows: Array,
) -> Array:
    """Moves each row into its leaf's box. Returns whether it could, since a box may hold no value."""
    found, moved_for = np.ones(len(leaves), np.bool_), np.full(rows.shape[1], -1)
    for row in range(len(leaves)):
        node = leaves[row]
        while parents[node] >= 0 and found[row]:
            column = nodes[parents[node], COLUMN]
            if moved_for[column] != row:
                moved_for[column], aim = row, aims[row, column]
                start, stop = cell_start[column], cell_start[column + 1]
                cell = _cell_on_path(nodes, sets, parents, spans, usable[start:stop], node, aim)
                found[row], rows[row, column] = cell >= 0, ends[int(aim >= 0.5), start + max(cell, 0)]
            node = parents[node]
    return found


@inner_kernel
def _cell_on_path(nodes: Array, sets: Array, parents: Array, spans: Array, usable: Array, end: int, aim: float) -> int:
    """A cell near the aim that leads to the node `end` at every split on its parent's column, or -1."""
    column, low, high, node = nodes[parents[end], COLUMN], 1, len(usable) - 1, end
    while parents[node] >= 0:
        if nodes[parents[node], COLUMN] == column:
            low, high = max(low, spans[node, 0]), min(high, spans[node, 1])
        node = parents[node]
    count, wants_blank = max(high - low + 1, 0), aim != aim
    first, way = 0 if wants_blank else min(int(aim * count), count - 1), -1 if aim >= 0.5 else 1
    for step in range(-1 if wants_blank else 0, count + 1):
        cell, node = low + (first + way * step) % count if 0 <= step < count else BLANK_CELL, end
        while usable[cell] and parents[node] >= 0:
            if nodes[parents[node], COLUMN] == column and child_of(nodes, sets, parents[node], cell) != node:
                break
            node = parents[node]
        if parents[node] < 0:
            return cell
    return -1


@kernel
def _mark_leaves(
    nodes: Array, sets: Array, roots: Array, cuts: Array, cell_start: Array, rows: Array, reached: Array
) -> None:
    cells = np.empty(rows.shape, np.int32)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            cells[row, column] = cell_at(cuts, cell_start[column], cell_start[column + 1], rows[row, column])
    for root in roots:
        for row in range(len(rows)):
            node = root
            while nodes[node, COLUMN] != LEAF:
                node = child_of(nodes, sets, node, cells[row, nodes[node, COLUMN]])
            reached[node] = True
