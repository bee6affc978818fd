"""Laws as formulas that `rules` accepts, and their evidence as sentences."""

import re
from collections.abc import Sequence

import numpy as np

from elsewise.constraints.expression import KEYWORDS
from elsewise.constraints.laws.law import holds_numbers
from elsewise.data.column import Column

_MOST_NAMED = 6  # values in a sentence


def name(column: Column) -> str:
    text = str(column.name)
    return text if re.fullmatch(r"[^\W\d]\w*", text) and text not in {*KEYWORDS, "old"} else f"`{text}`"


def numeral(value: float) -> str:
    """With every digit, since a rounded bound would be another law."""
    return repr(float(value) + 0.0).removesuffix(".0")


def literal(column: Column, value: float) -> str:
    if not holds_numbers(column):
        return repr(str(column.levels[int(value)]))
    is_flag = column.kind == "category" and isinstance(column.levels[0], bool | np.bool_)
    return str(bool(value)) if is_flag else numeral(value)


def implication(given: Column, level: float, consequence: str) -> str:
    """Formulas have no "if", so "if A then B" is written "not A, or B"."""
    return f"{name(given)} != {literal(given, level)} or {consequence}"


def where(given: Column, level: float) -> str:
    return f"Where {given.name!r} is {literal(given, level)}"


def alternatives(column: Column, values: Sequence[float]) -> str:
    """ "'a', 'b' or 'c'"."""
    shown = [literal(column, value) for value in values[:_MOST_NAMED]]
    if len(values) > _MOST_NAMED:
        shown.append(f"one of {len(values) - _MOST_NAMED:,} more")
    return " or ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def evidence(claim: str, observed: float, rows: float, expected: float) -> str:
    breaking = "None" if not observed else f"{observed:,.0f}"
    verb = "breaks" if observed <= 1 else "break"
    return f"{claim}. {breaking} of {rows:,.0f} rows {verb} this, where about {expected:,.0f} would by chance."
