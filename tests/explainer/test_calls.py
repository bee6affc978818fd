import json
import pickle
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from loans import loan_model, loans, pipeline

import elsewise as ew
from elsewise.explaining import running

MODEL, DATA, ROWS = loan_model(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": DATA[:0]}, "empty"),
        ({"data": DATA.to_dict()}, "pandas or polars"),
        ({"data": DATA.assign(loan=np.inf)}, "'loan' of `data` is infinite"),
        ({"data": pd.concat([DATA, DATA["age"]], axis=1)}, "more than one column named 'age'"),
        ({"data": np.zeros((2, 5001))}, "limit is 5,000"),
        ({"method": "codise"}, "Did you mean 'codice'"),
        ({"categorical": ["terms"]}, "Did you mean 'term'"),
        ({"constraints": {"immutable": ["sex"]}}, "ew.Constraints"),
        ({"labels": ["good"]}, "one per row"),
        ({"labels": np.ones(len(DATA))}, "Spell them as the model does"),
        ({"random_state": -1}, "random_state"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_set_up(arguments, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(**({"model": MODEL, "data": DATA} | arguments))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "Good"}, "Did you mean 'good'"),
        ({"target": ["fine"]}, "no class"),
        ({"target": ew.Range(0, 1)}, "classifier"),
        ({"rows": ROWS.drop(columns="age")}, "lacks the data's column 'age'"),
        ({"rows": ROWS.assign(loan=-np.inf)}, "infinite"),
        ({"rows": ROWS.assign(age="old")}, "holds 'old'"),
        ({"rows": ROWS.assign(age=30.5)}, "does not fit"),
        ({"n": 0}, "`n`"),
        ({"time_limit": "1s"}, "time_limit"),
    ],
)
def test_bad_call(arguments, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(MODEL, DATA).explain(**({"rows": ROWS} | arguments))


@pytest.mark.parametrize(
    "make",
    [ew.Range, lambda: ew.Change(0.1, -0.1), lambda: ew.Probability("good", 70), lambda: ew.methods.Codice(support=-1)],
)
def test_bad_settings(make):
    with pytest.raises(ew.InputError):
        make()


class Tiring:
    """Answers normally until it has seen a marked row."""

    def __init__(self, then):
        self.then = then

    def __call__(self, rows):
        if (rows["sex"] == "last").any() and len(rows) != 600:
            self.then()
        return MODEL.predict_proba(rows)


def long_batch():
    rows = loans(600, seed=3)[0]
    rows.loc[599, "sex"] = "last"
    return rows


def check_partial(result, stopped):
    found = (result.status["status"] == "found").to_numpy()
    assert result.run["stopped"] == stopped
    assert found[0]
    assert not found[-1]
    expected = ew.Explainer(Tiring(lambda: None), DATA).explain(long_batch()[found]).counterfactuals
    pd.testing.assert_frame_equal(result.counterfactuals, expected)


def test_ctrl_c_keeps_the_finished_rows():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        result = ew.Explainer(Tiring(interrupt), DATA).explain(long_batch())
    check_partial(result, "interrupt")


def test_a_time_limit_keeps_the_finished_rows(monkeypatch):
    def let_a_day_pass():
        tomorrow = time.time() + 86_400
        monkeypatch.setattr(time, "time", lambda: tomorrow)

    result = ew.Explainer(Tiring(let_a_day_pass), DATA).explain(long_batch(), time_limit=3600)
    check_partial(result, "time_limit")
    assert "time limit" in result.status["reason"].iloc[-1]


def test_workers_give_the_same_answers(monkeypatch):
    monkeypatch.setattr(running, "_WORTH_STARTING_WORKERS", 0)
    alone, shared = (ew.Explainer(MODEL, DATA, n_jobs=jobs).explain(DATA[:60]) for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.counterfactuals, shared.counterfactuals, check_exact=True)
    pd.testing.assert_frame_equal(alone.summary, shared.summary)


def test_an_explainer_survives_pickling():
    explainer = ew.Explainer(MODEL, DATA, constraints=ew.Constraints(rules=["loan < 4 * income"]))
    copy = pickle.loads(pickle.dumps(explainer))
    assert copy.explain(ROWS).counterfactuals.equals(explainer.explain(ROWS).counterfactuals)


def test_the_record_tells_models_and_data_apart():
    def run(model, data):
        stated = ew.Constraints(ranges={"age": (np.int64(20), np.inf)})
        return json.loads(json.dumps(ew.Explainer(model, data, constraints=stated).explain(ROWS).run, allow_nan=False))

    first, again = run(MODEL, DATA), run(pickle.loads(pickle.dumps(MODEL)), DATA.copy())
    assert (first["model"], first["data"]) == (again["model"], again["data"])
    assert run(pipeline().fit(*loans(seed=1)), DATA)["model"]["digest"] != first["model"]["digest"]
    assert run(MODEL, DATA[1:])["data"]["digest"] != first["data"]["digest"]


def test_progress_goes_to_stderr_and_only_when_asked(capsys):
    explainer = ew.Explainer(MODEL, DATA)
    explainer.explain(ROWS)
    assert capsys.readouterr() == ("", "")
    explainer.explain(ROWS, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "Explaining" in err


def test_importing_is_quiet_and_light():
    script = "import sys, elsewise as ew; ew.Explainer, ew.evaluate, ew.methods.names(), ew.stats, ew.batch, ew.load; "
    script += "sys.exit(', '.join({'torch', 'matplotlib', 'dask'} & set(sys.modules)) or None)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
