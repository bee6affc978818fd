"""Mixes a child with a mate: another parent, an unlike neighbour, or the row itself."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import Child, is_changed, put, put_nearest
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import CATEGORY, STEPPED, VALUE
from elsewise.search.genetic.moves import Move


@inner_kernel
def cross(child: Child, move: int, mate: Array, share: float) -> int:
    """Makes the move, and returns the column that the repair must leave alone, or -1."""
    if move != Move.BORROW:
        mix(child, move, mate, share)
        return -1
    seen, column = 0, -1
    for j in range(len(mate)):
        if child.cells.free[child.row, j] and mate[j] != child.genes[j].own:
            seen += 1
            column = j if pick(child.random, seen) == 0 else column
    if column >= 0:
        gene, value = child.genes[column], mate[column]
        if gene.kind != CATEGORY:
            value = gene.value + min(0.3 + share, 1.0) * (value - gene.value)
        put_nearest(child, column, value)
    return column


@inner_kernel
def mix(child: Child, move: int, mate: Array, share: float) -> None:
    """Moves every column some of the way to the mate's value, or all of the way by some chance."""
    random, points = child.random, child.points
    chance, way = 1.0, 1.0
    if move == Move.UNIFORM:
        chance = 0.5
    elif move == Move.CORNER:
        chance = (1.5 + 3 * share) / min(len(mate), 16)
    elif move == Move.BLEND:
        chance, way = (1.0, 1.2 * share * share) if uniform(random) < 0.5 else (0.3, share)
    elif move == Move.SHRINK:
        chance, way = (1.0 if uniform(random) < 0.5 else 0.4), share * share
    only_changed = move == Move.BLEND and uniform(random) < 0.3
    for j in range(len(mate)):
        gene = child.genes[j]
        now = gene.value
        if gene.stop == gene.start and move not in (Move.NEIGHBOUR, Move.UNIFORM, Move.SHRINK):
            continue  # the repair knows nothing of a column with no curve
        if mate[j] == now or np.isnan(mate[j]) or uniform(random) >= chance or (only_changed and not is_changed(gene)):
            continue
        if move == Move.CORNER and gene.kind == STEPPED:
            for point in range(gene.start, gene.stop):
                if (points[point, VALUE] - gene.value) * (mate[j] - points[point, VALUE]) >= 0:
                    put(gene, points, points[point, VALUE])
        elif gene.kind != CATEGORY or uniform(random) < way:
            put_nearest(child, j, mate[j] if gene.kind == CATEGORY else now + way * (mate[j] - now))
