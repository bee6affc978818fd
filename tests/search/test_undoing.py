"""Nothing is asked that buys nothing, and no amount is borrowed from one person."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import elsewise as ew

RNG = np.random.default_rng(5)
BAND = RNG.integers(0, 4, 1200)
STAFF = pd.DataFrame(
    {
        "band": np.array(list("wxyz"))[BAND],
        "leave": 20 + 3 * BAND,
        "pay": (2000 + 1500 * BAND + RNG.normal(0, 250, 1200)).round(),
        "hours": RNG.integers(10, 45, 1200),
    }
)
WELL_PAID = ew.Model(lambda rows: rows["pay"] >= 5000, "label")


@dataclass(frozen=True)
class Given(ew.methods.Method):
    codes: tuple = ()

    def propose(self, problem, n):
        return ew.methods.Proposals(np.array([0]), np.array([self.codes], float))


def undoable_sets(accepts, row, answer):
    changed = [name for name in row.index if row[name] != answer[name]]
    sets = [list(names) for size in range(1, len(changed)) for names in combinations(changed, size)]
    tried = pd.DataFrame([{**answer, **row[names]} for names in sets])
    return [names for names, works in zip(sets, accepts(tried), strict=True) if works] if sets else []


@pytest.mark.parametrize("method", [ew.methods.Codice(laws=False), "nearest", ew.methods.Pareto(laws=False)])
def test_no_set_of_changes_can_be_undone(method):
    data = pd.DataFrame((RNG.normal(size=(600, 1)) + RNG.normal(0, 0.25, (600, 5))).round(2), columns=list("abcde"))

    def accepts(rows):  # b and c may rise, but only together
        return (rows["a"] > 1) & ((rows["b"] - rows["c"]).abs() < 0.6)

    rows = data[data["a"] < 0][:15]
    answers = ew.Explainer(ew.Model(accepts, "label"), data, method=method).explain(rows, True, n=2).counterfactuals
    assert answers.index.nunique() == len(rows)
    assert not any(undoable_sets(accepts, rows.loc[label], answer) for label, answer in answers.iterrows())


def test_among_many_changes_those_that_laws_tie_are_undone_together():
    levels = RNG.integers(0, 3, 900)
    free = pd.DataFrame(RNG.integers(0, 50, (900, 7))).add_prefix("x")
    data = free.assign(rank=levels, stars=2 * levels, rooms=3 * levels)
    model = ew.Model(lambda rows: (rows[list(free)] >= 30).all(axis=1), "label")
    result = ew.Explainer(model, data, method=Given((30,) * 7 + (2, 4, 6))).explain(dict.fromkeys(data, 0), True)
    assert result.changes["needed"].tolist() == [True] * 7 + [False] * 3
    assert "consistent" not in result.describe()


def test_tied_changes_are_needed_only_where_a_law_asks_for_them():
    def needed(model, answer):
        result = ew.Explainer(model, STAFF, method=Given(answer)).explain(row, True)
        return result.changes["needed"].tolist(), "consistent" in result.describe()

    row = {"band": "x", "leave": 23, "pay": 3700, "hours": 20}
    assert needed(WELL_PAID, (2, 26, 5000, 20)) == ([True, True, True], True)
    long_hours = ew.Model(lambda rows: rows["hours"] >= 40, "label")
    assert needed(long_hours, (2, 26, 5000, 40)) == ([False, False, False, True], False)


@pytest.mark.parametrize("laws", [True, False])
def test_an_answer_that_stays_off_the_data_stops_at_the_boundary(laws):
    data = STAFF.assign(pay=np.where(BAND, RNG.lognormal(9.6, 0.4, 1200).round(), STAFF["pay"]))[["band", "pay"]]
    stated, method = ew.Constraints(immutable=["band"]), ew.methods.Codice(laws=laws)
    result = ew.Explainer(WELL_PAID, data, method=method, constraints=stated).explain(data[BAND == 0][:12], True)
    off = ~result.summary["on_data"].to_numpy()
    assert off.any()
    assert (result.counterfactuals["pay"][off] == 5000).all()


def test_a_neighbours_amounts_are_not_copied():
    data = pd.DataFrame(RNG.lognormal(8, 0.5, (300, 2)).round(2), columns=["rent", "savings"])
    model = ew.Model(lambda rows: rows["rent"].between(4000, 4600) & rows["savings"].between(3000, 3600), "label")
    answers = ew.Explainer(model, data, method=ew.methods.Codice(polish=False)).explain(data[:30], True, n=2).changes
    assert len(answers) > 30
    assert not np.isin(answers["new_number"], data).any()


def test_only_the_named_laws_are_kept():
    days = pd.DataFrame(np.sort(RNG.integers(0, 99, (800, 2, 2))).reshape(800, 4), columns=list("abcd"))
    model, row = ew.Model(lambda rows: (rows["a"] >= 60) & (rows["c"] >= 60), "label"), dict.fromkeys(days, 30)
    listed = ew.Explainer(model, days).laws()["law"]
    assert sorted(listed) == ["a <= b", "c <= d"]
    for laws, followers in ((listed, ["b", "d"]), (["c <= d"], ["d"]), ([], [])):
        explainer = ew.Explainer(model, days, method=ew.methods.Codice(laws=laws))
        result = explainer.explain(row, True)
        assert result.changes["feature"].tolist() == sorted(["a", "c", *followers])
        assert result.summary["possible"].all()
        assert result.run["settings"]["laws"] == list(laws)
        assert sorted(explainer.laws()["law"]) == sorted(laws)
    with pytest.raises(ew.InputError, match=r"no law of this data.*'c <= d'"):
        ew.Explainer(model, days, method=ew.methods.Pareto(laws=["c<=d"]))
    for laws in ("a <= b", [1], None):
        with pytest.raises(ew.InputError, match="list of texts"):
            ew.methods.Codice(laws=laws)
