"""The types of the replies, as the OpenAPI document gives them."""

from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic refuses the standard one before Python 3.12

Value = bool | int | float | str | None
Row = dict[str, Value]


class Refusal(TypedDict):
    detail: str


class Prediction(TypedDict):
    """`decision` is null for a regression. `value` is the target's probability or score, or the prediction."""

    decision: Value
    value: float
    meets_target: bool


class PredictionList(TypedDict):
    rows: list[Prediction]


class ChangeEntry(TypedDict):
    """A line of `Result.changes`. A blank or an infinite number is null."""

    feature: str
    old: str
    new: str
    old_number: float | None
    new_number: float | None
    effect: float | None
    coherent: bool
    needed: bool
    works_from: float | None
    works_to: float | None
    open_ended: bool


class AnswerEntry(TypedDict):
    """`summary` and `details` are its lines in the tables of those names."""

    row: Row
    changes: list[ChangeEntry]
    text: str
    summary: Row
    details: dict[str, Any]


class Explanation(TypedDict):
    status: Literal["found", "already_met", "not_found"]
    cause: str
    reason: str
    answers: list[AnswerEntry]


class Explanations(TypedDict):
    rows: list[Explanation]


class Obstacle(TypedDict):
    """`row` meets the target under the least relaxation. `broken` words the server's constraints that it breaks."""

    row: Row | None
    broken: list[str]


class Obstacles(TypedDict):
    rows: list[Obstacle]


class Standing(Prediction):
    """A prediction with its words. The target is met from `low` to `high`, where null is an open end."""

    low: float | None
    high: float | None
    outcome: str
    value_text: str
    distance: str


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

    The constraints keep a number from `least` to `most`, where null is an open end, and rule out the `closed` levels.
    """

    name: str
    low: float | None
    high: float | None
    zones: list[list[float]]
    levels: list[Value]
    least: float | None
    most: float | None
    closed: list[Value]


class Turns(TypedDict):
    features: list[Turn]


class Letter(TypedDict):
    html: str


class Found(TypedDict):
    """The case with that ID, if there is one, and some IDs that start like it."""

    id: str | None
    title: str | None
    row: Row | None
    ids: list[str]


class UnitEntry(TypedDict):
    """A value is shown times `factor`, between two texts."""

    before: str
    after: str
    factor: float


class FeatureEntry(TypedDict):
    """`constraints` holds the server's that name it, stated or assumed, and `notes` words them."""

    name: str
    label: str
    constraints: dict[str, Any]
    notes: list[str]
    level_names: list[str]


class ColumnEntry(FeatureEntry):
    """`low` and `high` are a number's range in the data, `values` its few values and `levels` its special codes.

    What few rows hold is left out or rounded.
    """

    kind: Literal["number", "category", "fixed"]
    low: float | None
    high: float | None
    step: float | None
    whole: bool
    values: list[float] | None
    levels: list[Value]
    has_blanks: bool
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
