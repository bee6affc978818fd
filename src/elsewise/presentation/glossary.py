"""The user's own words for columns, categories and outcomes, and the units of numbers."""

import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from elsewise.constraints.spec import Constraints
from elsewise.core.errors import InputError, listing, suggestion
from elsewise.core.settings_file import MAX_FILE_BYTES, read_settings
from elsewise.data.column import Column
from elsewise.methods.reference import Reference
from elsewise.models.policy import parts_of
from elsewise.presentation.language import ENGLISH, Language, language_of, shipped_languages
from elsewise.presentation.units import Unit

PREDICTION = "prediction"  # stands for a regression's output in `names` and `units`
MAX_WORDS_LENGTH = 300
_WORDS = ("names", "units", "outcomes", "reasons")
_BY_COLUMN = ("names", "units", "values")
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_TRUTH = {"True": "1", "true": "1", "False": "0", "false": "0"}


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
        `"{:.1%}"` or `"{} months"`. The braces may hold a format for a number, and nothing else. An irregular singular
        goes first, as in `"{} child|{} children"`.
    values : mapping, optional
        For each column, the words for its categories or special codes. The key `""` stands for a blank.
    outcomes : mapping, optional
        The words for each of the model's classes. If only "approved" is given, the other class is "not approved".
    reasons : mapping, optional
        For a feature, or for a formula of a policy, the sentence that gives it as a principal reason. Features with
        the same words count as one reason.
    language : str, default "en"
        The language of the sentences, numbers and dates, such as "en-US", "es" or "es-MX". English and Spanish are
        shipped. The Spanish is model-written, so have it checked before you send it.
    catalogue : str or Path, optional
        A gettext .po file with your own sentences, for another language or in place of some of ours. It is read at
        once, and stored with the result.

    Examples
    --------
    >>> import elsewise as ew
    >>> import pandas as pd
    >>> data = pd.DataFrame({"inc": range(3000, 5000, 100)})
    >>> model = ew.Model(lambda rows: (rows["inc"] >= 4200).astype(int), output="label")
    >>> words = ew.Glossary(names={"inc": "income"}, units={"inc": "${:,.0f}"}, outcomes={1: "approved"})
    >>> print(ew.Explainer(model, data, glossary=words).explain(data.head(1), 1).describe())
    Row 0: the model says 'not approved'. For 'approved', raise income from $3,000 to at least $4,200.
    """

    names: Mapping[Any, str] = field(default_factory=dict)
    units: Mapping[Any, str] = field(default_factory=dict)
    values: Mapping[Any, Mapping[Any, str]] = field(default_factory=dict)
    outcomes: Mapping[Any, str] = field(default_factory=dict)
    reasons: Mapping[Any, str] = field(default_factory=dict)
    language: str = ENGLISH
    catalogue: str | Path | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # Copies, so that the caller's later edits cannot change an explainer.
        for name in _WORDS:
            object.__setattr__(self, name, _words(getattr(self, name), f"`{name}`"))
        values = _entries(self.values, "`values`").items()
        object.__setattr__(self, "values", {key: _words(words, f"`values` of {key!r}") for key, words in values})
        if not isinstance(self.language, str):
            raise InputError(f'`language` must be a code such as "es", not {self.language!r}.')
        if self.catalogue is not None and not isinstance(self.catalogue, _CatalogueText):
            object.__setattr__(self, "catalogue", _read_catalogue(self.catalogue))
            _warn_of_gaps(self._language)
        if self.catalogue is None and self._language.locale.language not in shipped_languages():
            cure = f"Choose from {listing(shipped_languages())}, or give your own sentences as `catalogue`."
            raise InputError(f"There are no sentences in the language {self.language!r}.", cure)
        for column, template in self.units.items():
            try:
                Unit.parse(template, self._language)
            except InputError as error:
                raise InputError(f"The unit of {column!r}: {error.cause}", error.cure, column=column) from error

    @classmethod
    def from_file(cls, path: str | Path) -> "Glossary":
        """Read a glossary from a TOML or JSON file. The file can never run code.

        Parameters
        ----------
        path : str or Path
            A UTF-8 file that ends in `.toml` or `.json`, with any of this class's fields. A `catalogue` is looked
            for beside it.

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
        return read_settings(cls, path, "glossary", paths=["catalogue"])

    @property
    def _language(self) -> Language:
        return language_of(self.language, None if self.catalogue is None else str(self.catalogue))

    def _as_json(self) -> dict[str, Any]:
        """Each mapping as a list of pairs, because JSON's own keys can only be text."""
        stated = {name: _pairs(getattr(self, name)) for name in _WORDS}
        values = _pairs({column: _pairs(words) for column, words in self.values.items()})
        return stated | {
            "values": values,
            "language": self.language,
            "catalogue": self.catalogue and str(self.catalogue),
        }

    @classmethod
    def _from_json(cls, stored: Mapping[str, Any]) -> "Glossary":
        stated: dict[str, Any] = {name: _from_pairs(stored.get(name, ())) for name in _WORDS}
        values = {column: _from_pairs(pairs) for column, pairs in _from_pairs(stored["values"]).items()}
        catalogue = _CatalogueText(stored["catalogue"]) if stored.get("catalogue") else None
        return cls(**stated, values=values, language=stored.get("language", ENGLISH), catalogue=catalogue)

    def _renamed(self, rename: Callable[[Any], Hashable]) -> "Glossary":
        """The same words under other names for the columns. A column that is renamed to None is left out."""
        renamed: dict[str, Any] = {}
        for name in (*_BY_COLUMN, "reasons"):
            pairs = [(new, words) for key, words in getattr(self, name).items() if (new := rename(key)) is not None]
            renamed[name] = dict(pairs)
            if len(renamed[name]) < len(pairs):
                raise InputError(f"`{name}` names one column twice, in two spellings.", "Keep one entry.")
        return replace(self, **renamed)


class _CatalogueText(str):
    """A catalogue that has been read, as against the path of one."""


def _read_catalogue(path: str | Path) -> _CatalogueText:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The limit for a catalogue is {MAX_FILE_BYTES:,} bytes.")
        return _CatalogueText(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, TypeError) as error:
        raise InputError(f"The catalogue {path} cannot be read as UTF-8 text: {error}") from error


def _warn_of_gaps(language: Language) -> None:
    if missing := language.untranslated():
        warnings.warn(f"The catalogue lacks {listing(missing, 3)}, which will be in English.", stacklevel=4)


def spelling(key: Any) -> str:
    """The text by which a key is matched, since a file's keys and a result's values are only text."""
    if key is None or (isinstance(key, float) and np.isnan(key)):
        return ""
    text = str(key)
    return whole[1] if "." in text and (whole := _WHOLE.fullmatch(text)) else _TRUTH.get(text, text)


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
    parts = parts_of(predictor)
    reasons = [*known, *(part.name for part in (parts.formulas if parts else ()))]
    for key in _unknown(glossary.reasons, reasons):
        cause = f"The glossary's `reasons` has {key!r}, which is neither a column nor a formula of a policy."
        raise InputError(cause, suggestion(key, reasons), column=key)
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
