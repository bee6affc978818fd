"""With a glossary, no raw name reaches a reader, and no table changes."""

import json
import re
from base64 import b64decode
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from report.cases import HOSTILE, Page, Steps, html, loan_data, stored, two_classes

import elsewise as ew

DATA = loan_data().set_axis(["inc_m", "dti", "own"], axis=1).replace({"north": "RNT", "south": "OWN"})
DATA["inc_m"] *= 100
ROWS = pd.DataFrame({"inc_m": [3000, 0, 9000], "dti": [20, 59, 10], "own": ["RNT", "RNT", "OWN"]})
MODEL = ew.Model(
    lambda rows: two_classes((rows["inc_m"] / 100 - rows["dti"] + 15 * (rows["own"] == "OWN") - 20.5) / 10),
    output="proba",
)
STATED = {
    "names": {"inc_m": "monthly income", "dti": "debt-to-income ratio", "own": "home"},
    "units": {"inc_m": "${:,.0f}", "dti": "{}%"},
    "values": {"own": {"RNT": "renting", "OWN": "owning"}},
    "outcomes": {"1": "approved"},
}
TOML = """[names]
inc_m = "monthly income"
dti = "debt-to-income ratio"
own = "home"
[units]
inc_m = "${:,.0f}"
dti = "{}%"
[values.own]
RNT = "renting"
OWN = "owning"
[outcomes]
1 = "approved"
"""
WORDS = ew.Glossary(**STATED)
LIMITS = ew.Constraints(decrease=["dti"], allowed={"own": ["OWN", "RNT"]}, rules=["inc_m <= old.inc_m + 2000"])
RAW = re.compile(r"inc_m|\bdti\b|RNT|OWN|class [01]\b|(?<!s )\bown\b(?! (effect|page|answers|limits))")


def explainer(glossary):
    steps = Steps(((2000, 0, 0), (0, -15, 0), (0, 0, 1), (0, 0, -1)))
    return ew.Explainer(MODEL, DATA, method=steps, constraints=LIMITS, glossary=glossary)


@cache
def result(target=1):
    return explainer(WORDS).explain(ROWS, target, n=3)


def test_sentences_use_the_words():
    text = result().describe(row=0)
    assert text.startswith("Row 0: the model says 'not approved'. For 'approved', any one of these will do:")
    for advice in (
        "monthly income from $3,000 to $5,000",
        "ratio from 20% to at most 5%",
        "home from renting to owning",
    ):
        assert advice in text


@pytest.mark.parametrize("target", [1, None, ew.Probability(1, 0.55)])
def test_no_raw_name_code_or_class_reaches_a_reader(target):
    found = result(target)
    assert "'inc_m'" in found.status["reason"].iloc[1] or "inc_m <=" in found.status["reason"].iloc[1]
    pages = [html(found, group="own"), *(html(found, row=row) for row in range(3) if target is not None)]
    assert RAW.findall(" ".join([found.describe(), *(Page(page).text for page in pages)])) == []


def test_nor_does_one_reach_a_plot_or_a_notebook():
    figure = Figure()
    plots = ew.plot.changes, ew.plot.importance, ew.plot.tradeoff, ew.plot.embedding
    for plot, ax in zip(plots, figure.subplots(4), strict=True):
        plot(result(), ax=ax)
    view = Page(result()._repr_html_())
    pictures = [b64decode(tag["src"].split(",")[1]).decode() for name, tag in view.tags if name == "img"]
    texts = " ".join([*(text.get_text() for text in figure.findobj(Text)), view.text, *pictures])
    assert "monthly income" in texts
    assert RAW.findall(texts) == []


def test_nor_does_one_reach_a_reason_a_law_or_a_shared_action():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(np.sort(rng.integers(0, 365, (500, 2))), columns=["zq_from", "zq_to"])
    data = data.assign(zq_late=rng.choice([-7001, 0, 1, 2], 500), zq_kind=rng.choice([7002, 7003, 7004], 500))
    data = data.join(pd.get_dummies(pd.Series(rng.choice(["zqa", "zqb"], 500)), prefix="zq_plan", dtype=int))
    words = ew.Glossary(
        names={"zq_from": "start", "zq_to": "end", "zq_late": "late payments", "zq_kind": "kind", "zq_plan": "plan"},
        values={
            "zq_late": {-7001: "never borrowed"},
            "zq_kind": {7002: "car", 7003: "house", 7004: "boat"},
            "zq_plan": {"zqa": "basic", "zqb": "full"},
        },
        outcomes={1: "approved"},
    )
    stated = {"special_codes": {"zq_late": [-7001]}, "one_hot": {"zq_plan": ["zq_plan_zqa", "zq_plan_zqb"]}}
    limits = ew.Constraints(**stated, allowed={"zq_kind": [7002, 7003]}, rules=["zq_kind != 7004 or zq_from < 150"])
    model = ew.Model(
        lambda t: two_classes((t.zq_from >= 200) * (t.zq_kind == 7003) * t.zq_plan_zqb - 0.5), output="proba"
    )
    rows = pd.DataFrame([[100, 150, 0, 7002, 1, 0], [10, 150, -7001, 7002, 1, 0]], columns=data.columns)
    explainer = ew.Explainer(
        model, data, method=Steps(((100, 0, 0, 1, -1, 1),)), categorical=["zq_kind"], constraints=limits, glossary=words
    )
    found, shared = explainer.explain(rows, 1), explainer.shared_actions(rows, 1)
    figure = Figure()
    ew.plot.changes(found, ax=figure.subplots())
    texts = [shared.describe(), *(text.get_text() for text in figure.findobj(Text))]
    for each in map(stored, (found, shared.result)):
        texts += [each.describe(), *(Page(html(each, group="zq_kind", row=row)).text for row in (None, 0, 1))]
    text = re.sub("[0-9a-f]{64}", "", " ".join(texts))
    for said in (
        "start never exceeds end",
        "special code 'never borrowed'",
        "change plan to 'full'",
        "'car' or 'house'",
    ):
        assert said in text
    assert re.findall(r".{0,40}(?:zq|\b7,?00[1-4]\b|class [01]).{0,20}", text) == []


