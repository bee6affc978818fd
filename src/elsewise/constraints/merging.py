"""Adding one set of constraints to another, as a server does with a request's. The result is at least as strict."""

import math
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from elsewise.constraints.declaration import Declaration
from elsewise.constraints.entries import flat_list
from elsewise.core.errors import InputError

# Each condition and each group is mended by itself in every round of a search.
MOST_CONDITIONS = 50
MOST_CHARACTERS = 5_000
MOST_GROUPS = 20
_COMPARISON, _AND = re.compile(r"[<>=!]=?"), re.compile(r"and\b")
_STAY = (0, 0)  # as a move


def merged(declarations: Mapping[str, Declaration], own: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """The fields of both. Where the two contradict on a column, what is left is that it keeps its value."""
    _check_size(added)
    if "mutable" in added:
        raise InputError("`mutable` can free a column, so it cannot be added.", "Name the others in `immutable`.")
    fields: dict[str, Any] = {}
    for field, declaration in declarations.items():
        found = dict(declaration.entries(own[field])) if field in own else {}
        for key, entry in declaration.entries(added[field]) if field in added else ():
            if key not in found or found[key] != entry:
                found[key] = _added_entry(field, declaration, key, found.get(key), entry)
        fields[field] = found
    _settle(fields)
    return {field: declarations[field].holding(found) for field, found in fields.items()}


def ranges(own: tuple[Any, Any], added: tuple[Any, Any]) -> tuple[Any, Any]:
    lows, highs = ([end for end in ends if end is not None] for ends in zip(own, added, strict=True))
    low, high = max(lows, default=None), min(highs, default=None)
    if lows and highs and max(lows) > min(highs):
        raise InputError(f"The range {added!r} has nothing in common with {own!r}, which is in force.")
    return low, high


def moves(own: tuple[Any, Any], added: tuple[Any, Any]) -> tuple[Any, Any]:
    return _stricter_end(own[0], added[0], max), _stricter_end(own[1], added[1], min)


def steps(own: float, added: float) -> float:
    """Their least common multiple."""
    first, second = Fraction(str(own)), Fraction(str(added))
    both = Fraction(math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator))
    step = int(both) if both.denominator == 1 else float(both)
    if Fraction(str(step)) != both:
        raise InputError(f"The step {added!r} has no usable multiple in common with {own!r}, which is in force.")
    return step


def weights(own: Any, added: Any) -> Any:
    """The higher of the two, level by level where both price levels. One weight beside prices gives the highest."""
    if isinstance(own, Mapping) and isinstance(added, Mapping):
        return {level: max(own.get(level, 1), added.get(level, 1)) for level in {**own, **added}}
    return max(max([1, *entry.values()]) if isinstance(entry, Mapping) else entry for entry in (own, added))


def common_values(own: tuple[Any, ...], added: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(filter(set(added).__contains__, own))


def _stricter_end(own: Any, added: Any, stricter: Callable[..., Any]) -> tuple[Any, ...]:
    parts = (*flat_list(own, ""), *flat_list(added, ""))
    amounts, shares = ([part for part in parts if isinstance(part, str) == flag] for flag in (False, True))
    strictest = [stricter(amounts)] if amounts else []
    if shares:
        strictest.append(stricter(shares, key=lambda part: float(part[:-1])))
    return tuple(strictest)


def _added_entry(field: str, declaration: Declaration, key: Any, own: Any, added: Any) -> Any:
    if declaration.defines:
        raise InputError(
            f"`{field}` says what {key!r} means, so it cannot be added to the constraints in force, or changed.",
            "Leave it out.",
            column=key,
        )
    if own is None:
        return added
    if declaration.stricter is None:
        raise InputError(f"`{field}` gives {own!r} for {key!r} already, and that cannot be changed.", column=key)
    try:
        return declaration.stricter(own, added)
    except InputError as error:
        raise InputError(f"`{field}` of {key!r}: {error.cause}", "Widen it.", column=key) from None


def _settle(fields: dict[str, Any]) -> None:
    immutable, increase, decrease, allowed = (fields[key] for key in ("immutable", "increase", "decrease", "allowed"))
    for name in [*(name for name in increase if name in decrease), *(name for name in allowed if not allowed[name])]:
        immutable[name] = name
    for name in [*(decrease.keys() & fields["clocks"]), *(increase.keys() & fields["windows"])]:
        immutable[name] = name
    for name in list(immutable):
        increase.pop(name, None)
        decrease.pop(name, None)
        if not allowed.get(name, True):
            del allowed[name]
        if any(name in fields[key] for key in ("clocks", "windows", "derived")):  # these can only be held still
            del immutable[name]
            fields["moves"][name] = moves(fields["moves"].get(name, _STAY), _STAY)
        elif fields["mutable"].pop(name, None) is not None and not fields["mutable"]:
            raise InputError("Every column that may change is held fixed.", "Leave one free.", column=name)


def _check_size(added: dict[str, Any]) -> None:
    texts = [rule for rule in added.get("rules", ()) if isinstance(rule, str)]
    if (characters := sum(map(len, texts))) > MOST_CHARACTERS:
        raise InputError(f"The added `rules` have {characters:,} characters; the limit is {MOST_CHARACTERS:,}.")
    if (
        conditions := sum(max(len(_COMPARISON.findall(text)), len(_AND.findall(text)) + 1) for text in texts)
    ) > MOST_CONDITIONS:
        raise InputError(f"The added `rules` have {conditions:,} conditions; the limit is {MOST_CONDITIONS}.")
    if (groups := len(added.get("together", ())) + len(added.get("follows", ()))) > MOST_GROUPS:
        raise InputError(f"{groups:,} entries of `together` and `follows` are added; the limit is {MOST_GROUPS}.")
