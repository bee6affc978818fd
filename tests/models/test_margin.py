"""An answer clears the edge by more than the model's rounding, so it holds in any batch."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

import elsewise as ew

RNG = np.random.default_rng(8)
X = pd.DataFrame(RNG.normal(size=(300, 4)), columns=list("wxyz"))
HIDDEN, LAST = RNG.normal(size=(4, 16)).astype("float32"), RNG.normal(size=16).astype("float32") / 3


def logit(rows):
    return np.tanh(rows.to_numpy("float32") @ HIDDEN) @ LAST


def tried(result):
    """Each answer, and each with one change at an end of its range."""
    for change in result.changes.itertuples():
        answer = result.counterfactuals.iloc[[change.row]]
        for value in (answer[change.feature].item(), change.works_from, change.works_to):
            yield answer.assign(**{change.feature: value})


NETWORKS = {
    "single": lambda rows: expit(logit(rows)),
    "cast": lambda rows: expit(logit(rows)).astype(float),
    "finished in double": lambda rows: expit(logit(rows).astype(float)),
}


@pytest.mark.parametrize("target", [0, 1])
@pytest.mark.parametrize("kind", NETWORKS)
def test_answers_and_their_ranges_clear_the_boundary(kind, target):
    network = NETWORKS[kind]
    rows = X[(network(X) > 0.5) != target][:12]
    result = ew.Explainer(ew.Model(network, "proba"), X).explain(rows, target)
    assert len(result.summary) == 12
    assert min((network(row).item() - 0.5) * (2 * target - 1) for row in tried(result)) > 2e-6


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_votes_may_sit_exactly_on_the_edge(dtype):
    forest = RandomForestClassifier(4, random_state=0).fit(X, logit(X) > 0)
    model = ew.Model(lambda rows: np.minimum(forest.predict_proba(rows)[:, 1], 0.75).astype(dtype), "proba")
    result = ew.Explainer(model, X).explain(X[logit(X) < -1][:5], ew.Probability(1, 0.75))
    assert result.summary.after.tolist() == [0.75] * 5
