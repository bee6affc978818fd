import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from report.cases import (
    APPLICANTS,
    HOSTILE,
    NAMES,
    Page,
    Steps,
    case,
    html,
    loan_data,
    loan_explainer,
    many,
    margin,
    stored,
    two_classes,
)
from scipy.special import expit

import elsewise as ew


def figures(cell):
    return [float(part) for part in re.findall(r"\d+\.?\d*", cell)]


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_result_gives_a_whole_page_that_needs_no_other_file(name):
    result = case(name)
    source = html(result)
    page = Page(source)
    assert [tag for tag, _ in page.tags].count("article") == len(result.status)
    assert sum(attributes.get("class") == "ew-option" for _, attributes in page.tags) == len(result.summary)
    assert "not a causal promise" in page.text
    assert result.run["data"]["digest"] in page.text
    assert not re.search(r"\b(nan|NaN|None|inf)\b", page.text)
    assert not re.search(r"https?:|url\(|@import", source)
    pictures = [attributes for tag, attributes in page.tags if tag == "img"]
    assert len(pictures) == {"no answers": 0, "all met": 0, "no rows": 0, "stored": 0, "little data": 1}.get(name, 2)


@pytest.mark.parametrize("name", ["hostile", "change", "categories"])
@pytest.mark.filterwarnings("error")
def test_the_pictures_are_sound_svg_with_a_description(name):
    pictures = [attributes for tag, attributes in Page(case(name)._repr_html_()).tags if tag == "img"]
    assert len(pictures) == 2
    for picture in pictures:
        assert picture["alt"]
        assert ElementTree.fromstring(base64.b64decode(picture["src"].split(",")[1])).tag.endswith("svg")


def test_the_summary_agrees_with_the_evaluation():
    result = case("loans")
    page = Page(html(result))
    assert "Of 5 rows, 3 have an answer, 1 has none and 1 already meets the target." in page.text
    assert "Answered 75%" in page.text
    assert "Coherent 50%" in page.text
    summary = loan_explainer().evaluate(result, ["implausibility", "lof", "robustness"]).summary()
    assert f"Robust {summary.loc['robustness', 'mean']:.0%}" in page.text
    for name, metric in (("Distance to real rows", "implausibility"), ("Outlier factor", "lof")):
        shown = figures(" ".join(page.line(name)[1:]))
        assert shown == pytest.approx(summary.loc[metric].iloc[:6].to_numpy(float), abs=0.006)


def test_what_was_found_comes_before_the_diagnostics():
    page = Page(html(case("loans"), group="region"))
    order = ["What was found", "What would help most For each", "Does one group have it harder? There are too few"]
    order += ["How far the answers can be trusted", "Row by row A step", "Run record What"]
    places = [page.text.rindex(heading) for heading in order]
    assert places == sorted(places)
    assert "The most common advice is to raise income. It is part of an answer for 3 of 3 rows." in page.text


def test_the_features_table_counts_rows_and_names_the_category():
    model = ew.Model(lambda rows: two_classes(margin(rows) + 99 * (rows["region"] == "south")), output="proba")
    explainer = ew.Explainer(model, loan_data(), method=Steps(((0, 0, 1), (0, 0, -1), (20, 0, 0), (30, 5, 0))))
    result = stored(explainer.explain(APPLICANTS.loc[["ann", "eve"]], 1, n=3))
    assert (result.changes["feature"] == "income").sum() == 4
    assert Page(html(result)).line("income") == ["income", "2 (100%)", "", "up, typically by 20 (2)"]
    assert Page(html(result)).line("region") == ["region", "2 (100%)", "", "to 'south' (2)"]


@pytest.mark.parametrize(
    ("left_out", "wording"),
    [
        (
            {"missing": 49},
            "In all, 53 rows miss the target. This report covers the first 4, and leaves out the other 49.",
        ),
        ({"unasked": 7}, "This report covers the first 5 of 12 rows, and leaves out the other 7."),
        (
            {"missing": 49, "unasked": 900},
            "At least 53 rows miss the target. This report covers the first 4, and leaves",
        ),
        ({"blank": 2}, "It leaves out 2 rows with blanks"),
    ],
)
def test_the_summary_says_what_the_command_left_out(left_out, wording):
    result = case("stored")
    text = Page(html(replace(result, run=result.run | {"left_out": left_out}))).text
    assert wording in text
    assert "of the explained rows that miss the target: 3 of 4. Others were left out." in text


def test_a_row_shows_its_decision_options_effects_and_flags():
    text, before = Page(html(case("stored"))).text, expit((30 - 20 - 20.5) / 10)
    assert "Row ann 2 options The model says 'bad'. Any one of these options would give 'good':" in text
    assert f"own effect: +{expit(0.95) - before:.3f} The probability of 'good' goes from {before:.3f} to 0.721." in text
    assert f"Incoherent: alone points away from the target. own effect: −{before - expit(-1.55):.4f}" in text
    assert case("loans").status.loc["dee", "reason"] in text
    assert "Often changed incoherently: debt (3 of 3 changes)." in text


