"""Shared actions in words. Each is a set of changes that is given to many rows alike."""

from typing import Any

from elsewise.core.text import capitalised, counted, number, percent
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import duration, in_a_row


def action_sentences(run: dict[str, Any]) -> list[str]:
    """Each action of `run["shared_actions"]`, with the share of rows that it serves and its mean cost."""
    phrasing, rows = Phrasing(run), run["shared_actions"]["rows"]
    return [
        f"{action_phrase(phrasing, action)}: this serves {action['served']:,} of {counted(rows, 'row')} "
        f"({percent(action['served'] / rows)}), at a mean cost of {number(action['cost'], 3)}."
        for action in run["shared_actions"]["actions"]
    ]


def action_phrase(phrasing: Phrasing, action: dict[str, Any]) -> str:
    """ "Raise income by $500 and change housing to 'renting'"."""
    clocks = phrasing.stated("clocks") if action.get("wait") else ()
    parts = [f"wait {duration(action['wait'])}"] if clocks else []
    for change in action["changes"]:
        feature, amount = change["feature"], change["add"]
        if str(feature) in clocks:
            continue
        if amount is None:
            parts.append(f"change {phrasing.name(feature)} to '{phrasing.level(feature, change['set'])}'")
        else:
            size = float(f"{abs(amount):.13g}")  # rounded up for display, since less may not do
            text = phrasing.unit(feature).write_move(size)
            parts.append(f"{'raise' if amount > 0 else 'lower'} {phrasing.name(feature)} by {text}")
    return capitalised(in_a_row(phrasing.language, parts))
