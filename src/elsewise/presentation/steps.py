"""An answer's changes as steps that a person can take: "raise income from 3,583 to at least 4,200"."""

import math
from typing import NamedTuple

import numpy as np

from elsewise.core.text import capitalised, counted, joined
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.tables import Answer, ChangeLine

# The kinds of step, in the order in which they are told.
REQUIRED = "required"
FORCED = "forced"  # the model does not need it, but a law of the data does
OPTIONAL = "optional"
ENSUING = "ensuing"  # nobody makes it: it follows from the others
KINDS = (REQUIRED, FORCED, OPTIONAL, ENSUING)
FORCED_OPENING = "To keep the values consistent, also"
_WHOLE = 1e-6  # a count of months, weeks or days this near to a whole number is one
_MOST_DAYS = 100  # a longer wait is told in months


class Step(NamedTuple):
    kind: str
    text: str
    change: ChangeLine
    objection: str  # empty for a coherent change
    is_wait: bool = False

    @property
    def sentence(self) -> str:
        """The step as an item of a list."""
        opening = {OPTIONAL: "Optional: ", ENSUING: "As a result, "}.get(self.kind, "")
        return capitalised(f"{opening}{self.text}.")


def steps(phrasing: Phrasing, answer: Answer) -> list[Step]:
    """A step for each change, in the order of `KINDS`. A wait is one step, from which the clocks' changes ensue."""
    clocks = phrasing.stated("clocks") if answer.line.wait > 0 else {}
    following = {*phrasing.stated("derived"), *map(str, answer.line.effects), *clocks}
    waits = [change for change in answer.changes if str(change.feature) in clocks]
    if not waits and all(str(change.feature) in following for change in answer.changes):
        following = set()
    found = [
        Step(
            _kind(answer, clock),
            _wait(phrasing, answer.line.wait, waits),
            clock,
            phrasing.objection(clock, answer.line),
            True,
        )
        for clock in waits[:1]
    ]
    for change in answer.changes:
        kind = ENSUING if str(change.feature) in following else _kind(answer, change)
        name = phrasing.name(change.feature)
        if kind != ENSUING and phrasing.is_amount(change):
            text = _move(phrasing, change, bool(answer.line.for_laws))
        else:
            old, new = _quoted(phrasing, change)
            text = f"{name} goes from {old} to {new}" if kind == ENSUING else f"change {name} from {old} to {new}"
        objection = "" if str(change.feature) in clocks else phrasing.objection(change, answer.line)
        found.append(Step(kind, text, change, objection))
    if not any(step.kind == REQUIRED for step in found):  # the model needs some of them, though no single one
        found = [step._replace(kind=REQUIRED) if step.kind == FORCED else step for step in found]
    return sorted(found, key=lambda step: KINDS.index(step.kind))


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


def _kind(answer: Answer, change: ChangeLine) -> str:
    return FORCED if str(change.feature) in answer.line.for_laws else REQUIRED if change.needed else OPTIONAL


def _quoted(phrasing: Phrasing, change: ChangeLine) -> tuple[str, str]:
    old, new = phrasing.shown(change)
    # Or "from 1 to 4 years to none" could be read in two ways.
    return (f"'{old}'", f"'{new}'") if " " in old + new and not phrasing.is_amount(change) else (old, new)


def _wait(phrasing: Phrasing, years: float, clocks: list[ChangeLine]) -> str:
    """Only the finest clock has room in its interval, since the others follow it."""
    text, rates = f"wait {duration(years)}", phrasing.stated("clocks")
    if any(clock.open_ended or not math.isfinite(clock.works_to) for clock in clocks):
        return text
    longest = years + max((clock.works_to - clock.new_number) / rates[str(clock.feature)] for clock in clocks)
    whole_months = math.floor(longest * 12 + _WHOLE) / 12
    return f"{text} (but no longer{f' than {duration(whole_months)}' if whole_months > years + _WHOLE else ''})"


def _move(phrasing: Phrasing, change: ChangeLine, is_tied: bool) -> str:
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
        # Where changes are tied by a law, each may be pinned only because the other is held.
        return f"{start} {new}" if is_tied else f"{start} exactly {new}"
    return f"{start} {new} (but no {'higher' if rises else 'lower'})"


def _end(phrasing: Phrasing, change: ChangeLine, end: float) -> str:
    """An end of a change's interval, rounded inwards; empty if it is unknown, or the new value itself."""
    if not math.isfinite(end) or math.isclose(end, change.new_number, rel_tol=1e-12):
        return ""
    if not float(end).is_integer():  # shed the noise of binary fractions, which would turn 0.7 into 0.69999
        end = float(str(np.float32(end))) if float(np.float32(end)) == end else float(f"{end:.13g}")
    return phrasing.unit(change.feature).write(end, *sorted([end, end + (change.new_number - end) / 3]))
