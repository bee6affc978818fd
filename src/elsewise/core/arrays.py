"""Array types and the few operations that every layer needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
CELLS_AT_ONCE = 2_000_000  # 16 MB of floats: enough to hide the cost of a call, and small beside the data


def differs(a: Array, b: Array) -> Array:
    """Where two arrays of codes differ. A blank equals a blank."""
    return (a != b) & ((a == a) | (b == b))


def by_level(table: Array, codes: Array) -> Array:
    """The entry of `table` for each code of a category; NaN for a blank."""
    return np.append(table, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def rank_within(owner: Array) -> Array:
    """0, 1, 2, ... along each run of equal values in a sorted array."""
    return np.arange(len(owner)) - np.searchsorted(owner, owner)


def best_per_owner(owner: Array, *keys: Array, count: int = 1) -> Array:
    """Positions of each owner's `count` smallest entries, by the keys in turn, then by position."""
    order = np.lexsort((*reversed(keys), owner))
    return order[rank_within(owner[order]) < count]


def first_of_each(owner: Array, codes: Array) -> Array:
    """Positions, in order, of the first copy of each distinct (owner, row of codes)."""
    keyed = np.column_stack([owner, np.where(np.isnan(codes), np.inf, codes) + 0.0])
    as_bytes = np.ascontiguousarray(keyed).view(f"V{keyed.itemsize * keyed.shape[1]}").ravel()
    return np.sort(np.unique(as_bytes, return_index=True)[1])


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices that cover `length` items."""
    size = max(size, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def memory_blocks(length: int, cells_each: int) -> Iterator[slice]:
    """Slices of `length` items that each take `cells_each` cells, so that one slice's arrays stay small."""
    return blocks(length, CELLS_AT_ONCE // max(cells_each, 1))
