"""Small results of every kind that the report and the plots must handle."""

import re
from dataclasses import dataclass, replace
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

import elsewise as ew
from elsewise.methods.base import EVERYTHING

HOSTILE = [
    "<script>document.title='run'</script>",
    "{{7*7}}",
    "$a$ and $\\b{$",
    "_größe 收入",
    "</noscript><article >&lt;",
]


@dataclass(frozen=True)
class Steps(ew.methods.Method):
    """Proposes each row plus each step, so that a test knows the answers in advance."""

    steps: tuple = ()
    serves = EVERYTHING

    def propose(self, problem, n):
        owner = np.repeat(np.arange(len(problem.rows)), len(self.steps))
        return ew.methods.Proposals(
            owner, problem.rows[owner] + np.tile(self.steps, (len(problem.rows), 1)), repaired=True
        )


@dataclass(frozen=True)
class RealRows(ew.methods.Method):
    """Proposes rows of the data, which suits any table."""

    serves = EVERYTHING

    def propose(self, problem, n):
        real = problem.reference.sample(40)
        owner = np.repeat(np.arange(len(problem.rows)), len(real))
        return ew.methods.Proposals(owner, np.tile(real, (len(problem.rows), 1)))


def two_classes(score):
    chance = 1 / (1 + np.exp(-np.asarray(score, dtype=float)))
    return np.column_stack([1 - chance, chance])


def loan_data(count=200):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.integers(0, 100, count),
            "debt": rng.integers(0, 60, count),
            "region": rng.choice(["north", "south"], count),
        }
    )


def margin(rows):
    return np.asarray(rows["income"] - rows["debt"] - 20.5)


LOANS = ew.Model(lambda rows: two_classes(margin(rows) / 10), output="proba", classes=["bad", "good"])
APPLICANTS = pd.DataFrame(
    {
        "income": [30, 40, 90, 0, 35],
        "debt": [20, 25, 10, 59, 30],
        "region": ["north", "south", "north", "south", "north"],
    },
    index=["ann", "bob", "cy", "dee", "eve"],
)


@cache
def loan_explainer():
    """Its first option raises income by 20. Its second raises income by 30 and, incoherently, debt by 5."""
    return ew.Explainer(LOANS, loan_data(), method=Steps(((20, 0, 0), (30, 5, 0))))


def explained(model, data, target, count=6, n=1):
    return ew.Explainer(model, data, method=RealRows()).explain(data[:count], target, n=n)


def _hostile():
    data = loan_data().assign(region=np.resize(HOSTILE, 200), a=np.arange(200) % 7, b=np.arange(200) % 5)
    data = data.set_axis(HOSTILE, axis=1).set_axis([f"{HOSTILE[i % 5]}{i}" for i in range(200)])
    model = ew.Model(lambda rows: two_classes(rows[HOSTILE[0]] - 50.5), output="proba", classes=HOSTILE[0:3:2])
    return explained(model, data, HOSTILE[2], count=12, n=2)


def _wide():
    names = [f"a_very_long_name_of_a_measurement_that_was_taken_at_the_clinic_number_{i}" for i in range(80)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 80)), columns=names)
    return explained(lambda rows: two_classes(rows.sum(axis=1) / 5), data, 1)


def _polars():
    import polars as pl

    return explained(LOANS, pl.from_pandas(loan_data()), "good")


def _categories():
    data = pd.DataFrame(np.random.default_rng(0).choice(["x", "y", "z"], (200, 4)), columns=list("abcd"))
    return explained(lambda rows: two_classes((rows == "x").sum(axis=1) - 1.5), data, 1, n=2)


def _blanks():
    data = loan_data()
    data = data.mask(np.random.default_rng(1).random(data.shape) < 0.2)
    return explained(lambda rows: two_classes(np.nan_to_num(margin(rows), nan=-5) / 10), data, 1, count=12)


_CASES = {
    "loans": lambda: loan_explainer().explain(APPLICANTS, "good", n=2),
    "probability": lambda: loan_explainer().explain(APPLICANTS, ew.Probability("good", 0.7)),
    "other class": lambda: explained(LOANS, loan_data(), None),
    "range": lambda: explained(margin, loan_data(), ew.Range(30, None)),
    "change": lambda: explained(lambda rows: margin(rows) + 200, loan_data(), ew.Change(-0.1, -0.05)),
    "labels only": lambda: explained(
        ew.Model(lambda rows: np.where(margin(rows) > 0, "yes", "no"), output="label"), loan_data(), "yes"
    ),
    "no answers": lambda: loan_explainer().explain(APPLICANTS.loc[["dee"]], "good"),
    "all met": lambda: loan_explainer().explain(APPLICANTS.loc[["cy", "cy"]], "good"),
    "no rows": lambda: loan_explainer().explain(APPLICANTS[:0], "good"),
    "numpy": lambda: explained(
        lambda rows: two_classes(rows[:, 0] - 50.5), loan_data().to_numpy()[:, :2].astype(float), 1
    ),
    "one feature": lambda: explained(lambda rows: two_classes(rows["income"] - 50.5), loan_data()[["income"]], 1),
    "little data": lambda: explained(LOANS, loan_data(12), "good"),
    "polars": _polars,
    "categories": _categories,
    "blanks": _blanks,
    "wide": _wide,
    "hostile": _hostile,
    "stored": lambda: stored(case("loans")),
}
NAMES = list(_CASES)


@cache
def case(name):
    return _CASES[name]()


@cache
def many(count):
    rows = loan_data(count).set_axis([f"ID-{number}" for number in range(count)])
    return loan_explainer().explain(rows, "good", progress=False)


def stored(result):
    """Without the model, a report is written in milliseconds."""
    return replace(result, _origin=None)


def html(result, **options):
    """What `to_html` writes. Laying out the two pictures is most of a small report's time, so they are left empty."""
    with TemporaryDirectory() as folder, patch("elsewise.presentation.quality.svg_address", lambda draw: "data:,"):
        result.to_html(Path(folder) / "page.html", **options)
        return (Path(folder) / "page.html").read_text(encoding="utf-8")


class Page(HTMLParser):
    """A page's tags, its visible text, and the cells of each table row."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.lines, self._parts, self._cell = [], [], [], None
        html = re.sub("<template>.*?</template>", "", html, flags=re.DOTALL)  # a row's letter, which is not on view
        self.feed(re.sub(r"<(style|script)( id=.*?)?>\n.*?</\1>", "", html, flags=re.DOTALL))  # the report's own
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.lines.append([])
        elif tag in ("td", "th"):
            self._cell = len(self._parts)

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.lines[-1].append(" ".join("".join(self._parts[self._cell :]).split()))
        if tag in ("td", "th", "p", "h1", "h2", "h3", "h4", "li", "dt", "dd"):
            self._parts.append(" ")

    def handle_data(self, data):
        self._parts.append(data)

    def line(self, first):
        return next(line for line in self.lines if line[0].startswith(first))
