"""Entries of the constraints as short clauses, for the reason why a row has no answer."""

import math
from collections.abc import Sequence
from typing import Any

from elsewise.constraints.entries import flat_list
from elsewise.core.errors import listing
from elsewise.core.text import counted, joined, number

_MOST_CHARACTERS = 120  # of a rule
_MOST_NAMES = 3


def name_of(formula: Any) -> str:
    return formula if isinstance(formula, str) else getattr(formula, "__name__", type(formula).__name__)


def amount(value: float) -> str:
    return number(float(value), 12)


def cannot_change(names: Sequence[Any]) -> str:
    """One clause for all, so that they do not crowd out the other limits."""
    shown = list(names) if len(names) <= _MOST_NAMES + 1 else names[:_MOST_NAMES]
    others = [counted(len(names) - len(shown), "other column")] * (len(shown) < len(names))
    return f"{joined([*map(repr, shown), *others])} cannot change" if names else ""


def range_of(name: Any, ends: tuple[Any, Any]) -> str:
    low, high = (None if end is None or math.isinf(end) else amount(end) for end in ends)
    if low and high:
        return f"{name!r} must be from {low} to {high}"
    return f"{name!r} must be at least {low}" if low else f"{name!r} must be at most {high}" if high else ""


def move_of(name: Any, ends: tuple[Any, Any]) -> str:
    if ends == (0, 0):
        return f"{name!r} cannot change"
    low, high = (
        joined([part if isinstance(part, str) else "+" * int(part > 0) + amount(part) for part in flat_list(end, "")])
        for end in ends
    )
    if low and high:
        return f"{name!r} can move by {low} to {high}"
    return f"{name!r} can move by {low or high} or {'more' if low else 'less'}" if low or high else ""


def values_of(name: Any, values: tuple[Any, ...]) -> str:
    return f"{name!r} can only change to {listing(values, 4)}"


def most_changes(_: Any, count: int) -> str:
    return f"at most {counted(count, 'feature')} can change (max_changes)"


def combination_of(_: Any, names: tuple[Any, ...]) -> str:
    return f"{joined([repr(name) for name in names])} keep to the data's combinations"


def rule(_: Any, formula: Any) -> str:
    text = name_of(formula)
    return f"the rule {text[:_MOST_CHARACTERS]}{'…' * (len(text) > _MOST_CHARACTERS)} must hold"
