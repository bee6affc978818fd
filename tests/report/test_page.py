import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report.cases import (
    APPLICANTS,
    HOSTILE,
    LOANS,
    NAMES,
    Page,
    Steps,
    case,
    loan_data,
    loan_explainer,
    many,
    margin,
    two_classes,
)
from scipy import stats
from scipy.special import expit

import elsewise as ew


@pytest.fixture
def html(tmp_path, monkeypatch):
    """Laying out the two pictures is most of a small report's time, so only the tests of them do it."""
    monkeypatch.setattr("elsewise.report.quality.svg_address", lambda draw: "data:,")

    def written(result, **options):
        result.to_html(tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return written


def stored(result):
    """Without the model, a report is written in milliseconds."""
    return replace(result, _origin=None)


def figures(cell):
    return [float(part) for part in re.findall(r"\d+\.?\d*", cell)]


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_result_gives_a_whole_page_that_needs_no_other_file(name, html):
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


def test_the_summary_agrees_with_the_evaluation(html):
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


def test_a_row_shows_its_decision_options_effects_and_flags(html):
    page = Page(html(stored(case("loans"))))
    before = expit((30 - 20 - 20.5) / 10)
    assert f"Row ann 2 options The model says 'bad' (probability of 'good': {before:.3f})." in page.text
    assert "Option 2. Raise income from 30 to 60 and raise debt from 20 to 25." in page.text
    assert ["income", "30", "50", f"+{expit(0.95) - before:.3f}"] in page.lines
    against = f"−{before - expit(-1.55):.4f} Incoherent: alone points away from the target"
    assert ["debt", "20", "25", against] in page.lines
    assert case("loans").status.loc["dee", "reason"] in page.text
    assert "Often changed incoherently: debt (3 of 3 changes)." in page.text
    assert ["income", "", "100% (6)", "up", "0"] in page.lines


def test_one_incoherent_change_raises_no_alarm(html):
    assert "Often changed" not in html(stored(loan_explainer().explain(APPLICANTS[:1], "good", n=2)))


@pytest.mark.parametrize(
    ("name", "wording"),
    [
        ("probability", "The target is a probability of 'good' of at least 0.7."),
        ("other class", "The target is the other class."),
        ("range", "The model predicts 14.5. The target is a prediction of at least 30."),
        ("change", "The target is a change in the prediction between −10% and −5%."),
        ("labels only", "The model says 'no'. The target is 'yes'."),
        ("numpy", "Raise column 0 from"),
        ("wide", "make the 75 other changes in the table."),
        ("no rows", "No rows were asked about."),
        ("no answers", "The row misses it, and has no answer."),
    ],
)
def test_wording(name, wording, html):
    assert wording in Page(html(stored(case(name)))).text


def test_a_loaded_result_keeps_its_rows_and_says_what_it_leaves_out(html, tmp_path):
    case("loans").save(tmp_path / "saved")
    fresh, loaded = Page(html(case("loans"))).text, Page(html(ew.load(tmp_path / "saved"))).text
    assert loaded.split("Which features matter")[1] == fresh.split("Which features matter")[1]
    assert "It leaves out robustness" in loaded
    assert "It leaves out" not in fresh


def test_too_few_real_rows_leave_out_only_their_own_part(html):
    text = Page(html(case("little data"))).text
    assert "The scores beside real rows are left out. Too few" in text
    assert "Not measured" not in text


def test_a_model_refitted_since_the_run_gives_no_robustness(html):
    shift = [0]
    model = ew.Model(lambda rows: two_classes(margin(rows) - shift[0]), output="proba")
    result = ew.Explainer(model, loan_data(), method=Steps(((20, 0, 0),))).explain(APPLICANTS, 1)
    shift[0] = 15
    assert "Robustness is left out. The model no longer accepts" in Page(html(result)).text


def test_a_run_that_ended_early_says_so(html):
    assert "The run ended early" in html(loan_explainer().explain(APPLICANTS, "good", time_limit=0))
    assert "The run ended early" not in html(case("stored"))


def test_the_record_holds_constraints_and_whatever_else_was_added(html):
    rules = ew.Constraints(immutable=["region"], ranges={"income": (0, 99)})
    result = stored(loan_explainer().explain(APPLICANTS, "good", constraints=rules))
    text = Page(html(replace(result, run=result.run | {"model_file": {"name": "m.skops"}}))).text
    for line in ("Seed 0", "Constraints: immutable region", "income = (0, 99)", "Model file name = m.skops"):
        assert line in text


def test_users_text_stays_text(html):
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


def test_a_large_batch_drops_no_row_and_states_its_sample(html):
    result = many(1_500)
    source = html(result)
    assert re.findall(r"<bdi>(ID-\d+)</bdi>", source) == list(result.status.index)
    assert f"a random 200 of the {len(result.summary):,} answers" in source
    assert len(source) < 1_000_000


def test_rows_past_the_limit_are_counted_and_said_to_be_unlisted(html, monkeypatch):
    monkeypatch.setattr("elsewise.report.page._MOST_ROWS", 2)
    text = Page(html(case("stored"))).text
    assert "lists the first 2 of 5 rows" in text
    assert "3 have an answer" in text
    assert ("Row bob" in text, "Row cy" in text) == (True, False)


def test_groups_agree_with_the_textbook_intervals(html):
    result = stored(many(300))
    page, z = Page(html(result, group="region")), stats.norm.ppf(0.975)
    for region, rows in result.rows.reset_index(drop=True).groupby("region"):
        needing, found = (margin(rows) < 0).sum(), result.summary["row"].isin(rows.index).sum()
        share = found / needing
        half = z * np.sqrt(share * (1 - share) / needing + z**2 / (4 * needing**2))
        wilson = (share + z**2 / (2 * needing) + np.array([-half, half])) / (1 + z**2 / needing)
        efforts = result.summary.loc[result.summary["row"].isin(rows.index), "distance"]
        line = page.line(region)
        assert line[1:3] == [str(len(rows)), f"{found} of {needing}"]
        assert figures(line[3]) == pytest.approx(100 * np.array([share, *wilson]), abs=0.5)
        interval = stats.ttest_1samp(efforts, 0).confidence_interval()
        assert figures(line[4]) == pytest.approx([efforts.mean(), *interval], abs=0.001)


def test_effort_is_of_each_rows_first_option_only(html):
    line = Page(html(case("stored"), group=["all"] * 5)).line("all")
    assert figures(line[4])[0] == pytest.approx(20 / loan_data()["income"].std(ddof=0), abs=0.003)


def test_groups_from_values_keep_their_name_their_rows_and_their_blanks(html):
    sex = pd.Series(["f", "m", "x", None, "f"], APPLICANTS.index, name="sex")
    for given in (sex, sex[::-1], sex.reset_index(drop=True), sex.astype("category")):
        page = Page(html(case("stored"), group=given))
        assert "By sex" in page.text
        assert [page.line(name)[2] for name in ("f", "m", "x", "(blank)")] == ["2 of 2", "1 of 1", "0 of 0", "0 of 1"]
    page = Page(html(case("stored"), group=np.array(["", None, "a", "a", "a"])))
    assert "By group" in page.text
    assert page.line("(blank)")[1] == "2"


def test_many_numbers_are_cut_at_quartiles_and_many_categories_pooled(html):
    result = stored(many(300))
    page = Page(html(result, group=np.arange(1, 301)))
    assert [page.line(band)[1] for band in ("1 to 75", "76 to 150", "151 to 225", "226 to 300")] == ["75"] * 4
    assert Page(html(result, group=result.status.index)).line("(240 smaller")[1] == "240"


@pytest.mark.parametrize(("name", "group", "heading"), [("numpy", 1, "By column 1"), ("polars", "region", "By region")])
def test_any_kind_of_table_can_be_grouped(name, group, heading, html):
    assert heading in Page(html(stored(case(name)), group=group)).text


@pytest.mark.parametrize(
    ("group", "message"), [("regoin", "Did you mean 'region'"), ([1, 2], "5 rows"), (APPLICANTS, "one value per row")]
)
def test_a_bad_group_is_refused_and_the_old_file_stays(group, message, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ew.InputError, match=message):
        case("loans").to_html(path, group=group)
    assert path.read_text() == "old"


def test_the_notebook_view_is_bounded_and_keeps_its_styles_to_itself():
    source = many(1_500)._repr_html_()
    assert len(source) < 300_000
    assert "Showing 10 of 1,500 rows" in source
    assert not {"script", "html", "body"} & set(re.findall(r"<(\w+)", source))
    assert " id=" not in source
    css = re.sub(r"/\*.*?\*/|@media[^{]*\{", "", re.search("<style>(.*)</style>", source, re.DOTALL)[1])
    selectors = [part.strip() for rule in re.findall(r"([^{}]+)\{", css) for part in rule.split(",")]
    assert len(selectors) > 50
    assert all(selector.startswith(".ew-report") for selector in selectors)


def test_the_notebook_view_stays_bounded_when_rows_are_huge():
    result = stored(case("wide"))
    huge = replace(result, changes=pd.concat([result.changes] * 5))
    assert len(huge._repr_html_()) < 130_000


def test_importance_is_a_share_of_all_answers():
    assert case("loans").importance().to_dict("index") == {
        "income": {"changed": 1.0, "incoherent": 0.0},
        "debt": {"changed": 0.5, "incoherent": 0.5},
    }
    assert list(case("no rows").importance()) == ["changed", "incoherent"]


def test_a_stated_direction_is_not_blamed_on_the_model():
    rules = ew.Constraints(directions={"income": "down"})
    text = loan_explainer().explain(APPLICANTS[:1], "good", constraints=rules).describe()
    assert "raise income from 30 to 50 (which goes against the expected direction)" in text


def test_rounding_never_hides_which_side_of_the_target_a_row_is_on():
    data = loan_data().astype({"income": float})
    row = {"income": 20.5 + 10 * np.log(0.69996 / 0.30004), "debt": 0, "region": "north"}
    result = ew.Explainer(LOANS, data, method=Steps(((68, 0, 0),))).explain(row, ew.Probability("good", 0.7))
    assert "from 0.69996 to over 0.999." in result.describe()


def test_categories_with_spaces_are_quoted():
    data = pd.DataFrame({"term": ["1 to 4 years", "none"] * 20})
    model = ew.Model(lambda rows: two_classes((rows["term"] == "none") - 0.5), output="proba")
    result = ew.Explainer(model, data, method=Steps(((1,),))).explain(data[:1], 1)
    assert "change term from '1 to 4 years' to 'none'" in result.describe()


def test_what_follows_from_a_change_is_not_given_as_a_step(html):
    data = loan_data().eval("net = income - debt")
    rules = ew.Constraints(derived={"net": "income - debt"})
    explainer = ew.Explainer(LOANS, data, method=Steps(((20, 0, 0, 20),)), constraints=rules)
    result = explainer.explain(APPLICANTS[:1].eval("net = income - debt"), "good")
    assert "raise income from 30 to 50; as a result, net goes from 10 to 30." in result.describe()
    causal = replace(case("stored"), details=case("stored").details.assign(effects=[{}, {"debt": 25}] * 3))
    assert "Raise income from 30 to 60; as a result, debt goes from 20 to 25." in html(causal)


def test_answers_that_take_no_noise_are_not_left_to_flatter_robustness(html):
    model = ew.Model(lambda rows: two_classes(margin(rows) + 99 * (rows["region"] == "south")), output="proba")
    explainer = ew.Explainer(model, loan_data(), method=Steps(((0, 0, 1), (0, 0, -1), (11, 0, 0))))
    result = explainer.explain(APPLICANTS[:1], 1, n=2)
    category, number = explainer.evaluate(result, ["robustness"]).scores["robustness"]
    assert category == 1 > number
    assert f"for the others, robustness is {number:.0%}." in Page(html(result)).text
