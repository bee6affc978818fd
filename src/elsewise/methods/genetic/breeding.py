"""The kernel that makes children: one move on a parent or the row, then a repair onto the predicted boundary.

While the operators work on a child it has one gene per column, with the gain that its ICE curve predicts. Each row
carries its own random state, so that its draws do not depend on its batch.
"""

from typing import Any, NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds, Grid, grid_value, snap_value
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.methods.genetic.ice import CATEGORY, COST, EFFECT, GAIN, SMOOTH, VALUE, IceCurves, looked_up
from elsewise.methods.genetic.moves import Move

PLAN = np.dtype(
    [
        ("first", np.int64),  # the row's parents lie from here, best first
        ("last", np.int64),
        ("room", np.int64),  # how many changes it may make
        ("aim", float),  # the score to aim at
        ("error", float),  # how far off its curves' predictions have been
        ("cost", float),  # of its best valid candidate
        ("miss", float),  # of its nearest one
        ("cutoff", float),  # a dearer candidate cannot become a parent
        ("seed", np.uint64),
    ]
)
_PREFERENCE_SPREAD = 1.5  # columns are preferred by random factors from 0.25 to 1.75 at most
_LAST_RESORT = 1e-3  # the preference left to the column that a move set, so that the repair turns to others first
_COHERENT = 0.95  # the chance that a child's incoherent changes are undone
_SCALED, _SCALED_ON_DATA = 0.4, 0.9  # and that its numbers are scaled together, which keeps their direction
_BARRED = 0.9  # and that it is kept from one column of a previous answer

_RESET_DROPS = 0.3  # the chance that a reset also drops a change, and that it falls on a changed column
_TOURNAMENT = 6  # points drawn to choose one helpful change
_HOP_DRAWS, _HOP_CHANGES = 40, 4  # points that a hop draws, and the most that it takes

_LARGEST_STRETCH = 4.0
_HALVINGS = 9  # find the stretch to within 1 %; `grow` and `cut_back` do the rest
_TINY = 1e-9  # keeps a ratio finite when a change is free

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


class Breeding(NamedTuple):
    plans: Array  # per row
    genes: Array  # the columns' kinds, costs and groups
    parents: Array
    parent_scores: Array
    neighbours: Array  # (rows, neighbours, columns): the nearest unlike ones
    previous: Array  # (rows, answers, columns): the columns of answers that a child should differ from
    seen: Array  # (rows, a power of two): hashes of earlier children, each in the place that its last bits give
    stream: int  # gives each generation its own random numbers
    coherent: bool  # undo most incoherent changes
    spare_pays: bool  # a change may be worth keeping though the target does not need it


@kernel
def breed(
    rows: Array, moves: Array, breeding: Breeding, curves: IceCurves, cells: CellBounds
) -> tuple[Array, Array, Array]:
    """One child per row and move, unless the row has had it before: its row, its genes and its predicted score."""
    size, parents, neighbours, points = curves.base.shape[1], breeding.parents, breeding.neighbours, curves.points
    children, expected = np.empty((len(rows) * len(moves), size)), np.empty(len(rows) * len(moves))
    owner, born = np.empty(len(children), np.int64), 0
    genes, random, listed = breeding.genes, np.empty(1, np.uint64), np.empty(size, np.int64)
    for row in rows:
        plan = breeding.plans[row]
        random[0] = plan.seed + scrambled(np.uint64(breeding.stream))
        describe_row(genes, curves, cells, row)
        copied = 0
        for turn in range(len(moves)):
            move = moves[turn] if plan.last > plan.first or moves[turn] < Move.ADD else Move.RANDOM.value
            # The better parents are drawn more often.
            parent = plan.first + int((plan.last - plan.first) * uniform(random) ** 2) if move >= Move.ADD else -1
            spread = _PREFERENCE_SPREAD * uniform(random)
            offset = breeding.parent_scores[parent] if parent >= 0 else curves.score[row]  # the score without any gain
            for j in range(size):
                genes[j].preference = 1.0 + spread * (uniform(random) - 0.5)
                put(genes[j], points, parents[parent, j] if parent >= 0 else genes[j].own)
                offset -= genes[j].gain

            share, pinned, room = uniform(random), -1, plan.room
            if move >= Move.ADD or move == Move.SINGLE:
                pinned = mutate(genes, points, random, move, share)
            else:
                # Whole neighbours are tried nearest first, since only the first few may meet the target.
                which = copied if move == Move.NEIGHBOUR else turn + breeding.stream
                neighbour, copied = neighbours[row, which % neighbours.shape[1]], copied + (move == Move.NEIGHBOUR)
                room = initialise(genes, points, random, move, neighbour, share, room)
            settle(genes, points, cells, row)
            if pinned >= 0:
                genes[pinned].preference *= _LAST_RESORT

            fitted = move != Move.NEIGHBOUR and move != Move.CORNER and move != Move.RANDOM and move < Move.RESET
            for answer in range(breeding.previous.shape[1]):
                _bar_one(genes, random, breeding.previous[row, answer])
            for j in range(size if breeding.coherent and fitted and uniform(random) < _COHERENT else 0):
                if is_incoherent(genes[j], points):
                    undo(genes[j])
            keep_at_most(genes, room, pinned)
            if fitted:
                # The curves err, so children aim from on the predicted boundary to somewhat past it.
                need = plan.aim + plan.error * max(2 * uniform(random) - 0.8, 0.0) - offset
                on_data = breeding.spare_pays or move == Move.PART_OF_NEIGHBOUR
                if move != Move.SINGLE and uniform(random) < (_SCALED_ON_DATA if on_data else _SCALED):
                    scale(genes, points, listed, need, pinned)
                    settle(genes, points, cells, row)
                thrifty = parent < 0 or plan.cost < np.inf or turn % 2 == 0
                grow(genes, points, cells.grid, need, plan.room, thrifty)
                if not breeding.spare_pays or move == Move.SINGLE or uniform(random) < 0.5:
                    cut_back(genes, points, cells.grid, need, pinned)
            for j in range(size):
                children[born, j] = genes[j].value
                offset += genes[j].gain
            owner[born], expected[born] = row, offset if fitted else np.nan
            born += _is_new(genes, breeding.seen[row])
    return owner[:born], children[:born], expected[:born]


