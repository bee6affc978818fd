"""Imprecise execution: a person told to reach a number lands somewhere near it."""

import numpy as np

from elsewise.constraints.rulebook import Rulebook
from elsewise.core.arrays import Array, differs


def executed(rulebook: Rulebook, rows: Array, codes: Array, errors: Array) -> Array:
    """(candidates × draws, columns): each candidate with each line of `errors` added to the numbers that it changes.

    `errors` is (draws, columns), in standard deviations of each column. Results fit their columns' dtypes.
    """
    moved = differs(rows, codes) & rulebook.numeric
    noisy = codes[:, None] + np.where(moved[:, None], errors * rulebook.schema.scale, 0.0)
    noisy = rulebook.schema.representable(noisy.reshape(-1, codes.shape[1]))
    # Past the data a model may be undefined, as for a negative income.
    low, high = np.fmin(rulebook.schema.low, codes), np.fmax(rulebook.schema.high, codes)
    return np.clip(noisy.reshape(len(codes), len(errors), -1), low[:, None], high[:, None]).reshape(noisy.shape)
