"""Constraints and decisions in words for someone who knows nothing of models."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from elsewise.constraints.assumptions import as_entries
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.arrays import Array, differs
from elsewise.core.text import capitalised, counted, joined, number, number_pair
from elsewise.presentation.phrasing import Phrasing

_MOST_LISTED = 5  # allowed values
_CODES_STAY = "cannot change to or from a special code"
_ASSUMED = "assumed limits"
_OF_A_COLUMN = {
    "immutable": "cannot change",
    "increase": "can only rise",
    "decrease": "can only fall",
    "derived": "is computed from other details",
    "clocks": "changes only with time",
}
_OF_A_PLAN = {
    "rules": "The rule “{}” is broken.",
    "together": "This combination of {} is not one that the data has.",
    "follows": "{} must rise too.",
    "one_hot": "This is not a possible choice of {}.",
    "special_codes": f"{{}} {_CODES_STAY}.",
    "blanks": "A blank cannot be filled in by a plan, and a value cannot become one.",
    "dates and IDs": "A date or an ID cannot change.",
}


def constraints_on(constraints: CompiledConstraints, name: Hashable) -> dict[str, Any]:
    """By field, the entries about one column or group, stated or assumed. One that only lists it is True."""
    spec, position = constraints.spec, constraints.schema.positions.get(name)
    assumed = as_entries([item for item in constraints.assumed if item.column == name], constraints.schema)
    assumed.pop("order", None)  # it may hold a rare category
    found = {}
    for field, declaration in DECLARATIONS.items():
        for entries in filter(None, [assumed.get(field), getattr(spec, field)]):
            if declaration.form == "by column" and name in entries:
                found[field] = entries[name]
            elif declaration.form == "list" and declaration.holds == "column" and name in entries:
                found[field] = True
    if position is not None and constraints.domain.immutable[position] and spec.mutable is not None:
        found["immutable"] = True
    return found


def limit(phrasing: Phrasing, name: Hashable, field: str, entry: Any) -> str:
    """What follows a column's name to state one of its constraints; empty for one that limits no value."""
    if field == "ranges":
        ends = zip(("at least", "at most"), entry, strict=True)
        stated = [
            f"{words} {phrasing.cell(name, end)}" for words, end in ends if end is not None and math.isfinite(end)
        ]
        return f"must be {joined(stated)}" if stated else ""
    if field == "allowed":
        listed = "; ".join(phrasing.cell(name, value) for value in entry)
        return f"can only change to {listed if len(entry) <= _MOST_LISTED else 'certain values'}"
    if field == "steps":
        return "must be a whole number" if entry == 1 else f"must be a multiple of {phrasing.cell(name, entry)}"
    if field == "moves":
        return _moves(phrasing, name, *entry)
    return _OF_A_COLUMN.get(field, "")


def _moves(phrasing: Phrasing, name: Hashable, down: Any, up: Any) -> str:
    """An end is an amount, a percentage as text, or None."""

    def amount(end: Any, if_open: float) -> float:
        return if_open if end is None else float(str(end).strip().removesuffix("%"))

    def size(end: Any) -> str:
        if isinstance(end, str):
            return end.strip().lstrip("+-")
        return (
            counted(int(abs(end)), "level") if str(name) in phrasing.stated("order") else phrasing.cell(name, abs(end))
        )

    low, high = amount(down, -math.inf), amount(up, math.inf)
    if low == high == 0:
        return _OF_A_COLUMN["immutable"]
    if low >= 0 or high <= 0:
        verb, (near, far) = ("rise", ((down, low), (up, high))) if low >= 0 else ("fall", ((up, high), (down, low)))
        sizes = [
            f"at {word} {size(end)}" for word, (end, by) in (("least", near), ("most", far)) if 0 < abs(by) < math.inf
        ]
        return f"can only {verb}" + (f", by {joined(sizes)}" if sizes else "")
    ways = [
        f"{verb} by at most {size(end)}"
        for verb, end, by in (("fall", down, low), ("rise", up, high))
        if math.isfinite(by)
    ]
    return f"can {joined(ways)}" if ways else ""