@inner_kernel
def _is_new(genes: Array, seen: Array) -> bool:
    """Whether the child is not among those seen, which it then joins."""
    key = np.uint64(1)
    for j in range(len(genes)):
        if is_changed(genes[j]):
            key = scrambled(scrambled(key + np.uint64(j)) ^ np.float64(genes[j].value).view(np.uint64))
    place = key & np.uint64(len(seen) - 1)
    is_new, seen[place] = seen[place] != key, key
    return is_new


@inner_kernel
def _bar_one(genes: Array, random: Array, columns: Array) -> None:
    """Usually keeps the child from one of a previous answer's columns."""
    seen, chosen = 0, -1
    for j in range(len(genes)):
        if columns[j]:
            seen += 1
            chosen = j if pick(random, seen) == 0 else chosen
    if chosen >= 0 and uniform(random) < _BARRED:
        bar(genes[chosen])


@inner_kernel
def initialise(genes: Array, points: Array, random: Array, move: int, neighbour: Array, share: float, room: int) -> int:
    """Makes the move, and returns the most changes that the child may keep."""
    if move == Move.RANDOM:
        most = min(room, len(genes))
        for _ in range(1 + pick(random, most) if share < 0.5 else most):
            column = any_column(genes, random, False)
            if column >= 0:
                propose(genes[column], any_value(genes[column], points, random))
    elif move == Move.CORNER:
        chance = (1.5 + 3 * share) / min(len(genes), 16)  # so that a few columns change
        for j in range(len(genes)):
            gene = genes[j]
            for point in range(gene.start, gene.stop if uniform(random) < chance else 0):
                value = points[point, VALUE]
                on_the_way = gene.kind != CATEGORY and (value - gene.value) * (neighbour[j] - value) > 0
                if on_the_way or value == neighbour[j]:
                    gene.value, gene.gain = value, points[point, GAIN]
    else:
        count = 0
        for j in range(len(genes)):
            # The repair knows nothing of a column with no curve, so only the whole neighbour changes those.
            if abs(neighbour[j] - genes[j].own) > 0 and (move == Move.NEIGHBOUR or genes[j].stop > genes[j].start):
                put(genes[j], points, neighbour[j])
                count += 1
        if move == Move.PART_OF_NEIGHBOUR:
            return min(room, 1 + int(share * share * count))
    return room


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


@inner_kernel
def least_value(gene: Gene, points: Array, wanted: float, grid: Grid, column: int) -> float:
    """The number nearest to the row's, and no farther than the child's, that gains at least `wanted`."""
    own, far = gene.own, gene.value
    way = 1 if far > own else -1
    near, near_gain, far_gain = own, 0.0, gene.gain
    for step in range(gene.stop - gene.start):
        point = gene.start + step if way > 0 else gene.stop - 1 - step
        value = points[point, VALUE]
        if way * (value - own) > 0 and way * (far - value) > 0:
            if points[point, GAIN] >= wanted:
                far, far_gain = value, points[point, GAIN]
            else:
                near, near_gain = value, points[point, GAIN]
    if gene.kind != SMOOTH or far_gain <= near_gain:
        return far
    value = near + (far - near) * (wanted - near_gain) / (far_gain - near_gain)
    value = grid_value(grid, column, value, way)
    return value if way * (far - value) > 0 and way * (value - own) > 0 else far


@inner_kernel
def scale(genes: Array, points: Array, listed: Array, need: float, pinned: int) -> None:
    """Stretches or shrinks all changed numbers but the pinned one by one factor, until they just gain `need`.

    `listed` is scratch space.
    """
    count, low, high = 0, 0.0, _LARGEST_STRETCH
    for j in range(len(genes)):
        if is_changed(genes[j]) and j != pinned and genes[j].kind != CATEGORY:
            listed[count], count = j, count + 1
        else:
            need -= genes[j].gain
    for _ in range(_HALVINGS):
        factor, gain = (low + high) / 2, 0.0
        for at in range(count):
            gene = genes[listed[at]]
            gain += gain_at(gene, points, gene.own + factor * (gene.value - gene.own))
        low, high = (low, factor) if gain >= need else (factor, high)
    for at in range(count if high < _LARGEST_STRETCH else 0):
        gene = genes[listed[at]]
        propose(gene, min(max(gene.own + low * (gene.value - gene.own), gene.low), gene.high))


