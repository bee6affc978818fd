"""How a field of `Constraints` is declared. Whatever treats all fields alike reads these declarations."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from elsewise.constraints.entries import as_mapping, flat_list, is_list
from elsewise.core.errors import InputError


@dataclass(frozen=True)
class Spelling:
    """Functions that give the data's own spelling of what a person typed."""

    column: Callable[[Any], Hashable]
    levels: Callable[[Hashable, Iterable[Any]], list[Any]]  # from a column and some of its categories
    formula: Callable[[Any], Any]


@dataclass(frozen=True)
class Declaration:
    """One field. Its *entries* are the items of a list, the values of a mapping, or its single value."""

    form: Literal["list", "by column", "by group", "single"]  # the middle two are mappings, and say what a key is
    holds: Literal["column", "columns", "levels", "formula", "setting"]  # what an entry is
    read: Callable[[Any, Any], Any] = lambda entry, key: entry  # checks an entry, and gives its normal form
    optional: bool = False  # a method must name it in `serves`; every method serves the others through `RowBounds`
    implies: Literal["movable", "category", ""] = ""  # what its columns are, whatever they look like
    contradicts: tuple[str, ...] = ()  # the fields that cannot name the same column
    stricter: Callable[[Any, Any], Any] | None = None  # two entries for one key as one; without it they must be equal
    defines: bool = False  # it says what columns mean, so adding it could change what another constraint means
    exhaustive: bool = False  # it lists all that may change, so None is not the same as an empty list
    limits: bool = False  # each entry bars some changes, and so is named to a row that has no answer
    relaxable: bool = False  # `diagnose` tries dropping each entry

    def normalised(self, field: str, given: Any) -> Any:
        """A checked copy, so that the caller's later edits cannot change an explainer."""
        if given is None and (self.form == "single" or self.exhaustive):
            return None
        if self.form == "single":
            return self._read(field, given, None)
        if self.form != "list":
            return {key: self._read(field, entry, key) for key, entry in as_mapping(given, f"`{field}`").items()}
        if self.holds == "columns":
            return tuple(self._read(field, group, None) for group in _groups(given, field))
        return tuple(self._read(field, entry, None) for entry in flat_list(given, f"`{field}`"))

    def entries(self, stated: Any) -> Iterator[tuple[Any, Any]]:
        """Each entry with its key. An item of a list is its own key."""
        if stated is None or self.form == "single":
            return iter([] if stated is None else [(None, stated)])
        return iter(stated.items()) if isinstance(stated, Mapping) else zip(stated, stated, strict=True)

    def holding(self, entries: Mapping[Any, Any]) -> Any:
        """The field's value, from its entries by their keys."""
        if self.exhaustive and not entries:
            return None
        return entries.get(None) if self.form == "single" else list(entries) if self.form == "list" else entries

    def columns(self, stated: Any) -> list[Hashable]:
        """The columns that the entries are about. Those that a formula or a key's entry only refers to are left out."""
        if self.form == "by column" or self.holds == "column":
            return list(stated or ())
        return [name for _, group in self.entries(stated) for name in group] if self.holds == "columns" else []

    def respelt(self, field: str, stated: Any, spelling: Spelling) -> Any:
        if stated is None or self.form == "single":
            return stated
        if self.form == "list":
            return [self._respelt_entry(None, entry, spelling) for entry in stated]
        keys = [spelling.column(key) for key in stated] if self.form == "by column" else list(stated)
        if len(set(keys)) < len(keys):
            raise InputError(f"`{field}` names one column twice, in two spellings.", "Merge the entries.")
        return {
            key: self._respelt_entry(key, entry, spelling) for key, entry in zip(keys, stated.values(), strict=True)
        }

    def _respelt_entry(self, key: Any, entry: Any, spelling: Spelling) -> Any:
        match self.holds:
            case "column":
                return spelling.column(entry)
            case "columns":
                return [spelling.column(name) for name in entry]
            case "levels":
                return spelling.levels(key, entry)
            case "formula":
                return spelling.formula(entry)
        return entry

    def _read(self, field: str, entry: Any, key: Any) -> Any:
        try:
            _check_size(entry, key)
            return self.read(entry, key)
        except InputError as error:
            raise InputError(f"`{field}`: {error.cause}", error.cure, column=key) from None


def _check_size(entry: Any, key: Any) -> None:
    """JSON and Python have whole numbers that no float can hold."""
    if isinstance(entry, int) and abs(entry) > sys.float_info.max:
        raise InputError(f"A number{'' if key is None else f' for {key!r}'} is larger than any column can hold.")
    for part in entry if isinstance(entry, list | tuple) else ():
        _check_size(part, key)


def _groups(given: Any, field: str) -> list[Any]:
    groups = [] if given is None else list(given) if is_list(given) else [None]
    if not all(is_list(group) for group in groups):
        raise InputError(f'`{field}` is a list of groups of columns, such as [["city", "region"]].')
    return groups
