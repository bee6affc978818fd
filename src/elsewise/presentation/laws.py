"""A law of the data in words. It is known by its formula, which few readers can follow."""

from collections.abc import Sequence

import pandas as pd

from elsewise.constraints.laws import Laws, law
from elsewise.constraints.laws.law import Claim, Law
from elsewise.core.text import capitalised
from elsewise.presentation.language import later
from elsewise.presentation.phrasing import Phrasing

_MOST_NAMED = 5
_MOST_LAWS = 3  # in one sentence
_CLAIMS = {
    law.AT_LEAST: later("where {given} is {level}, {name} is at least {values}"),
    law.AT_MOST: later("where {given} is {level}, {name} is at most {values}"),
    law.ONE_OF: later("where {given} is {level}, {name} is {values}"),
    law.NONE_OF: later("where {given} is {level}, {name} is never {values}"),
    law.EXACTLY_ONE: later("exactly one of {names} applies"),
    law.AT_MOST_ONE: later("at most one of {names} applies"),
    law.SUM: later("{names} are tied to each other by a sum"),
    law.ROUNDED_SUM: later("{names} are tied to each other by a sum, but for rounding"),
}


def law_phrase(phrasing: Phrasing, claim: Claim | str) -> str:
    """A clause that is true of real rows: "where relationship is 'Wife', sex is 'Female'"."""
    if isinstance(claim, str):  # an earlier release stored only the formula
        return phrasing.formula(claim)
    kind, columns, values = claim
    names, say = [phrasing.mention(column) for column in columns], phrasing.say
    if kind == law.ORDERED:
        return say("{lesser} never exceeds {greater}", lesser=names[0], greater=names[1])
    if kind == law.DETERMINES:
        return say("each value of {given} goes with one value of {name}", given=names[0], name=names[1])
    if not values:
        return say(_CLAIMS[kind], names=phrasing.language.listed(names, _MOST_NAMED))
    others = phrasing.language.listed(
        [phrasing.exact(columns[1], held) for held in values[1:]], _MOST_NAMED, either=True
    )
    return say(_CLAIMS[kind], given=names[0], level=phrasing.exact(columns[0], values[0]), name=names[1], values=others)


def unlikely(phrasing: Phrasing, claims: Sequence[Claim | str]) -> str:
    """The warning on an answer that breaks these laws."""
    said = "; ".join(dict.fromkeys(law_phrase(phrasing, claim) for claim in claims[:_MOST_LAWS]))
    said = said or phrasing.say("such values do not go together")
    return phrasing.say("This may not be possible: in real cases, {laws}.", laws=said)


def law_table(laws: Laws) -> pd.DataFrame:
    """What `Explainer.laws` returns."""
    phrasing = Phrasing.of_columns()
    return pd.DataFrame([(own.text, _evidence(phrasing, own)) for own in laws.listed], columns=["law", "evidence"])


def _evidence(phrasing: Phrasing, found: Law) -> str:
    observed, rows, expected = found.evidence
    breaking, verb = f"{observed:,.0f}" if observed else "None", "breaks" if observed <= 1 else "break"
    return (
        f"{capitalised(law_phrase(phrasing, found.claim))}. "
        f"{breaking} of {rows:,.0f} rows {verb} this, where about {expected:,.0f} would by chance."
    )
