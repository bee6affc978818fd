"""Chooses a few of many actions: the k-median problem, by greedy choice and swaps."""

import numpy as np

from elsewise.core.arrays import Array

_RESTARTS = 6  # from the best choice with two actions replaced at random, since two may have to change at once


def total_cost(costs: Array) -> tuple[int, float]:
    """For the (actions, rows) costs of a choice: the rows left unserved, then the others' cost. Less is better."""
    cheapest = costs.min(axis=0, initial=np.inf)
    served = np.isfinite(cheapest)
    return int((~served).sum()), float(cheapest[served].sum())


def choose(costs: Array, k: int, start: list[int], rng: np.random.Generator) -> list[int]:
    """The lines of `costs`, at most `k`, that serve the most rows at the least cost. It is no worse than `start`."""
    finite = np.isfinite(costs)
    # Dearer than serving every row at the highest cost, so that no saving is worth an unserved row.
    table = np.where(finite, costs, 1 + costs[finite].max(initial=0) * costs.shape[1])
    best = _swapped(table, [*start, *[-1] * (k - len(start))])
    for _ in range(_RESTARTS if k > 1 else 0):
        trial = rng.permutation(best).tolist()
        trial[:2] = -1, int(rng.integers(len(table)))
        trial = _swapped(table, trial)
        best = min(best, trial, key=lambda lines: table[lines].min(axis=0).sum())
    return list(dict.fromkeys(best))


def _swapped(table: Array, chosen: list[int]) -> list[int]:
    """Gives each place in turn its best action, until none changes. A place that holds -1 is still empty."""
    unchanged, place = 0, chosen.index(-1) if -1 in chosen else 0
    while unchanged < len(chosen):
        others = [line for at, line in enumerate(chosen) if at != place and line >= 0]
        totals = np.minimum(table, table[others].min(axis=0, initial=np.inf)).sum(axis=1)
        better = chosen[place] < 0 or totals.min() < totals[chosen[place]]
        chosen[place], unchanged = (int(totals.argmin()), 1) if better else (chosen[place], unchanged + 1)
        place = (place + 1) % len(chosen)
    return chosen
