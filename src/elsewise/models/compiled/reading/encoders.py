"""Reads steps that give each category or bin its own numbers."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import REFUSED, Feature, as_float_matrix
from elsewise.models.compiled.structure import NotCompiled

MAX_ENCODED_CELLS = 25_000_000  # categories × outputs of one encoder: 5,000 one-hot levels, or 200 MB
_UNKNOWN_TEXT = "\0not a category"


def read_encoder(encoder: Any, features: list[Feature]) -> list[Feature]:
    """A one-hot, ordinal or target encoder, by asking it about each of its categories and about one that it lacks."""
    takes_unknown = getattr(encoder, "handle_unknown", "ignore") != "error"
    asked = [_with_unknown(categories) if takes_unknown else categories for categories in encoder.categories_]
    count = max(map(len, asked))
    widths = getattr(encoder, "_n_features_outs", None)
    if count * sum(widths or [len(asked)]) > MAX_ENCODED_CELLS:
        raise NotCompiled(f"The {type(encoder).__name__} has too many categories ({count:,} in one column).")
    frame = pd.DataFrame(
        {at: pd.Series(np.resize(values, count), dtype=values.dtype) for at, values in enumerate(asked)}
    )
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    with warnings.catch_warnings(action="ignore"):
        answer = encoder.transform(frame)
    table = answer.toarray() if issparse(answer) else np.asarray(answer)
    ends = np.cumsum(widths or [table.shape[1] // len(asked)] * len(asked))
    encoded = []
    for feature, categories, block in zip(features, encoder.categories_, np.hsplit(table, ends[:-1]), strict=True):
        if feature.follows.any():
            feature = feature.split_around(np.array([c for c in categories if not isinstance(c, str | None)]))
        values = feature.by_cell()
        found = positions_in(categories, values)
        by_cell = block[np.where(found < 0, min(len(categories), count - 1), found)].astype(float)
        by_cell[(positions_in([REFUSED], values) == 0) | ((found < 0) & (not takes_unknown))] = REFUSED
        encoded += [replace(feature.tabulated(line), dtype=table.dtype, sparse=issparse(answer)) for line in by_cell.T]
    return encoded


def read_bins(binner: Any, features: list[Feature]) -> list[Feature]:
    binned = []
    for feature, edges in zip(as_float_matrix(features), binner.bin_edges_, strict=True):
        feature = feature.as_floats(np.dtype(binner.dtype)) if binner.dtype else feature
        inner = np.asarray(edges[1:-1], dtype=float)
        feature = feature.split_above(np.nextafter(inner, -np.inf))
        values = feature.by_cell()
        bins = np.searchsorted(inner, values, side="right")
        for line in [bins] if binner.encode == "ordinal" else bins == np.arange(len(edges) - 1)[:, None]:
            table = np.where(np.isfinite(values), line, REFUSED)
            binned.append(replace(feature.tabulated(table), dtype=feature.dtype, sparse=binner.encode == "onehot"))
    return binned


def as_category_codes(feature: Feature, categories: Sequence[Any] | Array, unknown: float) -> Feature:
    """A pandas category column as a booster numbers it: by position in the categories that it was trained on."""
    if feature.follows.any():
        feature = feature.split_around(np.asarray(categories))
    values = feature.by_cell()
    found = positions_in(categories, values)
    codes = np.where(pd.isna(values), np.nan, np.where(found < 0, unknown, found))
    return feature.tabulated(np.where(positions_in([REFUSED], values) == 0, REFUSED, codes))


def positions_in(categories: Sequence[Any] | Array, values: Array) -> Array:
    """Where each value is among the categories, or -1. None is a category apart from the other blanks."""
    position = {_key(category): at for at, category in enumerate(categories)}
    return np.array([position.get(_key(value), -1) for value in values.tolist()])


def _key(value: Any) -> Any:
    return pd.NA if value is pd.NA or value != value else value


def _with_unknown(categories: Array) -> Array:
    if categories.dtype.kind in "biuf":
        return np.append(categories.astype(float), 2 * np.abs(np.nan_to_num(categories.astype(float))).max() + 1)
    return np.append(categories.astype(object), np.array([_UNKNOWN_TEXT], object))
