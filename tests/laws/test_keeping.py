"""Candidates are checked against the laws that their rows keep, and are repaired towards them."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from laws.planted import KINDS, Learnt, shuffled, table

DATA = table(*KINDS)


@cache
def learnt():
    return Learnt(DATA)


def row(**values):
    return DATA[:1].assign(**values)


def test_a_row_is_bound_only_by_the_laws_that_it_keeps():
    odd = row(start=200, end=100, role="wife", status="married")
    assert learnt().broken(odd, odd.assign(end=90)) == [[]]
    assert learnt().broken(odd, odd.assign(status="single")) == [["role != 'wife' or status == 'married'"]]


def test_a_row_that_breaks_a_law_may_not_break_it_in_a_new_way():
    odd = row(role="wife", status="single")
    assert learnt().holds(odd, odd.assign(coin="h", noise=1e5))
    assert not learnt().holds(odd, odd.assign(status="divorced"))


def test_every_broken_law_is_named():
    own = row(start=100, end=200, age=70, work="retired")
    assert learnt().broken(own, own.assign(start=300, age=30)) == [["start <= end", "work != 'retired' or age >= 60"]]


def test_a_blank_a_special_code_or_an_unknown_level_breaks_nothing():
    own = row(start=100, end=np.nan, role="aunt", status="married", city="Oslo")
    assert learnt().holds(own, own.assign(start=364, status="single", country="DE"))
    own = row(start=-9, end=-9)
    assert Learnt(DATA, special_codes={"end": [-9]}).holds(own, own.assign(start=5))


def test_repair_leaves_no_law_broken_and_keeps_the_change():
    rows, others = DATA[:450], shuffled(DATA)[:450]
    chosen = np.random.default_rng(0).integers(DATA.shape[1], size=450)[:, None] == np.arange(DATA.shape[1])
    candidates = rows.mask(chosen, others)
    lawful, mended = learnt().holds(rows, candidates), learnt().repaired(rows, candidates)
    for kind, (_, obeys) in KINDS.items():
        assert not obeys(candidates).all(), kind
        assert obeys(mended).all(), kind
    assert (mended == candidates)[lawful].all(axis=None)
    assert (mended == candidates).to_numpy()[chosen].mean() > 0.95


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({}, [250, 250]),
        ({"immutable": ["end"]}, [200, 200]),
        ({"max_changes": 1}, [200, 200]),
        ({"ranges": {"end": (0, 220)}}, [200, 200]),
        ({"moves": {"end": (0, 10)}}, [200, 200]),
        ({"steps": {"end": 30}}, [250, 270]),
    ],
)
def test_repair_makes_the_least_move_that_the_constraints_permit(stated, expected):
    data = table("ordering")
    own = data[:1].assign(start=100, end=200)
    mended = Learnt(data, **stated).repaired(own, own.assign(start=250))
    assert mended[["start", "end"]].iloc[0].tolist() == expected


def test_repair_follows_a_chain_of_laws():
    data = pd.DataFrame(np.sort(np.random.default_rng(0).integers(0, 100, (1500, 3))), columns=list("abc"))
    own, chain = data[:1].assign(a=10, b=20, c=30), Learnt(data)
    assert sorted(chain.texts) == ["a <= b", "b <= c"]
    assert chain.repaired(own, own.assign(a=50)).iloc[0].tolist() == [50, 50, 50]


def test_a_candidate_with_no_repair_is_left_as_it_is():
    data = table("ordering")
    own = data[:1].assign(start=100, end=200)
    stuck = Learnt(data, immutable=["end"], ranges={"start": (250, 300)})
    pd.testing.assert_frame_equal(stuck.repaired(own, own.assign(start=250)), own.assign(start=250))


def test_laws_survive_a_trip_to_a_worker():
    again, candidates = pickle.loads(pickle.dumps(learnt())), shuffled(DATA)
    assert again.broken(DATA[:50], candidates[:50]) == learnt().broken(DATA[:50], candidates[:50])


def test_a_stated_formula_replaces_the_sum_that_it_rounds():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"ldl": rng.integers(50, 200, 800), "fat": 5 * rng.integers(10, 60, 800)})
    data["total"] = data["ldl"] + data["fat"] // 5
    own = data[:1].assign(ldl=100, fat=100, total=120)
    assert not Learnt(data).holds(own, own.assign(fat=101))
    assert Learnt(data, derived={"total": "ldl + fat / 5"}).holds(own, own.assign(fat=101))