@inner_kernel
def grow(genes: Array, points: Array, grid: Grid, need: float, room: int, thrifty: bool) -> None:
    """Adds or extends changes until they gain `need`: those that gain most for their cost, or simply most."""
    for j in range(len(genes)):
        genes[j].merit = np.inf if genes[j].rise_stop > genes[j].rise_start and genes[j].preference else 0.0
    for _ in range(2 * len(genes)):
        gain, count = totals(genes)
        lacking, best, best_column, best_point = need - gain, 0.0, -1, -1
        if lacking <= 0:
            return
        for j in range(len(genes)):
            gene = genes[j]
            # A merit only falls as less is lacking, so most columns need no second look.
            if gene.merit > best and (is_changed(gene) or (count < room and not _group_is_taken(genes, gene))):
                point = _best_point(gene, points, lacking, thrifty)
                if gene.merit > best:
                    best, best_column, best_point = gene.merit, j, point
        if best_column < 0:
            return
        gene = genes[best_column]
        wanted, gene.merit = gene.gain + lacking, np.inf
        put(gene, points, points[best_point, VALUE])
        if gene.kind == SMOOTH and gene.gain > wanted > 0:
            put(gene, points, least_value(gene, points, wanted, grid, best_column))


@inner_kernel
def _best_point(gene: Gene, points: Array, lacking: float, thrifty: bool) -> int:
    """The point of the gene's curve that does most towards what is `lacking`. Its merit is left in the gene."""
    spent, entry = abs(gene.value - gene.own), 0.0 if is_changed(gene) else gene.fixed_cost
    paid, best, chosen = 0.0, 0.0, -1
    if gene.kind == CATEGORY:
        paid = looked_up(points, gene.start, gene.stop, gene.kind, gene.own, gene.value, COST)
    for point in range(gene.rise_start, gene.rise_stop):
        extra = points[point, GAIN] - gene.gain
        if extra > 1e-12:
            useful = min(extra, lacking)
            if gene.kind == CATEGORY:
                cost = max(points[point, COST] - paid, 0.0)
            else:
                cost = max(abs(points[point, VALUE] - gene.own) - spent, 0.0) * gene.unit_cost
                cost = entry + cost * (useful / extra if gene.kind == SMOOTH else 1.0)
            cost += gene.fixed_cost if points[point, EFFECT] < 0 else 0.0
            merit = useful / (cost + _TINY) if thrifty else useful
            if merit > best:
                best, chosen = merit, point
    gene.merit = gene.preference * best
    return chosen


@inner_kernel
def cut_back(genes: Array, points: Array, grid: Grid, need: float, pinned: int) -> None:
    """Spends any gain beyond `need` on undoing or shortening changes, the worst bargains first."""
    spare = totals(genes)[0] - need
    while spare >= 0:
        worst, column = np.inf, -1
        for j in range(len(genes)):
            gene = genes[j]
            if is_changed(gene) and gene.preference > 0:
                bargain = 1e300 if j == pinned else gene.preference * gene.gain / (cost_at(gene, gene.value) + _TINY)
                if bargain < worst:
                    worst, column = bargain, j
        if column < 0:
            return
        gene = genes[column]
        before = gene.gain
        if before <= spare and column != pinned:
            undo(gene)
        elif gene.kind != CATEGORY and before > spare:
            put(gene, points, least_value(gene, points, before - spare, grid, column))
        spare -= before - gene.gain
        gene.preference = 0.0  # done


@inner_kernel
def keep_at_most(genes: Array, room: int, pinned: int) -> None:
    """Undoes the changes that gain least."""
    for _ in range(totals(genes)[1] - max(room, 0)):
        least, column = np.inf, pinned
        for j in range(len(genes)):
            worth = (genes[j].gain + 1e-6) * genes[j].preference
            if is_changed(genes[j]) and j != pinned and worth < least:
                least, column = worth, j
        undo(genes[column])


@inner_kernel
def _group_is_taken(genes: Array, gene: Gene) -> bool:
    """A change to one column of a group moves the others, so their gains do not add."""
    if gene.group >= 0:
        for j in range(len(genes)):
            if genes[j].group == gene.group and is_changed(genes[j]):
                return True
    return False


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


@inner_kernel
def uniform(state: Array) -> float:
    """A number from 0 up to 1, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(scrambled(state[0]) >> np.uint64(11)) / 2.0**53


@inner_kernel
def pick(state: Array, count: int) -> int:
    return int(uniform(state) * count)


@inner_kernel
def scrambled(bits: np.uint64) -> np.uint64:
    """SplitMix64's mixing function: each bit of the input flips about half of the output's."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
