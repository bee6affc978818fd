"""A candidate while the operators work on it: one gene per column, with the gain that its ICE curve predicts."""

from typing import Any

import numpy as np

from elsewise.constraints.snapping import CellBounds, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.search.genetic.draws import pick, uniform
from elsewise.search.genetic.ice import CATEGORY, EFFECT, GAIN, VALUE, IceCurves, looked_up

Gene = Any  # one record of GENE
GENE = np.dtype(
    [
        ("value", float),
        ("own", float),  # the row's value, moved inside its bounds
        ("gain", float),  # what the ICE curve predicts that `value` adds to the score
        ("preference", float),  # random, so that children differ; 0 bars the column from changing
        ("merit", float),  # while the repair adds changes: the most that this column can offer
        ("fixed_cost", float),  # of changing the column at all
        ("unit_cost", float),
        ("low", float),  # its bounds; for a category, the first and last level
        ("high", float),
        ("kind", np.int64),
        ("group", np.int64),  # shared by columns that move together; else -1
        ("start", np.int64),  # its curve is `points[start:stop]`
        ("stop", np.int64),
        ("rise_start", np.int64),  # the part of the curve that holds every point with a gain
        ("rise_stop", np.int64),
        ("free", np.bool_),
        ("loose", np.bool_),  # an operator set `value`, and `settle` has yet to make it a permitted one
    ],
    align=True,
)
_PAST_BOUNDS = 0.15  # random numbers are drawn this far past each bound, so that the bounds come up often


@inner_kernel
def describe_row(genes: Array, curves: IceCurves, cells: CellBounds, row: int) -> None:
    for j in range(len(genes)):
        gene = genes[j]
        gene.own, gene.start, gene.stop = curves.base[row, j], curves.starts[row, j], curves.starts[row, j + 1]
        gene.low, gene.high, gene.free = cells.low[row, j], cells.high[row, j], cells.free[row, j]
        if gene.kind == CATEGORY:
            gene.low, gene.high = 0, cells.grid.stop[j] - cells.grid.start[j] - 1
        gene.rise_start, gene.rise_stop = gene.stop, gene.start
        for point in range(gene.start, gene.stop):
            if curves.points[point, GAIN] > 0:
                gene.rise_start, gene.rise_stop = min(gene.rise_start, point), point + 1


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
def propose(gene: Gene, value: float) -> None:
    gene.value, gene.loose = value, True


@inner_kernel
def settle(genes: Array, points: Array, cells: CellBounds, row: int) -> None:
    """Moves each proposed value to the nearest permitted one, and looks up its gain."""
    for j in range(len(genes)):
        if genes[j].loose:
            put(genes[j], points, snap_value(cells, row, j, genes[j].value))
            genes[j].loose = False


@inner_kernel
def undo(gene: Gene) -> None:
    gene.value, gene.gain = gene.own, 0.0


@inner_kernel
def bar(gene: Gene) -> None:
    undo(gene)
    gene.preference = 0.0


@inner_kernel
def is_changed(gene: Gene) -> bool:
    return abs(gene.value - gene.own) > 0  # false for a blank


@inner_kernel
def totals(genes: Array) -> tuple[float, int]:
    """The predicted gain, and the number of changes."""
    gain, count = 0.0, 0
    for j in range(len(genes)):
        gain += genes[j].gain
        count += is_changed(genes[j])
    return gain, count


@inner_kernel
def any_column(genes: Array, random: Array, changed_only: bool) -> int:
    """A free column at random, or -1 if there is none."""
    count = 0
    for j in range(len(genes)):
        count += genes[j].free and (is_changed(genes[j]) or not changed_only)
    left = pick(random, count)
    for j in range(len(genes)):
        left -= genes[j].free and (is_changed(genes[j]) or not changed_only)
        if left < 0:
            return j
    return -1


@inner_kernel
def any_value(gene: Gene, points: Array, random: Array) -> float:
    """Half of the time a point of the column's curve, else anything within its bounds."""
    on_curve, share = uniform(random) < 0.5, uniform(random)
    if on_curve and gene.stop - gene.start > 1:
        return points[gene.start + int(share * (gene.stop - gene.start)), VALUE]
    if gene.kind == CATEGORY:
        return np.floor(share * (gene.high + 1))
    return gene.low + (gene.high - gene.low) * ((1 + 2 * _PAST_BOUNDS) * share - _PAST_BOUNDS)
