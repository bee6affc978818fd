"""The sentences, for models whose answers and intervals are known in closed form."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from report.cases import APPLICANTS, LOANS, Page, Steps, case, html, loan_data, loan_explainer, stored, two_classes

import elsewise as ew
from elsewise.constraints.laws import law
from elsewise.presentation.drawing import _change_name
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import duration

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"income": RNG.integers(3400, 4601, 300), "debt": RNG.integers(0, 61, 300)})
ROW = {"income": 3583, "debt": 30}


def explained(accepts, step, data=DATA, row=ROW, **limits):
    model = ew.Model(lambda rows: np.where(accepts(rows), "yes", "no"), output="label")
    explainer = ew.Explainer(model, data, method=Steps((step,)), constraints=ew.Constraints(**limits))
    return stored(explainer.explain(row, "yes"))


def advice(result):
    return result.describe().removeprefix("Row 0: the model says 'no'. For 'yes', ")


def with_details(run=None, **details):
    result = case("stored")
    return replace(result, details=result.details.assign(**details), run=result.run | (run or {}))


@pytest.mark.parametrize(
    ("condition", "step", "expected"),
    [
        ("income >= 4200", (617, 0), "raise income from 3,583 to at least 4,200."),
        ("debt <= 12", (0, -18), "lower debt from 30 to at most 12."),
        ("40 <= debt <= 45", (0, 10), "raise debt from 30 to between 40 and 45."),
        ("10 <= debt <= 12", (0, -18), "lower debt from 30 to between 10 and 12."),
        ("debt == 12", (0, -18), "lower debt from 30 to 12."),
        ("debt <= 0", (0, -30), "lower debt from 30 to 0."),
    ],
)
def test_a_step_says_how_far_it_may_go(condition, step, expected):
    assert advice(explained(lambda rows: rows.eval(condition), step)) == expected


def test_a_step_has_one_threshold_and_none_is_optional():
    result = explained(lambda rows: rows["debt"] <= 12, (417, -20))
    assert result.changes["needed"].tolist() == [False, True]
    for text in (result.describe(), Page(html(result)).text, Page(html(result, row=0)).text):
        assert "debt from 30 to " in text and not re.search(r"(?i)optional|margin|just enough", text)


def test_a_range_that_is_not_proved_is_not_told():
    result = explained(lambda rows: rows["income"] >= 4200, (617, 0))
    sampled = replace(result, summary=result.summary.assign(ranges_proved=False))
    assert advice(sampled) == "raise income from 3,583 to 4,200."
    note = "we checked that figure only"
    assert note in Page(html(sampled, row=0)).text and note not in Page(html(result, row=0)).text


def test_a_value_that_has_no_range_keeps_all_its_digits():
    words, model = ew.Glossary(units={"income": "{:.0f} k"}), ew.Model(lambda rows: rows["income"] == 42.03, "label")
    explainer = ew.Explainer(model, DATA / 100, method=Steps(((6.2, 0),)), glossary=words)
    assert "from 36 k to 42.03 k." in explainer.explain({"income": 35.83, "debt": 0}, True).describe()


def test_a_unit_never_rounds_a_step_short_of_what_works():
    data, model = DATA / 100, ew.Model(lambda rows: rows["income"] >= 42.03, output="label")
    words = ew.Glossary(units={"income": "{:.0f} k"})
    result = ew.Explainer(model, data, method=Steps(((6.2, 0),)), glossary=words).explain(
        {"income": 35.83, "debt": 0}, True
    )
    assert "from 36 k to at least 43 k." in result.describe()


def test_a_wait_is_one_step():
    data = pd.DataFrame({"age": RNG.integers(20, 60, 300), "months_at_job": RNG.integers(0, 100, 300)})
    clocks, row = {"age": 1, "months_at_job": 12}, {"age": 30, "months_at_job": 4}
    short = explained(lambda rows: rows["months_at_job"] >= 12, (0, 8), data, row, clocks=clocks)
    assert advice(short) == "wait at least 8 months. As a result, months_at_job goes from 4 to 12."
    long = explained(lambda rows: rows["months_at_job"].between(18, 22), (1, 14), data, row, clocks=clocks)
    assert advice(long).startswith(
        "wait at least 1 year and 2 months, but no longer than 1 year and 6 months. As a result, age"
    )
    bars = ew.plot.changes(long, ax=Figure().subplots()).get_yticklabels()
    assert [bar.get_text() for bar in bars] == ["wait 1 year and 2 months", "All together"]


@pytest.mark.parametrize(
    ("days", "longest", "text"),
    [
        (365, 0, "1 year"),
        (365 * 8 / 12, 0, "8 months"),
        (10, 0, "10 days"),
        (186, 0, "186 days"),
        (186, 200, "27 weeks"),
        (186, 999, "7 months"),
        (29, 999, "29 days"),
        (0.25, 0, "6 hours"),
    ],
)
def test_a_wait_is_told_in_the_largest_unit_that_works(days, longest, text):
    assert duration(days / 365, longest / 365) == text


@pytest.mark.parametrize(("first", "last"), [(40, 40), (40, 44), (59, 61), (100, 135), (100, 300), (365, 366)])
def test_every_reading_of_a_wait_works(first, last):
    data = pd.DataFrame({"days": np.arange(400)})
    text = advice(
        explained(lambda rows: rows["days"].between(first, last), (first,), data, {"days": 0}, clocks={"days": 365})
    )
    times = re.findall(r"(\d+) (day|week|month|year)", text.partition(".")[0])
    assert times
    for count, unit in times:
        for start in pd.date_range("2001-01-01", periods=12, freq="MS"):
            assert first <= (start + pd.DateOffset(**{f"{unit}s": int(count)}) - start).days <= last, text


@pytest.mark.parametrize("rate", [52, 365])
@pytest.mark.parametrize(("months", "text"), [(3, "92 days"), (6, "183 days"), (9, "274 days"), (12, "1 year")])
def test_months_are_not_told_as_weeks_that_fall_short(months, text, rate):
    assert duration(months / 12, clock_rates=[12, rate]) == text


def test_weeks_are_not_told_as_months():
    data, clocks = pd.DataFrame({"weeks": np.arange(60)}), {"weeks": 52}
    result = explained(lambda rows: rows["weeks"].between(13, 15), (13,), data, {"weeks": 0}, clocks=clocks)
    assert advice(result).startswith("wait at least 13 weeks, but no longer than 15 weeks.")
    (clock,) = result.changes.itertuples()
    assert _change_name(Phrasing(result.run), clock, 13 / 52, False) == "wait 13 weeks"


def test_an_answer_that_breaks_a_law_is_flagged():
    data = pd.DataFrame(np.sort(RNG.integers(0, 365, (500, 2))), columns=["start", "end"])
    result = explained(lambda rows: rows["start"] >= 200, (100, 0), data, {"start": 100, "end": 150})
    assert "This may not be possible: in real cases, 'start' never exceeds 'end'." in result.describe()
    assert "in real cases, start never exceeds end." in Page(html(result, row=0)).text
    assert "1 of 1 answer may not be possible" in Page(html(result)).text


def test_a_change_that_a_law_forces_says_so_and_is_not_blamed_on_the_model():
    data = pd.DataFrame(np.sort(RNG.integers(0, 365, (500, 2))), columns=["start", "end"])
    model = ew.Model(lambda rows: two_classes((rows["start"] - rows["end"] / 10 - 179.5) / 50), output="proba")
    rows = pd.DataFrame({"start": [100] * 3, "end": 150})
    result = stored(ew.Explainer(model, data, method=Steps(((100, 50),))).explain(rows, 1))
    assert result.changes["coherent"].tolist() == [True, False] * 3
    for text in (result.describe(), Page(html(result)).text):
        assert re.search("To keep the values consistent, also:? [rR]aise end from 150 to ", text)
        assert not re.search("points away|hints at a fault", text)


def test_many_changes_are_listed():
    data = pd.DataFrame(RNG.integers(0, 50, (300, 4)), columns=list("abcd"))
    result = explained(lambda rows: (rows >= 9).all(axis=1), (9, 9, 9, 9), data, data[:1] * 0)
    assert [line[:22] for line in result.describe().splitlines()[1:]] == [
        f"  - Raise {name} from 0 to " for name in "abcd"
    ]


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ((law.ORDERED, ["net pay", "gross"], []), "net pay never exceeds gross pay"),
        ((law.AT_LEAST, ["role", "gross"], ["W", 1500.0]), "where role is 'wife', gross pay is at least $1,500"),
        ((law.ONE_OF, ["role", 7], ["W", "gross", "it's"]), "where role is 'wife', column 7 is 'gross' or 'it's'"),
        ((law.NONE_OF, ["gross", "role"], [-1.0, "W", "H"]), "where gross pay is -$1, role is never 'wife' or 'H'"),
        ((law.DETERMINES, ["role", 7], [2]), "each value of role goes with one value of column 7"),
        ((law.SUM, ["gross", "net pay", 7], []), "gross pay, net pay and column 7 are tied to each other by a sum"),
        (None, "net pay <= gross pay"),  # as an earlier release stored it
    ],
)
def test_a_law_is_put_in_words(claim, words):
    glossary = ew.Glossary(names={"gross": "gross pay"}, units={"gross": "${:,.0f}"}, values={"role": {"W": "wife"}})
    run = {"glossary": glossary._as_json(), "data": {"columns": ["gross", "net pay", "role", 7]}}
    formula = "`net pay` <= gross"
    result = with_details(run | {"broken_laws": claim and {formula: claim}}, broken_laws=[[formula]] * 6)
    assert f"in real cases, {words}." in replace(result, summary=result.summary.assign(possible=False)).describe(row=0)


def test_words_follow_the_cut_off():
    row = {"income": 43, "debt": 20, "region": "north"}
    result = stored(loan_explainer().explain(row, ew.Probability("good", 0.7)))
    assert result.outcomes["decision"].tolist() == ["good"]
    assert "at present they do not meet our criteria" in Page(html(result, row=0)).text
    for text in (result.describe(), Page(html(result)).text):
        assert "he probability of 'good' is 0.562, below the cut-off of 0.7." in text
        assert "model says 'good'" not in text


def test_rounding_never_hides_which_side_of_the_target_a_row_is_on():
    data = loan_data().astype({"income": float})
    row = {"income": 20.5 + 10 * np.log(0.69996 / 0.30004), "debt": 0, "region": "north"}
    result = ew.Explainer(LOANS, data, method=Steps(((68, 0, 0),))).explain(row, ew.Probability("good", 0.7))
    assert "from 0.69996 to over 0.999." in result.describe()


@pytest.mark.parametrize(
    ("cause", "sentence", "finding"),
    [
        ("impossible", "no permitted way to reach 'good'.", "it is proved that no change within the stated limits"),
        ("data_limits", "reach 'good' within the values that the data holds.", "though one beyond them might"),
        ("search", "No way to reach 'good' was found, though one may exist.", "the search found none"),
        ("stopped", "The search for a way to reach 'good' was not finished.", "the run ended before"),
        ("model", "the model gives no result.", "the model fails on the row itself"),
    ],
)
def test_each_cause_has_its_own_words(cause, sentence, finding):
    result = case("stored")
    result = replace(result, status=result.status.assign(cause=["", "", "", cause, ""]))
    assert sentence in result.describe(row=3)
    assert finding in Page(html(result)).text


def test_survival_is_given_in_words():
    result = with_details(survival=[0.92, 1, 0.9, 0.9, 0.9, 0.9])
    assert "after the model is retrained is about 92%.\n" in result.describe(row=0)
    assert result.describe(row=0).endswith("is about 99% or more.")
    assert "Will the answers last? The chance that an answer still works" in Page(html(result)).text
    assert "Durable 92%" in Page(html(result)).text
    listed = with_details({"settings": {"refit": ["<Model>"] * 12}}, survival=0.9)
    assert "about 90%, a rough guide from only 12 given models." in listed.describe(row=0)
    assert "they cannot establish a high rate" in Page(html(listed)).text


@pytest.mark.parametrize(("share", "is_low"), [(0.41, True), (0.96, False)])
def test_survival_that_the_command_measured_is_reported(share, is_low):
    text = Page(html(with_details({"survival": {"share": share, "answers": 4}}))).text
    assert f"after the model is retrained is about {share:.0%}." in text
    assert "It is measured on 4 of the 6 answers." in text
    assert ("--survive 0.9" in text) == is_low


def test_only_what_was_proved_is_called_proved():
    result = with_details(proof=["optimal", "optimal", *["bounded"] * 4], lower_bound=0.5)
    first, second = result.describe(row=0).splitlines()[1:]
    assert first.endswith("smallest permitted change that works, within the range and spacing of the data's values.")
    assert "that leaves out a part of each earlier option, within" in second
    size = result.summary["distance"][2]
    assert f"works: its size is {size:.3f}, and none can be below 0.5, within" in result.describe(1)
    assert "It is not proved to be" in result.describe(1)
    assert "For 1 of 3 answered rows, the first option is proved" in Page(html(result)).text
    weighted = replace(result, run=result.run | {"constraints": {"weights": {"income": 0.5}}})
    assert "below 0.5" not in weighted.describe(1)


def test_shared_actions_lead_the_report():
    rows = pd.DataFrame({"income": [4000, 4100, 4100, 2200], "debt": 30})
    model = ew.Model(lambda rows: rows["income"] >= 4200, output="label")
    words = ew.Glossary(units={"income": "${:,.0f}"})
    shared = ew.Explainer(model, DATA, method=Steps(), glossary=words).shared_actions(rows, True, k=2)
    page = Page(html(stored(shared.result)))
    assert "The most common advice is to raise income." in page.text
    assert "action for 3 of the 4 rows that miss the target. Together, 2 actions serve 4 (100%)." in page.text
    some = replace(stored(shared.result), run=shared.result.run | {"left_out": {"missing": 9}})
    assert "3 of the 4 explained rows that miss the target" in Page(html(some)).text
    add = shared.actions["add"][0]
    assert 200 <= add < 250
    assert page.line(f"Raise income by ${add:.0f}.")[1] == "3 (75%)"
    assert float(page.line("Raise")[3]) == pytest.approx(add / DATA["income"].std(), rel=0.01)


def test_a_stated_direction_is_not_blamed_on_the_model():
    rules = ew.Constraints(directions={"income": "down"})
    text = loan_explainer().explain(APPLICANTS[:1], "good", constraints=rules).describe()
    assert "raise income from 30 to at least 50 (which goes against the expected direction)" in text


def test_categories_with_spaces_are_quoted():
    data = pd.DataFrame({"term": ["1 to 4 years", "none"] * 20})
    model = ew.Model(lambda rows: two_classes((rows["term"] == "none") - 0.5), output="proba")
    result = ew.Explainer(model, data, method=Steps(((1,),))).explain(data[:1], 1)
    assert "change term from '1 to 4 years' to 'none'" in result.describe()


def test_what_follows_from_a_change_is_not_given_as_a_step():
    data, row = DATA.eval("net = income - debt"), ROW | {"net": 3553}
    result = explained(lambda rows: rows["net"] >= 4170, (617, 0, 617), data, row, derived={"net": "income - debt"})
    assert advice(result) == "raise income from 3,583 to at least 4,200. As a result, net goes from 3,553 to 4,170."
    causal = with_details(effects=[{}, {"debt": 25}] * 3)
    assert "at least 60. As a result, debt goes from 20 to 25 (which alone" in causal.describe(row=0)


@pytest.mark.parametrize("row", [-1, 5, "ann", True, 1.0])
def test_row_is_a_position(row):
    with pytest.raises(ew.InputError, match="position among the 5 asked rows"):
        case("loans").describe(row=row)


@pytest.mark.parametrize("kind", ["pandas", "numpy", "polars"])
def test_a_result_of_the_first_release_is_described_plotted_and_reported(kind):
    result = ew.load(Path(__file__).parents[1] / "stored" / "format-1" / kind)
    change = result.changes.iloc[0]
    for text in (
        result.describe(row=0),
        Page(html(result, row=0)).text,
        Page(html(result, group=result.status.index)).text,
    ):
        assert f"from {float(change['old']):g} to {float(change['new']):g}." in text
    for plot in (ew.plot.changes, ew.plot.importance, ew.plot.tradeoff):
        assert plot(result, ax=Figure().subplots()).has_data()
