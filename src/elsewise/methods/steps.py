"""Stated `steps`, for methods whose values are found and not chosen: a real row's, or an action's effects."""

import numpy as np

from elsewise.constraints.domain import Domain
from elsewise.core.arrays import Array


def at_stated_steps(domain: Domain, row: Array, codes: Array) -> Array:
    """Each amount that differs from the row's at its nearest step. Nothing is moved towards any other constraint."""
    codes, amounts = codes.copy(), domain.schema.amounts(codes)
    for position in domain.positions(domain.spec.steps, "`steps`"):
        changed = np.abs(amounts[:, position] - row[position]) > 0
        codes[changed, position] = domain.on_grid(np.array(position), codes[changed, position], 0)
    return codes
