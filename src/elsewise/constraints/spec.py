"""The constraints as the user states them."""

import json
import math
import tomllib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from pathlib import Path
from typing import Any

from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.targets import check_bounds, is_number

Formula = str | Callable[[Any], Any]
MAX_FILE_BYTES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """What may change, and how. Every field is optional, and no returned row ever breaks one.

    >>> rules = Constraints(immutable=["sex"], increase=["age"], ranges={"hours": (20, 60)}, max_changes=3)
    """

    immutable: Sequence[Hashable] = ()
    increase: Sequence[Hashable] = ()
    decrease: Sequence[Hashable] = ()
    ranges: Mapping[Any, tuple[float | None, float | None]] = field(default_factory=dict)
    allowed: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    order: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    max_changes: int | None = None
    weights: Mapping[Any, float] = field(default_factory=dict)
    directions: Mapping[Any, str] = field(default_factory=dict)
    together: Sequence[Sequence[Hashable]] = ()
    one_hot: Mapping[Any, Sequence[Hashable]] = field(default_factory=dict)
    follows: Mapping[Any, Hashable] = field(default_factory=dict)
    derived: Mapping[Any, Formula] = field(default_factory=dict)
    rules: Sequence[Formula] = ()

    def __post_init__(self) -> None:
        # Copies, so that the caller's later edits cannot change an explainer.
        for name in ("immutable", "increase", "decrease", "rules"):
            object.__setattr__(self, name, _items(getattr(self, name), name))
        for name in ("weights", "directions", "follows", "derived"):
            object.__setattr__(self, name, _mapping(getattr(self, name), name))
        for name in ("ranges", "allowed", "order", "one_hot"):
            given = _mapping(getattr(self, name), name)
            object.__setattr__(self, name, {key: _items(values, name) for key, values in given.items()})
        groups = () if self.together is None else self.together
        if not isinstance(groups, Iterable) or not all(_is_list(group) for group in groups):
            raise InputError('`together` is a list of groups of columns, such as [["city", "region"]].')
        object.__setattr__(self, "together", tuple(_items(group, "together") for group in groups))
        object.__setattr__(self, "directions", {key: str(way).strip().lower() for key, way in self.directions.items()})
        if isinstance(self.max_changes, float) and self.max_changes.is_integer():
            object.__setattr__(self, "max_changes", int(self.max_changes))
        self._check_values()
        self._check_consistent()

    @classmethod
    def from_file(cls, path: str | Path) -> "Constraints":
        """Read a TOML or JSON file whose keys are this class's fields. The file can never run code."""
        path = Path(path)
        if path.suffix.lower() not in (".toml", ".json"):
            raise InputError(f"{path}: a constraints file must end in .toml or .json.")
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"The limit for a constraints file is {MAX_FILE_BYTES:,} bytes.")
            text = path.read_text(encoding="utf-8-sig")
            stated = (
                tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text, object_pairs_hook=_once)
            )
            known = [item.name for item in fields(cls)]
            for key in _mapping(stated, "the file"):
                if key not in known:
                    raise InputError(f"There is no constraint {key!r}.", suggestion(key, known))
            return cls(**stated)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path} cannot be read as UTF-8 {path.suffix[1:].upper()}: {error}") from error

    def _stated(self) -> dict[str, Any]:
        """The fields that are in use."""
        return {item.name: getattr(self, item.name) for item in fields(self) if getattr(self, item.name)}

    def _check_values(self) -> None:
        for name, bounds in self.ranges.items():
            if len(bounds) != 2:
                raise InputError(f"The range of {name!r} must be a pair (low, high), not {bounds!r}.")
            check_bounds(*bounds, f"the range of {name!r}")
            if bounds[0] == math.inf or bounds[1] == -math.inf:
                raise InputError(f"The range of {name!r}, {bounds!r}, holds no number.", "Widen it.")
        for name, values in self.allowed.items():
            if not values:
                raise InputError(f"`allowed` lists no value for {name!r}.", "To hold it fixed, make it immutable.")
        for kind, lists in (
            ("order", self.order.values()),
            ("one_hot", self.one_hot.values()),
            ("together", self.together),
        ):
            for values in lists:
                if len(set(values)) < max(len(values), 2 if kind == "together" else 1):
                    raise InputError(f"`{kind}` has the list {list(values)!r}.", "Name two or more, each once.")
        most = self.max_changes
        if most is not None and (not isinstance(most, Integral) or isinstance(most, bool) or most < 1):
            raise InputError(f"`max_changes` must be a whole number of at least 1, not {most!r}.")
        for name, weight in self.weights.items():
            if not is_number(weight) or not 0 <= weight < math.inf:
                raise InputError(f"The weight of {name!r} must be a finite number, 0 or more, not {weight!r}.")
        for name, direction in self.directions.items():
            if direction not in ("up", "down"):
                raise InputError(f'The direction of {name!r} must be "up" or "down", not {direction!r}.')
        for name, leader in self.follows.items():
            if not isinstance(leader, Hashable) or leader == name:
                raise InputError(f"`follows` must give {name!r} the name of one other column, not {leader!r}.")
        for formula in (*self.rules, *self.derived.values()):
            if not isinstance(formula, str) and not callable(formula):
                raise InputError(f"A rule or derived column must be text or a function, not {formula!r}.")

    def _check_consistent(self) -> None:
        clashes = [("increase", "decrease"), *(("immutable", other) for other in ("increase", "decrease", "derived"))]
        for first, second in clashes:
            if both := [name for name in getattr(self, first) if name in getattr(self, second)]:
                raise InputError(f"{listing(both)} is in both `{first}` and `{second}`, which contradict.", "Keep one.")
        dummies = [name for group in self.one_hot.values() for name in group]
        if len(set(dummies)) < len(dummies):
            raise InputError("A column is in two `one_hot` groups.", "Keep it in one.")


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _items(given: Any, name: str) -> tuple[Any, ...]:
    """A lone name stands for a list of one."""
    items = () if given is None else tuple(given) if _is_list(given) else (given,)
    if not all(isinstance(item, Hashable) or callable(item) for item in items):
        raise InputError(f"`{name}` takes a flat list, not {given!r}.")
    return items


def _mapping(given: Any, name: str) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"`{name}` must map names to values, and is a {type(given).__name__}.")
    return dict(given or {})


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let a repeated key silently replace a constraint."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The key {key!r} appears twice.", "Merge the two entries.")
        found[key] = value
    return found
