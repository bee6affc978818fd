"""The constraints that the flags and the file state, spelt as the data spells its columns and categories."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any
from warnings import warn

import pandas as pd

from elsewise.cli.inputs import column
from elsewise.cli.options import Options
from elsewise.constraints.expression import KEYWORDS, TOKEN
from elsewise.constraints.spec import Constraints
from elsewise.core.errors import InputError
from elsewise.io.names import Spellings, find_label, fold_header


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

    def names(typed: Iterable[Any]) -> list[str]:
        return [name(item) for item in typed]

    def word(match: re.Match[str]) -> str:
        typed, in_number = match[1] or match[0], re.fullmatch(r"[\d.]", match.string[match.start() - 1 : match.start()])
        found = None if in_number or match[0] in KEYWORDS else spellings.get(typed)
        if found is None:
            return match[0]
        named.add(found)
        return match[0] if found == typed else f"`{found}`"

    def formula(text: Any) -> str:
        return TOKEN.sub(word, text)

    def keyed(kind: str) -> dict[str, Any]:
        entries = {name(key): value for key, value in getattr(stated, kind).items()}
        if len(entries) < len(getattr(stated, kind)):
            raise InputError(f"{where}: `{kind}` names one column twice, in two spellings.", "Merge the entries.")
        return entries

    def levels(kind: str) -> dict[str, list[Any]]:
        return {key: _levels(values, frame.get(key)) for key, values in keyed(kind).items()}

    fixed = [column(where, str(typed), known) for typed in stated.immutable]
    fixed += [column("--immutable", typed, known) for typed in options.immutable or ()]
    constraints = Constraints(
        immutable=list(dict.fromkeys(fixed)),
        increase=names(stated.increase),
        decrease=names(stated.decrease),
        ranges=keyed("ranges"),
        allowed=levels("allowed"),
        order=levels("order"),
        max_changes=stated.max_changes,
        weights=keyed("weights"),
        directions=keyed("directions"),
        together=[names(group) for group in stated.together],
        one_hot={key: names(group) for key, group in stated.one_hot.items()},
        follows={key: name(leader) for key, leader in keyed("follows").items()},
        derived={key: formula(text) for key, text in keyed("derived").items()},
        rules=[formula(text) for text in stated.rules],
    )
    return constraints, named - set(stated.one_hot)


def _levels(typed: Collection[Any], values: pd.Series | None) -> list[Any]:
    """What the data lacks stays as typed: it may be a new number, and the explainer refuses an unknown category."""
    levels = list(typed)
    if values is not None and values.dtype.kind not in "iuf":
        known = values.drop_duplicates()
        for position, level in enumerate(levels):
            with suppress(InputError):
                levels[position] = find_label(str(level), known)
    return levels
