"""The letter to one person."""

import re
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from report.cases import APPLICANTS, HOSTILE, LOANS, NAMES, Page, Steps, case, html, loan_data, loan_explainer

import elsewise as ew
from elsewise.presentation.letter import LetterWriter

SENDER = {"recipient": "Ms <Lee>", "sender": "The loans team", "contact": "the help desk"}


def refusals(**words):
    """Ann's income is enough to change it. Nothing that Dee may change is."""
    limits = ew.Constraints(immutable=["debt"], moves={"income": (0, 30)})
    explainer = ew.Explainer(LOANS, loan_data(), constraints=limits, glossary=ew.Glossary(**words) if words else None)
    result = explainer.explain(APPLICANTS.loc[["ann", "dee", "cy"]], "good", reasons=4)
    return replace(result, run=result.run | {"time": "2031-03-09T23:30:00-05:00"}, _origin=None)


def through(template, tmp_path, row=0, **options):
    (tmp_path / "own.html").write_text(template, encoding="utf-8")
    return html(refusals(), row=row, template=tmp_path / "own.html", **options)


def test_it_holds_the_decision_the_options_what_was_fixed_and_the_caveat():
    limits = ew.Constraints(immutable=["region"], increase=["income"])
    result = loan_explainer().explain(APPLICANTS, "good", n=2, constraints=limits)
    text = Page(html(result, row=1, title="Your application", group="region")).text
    assert "Your application Reference: bob We have assessed" in text
    assert "Any one of these options would be enough, if you take all of its steps: Option 1" in text
    assert "Option 1 Raise income from 40 to at least 60." in text
    assert "We treated region as fixed. We took it that income cannot go down." in text
    assert "It is not a promise" in text


@pytest.mark.parametrize("row", range(len(APPLICANTS)))
def test_it_is_the_same_file_whoever_else_was_asked_about(row):
    alone = loan_explainer().explain(APPLICANTS.iloc[[row]], "good", n=2)
    among_others = replace(case("loans"), run=case("loans").run | {"files": {"data": "all.csv"}})
    assert html(among_others, row=row, group="region") == html(alone, row=0)
    assert among_others.describe(row=row) == alone.describe()


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("no rows", "other class")])
def test_every_kind_of_result_gives_one_with_no_script(name):
    page = Page(html(case(name), row=0))
    tags = [tag for tag, _ in page.tags]
    assert not re.search(
        r"(?i)model|probab|class \w|'\w+'" + "|_" * (name != "hostile"), page.text.replace("'run'", "")
    )
    assert not {"script", "img", "a", "link"} & set(tags)


def test_users_text_stays_text():
    source = html(case("hostile"), row=4, title="</title>" + HOSTILE[0])
    assert f"</title>{HOSTILE[0]} Reference: {HOSTILE[4]}4" in Page(source).text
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
    assert "as they are recorded: late (never borrowed) and bonus (blank)." in Page(html(result, row=0)).text


def test_a_row_is_named_by_what_its_label_is():
    result = loan_explainer().explain(APPLICANTS.set_axis(pd.RangeIndex(12, 17, name="line")), "good")
    result = replace(result, run=result.run | {"lines_of": "loans.csv"}, _origin=None)
    assert "Line 12 We have" in Page(html(result, row=0)).text
    assert "Each row is named by its line in loans.csv, as a spreadsheet numbers them" in Page(html(result)).text
    assert result.summary["row"][0] == 0


def test_someone_with_no_way_forward_gets_their_reasons_and_one_sentence():
    result = refusals(reasons={"debt": "You owe too much."}, outcomes={"good": "approved"})
    assert Page(html(result, row=1, fields=SENDER)).text == (
        "Our decision (Reference: dee) The loans team 9 March 2031 Our decision Reference: dee Dear Ms <Lee>, "
        "We have assessed the details that we hold for you, and the result is: not approved. "
        "Why These are the main reasons, with the most important first: Income: 0. You owe too much. "
        "We looked for a change that we could suggest to you, and did not find one that would be enough. "
        "If any of your details are wrong, or you would like a person to review the decision, please contact the help "
        "desk. Yours sincerely, The loans team"
    )


def test_the_report_counts_reasons_and_those_that_cannot_be_changed():
    result = refusals()
    fixed = result.reasons.query("changeable == 'no'")
    page = Page(html(result))
    assert page.line("income")[1:] == ["2 (100%)", "", "2", "0"]
    assert f"For {fixed['row'].nunique()} of 2 rows, a principal reason is something that they cannot" in page.text
    assert "Durable not measured" in page.text and "Robust not measured" in page.text


