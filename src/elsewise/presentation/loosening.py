"""A limit that is loosened, as the table of `diagnose` words it. Like every table, it is in the data's own names."""

from collections.abc import Hashable, Sequence

from elsewise.constraints.limits import Limit
from elsewise.core.text import joined

_DROPPED = {
    "immutable": "let {column} change",
    "increase": "let {column} fall",
    "decrease": "let {column} rise",
    "allowed": "let {column} take another value",
    "together": "allow a new combination of {entry}",
    "follows": "let {entry} rise without {column}",
    "rules": "drop the rule {entry}",
    "moves": "let {column} move further",
    "steps": "let {column} change to a value that is no multiple of {entry}",
    "special_codes": "let {column} leave its special code",
    "clocks": "let {column} change without waiting",
    "windows": "let {column} change without waiting",
}


def dropped(limit: Limit, old: str | None = None, new: str | None = None) -> str:
    """`old` and `new` are the values of its column in a row and in the answer that it then has."""
    if limit.kind == "clocks" and old == new:
        return f"let time pass without {limit.column} rising"
    entry = joined([*map(str, limit.entry)]) if limit.kind == "together" else limit.entry
    text = _DROPPED[limit.kind].format(column=limit.column, entry=entry)
    return text if old is None else f"{text} (from {old} to {new})"


def more_changes(stated: int, needed: int) -> str:
    return f"raise max_changes from {stated} to {needed}"


def widened(ends: Sequence[tuple[Hashable, bool, str]]) -> str:
    """Each end is a column, whether it is the upper one, and its new value."""
    return f"widen the range of {joined([f'{name} {_WAYS[bool(up)]} to {value}' for name, up, value in ends])}"


_WAYS = ("down", "up")
