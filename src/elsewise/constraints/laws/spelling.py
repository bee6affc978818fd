"""Laws as formulas that `rules` accepts."""

import re
from typing import Any

import numpy as np

from elsewise.constraints.expression import KEYWORDS, MAX_LENGTH
from elsewise.constraints.laws.law import holds_numbers
from elsewise.data.column import Column


def name(column: Column) -> str:
    text = str(column.name)
    return text if re.fullmatch(r"[^\W\d]\w*", text) and text not in {*KEYWORDS, "old"} else f"`{text}`"


def numeral(value: float) -> str:
    """With every digit, since a rounded bound would be another law."""
    return repr(float(value) + 0.0).removesuffix(".0")


def literal(column: Column, value: float) -> str:
    held = value_of(column, value)
    return numeral(held) if isinstance(held, float) else repr(held)


def value_of(column: Column, value: float) -> Any:
    """What a clause's number stands for: a category's text, a truth value or an amount."""
    if not holds_numbers(column):
        return str(column.levels[int(value)])
    is_flag = column.kind == "category" and isinstance(column.levels[0], bool | np.bool_)
    return bool(value) if is_flag else float(value)


def implication(given: Column, level: float, consequence: str) -> str:
    """Formulas have no "if", so "if A then B" is written "not A, or B"."""
    return f"{name(given)} != {literal(given, level)} or {consequence}"


def unless_too_long(formula: str, stand_in: str) -> str:
    """A law that no formula can hold is known by a shorter text, which `rules` does not accept."""
    return formula if len(formula) <= MAX_LENGTH else stand_in
