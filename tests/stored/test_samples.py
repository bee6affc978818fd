"""Folders that releases wrote. They are never written again: every later release must open them."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import elsewise as ew

SAMPLES = Path(__file__).parent / "format-1"


def test_pandas(tmp_path):
    result = ew.load(SAMPLES / "pandas")
    expected = pd.DataFrame(
        {
            "income": np.float32([50.1, 50.1]),
            "children": pd.array([None, 1], dtype="Int64"),
            "degree": pd.Categorical(["none", "BSc"], ["none", "BSc", "MSc"], ordered=True),
            "town": pd.Series(["Köln", None], dtype=object),
            7: pd.to_datetime(["2024-10-27 01:30Z"] * 2).as_unit("us").tz_convert("Europe/Berlin"),
        }
    ).set_index(pd.Index(["A0", "A1"], name="case", dtype=object))
    pd.testing.assert_frame_equal(result.counterfactuals, expected, check_exact=True)
    assert result.counterfactuals["town"].iloc[1] is None
    assert result.rows["income"].tolist() == [0, 2.5, 97.5]
    assert result.status["status"].to_dict() == {"A0": "found", "A1": "found", "A39": "already_met"}
    assert result.summary[["row", "rank", "before", "after"]].to_numpy().tolist() == [[0, 1, 0, 1], [1, 1, 0, 1]]
    assert result.changes.loc[1, ["feature", "old", "new", "coherent"]].tolist() == ["income", "2.5", "50.1", True]
    assert result.details["path"].tolist() == [[[1.5, "a"], [2, None]], {"day": dt.date(2024, 1, 31)}]
    assert (result.run["version"], result.run["target"]) == ("0.1.0", True)
    assert "income from 2.5 to 50.1" in result.describe()
    result.to_html(tmp_path / "report.html")
    assert "A39" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_with_the_columns_and_the_glossary_of_release_0_2(tmp_path):
    result = ew.load(SAMPLES / "advice")
    assert result.run["version"] == "0.2.0"
    assert result.status["cause"].to_dict() == {"a": "", "b": "", "c": "model", "d": ""}
    assert result.counterfactuals[["age", "months", "late"]].to_numpy().tolist() == [[30, 27, 0], [30, 60, -7]]
    assert result.details["wait"].tolist() == [2, 5]
    assert result.summary["possible"].all() and result.changes["needed"].all()
    assert result.changes["works_from"].tolist() == [30, 27, 30, 60]
    assert "For 'approved', wait 2 years" in result.describe(row=0)
    result.to_html(tmp_path / "letter.html", row=3)
    assert "months in the job" in (tmp_path / "letter.html").read_text(encoding="utf-8").lower()


def test_numpy():
    result = ew.load(SAMPLES / "numpy")
    np.testing.assert_array_equal(result.counterfactuals, np.float32([[10, 3]]), strict=True)
    assert result.changes["feature"].tolist() == [0]
    assert result.run["target"] == {"kind": "Range", "low": 20, "high": None}


def test_polars():
    answers = ew.load(SAMPLES / "polars").counterfactuals
    assert answers.rows() == [(10, "b")]
    assert answers.dtypes == [pl.Int64, pl.Enum(["b", "a"])]


def test_format_2_is_worded_anew_in_any_glossary():
    result = ew.load(SAMPLES.with_name("format-2") / "letters")
    assert result.outcomes["decision"].tolist() == ["no", "no", "yes"]
    assert result.reasons[["row", "feature", "changeable"]].to_numpy().tolist() == [
        [0, "pay", "alone"],
        [1, "town", "no"],
    ]
    assert result.summary["ranges_proved"].tolist() == [True]
    assert "Lo que lo impide: la ciudad no puede cambiar." in result.describe(row=1)
    plain = replace(result, run=result.run | {"glossary": None})
    assert result.status["reason"]["b"] in plain.describe(row=1)
    assert "raise pay from 20 to at least 50" in plain.describe(row=0)


def test_format_1_gives_its_decisions_as_labels():
    result = ew.load(SAMPLES / "pandas")
    assert result.outcomes["decision"].tolist() == [False, False, True] and result.reasons.empty
    assert "model says class False" in result.describe(row=0)
