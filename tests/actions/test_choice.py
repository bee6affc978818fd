"""The choice among candidate actions, against every possible choice."""

from itertools import combinations

import numpy as np
import pytest

from elsewise.explaining.actions.search import choose


def outcome(costs, lines):
    cheapest = costs[list(lines)].min(axis=0)
    return np.isinf(cheapest).sum(), cheapest[np.isfinite(cheapest)].sum()


@pytest.mark.parametrize("k", [1, 2, 3])
def test_it_nearly_always_finds_the_best_choice(k):
    rng, best = np.random.default_rng(k), 0
    for _ in range(40):
        costs = np.where(rng.random((10, 20)) < 0.5, np.inf, rng.random((10, 20)))
        chosen = choose(costs, k, [0], rng)
        assert len(chosen) <= k
        assert outcome(costs, chosen) <= outcome(costs, [0])
        best += outcome(costs, chosen) == min(outcome(costs, lines) for lines in combinations(range(10), k))
    assert best >= 38


def test_no_saving_is_worth_an_unserved_row():
    costs = np.array([[0.1, 0.1, np.inf], [900, 900, 900]])
    assert choose(costs, 1, [], np.random.default_rng(0)) == [1]
