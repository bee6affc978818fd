"""The one test that every law passes: far fewer rows break it than would if its columns were independent."""

from typing import Any

import numpy as np
from scipy.special import pdtr

from elsewise.core.kernels import inner_kernel

FALSE_DISCOVERY = 1e-4  # the chance that independent columns yield any law at all
_STRAY_SHARE = 0.02  # of the rows that would break a law by chance may still do so: slips of the pen
_STRAY_ROWS = 5  # more may break a prominent law, which in a small table is the only room that there is
_MOST_SHARE = 0.1  # of what chance would give; with more exceptions than that it is a tendency, and no law
_PROMINENT = 0.01  # of all rows would break such a law by chance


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
