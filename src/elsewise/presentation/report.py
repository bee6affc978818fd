"""The report: what a run found, in the sentences that open it and in the parts that its templates lay out."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from elsewise.constraints.assumptions import in_brief
from elsewise.core import causes
from elsewise.core.text import counted, percent, some
from elsewise.data.geometry import ON_DATA_SHARE
from elsewise.data.vocabulary import AGE
from elsewise.evaluation.metrics.change import NOISE_DRAWS
from elsewise.evaluation.metrics.inputs import Settings
from elsewise.presentation import gaps, letter, sentences
from elsewise.presentation.actions import action_phrase
from elsewise.presentation.features import FeatureUse, coherent_answers, feature_uses
from elsewise.presentation.follow_up import audiences
from elsewise.presentation.gaps import FEWEST_ROWS, grouping
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.quality import assess
from elsewise.presentation.reasons import Reason, ReasonCount, commonest, reasons_by_row
from elsewise.presentation.record import record_lines, target_wording
from elsewise.presentation.rendering import environment
from elsewise.presentation.rows import cards
from elsewise.results.record import Origin
from elsewise.results.schema import ALREADY_MET, FIXED, FOUND, NOT_FOUND
from elsewise.results.tables import ResultTables

TITLE = "What would change the model’s decision"
_PAGE_ROWS = 100
_MOST_ROWS = 100_000  # listed one by one; more would make a file too large to open
_NOTEBOOK_ROWS = 10
_NOTEBOOK_FEATURES = 15
_NOTEBOOK_CHARACTERS = 100_000  # of the rows, which can each hold 100 options of thousands of changes
_CAUSES = {
    causes.IMPOSSIBLE: "it is proved that no change within the stated limits works",
    causes.DATA_LIMITS: "no change works within the data’s values and the assumed limits, though one beyond them might",
    causes.SEARCH: "the search found none, though one may exist",
    causes.STOPPED: "the run ended before the search was finished",
    causes.MODEL: "the model fails on the row itself",
}
_FRAGILE = 0.9  # under this rate of survival, readers are pointed to the method that does better
_STOPS = {
    "time_limit": "at its time limit",
    "interrupt": "when it was interrupted",
    "terminate": "when the system told it to stop",
    "error": "on an error",
}


def document(
    tables: ResultTables,
    origin: Origin | None,
    group: Any = None,
    title: str | None = None,
    fields: Mapping[str, Any] | None = None,
) -> str:
    """A whole HTML page that needs no other file. `fields` are for the default letters that it opens."""
    phrasing = Phrasing(tables.run, english=True)
    audit = None if group is None else _audit(tables, group)  # first, so that a bad `group` is refused at once
    shared = letter.frame(Phrasing(tables.run, personal=True), title, letter.checked_fields(fields, True))
    has_letters = tables.run["target"] is not None
    headings = shared["headings"] if has_letters else None
    return (
        environment()
        .get_template("document.html")
        .render(
            _views(tables, phrasing, origin),
            title=TITLE if title is None else title,
            audit=audit,
            cards=_rendered_cards(tables, phrasing, _MOST_ROWS, headings, shared["greeting"]),
            page_rows=_PAGE_ROWS,
            most_features=None,
            own_page=shared,
            has_letters=has_letters,
            letter_style=letter.STYLE,
        )
    )


def fragment(tables: ResultTables, origin: Origin | None) -> str:
    """The same views for a notebook: the first rows only, and no script."""
    phrasing = Phrasing(tables.run, english=True)
    first = _rendered_cards(tables, phrasing, _NOTEBOOK_ROWS)
    fitting = [
        card for card, size in zip(first, accumulate(map(len, first)), strict=True) if size <= _NOTEBOOK_CHARACTERS
    ]
    views, template = _views(tables, phrasing, origin), environment().get_template("notebook.html")
    return template.render(views, audit=None, cards=fitting, most_features=_NOTEBOOK_FEATURES)


def _rendered_cards(
    tables: ResultTables, phrasing: Phrasing, count: int, headings: dict[str, str] | None = None, greeting: str = ""
) -> list[str]:
    render = environment().get_template("card.html").module.card  # type: ignore[attr-defined]
    return [render(card, headings, greeting) for card in cards(tables, phrasing, slice(0, count))]


def _audit(tables: ResultTables, group: Any) -> dict[str, Any] | None:
    found = grouping(tables, group)
    if not found.groups:
        return None
    drawn = {"conclusion": gaps.conclusion(found), "greatest": gaps.greatest_effort(found)}
    return {"name": found.name, "groups": found.groups, "fewest": FEWEST_ROWS} | drawn


def _views(tables: ResultTables, phrasing: Phrasing, origin: Origin | None) -> dict[str, Any]:
    states, uses = tables.status["status"].value_counts(), feature_uses(tables, phrasing)
    actions, reasons = tables.run.get("shared_actions", {}).get("actions", ()), reasons_by_row(tables, phrasing)
    return {
        "run": tables.run,
        "target": target_wording(phrasing),
        "audiences": audiences(tables, phrasing),
        "asked": len(tables.status),
        "answers": len(tables.summary),
        **{state: int(states.get(state, 0)) for state in (FOUND, ALREADY_MET, NOT_FOUND)},
        "left_out": " ".join(left_out(tables)),
        "stop": stop(phrasing),
        "help": commonest_advice(tables, uses),
        "best_action": best_action(tables),
        "reasons": (counts := commonest(reasons)),
        "with_reasons": len(reasons),
        "refused_for": refused_for(reasons, counts),
        "why_no_answer": why_no_answer(tables),
        "assumed": assumed(phrasing),
        "freed_traits": freed_traits(tables, phrasing),
        "proofs": proofs(tables),
        "survival": survival_of_all(tables),
        "survival_finding": survival_finding(tables),
        "given_models": sentences.given_models(tables.run),
        "broken_laws": broken_laws(tables),
        "actions": [action | {"phrase": action_phrase(phrasing, action)} for action in actions],
        "features": uses,
        "record": list(record_lines(phrasing)),
        "quality": assess(tables, origin),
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


def left_out(tables: ResultTables) -> Iterator[str]:
    """The rows of the user's file that the command did not explain."""
    counts, status = tables.run.get("left_out", {}), tables.status["status"]
    missing, unasked = counts.get("missing"), counts.get("unasked")
    if missing:  # with `unasked` too, a slow model was not asked about every row
        taken = int((status != ALREADY_MET).sum())
        total, others = ("At least", "the others") if unasked else ("In all,", f"the other {missing:,}")
        yield (
            f"{total} {counted(taken + missing, 'row')} miss the target. This report covers the first {taken:,}, and "
            f"leaves out {others}."
        )
    elif unasked:
        yield (
            f"This report covers the first {len(status):,} of {counted(len(status) + unasked, 'row')}, and leaves out "
            f"the other {unasked:,}."
        )
    if blank := counts.get("blank"):
        yield f"It leaves out {counted(blank, 'row')} with blanks, which the model cannot take."


