"""Why a row has no answer, and what is kept when a run ends early."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from loans import loan_model, loans
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew

MODEL, DATA, ROWS = loan_model(3)
TERMS = pd.DataFrame({"term": [12, 24, 48] * 40, "amount": np.arange(120) % 50})


def status(accept, row, **constraints):
    explainer = ew.Explainer(ew.Model(accept, "label"), TERMS, constraints=ew.Constraints(**constraints))
    return explainer.explain(dict(zip(TERMS, row, strict=True)), True).status.iloc[0]


def test_only_a_row_with_no_answer_has_a_cause():
    found = ew.Explainer(MODEL, DATA).explain(DATA[:10], "good").status
    assert set(found["status"]) == {"found", "already_met"}
    assert (found["cause"] == "").all()


def test_what_the_user_stated_proves_that_there_is_no_answer():
    line = status(lambda rows: rows.amount > 30, (12, 5), immutable=["term"], allowed={"amount": [5, 10, 20]})
    assert line["cause"] == "impossible"
    assert "term" in line["reason"]
    assert status(lambda rows: rows.amount > 30, (12, 5), immutable=["term", "amount"])["cause"] == "impossible"
    assert (
        status(lambda rows: rows.term > 30, (12, 5), decrease=["amount"], ranges={"amount": (10, 20)})["cause"]
        == "impossible"
    )


def test_limits_that_only_the_data_sets_prove_less():
    line = status(lambda rows: rows.term == 36, (12, 5), immutable=["amount"])
    assert line["cause"] == "data_limits"
    assert "term" in line["reason"]


def test_a_search_that_fails_claims_no_proof():
    never = ew.Model(lambda rows: rows["income"] < 0, "label")
    line = (
        ew.Explainer(never, DATA, constraints=ew.Constraints(immutable=["sex"])).explain(DATA[:1], True).status.iloc[0]
    )
    assert line["cause"] == "search"
    assert "sex" in line["reason"]


def test_a_row_that_the_model_cannot_score_costs_no_other_row():
    rows = ROWS.astype({"loan": float}).assign(loan=[ROWS["loan"].iloc[0], np.nan, ROWS["loan"].iloc[2]])
    with pytest.warns(UserWarning, match="could not score"):
        found = ew.Explainer(MODEL, DATA).explain(rows, "good").status
    assert found["cause"].tolist() == ["", "model", ""]
    assert "loan" in found["reason"].iloc[1]


class Ending:
    """Works until the search reaches the last of 600 rows."""

    def __init__(self, then):
        self.then, self.ended = then, False

    def __call__(self, rows):
        self.ended |= (rows["sex"] == "last").any() and len(rows) != 600
        if self.ended:
            self.then()
        return MODEL.predict_proba(rows)


def fail():
    raise ConnectionError("the scoring service is down")


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize(("then", "stopped"), [(fail, "error"), (terminate, "terminate")])
def test_finished_rows_are_kept(then, stopped):
    rows = loans(600, seed=3)[0]
    rows.loc[599, "sex"] = "last"
    with pytest.warns(UserWarning, match="finished ones are kept"):
        explainer = ew.Explainer(Ending(then), DATA)
        if then is terminate:
            with pytest.raises(SystemExit, match="143") as stop:
                explainer.explain(rows)
        result = stop.value.result if then is terminate else explainer.explain(rows)
    found = (result.status["status"] == "found").to_numpy()
    assert result.run["stopped"] == stopped
    assert ("service is down" in (result.run["error"] or "")) == (stopped == "error")
    assert 200 < found.sum() < 600
    assert set(result.status["cause"][~found]) == {"stopped"}
    assert (MODEL.predict(result.counterfactuals) != MODEL.predict(rows[found])).all()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_an_interrupt_while_the_reasons_are_worked_out_keeps_the_answers(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("elsewise.explaining.engine.principal_reasons", interrupted)
    with pytest.warns(UserWarning, match="finished ones are kept"):
        result = ew.Explainer(MODEL, DATA).explain(ROWS, reasons=2)
    assert result.run["stopped"] == "interrupt" and len(result.summary) == len(ROWS) and result.reasons.empty


def test_an_error_before_any_row_is_finished_is_raised():
    model = Ending(fail)
    explainer = ew.Explainer(model, DATA)
    model.ended = True
    with pytest.raises(ew.InputError, match="service is down"):
        explainer.explain(ROWS)


@pytest.mark.parametrize("method", ["codice", "exact"])
def test_waits_that_were_never_tried_prove_nothing(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"years": rng.integers(0, 10, 300), "months": rng.integers(0, 200, 300)})
    model = DecisionTreeClassifier(random_state=0).fit(data, data["years"] >= 4)
    stated = {"clocks": {"years": 1, "months": 12}, "steps": {"months": 10}}
    explainer, row = ew.Explainer(model, data, method=method), {"years": 3, "months": 63}
    # A wait of one year gives 4 years and 70 months, between the steps to 70 and to 80.
    capped = explainer.explain(row, True, constraints=ew.Constraints(**stated, rules=["months <= 75"]))
    assert capped.status["cause"].item() in ("", "search")
    if method == "exact":
        free = explainer.explain(row, True, constraints=ew.Constraints(**stated))
        assert free.details["lower_bound"].item() <= 1 / data["years"].std() + 7 / data["months"].std()
