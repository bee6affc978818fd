"""How big a change is."""

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array, differs


def step_sizes(constraints: CompiledConstraints, rows: Array, codes: Array, scale: Array | None = None) -> Array:
    """(rows, features): |change| / `scale` for a number, by default in standard deviations; 1 for any other change."""
    scale = constraints.schema.scale if scale is None else scale
    gaps = np.abs(codes - rows) / scale
    return constraints.per_feature(np.where(constraints.numeric & ~np.isnan(gaps), gaps, differs(rows, codes)))


def distance(constraints: CompiledConstraints, rows: Array, codes: Array) -> Array:
    return step_sizes(constraints, rows, codes).sum(axis=1)
