"""A list of classes as the target: any one of them will do."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import elsewise as ew

GOOD = [5, 8, 9]  # at both ends of the scale, so that the nearest one differs from row to row


@pytest.fixture(scope="module")
def wines():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(500, 2)).round(2), columns=["acid", "sugar"])
    y = 5 + pd.qcut(X.acid + 0.3 * X.sugar + rng.normal(0, 0.2, 500), 5, labels=False)
    model = LogisticRegression().fit(X, y)
    decided = model.predict(X)
    return model, X, pd.concat([X[decided == 6].nsmallest(2, "acid"), X[decided == 7].nlargest(2, "acid")])


@pytest.mark.parametrize(
    "method", ["codice", "nearest", "growing-spheres", "face", "wachter", "greedy", "prototypes-kdtree"]
)
def test_each_row_reaches_the_class_that_is_nearest_to_it(wines, method):
    model, X, rows = wines
    result = ew.Explainer(model, X, method=method).explain(rows, GOOD)
    assert np.minimum(model.predict(result.counterfactuals), 8).tolist() == [5, 5, 8, 8]
    np.testing.assert_allclose(result.summary.after, model.predict_proba(result.counterfactuals)[:, [0, 3, 4]].sum(1))


@pytest.mark.parametrize("target", [(9, 5, 8), {8, 9, 5}, np.array(GOOD), [5, 8.0, 9, 9]])
def test_any_collection_is_stored_and_worded_as_one_list(wines, target, tmp_path):
    model, X, rows = wines
    ew.Explainer(model, X).explain(rows[:1], target).save(tmp_path / "stored")
    result = ew.load(tmp_path / "stored")
    assert result.run["target"] == GOOD
    assert "For class 5, 8 or 9, " in result.describe()


def test_the_probabilities_of_a_list_add_up(wines):
    model, X, rows = wines
    result = ew.Explainer(model, X).explain(rows, ew.Probability([8, 9], 0.9))
    together = model.predict_proba(result.counterfactuals)[:, 3:].sum(axis=1)
    assert len(together) == 4
    assert ((together >= 0.9) & (together < 0.95)).all()
    assert "probability of class 8 or 9" in result.describe()


def test_any_tool_is_scored_against_a_list(wines):
    model, X, rows = wines
    theirs = rows.assign(acid=[-3.0, 3.0, rows.acid.iloc[2] - 0.01, 3.0])
    scores = ew.evaluate(model, X, rows, theirs, GOOD).scores
    assert scores.validity.tolist() == np.isin(model.predict(theirs), GOOD).tolist() == [True, True, False, True]


def test_a_job_takes_a_list_in_any_order(wines, tmp_path):
    model, X, rows = wines
    explainer = ew.Explainer(model, X)
    ew.batch.explain(explainer, rows, tmp_path / "job", GOOD)
    answers = ew.batch.explain(explainer, rows, tmp_path / "job", GOOD[::-1]).read("counterfactuals")
    assert np.isin(model.predict(answers[list(X)]), GOOD).sum() == 4


@pytest.mark.parametrize(("target", "said"), [([], "no class"), (range(5, 10), "every class"), ([5, 4], "no class 4")])
def test_a_list_that_means_nothing_is_refused(wines, target, said):
    model, X, rows = wines
    with pytest.raises(ew.InputError, match=said):
        ew.Explainer(model, X).explain(rows, target)
