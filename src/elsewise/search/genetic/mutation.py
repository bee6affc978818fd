"""Changes to one parent."""

import numpy as np

from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import (
    Child,
    any_column,
    any_point,
    any_value,
    bar,
    cost_at,
    count_points,
    put,
    put_nearest,
)
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import GAIN, SMOOTH, VALUE
from elsewise.search.genetic.moves import Move

_RESET_DROPS = 0.3  # the chance that a reset also drops a change, and that it falls on a changed column
_TOURNAMENT = 6  # points drawn to choose one helpful change
_HOP_DRAWS, _HOP_CHANGES = 40, 4  # points that a hop draws, and the most that it takes


@inner_kernel
def mutate(child: Child, move: int, share: float) -> int:
    """Makes the move, and returns the column that the repair must leave alone, or -1."""
    if move in (Move.DROP, Move.SWAP) or (move == Move.RESET and share < _RESET_DROPS):
        dropped = any_column(child, True)
        if dropped >= 0:
            bar(child.genes[dropped])
    if move in (Move.ADD, Move.SWAP):
        return add_change(child)
    if move == Move.HOP:
        _hop(child)
    elif move in (Move.NUDGE, Move.RESET):
        column = any_column(child, move == Move.NUDGE or uniform(child.random) < _RESET_DROPS)
        if column >= 0:
            gene = child.genes[column]
            nudged = move == Move.NUDGE and gene.kind == SMOOTH
            value = gene.own + 2 * share * (gene.value - gene.own) if nudged else any_value(child, column)
            put_nearest(child, column, value)
        return column
    return -1


@inner_kernel
def add_change(child: Child) -> int:
    """Makes the most helpful of a few changes drawn from the curves; of a smooth one, any part. Returns its column."""
    genes, points = child.genes, child.points
    best, column, value = 0.0, -1, 0.0
    for _ in range(_TOURNAMENT if count_points(genes) else 0):
        point, j = any_point(genes, child.random)
        merit = (points[point, GAIN] - genes[j].gain) * genes[j].preference * uniform(child.random)
        if merit > best:
            best, column, value = merit, j, points[point, VALUE]
    if column >= 0:
        if genes[column].kind == SMOOTH:
            value = genes[column].value + uniform(child.random) * (value - genes[column].value)
        put_nearest(child, column, value)
    return column


@inner_kernel
def _hop(child: Child) -> None:
    """Cuts one change short, and spends less than that saves on a few others."""
    genes, points, cut = child.genes, child.points, any_column(child, True)
    if cut < 0 or not count_points(genes):
        return
    gene = genes[cut]
    before, length = cost_at(gene, gene.value), gene.stop - gene.start
    value = points[gene.start + pick(child.random, length), VALUE] if length else np.nan
    put(gene, points, value if cost_at(gene, value) < before else gene.own)
    saved, left = before - cost_at(gene, gene.value), 1 + pick(child.random, _HOP_CHANGES)
    for _ in range(_HOP_DRAWS):
        point, j = any_point(genes, child.random)
        extra = cost_at(genes[j], points[point, VALUE]) - cost_at(genes[j], genes[j].value)
        if left and j != cut and 0 < extra < saved and points[point, GAIN] >= genes[j].gain:
            put(genes[j], points, points[point, VALUE])
            saved, left = saved - extra, left - 1
