"""The few choices that the metrics leave open."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral
from typing import Any

from elsewise.core.errors import InputError, listing
from elsewise.core.targets import is_number

MAX_NEIGHBOURS = 1_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    noise: float = 0.1
    also_valid_for: Sequence[Any] = ()
    lof_neighbors: int = 20
    lof_scaling: str = "raw"
    norm: int = 2
    nearest: int | None = None
    permutations: int = 999
    refit: Any = None

    def __post_init__(self) -> None:
        if not is_number(self.noise) or not isfinite(self.noise) or self.noise < 0:
            raise InputError(f"`noise` must be a number of standard deviations, 0 or more, not {self.noise!r}.")
        if not isinstance(self.also_valid_for, list | tuple):
            raise InputError("`also_valid_for` must be a list of models, even if there is only one.")
        for name, choices in (("lof_scaling", ("raw", "minmax", "reciprocal")), ("norm", (1, 2))):
            if getattr(self, name) not in choices:
                raise InputError(f"`{name}` must be one of {listing(choices)}, not {getattr(self, name)!r}.")
        counts = {"lof_neighbors": self.lof_neighbors, "nearest": 1 if self.nearest is None else self.nearest}
        for name, count in counts.items():
            if not isinstance(count, Integral) or not 1 <= count <= MAX_NEIGHBOURS:
                raise InputError(f"`{name}` must be a whole number from 1 to {MAX_NEIGHBOURS:,}, not {count!r}.")
        if not isinstance(self.permutations, Integral) or self.permutations < 0:
            raise InputError(f"`permutations` must be a whole number, 0 or more, not {self.permutations!r}.")
