"""What the user wants the model to say instead."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real

from elsewise.core.errors import InputError


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def check_bounds(low: float | None, high: float | None, what: str) -> None:
    if not all(bound is None or is_number(bound) for bound in (low, high)):
        raise InputError(f"The bounds of {what} must be numbers or None, not {low!r} and {high!r}.")
    if low is not None and high is not None and low > high:
        raise InputError(f"The low bound of {what}, {low}, is above its high bound, {high}.", "Swap them.")


@dataclass(frozen=True)
class Probability:
    """The model must give `label` a probability of `at_least` or more."""

    label: Hashable
    at_least: float = 0.5

    def __post_init__(self) -> None:
        if not is_number(self.at_least) or not 0 < self.at_least <= 1:
            raise InputError(f"`at_least` must be above 0 and at most 1, not {self.at_least!r}.", "Write 70 % as 0.7.")


@dataclass(frozen=True)
class _Bounds:
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        name = type(self).__name__
        if self.low is None and self.high is None:
            raise InputError(f"{name} needs a low bound, a high bound or both.")
        check_bounds(self.low, self.high, name)


class Range(_Bounds):
    """A regression's prediction must lie between `low` and `high`, inclusive. Either may be None."""


class Change(_Bounds):
    """A regression's prediction p must move to between p + low·|p| and p + high·|p|. Either may be None.

    `Change(-0.10, -0.05)` asks for a prediction 5 to 10 % below the row's own.
    """


Target = Hashable | Probability | Range | Change | None
