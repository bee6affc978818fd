"""A candidate while the operators work on it: one gene per column, with the gain that its ICE curve predicts."""

from typing import Any, NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import CATEGORY, EFFECT, GAIN, VALUE, looked_up

Gene = Any  # one record of GENE
GENE = np.dtype(
    [
        ("value", float),
        ("own", float),  # the row's value, moved inside its bounds
        ("gain", float),  # what the ICE curve predicts that `value` adds to the score
        ("preference", float),  # random, so that children differ; 0 bars the column from changing
        ("fixed_cost", float),  # of changing the column at all
        ("unit_cost", float),
        ("kind", np.int64),
        ("group", np.int64),  # shared by columns that move together; else -1
        ("start", np.int64),  # its curve is `points[start:stop]`
        ("stop", np.int64),
    ]
)
_PAST_BOUNDS = 0.15  # random numbers are drawn this far past each bound, so that the bounds come up often


class Child(NamedTuple):
    genes: Array
    points: Array  # of the ICE curves
    random: Array  # the state of the row's generator
    row: int
    cells: CellBounds


@inner_kernel
def gain_at(gene: Gene, points: Array, value: float) -> float:
    return looked_up(points, gene.start, gene.stop, gene.kind, gene.own, value, GAIN)


@inner_kernel
def is_incoherent(gene: Gene, points: Array) -> bool:
    return looked_up(points, gene.start, gene.stop, gene.kind, gene.own, gene.value, EFFECT) < 0


@inner_kernel
def cost_at(gene: Gene, value: float) -> float:
    return gene.unit_cost * abs(value - gene.own) + gene.fixed_cost * (value != gene.own)


@inner_kernel
def put(gene: Gene, points: Array, value: float) -> None:
    gene.value, gene.gain = value, gain_at(gene, points, value)


@inner_kernel
def put_nearest(child: Child, column: int, value: float) -> None:
    """Gives the column the permitted value that is nearest to `value`."""
    put(child.genes[column], child.points, snap_value(child.cells, child.row, column, value))


@inner_kernel
def undo(gene: Gene) -> None:
    gene.value, gene.gain = gene.own, 0.0


@inner_kernel
def bar(gene: Gene) -> None:
    undo(gene)
    gene.preference = 0.0


@inner_kernel
def is_changed(gene: Gene) -> bool:
    return gene.value != gene.own and not np.isnan(gene.own)


@inner_kernel
def totals(genes: Array) -> tuple[float, int]:
    """The predicted gain, and the number of changes."""
    gain, count = 0.0, 0
    for j in range(len(genes)):
        gain += genes[j].gain
        count += is_changed(genes[j])
    return gain, count


@inner_kernel
def any_column(child: Child, changed_only: bool) -> int:
    """A free column at random, or -1 if there is none."""
    seen, chosen = 0, -1
    for j in range(len(child.genes)):
        if child.cells.free[child.row, j] and (is_changed(child.genes[j]) or not changed_only):
            seen += 1
            chosen = j if pick(child.random, seen) == 0 else chosen
    return chosen


@inner_kernel
def any_value(child: Child, column: int) -> float:
    """Half of the time a point of the column's curve, else anything within its bounds."""
    gene = child.genes[column]
    if uniform(child.random) < 0.5 and gene.stop - gene.start > 1:
        return child.points[gene.start + pick(child.random, gene.stop - gene.start), VALUE]
    if gene.kind == CATEGORY:
        return float(pick(child.random, child.cells.grid.stop[column] - child.cells.grid.start[column]))
    low, high = child.cells.low[child.row, column], child.cells.high[child.row, column]
    return low + (high - low) * ((1 + 2 * _PAST_BOUNDS) * uniform(child.random) - _PAST_BOUNDS)


@inner_kernel
def count_points(genes: Array) -> int:
    return genes[-1].stop - genes[0].start


@inner_kernel
def any_point(genes: Array, random: Array) -> tuple[int, int]:
    """A point of the row's curves at random, and its column."""
    point, column = genes[0].start + pick(random, count_points(genes)), 0
    while genes[column].stop <= point:
        column += 1
    return point, column
