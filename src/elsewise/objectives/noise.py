"""Imprecise execution: a person told to reach a number lands somewhere near it."""

import numpy as np

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array, differs


def executed(constraints: CompiledConstraints, rows: Array, codes: Array, errors: Array) -> Array:
    """(candidates × draws, columns): each candidate with each line of `errors` added to the numbers that it changes.

    `errors` is (draws, columns), in standard deviations of each column. Results fit their columns' dtypes.
    """
    moved = differs(rows, codes) & constraints.numeric
    noisy = codes[:, None] + np.where(moved[:, None], errors * constraints.schema.scale, 0.0)
    noisy = constraints.schema.representable(noisy.reshape(-1, codes.shape[1]))
    # Past the data a model may be undefined, as for a negative income.
    low, high = np.fmin(constraints.schema.low, codes), np.fmax(constraints.schema.high, codes)
    return np.clip(noisy.reshape(len(codes), len(errors), -1), low[:, None], high[:, None]).reshape(noisy.shape)
