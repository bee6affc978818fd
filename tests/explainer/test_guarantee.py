from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import run_case, suits_exact
from checker import Case, check_guarantee, check_sentences, faults
from proofs import check_proofs

import elsewise as ew

ROW = {"count_age": 30, "count_months": 5, "cents_pay": 200.0, "coded_late": 3, "text_grade": "mid"}
DATA = pd.DataFrame(
    {"count_age": 20 + np.arange(60), "count_months": np.arange(60), "cents_pay": np.linspace(1, 590, 60).round(2)}
).assign(coded_late=[-7, *range(59)], text_grade=pd.Series(["low", "mid", "high", "top"] * 15, dtype=object))


def test_every_answer_is_valid_and_permitted_and_every_proof_is_true():
    seeds = [*range(14), 16, 19]  # the last have a model that fails on some rows
    counts = sum((run_case(seed, (1, 4, 10)) for seed in seeds), Counter())
    assert all(
        counts[what] >= 5 for what in ("answers", "ranges", "compiled", "failing", "impossible", "data_limits")
    ), counts


def test_the_exact_method_keeps_the_guarantee_too():
    counts = sum((run_case(seed, (1, 2, 2, 2), "exact") for seed in filter(suits_exact, range(8))), Counter())
    assert counts["answers"] and counts["impossible"] + counts["data_limits"], counts


@pytest.mark.parametrize(
    ("stated", "fine", "faulty", "name"),
    [
        ({"immutable": ["count_age"]}, {"count_months": 6}, {"count_age": 31}, "immutable: count_age"),
        ({"max_changes": 1}, {"count_age": 31}, {"count_age": 31, "count_months": 6}, "max_changes"),
        ({"moves": {"cents_pay": (0, "10%")}}, {"cents_pay": 220.0}, {"cents_pay": 220.01}, "moves: cents_pay"),
        ({"moves": {"text_grade": (0, 1)}}, {"text_grade": "high"}, {"text_grade": "top"}, "moves: text_grade"),
        ({"steps": {"cents_pay": 75}}, {"cents_pay": 225.0}, {"cents_pay": 275.0}, "steps: cents_pay"),
        ({"special_codes": {"coded_late": [2]}}, {"coded_late": 1}, {"coded_late": 2}, "blanks and codes: coded_late"),
        ({"clocks": {"count_age": 1, "count_months": 12}}, {"count_months": 16}, {"count_months": 17}, "clocks"),
        ({"rules": ["cents_pay <= old.cents_pay + 5"]}, {"cents_pay": 205.0}, {"cents_pay": 206.0}, "rules"),
        ({}, {"count_age": 31}, {"count_age": 29}, "assumed: count_age"),
        ({}, {"cents_pay": 590.0}, {"cents_pay": 591.0}, "the data's range: cents_pay"),
    ],
)
def test_the_check_notices_a_broken_constraint(stated, fine, faulty, name):
    case, row = Case(DATA, None, stated=stated), pd.DataFrame([ROW])
    assert faults(case, row, row.assign(**fine)) == []
    assert faults(case, row, row.assign(**faulty)) == [name]


def older_than(age):
    return lambda rows: rows["count_age"].to_numpy() > age


def test_the_check_notices_an_answer_that_the_model_refuses():
    result = ew.Explainer(older_than(50), DATA).explain(DATA[:2], True)
    assert check_guarantee(Case(DATA, None, True, {}, older_than(50)), DATA[:2], result) == 2
    with pytest.raises(AssertionError):
        check_guarantee(Case(DATA, None, True, {}, older_than(55)), DATA[:2], result)


@pytest.mark.parametrize(("stated", "words"), [({}, "to at least 51"), ({"clocks": {"count_age": 1}}, "wait at least")])
def test_the_check_notices_words_that_permit_too_much(stated, words):
    data = DATA[["count_age"]]
    result = ew.Explainer(older_than(50), data, constraints=ew.Constraints(**stated)).explain(data[:2], True)
    case = Case(data, None, True, stated, older_than(50))
    assert words in result.describe()
    assert check_sentences(case, data[:2], result) == {"sentences": 2, "ranges": 2}
    with pytest.raises(AssertionError, match="the target"):
        check_sentences(replace(case, predict=lambda rows: rows["count_age"].between(51, 78)), data[:2], result)


def test_brute_force_notices_a_false_proof():
    stated = {"immutable": list(DATA.columns[1:])}
    model = ew.Model(older_than(79), "label", classes=[False, True])
    result = ew.Explainer(model, DATA, constraints=ew.Constraints(**stated)).explain(DATA[:1], True)
    case = Case(DATA, None, True, stated, older_than(79))
    assert check_proofs(case, DATA[:1], result) == {"data_limits": 1, "listed": 1}
    with pytest.raises(AssertionError):
        check_proofs(replace(case, predict=older_than(78)), DATA[:1], result)
    with pytest.raises(AssertionError):
        check_proofs(case, DATA[:1], replace(result, status=result.status.assign(cause="impossible")))
