"""Keeps a row's later answers from being its previous advice again."""

import numpy as np

from elsewise.core.arrays import Array

_SAME_ADVICE = 0.75  # an answer that holds this much of a previous one, and more besides, adds nothing


class PreviousAnswers:
    """The step sizes of each row's previous answers, as (rows, answers, features); all 0 where it has none."""

    def __init__(self, sizes: Array, cost: Array) -> None:
        self.sizes, self.cost = sizes, cost  # `cost`: that of each row's first answer, which scales the penalty

    def with_more(self, owner: Array, sizes: Array) -> "PreviousAnswers":
        more = np.zeros((len(self.sizes), 1, self.sizes.shape[2]))
        more[owner, 0] = sizes
        return PreviousAnswers(np.hstack([self.sizes, more]), self.cost)

    def repeats(self, owner: Array, sizes: Array) -> Array:
        """Whether each candidate changes the very features of a previous answer."""
        return ((self.sizes[owner] > 0) == (sizes > 0)[:, None]).all(axis=2).any(axis=1)

    def penalty(self, owner: Array, sizes: Array) -> Array:
        """Grows with the share of a previous answer that a candidate repeats; infinite if it is the same advice."""
        worst = np.zeros(len(owner))
        for answer in range(self.sizes.shape[1]):
            before = self.sizes[owner, answer]
            shared = np.minimum(before, sizes).sum(axis=1) / np.maximum(before.sum(axis=1), 1e-300)
            contains = ((sizes > 0) | (before == 0)).all(axis=1) & before.any(axis=1)
            same = contains & (
                (shared >= _SAME_ADVICE) | (np.count_nonzero(sizes, axis=1) == np.count_nonzero(before, axis=1))
            )
            worst = np.maximum(worst, np.where(same, np.inf, (shared + contains) * self.cost[owner]))
        return worst
