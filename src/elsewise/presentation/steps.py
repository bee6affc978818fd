"""An answer's changes as steps that a person can take: "raise income from 3,583 to at least 4,200".

A step permits no more than is proved. `results.tables.answers` gives no ends for a range that is not.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from elsewise.core.text import capitalised
from elsewise.presentation.language import Language, language_of
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.schema import ChangeLine
from elsewise.results.tables import Answer, AnswerLine

# The kinds of step, in the order in which they are told.
REQUIRED = "required"
FORCED = "forced"  # the model does not need it, but a law of the data does
TYPICAL = "typical"  # nor this one, which makes the answer like real rows that meet the target
ENSUING = "ensuing"  # nobody makes it: it follows from the others
KINDS = (REQUIRED, FORCED, TYPICAL, ENSUING)
_WHOLE = 1e-6  # a count of months, weeks or days this near to a whole number is one
_MONTHS, _WEEKS, _DAYS, _HOURS = 12, 52, 365, 365 * 24  # in a year
_CALENDAR = 3 / _DAYS  # how far some months on a calendar can be from as many twelfths of a year
_MOST_ROUNDING = 0.2  # of a wait


class Step(NamedTuple):
    kind: str
    text: str
    change: ChangeLine
    objection: str  # empty for a coherent change
    is_one_figure: bool = False  # it names an amount, and permits no other


def steps(phrasing: Phrasing, answer: Answer) -> list[Step]:
    """A step for each change, in the order of `KINDS`. A wait is one step, from which the clocks' changes ensue."""
    line = answer.line
    clocks = phrasing.timed if line.wait > 0 else set()
    following = {*phrasing.stated("derived"), *map(str, line.effects), *clocks}
    waits = [change for change in answer.changes if str(change.feature) in clocks]
    if not waits and all(str(change.feature) in following for change in answer.changes):
        following = set()

    def kind_of(change: ChangeLine) -> str:
        name = str(change.feature)
        return FORCED if name in line.for_laws else TYPICAL if name in line.for_likelihood else REQUIRED

    found = [
        Step(kind_of(clock), _wait(phrasing, line, waits), clock, phrasing.objection(clock, line))
        for clock in waits[:1]
    ]
    for change in answer.changes:
        kind = ENSUING if str(change.feature) in following else kind_of(change)
        objection = "" if str(change.feature) in clocks else phrasing.objection(change, line)
        if kind != ENSUING and phrasing.is_amount(change):
            end = _far_end(phrasing, change)
            found.append(Step(kind, _move(phrasing, change, end), change, objection, not (end or change.open_ended)))
        else:
            found.append(Step(kind, _change(phrasing, change, kind == ENSUING), change, objection))
    if not any(step.kind == REQUIRED for step in found):  # the model needs some of them, though no single one
        found = [step if step.kind == ENSUING else step._replace(kind=REQUIRED) for step in found]
    return sorted(found, key=lambda step: KINDS.index(step.kind))


def as_item(phrasing: Phrasing, step: Step) -> str:
    """The step as a sentence in a list."""
    if step.kind == ENSUING:
        return phrasing.say("As a result, {steps}.", steps=step.text)
    return f"{capitalised(step.text)}."


def in_a_row(language: Language, parts: list[str]) -> str:
    """Steps in running text, with a comma before the last if one of them holds an "and" of its own."""
    conjunction = language.listed(["", ""])
    if len(parts) > 1 and any(conjunction in part for part in parts):
        return f"{', '.join(parts[:-1])},{conjunction}{parts[-1]}"
    return language.listed(parts)


def duration(
    years: float, longest: float = 0.0, language: Language | None = None, *, clock_rates: Collection[float] = ()
) -> str:
    """A time in the largest unit that tells it exactly, or else rounded up to one that stays within `longest`.

    It must be long enough by each clock: 3 months on a calendar may fall short of 13 weeks, and 26 weeks of 6 months.
    """
    rates = [_MONTHS, _WEEKS]
    if max(clock_rates, default=0) > _MONTHS and not _is_whole(years):
        rates = [_WEEKS] if set(clock_rates) == {_WEEKS} else []
    if exact := next((rate for rate in rates if _is_whole(years * rate)), None):
        return _counted(language or language_of(), round(years * exact), exact)
    most = max(min(longest, (1 + _MOST_ROUNDING) * years), years)
    months, weeks = math.ceil((years + _CALENDAR) * _MONTHS), math.ceil(years * _DAYS / 7 - _WHOLE)
    if months / _MONTHS + _CALENDAR <= most:
        count, rate = months, _MONTHS
    elif 7 * weeks / _DAYS <= most + _WHOLE / _DAYS:
        count, rate = weeks, _WEEKS
    else:
        rate = _HOURS if _is_whole(years * _HOURS) and not _is_whole(years * _DAYS) and years * _DAYS < 30 else _DAYS
        count = math.ceil(years * rate - _WHOLE)
    return _counted(language or language_of(), count, rate)


