"""Which candidates live on."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.models.goal import FAILED_MISS
from elsewise.search.genetic.population import Population

_ABSURD = FAILED_MISS / 2  # only a candidate that the model fails on is this far from its predicted score


@kernel
def survivors(population: Population, order: Array, parents: int, plans: Array) -> Array:
    """The positions of each row's cheapest valid candidates, or of its nearest misses if it has none.

    `order` sorts the population by row. Each row's plan is told where its survivors lie, and how good they are.
    """
    kept, keys = np.empty(len(order), np.int64), np.empty((parents, 2))
    start = count = 0
    for row in range(len(plans)):
        plan, stop = plans[row], start
        while stop < len(order) and population.owner[order[stop]] == row:
            stop += 1
        plan.first, found = count, 0
        for i in order[start:stop]:
            plan.miss = min(plan.miss, population.miss[i])
            if population.valid[i]:
                found = _rank(kept[count:], keys, found, parents, i, population.cost[i], -population.score[i])
        plan.cost = keys[0, 0] if found else np.inf
        plan.cutoff = keys[parents - 1, 0] if found == parents else np.inf
        if not found:
            for i in order[start:stop]:
                found = _rank(kept[count:], keys, found, parents, i, population.miss[i], 0.0)
        plan.last = count = count + found
        start = stop
    return kept[:count]


@inner_kernel
def _rank(ranked: Array, keys: Array, count: int, room: int, position: int, key: float, tie_break: float) -> int:
    """Inserts a position among the `count` that are ranked, if it is one of the best `room`. Returns the new count."""
    slot = count
    while slot > 0 and (keys[slot - 1, 0] > key or (keys[slot - 1, 0] == key and keys[slot - 1, 1] > tie_break)):
        if slot < room:
            ranked[slot], keys[slot, 0], keys[slot, 1] = ranked[slot - 1], keys[slot - 1, 0], keys[slot - 1, 1]
        slot -= 1
    if slot < room:
        ranked[slot], keys[slot, 0], keys[slot, 1] = position, key, tie_break
    return min(count + 1, room)


@kernel
def note_errors(plans: Array, owner: Array, score: Array, expected: Array) -> None:
    """Tells each row's plan how far its children's scores were from those predicted. A row's children lie together."""
    total, count = 0.0, 0
    for i in range(len(owner)):
        error = abs(score[i] - expected[i])
        if error < _ABSURD:
            total, count = total + np.sqrt(error), count + 1  # a mean of roots, which outliers sway less
        if count and (i + 1 == len(owner) or owner[i + 1] != owner[i]):
            plans[owner[i]].error = np.rint(1e6 * (total / count) ** 2) / 1e6
            total, count = 0.0, 0
