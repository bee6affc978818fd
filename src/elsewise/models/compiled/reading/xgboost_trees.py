"""Reads XGBoost's models from their JSON form."""

import json
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.encoders import as_category_codes
from elsewise.models.compiled.reading.features import REFUSED, Feature, last_double_up_to
from elsewise.models.compiled.reading.kinds import check_known
from elsewise.models.compiled.reading.members import EXP, LOGISTIC, SOFTMAX, FeatureTrees, Member, Response, check_size
from elsewise.models.compiled.structure import NotCompiled, Stage

_PLAIN = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")
_LINKS: dict[str, tuple[Stage, ...]] = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), LOGISTIC),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), SOFTMAX),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), EXP),
    **dict.fromkeys(("binary:logitraw", *(f"reg:{loss}" for loss in _PLAIN)), ()),
}
_FIELDS = """
    attributes feature_names feature_types gradient_booster learner_model_param objective base_score boost_from_average
    num_class num_feature num_target name model gbtree weight_drop cats gbtree_model_param iteration_indptr tree_info
    trees base_weights categories categories_nodes categories_segments categories_sizes default_left id left_children
    loss_changes parents right_children split_conditions split_indices split_type sum_hessian tree_param
"""


def read_xgboost(model: Any, features: list[Feature], response: Response) -> Member:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, ensemble, settings = (
        learner["objective"]["name"],
        learner["gradient_booster"],
        learner["learner_model_param"],
    )
    if objective not in _LINKS:
        raise NotCompiled(f"XGBoost's objective {objective!r} cannot be read.")
    if ensemble["name"] not in ("gbtree", "dart"):
        raise NotCompiled(f"XGBoost's booster {ensemble['name']!r} cannot be read.")
    stored = ensemble.get("gbtree", ensemble)["model"]
    for part in (learner, settings, ensemble, stored, *stored["trees"]):
        check_known("XGBoost", part, _FIELDS)
    count = len(stored["trees"])
    if booster is not model and "best_iteration" in learner["attributes"]:  # a bare booster predicts with every tree
        count = stored["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    weights = (ensemble | stored).get("weight_drop") or [1] * count  # later releases keep them with the trees
    trees = _trees(stored["trees"][:count], stored["tree_info"][:count], weights[:count])
    link = _LINKS[objective]
    # The base score is stored after the link, except for many classes.
    base = np.array(json.loads(settings["base_score"]), np.float32).astype(float)
    base = logit(base) if link is LOGISTIC else np.log(base) if link is EXP else base
    features = [_as_read(feature, getattr(model, "missing", None)) for feature in _numbered(features, stored, learner)]
    return Member(
        features,
        np.broadcast_to(base, max(int(settings["num_class"]), 1)),
        () if response == "decision_function" else link,
        trees=trees,
        takes_blanks=True,
        single_precision=True,
    )


def _numbered(features: list[Feature], stored: dict[str, Any], learner: dict[str, Any]) -> list[Feature]:
    """Since 3.1 a model keeps the categories that it was trained on. Before, it took the asked frame's codes."""
    features, kept = list(features), stored.get("cats", {}).get("enc") or [{}] * len(features)
    for position, kind in enumerate(learner.get("feature_types", [])):
        feature = features[position]
        categories = _categories(kept[position]) if kind == "c" else []
        if kind == "c" and (categories := categories or list(getattr(feature.dtype, "categories", []))):
            features[position] = as_category_codes(feature, categories, unknown=REFUSED)
    return features


def _categories(kept: dict[str, list[int]]) -> list[Any]:
    if "offsets" not in kept:
        return kept.get("values", [])
    text, ends = np.array(kept["values"], int).astype(np.uint8).tobytes(), kept["offsets"]
    # Text outside ASCII is cut short when it is stored, and cannot be told apart.
    return [text[start:end].decode() for start, end in pairwise(ends)] if text.isascii() else []


def _as_read(feature: Feature, marker: float | None) -> Feature:
    """An entry that a sparse matrix leaves out is missing, not zero."""
    feature = feature.as_floats()
    if feature.sparse:
        feature = feature.blank_between(0, 0)
    if marker is None or np.isnan(marker):
        return feature
    below, top = last_double_up_to(
        np.array([np.nextafter(np.float32(marker), np.float32(-np.inf)), np.float32(marker)])
    )
    return feature.blank_between(np.nextafter(below, np.inf), top)


def _trees(trees: list[dict[str, Any]], first_score: list[int], weights: list[float]) -> FeatureTrees:
    def joined(key: str, dtype: type = int) -> Array:
        return np.fromiter(chain.from_iterable(tree[key] for tree in trees), dtype)

    if int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        raise NotCompiled("XGBoost's trees with several outputs in a leaf cannot be read.")
    if joined("split_type").max() > 1:
        raise NotCompiled("XGBoost's trees have a kind of split that cannot be read.")
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    check_size(sizes.sum())
    left, right, condition = joined("left_children"), joined("right_children"), joined("split_conditions", np.float32)
    categorical, default_left = joined("split_type", bool), joined("default_left", bool)
    listing = joined("categories_nodes") + np.repeat(
        np.cumsum(sizes) - sizes, [len(t["categories_nodes"]) for t in trees]
    )
    # A number goes left if it is below the condition, and a listed category goes right.
    threshold = last_double_up_to(np.nextafter(condition, np.float32(-np.inf)))
    return FeatureTrees(
        sizes,
        np.array(first_score),
        np.where(left < 0, -1, joined("split_indices")),
        np.where(categorical, np.nan, threshold),
        default_left != categorical,
        np.where(categorical, right, left),
        np.where(categorical, left, right),
        (condition * np.repeat(weights, sizes).astype(float))[:, None],
        np.column_stack([np.repeat(listing, joined("categories_sizes")), joined("categories")]),
    )
