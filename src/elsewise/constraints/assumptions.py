"""The limits that hold unless the user says otherwise, so that the shortest call gives advice that can be sent."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elsewise.constraints.spec import Constraints
from elsewise.core.errors import listing
from elsewise.core.text import counted, some
from elsewise.data.column import FREE_TEXT, ID, UNKNOWN, Column
from elsewise.data.schema import Schema
from elsewise.data.vocabulary import AGE, evident_order

RARE, CODES = "rare", "special codes"
_WHY = {
    ID: "It looks like an ID.",
    FREE_TEXT: "It looks like free text.",
    AGE: "It looks like an age.",
    UNKNOWN: "No value may become unknown.",
}
_HEADINGS = {
    "immutable": "Held fixed",
    "increase": "Can only rise",
    "decrease": "Can only fall",
    "special_codes": "Read as holding special codes",
    "allowed": "Cannot become an unknown or rare category",
}


class AssumedLimitsWarning(UserWarning):
    """Its cure is in Python, so the command says the same in its own words."""


class Assumption(NamedTuple):
    """`limit` is the field of `Constraints` that would state it, and `ground` is a trait or one of the names above."""

    column: Hashable
    limit: str
    ground: str
    values: tuple[Any, ...] = ()  # the special codes, the categories that are barred, or the order to rise along

    @property
    def why(self) -> str:
        if self.ground == CODES:
            return f"{listing(self.values)} {'look like codes' if len(self.values) > 1 else 'looks like a code'}."
        if self.ground == RARE:  # naming them would show what they are barred for
            return f"Too few rows hold {len(self.values):,} of its categories for others to be shown them."
        if self.ground == UNKNOWN and self.values:
            return f"No value may become {listing(self.values)}."
        return _WHY.get(self.ground, f"It looks like a protected trait: {self.ground}.")


def assumptions(spec: Constraints, schema: Schema) -> list[Assumption]:
    """In the order of the columns. Nothing is assumed of a column whose changes the user has settled."""
    settled = {*_columns(spec, spec.immutable), *spec.derived}
    free = None if spec.mutable is None else {*_columns(spec, spec.mutable), *spec._timed()}
    dummies = {name: group for group, names in spec.one_hot.items() for name in names}
    return [
        assumption
        for column in schema.columns
        if column.name not in settled and (free is None or column.name in free)
        for assumption in _of_column(spec, column, spec.allowed.get(dummies.get(column.name), ()))
    ]


def freed_traits(spec: Constraints, schema: Schema) -> dict[Hashable, str]:
    """The protected traits that the user lets change, and the ages that they let fall, by column."""
    mutable = set(_columns(spec, spec.mutable or ())) - {*spec._timed(), *spec.derived}
    return {
        column.name: column.meaning
        for column in schema.columns
        if column.meaning not in ("", ID, FREE_TEXT, UNKNOWN)
        if (column.name in mutable and not (column.meaning == AGE and column.name in spec.increase))
        or (column.meaning == AGE and column.name in spec.decrease)
    }


def as_entries(assumed: Sequence[Assumption], schema: Schema) -> dict[str, Any]:
    """The fields of the `Constraints` that would state them."""
    entries: dict[str, Any] = {}
    for name, limit, _, values in assumed:
        if limit == "allowed":
            column = schema.columns[schema.positions[name]]
            permitted = entries.setdefault(limit, {}).get(name, map(column.value, np.asarray(column.values)))
            entries[limit][name] = [level for level in permitted if level not in values]
        elif limit == "special_codes":
            entries.setdefault(limit, {})[name] = list(values)
        else:
            entries.setdefault(limit, []).append(name)
            if values:
                entries.setdefault("order", {})[name] = list(values)
    for name in [name for name, levels in entries.get("allowed", {}).items() if not levels]:
        del entries["allowed"][name]
        entries.setdefault("immutable", []).append(name)
    return entries


def as_table(assumed: Sequence[Assumption]) -> pd.DataFrame:
    lines = [(assumption.column, assumption.limit, assumption.why) for assumption in assumed]
    return pd.DataFrame(lines, columns=["column", "limit", "why"])


def in_brief(limits: Iterable[tuple[str, str]]) -> list[str]:
    """A sentence for each kind of limit, from each column as it is to be named, and its limit."""
    by_limit: dict[str, dict[str, None]] = {}
    for name, limit in limits:
        by_limit.setdefault(limit, {})[name] = None
    return [f"{heading}: {some(list(by_limit[limit]))}." for limit, heading in _HEADINGS.items() if limit in by_limit]


def warn_of(assumed: Sequence[Assumption], stacklevel: int) -> None:
    def named(item: Assumption) -> str:
        note = {CODES: f" ({listing(item.values)})", ID: " (it looks like an ID)"}.get(item.ground, "")
        return f"{item.column!r}{note}"

    if assumed:
        limits = " ".join(in_brief((named(item), item.limit) for item in assumed))
        warnings.warn(
            f"Assumed {counted(len(assumed), 'limit')}. {limits} `explainer.assumed()` says why. "
            "To lift one, use `mutable`, `allowed` or `special_codes` in the constraints.",
            AssumedLimitsWarning,
            stacklevel=stacklevel + 1,
        )


def _columns(spec: Constraints, names: Sequence[Hashable]) -> list[Hashable]:
    return [part for name in names for part in spec.one_hot.get(name, [name])]


def _of_column(spec: Constraints, column: Column, allowed_dummies: Sequence[Any]) -> Iterator[Assumption]:
    name, allowed = column.name, spec.allowed.get(column.name)
    if column.meaning == UNKNOWN:
        if allowed is None and spec.mutable is None and name not in (*allowed_dummies, *spec.increase, *spec.decrease):
            yield Assumption(name, "decrease", UNKNOWN)
    elif column.meaning == ID or (column.meaning and spec.mutable is None and name not in spec._timed()):
        assumption = _of_age(spec, column) if column.meaning == AGE else Assumption(name, "immutable", column.meaning)
        if assumption is not None:
            yield assumption
            if assumption.limit == "immutable":
                return
    if name not in spec.special_codes and (
        codes := [code for code in column.evident_codes if code not in (allowed or ())]
    ):
        yield Assumption(name, "special_codes", CODES, tuple(codes))
    if allowed is None:
        coded = spec.special_codes.get(name, ())
        if unknown := [level for level in column.unknown if level not in coded]:
            yield Assumption(name, "allowed", UNKNOWN, tuple(unknown))
        if len(column.rare) and name not in spec.order:  # an order states every category
            yield Assumption(name, "allowed", RARE, column.rare)


def _of_age(spec: Constraints, column: Column) -> Assumption | None:
    """An age that cannot be told to rise, such as a dummy for one band of ages, is fixed."""
    name = column.name
    if name in spec.increase or name in spec.decrease:
        return None
    if column.kind == "category" and not (column.ordered or name in spec.order):
        order = evident_order([column.value(code) for code in np.asarray(column.values)])
        return Assumption(name, "immutable" if order is None else "increase", AGE, tuple(order or ()))
    return Assumption(name, "immutable" if column.is_flag else "increase", AGE)