def test_a_move_of_a_percentage_is_in_points():
    assert "down, typically by 15 percentage points" in Page(html(stored(result()))).text
    shared = explainer(WORDS).shared_actions(ROWS[:1], 1, constraints=ew.Constraints(immutable=["inc_m", "own"]))
    assert "Lower debt-to-income ratio by 11 percentage points:" in shared.describe()


def test_the_tables_stay_as_they_are():
    plain = explainer(None).explain(ROWS, 1, n=3)
    for name in ("counterfactuals", "summary", "changes", "status", "outcomes"):
        pd.testing.assert_frame_equal(getattr(result(), name), getattr(plain, name))
    pd.testing.assert_frame_equal(result().by_group("own"), plain.by_group("own"))


def test_the_words_are_stored_with_the_result(tmp_path):
    result().save(tmp_path)
    assert ew.load(tmp_path).describe() == result().describe()


def test_a_regression_has_a_name_and_a_unit():
    words = ew.Glossary(names={"prediction": "rent"}, units={"prediction": "€{:,.0f}"})
    found = ew.Explainer(lambda rows: rows["inc_m"] / 3, DATA, method=Steps(((2000, 0, 0),)), glossary=words)
    text = found.explain(ROWS[:1], ew.Range(1500, None)).describe()
    assert text.startswith("Row 0: the predicted rent is €1,000. For a predicted rent of at least €1,500, raise inc m")
    assert text.endswith("The predicted rent goes from €1,000 to €1,667.")


def test_words_stay_text():
    words = ew.Glossary(
        names={"inc_m": HOSTILE[0], "dti": HOSTILE[1]},
        units={"inc_m": "<b>{}"},
        values={"own": {"RNT": HOSTILE[4]}},
        outcomes={1: "<i>"},
    )
    found = stored(explainer(words).explain(ROWS, 1, n=3))
    for source in (html(found, group="own"), html(found, row=0)):
        assert all(text in Page(source).text for text in (HOSTILE[0], HOSTILE[1], HOSTILE[4], "<b>3000", "not <i>"))
        assert not any(text in source for text in (HOSTILE[0], HOSTILE[4], "<b>3000", "not <i>"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("w.toml", TOML), ("w.TOML", "\ufeff" + TOML.replace("\n", "\r\n")), ("w.json", json.dumps(STATED))],
)
def test_a_file_gives_the_same_words(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert ew.Glossary.from_file(tmp_path / name) == WORDS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("w.toml", b"[name]\ndti = 'x'", "Did you mean 'names'"),
        ("w.toml", b"[names]\nloan.size = 'x'", "key with a dot"),
        ("w.toml", b"[names]\ndti = 3", "must give 'dti' some text"),
        ("w.toml", "[names]\ndti = 'größe'".encode("cp1252"), "cannot be read as UTF-8"),
        ("w.json", b'{"names": {"a": "x", "a": "y"}}', "appears twice"),
        ("w.json", b'{"values": {"own": "renting"}}', "`values` of 'own' must map"),
        ("w.json", b"[]", "holds a list"),
        ("w.csv", b"dti,ratio", "must end in .toml or .json"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ew.InputError, match=f"{name}.*{message}"):
        ew.Glossary.from_file(tmp_path / name)


@pytest.mark.parametrize(
    ("glossary", "message"),
    [
        (ew.Glossary(names={"inc": "income"}), "`names` has 'inc', which is not a column.*Did you mean 'inc_m'"),
        (ew.Glossary(outcomes={"yes": "approved"}), "not one of the model's classes"),
        (STATED, "`glossary` is a dict"),
    ],
)
def test_words_for_what_is_not_there_are_refused(glossary, message):
    with pytest.raises(ew.InputError, match=message):
        explainer(glossary)


def test_a_misspelt_category_is_warned_of():
    with pytest.warns(UserWarning, match="words for 'RENT'.*none for 'RNT'"):
        explainer(ew.Glossary(values={"own": {"RENT": "renting", "OWN": "owning"}}))


def test_a_key_matches_by_its_text():
    data = pd.DataFrame({"grade": np.resize([1.0, 2.0], 40)})
    model = ew.Model(lambda rows: rows["grade"] == 2, output="label")
    words = ew.Glossary(values={"grade": {"1": "low", 2: "high"}}, outcomes={1: "in", "False": "out"})
    found = ew.Explainer(model, data, method=Steps(((1,),)), glossary=words).explain(data[:1], True)
    assert found.describe() == "Row 0: the model says 'out'. For 'in', change grade from low to high."
