import numpy as np
import pandas as pd
import pytest
from cases import NUMBER_KINDS, OTHER_KINDS, random_model
from checker import Case, check_guarantee
from loans import loan_model, loans, pipeline

import elsewise as ew


def approve(rows):
    return rows["income"] > 4000


def test_the_tables_have_the_promised_columns():
    model, data, rows = loan_model(3)
    result = ew.Explainer(model, data).explain(rows, "good", n=2)
    assert list(result.summary) == [
        "row",
        "rank",
        "before",
        "after",
        "changed",
        "distance",
        "diffusion",
        "coherence",
        "on_data",
        "possible",
        "ranges_proved",
    ]
    assert list(result.changes) == [
        "row",
        "rank",
        "feature",
        "old",
        "new",
        "old_number",
        "new_number",
        "effect",
        "coherent",
        "needed",
        "works_from",
        "works_to",
        "open_ended",
    ]
    assert list(result.status) == ["status", "reason", "cause"]
    assert result.counterfactuals.index.tolist() == rows.index.repeat(2).tolist()
    asked, answers = rows.iloc[result.summary["row"]], result.counterfactuals
    numbers = ["income", "loan", "age", "term"]
    distance = ((answers[numbers] - asked[numbers]).abs() / data[numbers].std()).sum(axis=1)
    np.testing.assert_allclose(result.summary["distance"], distance + (answers != asked)[["degree", "sex"]].sum(axis=1))
    np.testing.assert_allclose(result.summary["after"], model.predict_proba(answers)[:, 1])
    np.testing.assert_array_equal(result.summary["changed"], (answers != asked).sum(axis=1))
    text = result.describe().replace(",", "").replace("at least ", "").replace("at most ", "")
    for change in result.changes.itertuples():
        assert f"{change.feature} from {change.old} to {change.new}" in text


def test_the_model_only_ever_sees_the_datas_dtypes():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: make(rng, 200) for name, make in (NUMBER_KINDS | OTHER_KINDS).items()})
    data["coded"] = rng.integers(0, 2, 200).astype(float)
    data["zoned"] = data["date"].dt.tz_localize("Europe/Paris")

    def strict(rows):
        pd.testing.assert_series_equal(rows.dtypes, data.dtypes)
        assert rows["coded"].isin([0, 1]).all()
        return (rows["coded"] + rows["flag"] + rows["count"] / 20).to_numpy(float)

    rows = data[:10].astype({"count": float, "graded": str, "nullable": "Float64"})
    answers = ew.Explainer(strict, data, categorical=["coded"]).explain(rows, ew.Range(2.3, None)).counterfactuals
    assert len(answers) > 5
    pd.testing.assert_frame_equal(answers[["date", "zoned"]], data.loc[answers.index, ["date", "zoned"]])


@pytest.mark.filterwarnings("ignore:.*may hold special codes")
def test_eighty_mixed_columns():
    rng = np.random.default_rng(1)
    kinds = list((NUMBER_KINDS | OTHER_KINDS).items()) * 6
    data = pd.DataFrame({f"{name}_{i}": make(rng, 300) for i, (name, make) in enumerate(kinds[:80])})
    model, target, predict = random_model(rng, data)
    result = ew.Explainer(model, data).explain(data[:8], target)
    assert check_guarantee(Case(data, model, target, {}, predict), data[:8], result) > 0
    assert "not_found" not in set(result.status["status"])


def test_rows_in_any_shape_get_the_same_answer():
    model, data, rows = loan_model(1)
    explainer = ew.Explainer(model, data)
    expected = explainer.explain(rows).counterfactuals.to_numpy().tolist()
    shuffled = rows[rows.columns[::-1]].assign(note="extra")
    for given in (rows.iloc[0], rows.iloc[0].to_dict(), shuffled, rows.to_dict("records")):
        assert explainer.explain(given).counterfactuals.to_numpy().tolist() == expected


def test_duplicate_index_labels_and_no_rows():
    model, data, rows = loan_model(3)
    explainer = ew.Explainer(model, data.set_axis([0] * len(data)))
    result = explainer.explain(rows.set_axis(["a", "a", "b"]))
    assert result.counterfactuals.index.tolist() == ["a", "a", "b"]
    assert result.summary["row"].tolist() == [0, 1, 2]
    assert explainer.explain(rows[:0]).counterfactuals.dtypes.equals(data.dtypes)


