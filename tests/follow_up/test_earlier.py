"""What a follow-up starts from, and how its people are matched."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import elsewise as ew
from elsewise.explaining.explainer import engine_of

TESTS = Path(__file__).parents[1]
DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (300, 4)), columns=["income", "rent", "debt", "fees"])
MODEL = ew.Model(lambda rows: np.asarray(rows)[:, 0] >= 900, output="label")
ASKED = DATA[DATA.income < 900].head(8).reset_index(drop=True)
NAMED = ASKED.set_axis(pd.Index(range(8), name="customer"))


@pytest.fixture(scope="module")
def explainer():
    return ew.Explainer(MODEL, DATA)


@pytest.mark.parametrize(
    ("asked", "today", "message"),
    [
        (NAMED, NAMED.rename({3: 77}), "nobody labelled 77"),
        (NAMED, NAMED.iloc[[1, 1]], "1 more than once"),
        (NAMED.iloc[[1, 1, 2]], NAMED.iloc[[1]], "several of the earlier rows"),
        (NAMED, NAMED.iloc[[5, 2]].reset_index(), "known by 'customer'"),
        (NAMED, NAMED.drop(columns="rent"), "'rent'"),
        (ASKED, ASKED.iloc[[5, 2]].reset_index(drop=True).eval("income = income + 9"), "values of the earlier row 5"),
        (ASKED, ASKED.iloc[::-1].to_numpy(), "values of the earlier row 7"),
        (ASKED, ASKED.head(3).to_numpy(), "has no index"),
        (ASKED, pl.from_pandas(ASKED.head(3)), "has no index"),
        (ASKED, ASKED.iloc[4].to_dict(), "has no index"),
    ],
)
def test_nobody_is_matched_to_anothers_advice(explainer, asked, today, message):
    with pytest.raises(ew.InputError, match=message):
        explainer.follow_up(explainer.explain(asked, True), today)


def test_changed_columns_are_refused(explainer):
    with pytest.raises(ew.InputError, match="lacks 'fees' and adds 'charges'"):
        ew.Explainer(MODEL, DATA.rename(columns={"fees": "charges"})).follow_up(explainer.explain(ASKED, True))


@pytest.mark.parametrize("kind", [pd.DataFrame, pd.DataFrame.to_numpy, pl.from_pandas])
def test_all_may_come_back_in_their_order_and_any_by_position(kind):
    explainer, today = ew.Explainer(MODEL, kind(DATA)), ASKED.assign(income=[950, *ASKED.income[1:] + 1])
    earlier = explainer.explain(kind(ASKED), True)
    assert explainer.follow_up(earlier, kind(today)).status["follow_up"].tolist() == ["met"] + ["kept"] * 7
    assert explainer.follow_up(earlier, today.iloc[[6, 0]]).status["follow_up"].to_dict() == {6: "kept", 0: "met"}
    assert explainer.follow_up(earlier, today.head(0)).status.empty


def test_a_job(explainer, tmp_path):
    job = ew.batch.explain(explainer, NAMED.rename("c{}".format), tmp_path / "job", id_column="customer", chunk_size=3)
    stricter = ew.Explainer(ew.Model(lambda rows: rows.income >= 950, output="label"), DATA)
    for earlier in (job, tmp_path / "job"):
        result = stricter.follow_up(earlier)
        assert result.status["follow_up"].to_dict() == {f"c{number}": "adjusted" for number in range(8)}
        assert result.first_rows.to_numpy().tolist() == ASKED.to_numpy().tolist()


@pytest.mark.parametrize("sample", ["stored/format-1/advice", "batch/format_2"])
def test_what_release_0_2_stored(sample):
    """In both, "a" was to wait 2 years from an age of 28 and 3 months in the job, and "c" had no answer."""
    stored = ew.load(TESTS / "stored/format-1/advice")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.integers(0, 5000 if name == "income" else 99, 200) for name in stored.rows})
    model = ew.Model(lambda rows: (rows.age >= 30).astype(int), output="label")
    explainer = ew.Explainer(model, data, constraints=ew.Constraints(clocks={"age": 1, "months": 12}))
    today = stored.rows.loc[["c", "a"]].fillna(0).assign(age=[35, 28], months=[0, 9])
    result = explainer.follow_up(TESTS / sample, today)
    assert result.status["follow_up"].tolist() == ["met", "kept"]
    assert result.details["wait"].tolist() == [1.5]
    assert result.first_rows.loc["a", ["age", "months"]].tolist() == [28, 3]


def test_a_job_of_release_0_1_opens_and_says_what_it_lacks():
    folder = TESTS / "batch/format_1"
    job = ew.batch.load(folder)
    data = job.read("counterfactuals").iloc[:, 3:]
    explainer = ew.Explainer(ew.Model(lambda rows: np.ones(len(rows), int), output="label", classes=[0, 1]), data)
    with pytest.raises(ew.InputError, match="Give `rows`"):
        explainer.follow_up(folder)
    assert set(
        explainer.follow_up(folder, data.set_axis(job.read("counterfactuals").iloc[:, 0])).status["follow_up"]
    ) == {"met"}


def test_a_stopped_follow_up_loses_nobodys_advice(explainer):
    stopped = engine_of(explainer).follow_up(explainer.explain(NAMED, True), time_limit=0)
    assert (set(stopped.status["cause"]), set(stopped.status["follow_up"])) == ({"stopped"}, {""})
    with pytest.raises(ew.InputError, match="Follow up the result that it started from"):
        explainer.follow_up(stopped)
