"""A text file states no types, so the model must be asked with the cells as it learnt them."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LINE = "explain data.csv --label good --model model.joblib --trust-model --target 1 --limit 3 --out out"
AS_TEXT = {"dtype": {"plan": str}, "keep_default_na": False}


def fit(levels, reading, unknown="ignore", header="plan"):
    """A model that accepts only the last level, fitted on the file as `pandas.read_csv` gives it."""
    rng = np.random.default_rng(0)
    plan = rng.integers(len(levels), size=120)
    columns = {"age": rng.integers(20, 70, 120), header: np.array(levels)[plan], "good": 1 * (plan == len(levels) - 1)}
    pd.DataFrame(columns).to_csv("data.csv", index=False)
    data = pd.read_csv("data.csv", **reading)
    blanks = [SimpleImputer(strategy="constant", fill_value="blank")] * (unknown == "error" and data[header].hasnans)
    encoder = make_pipeline(*blanks, OneHotEncoder(handle_unknown=unknown))
    steps = make_column_transformer((encoder, [header]), remainder=StandardScaler())
    model = make_pipeline(steps, LogisticRegression()).fit(data[["age", header]], data["good"])
    joblib.dump(model, "model.joblib")
    return model


@pytest.mark.parametrize(
    ("levels", "reading", "more"),
    [
        (["basic", "full", "None"], AS_TEXT, {}),
        (["None", "N/A", "basic", "full"], {}, {}),
        (["NA", "basic", "full"], {}, {"unknown": "error"}),
        ([" basic", " plus", " full"], {}, {}),
        ([" ?", " plus", " full"], {}, {"unknown": "error", "header": " plan"}),
        (["001", "002", "007"], {}, {}),
        (["001", "002", "007"], AS_TEXT, {}),
        (["1", "?", "3"], {}, {}),
        (["1 yr", "-2 yrs", "+10 yrs"], {}, {}),
    ],
    ids=str,
)
def test_the_users_model_accepts_the_answers_as_the_user_reads_them(levels, reading, more, run, no_report):
    model = fit(levels, reading, **more)
    said, data = run(f"{LINE} --limit 8"), pd.read_csv("data.csv", **reading)
    answers = pd.read_csv("out/counterfactuals.csv", **reading | {"dtype": data.dtypes.to_dict()})
    plans = data.iloc[pd.read_csv("out/status.csv")["row"], 1]
    asked = data.iloc[answers["row"]]
    assert model.predict(answers).tolist() == [1] * plans.count() != []  # a blank stays, so its row has no answer
    summary = pd.read_csv("out/summary.csv")
    assert summary["before"].to_numpy() == pytest.approx(model.predict_proba(asked)[:, 1])
    assert summary["after"].to_numpy() == pytest.approx(model.predict_proba(answers)[:, 1])
    assert ("read_csv alters" in said.err) == (reading == AS_TEXT or levels[1] == "?")


def test_true_and_false_that_were_learnt_as_text_need_a_flag(run, no_report):
    model = fit(["true", "false"], AS_TEXT, unknown="error")
    assert "name those columns with --text" in run(LINE, 2).err
    run(f"{LINE} --text plan")
    assert model.predict(pd.read_csv("out/counterfactuals.csv", **AS_TEXT)).tolist() == [1, 1, 1]


def test_a_word_that_the_model_knows_as_a_blank_is_one(run, no_report):
    model = fit(["basic", "full", "None"], {})
    said = run(LINE.replace("--target 1", "--target 0"))
    answers = pd.read_csv("out/counterfactuals.csv")
    assert "'None' is a blank, as the model knows it" in said.out
    assert answers.empty  # A blank never changes, and only another plan would help these rows.
    assert model.predict(pd.read_csv("data.csv").iloc[pd.read_csv("out/status.csv")["row"]]).tolist() == [1, 1, 1]


def test_a_formula_cannot_run_and_its_exact_value_is_in_the_parquet_file(run, no_report):
    model = fit(["basic", "full", "=1+1"], {})
    said = run(LINE)
    assert Path("out/counterfactuals.csv").read_text().count(",'=1+1") == 3
    assert "Give the model counterfactuals.parquet" in said.err
    assert model.predict(pd.read_parquet("out/counterfactuals.parquet")).tolist() == [1, 1, 1]


def test_a_file_with_too_many_features_is_refused_by_its_header(run, monkeypatch):
    names = [f"x{number}" for number in range(6_000)]
    Path("wide.csv").write_text(",".join([*names, "good"]) + "\n" + ("1," * 6_000 + "0\n") * 100)
    monkeypatch.setattr("elsewise.cli.tables.formats.find_table", lambda *_, **__: pytest.fail("The rows were read."))
    assert "6,000 features; the limit is 5,000" in run("explain wide.csv --label good --out out", 2).err


@pytest.fixture
def members():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"points": rng.integers(5, 900, 120), "tier": rng.integers(1, 4, 120)})
    return frame.assign(good=1 * (frame["points"] + 100 * frame["tier"] > 650))


@pytest.mark.parametrize(
    ("step", "use"), [(StandardScaler(), "feature "), (OneHotEncoder(handle_unknown="ignore"), "feature, categories")]
)
def test_zero_padded_digits_are_amounts_if_the_model_takes_them_so(members, step, use, run, no_report):
    members.assign(points=members["points"].map("{:04}".format)).to_csv("data.csv", index=False)
    steps = make_column_transformer((step, ["points"]), remainder="passthrough")
    joblib.dump(make_pipeline(steps, LogisticRegression()).fit(members.iloc[:, :2], members["good"]), "model.joblib")
    assert f"points whole number {use}" in " ".join(run(LINE).out.split())


def test_a_column_that_the_model_does_not_take_cannot_stop_the_run(members, run, no_report):
    members.assign(height=[f"{100 + n} cm" for n in range(120)]).to_csv("data.csv", index=False)
    joblib.dump(LogisticRegression().fit(members.iloc[:, :2], members["good"]), "model.joblib")
    assert "3 rows:" in run(f"{LINE} --rows data.csv").out
    assert "a number with a unit" in run("explain data.csv --label good --target 1 --out other", 2).err


def test_a_model_that_learnt_the_codes_of_an_spss_file_gets_them(members, run, no_report):
    labels = {"tier": {1: "bronze", 2: "silver", 3: "gold"}, "good": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(members, "data.sav", variable_value_labels=labels)
    model = LogisticRegression().fit(members.iloc[:, :2], members["good"])
    joblib.dump(model, "model.joblib")
    said = run(LINE.replace("data.csv", "data.sav"))
    assert "tier whole number feature, categories" in " ".join(said.out.split()) and "stand in" not in said.err
    assert model.predict(pd.read_csv("out/counterfactuals.csv")[["points", "tier"]]).tolist() == [1, 1, 1]
