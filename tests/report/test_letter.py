"""The page for one person."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.cases import APPLICANTS, HOSTILE, LOANS, NAMES, Page, Steps, case, html, loan_data, loan_explainer

import elsewise as ew


def test_it_holds_the_decision_the_options_what_was_fixed_and_the_caveat():
    limits = ew.Constraints(immutable=["region"], increase=["income"])
    result = loan_explainer().explain(APPLICANTS, "good", n=2, constraints=limits)
    text = Page(html(result, row=1, title="Your application", group="region")).text
    assert "Your application Row bob The model says 'bad'. Any one of these options would give 'good':" in text
    assert "Option 1 Raise income from 40 to at least 60." in text
    assert "Could not change: region. Could only rise: income." in text
    assert "It is not a promise." in text


@pytest.mark.parametrize("row", range(len(APPLICANTS)))
def test_it_is_the_same_file_whoever_else_was_asked_about(row):
    alone = loan_explainer().explain(APPLICANTS.iloc[[row]], "good", n=2)
    among_others = replace(case("loans"), run=case("loans").run | {"files": {"data": "all.csv"}})
    assert html(among_others, row=row, group="region") == html(alone, row=0)
    assert among_others.describe(row=row) == alone.describe()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "no rows"])
def test_every_kind_of_result_gives_one_with_no_script(name):
    page = Page(html(case(name), row=0))
    tags = [tag for tag, _ in page.tags]
    assert tags.count("article") == 1
    assert not {"script", "img", "a", "link"} & set(tags)


def test_users_text_stays_text():
    source = html(case("hostile"), row=4, title="</title>" + HOSTILE[0])
    assert f"</title>{HOSTILE[0]} Row {HOSTILE[4]}4" in Page(source).text
    assert not any(text in source for text in (HOSTILE[0], HOSTILE[4]))


def test_blanks_and_codes_are_said_to_stay():
    data = loan_data().assign(late=np.resize([-7, 0, 1, 2], 200), bonus=np.resize([np.nan, 5, 9], 200))
    explainer = ew.Explainer(
        LOANS,
        data,
        method=Steps(((20, 0, 0, 0, 0),)),
        constraints=ew.Constraints(special_codes={"late": [-7]}),
        glossary=ew.Glossary(values={"late": {-7: "never borrowed"}}),
    )
    result = explainer.explain(APPLICANTS[:1].assign(late=-7, bonus=np.nan), "good")
    assert "Left as recorded: late (never borrowed) and bonus (blank)." in Page(html(result, row=0)).text


def test_a_row_is_named_by_what_its_label_is():
    result = loan_explainer().explain(APPLICANTS.set_axis(pd.RangeIndex(12, 17, name="line")), "good")
    result = replace(result, run=result.run | {"lines_of": "loans.csv"}, _origin=None)
    assert "Line 12 The model" in Page(html(result, row=0)).text
    assert "Each row is named by its line in loans.csv, as a spreadsheet numbers them" in Page(html(result)).text
    assert result.summary["row"][0] == 0
