"""The laws of a table, and the same as they bind a batch of rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.laws import kernels
from elsewise.constraints.laws.law import ALWAYS, Claim, Clause, Law, level_values
from elsewise.constraints.repair import repair_dependencies
from elsewise.core.arrays import Array, differs, memory_blocks
from elsewise.core.errors import InputError
from elsewise.data.schema import Schema


class Laws:
    """`levels` gives the values of each number that has only a few. `Laws(schema, [])` is no laws at all."""

    def __init__(self, schema: Schema, laws: Sequence[Law], levels: Mapping[int, Array] | None = None) -> None:
        self.laws, self._schema, self._levels = laws, schema, levels
        self._beside: dict[frozenset[int], Laws] = {}
        self._columns = np.zeros(len(schema.columns), kernels.COLUMN)
        self._columns["is_category"] = schema.categorical
        self._values: list[float] = []
        self._places: list[dict[float, int]] = []  # by column: each level's place among its values
        for position, column in enumerate(schema.columns):
            few = np.sort((levels or {}).get(position, np.zeros(0)))
            values = (level_values(column) if column.kind == "category" else few).tolist()
            self._columns[["level_start", "level_stop"]][position] = self._stored(values)
            self._places.append({value: place for place, value in enumerate(values)})
        self._lay_out()
        self.linked = self._columns["relation_stop"] > self._columns["relation_start"]

    def __len__(self) -> int:
        return len(self.listed)

    @property
    def listed(self) -> list[Law]:
        return [law for law in self.laws if not law.implied]

    @cached_property
    def claims(self) -> dict[str, Claim]:
        """What each law says, by its text."""
        return {law.text: law.claim for law in self.laws}

    def only(self, texts: Collection[str]) -> "Laws":
        """The listed laws with these texts. The implied ones go too, since they may follow from any of the rest."""
        known = dict.fromkeys(law.text for law in self.listed)
        for stranger in (text for text in texts if text not in known):
            close = get_close_matches(stranger, known, 1)
            raise InputError(
                f"`laws` names {stranger!r}, which is no law of this data.",
                (f"Did you mean {close[0]!r}? " if close else "")
                + "Copy each from `explainer.laws().law`, or state a law of your own in the constraint `rules`.",
            )
        return Laws(self._schema, [law for law in self.listed if law.text in texts], self._levels)

    def beside(self, constraints: CompiledConstraints) -> "Laws":
        """The laws without those that a constraint replaces.

        A stated formula replaces its sum, whose rounding might contradict it. A window replaces every law on its
        column, since any of those might forbid a plain wait.
        """
        windows = set(constraints.clocks.windows.tolist())
        formulas = [(item.position, {item.position, *item.sources}) for item in constraints.derived]
        replaced = frozenset(
            place
            for place, law in enumerate(self.laws if formulas or windows else ())
            if any(windows & {clause.given, *clause.columns} for clause in law.clauses)
            or (
                law.is_sum
                and any(own in (terms := law.clauses[0].columns) and used >= {*terms} for own, used in formulas)
            )
        )
        if replaced and replaced not in self._beside:
            kept = [law for place, law in enumerate(self.laws) if place not in replaced]
            self._beside[replaced] = Laws(self._schema, kept, self._levels)
        return self._beside[replaced] if replaced else self

    def for_rows(self, bounds: RowBounds) -> "RowLaws":
        if (laws := self.beside(bounds.constraints)) is not self:
            return laws.for_rows(bounds)
        constraints, columns = bounds.constraints, self._columns.copy()
        columns["feature"] = constraints.feature
        columns["unit_cost"] = constraints.domain.weights / constraints.schema.scale
        arrays = kernels.LawArrays(
            bounds.cells,
            np.array(constraints.schema.amounts(bounds.rows), order="C"),
            columns,
            *self._arrays,
            int(constraints.max_changes),
            np.zeros(kernels.MOST_STEPS, kernels.STEP),
            np.zeros((3, len(columns))),
        )
        return RowLaws(self, bounds, arrays)

    def texts(self, clauses: Array) -> list[str]:
        """Of the laws that hold `clauses`. An implied law is named only if no listed one is."""
        laws = [self.laws[place] for place in np.unique(self._law_of[clauses])]
        return [law.text for law in [law for law in laws if not law.implied] or laws]

    def _stored(self, values: Sequence[float]) -> tuple[int, int]:
        self._values += values
        return len(self._values) - len(values), len(self._values)

    def _by_relation(self) -> dict[tuple[object, ...], list[tuple[int, Clause]]]:
        """Clauses on the same columns share a relation, unless they are for the same level too."""
        found: dict[tuple[object, ...], list[tuple[int, Clause]]] = {}
        taken: Counter[tuple[object, ...]] = Counter()
        for place, law in enumerate(self.laws):
            for clause in law.clauses:
                key = clause.given, clause.columns, clause.weights
                found.setdefault((*key, taken[*key, clause.level]), []).append((place, clause))
                taken[*key, clause.level] += 1
        return found

    def _lay_out(self) -> None:
        """The arrays that the kernels read."""
        relations: list[tuple[int, ...]] = []
        terms: list[tuple[int, float]] = []
        filled, size = [], 0
        touching: list[list[int]] = [[] for _ in self._columns]
        for members in self._by_relation().values():
            first = members[0][1]
            for column in first.columns if first.given == ALWAYS else (*first.columns, first.given):
                touching[column].append(len(relations))
            relations.append((first.given, size, len(terms), len(terms) + len(first.columns)))
            terms += zip(first.columns, first.weights, strict=True)
            places = {first.level: 0} if first.given == ALWAYS else self._places[first.given]
            filled += [(size + places[clause.level], law, clause) for law, clause in members]
            size += max(places.values()) + 1
        clauses, self._law_of = np.zeros(size, kernels.CLAUSE), np.zeros(size, np.int32)
        clauses["low"], clauses["high"] = -np.inf, np.inf
        for place, law, clause in filled:
            clauses[place], self._law_of[place] = (clause.low, clause.high, *self._stored(clause.excluded)), law
        self._columns["relation_stop"] = np.cumsum([len(own) for own in touching])
        self._columns["relation_start"][1:] = self._columns["relation_stop"][:-1]
        self._arrays = (
            np.array([relation for own in touching for relation in own], np.int64),
            np.array(relations, kernels.RELATION),
            np.array(terms, kernels.TERM),
            clauses,
            np.array(self._values, float),
        )


class RowLaws:
    """A candidate is bound by the laws that its row keeps. `linked` marks the columns that are in some law."""

    def __init__(self, laws: Laws, bounds: RowBounds, arrays: kernels.LawArrays) -> None:
        self._laws, self._bounds = laws, bounds
        self.arrays, self.linked, self.binding = arrays, laws.linked, bool(laws.laws)

    def holds(self, owner: Array, codes: Array) -> Array:
        return self._checked(owner, codes, 0)[0]

    def broken(self, owner: Array, codes: Array) -> list[list[str]]:
        """For each candidate, the texts of the laws that it breaks."""
        texts: list[list[str]] = [[] for _ in codes]
        for line in np.flatnonzero(~self.holds(owner, codes)).tolist():
            clauses = self._checked(owner[[line]], codes[[line]], len(self.arrays.relations))[1]
            texts[line] = self._laws.texts(clauses[clauses >= 0])
        return texts

    def broken_columns(self, owner: Array, codes: Array) -> Array:
        """(candidates, columns): the columns of the laws that each candidate breaks."""
        arrays, found = self.arrays, np.zeros(codes.shape, bool)
        column = np.repeat(
            np.arange(codes.shape[1]), arrays.columns["relation_stop"] - arrays.columns["relation_start"]
        )
        lines = np.flatnonzero(~self.holds(owner, codes))
        for block in memory_blocks(len(lines), len(arrays.touching)):
            clauses = self._checked(owner[lines[block]], codes[lines[block]], len(arrays.relations))[1]
            line, place = np.nonzero(clauses[:, arrays.touching] >= 0)
            found[lines[block][line], column[place]] = True
        return found

    def repair(self, owner: Array, codes: Array) -> tuple[Array, Array]:
        """Snapped candidates, each with the cheapest mend that keeps the laws and the stated constraints, if any.

        Also which of them then keep the laws. Where they can, other columns follow the candidate's changes.
        """
        bounds, mended, holds = self._bounds, np.array(codes, float, order="C"), np.ones(len(codes), bool)
        if self.binding:
            kernels.mend_each(self.arrays, np.array(owner, np.int64), mended, holds)
        if bounds.constraints.has_dependencies:
            lines = np.flatnonzero(differs(mended, codes).any(axis=1))
            mended[lines] = repair_dependencies(bounds, owner[lines], mended[lines])
            lost = lines[~bounds.holds(owner[lines], mended[lines])]
            mended[lost] = codes[lost]
            holds[lines] = self.holds(owner[lines], mended[lines])
        return mended, holds

    def _checked(self, owner: Array, codes: Array, relations: int) -> tuple[Array, Array]:
        holds, clauses = np.ones(len(codes), bool), np.zeros((len(codes), relations), np.int64)
        if self.binding:
            owner, codes = np.array(owner, np.int64), np.array(codes, float, order="C")
            kernels.check_each(self.arrays, owner, codes, holds, clauses)
        return holds, clauses
