"""Models that fail on some rows."""

import warnings

import numpy as np
import pytest
from loans import loan_model

import elsewise as ew
from elsewise.models.failures import passing_rows

MODEL, DATA, ROWS = loan_model(6)
SEEN = set(zip(DATA["income"], DATA["age"], strict=True))


def is_strange(rows):
    unseen = [pair not in SEEN for pair in zip(rows["income"], rows["age"], strict=True)]
    return np.array(unseen) & (rows["income"] > 6000).to_numpy()


def raising(rows):
    if (strange := is_strange(rows)).any():
        raise ValueError(f"cannot score the income {rows['income'][strange].iloc[0]}")
    return MODEL.predict_proba(rows)


def giving(blank):
    return lambda rows: np.where(is_strange(rows)[:, None], blank, MODEL.predict_proba(rows))


@pytest.mark.parametrize("model", [raising, giving(np.nan), giving(np.inf), giving(None)])
def test_a_candidate_that_the_model_cannot_score_is_invalid_and_is_counted(model):
    explainer = ew.Explainer(model, DATA)
    with pytest.warns(UserWarning, match=r"could not score [\d,]+ rows") as caught:
        answers = explainer.explain(ROWS, 1).counterfactuals
    assert MODEL.predict(answers).tolist() == ["good"] * len(ROWS)
    assert not is_strange(answers).any()
    assert not any("income" in str(warning.message) for warning in caught)


def test_the_reason_for_a_row_holds_the_models_message_and_no_warning_does():
    explainer = ew.Explainer(raising, DATA)
    with warnings.catch_warnings(record=True, action="always") as caught:
        status = explainer.explain(ROWS[:2].assign(income=[987_654, 2000]), 1).status
    assert status["cause"].tolist() == ["model", ""]
    assert "987654" in status["reason"].iloc[0]
    assert caught
    assert not any("987654" in str(warning.message) for warning in caught)


def test_rows_of_the_data_that_the_model_cannot_score_are_set_aside():
    data = DATA.assign(income=np.where(np.arange(len(DATA)) % 100 == 7, 987_654, DATA["income"]))
    with pytest.warns(UserWarning, match="Set aside 4 rows") as caught:
        ew.Explainer(raising, data, constraints=ew.Constraints(special_codes={"income": []}))
    assert not any("987654" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("share", [0.001, 0.3])
def test_rows_that_fail_are_told_from_the_others(share):
    codes = np.random.default_rng(0).random((3000, 4))
    bad, calls = codes[:, 2] < share, []

    def attempt(group):
        calls.append(len(group))
        return not bad[group].any()

    assert np.array_equal(passing_rows(attempt, codes, codes[:0], exact=True), ~bad)
    calls.clear()
    passed = passing_rows(attempt, codes, codes[:0], exact=False)
    assert not (passed & bad).any()
    assert passed.sum() > 0.95 * (~bad).sum()
    assert len(calls) < len(codes) / 10
