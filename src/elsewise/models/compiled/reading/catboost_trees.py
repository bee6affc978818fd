"""Reads CatBoost's models on numbers from their JSON form."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import Feature, last_double_up_to
from elsewise.models.compiled.reading.kinds import check_known
from elsewise.models.compiled.reading.members import (
    EXP,
    LOGISTIC,
    ONE_AGAINST_ALL,
    SOFTMAX,
    FeatureTrees,
    Member,
    Response,
    check_size,
)
from elsewise.models.compiled.structure import Decision, NotCompiled

_LINKS = {
    "Logloss": LOGISTIC,
    "CrossEntropy": LOGISTIC,
    "MultiClass": SOFTMAX,
    "MultiClassOneVsAll": ONE_AGAINST_ALL,
    "Poisson": EXP,
    "Tweedie": EXP,
}
_BLANK_LEFT = {"AsIs": True, "AsFalse": True, "AsTrue": False}
_FIELDS = """
    features_info model_info oblivious_trees trees scale_and_bias float_features borders feature_id feature_index
    flat_feature_index has_nans nan_value_treatment leaf_values leaf_weights splits left right split value weight border
    float_feature_index split_index split_type
"""
_Tree = tuple[Array, Array, Array, Array, Array]  # each node's feature, border, left child, right child and scores


def read_catboost(model: Any, features: list[Feature], response: Response) -> Member:
    if model.get_cat_feature_indices() or model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise NotCompiled("CatBoost's statistics of categories and text cannot be read.")
    with TemporaryDirectory() as folder:  # it writes its JSON only to a file
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        stored = json.loads(path.read_bytes())
    for part in (stored, stored["features_info"], *stored["features_info"]["float_features"]):
        check_known("CatBoost", part, _FIELDS)
    scale, bias = stored["scale_and_bias"]
    width = max(len(bias), 1)
    check_size(2 * int(model.get_tree_leaf_counts().sum()))
    if "oblivious_trees" in stored:
        parts = [_symmetric(tree, width) for tree in stored["oblivious_trees"]]
    else:
        parts = [_nested(tree, width) for tree in stored["trees"]]
    feature, border, left, right, leaves = map(np.concatenate, zip(*parts, strict=True))
    blank_left = np.array(
        [_BLANK_LEFT[info["nan_value_treatment"]] for info in stored["features_info"]["float_features"]]
    )
    sizes = np.array([len(part[0]) for part in parts])
    threshold = last_double_up_to(border.astype(np.float32))
    trees = FeatureTrees(
        sizes, np.zeros_like(sizes), feature, threshold, blank_left[feature], left, right, scale * leaves
    )
    link = _LINKS.get(model.get_all_params().get("loss_function", "").partition(":")[0], ())
    decision = Decision()
    if link is LOGISTIC and hasattr(model, "get_probability_threshold"):
        decision = Decision(1, np.nextafter(model.get_probability_threshold(), 1))
    stages = () if response == "decision_function" else link
    return Member(features, np.array(bias or [0], float), stages, trees=trees, takes_blanks=True, decision=decision)


def _check_nodes(nodes: list[dict[str, Any]], splits: list[dict[str, Any]]) -> None:
    for part in (*nodes, *splits):
        check_known("CatBoost", part, _FIELDS)
    if any(split["split_type"] != "FloatFeature" for split in splits):
        raise NotCompiled("CatBoost's trees have a kind of split that cannot be read.")


def _symmetric(tree: dict[str, Any], width: int) -> _Tree:
    """Every node of a level makes the same split. The last split gives the highest bit of a leaf's number."""
    splits = (tree["splits"] or [])[::-1]
    _check_nodes([tree], splits)
    per_level = 2 ** np.arange(len(splits) + 1)
    feature = np.repeat([*(split["float_feature_index"] for split in splits), -1], per_level)
    border = np.repeat([*(split["border"] for split in splits), 0.0], per_level)
    left = 2 * np.arange(len(feature)) + 1
    leaves = np.vstack([np.zeros((per_level[-1] - 1, width)), np.reshape(tree["leaf_values"], (-1, width))])
    return feature, border, left, left + 1, leaves


def _nested(root: dict[str, Any], width: int) -> _Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes))
        if "split" in node:
            nodes += [node["left"], node["right"]]
    _check_nodes(nodes, [node["split"] for node in nodes if "split" in node])
    feature = np.array([node["split"]["float_feature_index"] if "split" in node else -1 for node in nodes])
    border = np.array([node["split"]["border"] if "split" in node else 0.0 for node in nodes])
    leaves = np.array([np.broadcast_to(node.get("value", 0.0), width) for node in nodes])
    return feature, border, np.array(left), np.array(left) + 1, leaves
