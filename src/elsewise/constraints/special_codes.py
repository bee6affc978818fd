"""Special codes: those that are stated, and those that a column looks as if it holds."""

import math
import re
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.core.column import Column
from elsewise.core.errors import InputError, listing
from elsewise.core.schema import Schema
from elsewise.core.targets import is_number

SUSPICION = "Column {} may hold special codes, which answers would treat as amounts."
_NINES = re.compile(r"9+[5-9]")  # 99, 998, 9999
_MOST_CODES = 4  # at one end of a column
_FEWEST_AMOUNTS = 5  # distinct values beside the codes
_FEWEST_ROWS = 3  # that hold the codes
_GAP = 3  # a code stands apart if it is this many of the column's smallest gaps below its amounts
_SPIKE = 5  # ... or, for -1, if it is this many times as common as the values next to it


class UnstatedCodesWarning(UserWarning):
    """Its cure is in Python, so the command gives its own instead."""


def with_special_codes(schema: Schema, spec: Constraints, data: Array) -> Schema:
    special = {}
    for name, values in spec.special_codes.items():
        position = schema.position(name, "`special_codes`")
        try:
            special[position] = tuple(sorted(_codes(schema.columns[position], values)))
        except InputError as error:
            raise InputError(f"`special_codes`: {error.cause}", error.cure, column=name) from None
    return schema.with_special_codes(special, data)


def unstated_codes(schema: Schema, spec: Constraints, data: Array) -> dict[Hashable, list[int]]:
    """The likely codes of each column that has any, and of which the constraints say nothing."""
    settled = {*spec.special_codes, *spec.immutable, *spec.derived}
    return {
        column.name: codes
        for position, column in enumerate(schema.columns)
        if column.kind == "number" and column.name not in settled
        if (codes := _likely_codes(column, data[:, position]))
    }


def warn_of_unstated_codes(schema: Schema, spec: Constraints, data: Array) -> None:
    if found := unstated_codes(schema, spec, data):
        warnings.warn(
            f"{SUSPICION.format(listing(found))} If so, add special_codes={found!r} to the constraints. "
            "If not, give the column an empty list there.",
            UnstatedCodesWarning,
            stacklevel=5,
        )


def _codes(column: Column, values: Sequence[Any]) -> list[float]:
    if column.kind == "fixed" and values:
        raise InputError(f"{column.name!r} is a date or an ID, which never changes.", "Drop the entry.")
    if column.kind == "category":
        return [float(column.code(value)) for value in values]
    if not all(is_number(value) and abs(value) < math.inf for value in values):
        raise InputError(f"{column.name!r} holds numbers, and is given {listing(values)}.", "Give finite numbers.")
    return column.encode(pd.Series(values, dtype=object), "special_codes")[1].tolist()


def _likely_codes(column: Column, numbers: Array) -> list[int]:
    """A few recurring whole numbers that stand apart: below 0 among amounts, or made of nines above the rest."""
    if not ((column.low < 0 and column.low % 1 == 0) or _is_nines(column.high)):
        return []
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    nines = 0
    while nines < min(_MOST_CODES, len(distinct)) and _is_nines(distinct[-1 - nines]):
        nines += 1
    top, negative = len(distinct) - nines, int(np.searchsorted(distinct, 0))
    found = []
    if negative and _negatives_stand_apart(distinct[:top], counts[:top], negative):
        found += distinct[:negative].tolist()
    if top >= _FEWEST_AMOUNTS and counts[top:].sum() >= _FEWEST_ROWS and distinct[top] > 2 * distinct[top - 1]:
        found += distinct[top:].tolist()
    return [int(code) for code in found]


def _negatives_stand_apart(distinct: Array, counts: Array, negative: int) -> bool:
    codes, amounts = distinct[:negative], distinct[negative:]
    if len(amounts) < _FEWEST_AMOUNTS or counts[:negative].sum() < _FEWEST_ROWS * negative:
        return False
    if negative == 1 and codes[0] == -1 and counts[0] >= _SPIKE * counts[1:_FEWEST_AMOUNTS].max():
        return True
    apart = amounts[0] - codes[-1] >= _GAP * np.diff(amounts[:_FEWEST_AMOUNTS]).min()
    return bool(apart and negative <= _MOST_CODES and (codes % 1 == 0).all())


def _is_nines(value: float) -> bool:
    return value % 1 == 0 and bool(_NINES.fullmatch(f"{value:.0f}"))
