"""Answers that trade diffusion distance, coherence and sparsity against each other.

The last two take few values, so the front is traced by the ε-constraint method: minimise diffusion distance under
ever tighter caps on the number of changes, once with coherence demanded and once without.
"""

from dataclasses import replace

import numpy as np

from elsewise.core.arrays import Array
from elsewise.search.genetic.population import Population
from elsewise.search.genetic.search import Search

_CAPS = 7
_TIGHTENING = 0.7
_MINOR = 0.1  # the share of their weights left to the terms that only keep changes small


def front(search: Search, n: int) -> Population:
    """Up to `n` non-dominated answers per row: the cheapest by the search's own objective, then the most unlike."""
    weights, count, found = search.fitness.weights, len(search.everyone), [search.first]
    minor = {name: _MINOR * getattr(weights, name) for name in ("categories", "sparsity", "nearness")}
    for coherence in (100.0 * len(search.problem.constraints.lead), 0.0):
        fitness = search.fitness.reweighted(diffusion=1.0, coherence=coherence, **minor)
        rows = np.sort(search.first.owner)
        for _ in range(_CAPS):
            found.append(search.again(rows, fitness))
            changes = found[-1].per_row(np.count_nonzero(search.sizes(found[-1]), axis=1), count, 0)
            cap = np.minimum(changes - 1, np.ceil(_TIGHTENING * changes))
            fitness, rows = replace(fitness, most_changes=cap), np.flatnonzero(cap > 0)
    fitness = search.fitness.reweighted(coherence=weights.coherence or 1e-9)
    population = Population.joined(found)
    population = fitness.rescored(population.owner, population.codes).best(len(found))
    diffusion = search.problem.geometry.diffusion(population.owner, population.codes)
    losses = np.column_stack(
        [diffusion, population.incoherent.sum(axis=1), np.count_nonzero(search.sizes(population), axis=1)]
    )
    lines = np.split(np.arange(len(population.owner)), np.flatnonzero(np.diff(population.owner)) + 1)
    return population.take(np.concatenate([own[_spread(losses[own], n)] for own in lines]))


def _spread(losses: Array, n: int) -> Array:
    """Positions, in order, of up to `n` non-dominated lines: the first, then always the farthest from those taken."""
    no_worse = (losses[:, None] <= losses[None] + 1e-9).all(axis=2)  # [a, b]: a is no worse than b in anything
    beaten = no_worse & (~no_worse.T | np.tri(len(losses), k=-1, dtype=bool).T)  # of equals, the first stays
    kept = np.flatnonzero(~beaten.any(axis=0))
    if len(kept) <= n:
        return kept
    points, taken = losses[kept] / np.maximum(np.ptp(losses[kept], axis=0), 1e-12), [0]
    while len(taken) < n:
        taken.append(int(np.linalg.norm(points[:, None] - points[taken], axis=2).min(axis=1).argmax()))
    return kept[np.sort(taken)]
