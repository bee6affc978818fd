"""The user's own words for columns, categories and outcomes, and the units of numbers."""

import math
import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Formatter
from typing import Any

import numpy as np

from elsewise.constraints.spec import Constraints
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.settings_file import read_settings
from elsewise.data.column import Column
from elsewise.methods.reference import Reference

PREDICTION = "prediction"  # stands for a regression's output in `names` and `units`
MAX_WORDS_LENGTH = 300
_BY_COLUMN = ("names", "units", "values")
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_TRUTH = {"True": "1", "true": "1", "False": "0", "false": "0"}
MAX_TEMPLATE_LENGTH = 100
MAX_WIDTH = 30
MAX_PRECISION = 15
_FORMAT = re.compile(
    r"(?P<flags>(?:.?[<>^])?[+\- ]?(?P<width>[0-9]*)[,_]?)(?:\.(?P<precision>[0-9]+))?(?P<kind>[dfFeEgG%]?)"
)
_CURE = 'Write text round one pair of braces, such as "${:,.0f}", "{:.1%}" or "{} months".'
_LONGEST_EXACT = 10  # characters; with no stated precision, a longer number is rounded
_DIGITS = 5  # significant ones, of such a rounded number
_FLOAT_DIGITS = 17  # enough to write any float exactly


@dataclass(frozen=True, kw_only=True)
class Glossary:
    """The words that readers see in place of column names, codes and class labels.

    Give it to `Explainer`. It changes sentences, plots and pages, never a table's values, and it is stored with the
    result. A key matches by its text, so `1`, `1.0`, `"1"` and `True` are the same key.

    Parameters
    ----------
    names : mapping, optional
        The name of each column or `one_hot` group. Those left out have their underscores replaced by spaces. For a
        regression, the key `"prediction"` names what the model predicts.
    units : mapping, optional
        For a column of numbers, or for `"prediction"`, a template with one number in it, such as `"${:,.0f}"`,
        `"{:.1%}"` or `"{} months"`. The braces may hold a format for a number, and nothing else.
    values : mapping, optional
        For each column, the words for its categories or special codes. The key `""` stands for a blank.
    outcomes : mapping, optional
        The words for each of the model's classes. If only "approved" is given, the other class is "not approved".

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"inc": range(1000, 9000, 100)})
    >>> model = ew.Model(lambda rows: (rows["inc"] >= 4200).astype(int), output="label")
    >>> words = ew.Glossary(names={"inc": "income"}, units={"inc": "${:,.0f}"}, outcomes={1: "approved"})
    >>> print(ew.Explainer(model, data, glossary=words).explain(data.head(1), 1).describe())
    Row 0: the model says 'not approved'. For 'approved', raise income from $1,000 to at least $4,2...
    """

    names: Mapping[Any, str] = field(default_factory=dict)
    units: Mapping[Any, str] = field(default_factory=dict)
    values: Mapping[Any, Mapping[Any, str]] = field(default_factory=dict)
    outcomes: Mapping[Any, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Copies, so that the caller's later edits cannot change an explainer.
        for name in ("names", "units", "outcomes"):
            object.__setattr__(self, name, _words(getattr(self, name), f"`{name}`"))
        values = _entries(self.values, "`values`").items()
        object.__setattr__(self, "values", {key: _words(words, f"`values` of {key!r}") for key, words in values})
        for column, template in self.units.items():
            try:
                Unit.parse(template)
            except InputError as error:
                raise InputError(f"The unit of {column!r}: {error.cause}", error.cure, column=column) from error

    @classmethod
    def from_file(cls, path: str | Path) -> "Glossary":
        """Read a glossary from a TOML or JSON file. The file can never run code.

        Parameters
        ----------
        path : str or Path
            A UTF-8 file that ends in `.toml` or `.json`, with any of the tables `names`, `units`, `values` and
            `outcomes`.

        Returns
        -------
        Glossary
            The words in the file.

        Examples
        --------
        >>> import elsewise as ew
        >>> from pathlib import Path
        >>> _ = Path("words.toml").write_text('names.dti = "debt-to-income ratio"')
        >>> ew.Glossary.from_file("words.toml").names
        {'dti': 'debt-to-income ratio'}
        """
        return read_settings(cls, path, "glossary")

    def _as_json(self) -> dict[str, Any]:
        """Each mapping as a list of pairs, because JSON's own keys can only be text."""
        stated = {name: _pairs(getattr(self, name)) for name in ("names", "units", "outcomes")}
        return stated | {"values": _pairs({column: _pairs(words) for column, words in self.values.items()})}

    @classmethod
    def _from_json(cls, stored: Mapping[str, Any]) -> "Glossary":
        stated = {name: _from_pairs(pairs) for name, pairs in stored.items()}
        stated["values"] = {column: _from_pairs(pairs) for column, pairs in stated["values"].items()}
        return cls(**stated)

    def _renamed(self, rename: Callable[[Any], Hashable]) -> "Glossary":
        """The same words under other names for the columns. A column that is renamed to None is left out."""
        renamed: dict[str, Any] = {}
        for name in _BY_COLUMN:
            pairs = [(new, words) for key, words in getattr(self, name).items() if (new := rename(key)) is not None]
            renamed[name] = dict(pairs)
            if len(renamed[name]) < len(pairs):
                raise InputError(f"`{name}` names one column twice, in two spellings.", "Keep one entry.")
        return replace(self, **renamed)


def spelling(key: Any) -> str:
    """The text by which a key is matched, since a file's keys and a result's values are only text."""
    if key is None or (isinstance(key, float) and np.isnan(key)):
        return ""
    text = str(key)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else _TRUTH.get(text, text)


def check_glossary(glossary: Glossary | None, reference: Reference, constraints: Constraints) -> None:
    """Refuses words for a column or a class that is not there, which would leave its raw name in a letter."""
    if glossary is None:
        return
    if not isinstance(glossary, Glossary):
        raise InputError(
            f"`glossary` is a {type(glossary).__name__}.", "Give ew.Glossary(...) or ew.Glossary.from_file(path)."
        )
    columns, predictor = {spelling(column.name): column for column in reference.schema.columns}, reference.predictor
    known = [*reference.schema.names, *constraints.one_hot, *([PREDICTION] if predictor.is_regressor else [])]
    for name in _BY_COLUMN:
        for key in _unknown(getattr(glossary, name), known):
            cause = f"The glossary's `{name}` has {key!r}, which is not a column of the data."
            raise InputError(cause, suggestion(key, known), column=key)
    if glossary.outcomes and predictor.is_regressor:
        cure = f"Word its output under the key {PREDICTION!r}, in `names` and `units`."
        raise InputError("The glossary has `outcomes`, and a regression has no classes.", cure)
    for key in _unknown(glossary.outcomes, () if predictor.is_regressor else predictor.classes):
        cause = f"The glossary's `outcomes` has {key!r}, which is not one of the model's classes."
        raise InputError(cause, suggestion(key, predictor.classes))
    for key, words in glossary.values.items():
        if spelling(key) in columns:
            _warn_of_misspelling(columns[spelling(key)], words)


def _warn_of_misspelling(column: Column, words: Mapping[Any, str]) -> None:
    """A code book may list categories that the data lacks. That is suspect only if another goes without words."""
    unused, unworded = _unknown(words, [*column.levels, None]), _unknown(column.levels, words)
    if unused and unworded:
        warnings.warn(
            f"The glossary has words for {listing(unused)}, which column {column.name!r} does not hold, and none for "
            f"{listing(unworded)}, which it does. Check the spelling.",
            stacklevel=4,
        )


def _unknown(keys: Iterable[Any], known: Iterable[Any]) -> list[Any]:
    spellings = set(map(spelling, known))
    return [key for key in keys if spelling(key) not in spellings]


def _entries(given: Any, where: str) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{where} must map keys to words, and is a {type(given).__name__}.")
    entries = {key.item() if isinstance(key, np.generic) else key: words for key, words in (given or {}).items()}
    if len(set(map(spelling, entries))) < len(entries):
        raise InputError(f"{where} has one key twice, such as 1 and '1'.", "Keep one entry.")
    return entries


def _words(given: Any, where: str) -> dict[Any, str]:
    entries = _entries(given, where)
    for key, words in entries.items():
        if not isinstance(words, str) or not words.strip():
            # TOML reads `a.b = "x"` as a table inside a table.
            cure = "In a TOML file, put a key with a dot in it between quotes." if isinstance(words, Mapping) else ""
            raise InputError(f"{where} must give {key!r} some text, not {words!r}.", cure)
        if len(words) > MAX_WORDS_LENGTH:
            raise InputError(f"{where} gives {key!r} more than the limit of {MAX_WORDS_LENGTH} characters.")
    return {key: words.strip() for key, words in entries.items()}


def _pairs(entries: Mapping[Any, Any]) -> list[list[Any]]:
    return [[_json_key(key), words] for key, words in entries.items()]


def _json_key(key: Any) -> Any:
    """A key that JSON lacks, such as a date, is kept as the text by which it is matched."""
    if isinstance(key, tuple):
        return [_json_key(part) for part in key]
    held = key is None or isinstance(key, str | int) or (isinstance(key, float) and np.isfinite(key))
    return key if held else spelling(key)


def _from_pairs(pairs: Iterable[Any]) -> dict[Any, Any]:
    return {_from_json_key(key): words for key, words in pairs}


def _from_json_key(key: Any) -> Any:
    return tuple(map(_from_json_key, key)) if isinstance(key, list) else key


@dataclass(frozen=True)
class Unit:
    """The parts of a template. The template itself is never formatted, so it can reach nothing but the number."""

    before: str = ""
    after: str = ""
    flags: str = ","  # sign, width and separator, as `format` takes them
    precision: int | None = None
    kind: str = ""  # one of `format`'s types for floats, or none

    @classmethod
    def parse(cls, template: str) -> "Unit":
        if len(template) > MAX_TEMPLATE_LENGTH:
            raise InputError(f"It is longer than the limit of {MAX_TEMPLATE_LENGTH} characters.", _CURE)
        try:
            parts = list(Formatter().parse(template))
        except ValueError as error:
            raise InputError(f"{template!r} has an unmatched brace.", _CURE) from error
        places = [place for place, (_, field, _, _) in enumerate(parts) if field is not None]
        if len(places) != 1:
            raise InputError(f"{template!r} has {len(places)} places for a number, and needs one.", _CURE)
        _, field, spec, conversion = parts[places[0]]
        stated = _FORMAT.fullmatch(spec or "")
        if field not in ("", "0") or conversion or not stated:
            raise InputError(f"The braces of {template!r} may hold nothing but a number's format.", _CURE)
        if int(stated["width"] or 0) > MAX_WIDTH or int(stated["precision"] or 0) > MAX_PRECISION:
            raise InputError(f"{template!r} is past the limit of {MAX_WIDTH} for width or {MAX_PRECISION} for digits.")
        texts, cut = [text for text, *_ in parts], places[0] + 1
        # Python's own defaults: no decimals for "d", and six for any other type.
        precision = int(stated["precision"]) if stated["precision"] else {"": None, "d": 0}.get(stated["kind"], 6)
        kind = {"d": "f", "F": "f", "": "" if precision is None else "g"}.get(stated["kind"], stated["kind"])
        return cls("".join(texts[:cut]), "".join(texts[cut:]), stated["flags"], precision, kind)

    def write(self, value: float, low: float = -math.inf, high: float = math.inf) -> str:
        """`value`, rounded to a number from `low` to `high`. Where there is none, it gets more digits."""
        if not math.isfinite(value):
            return f"{value:g}"
        usual = self._decimals(value)
        for extra in range(_FLOAT_DIGITS):
            nearest, step = round(value, usual + extra), 10.0 ** -(usual + extra)
            for rounded in (nearest, round(nearest + math.copysign(step, value - nearest), usual + extra)):
                if low <= rounded <= high:
                    return self._text(rounded + 0.0, extra)
        return self._text(value, _FLOAT_DIGITS)

    def write_move(self, size: float, low: float, high: float) -> str:
        """As `write`, for a difference: "by 5%" would read as a share of the old value."""
        return re.sub(r" ?%$", " percentage points", self.write(size, low, high))

    def _decimals(self, value: float) -> int:
        """The decimal place that the format rounds `value` to."""
        magnitude = math.floor(math.log10(abs(value))) if value else 0
        if self.precision is None:
            return max((_LONGEST_EXACT if len(repr(value)) <= _LONGEST_EXACT else _DIGITS) - 1 - magnitude, 0)
        return self.precision + {"f": 0, "%": 2, "e": -magnitude, "g": -magnitude - 1}[self.kind.lower()]

    def _text(self, value: float, extra: int) -> str:
        if self.precision is None:
            digits = format(int(value) if value.is_integer() and abs(value) < 1e15 else value, self.flags)
        else:
            digits = format(value, f"{self.flags}.{self.precision + extra}{self.kind}")
        if digits.startswith("-") and not self.before.endswith(" "):  # "-$5", not "$-5"
            return f"-{self.before}{digits[1:]}{self.after}"
        return f"{self.before}{digits}{self.after}"
