"""A formula that no permitted change passes makes a row `impossible`, and nothing else in a policy does."""

import pandas as pd
import pytest

import elsewise as ew

DATA = pd.DataFrame({"misses": [0, 2, 6, 7] * 25, "wage": [*range(10, 60)] * 2, "plan": ["a", "b", "c", "d", "e"] * 20})
DATA = DATA.assign(sex=["female", "male"] * 50, twice=2 * DATA["misses"], share=DATA["wage"] / 100)
ROW = DATA.iloc[[2]]  # 6 misses, a wage of 12, plan c, female
FIXED = {"immutable": ["misses"]}


def status(formula, stated, method="codice", rows=ROW):
    policy = ew.Policy({"easy": "wage >= 0", "record": formula})
    explainer = ew.Explainer(policy, DATA, constraints=ew.Constraints(**stated), method=method)
    return explainer.explain(rows).status.iloc[-1]


@pytest.mark.parametrize(
    ("formula", "stated"),
    [
        ("misses <= 3", FIXED),
        ("misses <= 3", {"mutable": ["wage"]}),
        ("misses <= 3", {"increase": ["misses"]}),
        ("misses <= 3", {"moves": {"misses": (-2, 0)}}),
        ("misses <= 3", {"allowed": {"misses": [4, 7]}}),
        ("misses <= 3", {"immutable": ["misses", "wage", "plan", "twice", "share"]}),  # sex is only assumed fixed
        ("wage >= 20 and misses <= 3", FIXED),
        ("misses <= 3 or wage > 40", FIXED | {"ranges": {"wage": (None, 40)}}),
        ("twice <= 6", FIXED | {"derived": {"twice": "2 * misses"}}),
        ("plan == 'a'", {"immutable": ["plan"]}),
        ("plan == 'a'", {"allowed": {"plan": ["b", "d"]}}),
    ],
    ids=str,
)
def test_a_knock_out_under_stated_limits_is_impossible(formula, stated):
    line = status(formula, stated, rows=DATA.iloc[[0, 2]])
    assert line["cause"] == "impossible"
    assert "did not state" not in line["reason"]


@pytest.mark.parametrize("method", ["codice", "growing-spheres"])
def test_the_reason_names_the_part(method):
    assert "no permitted change meets the requirement on 'record'" in status("misses <= 3", FIXED, method)["reason"]


@pytest.mark.parametrize(
    ("formula", "stated"),
    [
        ("misses <= 3 or wage > 500", FIXED),
        ("misses * wage < 0", FIXED),
        ("(wage - 500) ** 2 < misses", FIXED),
        ("1 / (wage - 500) > misses", FIXED),
        ("misses < 0", {}),
        ("0.2 < misses < 0.8", {}),
        ("sex == 'male'", {}),
        ("misses <= 3 or (plan != 'a' and plan != 'b' and plan != 'c' and plan != 'd' and plan != 'e')", FIXED),
        ("twice < 0", {"derived": {"twice": "2 * misses"}}),
    ],
    ids=str,
)
def test_a_value_that_the_data_lacks_or_an_assumed_limit_leaves_it_open(formula, stated):
    assert status(formula, stated)["cause"] in ("data_limits", "search")


def test_a_failed_search_is_no_proof_where_only_the_last_permitted_value_passes():
    class Idle(ew.methods.Method):
        def propose(self, problem, n):
            return ew.methods.Proposals([], [])

    assert status("misses <= 3", {"moves": {"misses": (-3, 0)}}, Idle())["cause"] == "search"
    assert status("misses <= 3", {"moves": {"misses": (-2, 0)}}, Idle())["cause"] == "impossible"
