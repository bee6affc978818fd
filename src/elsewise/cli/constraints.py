"""The constraints that the flags and the file state, spelt as the data spells its columns and categories."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from warnings import warn

import pandas as pd

from elsewise.cli.inputs import column
from elsewise.cli.options import Options
from elsewise.constraints.declaration import Spelling
from elsewise.constraints.expression import renamed
from elsewise.constraints.spec import DECLARATIONS, Constraints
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
    return Constraints(immutable=list(dict.fromkeys(fixed)), **fields), named - set(stated.one_hot)


def _levels(typed: Iterable[Any], values: pd.Series | None) -> list[Any]:
    """What the data lacks stays as typed: it may be a new number, and the explainer refuses an unknown category."""
    levels = list(typed)
    if values is not None and values.dtype.kind not in "iuf":
        known = values.drop_duplicates()
        for position, level in enumerate(levels):
            with suppress(InputError):
                levels[position] = find_label(str(level), known)
    return levels