def _counted(language: Language, count: int, rate: int) -> str:
    if rate == _WEEKS:
        return language.plural("{count} week", "{count} weeks", count)
    if rate == _DAYS:
        return language.plural("{count} day", "{count} days", count)
    if rate == _HOURS:
        return language.plural("{count} hour", "{count} hours", count)
    years, months = divmod(count, _MONTHS)
    parts = [language.plural("{count} year", "{count} years", years)] * bool(years)
    return language.listed(parts + [language.plural("{count} month", "{count} months", months)] * bool(months))


def _is_whole(count: float) -> bool:
    return abs(count - round(count)) < _WHOLE


def _wait(phrasing: Phrasing, answer: AnswerLine, clocks: list[ChangeLine]) -> str:
    years, longest = answer.wait, max(answer.wait, answer.longest_wait if answer.ranges_proved else 0)
    language, stated = phrasing.language, phrasing.stated("clocks")
    rates = [stated.get(str(clock.feature), 0) for clock in clocks]
    by_days = any(rate > _MONTHS for rate in rates)
    if any(clock.open_ended for clock in clocks):
        return phrasing.say("wait at least {time}", time=duration(years, math.inf, language, clock_rates=rates))
    # The end is rounded down, to the largest unit that leaves some room.
    months = math.floor((longest - _CALENDAR * by_days) * _MONTHS + _WHOLE)
    if months / _MONTHS > years * (1 + _MOST_ROUNDING * by_days) + _WHOLE:
        count, rate = months, _MONTHS
    else:
        rate = _WEEKS if _is_whole(longest * _WEEKS) else _DAYS
        count = math.floor(longest * rate + _WHOLE)
    if count <= math.ceil(years * rate - _WHOLE) or not (by_days or rate == _MONTHS):
        return phrasing.say("wait {time}", time=duration(years, longest, language, clock_rates=rates))
    least = duration(years, months / _MONTHS if rate == _MONTHS else years, language, clock_rates=rates)
    return phrasing.say(
        "wait at least {time}, but no longer than {longest}", time=least, longest=_counted(language, count, rate)
    )


def _change(phrasing: Phrasing, change: ChangeLine, ensues: bool) -> str:
    say, name = phrasing.say, phrasing.name(change.feature)
    old, new = phrasing.shown_in_sentence(change, follows=ensues)
    if ensues:
        return say("{name} goes from {old} to {new}", name=name, old=old, new=new)
    return say("change {name} from {old} to {new}", name=name, old=old, new=new)


def _move(phrasing: Phrasing, change: ChangeLine, end: str) -> str:
    say, name, (old, new) = phrasing.say, phrasing.name(change.feature), phrasing.shown(change)
    rises = change.new_number > change.old_number
    if change.open_ended and (end or change.new_number):  # "to at most 0" would be silly where 0 is the end
        if rises:
            return say("raise {name} from {old} to at least {new}", name=name, old=old, new=new)
        return say("lower {name} from {old} to at most {new}", name=name, old=old, new=new)
    if end and rises:
        return say("raise {name} from {old} to between {low} and {high}", name=name, old=old, low=new, high=end)
    if end:
        return say("lower {name} from {old} to between {low} and {high}", name=name, old=old, low=end, high=new)
    if rises:
        return say("raise {name} from {old} to {new}", name=name, old=old, new=new)
    return say("lower {name} from {old} to {new}", name=name, old=old, new=new)


def _far_end(phrasing: Phrasing, change: ChangeLine) -> str:
    """How far a change may go, rounded inwards; empty if that is not known, or is the new value itself."""
    end = change.works_to if change.new_number > change.old_number else change.works_from
    if not math.isfinite(end) or math.isclose(end, change.new_number, rel_tol=1e-12):
        return ""
    if not float(end).is_integer():  # shed the noise of binary fractions, which would turn 0.7 into 0.69999
        end = float(str(np.float32(end))) if float(np.float32(end)) == end else float(f"{end:.13g}")
    return phrasing.unit(change.feature).write(end, *sorted([end, end + (change.new_number - end) / 3]))
