"""The kinds of entry that constraints hold. Each reader takes an entry and its key, and gives the checked entry."""

import math
import re
import sys
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

from elsewise.core.errors import InputError
from elsewise.core.targets import check_bounds, is_number

_PERCENTAGE = re.compile(r"[+-]?(\d{1,12}(\.\d{0,15})?|\.\d{1,15})%")
_SMALLEST, _LARGEST = 1e-15, 1e15  # of a step or a rate
_MOST_SPECIAL_CODES = 100


def is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def flat_list(given: Any, what: str) -> tuple[Any, ...]:
    """A lone value stands for a list of one."""
    items = () if given is None else tuple(given) if is_list(given) else (given,)
    if not all(isinstance(item, Hashable) or callable(item) for item in items):
        raise InputError(f"{what} takes a flat list, not {given!r}.")
    return items


def as_mapping(given: Any, what: str) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{what} must map names to values, and is a {type(given).__name__}.")
    return dict(given or {})


def bounds(entry: Any, name: Any) -> tuple[Any, ...]:
    low, high = pair = _pair(entry, f"The range of {name!r}")
    check_bounds(low, high, f"the range of {name!r}")
    if low == math.inf or high == -math.inf:
        raise InputError(f"The range of {name!r}, {pair!r}, holds no number.", "Widen it.")
    return pair


def move(entry: Any, name: Any) -> tuple[Any, ...]:
    """Each end is None, an amount, a percentage, or an amount and a percentage that both apply."""
    if not is_list(entry) or len(ends := tuple(entry)) != 2:
        raise InputError(f"The move of {name!r} must be a pair (low, high), not {entry!r}.")
    low, high = (tuple(_move_limit(part, name) for part in flat_list(end, repr(name))) for end in ends)
    for least, most in zip(amount_and_share(low, max), amount_and_share(high, min), strict=True):
        if least > most or least == math.inf or most == -math.inf:
            raise InputError(f"The move of {name!r}, {ends!r}, has its low end above its high end.", "Swap them.")
    return tuple(end if len(end) > 1 else end[0] if end else None for end in (low, high))


def amount_and_share(end: Any, stricter: Any) -> tuple[float, float]:
    """What one end of a move states as an amount, and as a share of the row's value; NaN for none."""
    parts = flat_list(end, "")
    amounts = [float(part) for part in parts if not isinstance(part, str)]
    shares = [float(part[:-1]) / 100 for part in parts if isinstance(part, str)]
    return stricter(amounts, default=math.nan), stricter(shares, default=math.nan)


def _move_limit(part: Any, name: Any) -> Any:
    if isinstance(part, str) and _PERCENTAGE.fullmatch(text := "".join(part.split()).replace("\u2212", "-")):
        return text
    if not is_number(part):
        raise InputError(
            f"The move of {name!r} has the end {part!r}.", 'Give a number, a percentage such as "-20%", or None.'
        )
    return part


def positive(entry: Any, name: Any) -> float:
    if not is_number(entry) or not _SMALLEST <= entry <= _LARGEST:
        raise InputError(f"{name!r} must be given a number above 0 (from 1e-15 to 1e15), not {entry!r}.")
    return entry


def codes(entry: Any, name: Any) -> tuple[Any, ...]:
    """An empty list says that the column has none."""
    listed = tuple(dict.fromkeys(flat_list(entry, repr(name))))
    if len(listed) > _MOST_SPECIAL_CODES:
        raise InputError(f"{name!r} has {len(listed):,} codes; the limit is {_MOST_SPECIAL_CODES}.")
    return listed


def values(entry: Any, name: Any) -> tuple[Any, ...]:
    if not (listed := flat_list(entry, repr(name))):
        raise InputError(f"No value is listed for {name!r}.", "To hold it fixed, make it immutable.")
    return listed


def distinct(entry: Any, name: Any) -> tuple[Any, ...]:
    listed = flat_list(entry, repr(name))
    if len(set(listed)) < max(len(listed), 1):
        raise InputError(f"{name!r} has the list {list(listed)!r}.", "Name two or more, each once.")
    return listed


def group(entry: Any, _: Any) -> tuple[Any, ...]:
    listed = flat_list(entry, "A group")
    if len(set(listed)) < max(len(listed), 2):
        raise InputError(f"One group is {list(listed)!r}.", "Name two or more, each once.")
    return listed


def count(entry: Any, _: Any) -> int:
    whole = isinstance(entry, Integral) or (isinstance(entry, float) and entry.is_integer())
    if not whole or isinstance(entry, bool) or entry < 1:
        raise InputError(f"It must be a whole number of at least 1, not {entry!r}.")
    return int(entry)


def weight(entry: Any, name: Any) -> float | dict[Any, float]:
    """One for the column, or one for each of some levels."""
    if isinstance(entry, Mapping):
        return {level: _price(price, level) for level, price in entry.items()}
    return _price(entry, name)


def _price(entry: Any, name: Any) -> float:
    if not is_number(entry) or not 0 <= entry <= sys.float_info.max:
        raise InputError(f"The weight of {name!r} must be a finite number, 0 or more, not {entry!r}.")
    return entry


def direction(entry: Any, name: Any) -> str:
    if (way := str(entry).strip().lower()) not in ("up", "down"):
        raise InputError(f'The direction of {name!r} must be "up" or "down", not {way!r}.')
    return way


def other_column(entry: Any, name: Any) -> Hashable:
    if not isinstance(entry, Hashable) or entry == name:
        raise InputError(f"{name!r} must be given the name of one other column, not {entry!r}.")
    return entry


def formula(entry: Any, _: Any) -> Any:
    if not isinstance(entry, str) and not callable(entry):
        raise InputError(f"A rule or derived column must be text or a function, not {entry!r}.")
    return entry


def _pair(entry: Any, what: str) -> tuple[Any, ...]:
    pair = flat_list(entry, what)
    if len(pair) != 2:
        raise InputError(f"{what} must be a pair (low, high), not {entry!r}.")
    return pair


def name_of(formula: Any) -> str:
    """A formula's text, or the name of the function that stands for one."""
    return formula if isinstance(formula, str) else getattr(formula, "__name__", type(formula).__name__)
