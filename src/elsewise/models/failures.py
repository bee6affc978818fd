"""Finds the rows that make a model fail on a whole batch, in few calls.

This is adaptive group testing: a group that passes is followed by a larger one, and one that fails by a smaller. Rows
that fail tend to be alike, so a decision tree learns from the failures so far, and the least suspect rows go first.
"""

from collections.abc import Callable

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from elsewise.core.arrays import Array

_FAILURES_IN_A_ROW = 16  # after which the model may have stopped working, or the remaining suspects are given up
_FAILURES_PER_TREE = 4
_MOST_EXAMPLES = 1_000  # of each kind, so that a tree costs about as much as a call
_FREE_CALLS, _ROWS_PER_CALL = 128, 4  # a batch may cost so many calls, and one more for every so many rows


def passing_rows(
    attempt: Callable[[Array], bool],
    codes: Array,
    known_to_pass: Array,
    *,
    exact: bool,
    check_model: Callable[[], None] = lambda: None,
) -> Array:
    """Marks the rows of `codes` that were in a group, given by its positions, for which `attempt` was true.

    If `exact`, each other row has failed alone. Otherwise the cost is bounded, and suspects may be given up untried.
    `check_model` is called after a run of failures, to raise if the rows are not to blame.
    """
    passed, failed = np.zeros(len(codes), bool), []
    waiting = np.random.default_rng(0).permutation(len(codes))
    calls_left = np.inf if exact else _FREE_CALLS + len(codes) // _ROWS_PER_CALL
    size, in_a_row = max(len(codes) // 4, 1), 0
    while len(waiting) and calls_left:
        group, calls_left = waiting[:size], calls_left - 1
        if attempt(group):
            passed[group], waiting = True, waiting[size:]
            size, in_a_row = 2 * size, 0
        elif len(group) > 1:
            size = max(len(group) // 4, 1)
        else:
            failed.append(group[0])
            waiting, size, in_a_row = waiting[1:], 1, in_a_row + 1
            if in_a_row % _FAILURES_IN_A_ROW == 0:
                check_model()
                if not exact:
                    break
            if _worth_learning(len(failed), len(waiting)):
                good = np.vstack([known_to_pass, _thinned(codes[passed])])
                waiting = waiting[np.argsort(_suspicion(good, _thinned(codes[failed]), codes[waiting]), kind="stable")]
    if in_a_row:
        check_model()
    return passed


def _worth_learning(failures: int, waiting: int) -> bool:
    """Often at first, then each time that the failures have doubled, since all waiting rows are sorted anew."""
    due = failures % _FAILURES_PER_TREE == 0 if failures <= 64 else failures.bit_count() == 1
    return due and waiting > _FAILURES_IN_A_ROW


def _thinned(codes: Array) -> Array:
    return codes[:: len(codes) // _MOST_EXAMPLES + 1]


def _suspicion(good: Array, bad: Array, codes: Array) -> Array:
    def finite(part: Array) -> Array:
        """Trees work in single precision. A blank goes below every number."""
        return np.nan_to_num(np.clip(part, -1e30, 1e30), nan=-2e30)

    failing = np.arange(len(good) + len(bad)) >= len(good)
    return DecisionTreeClassifier(random_state=0).fit(finite(np.vstack([good, bad])), failing).predict(finite(codes))