def stop(phrasing: Phrasing) -> str:
    """When a run that ended early did so."""
    stopped, error = phrasing.run.get("stopped"), phrasing.run.get("error")
    if not stopped:
        return ""
    return f"{_STOPS[stopped]}. Rows that it did not finish count as having no answer." + (
        f" The error was: {error}" if error else ""
    )


def assumed(phrasing: Phrasing) -> str:
    """The limits that nobody stated."""
    lines = phrasing.run.get("assumed", ())
    return " ".join(in_brief((phrasing.name(line["column"]), line["limit"]) for line in lines))


def freed_traits(tables: ResultTables, phrasing: Phrasing) -> str:
    """How many answers change a protected trait, or lower an age, that the user let change."""
    if not (freed := {str(line["column"]): line["trait"] for line in phrasing.run.get("freed", ())}):
        return ""
    changes, groups = tables.changes, phrasing.stated("one_hot")
    freed |= {group: freed[name] for group, names in groups.items() for name in map(str, names) if name in freed}
    trait = changes["feature"].map(lambda name: freed.get(str(name)))
    touched = changes[trait.notna() & ~((trait == AGE) & (changes["new_number"] > changes["old_number"]))]
    counts = touched["feature"].map(phrasing.name).value_counts()
    changed = len(touched[["row", "rank"]].drop_duplicates())
    verb = "changes" if changed == 1 else "change"
    text = f"{changed:,} of {counted(len(tables.summary), 'answer')} {verb} a protected trait"
    if not changed:
        return f"{text}, although {some([phrasing.name(name) for name in freed if name not in groups])} could change."
    each = some([f"{name} in {count:,}" for name, count in counts.items()])
    return f"{text}: {each}. Such answers show how the model decides. They are no advice to give."


