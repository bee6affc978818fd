"""How big a change is."""

import numpy as np

from elsewise.constraints.rulebook import Rulebook
from elsewise.core.arrays import Array, differs


def step_sizes(rulebook: Rulebook, rows: Array, codes: Array, scale: Array | None = None) -> Array:
    """(rows, features): |change| / `scale` for a number, by default in standard deviations; 1 for any other change."""
    scale = rulebook.schema.scale if scale is None else scale
    gaps = np.abs(codes - rows) / scale
    return rulebook.per_feature(np.where(rulebook.numeric & ~np.isnan(gaps), gaps, differs(rows, codes)))


def distance(rulebook: Rulebook, rows: Array, codes: Array) -> Array:
    return step_sizes(rulebook, rows, codes).sum(axis=1)
