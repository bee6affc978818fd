"""A text file states no types, so the model must be asked with the cells as it learnt them."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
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
    monkeypatch.setattr("elsewise.io.tables.sources.read_text", lambda *_, **__: pytest.fail("The rows were read."))
    assert "6,000 features; the limit is 5,000" in run("explain wide.csv --label good --out out", 2).err