def label(phrasing: Phrasing, name: Hashable) -> str:
    """A feature's name as the page shows it."""
    return phrasing.name(name).replace("_", " ").strip() or str(name)


def broken_constraints(phrasing: Phrasing, bounds: RowBounds, codes: Array) -> list[str]:
    """A sentence for each constraint that one candidate for the one row of `bounds` breaks."""
    spec, names = bounds.constraints.spec, {str(name): name for name in bounds.constraints.schema.names}
    groups = {str(column): group for group, columns in spec.one_hot.items() for column in columns}
    sentences = []
    for constraint, breaks in bounds.broken(np.zeros(1, int), codes[None]).items():
        if not breaks[0]:
            continue
        field, _, subject = constraint.partition(": ")
        name = groups.get(subject, names.get(subject, subject))
        named = label(phrasing, name) if subject in names else phrasing.translated(subject, formula=True)
        if field == "max_changes":
            sentences.append(f"A plan can change at most {spec.max_changes} of the details.")
        elif field == "the data's range":
            sentences.append("A value lies beyond those that the model learnt from.")
        elif field == _ASSUMED:
            sentences += _broken_assumptions(phrasing, bounds, codes)
        elif field in _OF_A_PLAN:
            sentences.append(capitalised(_OF_A_PLAN[field].format(named)))
        elif field in (entries := constraints_on(bounds.constraints, name)) or field in _OF_A_COLUMN:
            sentences.append(f"{capitalised(named)} {limit(phrasing, name, field, entries.get(field))}.")
        else:
            sentences.append(f"This breaks the limit “{constraint}”.")
    return list(dict.fromkeys(sentences))


def _broken_assumptions(phrasing: Phrasing, bounds: RowBounds, codes: Array) -> Iterator[str]:
    """Each is about one column, so the changes are tried one at a time."""
    own, names = bounds.rows[0], bounds.constraints.schema.names
    changed = np.flatnonzero(differs(own, codes))
    alone = np.tile(own, (len(changed), 1))
    alone[np.arange(len(changed)), changed] = codes[changed]
    for name in names[changed[bounds.broken(np.zeros(len(changed), int), alone)[_ASSUMED]]]:
        entries = constraints_on(bounds.constraints, name)
        fields = dict.fromkeys(item.limit for item in bounds.constraints.assumed if item.column == name)
        if "immutable" in entries:
            fields = {"immutable": None}
        limits = [limit(phrasing, name, field, entries[field]) or _CODES_STAY for field in fields]
        yield f"{capitalised(label(phrasing, name))} {joined(limits)}."


def value_text(phrasing: Phrasing, value: float, edge: float) -> str:
    """Never rounded onto the target's `edge`."""
    if phrasing.run["measure"] != "probability":
        return phrasing.value(value) if phrasing.has_values else ""
    if 0 < value < 0.01 < edge or edge < 0.99 < value < 1:
        return "under 1%" if value < edge else "over 99%"
    return f"{number_pair(100 * value, 100 * edge, 2)[0]}%"


def distance(
    phrasing: Phrasing, measure: str, value: float, low: float, high: float, meets_target: bool, has_rival: bool
) -> str:
    """How far a value is from the nearer end of the target, which among several classes is its rival's probability."""
    if not phrasing.has_values:
        return "The model gives only a decision, so how close it is cannot be told."
    edge = min((low, high), key=lambda end: abs(end - value))
    start = f"The {measure} is {value_text(phrasing, value, edge)}"
    if meets_target != (low <= value <= high) or not math.isfinite(edge):  # the model decides by more than this value
        return f"{start}."
    gap, side = abs(value - edge), "below" if value < edge else "above"
    if phrasing.run["measure"] == "probability":
        size, end = f"{number(100 * gap, 2)} points", f"{number(100 * edge, 3)}%"
    else:
        size, end = phrasing.effect(gap).lstrip("+"), phrasing.value(edge)
    aim = "of the likeliest other outcome" if has_rival else "needed" if edge == low else "allowed"
    return f"{start}, exactly the {end} {aim}." if gap == 0 else f"{start}: {size} {side} the {end} {aim}."
