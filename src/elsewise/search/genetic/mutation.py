"""Changes to one parent."""

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import any_column, any_value, bar, cost_at, propose, put
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import GAIN, SMOOTH, VALUE
from elsewise.search.genetic.moves import Move

_RESET_DROPS = 0.3  # the chance that a reset also drops a change, and that it falls on a changed column
_TOURNAMENT = 6  # points drawn to choose one helpful change
_HOP_DRAWS, _HOP_CHANGES = 40, 4  # points that a hop draws, and the most that it takes


@inner_kernel
def mutate(genes: Array, points: Array, random: Array, move: int, share: float) -> int:
    """Makes the move, and returns the column that the repair must leave alone, or -1."""
    if move == Move.RESET and share < _RESET_DROPS:
        dropped = any_column(genes, random, True)
        if dropped >= 0:
            bar(genes[dropped])
    if move == Move.ADD or move == Move.SINGLE:
        return _add_change(genes, points, random)
    if move == Move.HOP:
        _hop(genes, points, random)
        return -1
    column = any_column(genes, random, move == Move.NUDGE or uniform(random) < _RESET_DROPS)
    if column >= 0:
        gene = genes[column]
        nudged = move == Move.NUDGE and gene.kind == SMOOTH
        propose(gene, gene.own + 2 * share * (gene.value - gene.own) if nudged else any_value(gene, points, random))
    return column


@inner_kernel
def _add_change(genes: Array, points: Array, random: Array) -> int:
    """Makes the most helpful of a few changes drawn from the curves; of a smooth one, any part. Returns its column."""
    best, column, value = 0.0, -1, 0.0
    for _ in range(_TOURNAMENT if _count_points(genes) else 0):
        point, j = _any_point(genes, random)
        merit = (points[point, GAIN] - genes[j].gain) * genes[j].preference * uniform(random)
        if merit > best:
            best, column, value = merit, j, points[point, VALUE]
    if column >= 0:
        gene = genes[column]
        propose(gene, gene.value + uniform(random) * (value - gene.value) if gene.kind == SMOOTH else value)
    return column


@inner_kernel
def _hop(genes: Array, points: Array, random: Array) -> None:
    """Cuts one change short, and spends less than that saves on a few others."""
    cut = any_column(genes, random, True)
    if cut < 0 or not _count_points(genes):
        return
    gene = genes[cut]
    before, length = cost_at(gene, gene.value), gene.stop - gene.start
    value = points[gene.start + pick(random, length), VALUE] if length else gene.own
    put(gene, points, value if cost_at(gene, value) < before else gene.own)
    saved, left = before - cost_at(gene, gene.value), 1 + pick(random, _HOP_CHANGES)
    for _ in range(_HOP_DRAWS):
        point, j = _any_point(genes, random)
        extra = cost_at(genes[j], points[point, VALUE]) - cost_at(genes[j], genes[j].value)
        if left and j != cut and 0 < extra < saved and points[point, GAIN] >= genes[j].gain:
            genes[j].value, genes[j].gain = points[point, VALUE], points[point, GAIN]
            saved, left = saved - extra, left - 1


@inner_kernel
def _count_points(genes: Array) -> int:
    return genes[len(genes) - 1].stop - genes[0].start


@inner_kernel
def _any_point(genes: Array, random: Array) -> tuple[int, int]:
    """A point of the row's curves at random, and its column."""
    point, column = genes[0].start + pick(random, _count_points(genes)), 0
    while genes[column].stop <= point:
        column += 1
    return point, column
