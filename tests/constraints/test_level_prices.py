"""What a change of category costs: by the user's prices, and in the default's objective by steps and rarity."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import elsewise as ew

PLANS, CHANNELS = ["month", "one year", "two years"], ["shop", "web", "phone"]
EVERY = pd.DataFrame(product(PLANS, CHANNELS), columns=["plan", "channel"])
DATA = pd.concat([EVERY] * 30, ignore_index=True)
STAYS = (DATA["plan"] != "month") | (DATA["channel"] == "web")
ROW = DATA.head(1)


@pytest.fixture(scope="module")
def model():
    encode = make_column_transformer((OneHotEncoder(sparse_output=False), ["plan", "channel"]))
    return make_pipeline(encode, LogisticRegression(C=3)).fit(DATA, STAYS)


def cheapest(model, weights):
    working = EVERY[model.predict(EVERY)]
    costs = sum(
        working[name].map(lambda level, own=own: own.get(level, 1)) * (working[name] != ROW[name].item())
        for name, own in weights.items()
    )
    return working.loc[costs.idxmin()].tolist()


PRICES = [
    {"plan": {"one year": 2, "two years": 5}, "channel": {"web": 3}},
    {"plan": {"one year": 5, "two years": 2, "month": 50}, "channel": {"web": 3}},
    {"plan": {"one year": 2, "two years": 5}, "channel": {}},
    {"plan": {"two years": 0.2}, "channel": {}},
]


@pytest.mark.parametrize("method", ["codice", "nearest", "exact", "likely", "growing-spheres"])
def test_the_cheapest_level_is_chosen(model, method):
    method = ew.methods.Likely(quantile=0) if method == "likely" else method
    explainer = ew.Explainer(model, DATA, method=method)
    for weights in PRICES:
        result = explainer.explain(ROW, True, constraints=ew.Constraints(weights=weights))
        assert result.counterfactuals.iloc[0].tolist() == cheapest(model, weights)
        assert result.summary["distance"].item() == 1


@pytest.mark.parametrize("method", ["generic", "wachter", "dice"])
def test_a_gradient_search_avoids_a_dear_level(model, method):
    pytest.importorskip("torch")
    explainer = ew.Explainer(model, DATA, method=method)
    for cheap, dear in (PLANS[1:], PLANS[:0:-1]):
        constraints = ew.Constraints(immutable=["channel"], weights={"plan": {dear: 20, "month": 1000}})
        assert explainer.explain(ROW, True, constraints=constraints).counterfactuals["plan"].item() == cheap


@pytest.mark.parametrize("method", ["nearest", "exact"])
def test_a_one_hot_group_is_priced_by_its_columns(method):
    data = pd.get_dummies(DATA, columns=["plan"], dtype=int).assign(channel=(DATA["channel"] == "web") * 1)
    explainer = ew.Explainer(LogisticRegression(C=3).fit(data, STAYS), data, method=method)
    for cheap in data.columns[2:]:
        weights = {"plan": {cheap: 0.2}, "channel": 0.3}
        constraints = ew.Constraints(one_hot={"plan": list(data.columns[1:])}, weights=weights)
        answer = explainer.explain(data.head(1), True, constraints=constraints).counterfactuals.iloc[0]
        assert answer[answer == 1].index.tolist() == [cheap]


def test_prices_come_from_a_file_and_are_stored(tmp_path):
    data = pd.DataFrame({"term": [1, 12, 24] * 20})
    (path := tmp_path / "limits.toml").write_text("weights = { term = { 12 = 4 } }")
    model = ew.Model(lambda rows: (rows["term"] > 1).to_numpy(), output="label")
    explainer = ew.Explainer(model, data, categorical=["term"], constraints=ew.Constraints.from_file(path))
    explainer.explain(data.head(1), True).save(tmp_path / "result")
    assert ew.load(tmp_path / "result").counterfactuals["term"].item() == 24


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"plan": {"one yaer": 2}}, "one year"),
        ({"plan": {"month": -1}}, "0 or more"),
        ({"fee": {1: 2}}, "holds numbers"),
    ],
)
def test_bad_prices_are_refused(weights, message):
    model = ew.Model(lambda rows: (rows["fee"] > 9).to_numpy(), output="label")
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(model, DATA.assign(fee=np.arange(len(DATA)) % 50), constraints=ew.Constraints(weights=weights))


def test_added_prices_lower_none():
    own = ew.Constraints(weights={"plan": {"one year": 3}, "channel": {"web": 4}})
    merged = own._merged(ew.Constraints(weights={"plan": {"one year": 2, "two years": 5, "month": 0}, "channel": 2}))
    assert merged.weights == {"plan": {"one year": 3, "two years": 5, "month": 1}, "channel": 4}


def chosen(levels, works, method="codice"):
    """The level that the first row is sent to, when the model likes the last of `works` best."""
    data = pd.DataFrame({"degree": levels})
    chance = {level: 0.7 + 0.05 * place for place, level in enumerate(works)}
    model = ew.Model(lambda rows: rows["degree"].astype(object).map(chance).fillna(0.1).to_numpy(float), output="proba")
    return ew.Explainer(model, data, method=method).explain(data.head(1), 1).counterfactuals["degree"].item()


def test_the_default_takes_the_fewest_steps_along_an_order():
    order = ["school", "college", "bachelor", "master", "doctor"]
    levels = pd.Categorical(order * 20, order, ordered=True)
    assert chosen(levels, order[2:]) == "bachelor"
    assert chosen(levels, order[2:], ew.methods.Codice(realism=0)) == "doctor"


def test_the_default_prefers_a_common_level():
    levels = ["school"] * 100 + ["bachelor"] * 100 + ["doctor"] * 6
    assert chosen(levels, ["bachelor", "doctor"]) == "bachelor"
    assert chosen(levels, ["bachelor", "doctor"], "nearest") == "doctor"
