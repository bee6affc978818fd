"""What every method promises, checked on each in turn by code that shares nothing with the library."""

import json
from dataclasses import FrozenInstanceError, fields, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky.backend.reduction import dumps, loads
from pandas.testing import assert_frame_equal
from scipy.special import expit

import elsewise as ew

SHARED = {
    "immutable": {"immutable": ["hours", "owner"]},
    "one-way": {"increase": ["hours"], "decrease": ["debt"]},
    "against the model": {"increase": ["debt"]},
    "ranges": {"ranges": {"debt": (2, 5), "income": (None, 62)}},
    "allowed": {"allowed": {"job": ["clerk", "nurse"], "hours": [20, 40]}},
    "max_changes": {"max_changes": 2},
    "moves, steps and codes": {
        "moves": {"income": ("-10%", 25), "hours": (0, 10)},
        "steps": {"income": 2.5},
        "special_codes": {"debt": [0, 6]},
    },
    "all at once": {
        "immutable": ["owner"],
        "increase": ["income"],
        "decrease": ["debt"],
        "ranges": {"debt": (0, 5)},
        "allowed": {"job": ["nurse", "pilot"]},
        "max_changes": 3,
    },
}
OPTIONAL = {
    "weights": {"income": 3.0},
    "together": [["job", "hours"]],
    "follows": {"hours": "income"},
    "rules": ["income <= 40 + 5 * debt"],
    "clocks": {"hours": 10, "income": 5},
}


def people(size, seed):
    rng = np.random.default_rng(seed)
    hours, job = rng.choice([20, 30, 40], size), rng.choice(["clerk", "nurse", "pilot"], size)
    hours[(job == "pilot") & (hours == 20)] = 30
    return pd.DataFrame(
        {
            "hours": hours,
            "income": (15 + hours + rng.normal(0, 8, size)).round(1).astype("float32"),
            "debt": rng.integers(0, 8, size).astype("int16"),
            "job": pd.Categorical(job),
            "owner": rng.random(size) < 0.5,
        }
    )


DATA = people(300, seed=0)


class Lender:
    """A logistic model, written out because a pipeline's overhead would be most of these tests' time."""

    classes_ = np.array(["no", "yes"])
    patchy = False  # then it cannot score a third of the incomes

    def __init__(self, shift=0.0):
        self.shift = shift

    def predict_proba(self, rows):
        assert rows.dtypes.equals(DATA.dtypes)
        income, debt = np.nan_to_num(rows.income.to_numpy(float), nan=45), rows.debt.to_numpy()
        extras = (rows.job.array == "pilot") + 0.5 * rows.owner.to_numpy() + 0.01 * rows.hours.to_numpy() + self.shift
        chance = expit(0.15 * (income - 45) - 0.5 * (debt - 3.5) + extras - 0.9013)
        chance[self.patchy & (np.rint(10 * income) % 3 == 0)] = np.nan
        return np.column_stack([1 - chance, chance])

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


MODEL = Lender()
REFUSED = people(40, seed=2).pipe(lambda rows: rows[MODEL.predict(rows) == "no"])
ROWS = REFUSED.iloc[:6]


# The contract holds for any settings, so the slow methods get small budgets.
SETTINGS = {
    "causal-gp": {"graph": {"income": ["hours"]}, "actions": 400},
    "causal-cate": {"graph": {"income": ["hours"]}, "actions": 400},
    "generic": {"steps": 30, "rounds": 3},
    "wachter": {"steps": 30, "rounds": 3},
    "claproar": {"steps": 30, "rounds": 3},
    "greedy": {"members": 5, "epochs": 25},
    "dice": {"steps": 30, "rounds": 3},
    "diffeomorphic": {"epochs": 8, "couplings": 2, "rate": 0.2, "steps": 25, "rounds": 2},
    "durable": {"survive": 0.6, "refit": [Lender(shift) for shift in (-0.2, -0.1, 0.1, 0.2)]},
    "eccco": {"steps": 25, "rounds": 3},
    "growing-spheres": {"draws": 200},
    "nae": {"epochs": 15, "draws": 200},
    "prototypes": {"epochs": 15, "steps": 15, "rounds": 3},
    "prototypes-kdtree": {"steps": 15, "rounds": 3},
    "revise": {"epochs": 40, "rate": 0.2, "steps": 30, "rounds": 3},
}


def settings(name):
    return replace(ew.methods.get(name), **SETTINGS.get(name, {}))


