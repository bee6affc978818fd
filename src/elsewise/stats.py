"""The multivariate Kolmogorov-Smirnov test."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array, blocks
from elsewise.core.errors import InputError, listing
from elsewise.core.kernels import kernel
from elsewise.data.frames import to_pandas
from elsewise.methods.reference import checked_seed

__all__ = ["KSResult", "ks_multivariate"]

_MAX_ROWS = 20_000  # of both samples together; it also keeps the counts within 32 bits
_SPLITS_AT_ONCE = 1024


class KSResult(NamedTuple):
    """The outcome of `ks_multivariate`.

    Attributes
    ----------
    statistic : float
        How much the samples differ, from 0 for alike to 1 for wholly apart.
    pvalue : float
        The chance of so large a difference, if both samples came from one distribution.

    Examples
    --------
    >>> import elsewise as ew
    >>> statistic, pvalue = ew.stats.ks_multivariate(list(range(20)), list(range(100, 120)))
    >>> pvalue
    0.001
    """

    statistic: float
    pvalue: float


def ks_multivariate(a: Any, b: Any, *, permutations: int = 999, random_state: int | None = 0) -> KSResult:
    """Test whether two samples of rows come from one distribution, by the Fasano-Franceschini test.

    Ties within a column are broken once, at random. Time grows with the square of the rows, and memory only with the
    rows.

    Parameters
    ----------
    a, b : DataFrame, ndarray or list
        The samples, with the same columns and at most 20,000 rows together. They may hold categories and blanks.
    permutations : int, default 999
        How often the rows are shuffled between the samples to find the p-value.
    random_state : int or None, default 0
        The seed. None draws one.

    Returns
    -------
    KSResult
        The statistic and its p-value.

    References
    ----------
    Fasano and Franceschini (1987), A Multidimensional Version of the Kolmogorov-Smirnov Test.

    Examples
    --------
    >>> import elsewise as ew
    >>> a = [[0, 0], [1, 1], [2, 2], [3, 3]]
    >>> b = [[0.5, 2.5], [1.5, 1.4], [2.5, 0.5]]
    >>> round(ew.stats.ks_multivariate(a, b).statistic, 4)
    0.4167
    """
    if not isinstance(permutations, Integral) or permutations < 1:
        raise InputError(f"`permutations` must be a whole number of at least 1, not {permutations!r}.")
    # A stream of its own: samples drawn with the same seed must not line up with the tie-breaks.
    rng = np.random.default_rng([checked_seed(random_state), 1987])
    pooled, size = _pooled(a, b)
    ranks = np.array([_ranks(pooled[name], rng) for name in pooled], dtype=np.int32)
    keys = rng.integers(2**63, size=len(ranks))
    in_a = (np.arange(len(pooled)) < size).astype(np.int8)
    as_extreme = 0
    for block in blocks(int(permutations), _SPLITS_AT_ONCE - 1):
        splits = np.tile(in_a, (1 + block.stop - block.start, 1))
        splits[1:] = rng.permuted(splits[1:], axis=1)
        statistic, overall = _statistics(ranks, keys, np.ascontiguousarray(splits.T), size)
        # The statistic takes few values, and counting every tie as extreme would make the test too timid.
        tied = (statistic == statistic[0]) & (overall >= overall[0])
        as_extreme += int(((statistic > statistic[0]) | tied)[1:].sum())
    return KSResult(float(statistic[0] / (2 * size * (len(pooled) - size))), (1 + as_extreme) / (1 + int(permutations)))


def _pooled(a: Any, b: Any) -> tuple[pd.DataFrame, int]:
    first, second = _sample(a, "a"), _sample(b, "b")
    if first.shape[1] != second.shape[1]:
        raise InputError(f"`a` has {first.shape[1]} columns and `b` has {second.shape[1]}.", "Give the same.")
    if isinstance(first.columns, pd.RangeIndex) or isinstance(second.columns, pd.RangeIndex):
        second = second.set_axis(first.columns, axis=1)
    if missing := [name for name in first if name not in second]:
        raise InputError(f"`b` lacks column {listing(missing)} of `a`.", "Give the same columns.")
    if len(first) + len(second) > _MAX_ROWS:
        raise InputError(
            f"The samples have {len(first) + len(second):,} rows together; the limit is {_MAX_ROWS:,}.",
            "Test a random part of them.",
        )
    return pd.concat([first, second], ignore_index=True), len(first)


def _sample(given: Any, what: str) -> pd.DataFrame:
    if isinstance(given, list | tuple | pd.Series) or (isinstance(given, np.ndarray) and given.ndim == 1):
        given = pd.DataFrame(list(given))
    frame = to_pandas(given, what)
    if len(frame) < 2 or not frame.shape[1]:
        raise InputError(f"`{what}` has shape {frame.shape}.", "Give at least 2 rows and 1 column.")
    return frame


def _ranks(values: pd.Series, rng: np.random.Generator) -> Array:
    """Each value's place in its column, blanks first, with ties in random order."""
    levels = pd.factorize(values, sort=True)[0]
    return np.argsort(np.lexsort((rng.random(len(levels)), levels)))


@kernel
def _statistics(ranks: Array, keys: Array, in_a: Array, size: int) -> tuple[Array, Array]:
    """For each split, a column of `in_a`: 2nm times the statistic, and the sum of the gaps over all origins.

    An orthant is known by a hash of its signs. Its members are the same in every split, so all are counted at once.
    """
    total, splits = in_a.shape
    widest = np.zeros((2, splits), np.int64)
    overall = np.zeros(splits, np.int64)
    count, gap = np.zeros(splits, np.int32), np.zeros(splits, np.int32)
    for origin in range(total):
        orthant = np.zeros(total, np.int64)
        for feature in range(len(ranks)):
            for point in range(total):
                orthant[point] ^= keys[feature] * (ranks[feature, point] > ranks[feature, origin])
        orthant[origin] = -1  # sorted first and passed over: the origin lies in no open orthant
        order = np.argsort(orthant)
        gap[:] = 0
        members = 0
        for place in range(1, total):
            line = in_a[order[place]]
            members += 1
            if place + 1 < total and orthant[order[place + 1]] == orthant[order[place]]:
                for split in range(splits):
                    count[split] += line[split]
                continue
            for split in range(splits):
                excess = np.int32((count[split] + line[split]) * total - members * size)
                gap[split] = max(gap[split], excess, np.int32(-excess))
                count[split] = 0
            members = 0
        for split in range(splits):
            side = in_a[origin, split]
            widest[side, split] = max(widest[side, split], gap[split])
            overall[split] += gap[split]
    return widest[0] + widest[1], overall
