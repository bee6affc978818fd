"""`moves`: how far each column may go from the row's own value."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from elsewise.constraints.entries import amount_and_share
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.schema import Schema

_DUST = 4 * np.finfo(float).eps


class Moves:
    """`positions` lists the columns that have a stated move."""

    def __init__(self, schema: Schema, stated: Mapping[int, tuple[Any, Any]]) -> None:
        self.positions = np.array(list(stated), np.intp)
        limits = [(amount_and_share(low, max), amount_and_share(high, min)) for low, high in stated.values()]
        self._amounts, self._shares = np.array(limits, float).reshape(-1, 2, 2).T  # each is (low and high, columns)
        columns = [schema.columns[position] for position in stated]
        self._dust = np.array([0.0 if column.whole else column.dust for column in columns])
        for column, amounts, shares in zip(columns, self._amounts.T, self._shares.T, strict=True):
            if column.kind == "category" and (np.nan_to_num(shares).any() or (amounts[np.isfinite(amounts)] % 1).any()):
                raise InputError(
                    f"`moves` gives a fraction or a percentage for {column.name!r}, which is a category.",
                    "Give whole numbers of levels.",
                    column=column.name,
                )

    def reach(self, heights: Array) -> tuple[Array, Array]:
        """(rows, positions) twice: the least and greatest heights that rows may move to. NaN is no limit."""
        own = heights[:, self.positions]
        size = np.abs(own)
        down = np.fmax(self._amounts[0], self._shares[0] * size)
        up = np.fmin(self._amounts[1], self._shares[1] * size)
        return own + down - self._slack(size, down), own + up + self._slack(size, up)

    def _slack(self, size: Array, move: Array) -> Array:
        """From 0.7, a move of 0.1 must reach 0.8."""
        return np.where(np.isfinite(move) & (move != 0), self._dust * size + _DUST * np.abs(move), 0.0)
