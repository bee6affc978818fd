"""`moves`, `steps`, `special_codes`, `clocks` and `old.name`."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import elsewise as ew

LEVELS = ["none", "BSc", "MSc", "PhD"]
ROW = {"income": 2000, "loan": 7300, "rate": 0.7, "degree": "none", "late": 4, "age": 30, "months": 5}
CODES = {"late": [-7, -8, 2]}
CLOCKS = {"age": 1, "months": 12}


@cache
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.integers(1000, 6000, 400),
            "loan": rng.integers(1000, 20000, 400),
            "rate": rng.integers(0, 50, 400) / 10,
            "degree": pd.Categorical(rng.choice(LEVELS, 400), LEVELS, ordered=True),
            "late": rng.choice([-8, -7, *range(30)], 400),
            "age": rng.integers(20, 70, 400),
            "months": rng.integers(0, 200, 400).astype(float),
        }
    )


def constraints(free, **stated):
    return ew.Constraints(immutable=people().columns.difference(free), **{"special_codes": CODES} | stated)


def explained(name, target, row=ROW, free=None, method="nearest", **stated):
    """The result for a model that gives the column `name`."""

    def model(rows):
        return (rows[name].cat.codes if name == "degree" else rows[name]).to_numpy(float)

    explainer = ew.Explainer(model, people(), method=method, constraints=constraints(free or [name], **stated))
    return explainer.explain(row, ew.Range(*target))


def answer(name, target, **settings):
    found = explained(name, target, **settings).counterfactuals[name].tolist()
    return found[0] if found else None


@pytest.mark.parametrize(
    ("name", "move", "last", "past"),
    [
        ("income", (0, 500), (2500, None), (2501, None)),
        ("income", (None, "10%"), (2200, None), (2201, None)),
        ("income", (0, (150, "10%")), (2150, None), (2151, None)),
        ("loan", ("-20 %", 0), (None, 5840), (None, 5839)),
        ("rate", (0, 0.1), (0.8, None), (0.81, None)),
        ("degree", (0, 2), (2, None), (3, None)),
    ],
)
def test_a_move_reaches_its_end_and_no_further(name, move, last, past):
    end = "MSc" if name == "degree" else last[0] or last[1]
    assert answer(name, last, moves={name: move}) == end
    assert answer(name, past, moves={name: move}) is None


def test_a_move_that_leaves_out_zero_must_be_made():
    found = explained("loan", (8000, None), free=["loan", "income"], moves={"income": (100, 500)}).counterfactuals
    assert found[["income", "loan"]].to_numpy().tolist() == [[2100, 8000]]


def test_a_move_bounds_a_derived_column():
    data = people()[["income", "loan"]].assign(left=lambda rows: rows["loan"] - rows["income"])
    stated = ew.Constraints(derived={"left": "loan - income"}, moves={"left": (-5, 5)})
    explainer = ew.Explainer(lambda rows: rows["loan"] * 1.0, data, constraints=stated)
    found = explainer.explain(ROW | {"left": 5300}, ew.Range(8000, None)).counterfactuals
    assert found["loan"].item() >= 8000
    assert abs(found["loan"] - found["income"] - 5300).item() <= 5


@pytest.mark.parametrize(("name", "step", "least", "expected"), [("loan", 500, 7301, 7500), ("rate", 0.25, 0.71, 0.75)])
def test_a_changed_value_is_a_multiple_of_its_step(name, step, least, expected):
    assert answer(name, (least, None), steps={name: step}) == expected


def test_a_value_off_its_step_may_stay():
    found = explained("income", (2100, None), free=["income", "loan"], steps={"loan": 500}).counterfactuals
    assert found["loan"].tolist() == [7300]


def test_a_special_code_stays_and_no_value_becomes_one():
    assert answer("late", (None, 2.5)) == 1
    assert answer("late", (None, -1), ranges={"late": (-8, 5)}) == -1
    assert answer("late", (-8.5, -6.5), ranges={"late": (-9, 5)}) is None
    assert answer("late", (0, None), row=ROW | {"late": -7}) is None


def test_a_special_code_is_in_no_range_rule_or_scale():
    stated = {"ranges": {"late": (0, 5)}, "rules": ["late >= 0", lambda rows: rows["late"] >= 0]}
    found = explained("income", (2100, None), ROW | {"late": -7}, ["income", "late"], **stated).counterfactuals
    assert found[["income", "late"]].to_numpy().tolist() == [[2100, -7]]
    amounts = people()["late"][~people()["late"].isin(CODES["late"])]
    assert explained("late", (6, None)).summary["distance"].item() == pytest.approx(2 / amounts.std())
    assert answer("late", (None, -1)) is None


def test_a_category_can_be_a_special_code():
    assert answer("degree", (1, 2), special_codes=CODES | {"degree": ["BSc"]}) == "MSc"
    assert answer("degree", (0.5, 1.5), special_codes=CODES | {"degree": ["BSc"]}) is None


@pytest.mark.parametrize(
    ("codes", "amounts"),
    [([-9, -8, -7], range(40)), ([-1], range(0, 900, 3)), ([96, 98], range(12)), ([999], range(80))],
)
def test_likely_special_codes_are_assumed_and_named(codes, amounts):
    data = pd.DataFrame({"late": [*amounts, *amounts, *codes * 20]})
    with pytest.warns(UserWarning, match="Read as holding special codes") as caught:
        ew.Explainer(lambda rows: rows["late"] * 1.0, data)
    assert f"'late' ({', '.join(map(str, codes))})" in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "stated"),
    [
        (range(-2, 9), {}),
        (range(-1, 9), {}),
        (range(18, 100), {}),
        (range(-30, 30, 10), {}),
        ([-7, *range(9)], {"x": []}),
    ],
)
def test_plain_amounts_are_not_warned_of(values, stated):
    data = pd.DataFrame({"x": [*values] * 9})
    explainer = ew.Explainer(lambda rows: rows["x"] * 1.0, data, constraints=ew.Constraints(special_codes=stated))
    assert explainer.explain(data[-1:], ew.Range(None, min(values))).counterfactuals["x"].tolist() == [min(values)]


@pytest.mark.parametrize(
    ("name", "least", "months", "expected"),
    [
        ("months", 13, 5, [30, 13]),
        ("months", 17, 5, [31, 17]),
        ("age", 32, 5, [32, 29]),
        ("age", 32, np.nan, [32, np.nan]),
    ],
)
def test_waiting_raises_every_clock_and_is_one_change(name, least, months, expected):
    result = explained(name, (least, None), ROW | {"months": months}, list(CLOCKS), clocks=CLOCKS, max_changes=1)
    np.testing.assert_array_equal(result.counterfactuals[list(CLOCKS)].to_numpy()[0], expected)
    assert result.summary["changed"].tolist() == [1]


def test_a_limit_on_one_clock_binds_the_wait():
    settings = {"free": list(CLOCKS), "clocks": CLOCKS}
    assert answer("months", (28, None), ranges={"age": (None, 31)}, **settings) == 28
    assert answer("months", (29, None), ranges={"age": (None, 31)}, **settings) is None
    assert answer("months", (6, None), ranges={"age": (33, None)}, **settings) == 41
    assert answer("months", (None, 4), **settings) is None


def test_a_degree_takes_a_wait():
    stated = {"clocks": CLOCKS, "follows": {"age": "degree"}}
    found = explained("degree", (0.5, 1.5), free=["degree", *CLOCKS], **stated).counterfactuals
    assert found[["degree", "age", "months"]].to_numpy().tolist() == [["BSc", 31, 17]]


def test_old_values_in_rules_and_derived_columns():
    rows = pd.DataFrame([ROW, ROW | {"income": 2100}])
    result = explained("income", (2250, None), rows, rules=["income <= 1.1 * old.`income`"])
    assert result.status["status"].tolist() == ["not_found", "found"]
    assert answer("degree", (1, None), rules=["degree <= old.degree"]) is None
    stated = {"derived": {"loan": "old.loan - 2 * (income - old.income)"}}
    assert explained("income", (2100, None), free=["income", "loan"], **stated).counterfactuals["loan"].item() == 7100


def test_a_column_may_be_called_old():
    data = pd.DataFrame({"old": np.arange(50)})
    explainer = ew.Explainer(
        lambda rows: rows["old"] * 1.0, data, constraints=ew.Constraints(rules=["old<=old.old+1.e0"])
    )
    assert explainer.explain(data[3:5], ew.Range(5, None)).status["status"].tolist() == ["not_found", "found"]


STATED = {
    "moves": {"income": (0, "10%"), "degree": (None, 1)},
    "steps": {"loan": 500},
    "special_codes": CODES,
    "clocks": CLOCKS,
    "rules": ["rate <= old.rate + 1"],
}


def test_the_violations_metric_counts_each():
    changes = {
        "": {"income": 2200, "loan": 500, "degree": "BSc", "age": 31, "months": 28, "rate": 1.5},
        "moves: income": {"income": 2201},
        "moves: degree": {"degree": "MSc"},
        "steps: loan": {"loan": 7400},
        "special_codes: late": {"late": -7},
        "clocks: age": {"months": 17},
        "clocks: months": {"age": 31},
        "rules: rate <= old.rate + 1": {"rate": 1.8},
    }
    answers = pd.DataFrame([ROW | change for change in changes.values()])
    evaluation = ew.evaluate(
        lambda rows: rows["loan"] * 1.0,
        people(),
        pd.DataFrame([ROW] * len(changes)),
        answers,
        ew.Range(0, None),
        metrics=["violations"],
        constraints=ew.Constraints(**STATED),
    )
    assert evaluation.scores["violations"].tolist() == [0] + [1] * 7
    assert evaluation.answers["broken"].tolist() == list(changes)


def test_files_hold_each(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(STATED))
    assert ew.Constraints.from_file(tmp_path / "a.json") == ew.Constraints(**STATED)
    (tmp_path / "a.toml").write_text('moves = {a = ["-20%", inf]}\nsteps.a = 0.5\nspecial_codes.a = -7\nclocks.b = 12')
    expected = {
        "moves": {"a": ("-20%", np.inf)},
        "steps": {"a": 0.5},
        "special_codes": {"a": [-7]},
        "clocks": {"b": 12},
    }
    assert ew.Constraints.from_file(tmp_path / "a.toml") == ew.Constraints(**expected)


@pytest.mark.parametrize(
    ("field", "name", "entry"),
    [
        *(
            ("moves", "income", entry)
            for entry in [5, (1, 2, 3), (5, 1), ("9%", "1%"), (0, "ten"), (0, np.nan), (0, True)]
        ),
        ("moves", "degree", (0, "10%")),
        ("moves", "degree", (0, 1.5)),
        *(("steps", "loan", entry) for entry in [0, -5, "500", np.inf, 0.5, 1e99]),
        ("steps", "degree", 1),
        *(("special_codes", "late", entry) for entry in [["none"], [np.nan], [0.5], [[1]]]),
        ("special_codes", "degree", ["Dr"]),
        *(("clocks", "age", entry) for entry in [0, -1, "1", None]),
        ("clocks", "degree", 1),
        *((field, "loan", [0, 10**400]) for field in ("moves", "special_codes", "ranges", "allowed")),
        *((field, "loan", 10**400) for field in ("steps", "clocks", "weights")),
        ("allowed", "degree", ["Dr"]),
        ("allowed", "loan", ["much"]),
        ("ranges", "degree", (0, 1)),
        *(
            (field, "wage", entry)
            for field, entry in [("moves", (0, 1)), ("steps", 1), ("special_codes", 1), ("clocks", 1)]
        ),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.filterwarnings("ignore:.*may hold special codes")
def test_bad_entries_name_their_field_and_column(field, name, entry):
    with pytest.raises(ew.InputError, match=rf"`{field}`.*'{name}'") as caught:
        ew.Explainer(lambda rows: rows["loan"] * 1.0, people(), constraints=ew.Constraints(**{field: {name: entry}}))
    assert caught.value.column == name
