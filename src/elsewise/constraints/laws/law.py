"""What a law is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.column import Column

ALWAYS = -1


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


@dataclass(frozen=True)
class Law:
    """An `implied` law follows from others, and is not listed. It still binds a row that breaks those others."""

    text: str
    evidence: str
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
