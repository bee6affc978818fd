"""Reads the steps of a pipeline. Each turns a list of features into another, and none mixes two columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import get_tags

from elsewise.models.compiled.reading.encoders import read_binning_process, read_bins, read_encoder
from elsewise.models.compiled.reading.features import REFUSED, Feature, as_float_matrix
from elsewise.models.compiled.reading.kinds import ENCODERS, PIPELINES, SELECTORS, kind_of, unreadable
from elsewise.models.compiled.structure import NotCompiled


def read_step(step: Any, features: list[Feature]) -> list[Feature]:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else features
    reader = _READERS.get(kind_of(step))
    if reader is None:
        raise unreadable(step)
    return reader(step, features)


def read_columns(
    transformer: Any, features: list[Feature], read: Callable[..., list[Feature]] = read_step
) -> list[Feature]:
    """A ColumnTransformer, each of whose parts is read by `read`."""
    joined = []
    for name, part, _ in transformer.transformers_:
        if chosen := [features[position] for position in transformer._transformer_to_input_indices[name]]:
            joined += _weighted(read(part, chosen), transformer, name)
    return _stacked(joined, transformer, transformer.sparse_output_)


def _union(union: Any, features: list[Feature]) -> list[Feature]:
    parts = [_weighted(read_step(part, features), union, name) for name, part in union.transformer_list]
    joined = [feature for part in parts for feature in part]
    return _stacked(joined, union, any(feature.sparse for feature in joined))


def _weighted(features: list[Feature], owner: Any, name: str) -> list[Feature]:
    weight = (owner.transformer_weights or {}).get(name)
    if weight is None:
        return features
    if weight <= 0:
        raise NotCompiled(f"The step {name!r} has a weight that is not positive.")
    return [feature.mapped(np.multiply, weight) for feature in as_float_matrix(features)]


def _stacked(features: list[Feature], owner: Any, sparse: bool) -> list[Feature]:
    """In a frame each feature keeps its dtype. In a matrix they share one."""
    output = getattr(owner, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
    return [replace(feature, sparse=sparse) for feature in (as_matrix(features) if output == "default" else features)]


def as_matrix(features: list[Feature]) -> list[Feature]:
    dtypes = {feature.dtype if isinstance(feature.dtype, np.dtype) else np.dtype(object) for feature in features}
    return [replace(feature, dtype=np.result_type(*dtypes), name=None) for feature in features]


def read_pipeline(pipeline: Any, features: list[Feature], with_final: bool = True) -> list[Feature]:
    """The steps that the pipeline itself goes through to predict, which leaves out imbalanced-learn's samplers."""
    for _, _, step in pipeline._iter(with_final=with_final, filter_passthrough=False):
        features = read_step(step, features)
    return features


def _identity(transformer: Any, features: list[Feature]) -> list[Feature]:
    if transformer.func is not None:
        raise NotCompiled("The function in a FunctionTransformer cannot be read.")
    return features


def _selector(selector: Any, features: list[Feature]) -> list[Feature]:
    features = _stacked(features, selector, features[0].sparse)
    return [features[position] for position in selector.get_support(indices=True)]


def _centred_and_scaled(features: list[Feature], centres: Any, scales: Any) -> list[Feature]:
    if centres is not None:
        features = [feature.mapped(np.subtract, centre) for feature, centre in zip(features, centres, strict=True)]
    if scales is None:
        return features
    # A sparse matrix is multiplied by the reciprocal, which rounds differently.
    operation, operands = (np.multiply, 1 / scales) if features[0].sparse else (np.divide, scales)
    return [feature.mapped(operation, operand) for feature, operand in zip(features, operands, strict=True)]


def _standard_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    features = as_float_matrix(features)
    # The releases that serve the array API round the mean and scale to the dtype of a dense matrix.
    dtype = features[0].dtype if get_tags(scaler).array_api_support and not features[0].sparse else float
    centres = scaler.mean_.astype(dtype) if scaler.with_mean else None
    return _centred_and_scaled(features, centres, scaler.scale_.astype(dtype) if scaler.with_std else None)


