"""All of the constraints, compiled against the data."""

from collections.abc import Collection, Hashable

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.constraints.formulas import compile_derived, compile_rules
from elsewise.constraints.groups import compile_groups
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError
from elsewise.core.frames import Table
from elsewise.core.schema import Schema

_SAMPLE_ROWS = 500


class CompiledConstraints:
    """A *feature* is a column, or a whole `one_hot` group. `feature` gives each column's."""

    def __init__(self, spec: Constraints, schema: Schema, data: Array) -> None:
        self.spec, self.schema, self._data = spec, schema, data
        self.domain = domain = Domain(spec, schema)
        self.groups = compile_groups(domain, data)
        sample = data[:: max(len(data) // _SAMPLE_ROWS, 1)]
        self.derived = compile_derived(domain, sample)
        self.rules = compile_rules(domain, sample)
        self.follows = [(self._ordered(follower), self._ordered(leader)) for follower, leader in spec.follows.items()]
        self.is_derived = np.isin(np.arange(len(schema.columns)), [item.position for item in self.derived])
        self.has_dependencies = bool(self.groups or self.derived or self.rules or self.follows)

        lead = np.arange(len(schema.columns))
        names: list[Hashable] = list(schema.names)
        for name, group in zip(spec.one_hot, self.groups, strict=False):
            lead[group.columns], names[group.columns.min()] = group.columns.min(), name
        self.lead, self.feature = np.unique(lead, return_inverse=True)  # `lead`: each feature's first column
        self.feature_names = [names[position] for position in self.lead]
        self.is_dummy = np.isin(np.arange(len(lead)), domain.positions(spec.one_hot, "`one_hot`"))
        self.numeric = schema.numeric & ~self.is_dummy
        self.max_changes = spec.max_changes or len(self.lead)

    def __reduce__(self) -> tuple[type, tuple[Constraints, Schema, Array]]:
        """Compiled formulas are closures, which cannot be pickled, so they are compiled again."""
        return CompiledConstraints, (self.spec, self.schema, self._data)

    def changed(self, rows: Array, codes: Array) -> Array:
        """(rows, features): which features differ."""
        return self.per_feature(differs(rows, codes))

    def per_feature(self, by_column: Array) -> Array:
        """The largest entry among each feature's columns."""
        if len(self.lead) == len(self.feature):
            return by_column
        order = np.argsort(self.feature, kind="stable")
        return np.maximum.reduceat(
            by_column[:, order], np.searchsorted(self.feature[order], range(len(self.lead))), axis=1
        )

    def _ordered(self, name: Hashable) -> int:
        position = self.domain.movable(name, "`follows`")
        if self.schema.categorical[position]:
            self.domain.ranks(position, "`follows`")
        return position


def checked(constraints: object) -> Constraints:
    if constraints is not None and not isinstance(constraints, Constraints):
        raise InputError(f"`constraints` is a {type(constraints).__name__}.", "Give ew.Constraints(...).")
    return constraints or Constraints()


def infer_schema(data: Table, spec: Constraints, categorical: Collection[Hashable]) -> tuple[Schema, Array]:
    """The schema of `data` and its codes, given what the constraints show about its columns."""
    return Schema.infer(data, [*categorical, *spec._implied("category")], spec._implied("movable"), spec.immutable)
