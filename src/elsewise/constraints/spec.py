"""The constraints as the user states them. Each is declared here, and nowhere else."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from elsewise.constraints import entries, merging
from elsewise.constraints.declaration import Declaration
from elsewise.core.errors import InputError, listing
from elsewise.core.settings_file import read_settings

Formula = str | Callable[[Any], Any]


def _declare(*shape: Any, **traits: Any) -> Any:
    """A field that is empty by default, with its `Declaration`."""
    declaration = Declaration(*shape, **traits)
    if declaration.form in ("list", "single"):
        empty = () if declaration.form == "list" and not declaration.exhaustive else None
        return field(default=empty, metadata={"declaration": declaration})
    return field(default_factory=dict, metadata={"declaration": declaration})


@dataclass(frozen=True, kw_only=True)
class Constraints:
    """What may change, and how. Every field is optional, and no answer ever breaks one.

    Some limits are assumed beside these: protected traits and free text are fixed, age never falls, and no value
    becomes unknown, a special code or a rare category. `Explainer.assumed` lists them.

    Parameters
    ----------
    immutable : list of column names
        Columns that come back identical.
    mutable : list of column names, optional
        Only these columns change, and those derived from them. It also frees a protected trait, an age or free text.
    increase, decrease : list of column names
        Columns that move one way only. A category moves along its `order`.
    ranges : dict of column name to (low, high)
        Bounds on the answer, even for a row that starts outside them. A bound of None is the data's own.
    allowed : dict of column name to list
        The values that a changed column may take. It also frees an unknown or rare category.
    order : dict of column name to list
        Every level of a category, lowest first. An ordered dtype needs no entry.
    max_changes : int, optional
        The most features that may change. A `one_hot` group is one feature, and so are all the `clocks`.
    weights : dict of column name to float or dict
        How many times as much a change to the column costs. A dict prices a change to each level of a category, and a
        level that it leaves out costs 1.
    directions : dict of column name to "up" or "down"
        The direction that you expect to help. It replaces the model's in coherence, and forbids nothing.
    together : list of lists of column names
        Each group of columns changes only to combinations that occur in the data.
    one_hot : dict of name to list of column names
        Dummy columns that are one feature. The group's name works in `immutable`, `allowed` and `weights`.
    follows : dict of column name to column name
        When the second column rises, the first must rise too.
    derived : dict of column name to str or callable
        Columns that are recomputed from others, by a formula or by a function of rows.
    rules : list of str or callable
        Conditions that must hold, as formulas or as functions from rows to booleans. In a formula, `old.name` is the
        asked row's value. A rule holds for a row that has a blank or a special code in one of its columns.
    moves : dict of column name to (low, high)
        How far a column may move from the row's own value. An end is an amount, a percentage of the value's size such
        as "-20%", or None for no limit. An ordered category moves in levels.
    steps : dict of column name to float
        A changed value is a multiple of this. It replaces the precision that is inferred from the data.
    special_codes : dict of column name to list
        Values that are codes, not amounts. A code stays, no value becomes one, and they count in no range or scale.
        An empty list says that a column has none.
    clocks : dict of column name to float
        Columns that only time moves, with their rise per year. Waiting raises all of them at once, as one change.
    windows : dict of column name to float
        Columns that count the events of the last so many years. One is 0 after a wait of that length, and unchanged
        after a shorter one. Nothing else changes it, and it counts as part of the wait.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"income": range(1000, 6000, 10)})
    >>> approve = ew.Model(lambda rows: rows["income"] >= 3100, output="label")
    >>> limits = ew.Constraints(moves={"income": (0, "20%")}, steps={"income": 250})
    >>> result = ew.Explainer(approve, data, constraints=limits).explain(data[150:200:40], True)
    >>> result.rows["income"].tolist(), result.status["cause"].tolist(), result.counterfactuals["income"].tolist()
    ([2500, 2900], ['impossible', ''], [3250])
    """

    immutable: Sequence[Hashable] = _declare(
        "list", "column", contradicts=("increase", "decrease", "derived", "mutable"), limits=True, relaxable=True
    )
    mutable: Sequence[Hashable] | None = _declare("list", "column", implies="movable", exhaustive=True)
    increase: Sequence[Hashable] = _declare(
        "list", "column", implies="movable", contradicts=("decrease",), limits=True, relaxable=True
    )
    decrease: Sequence[Hashable] = _declare("list", "column", implies="movable", limits=True, relaxable=True)
    ranges: Mapping[Any, tuple[float | None, float | None]] = _declare(
        "by column", "setting", entries.bounds, implies="movable", stricter=merging.ranges, limits=True
    )
    allowed: Mapping[Any, Sequence[Any]] = _declare(
        "by column",
        "levels",
        entries.values,
        implies="movable",
        stricter=merging.common_values,
        limits=True,
        relaxable=True,
    )
    order: Mapping[Any, Sequence[Any]] = _declare(
        "by column", "levels", entries.distinct, implies="category", defines=True
    )
    max_changes: int | None = _declare("single", "setting", entries.count, stricter=min, limits=True)
    weights: Mapping[Any, float | Mapping[Any, float]] = _declare(
        "by column", "setting", entries.weight, optional=True, stricter=merging.weights
    )
    directions: Mapping[Any, str] = _declare("by column", "setting", entries.direction)
    together: Sequence[Sequence[Hashable]] = _declare(
        "list", "columns", entries.group, optional=True, limits=True, relaxable=True
    )
    one_hot: Mapping[Any, Sequence[Hashable]] = _declare(
        "by group", "columns", entries.distinct, optional=True, implies="category", defines=True
    )
    follows: Mapping[Any, Hashable] = _declare(
        "by column", "column", entries.other_column, optional=True, limits=True, relaxable=True
    )
    derived: Mapping[Any, Formula] = _declare(
        "by column", "formula", entries.formula, optional=True, implies="movable", defines=True, limits=True
    )
    rules: Sequence[Formula] = _declare("list", "formula", entries.formula, optional=True, limits=True, relaxable=True)
    moves: Mapping[Any, tuple[Any, Any]] = _declare(
        "by column", "setting", entries.move, implies="movable", stricter=merging.moves, limits=True, relaxable=True
    )
    steps: Mapping[Any, float] = _declare(
        "by column", "setting", entries.positive, implies="movable", stricter=merging.steps, limits=True, relaxable=True
    )
    special_codes: Mapping[Any, Sequence[Any]] = _declare(
        "by column", "levels", entries.codes, implies="movable", defines=True, relaxable=True
    )
    clocks: Mapping[Any, float] = _declare(
        "by column",
        "setting",
        entries.positive,
        optional=True,
        implies="movable",
        contradicts=("immutable", "decrease", "allowed", "derived", "together"),
        defines=True,
        limits=True,
        relaxable=True,
    )
    windows: Mapping[Any, float] = _declare(
        "by column",
        "setting",
        entries.positive,
        optional=True,
        implies="movable",
        contradicts=("immutable", "increase", "allowed", "derived", "together", "follows", "clocks"),
        defines=True,
        limits=True,
        relaxable=True,
    )

    def __post_init__(self) -> None:
        for name, declaration in DECLARATIONS.items():
            object.__setattr__(self, name, declaration.normalised(name, getattr(self, name)))
        self._check_consistent()

    @classmethod
    def from_file(cls, path: str | Path) -> "Constraints":
        """Read constraints from a file, which can never run code.

        Parameters
        ----------
        path : str or Path
            A TOML or JSON file of up to 10 MB, in UTF-8, whose keys are this class's fields.

        Returns
        -------
        Constraints
            What the file states.

        Examples
        --------
        >>> import elsewise as ew
        >>> from pathlib import Path
        >>> _ = Path("limits.toml").write_text('moves = { loan = ["-20%", 0] }')
        >>> ew.Constraints.from_file("limits.toml").moves
        {'loan': ('-20%', 0)}
        """
        return read_settings(cls, path, "constraints")

    def _merged(self, added: "Constraints") -> "Constraints":
        """These constraints and `added` at once. Whoever wrote `added` cannot lift one, nor make them costly."""
        return Constraints(**merging.merged(DECLARATIONS, self._stated(), added._stated()))

    def _stated(self) -> dict[str, Any]:
        """The fields that are in use."""
        return {name: getattr(self, name) for name in DECLARATIONS if getattr(self, name)}

    def _timed(self) -> list[Hashable]:
        """The columns that only waiting changes."""
        return [*self.clocks, *self.windows]

    def _implied(self, role: str) -> list[Hashable]:
        """The columns that the fields show to be "movable" or a "category"."""
        implying = [name for name, declaration in DECLARATIONS.items() if declaration.implies == role]
        return [column for name in implying for column in DECLARATIONS[name].columns(getattr(self, name))]

    def _check_consistent(self) -> None:
        if self.mutable == ():
            raise InputError("`mutable` is empty, so nothing could change.", "Name a column, or leave it out.")
        for first, declaration in DECLARATIONS.items():
            for second in declaration.contradicts:
                if both := set(getattr(self, first)) & set(DECLARATIONS[second].columns(getattr(self, second))):
                    raise InputError(
                        f"{listing(sorted(both, key=str))} is in both `{first}` and `{second}`, which contradict.",
                        "Keep one.",
                    )
        dummies = [name for group in self.one_hot.values() for name in group]
        if len(set(dummies)) < len(dummies):
            raise InputError("A column is in two `one_hot` groups.", "Keep it in one.")


DECLARATIONS: dict[str, Declaration] = {item.name: item.metadata["declaration"] for item in fields(Constraints)}
OPTIONAL_CONSTRAINTS = tuple(name for name, declaration in DECLARATIONS.items() if declaration.optional)