def test_one_incoherent_change_raises_no_alarm():
    assert "Often changed" not in html(stored(loan_explainer().explain(APPLICANTS[:1], "good", n=2)))


@pytest.mark.parametrize(
    ("name", "wording"),
    [
        ("probability", "The target is a probability of 'good' of at least 0.7."),
        ("other class", "The target is the other class."),
        ("range", "The prediction is 14.5. This would give a prediction of at least 30:"),
        ("change", "The target is a change in the prediction between −10% and −5%."),
        ("labels only", "The model says 'no'. This would give 'yes':"),
        ("numpy", "Raise column 0 from"),
        ("no rows", "No rows were asked about."),
        ("no answers", "The row misses it, and has no answer."),
    ],
)
def test_wording(name, wording):
    assert wording in Page(html(stored(case(name)))).text


def test_a_loaded_result_keeps_its_rows_and_says_what_it_leaves_out(tmp_path):
    case("loans").save(tmp_path / "saved")
    fresh, loaded = Page(html(case("loans"))).text, Page(html(ew.load(tmp_path / "saved"))).text
    assert loaded.split("Row by row")[-1] == fresh.split("Row by row")[-1]
    assert "It leaves out robustness" in loaded
    assert "It leaves out" not in fresh


def test_too_few_real_rows_leave_out_only_their_own_part():
    text = Page(html(case("little data"))).text
    assert "The scores beside real rows are left out. Too few" in text
    assert "Not measured" not in text


def test_a_model_refitted_since_the_run_gives_no_robustness():
    shift = [0]
    model = ew.Model(lambda rows: two_classes(margin(rows) - shift[0]), output="proba")
    result = ew.Explainer(model, loan_data(), method=Steps(((20, 0, 0),))).explain(APPLICANTS, 1)
    shift[0] = 15
    assert "Robustness is left out. The model no longer accepts" in Page(html(result)).text


def test_a_run_that_ended_early_says_so():
    assert "The run ended early" in html(loan_explainer().explain(APPLICANTS, "good", time_limit=0))
    assert "The run ended early" not in html(case("stored"))


def test_the_record_holds_constraints_and_whatever_else_was_added():
    rules = ew.Constraints(immutable=["region"], ranges={"income": (0, 99)})
    result = stored(loan_explainer().explain(APPLICANTS, "good", constraints=rules))
    text = Page(html(replace(result, run=result.run | {"model_file": {"name": "m.skops"}}))).text
    for line in ("Seed 0", "Constraints: immutable region", "income = (0, 99)", "Model file name = m.skops"):
        assert line in text


def test_users_text_stays_text():
    result = case("hostile")
    for source in (html(result, group=HOSTILE[2], title=HOSTILE[0]), result._repr_html_()):
        page = Page(source)
        assert all(f"Row {text}{place}" in page.text for place, text in enumerate(HOSTILE))
        assert set(HOSTILE) <= {line[0] for line in page.lines}
        assert not any(text in source for text in (HOSTILE[0], HOSTILE[4]))


def test_the_same_result_gives_the_same_file(tmp_path):
    for name in "ab":
        case("loans").to_html(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_large_batch_drops_no_row_and_states_its_sample():
    result = many(1_500)
    source = html(result)
    assert re.findall(r"<bdi>(ID-\d+)</bdi>", source) == list(result.status.index)
    assert f"a random 200 of the {len(result.summary):,} answers" in source
    assert len(source) < 1_000_000


def test_rows_past_the_limit_are_counted_and_said_to_be_unlisted(monkeypatch):
    monkeypatch.setattr("elsewise.presentation.report._MOST_ROWS", 2)
    text = Page(html(case("stored"))).text
    assert "lists the first 2 of 5 rows" in text
    assert "3 have an answer" in text
    assert ("Row bob" in text, "Row cy" in text) == (True, False)


def test_importance_is_a_share_of_all_answers():
    assert case("loans").importance().to_dict("index") == {
        "income": {"changed": 1.0, "incoherent": 0.0},
        "debt": {"changed": 0.5, "incoherent": 0.5},
    }
    assert list(case("no rows").importance()) == ["changed", "incoherent"]


def test_answers_that_take_no_noise_are_not_left_to_flatter_robustness():
    model = ew.Model(lambda rows: two_classes(margin(rows) + 99 * (rows["region"] == "south")), output="proba")
    explainer = ew.Explainer(model, loan_data(), method=Steps(((0, 0, 1), (0, 0, -1), (11, 0, 0))))
    result = explainer.explain(APPLICANTS[:1], 1, n=2)
    category, number = explainer.evaluate(result, ["robustness"]).scores["robustness"]
    assert category == 1 > number
    assert f"Robust {number:.0%} of tries still work" in Page(html(result)).text
