"""Reads steps that give each category or bin its own numbers."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import REFUSED, Feature, as_float_matrix
from elsewise.models.compiled.reading.kinds import kind_of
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
        feature = among(feature, categories)
        values = feature.by_cell()
        found = positions_in(categories, values)
        by_cell = block[np.where(found < 0, min(len(categories), count - 1), found)].astype(float)
        by_cell[is_refused(values) | ((found < 0) & (not takes_unknown))] = REFUSED
        encoded += [replace(feature.tabulated(line), dtype=table.dtype, sparse=issparse(answer)) for line in by_cell.T]
    return encoded


def read_bins(binner: Any, features: list[Feature]) -> list[Feature]:
    encoded = []
    for feature, edges in zip(as_float_matrix(features), binner.bin_edges_, strict=True):
        feature = feature.as_floats(np.dtype(binner.dtype)) if binner.dtype else feature
        inner = np.asarray(edges[1:-1], dtype=float)
        feature = binned(feature, inner)
        values = feature.by_cell()
        bins = np.searchsorted(inner, values, side="right")
        for line in [bins] if binner.encode == "ordinal" else bins == np.arange(len(edges) - 1)[:, None]:
            table = np.where(np.isfinite(values), line, REFUSED)
            encoded.append(replace(feature.tabulated(table), dtype=feature.dtype, sparse=binner.encode == "onehot"))
    return encoded


def read_binning_process(process: Any, features: list[Feature], **metrics: Any) -> list[Feature]:
    """optbinning's `BinningProcess`, by asking it about one value in each bin, category and special code."""
    names, named = process.get_support(names=True).tolist(), {feature.name: feature for feature in features}
    if not set(names) <= set(named):
        named = dict(zip(process.variable_names, features, strict=True))
    split = [_in_bins_of(process.get_binned_variable(name), named[name]) for name in names]
    values = [feature.by_cell() for feature in split]
    asked = [np.resize(np.where(is_refused(line), np.nan, line), max(map(len, values))) for line in values]
    with warnings.catch_warnings(action="ignore"):
        table = process.transform(pd.DataFrame(dict(zip(names, asked, strict=True))), **metrics).to_numpy()
    return [
        feature.tabulated(np.where(is_refused(own), REFUSED, line[: len(own)]))
        for feature, own, line in zip(split, values, table.T, strict=True)
    ]


def _in_bins_of(binning: Any, feature: Feature) -> Feature:
    kind_of(binning)
    codes = binning.special_codes
    groups = codes.values() if isinstance(codes, dict) else [[] if codes is None else codes]
    special = [code for group in groups for code in np.atleast_1d(np.array(group, object))]
    if binning.dtype == "categorical":
        return among(feature, [*special, *(category for group in binning.splits for category in group)])
    return binned(feature.as_floats(), binning.splits).split_around(_numbers(special))


def as_category_codes(feature: Feature, categories: Sequence[Any] | Array, unknown: float) -> Feature:
    """A pandas category column as a booster numbers it: by position in the categories that it was trained on."""
    feature = among(feature, categories)
    values = feature.by_cell()
    found = positions_in(categories, values)
    codes = np.where(pd.isna(values), np.nan, np.where(found < 0, unknown, found))
    return feature.tabulated(np.where(is_refused(values), REFUSED, codes))


def among(feature: Feature, categories: Sequence[Any] | Array, values: Array | None = None) -> Feature:
    """The feature as the input of a step that knows these categories: each has its own cell, unless the data lacks it.

    `values` are the feature's by cell, if the step spells them in its own way.
    """
    feature = feature.split_around(_numbers(categories))
    known = np.array([category for category in categories if not pd.isna(category)], object)
    lacking = (positions_in(feature.by_cell() if values is None else values, known) < 0).any()
    return replace(feature, lacks_levels=feature.lacks_levels and bool(lacking))


def binned(feature: Feature, edges: Array) -> Feature:
    """With a cell for each bin, where an edge belongs to the bin above it."""
    return feature.split_above(np.nextafter(np.asarray(edges, float), -np.inf))


def is_refused(values: Array) -> Array:
    return positions_in([REFUSED], values) == 0


def _numbers(categories: Sequence[Any] | Array) -> Array:
    return np.array([category for category in categories if isinstance(category, Real | np.bool_)], float)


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
