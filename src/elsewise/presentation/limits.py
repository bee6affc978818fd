"""Limits in words: "'age' can only rise"."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from elsewise.constraints import limits
from elsewise.constraints.entries import flat_list
from elsewise.constraints.limits import Limit
from elsewise.core.text import capitalised
from elsewise.presentation.language import later
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.steps import duration

_MOST_CHARACTERS = 120  # of a rule
_MOST_NAMES, _MOST_VALUES = 3, 4
# What follows a column's name, for the limits whose entry is not told.
_OF_A_COLUMN = {
    "immutable": later("cannot change"),
    "increase": later("can only rise"),
    "decrease": later("can only fall"),
    "derived": later("is computed from other details"),
    "clocks": later("changes only with time"),
    "special_codes": later("cannot change to or from a special code"),
    "one_hot": later("must be one of its categories"),
    "allowed": later("can only change to certain values"),
    limits.BLANK: later("cannot change to or from a blank"),
    limits.DATE_OR_ID: later("is held fixed, as a date or an ID"),
    limits.CATEGORIES: later("keeps to the categories that occur in the data"),
    limits.DATA_RANGE: later("stays within the data's range"),
    limits.ROUNDED: later("is rounded to the data's precision"),
}
_ASSUMED = {
    "immutable": later("is assumed to be fixed"),
    "increase": later("is assumed never to fall"),
    "decrease": later("is assumed never to rise"),
    "special_codes": later("is assumed to hold special codes"),
    "allowed": later("is assumed never to become an unknown or rare category"),
}


def clauses(phrasing: Phrasing, found: Iterable[Limit]) -> list[str]:
    """One for each limit, but one for all the fixed columns, so that they do not crowd out the others."""
    said, fixed = [], []
    for limit in found:
        if limit.kind == "immutable" and not limit.assumed:
            fixed.append(phrasing.mention(limit.column))
        else:
            said.append(clause(phrasing, limit))
    if fixed:
        names = phrasing.language.listed(fixed, _MOST_NAMES)
        said.append(phrasing.language.plural("{names} cannot change", "{names} cannot change", len(fixed), names=names))
    return list(dict.fromkeys(filter(None, said)))


def sentences(phrasing: Phrasing, found: Iterable[Limit]) -> list[str]:
    return list(dict.fromkeys(f"{capitalised(text)}." for limit in found if (text := clause(phrasing, limit))))


def clause(phrasing: Phrasing, limit: Limit) -> str:
    """Empty for an entry that limits nothing, such as a range with no ends."""
    language, say = phrasing.language, phrasing.say
    match limit.kind:
        case "max_changes":
            return language.plural(
                "at most {count} detail can change", "at most {count} details can change", limit.entry
            )
        case "mutable" | "together":
            names = language.listed([phrasing.mention(name) for name in limit.entry], 2 * _MOST_NAMES)
            if limit.kind == "together":
                return say("{names} keep to the data's combinations", names=names)
            return language.plural("only {names} can change", "only {names} can change", len(limit.entry), names=names)
        case "rules":
            text = phrasing.formula(limit.entry)
            return say("the rule {rule} must hold", rule=text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS))
        case limits.WAIT_PRECISION:
            return say("a wait keeps to the precision of {name}", name=phrasing.mention(limit.column))
    text = predicate(phrasing, limit)
    return text and say("{name} {limit}", name=phrasing.mention(limit.column), limit=text)


def predicate(phrasing: Phrasing, limit: Limit) -> str:
    """What follows a column's name to state a limit on it. To a person it is all one who set the limit."""
    say, name, entry = phrasing.say, limit.column, limit.entry
    if limit.assumed and not phrasing.personal:
        return say(_ASSUMED[limit.kind])
    match limit.kind:
        case "ranges":
            low, high = (None if end is None or math.isinf(float(end)) else phrasing.exact(name, end) for end in entry)
            if low and high:
                return say("must be from {low} to {high}", low=low, high=high)
            if low or high:
                return say("must be at least {low}", low=low) if low else say("must be at most {high}", high=high)
        case "allowed" if entry is not None:
            return say("can only change to {values}", values=_values(phrasing, name, entry))
        case "steps" if entry == 1:
            return say("must be a whole number")
        case "steps":
            return say("can only change to a multiple of {step}", step=phrasing.amount(name, entry))
        case "moves":
            return _moves(phrasing, name, *entry)
        case "windows" if entry is not None:
            return say("only falls to 0, after a wait of {time}", time=duration(entry, language=phrasing.language))
        case "follows":
            return say("must rise if {other} does", other=phrasing.mention(entry))
        case limits.OWN_CODE:
            return say("keeps its special code {code}", code=phrasing.exact(name, entry))
        case limits.FEW_VALUES:
            values = _values(phrasing, name, entry[0], entry[1] - len(entry[0]))
            return say("keeps to the data's values ({values})", values=values)
        case limits.PRECISION:
            return say("keeps to the data's precision (steps of {step})", step=phrasing.amount(name, entry))
        case limits.DATA_RANGE | limits.SEARCHED_RANGE if entry is not None:
            low, high = (phrasing.amount(name, end) for end in entry)
            if limit.kind == limits.DATA_RANGE:
                return say("stays within the data's range (about {low} to {high})", low=low, high=high)
            return say("stays within the range that is searched (about {low} to {high})", low=low, high=high)
    return say(_OF_A_COLUMN[limit.kind]) if limit.kind in _OF_A_COLUMN else ""


def _values(phrasing: Phrasing, name: Any, values: Sequence[Any], more: int = 0) -> str:
    shown = [phrasing.exact(name, value) for value in values]
    return phrasing.language.listed(shown, _MOST_VALUES, either=True, more=more)


def _moves(phrasing: Phrasing, name: Any, down: Any, up: Any) -> str:
    """Each end is None, an amount, a percentage as text, or both."""
    say = phrasing.say

    def signed(part: Any) -> float:
        return float(str(part).removesuffix("%"))

    def size(part: Any) -> str:
        if isinstance(part, str):
            return phrasing.language.digits(part.lstrip("+-"))
        if str(name) in phrasing.stated("order"):
            return phrasing.language.plural("{count} level", "{count} levels", int(abs(part)))
        return phrasing.unit(name).write_move(abs(part))

    def sizes(end: Any) -> str:
        return phrasing.language.listed([size(part) for part in flat_list(end, "") if 0 < abs(signed(part)) < math.inf])

    low = max(map(signed, flat_list(down, "")), default=-math.inf)
    high = min(map(signed, flat_list(up, "")), default=math.inf)
    if low == high == 0:
        return say(_OF_A_COLUMN["immutable"])
    if low >= 0 or high <= 0:
        least, most = (sizes(down), sizes(up)) if low >= 0 else (sizes(up), sizes(down))
        way = say(_OF_A_COLUMN["increase" if low >= 0 else "decrease"])
        by = [say("by at least {size}", size=least)] * bool(least) + [say("by at most {size}", size=most)] * bool(most)
        return f"{way}, {phrasing.language.listed(by)}" if by else way
    fall, rise = sizes(down), sizes(up)
    if fall and rise:
        return say("can fall by at most {fall} and rise by at most {rise}", fall=fall, rise=rise)
    return (
        say("can fall by at most {size}", size=fall) if fall else rise and say("can rise by at most {size}", size=rise)
    )
