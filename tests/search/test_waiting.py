"""A clock stops at the data's maximum, and time goes on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"since_claim": RNG.integers(0, 50, 900).clip(max=36), "licensed": RNG.integers(0, 30, 900)})
CLOCKS = {"since_claim": 12, "licensed": 1}


def explained(accepted, row, method="codice", **stated):
    tree, limits = DecisionTreeClassifier().fit(DATA, accepted), ew.Constraints(clocks=CLOCKS, **stated)
    return ew.Explainer(tree, DATA, method=method, constraints=limits).explain(dict(zip(DATA, row, strict=True)), True)


@pytest.mark.parametrize("method", [ew.methods.Codice(diffusion=0, support=0), "nearest", "exact"])
@pytest.mark.parametrize(
    ("column", "least", "row", "expected", "years"),
    [
        ("licensed", 10, (36, 9), [36, 10], 1),
        ("licensed", 10, (30, 6), [36, 10], 4),
        ("licensed", 10, (3, 8), [27, 10], 2),
        ("licensed", 10, (40, 9), [40, 10], 1),
        ("since_claim", 30, (4, 29), [30, 29], 26 / 12),
        ("since_claim", 30, (4, 28), [30, 29], 26 / 12),
    ],
)
def test_the_shortest_wait_is_found_past_a_clock_that_stops(method, column, least, row, expected, years):
    result = explained(DATA[column] >= least, row, method)
    assert result.counterfactuals.to_numpy().tolist() == [expected]
    assert result.details["wait"].item() == pytest.approx(years)


@pytest.mark.parametrize("method", ["codice", "exact"])
@pytest.mark.parametrize("stated", [{"ranges": {"since_claim": (0, 36)}}, {"moves": {"since_claim": (0, 3)}}])
def test_a_stated_limit_still_ends_the_wait(method, stated):
    assert explained(DATA["licensed"] >= 10, (30, 6), method, **stated).counterfactuals.empty


def test_the_interval_is_that_of_the_clock_that_runs_on():
    changes = explained(DATA["licensed"].between(10, 20), (30, 6)).changes
    assert changes[["works_from", "works_to"]].to_numpy().tolist() == [[36, 36], [10, 20]]
