"""Tables with several rows to a person, such as one for each month. Only one of those rows counts as evidence.

A person shows as a combination of *traits*, the columns that stay the same while others drift. Rows also coincide by
chance, and where one column follows another. What sets a person's rows apart is that they agree in every trait at once.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree

from elsewise.core.arrays import Array, differs

_FEWEST_PEOPLE = 20  # fewer combinations than this are kinds of people
_MOST_CELLS, _MOST_COLUMNS, _MOST_TRAITS = 500_000, 100, 8  # are enough to judge by
_PROBES, _LIKEST = 24, 3  # rows that are drawn, and the rows most like each that are looked up
_BEYOND_CHANCE = 2.0  # times as many pairs of rows must coincide as would by chance
_DRIFT = 1.4  # a column drifts if leaving it out multiplies the pairs beyond chance by more than this
_DETERMINED = 0.95  # of the pairs that agree in one column agree in another, if the first determines it
_UNEVEN = 4.0  # the average row's person has at most this many times the rows of the average person


def one_row_each(codes: Array, numeric: Array) -> Array:
    """The codes, with one row taken at random from each person's. `numeric` marks the columns of numbers."""
    if len(codes) < 2 * _FEWEST_PEOPLE:
        return codes
    rng = np.random.default_rng(0)
    sample = _Sample(codes, numeric, rng)
    found = [*_by_runs(codes, sample), *_by_traits(codes, sample)]
    if not found:
        return codes
    order = rng.permutation(len(codes))
    return codes[np.sort(order[np.unique(min(found, key=np.max)[order], return_index=True)[1]])]