# The exact method needs a model whose structure it can read, and is held to brute force in its own tests.
@pytest.fixture(scope="module", params=[name for name in ew.methods.names() if name != "exact"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def explainer(name):
    return ew.Explainer(MODEL, DATA, method=settings(name), random_state=7)


@pytest.fixture(scope="module")
def result(explainer):
    return explainer.explain(ROWS, "yes")


def answers(result, rows=ROWS):
    """Each counterfactual's own row, and the counterfactual, once it is plain that there are some and all are valid."""
    assert len(result.counterfactuals), result.status.reason.tolist()
    assert (MODEL.predict(result.counterfactuals) == "yes").all()
    assert result.counterfactuals.dtypes.equals(DATA.dtypes)
    assert (result.status.reason[result.status.status == "not_found"] != "").all()
    return rows.iloc[result.summary.row].reset_index(drop=True), result.counterfactuals.reset_index(drop=True)


def distance(first, second):
    numbers = sum(abs(getattr(first, n) - getattr(second, n)) / DATA[n].std() for n in ("hours", "income", "debt"))
    return numbers + (first.job != second.job) + (first.owner != second.owner)


def test_it_answers_most_rows_at_the_precision_of_the_data(name, result):
    _, new = answers(result)
    assert len(new) >= len(ROWS) - 1
    assert result.counterfactuals.index.equals(ROWS.index[result.status.status == "found"])
    assert new.hours.isin([20, 30, 40]).all()
    assert np.allclose(new.income, new.income.round(1), atol=1e-5)
    assert result.run["method"] == name
    json.dumps([result.run, result.details.to_dict("records")])


@pytest.mark.parametrize("case", SHARED)
def test_shared_constraints_hold(explainer, case):
    stated = SHARED[case]
    old, new = answers(explainer.explain(ROWS, "yes", constraints=ew.Constraints(**stated)))
    changed = old != new
    assert not changed[stated.get("immutable", [])].any(axis=None)
    for column in stated.get("increase", []):
        assert (new[column] >= old[column]).all()
    for column in stated.get("decrease", []):
        assert (new[column] <= old[column]).all()
    for column, (low, high) in stated.get("ranges", {}).items():
        assert new[column].between(-np.inf if low is None else low, high).all()
    if case == "ranges":
        assert (old.debt > 5).any(), "no row that starts outside its range was answered"
    if "moves" in stated:
        assert (new.income - old.income).between(-0.1 * old.income, 25).all()
        assert (new.hours - old.hours).between(0, 10).all()
        assert (new.income[changed.income] % 2.5 == 0).all()
        assert not (changed.debt & (old.debt.isin([0, 6]) | new.debt.isin([0, 6]))).any()
        assert (old.debt == 6).any(), "no row with a special code was answered"
    for column, values in stated.get("allowed", {}).items():
        assert new[column][changed[column]].isin(values).all()
    assert changed.sum(axis=1).between(1, stated.get("max_changes", 5)).all()


@pytest.mark.parametrize("kind", OPTIONAL)
def test_other_constraints_hold_or_are_refused(name, explainer, kind):
    constraints = ew.Constraints(**{kind: OPTIONAL[kind]})
    if kind not in settings(name).serves:
        with pytest.raises(ew.InputError, match=f"{name}.*{kind}.*codice"):
            explainer.explain(ROWS, "yes", constraints=constraints)
        return
    old, new = answers(explainer.explain(ROWS, "yes", constraints=constraints))
    if kind == "together":
        assert not ((new.job == "pilot") & (new.hours == 20)).any()
    if kind == "follows":
        assert (new.hours > old.hours)[new.income > old.income].all()
    if kind == "rules":
        assert (new.income <= 40 + 5 * new.debt).all()
    if kind == "clocks":
        years = ((new.income - old.income) / 5).astype(float).round(3)
        assert (years >= 0).all()
        assert (new.hours == np.minimum(old.hours + np.floor(10 * years + 1e-3), DATA.hours.max())).all()


def test_a_probability_is_reached_or_refused(name, explainer):
    target = ew.Probability("yes", at_least=0.8)
    if "probability" in settings(name).serves:
        _, new = answers(explainer.explain(ROWS, target))
        assert (MODEL.predict_proba(new)[:, 1] >= 0.8).all()
    else:
        with pytest.raises(ew.InputError, match="Probability.*codice"):
            explainer.explain(ROWS, target)


@pytest.mark.filterwarnings("ignore:.*score")
def test_candidates_that_the_model_cannot_score_are_passed_over(name, explainer, monkeypatch):
    monkeypatch.setattr(MODEL, "patchy", True)
    if name.startswith("face"):  # it scores the real rows once, at set-up
        explainer = ew.Explainer(MODEL, DATA, method=name)
    rows = REFUSED[~np.isnan(MODEL.predict_proba(REFUSED)[:, 0])][:4]
    _, new = answers(explainer.explain(rows, "yes"), rows)
    assert len(new) >= len(rows) - 1 >= 2
    assert (MODEL.predict_proba(new)[:, 1] > 0.5).all()


def test_several_answers_are_distinct(name, explainer):
    several = explainer.explain(ROWS[:3], "yes", n=3)
    _, new = answers(several)
    assert not new.assign(row=several.summary.row).duplicated().any()
    if name in ("generic", "wachter", "claproar", "eccco", "diffeomorphic"):
        for _, own in new.groupby(several.summary.row):
            for first, second in combinations(own.itertuples(index=False), 2):
                assert distance(first, second) >= 0.3 * several.summary.distance[own.index].min()
    assert 1 < several.summary.row.value_counts().max() <= 3


def test_a_blank_stays_blank(explainer):
    rows = ROWS[:3].assign(income=np.float32("nan"), debt=np.int16(6))
    _, new = answers(explainer.explain(rows, "yes"), rows)
    assert new.income.isna().all()
    assert new.drop(columns="income").notna().all(axis=None)


def test_an_impossible_request_gets_a_reason(explainer):
    useless = ew.Constraints(immutable=["hours", "job", "owner"], decrease=["income"], increase=["debt"])
    status = explainer.explain(ROWS[:1], "yes", constraints=useless).status
    assert status.status.tolist() == ["not_found"]
    assert "closest probability" in status.reason.iloc[0]


def test_a_row_alone_gets_what_it_gets_in_a_batch(explainer, result):
    label = result.counterfactuals.index[-1]
    assert_frame_equal(explainer.explain(ROWS.loc[[label]], "yes").counterfactuals, result.counterfactuals.loc[[label]])


def test_the_seed_repeats_the_answers_even_after_a_trip_to_a_worker(name, result):
    again = loads(dumps(ew.Explainer(MODEL, DATA, method=settings(name), random_state=7)))
    assert_frame_equal(again.explain(ROWS, "yes").counterfactuals, result.counterfactuals, check_exact=True)


def test_the_settings_are_frozen(name):
    method = ew.methods.get(name)
    assert method.name == name
    with pytest.raises(FrozenInstanceError):
        setattr(method, fields(method)[0].name, 1)
