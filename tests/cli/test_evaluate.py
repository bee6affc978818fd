import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("no_report")
SHARED = "loans.csv --label risk --model linear.skops --target good"
EVALUATE = f"evaluate {SHARED} --out scores --overwrite --metric sparsity --metric validity --metric violations"
FEATURES = ["income", "debt", "age", "job"]


def counts():
    return json.loads(Path("scores/evaluation.json").read_text())["counts"]


@pytest.fixture
def rows(loans):
    """One row that is on target, one that can get there in several ways, and one that is too old to."""
    Path("rules.json").write_text('{"rules": ["age < 65"], "immutable": ["age"]}')
    lines = [["007", 4900, 1.0, 30, "clerk"], ["=2", 2500, 14.0, 40, "[bold]chef"], ["7", 1500, 20.0, 69, "=1+1"]]
    frame = pd.DataFrame(lines, columns=["case", *FEATURES])
    frame.to_csv("rows.csv", index=False)
    return frame


def test_our_own_files_are_read_back(run, rows, read):
    run(f"explain {SHARED} --rows rows.csv --constraints rules.json -n 3 --out out --id case")
    summary = read("out/summary.csv")
    assert list(read("out/status.csv")["status"]) == ["already_met", "found", "not_found"]
    assert len(summary) > 1
    line = f"{EVALUATE} --constraints rules.json --rows rows.csv --counterfactuals"
    run(f"{line} out/counterfactuals.csv")
    scores = read("scores/scores.csv")
    assert counts() == {"valid": len(summary), "invalid": 0, "missing": 1}
    assert list(scores["row"]) == [1] * len(summary) + [2]
    assert list(scores["sparsity"][:-1]) == list(summary["changed"] / 4)
    assert scores["violations"].sum() == 0
    shutil.copy("out/counterfactuals.csv", "alone.csv")
    run(f"{line} alone.csv")
    assert read("scores/scores.csv").equals(scores)
    rows[::-1].to_csv("rows.csv", index=False)
    run(f"{line} out/counterfactuals.csv --id case")
    by_id = read("scores/scores.csv")
    assert list(by_id["case"]) == ["7"] + ["'=2"] * len(summary)
    assert list(by_id["sparsity"][1:]) == list(scores["sparsity"][:-1])


def test_rows_from_the_data_as_the_data_or_lined_up(run, loans, read):
    loans.assign(row=1, Rank=2).to_csv("loans.csv", index=False)
    run(f"explain {SHARED} --limit 3 -n 2 --out out")
    answers, changed = read("out/counterfactuals.csv"), list(read("out/summary.csv")["changed"] / 4)
    assert list(answers)[:2] == ["_row", "_rank"]
    loans.iloc[answers["_row"]].to_csv("lined.csv", index=False)
    for file in ("loans.csv", "lined.csv"):
        run(f"{EVALUATE} --rows {file} --counterfactuals out/counterfactuals.csv")
        assert counts() == {"valid": len(answers), "invalid": 0, "missing": 0}
        assert list(read("scores/scores.csv")["sparsity"]) == changed
    loans[:2].to_csv("short.csv", index=False)
    assert "has 2 rows" in run(f"{EVALUATE} --rows short.csv --counterfactuals out/counterfactuals.csv", 2).err
    loans[::-1].to_csv("other.csv", index=False)
    assert "other.csv differs" in run(f"{EVALUATE} --rows other.csv --counterfactuals out/counterfactuals.csv").err


def test_our_file_with_no_answer_at_all(run, rows):
    rows[2:].to_csv("rows.csv", index=False)
    run(f"explain {SHARED} --rows rows.csv --constraints rules.json --out out")
    run(f"{EVALUATE} --rows rows.csv --counterfactuals out/counterfactuals.csv")
    assert counts() == {"valid": 0, "invalid": 0, "missing": 1}


def test_another_tools_file_is_paired_by_position(run, rows, read):
    rows.iloc[[1, 2, 2]].to_csv("rows.csv", index=False)
    lines = [[4900.5, 1.0, 41, "[BOLD]chef"], [np.nan] * 4, [1501, 20.0, 69, "=1+1"]]
    answers = pd.DataFrame(lines, columns=[name.upper() for name in FEATURES])
    answers.to_csv("theirs.csv")
    said = run(f"{EVALUATE} --rows rows.csv --counterfactuals theirs.csv --immutable age")
    scores = read("scores/scores.csv")
    assert list(scores["status"]) == ["valid", "missing", "invalid"]
    np.testing.assert_equal(scores["sparsity"].to_numpy(), [3 / 4, np.nan, 1 / 4])
    np.testing.assert_equal(scores["violations"].to_numpy(), [1, np.nan, 0])
    assert read("scores/metrics.csv").set_index("metric")["mean"]["validity"] == pytest.approx(1 / 3)
    assert "1 valid, 1 invalid, 1 missing" in said.out
    answers[:1].to_csv("theirs.csv", index=False)
    assert "paired by position" in run(f"{EVALUATE} --rows rows.csv --counterfactuals theirs.csv", 2).err


def test_another_tools_file_with_ids_in_any_order(run, rows, read):
    rows.iloc[[2, 1, 2]].assign(income=4900, debt=[20.0, 14.0, 0.0]).to_csv("theirs.csv", index=False)
    line = f"{EVALUATE} --rows rows.csv --counterfactuals theirs.csv --id case"
    run(line)
    assert read("scores/scores.csv")[["row", "sparsity"]].to_numpy().tolist() == [[1, 0.25], [2, 0.25], [2, 0.5]]
    rows.assign(case="nobody").to_csv("theirs.csv", index=False)
    assert "'nobody', which rows.csv lacks" in run(line, 2).err
