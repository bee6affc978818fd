"""The constraints as the user states them. Each is declared here, and nowhere else."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from elsewise.constraints import entries
from elsewise.constraints.declaration import Declaration
from elsewise.constraints.files import read_file
from elsewise.core.errors import InputError, listing, suggestion

Formula = str | Callable[[Any], Any]


def _declare(*shape: Any, **traits: Any) -> Any:
    """A field that is empty by default, with its `Declaration`."""
    declaration = Declaration(*shape, **traits)
    if declaration.form in ("list", "single"):
        return field(default=() if declaration.form == "list" else None, metadata={"declaration": declaration})
    return field(default_factory=dict, metadata={"declaration": declaration})


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """What may change, and how. Every field is optional, and no returned row ever breaks one.

    >>> rules = Constraints(immutable=["sex"], increase=["age"], ranges={"hours": (20, 60)}, max_changes=3)
    """

    immutable: Sequence[Hashable] = _declare(
        "list", "column", contradicts=("increase", "decrease", "derived"), relaxation="let {key} change"
    )
    increase: Sequence[Hashable] = _declare(
        "list", "column", implies="movable", contradicts=("decrease",), relaxation="let {key} fall"
    )
    decrease: Sequence[Hashable] = _declare("list", "column", implies="movable", relaxation="let {key} rise")
    ranges: Mapping[Any, tuple[float | None, float | None]] = _declare(
        "by column", "setting", entries.bounds, implies="movable"
    )
    allowed: Mapping[Any, Sequence[Any]] = _declare(
        "by column", "levels", entries.values, implies="movable", relaxation="let {key} take another value"
    )
    order: Mapping[Any, Sequence[Any]] = _declare(
        "by column", "levels", entries.distinct, implies="category", defines=True
    )
    max_changes: int | None = _declare("single", "setting", entries.count, stricter=min)
    weights: Mapping[Any, float] = _declare("by column", "setting", entries.weight, optional=True, stricter=max)
    directions: Mapping[Any, str] = _declare("by column", "setting", entries.direction)
    together: Sequence[Sequence[Hashable]] = _declare(
        "list", "columns", entries.group, optional=True, relaxation="allow a new combination of {entry}"
    )
    one_hot: Mapping[Any, Sequence[Hashable]] = _declare(
        "by group", "columns", entries.distinct, optional=True, implies="category", defines=True
    )
    follows: Mapping[Any, Hashable] = _declare(
        "by column", "column", entries.other_column, optional=True, relaxation="let {entry} rise without {key}"
    )
    derived: Mapping[Any, Formula] = _declare(
        "by column", "formula", entries.formula, optional=True, implies="movable", defines=True
    )
    rules: Sequence[Formula] = _declare(
        "list", "formula", entries.formula, optional=True, relaxation="drop the rule {entry}"
    )

    def __post_init__(self) -> None:
        for name, declaration in DECLARATIONS.items():
            object.__setattr__(self, name, declaration.normalised(name, getattr(self, name)))
        self._check_consistent()

    @classmethod
    def from_file(cls, path: str | Path) -> "Constraints":
        """Read a TOML or JSON file whose keys are this class's fields. The file can never run code."""
        try:
            return cls._from_mapping(read_file(Path(path)), "the file")
        except InputError as error:
            raise error._within(path) from error

    @classmethod
    def _from_mapping(cls, stated: Any, what: str) -> "Constraints":
        """From what a file or a request holds, which `what` names."""
        for key in (stated := entries.as_mapping(stated, what)):
            if key not in DECLARATIONS:
                raise InputError(f"There is no constraint {key!r}.", suggestion(key, DECLARATIONS))
        return cls(**stated)

    def _stated(self) -> dict[str, Any]:
        """The fields that are in use."""
        return {name: getattr(self, name) for name in DECLARATIONS if getattr(self, name)}

    def _implied(self, role: str) -> list[Hashable]:
        """The columns that the fields show to be "movable" or a "category"."""
        implying = [name for name, declaration in DECLARATIONS.items() if declaration.implies == role]
        return [column for name in implying for column in DECLARATIONS[name].columns(getattr(self, name))]

    def _check_consistent(self) -> None:
        for first, declaration in DECLARATIONS.items():
            for second in declaration.contradicts:
                if both := set(getattr(self, first)) & set(getattr(self, second)):
                    raise InputError(
                        f"{listing(sorted(both, key=str))} is in both `{first}` and `{second}`, which contradict.",
                        "Keep one.",
                    )
        dummies = [name for group in self.one_hot.values() for name in group]
        if len(set(dummies)) < len(dummies):
            raise InputError("A column is in two `one_hot` groups.", "Keep it in one.")


DECLARATIONS: dict[str, Declaration] = {item.name: item.metadata["declaration"] for item in fields(Constraints)}
OPTIONAL_CONSTRAINTS = tuple(name for name, declaration in DECLARATIONS.items() if declaration.optional)
