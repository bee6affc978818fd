"""All of the constraints, compiled against the data."""

import math
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.assumptions import Assumption, as_entries, assumptions, warn_of
from elsewise.constraints.clocks import Clocks
from elsewise.constraints.domain import Domain
from elsewise.constraints.formulas import compile_derived, compile_rules
from elsewise.constraints.groups import compile_groups
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import is_number
from elsewise.data.column import Column
from elsewise.data.frames import Table
from elsewise.data.schema import Schema

_SAMPLE_ROWS = 500
_COUNTED_ROWS = 20_000
_COMMON = 0.1  # a level is common if this share of the rows hold it, or as many as hold the average level


class CompiledConstraints:
    """A *feature* is a column, a whole `one_hot` group, or the wait. `feature` gives each column's.

    `spec` is what the user stated, and `assumed` holds beside it. `schema` has the special codes of both. Nothing here
    changes once it is made, so threads can share it.
    """

    def __init__(self, spec: Constraints, schema: Schema, data: Array, head_start: Array | None = None) -> None:
        self.assumed = assumptions(spec, schema)
        schema = _with_special_codes(schema, spec, self.assumed, data)
        self.spec, self.schema, self._data = spec, schema, data
        self.domain = domain = Domain(spec, schema, self.assumed)
        self.groups = compile_groups(domain, data)
        sample = data[:: max(len(data) // _SAMPLE_ROWS, 1)]
        self.derived = compile_derived(domain, sample)
        self.rules = compile_rules(domain, sample)
        self.follows = [
            (domain.ordered(follower, "`follows`"), domain.ordered(leader, "`follows`"))
            for follower, leader in spec.follows.items()
        ]
        self.clocks = Clocks(domain, head_start)
        self.has_dependencies = bool(self.groups or self.derived or self.rules or self.follows or self.clocks)

        self.is_derived = self._marked([item.position for item in self.derived])
        self.is_clock = self._marked(self.clocks.positions)
        self.is_dummy = self._marked(domain.positions(spec.one_hot, "`one_hot`"))
        self.numeric = schema.numeric & ~self.is_dummy
        self.changeable = domain.changeable & ~self.is_derived
        self.dates_and_ids = np.flatnonzero(~(schema.numeric | schema.categorical))
        # Both pairs are by column: the bounds on a number, and on the sign of any change.
        self.range = (
            np.where(schema.numeric, np.fmax(domain.low, -np.inf), -np.inf),
            np.where(schema.numeric, np.fmin(domain.high, np.inf), np.inf),
        )
        way = domain.stated_way
        self.ways = np.where((way > 0) | self._marked(self.clocks.rising), 0.0, -np.inf), np.where(way < 0, 0.0, np.inf)
        self._join_into_features()
        self.max_changes = min(spec.max_changes or len(self.lead), len(self.lead))

    def __reduce__(self) -> tuple[type, tuple[Constraints, Schema, Array, Array]]:
        """Compiled formulas are closures, which cannot be pickled, so they are compiled again."""
        return CompiledConstraints, (self.spec, self.schema, self._data, self.clocks.head_start)

    def with_head_start(self, head_start: Array) -> "CompiledConstraints":
        """For rows that have been waiting already: see `Clocks`."""
        return CompiledConstraints(self.spec, self.schema, self._data, head_start)

    @cached_property
    def within_rounded_ranges(self) -> "CompiledConstraints":
        return CompiledConstraints(self.spec, self.schema.with_rounded_ranges, self._data, self.clocks.head_start)

    @cached_property
    def private_categories(self) -> dict[Hashable, pd.Index]:
        """For each column whose dtype lists its categories, those that few rows hold and the user did not state."""
        found = {}
        for column in self.schema.columns:
            if isinstance(column.dtype, pd.CategoricalDtype):
                in_use = column.levels[np.asarray(column.values, np.intp)] if column.kind == "category" else ()
                stated = (*self.spec.allowed.get(column.name, ()), *self.spec.order.get(column.name, ()))
                is_public = (column.levels.isin(in_use) & ~column.levels.isin(column.rare)) | column.levels.isin(stated)
                found[column.name] = column.levels[~is_public]
        return found

    @cached_property
    def places_and_rarities(self) -> tuple[Array, Array]:
        """By level, as in `Domain`: its place in an order or NaN, and the log of how much rarer it is than common."""
        domain, sample = self.domain, self._data[:: max(len(self._data) // _COUNTED_ROWS, 1)]
        places, rarities = np.full(len(domain.level_weights), np.nan), np.zeros(len(domain.level_weights))
        for position in np.flatnonzero(np.diff(domain.level_start)).tolist():
            own, codes = domain.levels(position), sample[:, position]
            counts = np.histogram(codes, own.stop - own.start, (-0.5, own.stop - own.start - 0.5))[0]
            common = counts.sum() * min(_COMMON, 1 / max(int(np.count_nonzero(counts)), 1))
            rarities[own] = np.log(np.maximum(common / np.maximum(counts, 1), 1))
            if self.schema.categorical[position] and (ordered := domain.ordered_places(position)) is not None:
                places[own] = ordered
        return places, rarities

    def feature_weights(self, codes: Array) -> Array:
        """(rows, features): the user's weight of a change to each value."""
        return self.per_feature(self.domain.weights_at(np.arange(codes.shape[1]), codes))

    def merged_with(self, added: Constraints) -> Constraints:
        """These constraints and `added` at once. Whoever wrote `added` can lift none, not even an assumed one."""
        named = {*added.increase, *added.decrease, *added.allowed}
        at_risk = [item for item in self.assumed if item.column in named and item.limit != "immutable"]
        own = self.spec._stated()
        for field, entries in as_entries(at_risk, self.schema).items():
            own[field] = (
                {**own.get(field, {}), **entries} if isinstance(entries, dict) else [*own.get(field, ()), *entries]
            )
        return Constraints(**own)._merged(added)

    def changed(self, rows: Array, codes: Array) -> Array:
        """(rows, features): which features differ."""
        return self.per_feature(differs(rows, codes))

    def wait(self, rows: Array, codes: Array) -> Array:
        """The years that each candidate's row must wait."""
        return self.clocks.wait(rows, codes)

    def per_feature(self, by_column: Array) -> Array:
        """The largest entry among each feature's columns."""
        if len(self.lead) == len(self.feature):
            return by_column
        return np.maximum.reduceat(by_column[:, self._by_feature], self._feature_starts, axis=1)

    def _marked(self, positions: list[int] | Array) -> Array:
        marked = np.zeros(len(self.schema.columns), bool)
        marked[positions] = True
        return marked

    def _join_into_features(self) -> None:
        lead = np.arange(len(self.schema.columns))
        names: list[Hashable] = self.schema.names.tolist()
        for name, group in zip(self.spec.one_hot, self.groups, strict=False):
            lead[group.columns], names[group.columns.min()] = group.columns.min(), name
        if self.clocks:
            lead[self.is_clock] = self.clocks.positions.min()
            named = [name for name in self.spec.weights if name in self.spec._timed()]
            stated = self.domain.weights[self.domain.positions(named, "`weights`")]
            self.domain.weights[self.is_clock] = max(stated, default=1.0)
        self.lead = np.flatnonzero(lead == np.arange(len(lead)))  # each feature's first column
        self.feature = np.searchsorted(self.lead, lead)
        self.feature_names = [names[position] for position in self.lead.tolist()]
        self._by_feature = np.argsort(self.feature, kind="stable")
        self._feature_starts = np.searchsorted(self.feature[self._by_feature], np.arange(len(self.lead)))


def checked(constraints: object) -> Constraints:
    if constraints is not None and not isinstance(constraints, Constraints):
        raise InputError(f"`constraints` is a {type(constraints).__name__}.", "Give ew.Constraints(...).")
    return constraints or Constraints()


def infer_schema(data: Table, spec: Constraints, categorical: Collection[Hashable]) -> tuple[Schema, Array]:
    """The schema of `data` and its codes, given what the constraints show about its columns."""
    categorical = [*categorical, *spec._implied("category")]
    schema, codes = Schema.infer(data, categorical, spec._implied("movable"), spec.immutable, spec.mutable)
    assumed = assumptions(spec, schema)
    warn_of(assumed, stacklevel=4)
    return _with_special_codes(schema, spec, assumed, codes), codes


def _with_special_codes(schema: Schema, spec: Constraints, assumed: Sequence[Assumption], data: Array) -> Schema:
    evident = {name: values for name, limit, _, values in assumed if limit == "special_codes"}
    special = {}
    for name, values in (evident | dict(spec.special_codes)).items():
        position = schema.position(name, "`special_codes`")
        try:
            special[position] = tuple(sorted(_codes(schema.columns[position], values)))
        except InputError as error:
            raise InputError(f"`special_codes`: {error.cause}", error.cure, column=name) from None
    return schema.with_special_codes(special, data)


def _codes(column: Column, values: Sequence[Any]) -> list[float]:
    if column.kind == "fixed" and values:
        raise InputError(f"{column.name!r} is a date or an ID, which never changes.", "Drop the entry.")
    if column.kind == "category":
        return [float(column.code(value)) for value in values]
    if not all(is_number(value) and abs(value) < math.inf for value in values):
        raise InputError(f"{column.name!r} holds numbers, and is given {listing(values)}.", "Give finite numbers.")
    return column.encode(pd.Series(values, dtype=object), "special_codes")[1].tolist()