def _robust_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    return _centred_and_scaled(as_float_matrix(features), scaler.center_, scaler.scale_)


def _max_abs_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    features = _centred_and_scaled(as_float_matrix(features), None, scaler.scale_)
    return [_clipped(feature, -1, 1) for feature in features] if getattr(scaler, "clip", False) else features


def _min_max_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    features = [
        feature.mapped(np.multiply, scale).mapped(np.add, shift)
        for feature, scale, shift in zip(as_float_matrix(features), scaler.scale_, scaler.min_, strict=True)
    ]
    return [_clipped(feature, *scaler.feature_range) for feature in features] if scaler.clip else features


def _clipped(feature: Feature, low: float, high: float) -> Feature:
    feature = feature.split_above(np.array([low, high]))
    values = feature.by_cell()
    return feature.set_where(values <= low, low).set_where((values > high) & (values != REFUSED), high)


def _binarizer(binarizer: Any, features: list[Feature]) -> list[Feature]:
    features = as_float_matrix(features)
    threshold = np.array([binarizer.threshold], np.result_type(features[0].dtype, binarizer.threshold))
    split = [feature.split_above(threshold) for feature in features]
    return [
        feature.tabulated(np.where(np.isfinite(feature.by_cell()), feature.by_cell() > threshold, REFUSED))
        for feature in split
    ]


def _missing_cells(feature: Feature, marker: Any) -> tuple[Feature, np.ndarray]:
    """The feature, with a cell for the imputer's `missing_values`, and which of its cells hold that marker."""
    if marker is None or marker is pd.NA or marker != marker:
        values = feature.by_cell()
        if marker is pd.NA or values.dtype != object:
            return feature, pd.isna(values)
        # In a column of objects, None and NaN are different markers. Any other column's blanks arrive as NaN.
        is_none = np.array([value is None for value in values])
        return feature, is_none if marker is None else pd.isna(values) & ~is_none
    feature = feature if isinstance(marker, str) else feature.split_around(np.array([marker]))
    return feature, feature.by_cell() == marker


def _indicator(indicator: Any, features: list[Feature]) -> list[Feature]:
    marked = [_missing_cells(features[position], indicator.missing_values) for position in indicator.features_]
    return [
        replace(feature.tabulated(missing.astype(float)), dtype=np.dtype(bool), lacks_levels=False)
        for feature, missing in marked
    ]


def _imputer(imputer: Any, features: list[Feature]) -> list[Feature]:
    if imputer.statistics_.dtype != object:
        features = as_float_matrix(features)
    filled = []
    for feature, statistic in zip(features, imputer.statistics_, strict=True):
        if imputer.keep_empty_features or not pd.isna(statistic):
            feature, missing = _missing_cells(feature, imputer.missing_values)
            if isinstance(statistic, str):
                feature = replace(feature, table=feature.table.astype(object))
            dtype = feature.dtype if isinstance(feature.dtype, np.dtype) else np.dtype(object)
            filled.append(replace(feature.set_where(missing, statistic), dtype=dtype))
    return filled + (_indicator(imputer.indicator_, features) if imputer.add_indicator else [])


_READERS: dict[str, Callable[[Any, list[Feature]], list[Feature]]] = {
    **dict.fromkeys(PIPELINES.split(), read_pipeline),
    "ColumnTransformer": read_columns,
    "FeatureUnion": _union,
    "FunctionTransformer": _identity,
    "FrozenEstimator": lambda frozen, features: read_step(frozen.estimator, features),
    "StandardScaler": _standard_scaler,
    "RobustScaler": _robust_scaler,
    "MaxAbsScaler": _max_abs_scaler,
    "MinMaxScaler": _min_max_scaler,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
    "Binarizer": _binarizer,
    "KBinsDiscretizer": read_bins,
    **dict.fromkeys(ENCODERS.split(), read_encoder),
    "optbinning.BinningProcess": read_binning_process,
    **dict.fromkeys(SELECTORS.split(), _selector),
}
