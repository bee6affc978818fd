"""`by_group` against the textbook's intervals and SciPy's tests, and the report's conclusion."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.cases import APPLICANTS, Page, case, html, loan_data, many, margin
from scipy import stats

import elsewise as ew
from elsewise.presentation import gaps
from elsewise.presentation.gaps import grouping

HALVES = np.repeat(["a", "b"], 150)


def with_outcomes(efforts):
    """A result with one row for each effort. A row whose effort is NaN has no answer."""
    result, found = many(300), ~np.isnan(efforts)
    status = pd.DataFrame({"status": np.where(found, "found", "not_found"), "reason": ""})
    summary = pd.DataFrame({"row": np.flatnonzero(found), "rank": 1, "distance": efforts[found], "changed": 1})
    return replace(result, status=status, summary=summary, rows=pd.DataFrame(index=status.index))


def conclusion(result, group):
    return gaps.conclusion(grouping(result, group))


def test_shares_and_efforts_have_the_textbook_intervals():
    result, z = many(300), stats.norm.ppf(0.975)
    table = result.by_group("region")
    assert table.index.name == "region"
    assert list(table) == [
        *("rows", "answered", "answered_low", "answered_high"),
        *("effort", "effort_low", "effort_high", "answered_p", "effort_p"),
    ]
    for region, rows in result.rows.reset_index(drop=True).groupby("region"):
        efforts = result.summary.loc[result.summary["row"].isin(rows.index), "distance"]
        needing = (margin(rows) < 0).sum()
        share = len(efforts) / needing
        half = z * np.sqrt(share * (1 - share) / needing + z**2 / (4 * needing**2))
        wilson = (share + z**2 / (2 * needing) + np.array([-half, half])) / (1 + z**2 / needing)
        expected = [len(rows), share, *wilson, efforts.mean(), *stats.ttest_1samp(efforts, 0).confidence_interval()]
        assert table.loc[region].tolist()[:7] == pytest.approx(expected)


@pytest.mark.parametrize(("sizes", "tests"), [((25, 95), 2), ((25, 45, 50), 6)])
def test_p_values_are_scipys_times_the_number_of_tests(sizes, tests):
    rng, group = np.random.default_rng(3), np.repeat(range(len(sizes)), sizes)
    efforts = rng.exponential(np.where(group == 0, 0.8, 1))
    efforts[rng.random(len(group)) < np.where(group == 0, 0.4, 0.15)] = np.nan
    line, found = with_outcomes(efforts).by_group(group).loc[0], ~np.isnan(efforts)
    assert line["answered_p"] == pytest.approx(tests * stats.fisher_exact(pd.crosstab(group == 0, found)).pvalue)

    def size_of_t(own, rest, axis):
        return np.abs(stats.ttest_ind(own, rest, equal_var=False, axis=axis).statistic)

    samples = efforts[found & (group == 0)], efforts[found & (group > 0)]
    shuffled = stats.permutation_test(samples, size_of_t, alternative="greater", random_state=0)
    assert 0.002 < shuffled.pvalue < 1 / tests
    assert line["effort_p"] == pytest.approx(tests * shuffled.pvalue, rel=0.35)


def test_large_groups_get_welchs_test():
    efforts, group = np.random.default_rng(0).exponential(size=5_000), np.arange(5_000) % 2
    efforts += 0.08 * group
    expected = stats.ttest_ind(efforts[::2], efforts[1::2], equal_var=False).pvalue
    assert with_outcomes(efforts).by_group(group)["effort_p"].tolist() == pytest.approx([2 * expected] * 2, rel=0.02)


def test_random_groups_seldom_show_a_gap_even_when_efforts_are_skewed():
    rng = np.random.default_rng(0)
    result = with_outcomes(np.where(rng.random(150) < 0.2, np.nan, rng.lognormal(0, 1.5, 150)))
    tables = [result.by_group(rng.random(150) < 0.12) for _ in range(100)]
    claims = sum((table[["answered_p", "effort_p"]] < 0.05).any(axis=None) for table in tables)
    assert claims <= stats.binom.ppf(0.95, 100, 0.05)


@pytest.mark.parametrize(
    ("efforts", "group", "expected"),
    [
        (np.repeat([1.0, 2.0], 150), HALVES, "By group, 'b' has it harder: the mean effort is 2.00, against 1.00 for"),
        (np.repeat([np.nan, 1], [75, 225]), HALVES, "'a' has it harder: 50% get an answer, against 100% of the rest."),
        (np.ones(300), HALVES, "By group, no gap between groups is larger than chance would explain."),
        (np.ones(300), ["a"] * 298 + ["b"] * 2, "There are too few rows to say whether one group has it harder."),
        (np.ones(300), [*HALVES[2:], "c", "c"], "For 'c', there are too few rows to say."),
        (np.repeat([np.nan, 1], [145, 155]), HALVES, "For 'a' and 'b', there are too few answers to compare effort."),
        (np.ones(300), ["a"] * 300, "are all in one group"),
    ],
)
def test_the_conclusion(efforts, group, expected):
    assert expected in conclusion(with_outcomes(efforts), group)


def test_two_people_are_too_few_to_say():
    result = replace(many(300), _origin=None)
    group = np.full(300, "many", object)
    group[result.summary["row"][:2]] = "two"
    line = result.by_group(group).loc["two"]
    assert (line["rows"], line["answered"]) == (2, 1)
    assert line.filter(regex="_low|_high|_p").isna().all()
    page = Page(html(result, group=group))
    assert page.line("two")[1:5] == ["2", "2 of 2", "too few to say", "too few to say"]
    assert "A gap describes this model and these rows. It proves no cause" in page.text


def test_rows_that_were_not_searched_count_against_no_group():
    result = with_outcomes(np.repeat([np.nan, 1], [90, 210]))
    status = result.status.assign(cause=np.repeat(["stopped", "model", ""], [45, 45, 210]))
    assert replace(result, status=status).by_group(HALVES)["answered"].tolist() == [1, 1]


def test_effort_is_of_each_rows_first_option_only():
    effort = case("loans").by_group(["all"] * 5).loc["all", "effort"]
    assert effort == pytest.approx(20 / loan_data()["income"].std(ddof=0), abs=0.003)


def test_values_keep_their_name_their_rows_and_their_blanks():
    sex = pd.Series(["f", "m", "x", None, "f"], APPLICANTS.index, name="sex")
    for given in (sex, sex[::-1], sex.reset_index(drop=True), sex.astype("category")):
        table = case("loans").by_group(given)
        assert table.index.name == "sex"
        assert table["answered"].fillna(-1).to_dict() == {"f": 1, "m": 1, "x": -1, "(blank)": 0}
    assert case("loans").by_group(np.array(["", None, "a", "a", "a"]))["rows"].to_dict() == {"a": 3, "(blank)": 2}


def test_many_numbers_are_cut_at_quartiles_and_many_categories_pooled():
    result, bands = many(300), ["1 to 75", "76 to 150", "151 to 225", "226 to 300"]
    assert result.by_group(np.arange(1, 301))["rows"].to_dict() == dict.fromkeys(bands, 75)
    assert result.by_group(result.status.index).loc["(240 smaller, pooled)", "rows"] == 240


@pytest.mark.parametrize(("name", "group"), [("numpy", 1), ("polars", "region"), ("no rows", "region")])
def test_any_kind_of_table_can_be_grouped(name, group):
    assert case(name).by_group(group)["rows"].sum() == len(case(name).status)


@pytest.mark.parametrize(
    ("group", "message"), [("regoin", "Did you mean 'region'"), ([1, 2], "5 rows"), (APPLICANTS, "one value per row")]
)
def test_a_bad_group_is_refused_and_the_old_file_stays(group, message, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ew.InputError, match=message):
        case("loans").to_html(path, group=group)
    assert path.read_text() == "old"
