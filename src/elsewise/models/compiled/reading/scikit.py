"""Reads scikit-learn's linear models, networks, trees, forests and boosters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading import kinds
from elsewise.models.compiled.reading.features import Feature, last_double_up_to
from elsewise.models.compiled.reading.kinds import check_known, kind_of, unreadable
from elsewise.models.compiled.reading.members import (
    EXP,
    LOGISTIC,
    ONE_AGAINST_ALL,
    SOFTMAX,
    FeatureTrees,
    Member,
    Response,
    check_size,
    divided_by,
    listed_in_bitsets,
    scaled_by,
    weighted_sum,
)
from elsewise.models.compiled.reading.steps import read_columns, read_step
from elsewise.models.compiled.structure import Decision, NotCompiled, Operation, Stage, affine

_ACTIVATIONS = {
    "identity": (),
    "relu": (Stage(Operation.RELU),),
    "tanh": (Stage(Operation.TANH),),
    "logistic": LOGISTIC,
    "softmax": SOFTMAX,
    "exp": EXP,
}
_NODE_FIELDS = """
    left_child right_child feature threshold missing_go_to_left split_kind left_cat_bitset impurity n_node_samples
    weighted_n_node_samples
"""
_HISTOGRAM_NODE_FIELDS = """
    value count feature_idx num_threshold missing_go_to_left left right gain depth is_leaf bin_threshold is_categorical
    bitset_idx
"""
_ON_A_NUMBER, _ON_LISTED_CATEGORIES = 0, 1  # kinds of split, since release 1.10


def _linear(model: Any, features: list[Feature], response: Response) -> Member:
    weights = np.atleast_2d(model.coef_.toarray() if issparse(model.coef_) else model.coef_).T
    width = weights.shape[1]
    stages: tuple[Stage, ...] = ()
    if response == "predict_proba":
        if getattr(model, "loss", "log_loss") != "log_loss":
            raise NotCompiled(f"Probabilities under the loss {model.loss!r} cannot be read.")
        apart = hasattr(model, "loss") or model.solver == "liblinear" or getattr(model, "multi_class", "") == "ovr"
        stages = LOGISTIC if width == 1 else ONE_AGAINST_ALL if apart else SOFTMAX
    elif hasattr(model, "_base_loss"):
        stages = _inverse_link(model._base_loss)
    return weighted_sum(features, weights, np.broadcast_to(model.intercept_, width), stages)


def _network(model: Any, features: list[Feature], response: Response) -> Member:
    stages: list[Stage] = []
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        stages += [*_ACTIVATIONS[model.activation], affine(weights, bias)]
    member = weighted_sum(features, model.coefs_[0], model.intercepts_[0], tuple(stages))
    return replace(member, hidden=len(stages)).then(*_ACTIVATIONS[model.out_activation_])


def _forest(model: Any, features: list[Feature], response: Response) -> Member:
    """A forest, or one tree."""
    estimators = getattr(model, "estimators_", [model])
    trees = _trees(estimators, np.zeros(len(estimators), int))
    if getattr(model, "is_categorical_", None) is not None:
        order = np.argsort(np.argsort(~model.is_categorical_, kind="stable"))
        numbered = _with_numbered_categories(model._preprocessor, features)
        features = [numbered[position] for position in order]
    if is_classifier(model) and len(model.classes_) == 2:
        trees = trees._replace(leaves=trees.leaves[:, 1:])
    intercept, stages = np.zeros(trees.leaves.shape[1]), (divided_by(len(estimators)),)
    return Member(features, intercept, stages, trees=trees, takes_blanks=get_tags(model).input_tags.allow_nan)


def _gradient_boosting(model: Any, features: list[Feature], response: Response) -> Member:
    if model.init not in (None, "zero"):
        raise NotCompiled(f"The boosting starts from a {type(model.init).__name__}, which cannot be read.")
    rounds, width = model.estimators_.shape
    trees = _trees(model.estimators_.ravel(), np.tile(np.arange(width), rounds))
    stages: tuple[Stage, ...] = ()
    if response == "predict_proba":
        stages = SOFTMAX if width > 1 else (scaled_by(2), *LOGISTIC) if model.loss == "exponential" else LOGISTIC
    return Member(
        features,
        model._raw_predict_init(np.zeros((1, len(features)), np.float32))[0],
        stages,
        trees=trees._replace(leaves=model.learning_rate * trees.leaves),
        # Unlike the others, it gives a tie to the second class.
        decision=Decision(1, 0.5 if stages else 0.0) if is_classifier(model) and width == 1 else Decision(),
    )


def _trees(estimators: Sequence[Any], first_score: Array) -> FeatureTrees:
    for estimator in estimators:
        if kind_of(estimator) not in kinds.TREES.split():
            raise unreadable(estimator)
    trees = [estimator.tree_ for estimator in estimators]
    sizes = np.array([tree.node_count for tree in trees])
    check_size(sizes.sum())
    nodes = _fields([tree.__getstate__()["nodes"] for tree in trees], "The tree", _NODE_FIELDS)
    kind = np.where(nodes["feature"] < 0, _ON_A_NUMBER, nodes.get("split_kind", _ON_A_NUMBER))
    if not np.isin(kind, (_ON_A_NUMBER, _ON_LISTED_CATEGORIES)).all():
        raise NotCompiled("The trees have a kind of split that cannot be read, such as a random one on categories.")
    listing = np.flatnonzero(kind == _ON_LISTED_CATEGORIES)
    bitsets = nodes["left_cat_bitset"][listing] if len(listing) else np.zeros((0, 1), int)
    return FeatureTrees(
        sizes,
        first_score,
        nodes["feature"],
        np.where(kind == _ON_A_NUMBER, last_double_up_to(nodes["threshold"]), np.nan),
        nodes["missing_go_to_left"].astype(bool),
        nodes["left_child"],
        nodes["right_child"],
        np.concatenate([tree.value[:, 0] for tree in trees]),
        listed_in_bitsets(listing, bitsets.ravel(), np.full(len(listing), bitsets.shape[1])),
    )


def _fields(tables: list[Array], owner: str, known: str) -> dict[str, Array]:
    """The trees' tables of nodes, joined."""
    joined = np.frombuffer(b"".join(table.tobytes() for table in tables), tables[0].dtype)
    fields = {name: joined[name] for name in tables[0].dtype.names or ()}
    check_known(owner, fields, known)
    return fields