def refused_for(by_row: dict[int, list[Reason]], counts: list[ReasonCount]) -> str:
    """The commonest reasons, and how many rows are refused for something that they cannot change."""
    if not by_row:
        return ""
    fixed = [[reason.changeable == FIXED for reason in own] for own in by_row.values()]
    first, among = sum(own[0] for own in fixed), sum(map(any, fixed))
    named = "; ".join(f"{line.subject} ({counted(line.rows, 'row')})" for line in counts[:3])
    text = f"The commonest {'reasons' if len(counts) > 1 else 'reason'}: {named}."
    if not among:
        return f"{text} No row has a principal reason that it cannot change."
    return (
        f"{text} For {among:,} of {counted(len(by_row), 'row')}, a principal reason is something that they cannot "
        f"change. For {first:,} it is the first reason."
    )


def best_action(tables: ResultTables) -> str:
    if (shared := tables.run.get("shared_actions")) and shared["actions"]:
        served, rows, count = (
            sum(action["served"] for action in shared["actions"]),
            shared["rows"],
            len(shared["actions"]),
        )
        first, which = shared["actions"][0], "explained rows" if any(left_out(tables)) else "rows"
        text = action_phrase(Phrasing(tables.run, english=True), first) + (
            f". That is the cheapest shared action for {first['served']:,} "
            f"of the {rows:,} {which} that miss the target."
        )
        return text if count == 1 else f"{text} Together, {count} actions serve {served:,} ({percent(served / rows)})."
    return ""


def commonest_advice(tables: ResultTables, uses: list[FeatureUse]) -> str:
    found = int((tables.status["status"] == FOUND).sum())
    moves = [move for use in uses for move in use.moves if move.advice]
    if found < 2 or not moves:
        return ""
    most = max(moves, key=lambda move: move.rows)
    if most.rows == 1:
        return "No two rows are advised to make the same change."
    return f"The most common advice is to {most.advice}. It is part of an answer for {most.rows:,} of {found:,} rows."


def why_no_answer(tables: ResultTables) -> str:
    counts = tables.status["cause"].value_counts() if "cause" in tables.status else {}
    return " ".join(
        f"For {counted(counts[cause], 'row')}, {meaning}." for cause, meaning in _CAUSES.items() if cause in counts
    )


def proofs(tables: ResultTables) -> str:
    """Of the first options, since a later one is the smallest only among those unlike the earlier ones."""
    if "proof" not in tables.details:
        return ""
    first = tables.details.loc[tables.details["rank"] == 1, "proof"]
    optimal = int((first == "optimal").sum())
    text = f"For {optimal:,} of {counted(len(first), 'answered row')}, the first option is proved to be the smallest"
    text += f" permitted change that works, {sentences.scope(Phrasing(tables.run, english=True))}."
    return text if optimal == len(first) else f"{text} For the others, the proof was not finished."


def broken_laws(tables: ResultTables) -> str:
    count = int((~tables.summary["possible"]).sum()) if "possible" in tables.summary else 0
    if not count:
        return ""
    return (
        f"{count:,} of {counted(len(tables.summary), 'answer')} may not be possible, because "
        f"{'it breaks' if count == 1 else 'each breaks'} a pattern that real rows keep. Check before passing them on."
    )


class Survival(NamedTuple):
    """How many of a run's answers a retrained model can be expected to accept."""

    share: float
    answers: int  # that were judged
    asked_for: bool  # or else the command measured it afterwards


def survival_of_all(tables: ResultTables) -> Survival | None:
    if "survival" in tables.details and len(tables.details):
        return Survival(float(tables.details["survival"].mean()), len(tables.details), True)
    measured = tables.run.get("survival")
    return Survival(measured["share"], measured["answers"], False) if measured else None


def survival_finding(tables: ResultTables) -> str:
    """Empty if survival was neither asked for nor measured."""
    if (found := survival_of_all(tables)) is None:
        return ""
    subject = "an answer" if len(tables.summary) > 1 else "the answer"
    rate = sentences.survival_rate(Phrasing(tables.run, english=True), found.share)
    text = f"The chance that {subject} still works after the model is retrained is {rate}."
    if found.asked_for or found.share >= _FRAGILE:
        return text
    cure = "For answers that last, run the command with --survive 0.9."
    return f"{text} Advice that takes months to follow may fail by then. {cure}"
