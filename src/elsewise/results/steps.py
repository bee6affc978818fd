"""An answer's changes as steps that a person can take: "raise income from 3,583 to at least 4,200"."""

import math
from typing import NamedTuple

import numpy as np

from elsewise.core.text import counted, joined
from elsewise.results.lines import Answer, ChangeLine
from elsewise.results.phrasing import Phrasing

REQUIRED, OPTIONAL, ENSUING = "required", "optional", "ensuing"
_WHOLE = 1e-6  # a count of months, weeks or days this near to a whole number is one
_MOST_DAYS = 100  # a longer wait is told in months


class Step(NamedTuple):
    kind: str  # an ensuing change is one that nobody makes: it follows from the others
    text: str
    change: ChangeLine
    objection: str  # empty for a coherent change
    is_wait: bool = False


def steps(phrasing: Phrasing, answer: Answer) -> list[Step]:
    """A step for each change, in their order. A wait comes first, and the clocks' own changes ensue from it."""
    clocks = phrasing.stated("clocks") if answer.line.wait > 0 else {}
    following = {*phrasing.stated("derived"), *map(str, answer.line.effects), *clocks}
    waits = [change for change in answer.changes if str(change.feature) in clocks][:1]
    if not waits and all(str(change.feature) in following for change in answer.changes):
        following = set()
    found = [
        Step(_kind(clock), _wait(phrasing, answer.line.wait, clock), clock, phrasing.objection(clock), True)
        for clock in waits
    ]
    for change in answer.changes:
        kind, name = ENSUING if str(change.feature) in following else _kind(change), phrasing.name(change.feature)
        if kind != ENSUING and phrasing.is_amount(change):
            text = _move(phrasing, change)
        else:
            old, new = _quoted(phrasing, change)
            text = f"{name} goes from {old} to {new}" if kind == ENSUING else f"change {name} from {old} to {new}"
        found.append(Step(kind, text, change, "" if str(change.feature) in clocks else phrasing.objection(change)))
    return found


def listed(parts: list[str]) -> str:
    """As `joined`, with a comma before the last "and" if a part holds an "and" of its own."""
    if len(parts) > 1 and any(" and " in part for part in parts):
        return f"{', '.join(parts[:-1])}, and {parts[-1]}"
    return joined(parts)


def duration(years: float) -> str:
    """A time in the largest unit that tells it exactly, or else rounded up, since a shorter wait may not do."""
    days = years * 365
    if not _is_whole(years * 12) and days <= _MOST_DAYS:
        weeks = years * 52
        return counted(round(weeks), "week") if _is_whole(weeks) else counted(math.ceil(days - _WHOLE), "day")
    whole, months = divmod(math.ceil(years * 12 - _WHOLE), 12)
    return joined([counted(count, unit) for count, unit in ((whole, "year"), (months, "month")) if count])


def least_that_works(phrasing: Phrasing, change: ChangeLine) -> str:
    """The end of a change's interval that lies towards its old value; empty if that is the new value itself."""
    if not phrasing.is_amount(change) or not change.needed:
        return ""
    return _end(phrasing, change, change.works_from if change.new_number > change.old_number else change.works_to)


def _is_whole(count: float) -> bool:
    return abs(count - round(count)) < _WHOLE


def _kind(change: ChangeLine) -> str:
    return REQUIRED if change.needed else OPTIONAL


def _quoted(phrasing: Phrasing, change: ChangeLine) -> tuple[str, str]:
    old, new = phrasing.shown(change)
    # Or "from 1 to 4 years to none" could be read in two ways.
    return (f"'{old}'", f"'{new}'") if " " in old + new and not phrasing.is_amount(change) else (old, new)


def _wait(phrasing: Phrasing, years: float, clock: ChangeLine) -> str:
    text = f"wait {duration(years)}"
    if clock.open_ended or not math.isfinite(clock.works_to):
        return text
    longest = years + (clock.works_to - clock.new_number) / phrasing.stated("clocks")[str(clock.feature)]
    whole_months = math.floor(longest * 12 + _WHOLE) / 12
    return f"{text} (but no longer{f' than {duration(whole_months)}' if whole_months > years + _WHOLE else ''})"


def _move(phrasing: Phrasing, change: ChangeLine) -> str:
    (old, new), rises = phrasing.shown(change), change.new_number > change.old_number
    start = f"{'raise' if rises else 'lower'} {phrasing.name(change.feature)} from {old} to"
    end = change.works_to if rises else change.works_from
    if math.isnan(end):
        return f"{start} {new}"
    if change.open_ended or math.isinf(end):
        has_room = change.needed and end != change.new_number
        return f"{start} {'at least' if rises else 'at most'} {new}" if has_room else f"{start} {new}"
    if furthest := _end(phrasing, change, end):
        return f"{start} between {new} and {furthest}" if rises else f"{start} between {furthest} and {new}"
    if change.works_from == change.works_to:
        return f"{start} exactly {new}"
    return f"{start} {new} (but no {'higher' if rises else 'lower'})"


def _end(phrasing: Phrasing, change: ChangeLine, end: float) -> str:
    """An end of a change's interval, rounded inwards; empty if it is unknown, or the new value itself."""
    if not math.isfinite(end) or math.isclose(end, change.new_number, rel_tol=1e-12):
        return ""
    if not float(end).is_integer():  # shed the noise of binary fractions, which would turn 0.7 into 0.69999
        end = float(str(np.float32(end))) if float(np.float32(end)) == end else float(f"{end:.13g}")
    return phrasing.unit(change.feature).write(end, *sorted([end, end + (change.new_number - end) / 3]))
