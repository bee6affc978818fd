"""Planted laws are found, in dirty data too, and chance gives none."""

import numpy as np
import pandas as pd
import pytest
from laws.planted import KINDS, SIZE, Learnt, shuffled, table
from sklearn.datasets import load_breast_cancer

from elsewise.constraints.laws import learning, observations
from elsewise.presentation.laws import law_table


@pytest.mark.parametrize("dirty", [0, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_law_is_found_and_nothing_else(kind, dirty):
    data, obeys = table(kind), KINDS[kind][1]
    candidates = shuffled(data)
    learnt = Learnt(pd.concat([data, candidates[~obeys(candidates)][:dirty]], ignore_index=True))
    assert obeys(candidates).mean() < 0.95
    assert (learnt.holds(data, candidates) != obeys(candidates)).mean() <= (0.002 if kind == "units" else 0)
    assert learnt.holds(data, table(kind, seed=1)).mean() > 0.99
    assert not any("noise" in text or "coin" in text for text in learnt.texts)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ordering", "start <= end"),
        ("exclusion", "role != 'wife' or status == 'married'"),
        ("bound", "work != 'retired' or age >= 60"),
        ("sum", "rent + food == total"),
        ("dummies", "red + green + blue == 1"),
    ],
)
def test_a_law_is_listed_once_in_its_plainest_form(kind, text):
    assert Learnt(table(kind)).texts == [text]


def test_the_evidence_counts_the_exceptions():
    data = table("ordering")
    data.loc[:1, ["start", "end"]] = [300, 10]
    by_chance = (data.start.to_numpy()[:, None] > data.end.to_numpy()).mean() * SIZE
    assert law_table(Learnt(data).laws)["evidence"].item() == (
        f"'start' never exceeds 'end'. 2 of 1,500 rows break this, where about {by_chance:.0f} would by chance."
    )


def test_all_kinds_are_found_together_and_beside_blanks():
    data = table(*KINDS)
    learnt = Learnt(data.mask(np.random.default_rng(0).random(data.shape) < 0.05))
    for kind, (make, obeys) in KINDS.items():
        names = list(make(np.random.default_rng(0)))
        candidates = data.assign(**shuffled(data[names]))
        assert (learnt.holds(data, candidates) != obeys(candidates)).mean() < 0.01, kind


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spelling", ["{}", "net {}", "old", "not", "2{}", "it's `{}`"])
def test_rules_accept_the_text_and_read_it_as_the_law(kind, spelling):
    data = table(kind)
    data = data.rename(columns={data.columns[0]: spelling.format(data.columns[0])})
    learnt, candidates = Learnt(data), shuffled(data)
    assert learnt.texts
    if "`" not in spelling:  # no formula can name such a column
        assert (learnt.keep_rules(learnt.texts, candidates) == learnt.holds(data, candidates)).all()


@pytest.mark.parametrize(
    "respell",
    [
        lambda role: role.replace({"wife": 'it\'s a "wife"\\'}),
        lambda role: role == "wife",
        lambda role: role.map({"wife": 0.5, "child": -2, "lodger": 7}).astype("category"),
        lambda role: role.map({"wife": "01", "child": "02", "lodger": "03"}),
        lambda role: role.map({"wife": 1, "child": "two", "lodger": 3}),
    ],
)
def test_rules_accept_any_spelling_of_a_level(respell):
    data = table("exclusion")
    data["role"] = respell(data["role"])
    learnt, candidates = Learnt(data), shuffled(data)
    kept = learnt.holds(data, candidates)
    assert not kept.all()
    assert (learnt.keep_rules(learnt.texts, candidates) == kept).all()


def test_a_tendency_is_no_law():
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, SIZE)
    tall = np.where(height + rng.normal(0, 15, SIZE) > 170, "yes", "no")
    data = pd.DataFrame({"height": height.round(), "span": (height + rng.normal(4, 4, SIZE)).round(), "tall": tall})
    assert Learnt(data).texts == []


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_columns_give_no_law(seed):
    assert Learnt(shuffled(table(*KINDS), seed)[: 30 * (seed + 1) ** 2]).texts == []


@pytest.mark.parametrize("name", ["adult", "compas", "german"])
def test_real_columns_give_laws_until_they_are_shuffled(shared_table, name):
    data = shared_table(name).iloc[:8000, :-1]
    known, new = data.iloc[: len(data) * 3 // 4], data.iloc[len(data) * 3 // 4 :]
    learnt = Learnt(known)
    assert learnt.texts
    assert learnt.holds(known[: len(new)], new).mean() > 0.99
    assert learnt.keep_rules(learnt.texts, known).mean() > 0.99
    assert Learnt(shuffled(data)).texts == []


def test_no_mean_exceeds_its_worst_value():
    texts = Learnt(load_breast_cancer(as_frame=True).data).texts
    assert {f"`mean {name}` <= `worst {name}`" for name in ("radius", "area", "texture", "concavity")} <= set(texts)


def test_special_codes_are_no_amounts():
    data = table("ordering")
    data.loc[::4, "end"] = -9
    assert Learnt(data, special_codes={"end": []}).texts == []
    assert Learnt(data, special_codes={"end": [-9]}).texts == ["start <= end"]


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": [1.5], "b": ["x"]}),
        pd.DataFrame({"a": np.arange(50.0) / 7}),
        pd.DataFrame({"a": [1] * 50, "b": [1] * 50, "c": np.nan, "d": [None] * 50}),
        pd.DataFrame({"a": pd.date_range("2020", periods=50), "b": pd.date_range("2021", periods=50)}),
        pd.DataFrame({"a": [1.0, np.nan] * 100, "b": [np.nan, 2.0] * 100}),
        pd.DataFrame(np.random.default_rng(0).normal(size=(30, 200))),
    ],
    ids=["one row", "one column", "constant and blank", "dates", "never both", "more columns than rows"],
)
def test_data_that_can_show_no_law_gives_none(data):
    learnt = Learnt(data)
    assert law_table(learnt.laws).columns.tolist() == ["law", "evidence"]
    assert learnt.texts == []
    assert learnt.holds(data, data[::-1]).all()


def test_laws_are_found_among_a_thousand_columns():
    rng = np.random.default_rng(1)
    clutter = np.hstack([rng.normal(size=(SIZE, 600)).round(2), rng.integers(0, 4, (SIZE, 393))])
    data = pd.concat([pd.DataFrame(clutter).add_prefix("x"), table("ordering", "sum")], axis=1)
    assert sorted(Learnt(data).texts) == ["rent + food == total", "start <= end"]


def test_the_work_is_bounded_where_every_pair_has_a_law(monkeypatch):
    monkeypatch.setattr(learning, "MOST_PAIRS", 10)
    level = np.random.default_rng(0).integers(3, size=SIZE)
    learnt = Learnt(pd.DataFrame({f"copy{i}": np.array(list("abc"))[(level + i) % 3] for i in range(30)}))
    assert len({frozenset((law.clauses[0].given, *law.clauses[0].columns)) for law in learnt.laws.laws}) == 10


def test_a_long_table_is_sampled(monkeypatch):
    monkeypatch.setattr(observations, "MOST_CELLS", 10_000)
    data = pd.concat([table("ordering", seed=seed) for seed in range(4)])
    assert "None of 2,500 rows breaks this" in law_table(Learnt(data).laws)["evidence"].item()