def _with_numbered_categories(preprocessor: Any, features: list[Feature]) -> list[Feature]:
    """A tree's own preprocessor numbers the categories, puts them first, and only checks the numbers."""
    return read_columns(
        preprocessor, features, lambda part, chosen: chosen if hasattr(part, "func") else read_step(part, chosen)
    )


def _histogram_boosting(model: Any, features: list[Feature], response: Response) -> Member:
    if model._preprocessor is not None:
        features = _with_numbered_categories(model._preprocessor, features)
    predictors = [predictor for iteration in model._predictors for predictor in iteration]
    sizes, width = np.array([len(predictor.nodes) for predictor in predictors]), model.n_trees_per_iteration_
    check_size(sizes.sum())
    nodes = _fields([predictor.nodes for predictor in predictors], "The booster", _HISTOGRAM_NODE_FIELDS)
    is_leaf = nodes["is_leaf"].astype(bool)
    listing = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
    counts = np.array([len(predictor.raw_left_cat_bitsets) for predictor in predictors])
    bitsets = np.concatenate([predictor.raw_left_cat_bitsets for predictor in predictors])
    bitsets = bitsets[(np.repeat(np.cumsum(counts) - counts, sizes) + nodes["bitset_idx"])[listing]]
    trees = FeatureTrees(
        sizes,
        np.arange(len(sizes)) % width,
        np.where(is_leaf, -1, nodes["feature_idx"].astype(int)),
        np.where(nodes["is_categorical"], np.nan, nodes["num_threshold"]),
        nodes["missing_go_to_left"].astype(bool),
        nodes["left"].astype(int),
        nodes["right"].astype(int),
        nodes["value"][:, None],
        listed_in_bitsets(listing, bitsets.ravel(), np.full(len(listing), bitsets.shape[1])),
    )
    stages = () if response == "decision_function" else _inverse_link(model._loss)
    return Member(features, model._baseline_prediction.ravel(), stages, trees=trees, takes_blanks=True)


def _inverse_link(loss: Any) -> tuple[Stage, ...]:
    links = {"IdentityLink": (), "LogLink": EXP, "LogitLink": LOGISTIC, "MultinomialLogit": SOFTMAX}
    return links[type(loss.link).__name__]


READERS: dict[str, Callable[[Any, list[Feature], Response], Member]] = {
    kinds.LINEAR: _linear,
    kinds.NETWORKS: _network,
    kinds.TREES: _forest,
    kinds.FORESTS: _forest,
    kinds.BOOSTING: _gradient_boosting,
    kinds.HISTOGRAM_BOOSTING: _histogram_boosting,
}
