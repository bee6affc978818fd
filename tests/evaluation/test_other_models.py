"""Scores where the model fails on some points, and under second or retrained models."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import elsewise as ew


def patchy(numeric, raises):
    """The model, failing wherever `a` lies between 0 and 0.3."""

    def model(rows):
        failed = rows["a"].between(0, 0.3).to_numpy()
        if raises and failed.any():
            raise ValueError("no score")
        chance = 1 / (1 + np.exp(-(rows.to_numpy() @ numeric.model.coef_[0] + numeric.model.intercept_)))
        return np.where(failed[:, None], np.nan, np.column_stack([1 - chance, chance]))

    return model


@pytest.mark.parametrize("raises", [False, True])
def test_an_answer_that_the_model_cannot_score_is_invalid_and_keeps_its_other_scores(numeric, raises):
    data, rows = (table[~table["a"].between(0, 0.3)] for table in (numeric.data, numeric.rows))
    answers = rows.assign(a=np.resize([0.1, 3.0], len(rows)))
    names = ["default"] if raises else ["default", "unfaithfulness", "diffusion_faithfulness", "sufficiency_curve"]
    found = ew.evaluate(patchy(numeric, raises), data, rows, answers, 1, metrics=names, permutations=0)
    whole = ew.evaluate(numeric.model, data, rows, answers, 1, permutations=0).scores
    scores, failed = found.scores, answers["a"].to_numpy() == 0.1
    assert (scores.loc[failed, ["validity", "robustness"]] == 0).all(axis=None)
    assert scores["sufficiency"].isna().tolist() == failed.tolist()
    assert scores["validity"][~failed].tolist() == whole["validity"][~failed].tolist()
    np.testing.assert_allclose(scores[["lof", "gower"]], whole[["lof", "gower"]])
    assert found.summary()["mean"].drop("comprehensiveness").between(-1, 100).all()
    assert "could not score" in found.notes["model"]


@pytest.mark.parametrize(("target", "status"), [(None, "invalid"), (1, "valid")])
def test_a_row_that_the_model_cannot_score_loses_only_a_target_that_depends_on_it(numeric, target, status):
    data, rows = numeric.data[~numeric.data["a"].between(0, 0.3)], numeric.rows[:2].assign(a=[0.1, -2])
    found = ew.evaluate(patchy(numeric, False), data, rows, rows.assign(a=4.0), target)
    assert found.answers["status"].tolist() == [status, "valid"]
    assert found.scores["validity"].tolist() == [status == "valid", 1]
    assert ("unscored rows" in found.notes) == (target is None)
    assert found.scores.loc[1].notna().all()


def test_a_change_is_measured_from_each_models_own_prediction(numeric):
    data, rows = numeric.data, numeric.rows[:2].assign(b=50.0)
    model, doubled, shifted = (LinearRegression().fit(data, y) for y in (data["b"], 2 * data["b"], data["b"] + 50))
    for other, expected in ((doubled, [1, 1]), (shifted, [0, 1])):
        options = {"metrics": ["robustness"], "noise": 0, "also_valid_for": [other]}
        found = ew.evaluate(model, data, rows, rows.assign(b=[56.0, 61.0]), ew.Change(0.1, 0.3), **options)
        assert found.scores["robustness"].tolist() == expected


def test_a_range_reads_a_function_that_looks_like_a_probability_as_a_regression(numeric):
    def share(rows):
        return 1 / (1 + np.exp(-rows["a"].to_numpy()))

    found = ew.evaluate(share, *numeric.given[1:], ew.Range(0.6, 0.8), metrics=["validity"])
    assert found.scores["validity"].tolist() == (np.abs(share(numeric.answers) - 0.7) <= 0.1).tolist()


def test_survival_is_the_share_of_given_models_that_accept(numeric):
    parts = np.arange(60).reshape(3, -1)
    models = [LogisticRegression().fit(numeric.data.iloc[part], numeric.labels[part]) for part in parts]
    found = ew.evaluate(*numeric.given, 1, metrics=["survival"], refit=models)
    share = np.mean([model.predict(numeric.answers) for model in models], axis=0)
    assert len(set(share)) > 2
    assert found.scores["survival"].tolist() == (share * numeric.model.predict(numeric.answers)).tolist()


def test_survival_without_labels_says_what_it_needs(numeric):
    with pytest.warns(UserWarning, match="survival does not apply.*labels"):
        assert "survival" in ew.evaluate(*numeric.given, metrics=["survival"]).skipped


def test_violations_cover_moves_steps_codes_and_clocks(mixed):
    row = mixed.rows[:1].assign(income=40, debt=2.0, grade=1)
    limits = [{"moves": {"income": (0, 5)}}, {"steps": {"income": 20}}, {"special_codes": {"income": [50]}}]
    for stated in [*limits, {"clocks": {"income": 10, "grade": 1}}]:
        options = {"constraints": ew.Constraints(**stated), "metrics": ["violations"]}
        found = ew.evaluate(mixed.model, mixed.data, row, row.assign(income=50), **options)
        assert found.scores["violations"].item() == 1
        assert found.answers["broken"].item().startswith(next(iter(stated)))
