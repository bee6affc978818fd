"""The report's parts, put into its templates."""

from itertools import accumulate
from typing import Any

from elsewise.groups.gaps import FEWEST_ROWS, grouping
from elsewise.manifold.geometry import ON_DATA_SHARE
from elsewise.metrics.change import NOISE_DRAWS
from elsewise.metrics.settings import Settings
from elsewise.report import findings, groups, letter
from elsewise.report.features import coherent_answers, feature_uses
from elsewise.report.quality import assess
from elsewise.report.record import record_lines, target_wording
from elsewise.report.rendering import TITLE, environment
from elsewise.report.rows import cards, held
from elsewise.results import assurances
from elsewise.results.actions import action_phrase
from elsewise.results.origin import Origin
from elsewise.results.phrasing import Phrasing
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, ResultTables

_PAGE_ROWS = 100
_MOST_ROWS = 100_000  # listed one by one; more would make a file too large to open
_NOTEBOOK_ROWS = 10
_NOTEBOOK_FEATURES = 15
_NOTEBOOK_CHARACTERS = 100_000  # of the rows, which can each hold 100 options of thousands of changes


def document(tables: ResultTables, origin: Origin | None, group: Any = None, title: str | None = None) -> str:
    """A whole HTML page that needs no other file."""
    phrasing = Phrasing(tables.run)
    audit = None if group is None else _audit(tables, group)  # first, so that a bad `group` is refused at once
    return (
        environment()
        .get_template("document.html")
        .render(
            _views(tables, phrasing, origin),
            title=TITLE if title is None else title,
            audit=audit,
            cards=_rendered_cards(tables, phrasing, _MOST_ROWS),
            page_rows=_PAGE_ROWS,
            most_features=None,
            held=held(phrasing),
            letter_style=letter.STYLE,
        )
    )


def fragment(tables: ResultTables, origin: Origin | None) -> str:
    """The same views for a notebook: the first rows only, and no script."""
    phrasing = Phrasing(tables.run)
    first = _rendered_cards(tables, phrasing, _NOTEBOOK_ROWS)
    fitting = [
        card for card, size in zip(first, accumulate(map(len, first)), strict=True) if size <= _NOTEBOOK_CHARACTERS
    ]
    views, template = _views(tables, phrasing, origin), environment().get_template("notebook.html")
    return template.render(views, audit=None, cards=fitting, most_features=_NOTEBOOK_FEATURES)


def _rendered_cards(tables: ResultTables, phrasing: Phrasing, count: int) -> list[str]:
    render = environment().get_template("card.html").module.card  # type: ignore[attr-defined]
    return [render(card, True) for card in cards(tables, phrasing, slice(0, count))]


def _audit(tables: ResultTables, group: Any) -> dict[str, Any] | None:
    found = grouping(tables, group)
    if not found.groups:
        return None
    drawn = {"conclusion": groups.conclusion(found), "greatest": groups.greatest_effort(found)}
    return {"name": found.name, "groups": found.groups, "fewest": FEWEST_ROWS} | drawn


def _views(tables: ResultTables, phrasing: Phrasing, origin: Origin | None) -> dict[str, Any]:
    states, uses = tables.status["status"].value_counts(), feature_uses(tables, phrasing)
    shared = tables.run.get("shared_actions", {"actions": []})
    return {
        "run": tables.run,
        "target": target_wording(tables, phrasing),
        "asked": len(tables.status),
        "answers": len(tables.summary),
        **{state: int(states.get(state, 0)) for state in (FOUND, ALREADY_MET, NOT_FOUND)},
        "left_out": " ".join(findings.left_out(tables)),
        "stop": findings.stop(phrasing),
        "help": findings.help_for_most(tables, uses),
        "why_no_answer": findings.why_no_answer(tables),
        "assumed": findings.assumed(phrasing),
        "freed_traits": findings.freed_traits(tables, phrasing),
        "proofs": findings.proofs(tables),
        "survival": assurances.survival_of_all(tables),
        "survival_finding": assurances.survival_finding(tables),
        "given_models": assurances.given_models(tables.run),
        "broken_laws": findings.broken_laws(tables),
        "actions": [action | {"phrase": action_phrase(phrasing, action)} for action in shared["actions"]],
        "features": uses,
        "record": list(record_lines(phrasing)),
        "quality": assess(tables, phrasing, origin),
    } | (_answer_figures(tables) if len(tables.summary) else {})


def _answer_figures(tables: ResultTables) -> dict[str, Any]:
    summary = tables.summary
    return {
        "typical_changes": int(summary["changed"].quantile(0.5, interpolation="higher")),
        "possible": summary["possible"].mean() if "possible" in summary else None,
        "on_data": summary["on_data"].mean(),
        "real_on_data": ON_DATA_SHARE,
        "coherent": coherent_answers(tables).mean(),
        "noise": Settings.noise,
        "noise_draws": NOISE_DRAWS,
    }
