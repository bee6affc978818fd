"""Which candidates live on."""

import numpy as np

from elsewise.core.arrays import Array, best_per_owner, rank_within
from elsewise.search.genetic.population import Population

_NEAR_MISSES = 3  # kept beside the valid ones, since a small correction may make one the best


def survivors(population: Population, parents: int, base_score: Array, cutoff: Array) -> Population:
    """Keeps the cheapest valid candidates, and the invalid ones that would be cheapest once corrected."""
    valid = np.flatnonzero(population.valid)
    valid = valid[
        best_per_owner(population.owner[valid], population.cost[valid], -population.score[valid], count=parents)
    ]
    last = valid[rank_within(population.owner[valid]) == parents - 1]
    cutoff[population.owner[last]] = population.cost[last]
    solved = np.bincount(population.owner[valid], minlength=len(cutoff)) > 0
    missed = np.flatnonzero(~population.valid)
    owner, miss = population.owner[missed], population.miss[missed]
    covered = np.clip(1 - miss / np.maximum(-base_score[owner], 1e-9), 1e-3, 1)
    order = best_per_owner(owner, np.where(solved[owner], population.cost[missed] / covered**2, miss), count=parents)
    order = order[rank_within(owner[order]) < np.where(solved[owner[order]], _NEAR_MISSES, parents)]
    kept = np.append(valid, missed[order])
    return population.take(kept[np.argsort(population.owner[kept], kind="stable")])