def test_polars_in_polars_out():
    pl = pytest.importorskip("polars")
    data = pl.from_pandas(loans()[0]).with_columns(
        pl.col("degree").cast(pl.Enum(["none", "BSc", "MSc"])),
        pl.col("sex").cast(pl.Categorical),
        pl.when(pl.col("age") > 30).then(pl.col("age")).cast(pl.Int16).alias("age"),
        pl.date(2020, 1, 1).alias("day"),
    )

    def score(rows):
        assert rows.schema == data.schema
        return (rows["income"] + 900 * rows["degree"].to_physical().cast(pl.Int64)).to_numpy() * 1.0

    result = ew.Explainer(score, data, constraints=ew.Constraints(increase=["degree"])).explain(
        data[:9], ew.Change(0.2, None)
    )
    assert result.counterfactuals.schema == data.schema
    assert (score(result.counterfactuals) >= 1.2 * score(data[:9]) - 1e-9).all()
    assert result.counterfactuals["age"].is_null().equals(data["age"][:9].is_null())
    assert isinstance(result.summary, pd.DataFrame)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32", "object"])
def test_numpy_in_numpy_out(dtype):
    data = loans()[0][["income", "age"]].to_numpy(dtype)
    explainer = ew.Explainer(
        lambda rows: rows[:, 0] + 50 * rows[:, 1] > 9000, data, constraints=ew.Constraints(immutable=[1])
    )
    result = explainer.explain(data[:5], True)
    assert result.counterfactuals.dtype == dtype
    np.testing.assert_array_equal(result.counterfactuals[:, 1], data[result.summary["row"], 1])
    assert set(result.changes["feature"]) == {0}


@pytest.mark.parametrize("ids", [np.arange(400), [f"C{i:04}" for i in range(400)], np.arange(400) * 977 + 2**60])
def test_an_id_is_held_fixed_with_a_warning(ids):
    data = loans()[0].assign(customer=ids)
    with pytest.warns(UserWarning, match=r"'customer' \(it looks like an ID"):
        explainer = ew.Explainer(approve, data[:300])
    assert explainer.explain(data[300:310]).counterfactuals["customer"].equals(data["customer"][300:310])


def test_an_unseen_category_in_a_frozen_column_comes_back():
    model, data, rows = loan_model(3)
    explainer = ew.Explainer(model, data, constraints=ew.Constraints(immutable=["sex"]))
    assert explainer.explain(rows.assign(sex="x")).counterfactuals["sex"].tolist() == ["x"] * 3


@pytest.mark.parametrize("columns", [["degree", "sex"], ["income"]])
def test_only_categories_or_one_feature(columns):
    data, labels = loans()
    model = pipeline().fit(data[columns], labels)
    answers = ew.Explainer(model, data[columns]).explain(data[:10]).counterfactuals
    assert (model.predict(answers) != model.predict(data[columns][:10])).all()


def test_blanks_that_the_model_cannot_take():
    model, data, rows = loan_model(2)
    explainer = ew.Explainer(model, data.assign(loan=data["loan"].where(data.index % 9 > 0)))
    assert len(explainer.explain(rows).counterfactuals) == 2
    with pytest.warns(UserWarning, match="could not score"):
        status = explainer.explain(rows.assign(loan=np.nan)).status
    assert status["cause"].tolist() == ["model"] * 2 and "'loan' has blanks" in status["reason"].iloc[0]


def test_an_imputed_mean_does_not_make_a_column_finer():
    data = loans()[0].astype({"income": float})
    data.loc[:20, "income"] = data["income"].mean()
    assert ew.Explainer(approve, data, method="nearest").explain(data[:1], True).changes["new"].tolist() == ["4001"]


def test_values_keep_their_columns_precision():
    model, data, rows = loan_model(30)
    answers = ew.Explainer(model, data.astype({"age": float})).explain(rows, n=3).counterfactuals
    assert answers["loan"].equals(answers["loan"].round(2))
    assert answers["age"].equals(answers["age"].round())
    assert set(answers["term"]) <= {120, 180, 360}
