"""What is meant for one person holds nothing that only a few others have."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import elsewise as ew

RNG = np.random.default_rng(5)
PAY = RNG.integers(1000, 5000, 300)


def rule(function):
    return ew.Model(function, "label")


def everything_said(result, folder):
    result.to_html(folder / "letter.html", row=0)
    result.save(folder / "stored")
    tables = [table.to_csv() for table in (result.changes, result.status, result.details)]
    texts = [result.describe(), (folder / "letter.html").read_text(), (folder / "stored/result.json").read_text()]
    return " ".join(tables + texts).replace(",", "")


@pytest.mark.parametrize(("holders", "advised"), [(4, False), (5, True)])
def test_a_category_needs_five_holders(holders, advised):
    data = pd.DataFrame({"pay": PAY})
    data["firm"] = np.where(np.arange(300) < holders, "Tiny Ltd", np.resize(["North", "South"], 300))
    explainer, row = ew.Explainer(rule(lambda d: d.firm == "Tiny Ltd"), data), {"pay": 2000, "firm": "North"}
    assert len(explainer.explain(row, True).counterfactuals) == advised
    assert len(explainer.explain(row, True, constraints=ew.Constraints(allowed={"firm": ["Tiny Ltd"]})).summary) == 1


def test_a_small_table_gets_answers():
    data = pd.DataFrame({"plan": list("abc") * 3, "term": [12, 36, 60] * 3})
    result = ew.Explainer(rule(lambda d: (d.plan == "c") & (d.term > 40)), data).explain(data[:1], True)
    assert result.counterfactuals["plan"].tolist() == ["c"]


def test_free_text_is_fixed_even_where_some_of_it_recurs():
    notes = np.where(np.arange(300) % 3, [f"rang about invoice {n}" for n in range(300)], "paid up in full")
    data = pd.DataFrame({"pay": PAY, "f2": notes})
    result = ew.Explainer(rule(lambda d: d.f2.str.contains("paid") | (d.pay > 4800)), data).explain(data[1:3], True)
    assert set(result.changes["feature"]) == {"pay"}


@pytest.mark.parametrize("method", ["codice", "nearest"])
def test_no_answer_or_range_stops_on_one_persons_extreme(method, tmp_path):
    data = pd.DataFrame({"bonus": np.append(PAY[1:], 8317), "pay": PAY[::-1]})
    model = LinearRegression().fit(data, 5 * data.bonus + data.pay)
    result = ew.Explainer(model, data, method=method).explain({"bonus": 2000, "pay": 1500}, ew.Range(44_000, None))
    assert model.predict(result.counterfactuals).item() >= 44_000
    assert "8317" not in everything_said(result, tmp_path)


def test_an_answer_that_needs_the_extreme_is_still_found():
    data = pd.DataFrame({"bonus": np.append(PAY, 8317)})
    assert len(ew.Explainer(rule(lambda d: d.bonus > 8310), data).explain({"bonus": 2000}, True).summary) == 1


def test_an_amount_that_one_person_has_is_no_value_to_keep_to():
    data = pd.DataFrame({"term": [12, 36, 60] * 100 + [47]})
    result = ew.Explainer(rule(lambda d: d.term > 40), data).explain({"term": 12}, True)
    assert result.counterfactuals["term"].tolist() == [60]


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_a_stored_result_lists_only_common_categories_and_its_own(container, tmp_path):
    firms = ["North", "South"] * 140 + [f"Trader {n}" for n in range(20)]
    if container == "pandas":
        index = pd.CategoricalIndex([f"Client {n}" for n in range(300)])
        data = pd.DataFrame({"pay": PAY, "firm": pd.Categorical(firms)}, index=index)
    else:
        data = pl.DataFrame({"pay": PAY, "firm": pl.Series(firms, dtype=pl.Enum(sorted(set(firms))))})
    result = ew.Explainer(rule(lambda d: np.asarray(d["pay"]) > 4990), data).explain(data[283:284], True)
    result.save(tmp_path)
    loaded = ew.load(tmp_path)
    for table in (loaded.rows, loaded.counterfactuals):
        assert list(table["firm"].dtype.categories) == ["North", "South", "Trader 3"]
    assert list(loaded.rows["firm"]) == ["Trader 3"]
    assert len(result.counterfactuals["firm"].dtype.categories) == 22  # the model may need them all
    assert not any(b"Client 7" in file.read_bytes() or b"Trader 7" in file.read_bytes() for file in tmp_path.iterdir())


def test_the_models_error_is_for_the_analyst_alone(tmp_path):
    def model(rows):
        if (rows.pay < 0).any():
            raise KeyError("secret_table")
        return rows.pay > 3000

    result = ew.Explainer(rule(model), pd.DataFrame({"pay": PAY})).explain(pd.DataFrame({"pay": [-1, 2000]}), True)
    result.to_html(tmp_path / "letter.html", row=0)
    assert "secret_table" in result.status["reason"].iloc[0]
    assert "secret_table" not in result.describe() + (tmp_path / "letter.html").read_text()
