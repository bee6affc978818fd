"""The limits that hold although nobody stated them."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import elsewise as ew
from elsewise.data.vocabulary import evident_order

ROWS = 400
RNG = np.random.default_rng(3)
SCORE = RNG.integers(0, 100, ROWS)
AMOUNTS, FLAGS = RNG.integers(18, 90, ROWS), RNG.integers(0, 2, ROWS)


def rule(function):
    return ew.Model(function, "label")


def levels(*names):
    return np.resize(names, ROWS)


def assumed(name, values, **stated):
    data = pd.DataFrame({"score": SCORE, name: values})
    table = ew.Explainer(rule(lambda d: d.score > 50), data, constraints=ew.Constraints(**stated)).assumed()
    assert set(table["column"]) <= {name}
    return table["limit"].tolist()


@pytest.mark.parametrize(
    "name",
    [
        *("SEX", "applicantGender", "CODE_GENDER", "maritalstatus", "Marital-Status", "Ethnic group", "RAC1P"),
        *("nativecountry", "Country of birth", "religion_code", "has_disability", "is_female", "race_Black", "Married"),
        *("Género", "estado_civil", "age_over_45", "year_of_birth", "NumberOfDependents", "ispregnant"),
    ],
)
def test_a_trait_is_fixed_by_its_name(name):
    assert assumed(name, FLAGS) == ["immutable"]


@pytest.mark.parametrize("name", ["Age", "customerage", "AGE_YEARS", "applicantAge", "age (years)", "Edad", "âge"])
def test_an_age_only_rises(name):
    assert assumed(name, AMOUNTS) == ["increase"]


@pytest.mark.parametrize(
    "name",
    [
        *("mortgage", "MORTGAGE", "usage", "average", "wage", "percentage", "stage", "agent", "coverage", "manager"),
        *("grace_period", "trace", "essex", "original_amount", "origination_fee", "race_time", "disability_benefit"),
        *("foreign_transactions", "partner_income", "management", "storage"),
    ],
)
def test_a_word_that_only_looks_like_a_trait_is_free(name):
    assert assumed(name, AMOUNTS) == []


@pytest.mark.parametrize(
    ("values", "is_trait"),
    [
        (("M", "F"), True),
        (("Woman", "Man", "Other"), True),
        (("White", "Black", "Hispanic"), True),
        (("single", "married", "divorced"), True),
        (("Peru", "Kenya", "Norway"), True),
        (("Catholic", "Muslim", "None"), True),
        (("S", "M", "L"), False),
        (("white", "black", "silver"), False),
        (("single", "double", "suite"), False),
        (("Georgia", "Texas", "Ohio"), False),
        (("junior", "senior"), False),
    ],
)
def test_a_trait_is_fixed_by_its_values(values, is_trait):
    assert assumed("v7", levels(*values)) == ["immutable"] * is_trait


@pytest.mark.parametrize(
    "order",
    [
        ["Under 30", "30-49", "50+"],
        ["unemployed", "< 6 months", "6 to 18 months", "2 to 5 years", "over 5 years"],
        ["n/a", "< 900", "900 to 1,500", ">= 1,500"],
        ["poor", "fair", "Good", "Excellent"],
    ],
)
def test_an_order_is_read_from_the_levels(order):
    assert evident_order(sorted(order)) == order


def test_codes_have_no_evident_order():
    assert evident_order(["A11", "A12", "A13"]) is None
    assert evident_order(["red", "green"]) is None


def test_bands_of_age_only_rise():
    data = pd.DataFrame({"age_band": levels("Under 30", "30-49", "50+")})
    row = {"age_band": "30-49"}
    found = [
        ew.Explainer(rule(lambda d, b=band: d.age_band == b), data).explain(row, True) for band in ("50+", "Under 30")
    ]
    assert [result.status["cause"].item() for result in found] == ["", "data_limits"]


@pytest.mark.parametrize(
    ("codes", "amounts"),
    [([-9, -8], AMOUNTS), ([9999], AMOUNTS), ([-999], AMOUNTS - 50), ([365243], -100 * AMOUNTS), ([], AMOUNTS - 50)],
)
def test_evident_codes_stay_and_are_never_reached(codes, amounts):
    values = np.where(np.arange(ROWS) % 5 == 0, np.resize(codes or amounts, ROWS), amounts)
    result = ew.Explainer(rule(lambda d: d.score > 50), pd.DataFrame({"score": SCORE, "x": values})).explain(
        {"score": 3, "x": values[0]}, True
    )
    assert [line["codes"] for line in result.run["assumed"]] == [codes] * bool(codes)
    assert assumed("x", values, special_codes={"x": []}) == []


def people():
    return pd.DataFrame(
        {"score": SCORE, "gender": FLAGS, "age": AMOUNTS, "sector": levels("retail", "Not stated", "health")}
    )


def biased(rows):
    return (rows.gender == 1) | (rows.age < 25) | (rows.sector == "Not stated") | (rows.score > 90)


ROW = {"score": 10, "gender": 0, "age": 27, "sector": "retail"}


@pytest.mark.parametrize("method", ["codice", "nearest", "codice-paper", "growing-spheres", "face"])
def test_every_method_keeps_what_was_assumed(method):
    answers = ew.Explainer(rule(biased), people(), method=method).explain(ROW, True, n=3).counterfactuals
    assert len(answers)
    assert (answers.gender == 0).all() and (answers.age >= 27).all() and "Not stated" not in set(answers.sector)


@pytest.mark.parametrize(
    ("stated", "column", "value"),
    [
        ({"mutable": ["gender"]}, "gender", 1),
        ({"mutable": ["age"]}, "age", 24),
        ({"decrease": ["age"], "immutable": ["score"]}, "age", 24),
        ({"mutable": ["sector"], "allowed": {"sector": ["Not stated"]}}, "sector", "Not stated"),
    ],
)
def test_the_user_can_say_otherwise(stated, column, value):
    result = ew.Explainer(rule(biased), people()).explain(ROW, True, constraints=ew.Constraints(**stated))
    assert result.counterfactuals.iloc[0].to_dict() == ROW | {column: value}


def test_mutable_lets_derived_columns_and_other_clocks_follow():
    data = pd.DataFrame({"pay": AMOUNTS, "debt": SCORE, "months": 2 * SCORE, "age": AMOUNTS[::-1]})
    data["left"] = data.pay - data.debt
    stated = ew.Constraints(mutable=["pay", "months"], derived={"left": "pay - debt"}, clocks={"months": 12, "age": 1})
    explainer = ew.Explainer(rule(lambda d: (d.left >= 20) & (d.months >= 24)), data, constraints=stated)
    answer = explainer.explain({"pay": 40, "debt": 30, "months": 0, "age": 30, "left": 10}, True).counterfactuals
    assert answer.iloc[0].to_dict() == {"pay": 50, "debt": 30, "months": 24, "age": 32, "left": 20}


@pytest.mark.parametrize("stated", [{"mutable": ["a"], "immutable": ["a"]}, {"mutable": []}])
def test_a_mutable_that_says_nothing_or_contradicts_is_refused(stated):
    with pytest.raises(ew.InputError, match="mutable"):
        ew.Constraints(**stated)


@pytest.mark.parametrize("method", ["codice", "exact"])
@pytest.mark.parametrize("column", ["gender", "age", "coded"])
def test_a_proof_that_rests_on_an_assumption_is_not_called_impossible(method, column):
    data = people().drop(columns="sector").assign(coded=np.where(FLAGS[::-1], -9, SCORE[::-1]))
    works = {"gender": data.gender == 1, "age": data.age < 25, "coded": data.coded == -9}[column]
    model = DecisionTreeClassifier(random_state=0).fit(data, works)
    others = [name for name in data if name != column]
    stated = ew.Constraints(immutable=others, ranges={column: (-9, 99)} if column == "age" else {})
    row = {"score": 10, "gender": 0, "age": 27, "coded": 5}
    result = ew.Explainer(model, data, method=method, constraints=stated).explain(row, True)
    assert result.status["cause"].item() == "data_limits"
    assert f"'{column}' is assumed" in result.status["reason"].item()


def test_what_was_assumed_is_said_once_and_recorded(tmp_path):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        explainer = ew.Explainer(rule(biased), people())
        result = explainer.explain(ROW, True)
    assert len(said) == 1 and said[0].filename == __file__
    assert all(name in str(said[0].message) for name in ("gender", "age", "sector"))
    assert result.run["assumed"] == explainer.assumed().to_dict("records")
    result.to_html(tmp_path / "report.html")
    assert "Held fixed: gender. Can only rise: age." in (tmp_path / "report.html").read_text()


def test_the_report_counts_the_answers_that_change_a_freed_trait(tmp_path):
    data = people()
    rows = data[~biased(data) & (data.score < 20)][:20]
    result = ew.Explainer(rule(biased), data, constraints=ew.Constraints(mutable=["gender", "score"])).explain(
        rows, True
    )
    changed = int((result.counterfactuals.gender == 1).sum())
    result.to_html(tmp_path / "report.html")
    summary = re.search(r'(?s)id="summary".*?</section>', (tmp_path / "report.html").read_text())[0]
    assert changed > 1 and f"{changed} of 20 answers change a protected trait: gender in {changed}" in summary
