import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew

SPELLINGS = {
    "text": lambda table: table.astype(str),
    "objects": lambda table: table.astype(object),
    "floats": lambda table: table.astype({"income": float, "grade": float, "insured": float}),
    "float text": lambda table: table.astype({"grade": float}).astype(str),
    "categories": lambda table: table.astype({"home": "category", "grade": "category"}),
    "outcome column, reordered": lambda table: table.assign(approved=1).iloc[:, ::-1].reset_index(drop=True),
    "polars": pl.from_pandas,
    "array": lambda table: table.to_numpy(),
    "scaled and back": lambda table: table.assign(debt=((table["debt"] - 4.7) / 2.9) * 2.9 + 4.7),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_the_same_answers_scores_the_same(mixed, spelling):
    options = {"categorical": ["grade"], "metrics": ["validity", "sparsity", "gower", "lof"], "permutations": 0}
    given = SPELLINGS[spelling](mixed.answers)
    found = ew.evaluate(mixed.model, mixed.data, mixed.rows, given, **options)
    pd.testing.assert_frame_equal(found.scores, ew.evaluate(*mixed.given, **options).scores)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, np.array])
def test_fractions_in_whole_columns_are_judged_as_given(kind):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (200, 2)).astype(np.uint8), columns=["a", "b"])
    model = ew.Model(lambda x: np.asarray(x)[:, 0] > 10.2, output="label")
    rows, answers = pd.DataFrame({"a": [3, 3, 3], "b": 0}), pd.DataFrame({"a": [10.1, 10.3, 300], "b": [0, 0, -1]})
    scores = ew.evaluate(model, kind(data), kind(rows), kind(answers)).scores
    assert scores["validity"].tolist() == [0, 1, 1]
    assert scores["gower"].to_numpy() == pytest.approx(np.array([7.1, 7.3, 298]) / 19 / 2)


def test_a_relaxed_flag_is_judged_as_given(mixed):
    row = pd.DataFrame([{"income": 50, "debt": 1.0, "home": "rent", "insured": False, "grade": 1}] * 2)
    found = ew.evaluate(mixed.model, mixed.data, row, row.assign(insured=[0.4, 0.6]))
    assert found.scores["validity"].tolist() == [0, 1]


def test_missing_and_invalid_answers_are_counted(mixed):
    answers = mixed.rows.assign(income=79).astype(object)
    answers.iloc[0], answers.iloc[1] = None, mixed.rows.iloc[1]
    before = answers.copy()
    found = ew.evaluate(mixed.model, mixed.data, mixed.rows, answers)
    assert found.counts == {"valid": 10, "invalid": 1, "missing": 1}
    assert found.answers["status"].tolist()[:3] == ["missing", "invalid", "valid"]
    assert found.summary().loc["validity", "mean"] == pytest.approx(10 / 12)
    assert found.summary().loc[["validity", "lof"], "count"].tolist() == [12, 11]
    assert found.scores.iloc[1:].notna().all(axis=None) and answers.equals(before)
    listed = ew.evaluate(mixed.model, mixed.data, mixed.rows, [None, *answers.iloc[1:].to_dict("records")])
    assert listed.scores.equals(found.scores)
    nothing = ew.evaluate(mixed.model, mixed.data, mixed.rows, answers.iloc[[0] * 12])
    assert nothing.scores["validity"].tolist() == [0] * 12 and "no counterfactuals" in nothing.skipped["lof"]


def test_blanks_dates_constants_and_new_categories(mixed):
    extra = {"opened": pd.Timestamp("2020-01-01"), "constant": 1.0}
    data, rows, answers = (table.assign(**extra) for table in mixed.given[1:])
    data["income"] = data["income"].mask(np.arange(300) % 7 == 0)
    rows["debt"] = answers["debt"] = np.nan
    found = ew.evaluate(mixed.model, data, rows, answers.assign(home="boat"))
    assert list(found.skipped) == ["diversity"]
    assert np.isfinite(found.scores).all(axis=None) and np.isfinite(found.baseline).all(axis=None)
    assert found.scores["sparsity"].to_numpy() == pytest.approx(2 / 7)


def test_only_categories_and_only_labels():
    data = pd.DataFrame(np.random.default_rng(0).choice(list("xyz"), (150, 3)), columns=list("abc"))
    rows = data[data["a"] != "x"].head(8)
    model = ew.Model(lambda table: np.where(table["a"] == "x", "yes", "no"), output="label")
    with pytest.warns(UserWarning, match="diffusion_plausibility does not apply"):
        names = ["default", "unfaithfulness", "diffusion_plausibility"]
        found = ew.evaluate(model, data, rows, rows.assign(a="x"), metrics=names)
    assert set(found.skipped) == {"diffusion_plausibility", "sufficiency", "comprehensiveness", "diversity"}
    assert found.scores[["validity", "l1_std", "diffusion"]].mean().tolist() == [1, 0, 0]
    # The samples have a = "x", and each other feature differs two times in three.
    assert found.scores["unfaithfulness"].mean() == pytest.approx(4 / 9 * (1 + np.sqrt(2)), abs=0.06)
    assert set(found.tests["test"]) == {"multivariate"}


def implausibility(data, answers, members):
    return cdist(answers / data.std(), data[members] / data.std()).mean(axis=1)


