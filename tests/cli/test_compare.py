from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.presentation.drawing import draw_comparison

COMPARE = "compare loans.csv --label risk --model linear.skops --target good --limit 5 --out out"


def test_the_table_holds_the_librarys_scores_and_a_refusal_loses_nothing(run, loans, linear, read):
    said = run(f"{COMPARE} --method causal-gp --method Nearest --metric gower --metric lof")
    table, data = read("out/comparison.csv").set_index("method"), loans.iloc[:, 1:-1]
    explainer = ew.Explainer(linear, data, method="nearest", labels=loans["risk"])
    result = explainer.explain(data[linear.predict(data) == "bad"][:5], "good")
    expected = explainer.evaluate(result, ["gower", "lof"]).summary()
    assert list(table.loc["nearest", ["gower", "gower_low", "gower_high"]]) == pytest.approx(list(expected.iloc[0, :3]))
    assert table.loc["real rows", "lof"] == pytest.approx(expected.loc["lof", "baseline"])
    assert table.loc["nearest", "seconds_per_row"] > 0
    assert "graph" in table.loc["causal-gp", "remark"]
    assert table.loc["causal-gp", "remark"] in said.out
    assert Path("out/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_when_every_method_refuses(run, loans):
    assert "No method ran" in run(f"{COMPARE} --method causal-gp", 2).err
    assert not Path("out").exists()


def test_the_plot_shows_each_mean_interval_and_time():
    columns = ["lof", "lof_low", "lof_high", "seconds_per_row", "setup_seconds"]
    lines = [[2, 1, 4, 0.5, 7], [3, np.nan, np.nan, 0.25, 8], [1.5, 1, 2, np.nan, np.nan]]
    table = pd.DataFrame(lines, ["a", "b", "real rows"], columns)
    scores, per_row, _ = draw_comparison(table, {"lof": "lower"}, 5).axes
    assert [label.get_text() for label in scores.get_yticklabels()] == ["a", "b"]
    assert [list(line.get_xdata()) for line in scores.lines] == [[2, 3], [1.5, 1.5]]
    assert scores.collections[0].get_segments()[0].tolist() == [[1, 0], [4, 0]]
    assert [bar.get_width() for bar in per_row.patches] == [0.5, 0.25]
