"""The report's parts, put into its templates."""

import math
from functools import cache
from itertools import accumulate
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from elsewise.core.text import counted, number
from elsewise.manifold.geometry import ON_DATA_SHARE
from elsewise.metrics.change import NOISE_DRAWS
from elsewise.metrics.settings import Settings
from elsewise.report.features import coherent_answers, feature_uses
from elsewise.report.groups import grouping
from elsewise.report.quality import assess
from elsewise.report.record import record_lines, target_wording
from elsewise.report.rows import cards
from elsewise.results.origin import Origin
from elsewise.results.sentences import capitalised
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, ResultTables

TITLE = "What would change the model’s decision"
_PAGE_ROWS = 100
_MOST_ROWS = 100_000  # listed one by one; more would make a file too large to open
_NOTEBOOK_ROWS = 10
_NOTEBOOK_FEATURES = 15
_NOTEBOOK_CHARACTERS = 100_000  # of the rows, which can each hold 100 options of thousands of changes


def document(tables: ResultTables, origin: Origin | None, group: Any = None, title: str | None = None) -> str:
    """A whole HTML page that needs no other file."""
    groups = None if group is None else grouping(tables, group)
    return (
        environment()
        .get_template("document.html")
        .render(
            _views(tables, origin),
            title=TITLE if title is None else title,
            grouping=groups,
            cards=_rendered_cards(tables, _MOST_ROWS),
            page_rows=_PAGE_ROWS,
            most_features=None,
        )
    )


def fragment(tables: ResultTables, origin: Origin | None) -> str:
    """The same views for a notebook: the first rows only, and no script."""
    first = _rendered_cards(tables, _NOTEBOOK_ROWS)
    fitting = [
        card for card, size in zip(first, accumulate(map(len, first)), strict=True) if size <= _NOTEBOOK_CHARACTERS
    ]
    template = environment().get_template("notebook.html")
    return template.render(_views(tables, origin), cards=fitting, most_features=_NOTEBOOK_FEATURES)


@cache
def environment() -> Environment:
    """Escapes every value that it writes."""
    templates = Environment(
        loader=PackageLoader("elsewise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"score": _score, "percent": percent, "counted": counted, "capitalised": capitalised}
    templates.filters |= {"thousands": "{:,}".format}
    templates.tests["known"] = math.isfinite
    return templates


def percent(share: float) -> str:
    """Whole percent, but "0%" only for none and "100%" only for all."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _score(value: float) -> str:
    """Three digits, zeros included, so that a mean and its interval look alike."""
    return f"{value:#.3g}" if 0.001 <= abs(value) < 99 else number(value, 3)


def _rendered_cards(tables: ResultTables, count: int) -> list[str]:
    render = environment().get_template("card.html").module.card  # type: ignore[attr-defined]
    return [render(card) for card in cards(tables, count)]


def _views(tables: ResultTables, origin: Origin | None) -> dict[str, Any]:
    states = tables.status["status"].value_counts()
    return {
        "run": tables.run,
        "target": target_wording(tables),
        "asked": len(tables.status),
        "answers": len(tables.summary),
        **{state: int(states.get(state, 0)) for state in (FOUND, ALREADY_MET, NOT_FOUND)},
        "features": feature_uses(tables),
        "record": list(record_lines(tables.run)),
        "quality": assess(tables, origin),
    } | (_answer_figures(tables) if len(tables.summary) else {})


def _answer_figures(tables: ResultTables) -> dict[str, Any]:
    return {
        "typical_changes": int(tables.summary["changed"].quantile(0.5, interpolation="higher")),
        "on_data": tables.summary["on_data"].mean(),
        "real_on_data": ON_DATA_SHARE,
        "coherent": coherent_answers(tables).mean(),
        "noise": Settings.noise,
        "noise_draws": NOISE_DRAWS,
    }
