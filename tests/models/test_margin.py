"""An answer clears the edge by more than the model's rounding, so it holds in any batch."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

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


class Bisection(ew.methods.Method):
    """Proposes the last value of `w` that works, to the last bit, and then one well inside."""

    serves = frozenset({"regression"})

    def propose(self, problem, n):
        works, fails, owner = np.array([[0.5, 0, 0, 0]]), np.array([[self.far, 0, 0, 0]]), np.zeros(1, int)
        for _ in range(60):
            middle = (works + fails) / 2
            met = problem.goal.predictions(owner, problem.scorer.outputs(middle)).valid.item()
            works, fails = (middle, fails) if met else (works, middle)
        return ew.methods.Proposals(np.zeros(2, int), np.vstack([works, [0.5, 0, 0, 0]]), repaired=True)


@pytest.mark.parametrize("far", [-1.0, 2.0])
def test_verification_refuses_both_edges_of_a_range(far):
    def price(rows):
        return 7.3 * (rows.to_numpy("float32") @ np.float32([1.1, 0.3, 0.7, 0.9])).astype(float)

    method = type("To", (Bisection,), {"far": far})()
    result = ew.Explainer(price, X, method=method).explain(dict.fromkeys(X, 0.0), ew.Range(3, 5))
    assert result.counterfactuals.w.tolist() == [0.5]


def test_a_proof_for_a_linear_model_in_single_precision():
    data = X.astype("float32")
    model = LogisticRegression().fit(data, logit(data) > 0)
    result = ew.Explainer(model, data, method="exact").explain(data[~model.predict(data)][:8], True)
    assert result.details.lower_bound.notna().sum() == 8
    assert model.decision_function(result.counterfactuals).min() > 1.9e-5


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_votes_may_sit_exactly_on_the_edge(dtype):
    forest = RandomForestClassifier(4, random_state=0).fit(X, logit(X) > 0)
    model = ew.Model(lambda rows: np.minimum(forest.predict_proba(rows)[:, 1], 0.75).astype(dtype), "proba")
    result = ew.Explainer(model, X).explain(X[logit(X) < -1][:5], ew.Probability(1, 0.75))
    assert result.summary.after.tolist() == [0.75] * 5
