"""Matching the feature names that a model stores to a table's columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError, listing, suggestion


def _made_up(names: Sequence[str]) -> bool:
    """Libraries make up names when they are fitted on an array."""
    return all(re.fullmatch(rf"(Column_|f)?{position}", name) for position, name in enumerate(names))


def _sanitised(name: object) -> str:
    """LightGBM and ONNX converters put underscores for spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", str(name)).casefold()).strip("_")


def match_features(names: Sequence[str] | None, columns: Iterable[Hashable]) -> tuple[Hashable, ...] | None:
    """The columns that a model's feature names stand for; None if it has no names of its own."""
    columns = list(columns)
    if names is None or (_made_up(names) and not set(names) <= set(columns)):
        return None
    exact, alike = {str(column): column for column in columns}, defaultdict(list)
    for column in exact.values():
        alike[_sanitised(column)].append(column)
    found = [[exact[name]] if name in exact else alike[_sanitised(name)] for name in names]
    if missing := [name for name, matches in zip(names, found, strict=True) if not matches]:
        raise InputError(
            f"The model needs {listing(missing)}, which the data lacks.",
            suggestion(missing[0], exact.values()),
            column=missing[0],
        )
    features = tuple(column for matches in found for column in matches)
    if not len(names) == len(features) == len(set(features)):
        raise InputError(
            f"The model's features, {listing(names)}, do not fit one column each.", "Use their exact names."
        )
    return features


def features_if_present(names: Sequence[str] | None, columns: Iterable[Hashable]) -> tuple[Hashable, ...] | None:
    """Like `match_features`, but None if the data names its columns otherwise, as an array does."""
    try:
        return match_features(names, columns)
    except InputError:
        return None


def feature_names(estimator: Any) -> list[str] | None:
    """The names that an estimator was fitted with, under any of the attributes that libraries keep them in."""
    for attribute in ("feature_names_in_", "feature_names_", "feature_names"):
        if isinstance(stored := getattr(estimator, attribute, None), Iterable) and (names := list(map(str, stored))):
            return names
    return None


def category_text(value: object) -> str:
    """A category as a model that takes text knows it: the code 3 must not become 3.0 in a column with blanks."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def as_matrix(rows: pd.DataFrame, categories: dict[int, pd.Index]) -> np.ndarray:
    """Numbers, with each category as its position in the model's own list and an unknown one as missing."""
    if not categories and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in rows.dtypes):
        return rows.to_numpy(float)
    matrix = np.empty(rows.shape)
    for position, (name, column) in enumerate(rows.items()):
        if position in categories:
            codes = categories[position].get_indexer(column.astype(object))
            if (codes < 0).all() and is_text(categories[position]) != is_text(column.dropna()) and column.count():
                raise InputError(
                    f"Column {name!r} holds {listing(column.unique(), 3)}, but the model knows the categories "
                    f"{listing(categories[position], 3)}.",
                    "If codes were text in training, use --text.",
                )
            matrix[:, position] = np.where(codes < 0, np.nan, codes)
            continue
        try:
            matrix[:, position] = column.to_numpy(dtype=float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Column {name!r} holds text, but the model takes a number there and stores no categories for it.",
                "Encode the data as in training, or give a pipeline that does so as module:object.",
            ) from error
    return matrix


def is_text(values: pd.Index | pd.Series) -> bool:
    return pd.api.types.infer_dtype(values.astype(object)) == "string"
