"""The kernel that makes children: one move on a parent, then a repair onto the predicted boundary."""

from typing import NamedTuple

import numpy as np

from elsewise.constraints.snapping import CellBounds
from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.search.genetic.child import bar, describe_row, is_changed, is_incoherent, put, settle, undo
from elsewise.search.genetic.draws import pick, scrambled, uniform
from elsewise.search.genetic.ice import IceCurves
from elsewise.search.genetic.initialisation import initialise
from elsewise.search.genetic.moves import Move
from elsewise.search.genetic.mutation import mutate
from elsewise.search.genetic.repair import cut_back, grow, keep_at_most, scale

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
