"""Random numbers inside kernels. Each row carries its own state, so that its draws do not depend on its batch."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.kernels import inner_kernel


@inner_kernel
def uniform(state: Array) -> float:
    """A number from 0 up to 1, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(scrambled(state[0]) >> np.uint64(11)) / 2.0**53


@inner_kernel
def pick(state: Array, count: int) -> int:
    return int(uniform(state) * count)


@inner_kernel
def scrambled(bits: np.uint64) -> np.uint64:
    """SplitMix64's mixing function: each bit of the input flips about half of the output's."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
