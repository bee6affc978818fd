"""What the user wants the model to say instead."""

import math
from collections.abc import Hashable, Sequence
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
    """A target: the model must give a class at least this probability.

    Parameters
    ----------
    label : hashable or list
        The class, spelt as the model spells it. The probabilities of a list of classes are added up.
    at_least : float, default 0.5
        The least probability that will do, above 0 and at most 1.

    Examples
    --------
    >>> import elsewise as ew
    >>> ew.Probability("approved", at_least=0.7)
    Probability(label='approved', at_least=0.7)
    """

    label: Hashable | Sequence[Hashable]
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
    """A target: a regression's prediction must lie between two bounds, which are included.

    Parameters
    ----------
    low : float, optional
        The least prediction that will do. None leaves this end open.
    high : float, optional
        The greatest prediction that will do. None leaves this end open.

    Examples
    --------
    >>> import elsewise as ew
    >>> ew.Range(high=140)
    Range(low=None, high=140)
    """


class Change(_Bounds):
    """A target: a regression's prediction must move by a share of its own size.

    A row whose prediction is `p` must get one between ``p + low * abs(p)`` and ``p + high * abs(p)``. A row whose
    prediction is 0 gets no answer.

    Parameters
    ----------
    low : float, optional
        The least relative change that will do, as -0.10 for a fall of 10 %. None leaves this end open.
    high : float, optional
        The greatest relative change that will do. None leaves this end open.

    Examples
    --------
    A prediction 5 to 10 % below the row's own:

    >>> import elsewise as ew
    >>> ew.Change(-0.10, -0.05)
    Change(low=-0.1, high=-0.05)
    """


Target = Hashable | Sequence[Hashable] | Probability | Range | Change | None


def named_classes(target: Target) -> list[Hashable]:
    """The classes that a target names, once any several of them have been made a list."""
    label = target.label if isinstance(target, Probability) else target
    return label if isinstance(label, list) else [] if label is None or isinstance(label, _Bounds) else [label]


def with_classes(target: Target, labels: list[Hashable]) -> Target:
    """The same kind of target, for other classes."""
    label = labels[0] if len(labels) == 1 else labels
    return Probability(label, target.at_least) if isinstance(target, Probability) else label
