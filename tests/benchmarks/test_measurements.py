"""The benchmarks behind the manual's other figures still run. Times are never asserted."""

import os
from importlib import import_module

import pandas as pd
import pytest


@pytest.fixture
def quick(data_folder, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # some pin the number of threads as they are imported
    return lambda name, part: pd.DataFrame(getattr(import_module(name), part)(data_folder, True))


def test_the_race_scores_every_entrant(quick):
    for peer in ("dice_ml", "nice", "treecf"):
        pytest.importorskip(peer)
    table = quick("race", "batch").set_index("entrant")
    assert {"NICE", "treecf", "dice-ml random", "dice-ml genetic"} < set(table.index)
    assert (table.loc[["codice", "nearest", "NICE"], "valid"] == 1).all()
    assert table.loc["nearest", "distance"] <= table.loc["NICE", "distance"]
    assert 0 < table.loc["black box", "in model"] < 1
    assert table.loc["codice", "evaluations"] < table.loc["black box", "evaluations"]


def test_advice_is_scored_and_timed_on_both_paths(quick):
    assert quick("advice", "quality")["valid"].tolist() == [1, 1]
    assert quick("advice", "latency")["path"].tolist() == ["compiled", "black box"]
    assert quick("advice", "first_start").columns.tolist() == ["first", "later", "ratio"]


@pytest.mark.skipif(not os.path.exists("/proc/self/clear_refs"), reason="needs Linux")
def test_scaling_measures_answered_rows(quick):
    assert quick("scaling", "rows")["found"].tolist() == [1]


def test_chance_answers_no_row_that_the_search_misses(quick):
    line = quick("guarantee", "tight").iloc[0]
    assert line["random"] > 0
    assert line["random only"] == 0


def test_answer_rates_count_rows(quick):
    pytest.importorskip("torch")
    assert quick("answer_rates", "answered").iloc[0].tolist() == ["`generic`", 3, 3]
    assert quick("answer_rates", "causal")["linear"][0].startswith("3, ")


def test_the_study_of_the_metrics_rejects_a_false_null_most(data_folder):
    lines = import_module("metric_power").calibration(data_folder, True)
    *nulls, correlated = (float(line.split(": ")[1].split("%")[0]) for line in lines)
    assert correlated > max(nulls)


def test_likely_answers_pass_other_judges_more_often(quick):
    table = quick("likely", "answers").set_index("method")[["histograms", "Gaussians", "isolation"]]
    assert table.loc["likely"].mean() > table.loc["codice"].mean()
    assert quick("likely", "densities").eval("tree > independent").all()
