"""The types of the replies, as the OpenAPI document gives them."""

from collections.abc import Hashable
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic refuses the standard one before Python 3.12

from elsewise.results.schema import COLUMNS

Value = bool | int | float | str | None
Row = dict[str, Value]
KEYS = ("row", "rank")  # of the tables' lines; a reply has their order in place of these


def _line_of(table: str, name: str) -> Any:
    """The type of a line of one of a result's tables. A name is text, and a blank or an infinite number is null."""
    define: Any = TypedDict  # mypy takes a direct call for a declaration, which needs literals
    as_json = {float: float | None, Hashable: str}
    return define(name, {key: as_json.get(kind, kind) for key, kind in COLUMNS[table].items() if key not in KEYS})


ChangeEntry: Any = _line_of("changes", "ChangeEntry")
SummaryEntry: Any = _line_of("summary", "SummaryEntry")
ReasonEntry: Any = _line_of("reasons", "ReasonEntry")


class Refusal(TypedDict):
    """`column` is the one whose value cannot be read, if that is the cause."""

    detail: str
    column: NotRequired[str]


class Prediction(TypedDict):
    """`decision` is null for a regression. `value` is the target's probability or score, or the prediction."""

    decision: Value
    value: float
    meets_target: bool


class PredictionList(TypedDict):
    rows: list[Prediction]


class AnswerEntry(TypedDict):
    """`summary` and `details` are its lines in the tables of those names."""

    row: Row
    changes: list[ChangeEntry]
    text: str
    summary: SummaryEntry
    details: dict[str, Any]


class Explanation(TypedDict):
    status: Literal["found", "already_met", "not_found"]
    cause: str
    reason: str
    answers: list[AnswerEntry]
    reasons: list[ReasonEntry]


class Explanations(TypedDict):
    rows: list[Explanation]


class WordedReason(TypedDict):
    text: str
    feature: str
    changeable: str


class WordedOption(TypedDict):
    """An answer as a letter words it."""

    row: Row
    features: list[str]
    steps: list[str]
    notes: str


class ProgressStep(TypedDict):
    """A step of an earlier plan, the `share` of it that is done, and where the person has `reached`, in words."""

    text: str
    share: float
    reached: str


class Progress(TypedDict):
    text: str
    steps: list[ProgressStep]


class Findings(TypedDict):
    status: str
    cause: str
    reasons: list[WordedReason]
    options: list[WordedOption]
    progress: Progress | None


class Obstacle(TypedDict):
    """`row` meets the target under the least relaxation. `broken` words the server's constraints that it breaks."""

    row: Row | None
    broken: list[str]


class Part(TypedDict):
    """A part of a policy. A formula has its `rule` in words."""

    label: str
    rule: str
    passed: bool


class Standing(Prediction):
    """A prediction with its words. The target is met from `low` to `high`, where null is an open end."""

    low: float | None
    high: float | None
    outcome: str
    value_text: str
    distance: str
    parts: list[Part]


class WhatIf(TypedDict):
    """`row` is the edited row, whose clocks and derived columns follow. `unlikely` words the laws that it breaks."""

    goal: str
    scale: list[float] | None
    before: Standing
    after: Standing | None
    row: Row
    broken: list[str]
    unlikely: list[str]


class Turn(TypedDict):
    """Where one feature meets the target: a number's `zones` between `low` and `high`, or a category's `levels`.

    The constraints keep a number from `least` to `most`, where null is an open end, or have it `held` as it is.
    They rule out the `closed` levels.
    """

    name: str
    low: float | None
    high: float | None
    zones: list[list[float]]
    levels: list[Value]
    least: float | None
    most: float | None
    held: bool
    closed: list[Value]


class Turns(TypedDict):
    features: list[Turn]


class LetterPage(TypedDict):
    html: str


class Found(TypedDict):
    """The case with that ID, if there is one, and some IDs that start like it."""

    id: str | None
    title: str | None
    row: Row | None
    ids: list[str]


class UnitEntry(TypedDict):
    """A value is shown times `factor`, between two texts, of which the second is `singular` for 1."""

    before: str
    after: str
    singular: str
    factor: float
    decimals: int | None
    grouped: bool


class FeatureEntry(TypedDict):
    """`constraints` holds the server's that name it, stated or assumed, and `notes` words them."""

    name: str
    label: str
    constraints: dict[str, Any]
    notes: str
    level_names: list[str]


class ColumnEntry(FeatureEntry):
    """`low` and `high` are a number's range in the data, `values` its few values and `levels` its special codes.

    The glossary has words for the `named_values`, and a column `is_coded` if it holds no others. Those aside, what few
    rows hold is left out or rounded.
    """

    kind: Literal["number", "category", "fixed"]
    low: float | None
    high: float | None
    step: float | None
    whole: bool
    values: list[float] | None
    named_values: list[float]
    value_names: list[str]
    is_coded: bool
    levels: list[Value]
    has_blanks: bool
    blank_name: str
    holds_numbers: bool
    typical: Value
    unit: UnitEntry


class OneHotGroup(FeatureEntry):
    columns: list[str]
    may_be_empty: bool


class Description(TypedDict):
    """`constraints` are those that were stated. `rows` counts the cases that can be found by their ID."""

    columns: list[ColumnEntry]
    one_hot: list[OneHotGroup]
    constraints: dict[str, Any]
    assumed: list[dict[str, Any]]
    target: Any
    classes: list[Value]
    measure: str
    method: str
    takes_weights: bool
    rows: int
    limits: dict[str, float]


class Health(TypedDict):
    status: Literal["ok"]
