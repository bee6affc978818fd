"""What a law is made of, and the one test that each passes: far fewer rows break it than would by chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import pdtr

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel
from elsewise.data.column import Column

ALWAYS = -1
FALSE_DISCOVERY = 1e-4  # the chance that independent columns yield any law at all
_STRAY_SHARE = 0.02  # of the rows that would break a law by chance may still do so: slips of the pen
_STRAY_ROWS = 5  # more may break a prominent law, which in a small table is the only room that there is
_MOST_SHARE = 0.1  # of what chance would give; with more exceptions than that it is a tendency, and no law
_PROMINENT = 0.01  # of all rows would break such a law by chance


@dataclass(frozen=True)
class Clause:
    """The weighted sum of `columns` lies from `low` to `high` and is none of `excluded`.

    It binds the rows whose column `given` holds the value `level`, or every row if `given` is `ALWAYS`. A category
    counts as the value that `level_values` gives it. A blank in any of the columns satisfies the clause.
    """

    columns: tuple[int, ...]
    weights: tuple[float, ...] = (1.0,)
    low: float = -np.inf
    high: float = np.inf
    excluded: tuple[float, ...] = ()
    given: int = ALWAYS
    level: float = 0.0


class Claim(NamedTuple):
    """What a law says, in values that a result can store."""

    kind: str  # one of those below
    columns: tuple[Any, ...]  # their names
    values: tuple[Any, ...] = ()


# The first column never exceeds the second.
ORDERED = "ordered"
# Where the first column holds the first value, the second is so related to the other values.
AT_LEAST, AT_MOST, ONE_OF, NONE_OF = "at least", "at most", "one of", "none of"
# Each of so many values of the first column goes with one value of the second.
DETERMINES = "determines"
# Of dummies, and of the terms of a sum.
EXACTLY_ONE, AT_MOST_ONE, SUM, ROUNDED_SUM = "exactly one", "at most one", "sum", "rounded sum"


class Evidence(NamedTuple):
    observed: float  # the rows that break the law
    rows: float  # that it binds
    expected: float  # to break it by chance


@dataclass(frozen=True)
class Law:
    """An `implied` law follows from others, and is not listed. It still binds a row that breaks those others."""

    text: str  # its formula, by which it is known
    claim: Claim
    evidence: Evidence
    clauses: Sequence[Clause]
    implied: bool = False

    @property
    def is_sum(self) -> bool:
        """Whether it fixes a weighted sum of columns in every row."""
        first = self.clauses[0]
        return first.given == ALWAYS and len(first.columns) > 1 and bool(np.isfinite([first.low, first.high]).all())


def holds_numbers(column: Column) -> bool:
    """Whether the column's values can be compared and added: numbers, truth values or number-coded categories."""
    if column.kind != "category":
        return column.kind == "number"
    return column.level_numbers is not None and bool(np.isfinite(column.level_numbers).all())


def level_values(column: Column) -> Array:
    """The value of each level of a category: the number that it spells, or else its code."""
    return np.array(column.level_numbers if holds_numbers(column) else range(len(column.levels)), float)


@inner_kernel
def tolerated(expected: float) -> float:
    """The most rows that may break any law that `expected` rows would break by chance."""
    return min(_STRAY_ROWS + _STRAY_SHARE * expected, _MOST_SHARE * expected)


class Significance:
    """A one-sided Poisson test on a table of `rows`, with Bonferroni's correction for `candidates` laws."""

    def __init__(self, rows: int, candidates: float) -> None:
        self._rows, self._level = rows, FALSE_DISCOVERY / max(candidates, 1)
        self.least_expected = float(-np.log(self._level))  # below this, not even a law that no row breaks can pass

    def passes(self, observed: Any, expected: Any, prominent: float = _PROMINENT) -> Any:
        """Whether `observed` exceptions, against `expected` by chance, make a law. Both may be arrays."""
        allowed = _STRAY_SHARE * expected + _STRAY_ROWS * (expected >= prominent * self._rows)
        few = observed <= np.minimum(allowed, _MOST_SHARE * expected)
        return few & (pdtr(observed, expected) <= self._level)
