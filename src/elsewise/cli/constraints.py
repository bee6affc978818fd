"""The constraints that the flags and the file state, spelt as the data spells its columns and categories."""

import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from warnings import warn

import pandas as pd

from elsewise.cli.inputs import column
from elsewise.cli.names import Spellings, find_label, fold_header
from elsewise.cli.options import Options
from elsewise.cli.targets import OPEN_END
from elsewise.constraints.declaration import Spelling
from elsewise.constraints.expression import renamed
from elsewise.constraints.spec import DECLARATIONS, Constraints
from elsewise.core.errors import InputError


def read_constraints(options: Options, frame: pd.DataFrame) -> tuple[Constraints, set[str]]:
    """The constraints, and the columns that any of them but `immutable` names."""
    stated = Constraints.from_file(options.constraints) if options.constraints else Constraints()
    if options.constraints and stated == Constraints():
        warn(f"{options.constraints} states no constraint.", stacklevel=1)
    known, named = [*frame.columns, *stated.one_hot], set()
    spellings, where = Spellings(frame.columns, fold_header), str(options.constraints)

    def name(typed: Any) -> str:
        named.add(found := column(where, str(typed), known))
        return found

    def find(typed: str) -> str | None:
        found = spellings.get(typed)
        return None if found is None else name(found)

    spelling = Spelling(name, lambda key, typed: _levels(typed, frame.get(key)), lambda text: renamed(text, find))
    fields = {
        field: DECLARATIONS[field].respelt(field, given, spelling)
        for field, given in replace(stated, immutable=())._stated().items()
    }
    fixed = [column(where, str(typed), known) for typed in stated.immutable]
    fixed += [column("--immutable", typed, known) for typed in options.immutable or ()]
    if options.mutable:
        freed = [column("--mutable", typed, known) for typed in options.mutable]
        fields["mutable"] = list(dict.fromkeys([*fields.get("mutable", ()), *freed]))
        named.update(freed)
    constraints, flagged = _with_flags(
        Constraints(immutable=list(dict.fromkeys(fixed)), **fields), options, frame.columns
    )
    return constraints, named - set(stated.one_hot) | flagged


def _levels(typed: Iterable[Any], values: pd.Series | None) -> list[Any]:
    """What the data lacks stays as typed: it may be a new number, and the explainer refuses an unknown category."""
    levels = list(typed)
    if values is not None and values.dtype.kind not in "iuf":
        known = values.drop_duplicates()
        for position, level in enumerate(levels):
            with suppress(InputError):
                levels[position] = find_label(str(level), known)
    return levels


def _with_flags(constraints: Constraints, options: Options, columns: Collection[str]) -> tuple[Constraints, set[str]]:
    """The constraints with those of the flags, each of which replaces the file's entry; and the columns so named."""
    flags: dict[str, tuple[str, list[str] | None, Callable[[str], Any], str]] = {
        "moves": ("--move", options.move, _move, "loan=-20%:0"),
        "steps": ("--step", options.step, _number, "loan=500"),
        "special_codes": ("--special-codes", options.special_codes, _numbers, "months_late=-7,-8"),
        "clocks": ("--clock", options.clock, _number, "months_at_job=12"),
        "windows": ("--window", options.window, _number, "inquiries_6m=0.5"),
    }
    named = set()
    for field, (flag, entries, read, example) in flags.items():
        for entry in entries or ():
            typed, _, text = entry.rpartition("=")
            try:
                if not typed:
                    raise ValueError(entry)
                value = read(text)
            except ValueError as error:
                raise InputError(f"{flag} cannot read {entry!r}.", f"Write it like {flag} {example}.") from error
            named.add(name := column(flag, typed, columns))
            stated: dict[str, Any] = {field: {**getattr(constraints, field), name: value}}
            constraints = replace(constraints, **stated)
    return constraints, named


def _number(text: str) -> float:
    if not math.isfinite(value := float(text.replace("−", "-"))):
        raise ValueError(text)
    return int(value) if value.is_integer() else value


def _numbers(text: str) -> list[float]:
    return [_number(part) for part in text.split(",")] if text.strip() else []


def _move(text: str) -> tuple[Any, ...]:
    low, high = (end.strip() for end in text.split(":"))
    return tuple(None if end.lower() in OPEN_END else end if end.endswith("%") else _number(end) for end in (low, high))