class _Sample:
    """Random rows. `places` numbers the values of each column that has any recurring ones."""

    def __init__(self, codes: Array, numeric: Array, rng: np.random.Generator) -> None:
        size = min(len(codes), _MOST_CELLS // min(codes.shape[1], _MOST_COLUMNS))
        self.codes, self.numeric = codes[rng.choice(len(codes), size, replace=False), :_MOST_COLUMNS], numeric
        self.least = 0.5 / len(codes)  # the chance that two rows are one person's, at half a repeat for each row
        self.places = {column: _places(values) for column, values in enumerate(self.codes.T)}
        self.agreement = cache(self._agreement)
        self.places = {column: own for column, own in self.places.items() if self.least <= self.agreement(column) < 1}

    def _agreement(self, *columns: int) -> float:
        """The chance that two rows agree in all the columns."""
        counts = np.bincount(
            _combined(self.places[at] for at in columns) if len(columns) > 1 else self.places[columns[0]]
        )
        return float(counts @ (counts - 1) / (len(self.codes) * (len(self.codes) - 1)))

    def excess(self, columns: list[int]) -> float:
        """Their agreement beyond that of independent columns; 0 unless it is far beyond."""
        if len(columns) < 2:
            return 0.0
        seen, chance = self.agreement(*columns), float(np.prod([self.agreement(column) for column in columns]))
        return seen - chance if seen >= _BEYOND_CHANCE * chance else 0.0


def _by_runs(codes: Array, sample: _Sample) -> Iterator[Array]:
    """Each row's person, where people come in turn. Then even traits that many of them share give them away."""
    columns = np.array(list(sample.places), np.intp)
    by_chance = 1 - np.array([sample.agreement(column) for column in sample.places])
    for order in _orders(codes, sample):
        first = codes[order[: len(sample.codes)]][:, columns]
        moves = differs(first[1:], first[:-1])
        steady = np.flatnonzero(moves.mean(axis=0) < 0.6 * by_chance)
        # A table that is merely sorted has runs too, but in its leading column no value comes back after its run.
        if len(steady) > 1 and all(moves[:, at].sum() > 2 * len(np.unique(first[:, at])) for at in steady):
            traits, person = codes[:, columns[steady]][order], np.zeros(len(codes), np.intp)
            person[order[1:]] = np.cumsum(differs(traits[1:], traits[:-1]).any(axis=1))
            if _FEWEST_PEOPLE <= person.max() < 0.6 * len(codes):
                yield person


def _orders(codes: Array, sample: _Sample) -> Iterator[Array]:
    """The table's own order, and that by person if it holds the same people month after month."""
    rows = np.arange(len(codes))
    yield rows
    for column, places in sample.places.items():
        people, rest = divmod(len(codes), int(places.max()) + 1)
        if not rest and people >= _FEWEST_PEOPLE and (codes[:people, column] == codes[0, column]).all():
            yield rows.reshape(-1, people).T.ravel()
            return


def _by_traits(codes: Array, sample: _Sample) -> Iterator[Array]:
    """Each row's person, wherever their rows lie."""
    shared = _shared_with_the_likest(sample)
    # The least shared may be a month, in which a person's rows never agree.
    for count in range(len(shared), max(len(shared) - 3, 1), -1):
        traits = sorted(shared[:count], key=sample.agreement)[:_MOST_TRAITS]
        while sample.least <= (excess := sample.excess(traits)) <= 1 / _FEWEST_PEOPLE:
            steady = [
                trait
                for trait in traits
                if sample.excess([other for other in traits if other != trait]) <= _DRIFT * excess
            ]
            if steady == traits:
                if (own := _own_traits(sample, traits)) and _beyond_pairs(sample, own):
                    person = _combined(_places(codes[:, trait]) for trait in traits)
                    sizes = np.bincount(person)
                    if sizes @ sizes / len(codes) <= _UNEVEN * sizes.mean():
                        yield person
                return
            traits = steady


def _shared_with_the_likest(sample: _Sample) -> list[int]:
    """The columns in which a row mostly agrees with the rows that are most like it, the most shared first."""
    if len(sample.places) < 2:
        return []
    places, probes = np.array(list(sample.places.values()), np.int32), np.arange(_PROBES)
    likeness = np.zeros((_PROBES, places.shape[1]), np.uint16)
    for column in places:
        bits = np.log2(len(column) / np.bincount(column)[column[probes]])  # a rare value says more
        likeness += (column == column[probes, None]) * np.ceil(4 * bits).astype(np.uint8)[:, None]
    likest, agrees = probes, np.zeros((len(places), _PROBES))
    for weight in 0.5 ** np.arange(_LIKEST):
        likeness[probes, likest] = 0
        likest = likeness.argmax(axis=1)
        agrees += weight * (places[:, probes] == places[:, likest])
    surest = np.argsort(-agrees.sum(axis=0), kind="stable")[: _PROBES // 2]  # some people may have only one row
    shares, columns = agrees[:, surest].mean(axis=1) / (2 - 2 * 0.5**_LIKEST), list(sample.places)
    return [columns[at] for at in np.argsort(-shares, kind="stable") if shares[at] > 0.5]


def _own_traits(sample: _Sample, traits: list[int]) -> list[int]:
    """Those that follow no finer one, as a country does a town, or none if too few are left. The finest is first."""
    keys = [trait for trait in traits if sample.agreement(*traits) >= _DETERMINED * sample.agreement(trait)]

    def follows(trait: int, finer: int) -> bool:
        if finer not in keys:
            return sample.agreement(finer, trait) >= _DETERMINED * sample.agreement(finer)
        # A key determines every trait, so only bands of a number are put down to it.
        along = sample.places[trait][np.argsort(sample.codes[:, finer])]
        return bool(sample.numeric[finer] and np.count_nonzero(np.diff(along)) < 2 * (along.max() + 1))

    own: list[int] = []
    for trait in traits:
        own += [trait] * (not any(follows(trait, finer) for finer in own))
    return own if len(own) > 2 or (len(own) == 2 and sample.numeric[keys].any()) else []


def _beyond_pairs(sample: _Sample, traits: list[int]) -> bool:
    """Whether rows coincide far more than the strongest ties between pairs of traits explain, by a Chow-Liu tree."""
    together, alone = sample.agreement(*traits), [sample.agreement(trait) for trait in traits]
    ties = np.zeros((len(traits), len(traits)))
    for a, b in combinations(range(len(traits)), 2):
        if (both := sample.agreement(traits[a], traits[b])) >= 3 * together:  # or it would be the people's own doing
            ties[a, b] = max(np.log(both / alone[a] / alone[b]), 0)
    return bool(together >= _BEYOND_CHANCE * np.prod(alone) * np.exp(-minimum_spanning_tree(-ties).sum()))


def _places(values: Array) -> Array:
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def _combined(columns: Iterable[Array]) -> Array:
    """Numbers the distinct combinations of some columns' places from 0."""
    key = np.zeros(1, np.uint64)
    for column in columns:
        key = (key + column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return _places(key)
