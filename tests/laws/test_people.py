"""A person's rows count once, and no law quotes a person."""

import re

import numpy as np
import pandas as pd
import pytest
from laws.planted import KINDS, Learnt, table

from elsewise.constraints.laws.observations import Observations

PEOPLE, VISITS = 120, 10
DRIFTS = {
    "nothing": lambda rng, who, visit: {},
    "a visit and an ID": lambda rng, who, visit: {"visit": visit, "patient": 7000 + who},
    "two measures": lambda rng, who, visit: {
        "weight": (rng.normal(80, 12, PEOPLE)[who] + rng.normal(0, 1, len(who))).round(1),
        "pain": rng.integers(0, 6, PEOPLE)[who] + rng.integers(0, 3, len(who)),
    },
}


def visits(drift, seed=0):
    rng = np.random.default_rng(seed)
    ward, doctor = rng.choice(list("abcdefg"), (2, PEOPLE))
    people = pd.DataFrame({"ward": ward, "doctor": doctor, "height": rng.integers(140, 205, PEOPLE)})
    who, visit = np.divmod(np.arange(PEOPLE * VISITS), VISITS)
    return people.iloc[who].reset_index(drop=True).assign(**DRIFTS[drift](rng, who, visit))


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("seed", range(3))
def test_repeated_people_give_no_laws_in_any_order(drift, seed):
    data = visits(drift, seed)
    assert Learnt(data).texts == Learnt(data.sample(frac=1, random_state=seed)).texts == []


def test_people_with_common_traits_are_told_by_the_order_of_their_rows():
    data = visits("a visit and an ID").drop(columns=["height", "patient"])
    assert Learnt(data).texts == Learnt(data.sort_values("visit", kind="stable")).texts == []


def test_a_true_law_survives_among_repeated_people():
    data = table("ordering")[:300]
    assert Learnt(data.loc[data.index.repeat(8)]).texts == ["start <= end"]


@pytest.mark.parametrize("kind", KINDS)
def test_rows_that_merely_coincide_all_count(kind):
    data = table(kind).drop(columns=["noise", "coin"])
    for rows in (data, data.sort_values(list(data))):
        learnt = Learnt(rows)
        assert learnt.texts == Learnt(table(kind)).texts
        assert len(Observations(learnt.schema, learnt.codes).values[0]) == len(data)


def test_a_bound_is_round_and_is_what_binds():
    rng = np.random.default_rng(0)
    small = rng.random(2000) < 0.5
    rent = np.where(small, rng.uniform(300, 777, 2000), rng.uniform(913, 2500, 2000)).round(2)
    data = pd.DataFrame({"flat": np.where(small, "studio", "house"), "rent": rent})
    learnt = Learnt(data)
    bounds = {float(re.split("[<>]= ", law.text)[1]) for law in learnt.laws.laws}
    assert bounds
    assert all(bound % 10 == 0 for bound in bounds)
    studios = pd.DataFrame({"flat": "studio", "rent": np.arange(700.0, 900.0)})
    assert (learnt.holds(studios.assign(rent=500.0), studios) == learnt.keep_rules(learnt.texts, studios)).all()


@pytest.mark.parametrize(("kind", "rare"), [("dependency", ["Hamlet", "XX"]), ("exclusion", ["lodger", "Hamlet"])])
def test_no_law_names_a_rare_category(kind, rare):
    data = table(kind)
    data.iloc[:3, :2] = rare
    laws = Learnt(data).laws.laws
    assert laws
    assert not any("Hamlet" in f"{law.text} {law.evidence!r}" for law in laws)
