"""What the searches train on, and the rule that each network is trained once per explainer."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from elsewise.core.arrays import CELLS_AT_ONCE, Array
from elsewise.core.errors import InputError
from elsewise.core.memo import once
from elsewise.data.onehot import OneHotSpace
from elsewise.methods.gradient.autodiff import recording
from elsewise.methods.reference import Reference

MAX_NETWORK_AXES = 5_000
_MOST_ROWS, _FEWEST_ROWS = 4_000, 500  # to train on: more add seconds and little accuracy to networks this small
_LARGEST_CODE = 8


@once
def space_of(reference: Reference) -> OneHotSpace:
    space = OneHotSpace(reference.schema)
    if not len(space.column):
        raise InputError("The data has only dates and IDs, which never change.", "Give it numbers or categories.")
    return space


def sample_size(reference: Reference) -> int:
    return int(np.clip(CELLS_AT_ONCE // len(space_of(reference).column), _FEWEST_ROWS, _MOST_ROWS))


def training_rows(reference: Reference) -> Array:
    return reference.sample(sample_size(reference))


def code_size(reference: Reference, stated: int | None) -> int:
    """By default two thirds of the features, rounded up, and at most 8."""
    return stated or min(-(-2 * len(np.unique(space_of(reference).column)) // 3), _LARGEST_CODE)


def trained(reference: Reference, fit: Callable[..., Any], *settings: Hashable) -> Any:
    """The network that `fit(space, points, seed, *settings)` makes of the data."""
    return network(
        reference,
        (fit, *settings),
        lambda space: fit(space, space.encode(training_rows(reference)), reference.seed, *settings),
    )


def network(reference: Reference, key: Hashable, fit: Callable[[OneHotSpace], Any]) -> Any:
    """What `fit` trains, once for each `key`."""
    space = space_of(reference)
    if len(space.column) > MAX_NETWORK_AXES:
        raise InputError(
            f"One-hot coding gives {len(space.column):,} columns; the limit for training a network is "
            f"{MAX_NETWORK_AXES:,}.",
            'Group rare categories, or use method="codice".',
        )
    with recording():
        return reference.fitted(key, lambda: fit(space))
