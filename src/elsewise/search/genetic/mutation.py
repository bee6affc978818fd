"""Changes to one parent."""

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.child import any_column, any_value, bar, propose
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import GAIN, SMOOTH, VALUE
from elsewise.search.genetic.moves import Move

_RESET_DROPS = 0.3  # the chance that a reset also drops a change, and that it falls on a changed column
_TOURNAMENT = 6  # points drawn to choose one helpful change


@inner_kernel
def mutate(genes: Array, points: Array, random: Array, move: int, share: float) -> int:
    """Makes the move, and returns the column that the repair must leave alone, or -1."""
    if move == Move.DROP or (move == Move.RESET and share < _RESET_DROPS):
        dropped = any_column(genes, random, True)
        if dropped >= 0:
            bar(genes[dropped])
    if move == Move.ADD or move == Move.SINGLE:
        return _add_change(genes, points, random)
    if move != Move.NUDGE and move != Move.RESET:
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
    first, count = genes[0].start, genes[len(genes) - 1].stop - genes[0].start
    best, column, value = 0.0, -1, 0.0
    for _ in range(_TOURNAMENT if count else 0):
        point, j = first + pick(random, count), 0
        while genes[j].stop <= point:
            j += 1
        merit = (points[point, GAIN] - genes[j].gain) * genes[j].preference * uniform(random)
        if merit > best:
            best, column, value = merit, j, points[point, VALUE]
    if column >= 0:
        gene = genes[column]
        propose(gene, gene.value + uniform(random) * (value - gene.value) if gene.kind == SMOOTH else value)
    return column