def test_each_row_is_compared_with_its_own_target(numeric):
    data, model = numeric.data, numeric.model
    found = ew.evaluate(model, data, data.head(20), data.tail(20), metrics=["implausibility"])
    wanted, classes = 1 - model.predict(data.head(20)), model.predict(data)
    expected = np.choose(wanted, [implausibility(data, data.tail(20), classes == label) for label in (0, 1)])
    assert found.scores["implausibility"].to_numpy() == pytest.approx(expected)
    assert set(found.tests["target"]) == {"class 0", "class 1"}


def test_one_class_of_three_with_a_probability(numeric):
    data, rows, answers = numeric.given[1:]
    model = LogisticRegression(max_iter=500).fit(data, pd.qcut(data["a"], 3, ["low", "mid", "top"]).astype(str))
    scores = ew.evaluate(model, data, rows, answers, ew.Probability("top", at_least=0.9)).scores
    assert scores["validity"].tolist() == (model.predict_proba(answers)[:, 2] >= 0.9).tolist()
    expected = implausibility(data, answers, model.predict(data) == "top")
    assert scores["implausibility"].to_numpy() == pytest.approx(expected)


def test_regression_targets(numeric):
    data, rows, answers = numeric.given[1:]
    model = LinearRegression().fit(data, data["b"])
    found = ew.evaluate(model, data, rows, answers, ew.Range(50, 60), metrics=["default", "unfaithfulness"])
    assert found.scores["validity"].tolist() == answers["b"].between(50, 60).tolist()
    expected = implausibility(data, answers, data["b"].between(50, 60))
    assert found.scores["implausibility"].to_numpy() == pytest.approx(expected)
    assert "probabilit" in found.skipped["sufficiency"]

    with pytest.warns(UserWarning, match="different ranges"):
        found = ew.evaluate(model, data, rows, answers, ew.Change(0.1, 0.5), metrics=["default", "im1"])
    assert found.scores["validity"].tolist() == (answers["b"] >= 1.1 * rows["b"]).tolist()
    own_range = data["b"].between(*rows["b"].iloc[0] * np.array([1.1, 1.5]))
    assert found.scores["implausibility"][0] == pytest.approx(implausibility(data, answers, own_range)[0])
    assert found.tests.empty and "Range" in found.notes["tests"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda case: {"counterfactuals": case.answers.head(5)}, "12 lines and `counterfactuals` has 5"),
        (lambda case: {"counterfactuals": case.answers.drop(columns="debt")}, "lacks the data's column 'debt'"),
        (lambda case: {"counterfactuals": np.zeros((12, 3))}, "3 columns"),
        (lambda case: {"counterfactuals": case.answers.assign(debt="a lot")}, "'debt'.*'a lot'"),
        (lambda case: {"counterfactuals": case.answers.assign(income=np.inf)}, "'income'.*infinite"),
        (lambda case: {"counterfactuals": case.answers.assign(debt=1e200)}, "'debt'.*too far"),
        (lambda case: {"rows": case.rows.head(0), "counterfactuals": case.rows.head(0)}, "empty"),
        (lambda case: {"labels": np.arange(300) < 4}, "Too few target-class rows: by `labels`, the data has 4 rows"),
        (lambda case: {"metrics": ["lof", "implausability"]}, "Did you mean 'implausibility'"),
        (lambda case: {"noise": -1}, "`noise`"),
        (lambda case: {"norm": 3}, "`norm`"),
        (lambda case: {"nearest": 0}, "`nearest`"),
        (lambda case: {"lof_scaling": "erf"}, "'minmax'"),
        (lambda case: {"also_valid_for": case.model}, "list of models"),
    ],
)
def test_bad_input_names_its_cause(mixed, change, message):
    with pytest.raises(ew.InputError, match=message):
        ew.evaluate(mixed.model, mixed.data, **{"rows": mixed.rows, "counterfactuals": mixed.answers} | change(mixed))


def test_metrics_of_change_need_no_target_class_rows(mixed):
    found = ew.evaluate(*mixed.given, metrics=["validity", "gower"], labels=np.zeros(300, int))
    assert list(found.scores) == ["validity", "gower"] and "too few" in found.notes["tests"]


def test_auditing_dice_ml(mixed):
    import dice_ml

    data, outcome = mixed.data.drop(columns="insured"), mixed.model(mixed.data).argmax(axis=1)
    numbers = ["income", "debt"]
    coding = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), ["home"]))
    model = make_pipeline(coding, LogisticRegression()).fit(data, outcome)
    rows = data[model.predict(data) == 0].head(3)
    table = dice_ml.Data(dataframe=data.assign(ok=outcome), continuous_features=numbers, outcome_name="ok")
    dice = dice_ml.Dice(table, dice_ml.Model(model=model, backend="sklearn"), method="random")
    examples = dice.generate_counterfactuals(rows, total_CFs=2, random_seed=0).cf_examples_list
    answers = pd.concat([example.final_cfs_df for example in examples])

    found = ew.evaluate(model, data, rows.loc[rows.index.repeat(2)], answers, categorical=["grade"])

    plain = answers[list(data)].astype(data.dtypes.to_dict())
    assert found.scores["validity"].tolist() == model.predict(plain).tolist()
    changed = plain.to_numpy() != rows.to_numpy().repeat(2, axis=0)
    assert found.scores["sparsity"].to_numpy() == pytest.approx(changed.mean(axis=1))
    assert not found.skipped
