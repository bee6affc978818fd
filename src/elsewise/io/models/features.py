"""Matching the feature names that a model stores to a table's columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError, listing, suggestion
from elsewise.io.names import Spellings, fold


def real_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """None for the names that libraries make up when they are fitted on an array."""
    if not names or all(re.fullmatch(rf"(Column_|f)?{position}", name) for position, name in enumerate(names)):
        return None
    return tuple(names)


def _sanitised(name: object) -> str:
    """LightGBM and ONNX converters put underscores for spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", fold(name)).strip("_")


@lru_cache(maxsize=16)
def match_features(names: tuple[str, ...], columns: tuple[Any, ...]) -> tuple[Any, ...]:
    spellings = Spellings(columns, _sanitised)
    found = tuple(spellings.get(name) for name in names)
    if missing := [name for name, column in zip(names, found, strict=True) if column is None]:
        raise InputError(
            f"The model needs {listing(missing)}, which the data lacks.",
            suggestion(missing[0], columns),
            column=missing[0],
        )
    if len(set(found)) < len(found):
        raise InputError(f"Two of the model's features, {listing(names)}, fit one column.", "Use their exact names.")
    return found


def select(rows: pd.DataFrame, names: tuple[str, ...] | None, count: int | None) -> pd.DataFrame:
    """The model's columns in the model's order: by name if it has names, and otherwise as they stand."""
    if names is not None:
        return rows[list(match_features(names, tuple(rows.columns)))]
    if count is not None and rows.shape[1] != count:
        raise InputError(
            f"The model takes {count} columns and stores no names, but the data has {rows.shape[1]}.",
            "Keep only its features, in the order of training.",
        )
    return rows


def as_matrix(rows: pd.DataFrame, categories: dict[int, pd.Index]) -> np.ndarray:
    """Numbers, with each category as its position in the model's own list and an unknown one as missing."""
    matrix = np.empty(rows.shape)
    for position, (name, column) in enumerate(rows.items()):
        if position in categories:
            codes = categories[position].get_indexer(column.astype(object))
            if (codes < 0).all() and _is_text(categories[position]) != _is_text(column.dropna()) and column.count():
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


def _is_text(values: pd.Index | pd.Series) -> bool:
    return pd.api.types.infer_dtype(values.astype(object)) == "string"
