"""The columns of a result's tables, each spelt once: as the fields of one line of that table.

A field with a default is one that a result may lack, because an earlier release stored it or its method gives none.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

FOUND, ALREADY_MET, NOT_FOUND = "found", "already_met", "not_found"
ALONE, JOINTLY, FIXED = "alone", "jointly", "no"  # the values of `reasons.changeable`
# The values of `status.follow_up`, which is empty for a row that a stopped call did not reach.
MET, KEPT, ADJUSTED, REPLACED, LOST, NONE = "met", "kept", "adjusted", "replaced", "lost", "none"
# Those of `outcomes.earlier_advice`, beside `MET` for a row that needed none, and "" for one that had none.
WORKS, MODEL_CHANGED, ROW_CHANGED = "works", "model_changed", "row_changed"


@dataclass(kw_only=True)
class _Ranked:
    row: int
    rank: int


@dataclass(kw_only=True)
class SummaryLine(_Ranked):
    before: float
    after: float
    changed: int
    distance: float
    diffusion: float
    coherence: float
    on_data: bool
    possible: bool = True
    ranges_proved: bool = False


@dataclass(kw_only=True)
class ChangeLine(_Ranked):
    feature: Hashable
    old: str
    new: str
    old_number: float
    new_number: float
    effect: float
    coherent: bool
    needed: bool = True
    works_from: float = math.nan
    works_to: float = math.nan
    open_ended: bool = False


@dataclass(kw_only=True)
class DetailsLine(_Ranked):
    """The details that are put into words. A method may give any others, in values that JSON can hold."""

    wait: float = 0.0
    longest_wait: float = 0.0
    survival: float = math.nan
    proof: str = ""
    lower_bound: float = math.nan
    broken_laws: Any = ()
    for_laws: Any = ()  # the features whose change only a law needs
    for_likelihood: Any = ()  # and those that only make the answer likely enough
    effects: Any = ()  # of a causal action, by feature


@dataclass(kw_only=True)
class StatusLine:
    status: str
    reason: str  # for the analyst to read; `OutcomeLine.no_answer` holds it as values
    cause: str = ""


@dataclass(kw_only=True)
class OutcomeLine:
    decision: Hashable  # None for a regression, and where the model gives none of its classes
    goal: str  # for the analyst to read; it follows from the run's target, `decision` and `before`
    before: float
    closest: float
    no_answer: Any = None  # a `NoAnswer`, as JSON holds it


@dataclass(kw_only=True)
class FollowUpLine:
    """What a follow-up adds to `status` and `outcomes`."""

    follow_up: str = ""
    earlier_advice: str = ""  # what has become of the option that the person followed
    waited: float = 0.0  # years since the earlier advice
    base: float = math.nan  # the prediction at the first visit, from which a `Change` counts


@dataclass(kw_only=True)
class ReasonLine(_Ranked):
    part: str
    feature: Hashable
    shortfall: float
    changeable: str


LINES: dict[str, Any] = {
    "summary": SummaryLine,
    "changes": ChangeLine,
    "status": StatusLine,
    "details": DetailsLine,
    "outcomes": OutcomeLine,
    "reasons": ReasonLine,
}
# By table, each column's type: int, float, bool, str, Hashable for a name or a label, or Any for what JSON can hold.
COLUMNS: dict[str, dict[str, Any]] = {
    table: {item.name: item.type for item in fields(line)} for table, line in LINES.items()
}
BY_ASKED_ROW = ("status", "outcomes")  # these have a line under each asked row's label, and no column `row`


def table_of(name: str, columns: Mapping[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """A new table, which must be given every one of its columns."""
    return pd.DataFrame({column: columns[column] for column in COLUMNS[name]}, index=index)


def empty_table(name: str) -> pd.DataFrame:
    dtypes = {column: kind if kind in (int, float, bool) else object for column, kind in COLUMNS[name].items()}
    return pd.DataFrame({column: pd.Series(dtype=dtype) for column, dtype in dtypes.items()})
