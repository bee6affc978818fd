import json

import numpy as np
import pytest
from loans import loan_model

import elsewise as ew
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.data.schema import Schema

REFUSED = [
    ({"immutable": ["incom"]}, "Did you mean 'income'"),
    ({"ranges": {"Age": (1, 2)}}, "Did you mean 'age'"),
    ({"allowed": {"degree": ["BSC"]}}, "Did you mean 'BSc'"),
    ({"increase": ["age"], "decrease": ["age"]}, "contradict"),
    ({"increase": ["age"], "immutable": ["age"]}, "contradict"),
    ({"immutable": ["loan"], "derived": {"loan": "income * 2"}}, "contradict"),
    ({"ranges": {"age": (60, 20)}}, "above its high bound"),
    ({"ranges": {"age": (20.2, 20.8)}}, "whole numbers"),
    ({"ranges": {"age": 20}}, "pair"),
    ({"ranges": {"degree": (0, 1)}}, "`allowed`"),
    ({"allowed": {"term": []}}, "immutable"),
    ({"allowed": {"term": ["long"]}}, "Give numbers"),
    ({"allowed": {"term": [1.5]}}, "does not fit"),
    ({"increase": ["degree"]}, "`order`"),
    ({"order": {"degree": ["none", "BSc", "Msc"]}}, "leaves out 'MSc'"),
    ({"max_changes": 0}, "at least 1"),
    ({"weights": {"age": -1}}, "weight of 'age'"),
    ({"directions": {"age": "higher"}}, '"up" or "down"'),
    ({"together": ["age", "term"]}, "list of groups"),
    ({"one_hot": {"kind": ["age", "term"]}}, "0 or 1"),
    ({"follows": {"age": "age"}}, "one other column"),
    ({"derived": {"loan": "income * 2", "income": "loan / 2"}}, "circle"),
    ({"rules": ["loan <= 5 * incme"]}, "Did you mean 'income'"),
    ({"rules": ["degree == 'Bsc'"]}, "Did you mean 'BSc'"),
    ({"rules": ["degree > 3"]}, "text with a number"),
    ({"rules": ["loan + 1"]}, "not a condition"),
    ({"rules": ["loan = 1"]}, "not a formula"),
    ({"rules": ["age > 1 and " * 500 + "age > 1"]}, "limit is 2,000"),
    ({"rules": ["-" * 1900 + "age > 1"]}, "formula"),
    ({"rules": [lambda rows: rows["wage"] > 0]}, "raised KeyError"),
    ({"rules": [lambda rows: True]}, "one value per row"),
    ({"rules": [lambda rows: rows["age"]]}, "True or False"),
]


@pytest.mark.parametrize(("stated", "message"), REFUSED)
def test_refused_with_the_cause(stated, message):
    model, data, _ = loan_model()
    with pytest.raises(ew.InputError, match=message):
        ew.Explainer(model, data, constraints=ew.Constraints(**stated))


def holds(rule, frame, **stated):
    schema, codes = Schema.infer(frame)
    rules = CompiledConstraints(ew.Constraints(rules=[rule], **stated), schema, codes).rules
    return np.all([each.gap(codes, codes) == 0 for each in rules], axis=0)


@pytest.mark.parametrize(
    "rule",
    [
        "loan <= 3 * income",
        "2e3 < income - 1.5E2 <= 4000 and not age % 2 == 0",
        "degree == 'BSc' or (sex != \"f\" and -age ** 2 > -1600)",
        "`net pay` // 1000 == 3",
        "owner and loan / (age - 30) > 500",
        "not owner or degree == sex",
    ],
)
def test_text_rules_agree_with_pandas(rule):
    data = loan_model()[1]
    data = data.assign(owner=data["age"] % 3 == 0, **{"net pay": data["income"]})
    expected = data.eval(rule, engine="python")
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(holds(rule, data), expected)


def test_ordered_categories_compare_by_their_order_and_any_word_can_be_a_column():
    data = loan_model()[1].rename(columns={"degree": "class"})
    found = holds("class >= 'BSc'", data, order={"class": ["none", "BSc", "MSc"]})
    np.testing.assert_array_equal(found, data["class"] != "none")


@pytest.mark.parametrize(
    "text",
    [
        "open('made', 'w').write('x') > 0",
        "age.real > 0",
        "[age][0] > 0",
        "(lambda: 1)() > 0",
        "f'{age}' == 'x'",
        "(age := 1) > 0",
        "age in (1, 2)",
        "age << 2 > 0",
        "'a' * 3 == degree",
        "1j > age",
    ],
)
def test_a_formula_holds_nothing_else(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ew.InputError):
        holds(text, loan_model()[1])
    assert not list(tmp_path.iterdir())


def test_a_huge_power_is_just_infinite():
    assert holds("age < 9 ** 9 ** 9 ** 9", loan_model()[1]).all()


def test_toml_and_json_files(tmp_path):
    stated = {"immutable": ["sex"], "max_changes": 2, "rules": ["âge < 5"], "ranges": {"âge": [20, 60]}}
    toml = 'immutable = ["sex"]\r\nmax_changes = 2\r\nrules = ["âge < 5"]\r\n\r\n[ranges]\r\n"âge" = [20, 60]\r\n'
    (tmp_path / "rules.TOML").write_bytes(toml.encode("utf-8-sig"))
    (tmp_path / "rules.json").write_text(json.dumps(stated))
    for name in ("rules.TOML", "rules.json"):
        assert ew.Constraints.from_file(tmp_path / name) == ew.Constraints(**stated)


def test_plain_slips_of_spelling_mean_the_same():
    typed = ew.Constraints(immutable="sex", directions={"age": "UP "}, max_changes=2.0)
    assert typed == ew.Constraints(immutable=["sex"], directions={"age": "up"}, max_changes=2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", 'imutable = ["sex"]', "Did you mean 'immutable'"),
        ("a.toml", "immutable = [sex]", "line 1"),
        ("a.json", '{"increase": ["a"], "increase": ["b"]}', "twice"),
        ("a.json", "[1]", "must map names"),
        ("a.yaml", "immutable: [sex]", ".toml or .json"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ew.InputError, match=message):
        ew.Constraints.from_file(tmp_path / name)
