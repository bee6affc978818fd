import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import elsewise as ew


def test_sizes_of_change(mixed):
    scores = ew.evaluate(*mixed.given, categorical=["grade"]).scores
    moved_home = (mixed.rows["home"] != "own").to_numpy()
    income = mixed.data["income"]
    assert scores["validity"].tolist() == mixed.model(mixed.answers).argmax(axis=1).tolist()
    assert scores["l1_mad"].to_numpy() == pytest.approx(20 / stats.median_abs_deviation(income))
    assert scores["l1_std"].to_numpy() == pytest.approx(20 / income.std() / 2)
    assert scores["l0_categorical"].to_numpy() == pytest.approx(moved_home / 3)
    assert scores["sparsity"].to_numpy() == pytest.approx((1 + moved_home) / 5)


def test_coherence_counts_changes_that_point_away(mixed):
    row = mixed.rows.head(1).assign(grade=1)
    answer = row.assign(income=79, grade=3, debt=0.0)  # helps, harms, does nothing
    scores = ew.evaluate(mixed.model, mixed.data, row, answer, 1).scores
    assert scores.loc[0, ["coherence", "coherence_signed"]].tolist() == [0.8, 0]


def test_violations_are_counted_and_named(mixed):
    rules = ew.Constraints(immutable=["home"], ranges={"income": (0, 60)})
    found = ew.evaluate(*mixed.given, constraints=rules, metrics=["violations"])
    home, income = (mixed.rows["home"] != "own").to_numpy(), (mixed.answers["income"] > 60).to_numpy()
    assert found.scores["violations"].tolist() == (1 * home + income).tolist()
    assert set(found.answers["broken"][home & income]) == {"immutable: home; ranges: income"}


def test_diversity_is_among_the_answers_to_one_row(numeric):
    rows = numeric.rows.iloc[[0, 1, 0, 0]]
    answers = rows.assign(a=[0.0, 5, 1, 3])
    found = ew.evaluate(numeric.model, numeric.data, rows, answers, metrics=["diversity"])
    expected = np.array([2, np.nan, 1.5, 2.5]) / np.ptp(numeric.data["a"]) / 4
    assert found.scores["diversity"].to_numpy() == pytest.approx(expected, nan_ok=True)
    assert found.answers[["row", "rank"]].to_numpy().tolist() == [[0, 1], [1, 1], [0, 2], [0, 3]]


def test_equal_rows_are_one_row_unless_their_labels_differ(numeric):
    rows = numeric.rows.iloc[[0, 0]]
    for index, expected in ((pd.RangeIndex(2), [0, 0]), (["ann", "ann"], [0, 0]), (["ann", "bo"], [0, 1])):
        found = ew.evaluate(numeric.model, numeric.data, rows.set_axis(index), rows, metrics=[], permutations=0)
        assert found.answers["row"].tolist() == expected
    assert "2 invalid" in repr(found)


def test_robustness_follows_the_normal_tail(numeric):
    model, spread = ew.Model(lambda x: (x["a"] > 0).to_numpy(), output="label"), numeric.data["a"].std()
    rows = numeric.rows.head(4).assign(a=-1.0)
    margins = np.array([1e-6, 1, 5, -0.1])
    answers = rows.assign(a=margins * 0.2 * spread)
    found = ew.evaluate(model, numeric.data, rows, answers, metrics=["robustness"], noise=0.2)
    assert found.scores["robustness"].to_numpy() == pytest.approx(stats.norm.cdf(margins) * (margins > 0), abs=0.1)


def test_robustness_asks_other_models_by_label(numeric):
    other = ew.Model(lambda x: np.column_stack([x["a"] > 1, x["a"] <= 1]) * 1.0, classes=[1, 0])
    found = ew.evaluate(*numeric.given, metrics=["robustness"], noise=0, also_valid_for=[other])
    expected = (numeric.answers["a"] > 1) & (numeric.model.predict(numeric.answers) == 1)
    assert 0 < expected.sum() < 30
    assert found.scores["robustness"].tolist() == expected.tolist()


def test_the_interval_is_the_bootstrap_of_rows(numeric):
    found = ew.evaluate(*numeric.given, metrics=["lof", "validity"])
    line = found.summary().loc["lof"]
    expected = stats.bootstrap((found.scores["lof"],), np.mean, method="percentile", random_state=0)
    assert [line["low"], line["high"]] == pytest.approx(expected.confidence_interval, abs=expected.standard_error / 3)
    assert (line["mean"], line["baseline"]) == pytest.approx((found.scores["lof"].mean(), found.baseline["lof"].mean()))
    rows, answers = (pd.concat([table] * 9) for table in (numeric.rows, numeric.answers))
    repeated = ew.evaluate(numeric.model, numeric.data, rows, answers, metrics=["lof"]).summary().loc["lof"]
    assert repeated[["low", "high"]].tolist() == pytest.approx([line["low"], line["high"]])


def test_a_result_agrees_with_its_scores_and_unanswered_rows_count(mixed):
    rules = ew.Constraints(immutable=["income", "debt"])
    explainer = ew.Explainer(mixed.model, mixed.data, constraints=rules)
    result = explainer.explain(mixed.data.head(16), 1, n=2)
    found, summary = explainer.evaluate(result), result.summary
    missing = (result.status["status"] == "not_found").sum()
    assert missing and found.counts == {"valid": len(summary), "invalid": 0, "missing": missing}
    assert found.summary().loc["validity", "mean"] == pytest.approx(len(summary) / (len(summary) + missing))
    assert found.answers[["row", "rank"]].equals(summary[["row", "rank"]])
    for name in ("diffusion", "coherence"):
        assert found.scores[name].to_numpy() == pytest.approx(summary[name].to_numpy())
    assert (5 * found.scores["sparsity"]).round().tolist() == summary["changed"].tolist()
    nothing = explainer.evaluate(explainer.explain(mixed.data[mixed.data["income"] > 70].head(2), 1))
    assert nothing.scores.empty and "0 valid" in repr(nothing)


def test_fitted_parts_are_reused(numeric):
    calls = []

    def model(rows):
        calls.append(len(rows))
        return numeric.model.predict_proba(rows)

    explainer = ew.Explainer(model, numeric.data)
    result = explainer.explain(numeric.rows.head(3))
    first = explainer.evaluate(result, ["unfaithfulness"])
    calls.clear()
    second = explainer.evaluate(result, ["unfaithfulness"])
    assert calls == [3, 3]  # the rows and their answers, and no sampling
    assert second.scores.equals(first.scores) and second.notes == first.notes


def test_text_in_the_notebook_view_stays_text(numeric):
    labels = np.where(numeric.labels, "<script>", "no")
    model = LogisticRegression(max_iter=500).fit(numeric.data, labels)
    found = ew.evaluate(model, *numeric.given[1:])
    assert "<script>" not in found._repr_html_() and "&lt;script&gt;" in found._repr_html_()
    assert "diversity does not apply" in repr(found)


def test_importing_loads_neither_torch_nor_matplotlib():
    code = "import sys, elsewise.evaluation; sys.exit(bool({'torch', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
