"""Finds the laws of a table: screens every pair of columns, examines those that pass, and marks what is redundant."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.laws.checking import Laws
from elsewise.constraints.laws.law import Clause, Law
from elsewise.constraints.laws.levels import MOST_LEVELS, CrossTable, find_bounds, find_dependency
from elsewise.constraints.laws.observations import Observations
from elsewise.constraints.laws.orderings import find_orderings
from elsewise.constraints.laws.screening import screen_bounds, screen_dependencies, screen_exclusions
from elsewise.constraints.laws.sums import find_dummies, find_sums
from elsewise.constraints.spec import Constraints
from elsewise.core.arrays import Array
from elsewise.data.schema import Schema

# Limits on the pairs of columns that are examined in full, strongest first. Real tables have some dozens.
MOST_PAIRS, MOST_PAIR_ROWS = 2_000, 200_000_000
MOST_CLAUSES = 50_000


def learn_laws(schema: Schema, codes: Array) -> Laws:
    data = Observations(schema, codes)
    dummies = list(find_dummies(data))
    group = np.arange(len(schema.columns))
    for law in dummies:
        group[list(law.clauses[0].columns)] = law.clauses[0].columns[0]
    sums = list(find_sums(data, data.numbers[np.bincount(group)[group[data.numbers]] == 1]))
    pairs = _PairSearch(data, group, find_orderings(data))
    conditional = pairs.laws()
    laws = Laws(schema, [*dummies, *sums, *pairs.orderings.values(), *conditional], data.levels)
    if len(laws):  # one check, so that the first answer does not wait for the kernel to compile or load
        bounds = RowBounds(CompiledConstraints(Constraints(), schema, codes[:1]), codes[:1])
        laws.for_rows(bounds).holds(np.zeros(1), codes[:1])
    return laws


class _PairSearch:
    """The laws in which a level of one column says something of another. Columns of one `group` are dummies."""

    def __init__(self, data: Observations, group: Array, orderings: dict[tuple[int, int], Law]) -> None:
        self.data, self.orderings = data, orderings
        # Each is (given column, other column): about how many rows would break a law of that kind by chance.
        self._dependencies, self._bounds, self._exclusions = (
            found * (group[:, None] != group) for found in _screened(data)
        )

    def laws(self) -> list[Law]:
        strength = np.maximum.reduce([self._dependencies, self._bounds, self._exclusions])
        strength = np.triu(np.maximum(strength, strength.T))
        pairs = np.argwhere(strength)
        most = min(MOST_PAIRS, MOST_PAIR_ROWS // self.data.size)
        found: dict[tuple[int, int], list[Law]] = {}
        copies, clauses = set(), 0
        for a, b in pairs[np.argsort(-strength[tuple(pairs.T)], kind="stable")[:most]].tolist():
            dependencies = self._dependencies_of(a, b)
            if [len(law.clauses) for law in dependencies] == [len(self.data.levels.get(a, ()))] * 2:
                copies.add(a if self.data.schema.numeric[a] and not self.data.schema.numeric[b] else b)
            found[a, b] = list(self._laws_of(a, b, dependencies))
            if (clauses := clauses + sum(len(law.clauses) for law in found[a, b])) > MOST_CLAUSES:
                break
        return [self._unless_copied(law, copies) for pair in sorted(found) for law in found[pair]]

    def _dependencies_of(self, a: int, b: int) -> list[Law]:
        """A category's first, since its levels say more to a reader than a number's."""
        ways = sorted([(a, b), (b, a)], key=lambda way: self.data.schema.numeric[way[0]])
        return [law for way in ways if self._dependencies[way] and (law := find_dependency(self.data, *way))]

    def _laws_of(self, a: int, b: int, dependencies: list[Law]) -> Iterator[Law]:
        data, ways = self.data, [(a, b), (b, a)]
        bounds = [law for way in ways if self._bounds[way] for law in find_bounds(data, *way)]
        if a not in data.levels or b not in data.levels:
            yield from dependencies
            for law in bounds:
                yield replace(law, implied=True) if dependencies or self._follows_from_order(law.clauses[0]) else law
            return
        table = CrossTable(data, a, b)
        for way in ways:
            if way in self.orderings:
                table.forbid(self.orderings[way].clauses)
        for law in (*dependencies, *bounds):
            yield law if law.implied or table.forbid(law.clauses) else replace(law, implied=True)
        yield from table.exclusions()

    def _follows_from_order(self, bound: Clause) -> bool:
        if np.isfinite(bound.low):
            return (bound.given, bound.columns[0]) in self.orderings and bound.low <= bound.level
        return (bound.columns[0], bound.given) in self.orderings and bound.high >= bound.level

    @staticmethod
    def _unless_copied(law: Law, copies: set[int]) -> Law:
        """A column that only respells another has the same laws, which need no second listing."""
        first = law.clauses[0]
        repeated = first.given in copies or (bool(first.excluded) and first.columns[0] in copies)
        return replace(law, implied=True) if repeated and len(law.clauses) == 1 else law


def _screened(data: Observations) -> tuple[Array, Array, Array]:
    """The screens' results for dependencies, bounds and exclusions."""
    width, discrete, least = len(data.values), data.discrete, data.test.least_expected
    dependencies, by_number, exclusions = np.zeros((3, width, width), np.float32)
    if len(discrete):
        most = min(max(len(data.counts[given]) for given in discrete.tolist()), MOST_LEVELS)
        counts, scratch = np.zeros((len(discrete), most)), np.zeros(most * most)
        for line, given in enumerate(discrete.tolist()):
            sizes = data.counts[given]
            counts[line, : len(sizes)] = sizes[:most]
            latest = np.zeros(len(sizes))
            screen_dependencies(data.index[given], data.values, data.impurity, least, latest, dependencies[given])
        for number in data.numbers.tolist():
            if len(data.levels.get(number, ())) != 2:  # a bound on two values is an exclusion
                order, together = data.ascending(number), data.together[number]
                for rows in (order, order[::-1].copy()):
                    screen_bounds(data.index, discrete, counts, rows, together, least, scratch, by_number[number])
        screen_exclusions(data.index, discrete, counts, data.together, least, scratch, exclusions)
    return dependencies, by_number.T, exclusions