def test_names_and_bands_read_as_words_without_a_glossary():
    data = pd.DataFrame({"SavingsBand": ["< 100", ">= 100"] * 20, "has_job": [True, True, False, False] * 10})
    model = ew.Model(lambda rows: rows["SavingsBand"].eq(">= 100") & rows["has_job"], output="label")
    text = Page(html(ew.Explainer(model, data).explain(data[2:3], True), row=0)).text
    assert "Change savings band from “under 100” to “at least 100”. Change has job from “no” to “yes”." in text


def test_a_template_receives_the_person_as_text(tmp_path):
    template = (
        "{{ fields.bank }}|{{ name }}|{{ date }}|{{ decision }}|{{ reasons | first }}|{{ options | join }}|"
        "{{ options[0].figures }}"
    )
    bank, name, date, decision, reason, option, figures = through(template, tmp_path, fields={"bank": "A&B"}).split("|")
    assert (bank, name, date, reason) == ("A&amp;B", "ann", "9 March 2031", "Income: 30.")
    assert "do not meet" in decision and option.startswith("Raise income from 30 to") and "probability" in figures


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Dear\n{% if name %}", "line 2.*endif"),
        ("\n\n{{ desicion }}", "line 3.*'desicion' is undefined.*'decision'"),
        ("{{ fields.bank }}", "no attribute 'bank'"),
        ("{{ options[0] }}", "no element 0"),
        ("{{ name | shout }}", "No filter named 'shout'"),
        ("{{ reasons.__class__ }}", "unsafe"),
        ("{{ fields.clear() }}", "unsafe"),
        ("{% include 'own.html' %}", "can read no other file"),
    ],
)
def test_a_faulty_template_is_refused_without_a_result(template, message, tmp_path):
    (tmp_path / "own.html").write_text(template)
    with pytest.raises(ew.InputError, match=f"own.html.*{message}"):
        LetterWriter(tmp_path / "own.html").check()


def test_other_mistakes_are_named(tmp_path):
    with pytest.raises(ew.InputError, match="Give `row` too"):
        through("", tmp_path, row=None)
    with pytest.raises(ew.InputError, match="cannot be read"):
        html(refusals(), row=0, template=tmp_path / "absent.html")
    with pytest.warns(UserWarning, match="not 'contakt'"):
        html(refusals(), row=0, fields={"contakt": "us"})


def test_the_example_refuses_only_those_who_were_refused():
    writer = LetterWriter(files("elsewise") / "examples/credit-refusal.html", {"lender": "Bank", "contact": "us"})
    writer.check(["applicant"])
    pages = [Page(page).text for page in writer.pages(refusals(), own=[{"applicant": name} for name in "ADC"])]
    assert [("cannot offer" in text, "Raise income" in text) for text in pages] == [(1, 1), (1, 0), (0, 0)]
    assert "Dear D," in pages[1] and "Debt: 59." in pages[1]


def test_no_letter_is_written_without_a_target(tmp_path):
    result = loan_explainer().explain(APPLICANTS)
    assert "good" in result.outcomes["decision"].tolist()
    (tmp_path / "own.html").write_text("{{ options }}")
    for template in (None, tmp_path / "own.html"):
        with pytest.raises(ew.InputError, match="needs a named target"):
            result.to_html(tmp_path / "letter.html", row=0, template=template)
    assert not (tmp_path / "letter.html").exists()
    assert "We have assessed" not in html(result) and "holds no letters" in html(result)
    assert "has its own page" not in html(result)
    assert "has its own page" in html(loan_explainer().explain(APPLICANTS, "good"))


def test_a_policy_names_its_own_target():
    result = ew.Explainer(ew.Policy({"means": "income >= 60"}), loan_data()).explain(APPLICANTS.loc[["bob"]])
    assert "they do not meet our criteria" in html(result, row=0)


def test_a_category_is_quoted_in_steps_reasons_and_progress():
    data = pd.DataFrame({"cover": ["n", "e"] * 20, "wage": [10, 10, 30, 30] * 10})
    model = ew.Model(lambda rows: rows["cover"].eq("e") & rows["wage"].gt(20), output="label")
    words = ew.Glossary(values={"cover": {"n": "none", "e": "through an employer"}})
    explainer = ew.Explainer(model, data, glossary=words)
    result = explainer.explain(data[:1], True, reasons=2)
    text = Page(html(result, row=0)).text
    assert "Change cover from “none” to “through an employer”." in text
    assert "Cover: “none”." in text and "Wage: 10." in text
    later = explainer.follow_up(result, data[:1].assign(cover="e"))
    assert "You have changed cover from “none” to “through an employer”." in Page(html(later, row=0)).text
