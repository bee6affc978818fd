"""Shared actions in words. Each is a set of changes that is given to many rows alike."""

from collections.abc import Mapping
from typing import Any

from elsewise.core.text import capitalised, counted, number, percent
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import duration, in_a_row


def action_sentences(run: Mapping[str, Any]) -> list[str]:
    """Each action of `run["shared_actions"]`, with the share of rows that it serves and its mean cost."""
    phrasing, rows = Phrasing(run, english=True), run["shared_actions"]["rows"]
    return [
        f"{action_phrase(phrasing, action)}: this serves {action['served']:,} of {counted(rows, 'row')} "
        f"({percent(action['served'] / rows)}), at a mean cost of {number(action['cost'], 3)}."
        for action in run["shared_actions"]["actions"]
    ]


def action_phrase(phrasing: Phrasing, action: dict[str, Any]) -> str:
    """ "Raise income by $500 and change housing to 'renting'"."""
    clocks = phrasing.timed if action.get("wait") else ()
    parts = [f"wait {duration(action['wait'], clock_rates=phrasing.clock_rates)}"] if clocks else []
    for change in action["changes"]:
        feature = change["feature"]
        if str(feature) in clocks:
            continue
        if change["add"] is None:
            parts.append(f"change {phrasing.name(feature)} to '{phrasing.level(feature, change['set'])}'")
        else:
            way = "raise" if change["add"] > 0 else "lower"
            parts.append(f"{way} {phrasing.name(feature)} {_how_far(phrasing, change)}")
    return capitalised(in_a_row(phrasing.language, parts))


def _how_far(phrasing: Phrasing, change: dict[str, Any]) -> str:
    """What the action's rows really do, since an amount stops at each row's limits. See `explaining.actions.Stops`."""
    stops = change.get("stops", {"most": abs(change["add"]), "in_full": True})
    most, end = phrasing.unit(change["feature"]).write_move(stops["most"]), stops.get("end")
    end = None if end is None else phrasing.amount(change["feature"], end)
    if stops.get("otherwise"):
        return f"by up to {most}, as far as each row's limits allow"
    if share := stops.get("share"):
        text = f"by {number(100 * share, 12)}%, up to {most}"
    elif end and not stops["in_full"]:
        return f"to {end}"
    else:
        text = f"by {most}"
    return f"{text} (at most as far as {end})" if end else text
