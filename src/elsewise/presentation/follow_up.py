"""A follow-up in words: who must be told what, and for each person what they have achieved or what has changed."""

import datetime as dt
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from elsewise.presentation.language import later
from elsewise.presentation.phrasing import Phrasing, row_name
from elsewise.presentation.steps import duration
from elsewise.results.schema import ADJUSTED, KEPT, LOST, MET, MODEL_CHANGED, NONE, REPLACED, ROW_CHANGED, ChangeLine
from elsewise.results.tables import ResultTables, RowLine, of_rows, row_lines

_MOST_NAMED = 20
_OTHER_OPTION, _FIRST_ANSWER, _NO_LONGER_MET = "other option", "first answer", "no longer met"
# By kind of news, the most urgent first.
_NEWS = {
    LOST: later("The earlier advice no longer works, and there is no other answer."),
    _NO_LONGER_MET: later("The target was met before, and no longer is."),
    REPLACED: later("The earlier advice no longer works, and the new answer changes other features."),
    ADJUSTED: later("The same features still work, with other amounts."),
    _OTHER_OPTION: later("One earlier option no longer works, and another still does."),
    _FIRST_ANSWER: later("There is an answer now, where there was none."),
    MET: later("The target is met now."),
    KEPT: later("The earlier advice still holds."),
    NONE: later("There is still no answer."),
}
_WHY = {
    MODEL_CHANGED: later("Our criteria have changed since then, and the steps that we suggested are no longer enough."),
    ROW_CHANGED: later("As things stand today, the steps that we suggested are no longer enough, or not possible."),
}
_TO_THE_PERSON = {
    _NO_LONGER_MET: later("Your details met our criteria then, and no longer do."),
    REPLACED: later("We now suggest different steps."),
    ADJUSTED: later("Changing the same details would still work, but the figures are new."),
    _OTHER_OPTION: later("One of the options that we gave you no longer works, but another still does."),
    _FIRST_ANSWER: later("We can now suggest a way forward."),
    KEPT: later("That advice still holds."),
}


class Audience(NamedTuple):
    """The people who have one kind of news."""

    rows: int
    news: str
    names: str
    must_be_told: bool


def _kind(now: RowLine) -> str:
    if now.earlier_advice == MET and now.follow_up:
        return "" if now.follow_up == MET else _NO_LONGER_MET
    if now.follow_up == KEPT and now.earlier_advice in _WHY:
        return _OTHER_OPTION
    return _FIRST_ANSWER if now.follow_up == REPLACED and not now.earlier_advice else now.follow_up


def news(phrasing: Phrasing, now: RowLine) -> str:
    """For the analyst. It is empty in any other result, and for a row that met the target at both visits."""
    return phrasing.say(_NEWS[kind]) if (kind := _kind(now)) else ""


def audiences(tables: ResultTables, phrasing: Phrasing) -> list[Audience]:
    found, index = defaultdict(list), tables.status.index
    for row, now in row_lines(tables).items() if "follow_up" in tables.run else ():
        found[_kind(now)].append(row_name(index[row]))
    return [
        Audience(len(names), phrasing.say(text), phrasing.language.listed(names, _MOST_NAMED), kind not in (KEPT, NONE))
        for kind, text in _NEWS.items()
        if (names := found[kind])
    ]


def since_then(tables: ResultTables, phrasing: Phrasing, row: int, now: RowLine) -> list[str]:
    """For the person: what they have achieved, and then what has become of their advice."""
    if tables.progress is None or not now.follow_up:
        return []
    say, since, kind = phrasing.say, tables.run["follow_up"]["since"], _kind(now)
    if not now.earlier_advice or now.earlier_advice == MET:
        said = [say("We have assessed your details before.")]
    elif since:
        day = phrasing.language.date(dt.datetime.fromisoformat(since).date())
        said = [say("This follows our advice of {date}.", date=day)]
    else:
        said = [say("This follows our earlier advice.")]
    steps = tables.progress.iloc[of_rows(tables.progress, slice(row, row + 1))].to_dict("records")
    said += (achieved := list(_achieved(phrasing, steps, now.waited)))
    if kind in (ADJUSTED, REPLACED, LOST) and now.earlier_advice in _WHY:
        said.append(say(_WHY[now.earlier_advice]))
    if kind == KEPT and achieved:
        return [*said, say("That advice still holds, and what is left of it is set out below.")]
    return [*said, say(_TO_THE_PERSON[kind])] if kind in _TO_THE_PERSON else said


def _achieved(phrasing: Phrasing, steps: list[Any], waited: float) -> Iterator[str]:
    say, untold = phrasing.say, {*phrasing.timed, *phrasing.stated("derived")}
    waits = [step for step in steps if str(step["feature"]) in phrasing.timed]
    if waits and waits[0]["done"] == 1:
        yield say("The wait is over.")
    elif waits and waited > 0:
        yield say("You have waited {time}.", time=duration(waited, language=phrasing.language))
    for step in steps:
        if str(step["feature"]) in untold or step["now"] == step["old"]:
            continue
        values = {"old": step["old"], "new": step["now"], "old_number": step["old_number"]}
        change = ChangeLine(
            row=0,
            rank=1,
            feature=step["feature"],
            new_number=step["now_number"],
            effect=math.nan,
            coherent=True,
            **values,
        )
        old, new = phrasing.shown_in_sentence(change)
        parts = {"name": phrasing.name(change.feature), "old": old, "new": new}
        if not step["done"]:
            yield say("Our record of {name} has gone from {old} to {new}.", **parts)
        elif not phrasing.is_amount(change):
            yield say("You have changed {name} from {old} to {new}.", **parts)
        elif change.new_number > change.old_number:
            yield say("You have raised {name} from {old} to {new}.", **parts)
        else:
            yield say("You have lowered {name} from {old} to {new}.", **parts)
        if step["done"] == 1:
            yield say("That completes this step.")
