"""Columns that change as one: `together` and `one_hot`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.core.arrays import Array, first_of_each
from elsewise.core.errors import InputError
from elsewise.core.kernels import kernel


@dataclass(frozen=True)
class Group:
    field: str  # "one_hot" or "together"
    key: Any  # of its entry there
    columns: Array
    combinations: Array  # (combinations, columns) of codes

    def known(self, codes: Array) -> Array:
        """Whether each row of full codes holds one of the combinations."""
        return np.isin(_keys(codes[:, self.columns]), _keys(self.combinations))


def compile_groups(domain: Domain, data: Array) -> list[Group]:
    groups = []
    for name, dummies in domain.spec.one_hot.items():
        if name in domain.schema.names and name not in dummies:
            raise InputError(f"The `one_hot` group {name!r} has the name of another column.", "Rename the group.")
        columns = np.array([domain.movable(dummy, "`one_hot`") for dummy in dummies])
        seen = _distinct(data[:, columns])
        flags = np.column_stack([_flags(domain, position, seen[:, i]) for i, position in enumerate(columns)])
        if not np.isin(flags[~np.isnan(flags)], (0, 1)).all() or (np.nansum(flags, axis=1) > 1).any():
            raise InputError(
                f"The columns of the `one_hot` group {name!r} must hold 0 or 1, with at most one 1 in a row."
            )
        groups.append(Group("one_hot", name, columns, seen))
    for names in domain.spec.together:
        columns = np.array(domain.positions(names, "`together`"))
        groups.append(Group("together", names, columns, _distinct(data[:, columns])))
    return groups


def _flags(domain: Domain, position: int, codes: Array) -> Array:
    column = domain.schema.columns[position]
    if column.kind != "number" and column.level_numbers is None:
        return np.full(len(codes), np.inf)
    return domain.height(position, codes)


def _distinct(codes: Array) -> Array:
    return codes[first_of_each(np.zeros(len(codes)), codes)]


def _keys(codes: Array) -> Array:
    plain = np.ascontiguousarray(np.where(np.isnan(codes), np.inf, codes) + 0.0)
    return plain.view(f"V{plain.itemsize * plain.shape[1]}").ravel()


@kernel
def nearest_combination(
    options: Array, open_to: Array, scale: Array, origins: Array, owner: Array, wanted: Array
) -> Array:
    """For each line of `wanted`, the nearest option that is open to its owner, or the owner's own values.

    Columns that the line changes count far more than those that it leaves. A `scale` of 0 marks a category.
    """
    result = origins[owner]
    for i in range(len(wanted)):
        least = np.inf
        for option in range(len(options)):
            if not open_to[owner[i], option]:
                continue
            total = 0.0
            for j in range(len(scale)):
                gap = abs(options[option, j] - wanted[i, j])
                if gap > 0:
                    gap = gap / scale[j] if scale[j] else 1.0
                    total += gap if wanted[i, j] == origins[owner[i], j] else 1e4 * gap
            if total < least:
                least = total
                result[i] = options[option]
    return result
