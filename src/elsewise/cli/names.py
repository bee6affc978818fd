"""Finding a column or a label from what a person typed."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError, listing, suggestion


def fold(name: object) -> str:
    """A spelling without letter case, stray spaces or Unicode variants."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def fold_header(name: object) -> str:
    """As `fold`, and a space, hyphen or underscore between words are all alike."""
    return re.sub(r"(?<=\w)[ -](?=\w)", "_", fold(name))


class Spellings:
    """Known names, looked up by their exact spelling first and by a folded one second."""

    def __init__(self, known: Iterable[Any], key: Any = fold) -> None:
        self._key = key
        self._exact = {str(item): item for item in known}
        self._folded: dict[str, list[Any]] = {}
        for item in self._exact.values():
            self._folded.setdefault(key(item), []).append(item)

    def get(self, typed: str) -> Any:
        """The name that is meant, or None."""
        if typed in self._exact:
            return self._exact[typed]
        matches = self._folded.get(self._key(typed), [None])
        if len(matches) > 1:
            raise InputError(f"{typed!r} could mean any of {listing(matches)}.", "Spell it exactly as one of them.")
        return matches[0]


def find_column(name: str, columns: Iterable[Hashable]) -> Any:
    """The column that `name` means, whatever its letter case."""
    columns = list(columns)
    found = Spellings(columns, fold_header).get(name)
    if found is None:
        raise InputError(f"There is no column {name!r}.", suggestion(name, columns))
    return found


def find_label(text: str, labels: Iterable[Hashable]) -> Any:
    """The label that `text` means, in the labels' own type: "7" finds 7, "true" finds True, "GOOD" finds "good"."""
    distinct = pd.Series(labels if isinstance(labels, pd.Series) else list(labels), dtype=object).dropna().unique()
    known = [label.item() if isinstance(label, np.generic) else label for label in distinct]
    found = Spellings(known).get(text)
    if found is not None:
        return found
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("nan")
    if number.is_finite():
        for label in known:
            if isinstance(label, Real) and label == (float(number) if isinstance(label, float) else number):
                return label
    raise InputError(f"There is no label {text!r}.", suggestion(text, known))
