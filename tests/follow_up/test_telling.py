"""What a follow-up's report and letters say, and the command that writes them."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import elsewise as ew

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (400, 3)), columns=["usage", "savings", "score"])
FIRST = pd.DataFrame({"usage": [80, 80, 80, 99], "savings": [10, 50, 50, 50], "score": [1, 2, 3, 4]}, index=[*"WXYZ"])
TODAY = FIRST.assign(usage=[45, 40, 70, 99], savings=[20, 50, 50, 50])


def explainer(cut_off, **settings):
    model = ew.Model(lambda rows: (rows.usage <= cut_off) & (rows.savings >= 40), output="label")
    return ew.Explainer(
        model, DATA, constraints=ew.Constraints(moves={"usage": (-50, 0)}), method="nearest", **settings
    )


def text_of(path):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", path.read_text("utf-8"))).split())


@pytest.fixture(scope="module")
def earlier():
    return explainer(50).explain(FIRST, True)


@pytest.mark.parametrize(
    ("cut_off", "row", "said"),
    [
        (
            50,
            0,
            "You have lowered usage from 80 to 45. That completes this step. You have raised savings from 10 to 20.",
        ),
        (50, 0, "That advice still holds, and what is left of it is set out below."),
        (50, 0, "Raise savings from 20 to at least 40."),
        (45, 2, "Our criteria have changed since then, and the steps that we suggested are no longer enough. Changing"),
    ],
)
def test_a_letter_says_what_was_achieved_or_has_changed(earlier, tmp_path, cut_off, row, said):
    explainer(cut_off).follow_up(earlier, TODAY).save(tmp_path / "result")
    ew.load(tmp_path / "result").to_html(tmp_path / "letter.html", row=row)
    assert said in text_of(tmp_path / "letter.html")


def test_a_letter_in_spanish(earlier, tmp_path):
    explainer(50, glossary=ew.Glossary(language="es")).follow_up(earlier, TODAY).to_html(tmp_path / "a.html", row=2)
    assert "Ha reducido usage de 80 a 70." in text_of(tmp_path / "a.html")


def test_the_report_leads_with_who_must_be_told_what(earlier, tmp_path):
    result = explainer(45).follow_up(earlier, TODAY)
    assert result.status["follow_up"].tolist() == ["kept", "met", "adjusted", "lost"]
    result.to_html(tmp_path / "report.html")
    lead = text_of(tmp_path / "report.html").partition("Who must be told what")[2].partition("What was found")[0]
    assert re.search(r"3 of 4 rows must be told.*no other answer\. Z .*other amounts\. Y .*met now\. X ", lead)
    assert "The same features still work" in result.describe(row=2)
