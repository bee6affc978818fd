"""The limits on a feature, and those that a plan breaks, as the server's replies hold them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from elsewise.constraints.assumptions import as_entries
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.limits import Limit
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.arrays import Array
from elsewise.presentation import limits
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.standing import distance, value_text

__all__ = ["distance", "value_text"]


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
    return limits.predicate(Phrasing(phrasing.run, personal=True), Limit(field, name, entry))


def label(phrasing: Phrasing, name: Hashable) -> str:
    return Phrasing(phrasing.run, personal=True).name(name)


def broken_constraints(phrasing: Phrasing, bounds: RowBounds, codes: Array) -> list[str]:
    return limits.sentences(
        Phrasing(phrasing.run, personal=True), bounds.broken_limits(np.zeros(1, int), codes[None])[0]
    )
