"""Reads LightGBM's models from their text form, which is many times quicker to make than their JSON."""

import re
import sys
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.encoders import as_category_codes
from elsewise.models.compiled.reading.features import Feature
from elsewise.models.compiled.reading.kinds import check_known
from elsewise.models.compiled.reading.members import (
    EXP,
    LOGISTIC,
    SOFTMAX,
    FeatureTrees,
    Member,
    Response,
    check_size,
    divided_by,
    listed_in_bitsets,
    scaled_by,
)
from elsewise.models.compiled.structure import NotCompiled, Stage

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this near to zero as zero
_IS_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a node's decision type, above which lies its kind of missing value
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)
_PLAIN_OBJECTIVES = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")
_FIELDS = """
    tree version num_class num_tree_per_iteration label_index max_feature_idx objective average_output feature_names
    monotone_constraints feature_infos tree_sizes Tree num_leaves num_cat split_feature split_gain threshold
    decision_type left_child right_child leaf_value leaf_weight leaf_count internal_value internal_weight internal_count
    cat_boundaries cat_threshold is_linear shrinkage
"""
_UNSTORED_OPTIONS = """
    task save_binary snapshot_freq output_model metric_freq is_provide_training_metric predict_disable_shape_check
"""


def read_lightgbm(model: Any, features: list[Feature], response: Response) -> Member:
    booster = getattr(model, "booster_", model)
    text, _, rest = booster.model_to_string().partition("\nend of trees")  # up to the best iteration, as in `predict`
    if "\nis_linear=1" in text:
        raise NotCompiled("LightGBM's linear trees cannot be read.")
    check_known("LightGBM", dict.fromkeys(re.findall(r"\n(\w+)(?!\w|=0?\n)", text), True), _FIELDS)
    if booster is not model:
        _check_options(model.get_params(), stored=re.findall(r"\n\[(\w+):", rest))
    if features[0].name is None and getattr(features[0].dtype, "kind", "") in ("i", "u"):
        # It takes a matrix of whole numbers in single precision, and a frame of them in double.
        features = [feature.as_floats(np.dtype(np.float32)) for feature in features]
    width = booster.num_model_per_iteration()
    trees, missing = _trees(text, width)
    features = _numbered(features, booster.pandas_categorical)
    for position in np.unique(trees.feature[missing == _ZERO_MISSING]):
        features[position] = features[position].as_floats().blank_between(-_ZERO, _ZERO)
    stages = () if response == "decision_function" else _link(text, width)
    if "\naverage_output" in text and response != "decision_function":
        stages = (divided_by(len(trees.sizes) // width), *stages)
    return Member(features, np.zeros(width), stages, trees=trees, takes_blanks=True)


def _check_options(options: dict[str, Any], stored: list[str]) -> None:
    """An estimator hands its options to `predict`. Those of the fit are stored, and the rest may change an answer."""
    aliases = sys.modules["lightgbm"].basic._ConfigAliases._get_all_param_aliases()
    # LightGBM ignores a name that is not its own.
    stated = {name: options[alias] for name, others in aliases.items() for alias in others if alias in options}
    check_known("LightGBM", stated, " ".join([*stored, _UNSTORED_OPTIONS]))


def _numbered(features: list[Feature], trained_on: list[list[Any]] | None) -> list[Feature]:
    """The model lists the categories of its pandas category columns in order, without saying which those are."""
    features = list(features)
    categorical = [at for at, feature in enumerate(features) if isinstance(feature.dtype, pd.CategoricalDtype)]
    if trained_on and len(categorical) != len(trained_on):  # read from a file, they are text
        categorical = [at for at, feature in enumerate(features) if feature.table.dtype == object]
    for position, categories in zip(categorical if trained_on else [], trained_on or [], strict=True):
        features[position] = as_category_codes(features[position], categories, unknown=np.nan)
    return features


def _trees(text: str, width: int) -> tuple[FeatureTrees, Array]:
    """The trees, each with its splits before its leaves, and the kind of missing value at each numeric split."""

    def lines(key: str) -> list[str]:
        return re.findall(f"\n{key}=(.*)", text)

    def numbers(key: str, dtype: type = int) -> Array:
        return np.array(" ".join(lines(key)).split(), dtype=dtype)

    splits = numbers("num_leaves") - 1
    sizes = 2 * splits + 1
    check_size(sizes.sum())
    tree = np.repeat(np.arange(len(sizes)), splits)
    at = np.arange(splits.sum()) + (np.cumsum(sizes - splits) - (sizes - splits))[tree]

    def by_node(values: Array, at_leaves: float) -> Array:
        spread = np.full(sizes.sum(), at_leaves, values.dtype)
        spread[at] = values
        return spread

    def children(key: str) -> Array:
        child = numbers(key)
        return by_node(np.where(child < 0, splits[tree] + ~child, child), 0)

    feature, threshold, kind = (
        by_node(numbers("split_feature"), -1),
        numbers("threshold", float),
        numbers("decision_type"),
    )
    categorical, missing = (kind & _IS_CATEGORICAL) > 0, kind >> 2
    if (missing > _NAN_MISSING).any():
        raise NotCompiled("LightGBM's trees have a kind of split that cannot be read.")
    # Each tree numbers its own bitsets, and a categorical split's threshold is that number.
    bounds = [np.array(line.split(), int) for line in lines("cat_boundaries")]
    lengths = np.concatenate([np.zeros(0, int), *map(np.diff, bounds)])
    listing = at[categorical][np.lexsort((threshold[categorical], tree[categorical]))]
    threshold = np.where(threshold == -_ZERO, np.nextafter(-_ZERO, -1), threshold)
    blank_left = np.where(missing == _NOTHING_MISSING, threshold >= 0, (kind & _DEFAULT_LEFT) > 0) & ~categorical
    leaves = np.zeros((sizes.sum(), 1))
    leaves[feature < 0, 0] = numbers("leaf_value", float)
    trees = FeatureTrees(
        sizes,
        np.arange(len(sizes)) % width,
        feature,
        by_node(np.where(categorical, np.nan, threshold), 0),
        by_node(blank_left, False),
        children("left_child"),
        children("right_child"),
        leaves,
        listed_in_bitsets(listing, numbers("cat_threshold"), lengths),
    )
    return trees, by_node(np.where(categorical, _NOTHING_MISSING, missing), _NOTHING_MISSING)


def _link(text: str, width: int) -> tuple[Stage, ...]:
    stated = re.search("\nobjective=(.*)", text)
    objective, *options = stated[1].split() if stated else ["custom"]
    steepness = [
        scaled_by(float(option[8:]), width)
        for option in options
        if option.startswith("sigmoid:") and option != "sigmoid:1"
    ]
    links = {
        "binary": (*steepness, *LOGISTIC),
        "cross_entropy": LOGISTIC,
        "multiclass": SOFTMAX,
        **dict.fromkeys(("poisson", "gamma", "tweedie"), EXP),
        **dict.fromkeys(_PLAIN_OBJECTIVES, ()),
    }
    if objective not in links or "sqrt" in options:
        raise NotCompiled(f"LightGBM's objective {' '.join([objective, *options])!r} cannot be read.")
    return links[objective]
