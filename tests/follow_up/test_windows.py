"""`windows`, against every wait tried in turn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import elsewise as ew

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "years": RNG.integers(0, 11, 600),
        "months": RNG.integers(0, 61, 600),
        "inquiries": RNG.integers(0, 5, 600),
        "claims": RNG.integers(0, 3, 600),
    }
)
MERIT = DATA.years / 3 + DATA.months / 20 - DATA.inquiries - DATA.claims
MODEL = LogisticRegression().fit(DATA, MERIT > 2)
ROWS = DATA[~MODEL.predict(DATA)].head(30)
WINDOWS = {"inquiries": 0.5, "claims": 1.5}


def after(row, months, clocks):
    waited = {name: min(row[name] + rate * months // 12, DATA[name].max()) for name, rate in clocks.items()}
    return row.to_dict() | waited | {name: 0 for name, years in WINDOWS.items() if months >= 12 * years}


def limits(clocks, **more):
    return ew.Constraints(clocks=clocks, windows=WINDOWS, mutable=["inquiries"], **more)


@pytest.mark.parametrize("method", ["exact", "nearest"])
@pytest.mark.parametrize("clocks", [{}, {"years": 1}, {"years": 1, "months": 12}])
@pytest.mark.parametrize("more", [{}, {"moves": {"claims": (0, 0)}}, {"ranges": {"claims": (None, 0)}}])
def test_the_shortest_wait_is_found(method, clocks, more):
    result = ew.Explainer(MODEL, DATA, constraints=limits(clocks, **more), method=method).explain(ROWS, True)
    expected = {}
    for label, row in ROWS.iterrows():
        states = pd.DataFrame([after(row, months, clocks) for months in range(130)])
        permitted = states.claims == (0 if "ranges" in more else row.claims if more else states.claims)
        if (works := MODEL.predict(states) & permitted).any():
            expected[label] = works.argmax(), states[works].iloc[0].tolist()
    found = zip(result.counterfactuals.iterrows(), result.details.get("wait", ()), strict=True)
    assert {label: (round(12 * wait), row.tolist()) for (label, row), wait in found} == expected
    assert expected and (result.summary["changed"] == 1).all()


@pytest.mark.parametrize("method", [name for name in ew.methods.names() if "clocks" in ew.methods.get(name).serves])
def test_every_method_that_serves_clocks_serves_windows(method):
    assert "windows" in ew.methods.get(method).serves


@pytest.mark.parametrize("method", ["codice", "growing-spheres", "wachter"])
def test_answers_are_waits(method):
    clocks = {"years": 1, "months": 12}
    result = ew.Explainer(MODEL, DATA, constraints=limits(clocks), method=method).explain(ROWS[:6], True)
    assert len(result.summary) >= 4
    for (label, answer), wait in zip(result.counterfactuals.iterrows(), result.details["wait"], strict=True):
        assert answer.to_dict() == after(ROWS.loc[label], round(12 * wait), clocks)


def test_no_law_forbids_a_plain_wait():
    data = DATA.assign(online=np.minimum(DATA.inquiries, DATA.claims))
    model, row = ew.Model(lambda rows: rows.inquiries == 0, output="label"), data[data.online > 0].head(1)
    assert "online <= inquiries" in set(ew.Explainer(model, data).laws()["law"])
    stated = ew.Constraints(windows={"inquiries": 0.5}, mutable=["inquiries"])
    result = ew.Explainer(model, data, constraints=stated).explain(row, True)
    assert result.summary["possible"].tolist() == [True]
    assert "wait" in result.describe() and "6 months" in result.describe()


def test_time_that_has_passed_counts_towards_a_wait():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"age": rng.integers(20, 70, 400), "months": rng.integers(0, 200, 400)})
    data["inquiries"] = rng.integers(0, 6, 400)
    stated = ew.Constraints(clocks={"age": 1, "months": 12}, windows={"inquiries": 1.5})
    model = ew.Model(lambda rows: (rows.age >= 30) & (rows.inquiries == 0), output="label")
    explainer = ew.Explainer(model, data, constraints=stated, method="nearest")

    def people(**columns):
        return pd.DataFrame(columns, index=["X", "Y", "Z"])

    result = explainer.explain(people(age=[28, 40, 40], months=[10, 10, 10], inquiries=[0, 3, 3]), True)
    assert result.details["wait"].tolist() == [2, 1.5, 1.5]
    # Z has a new inquiry by the second visit, and so starts again from there.
    for months, inquiries, left in ((15, [0, 2, 4], [19, 13, 18]), (19, [0, 2, 3], [15, 9, 14])):
        result = explainer.follow_up(result, people(age=[28, 40, 40], months=[months] * 3, inquiries=inquiries))
        assert result.status["follow_up"].tolist() == ["kept"] * 3
        assert (12 * result.details["wait"]).tolist() == pytest.approx(left)


def test_a_clock_that_lags_does_not_lengthen_the_wait():
    stated = ew.Constraints(clocks={"years": 1, "months": 12}, mutable=["months"])
    explainer = ew.Explainer(ew.Model(lambda rows: rows.months >= 30, output="label"), DATA, constraints=stated)
    row = DATA.head(1).assign(years=2, months=6)
    result = explainer.follow_up(explainer.explain(row, True), row.assign(months=19))
    assert result.status["follow_up"].tolist() == ["kept"]
    assert result.details["wait"].tolist() == pytest.approx([11 / 12])
