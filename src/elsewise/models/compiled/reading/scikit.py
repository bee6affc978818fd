"""Reads scikit-learn's linear models, networks, trees, forests and boosters."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.features import Feature, as_float_matrix, last_double_up_to
from elsewise.models.compiled.reading.kinds import kind_of, unreadable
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
    return _weighted_sum(features, weights, np.broadcast_to(model.intercept_, width), stages)


def _network(model: Any, features: list[Feature], response: Response) -> Member:
    stages: list[Stage] = []
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        stages += [*_ACTIVATIONS[model.activation], affine(weights, bias)]
    stages += _ACTIVATIONS[model.out_activation_]
    member = _weighted_sum(features, model.coefs_[0], model.intercepts_[0], tuple(stages))
    return replace(member, has_hidden_layers=len(model.coefs_) > 1)


def _weighted_sum(features: list[Feature], weights: Array, intercept: Array, stages: tuple[Stage, ...]) -> Member:
    features = as_float_matrix(features)
    single = any(feature.precision > np.finfo(float).eps for feature in features) or weights.dtype == np.float32
    return Member(features, intercept.astype(float), stages, weights.astype(float), single_precision=single)


def _forest(model: Any, features: list[Feature], response: Response) -> Member:
    """A forest, or one tree."""
    estimators = getattr(model, "estimators_", [model])
    trees = _trees(estimators, np.zeros(len(estimators), int))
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
        if kind_of(estimator) not in _TREES:
            raise unreadable(estimator)
    trees = [estimator.tree_ for estimator in estimators]
    sizes = np.array([tree.node_count for tree in trees])
    check_size(sizes.sum())
    feature, threshold, blank_left, left, right, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "missing_go_to_left", "children_left", "children_right", "value")
    )
    threshold = last_double_up_to(threshold)
    return FeatureTrees(sizes, first_score, feature, threshold, blank_left.astype(bool), left, right, value[:, 0])


def _histogram_boosting(model: Any, features: list[Feature], response: Response) -> Member:
    if model._preprocessor is not None:
        # It numbers the categories, puts them first, and only checks the numbers.
        features = read_columns(
            model._preprocessor,
            features,
            lambda part, chosen: chosen if hasattr(part, "func") else read_step(part, chosen),
        )
    predictors = [predictor for iteration in model._predictors for predictor in iteration]
    sizes, width = np.array([len(predictor.nodes) for predictor in predictors]), model.n_trees_per_iteration_
    check_size(sizes.sum())
    nodes = np.frombuffer(b"".join(predictor.nodes.tobytes() for predictor in predictors), predictors[0].nodes.dtype)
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


_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")
_FORESTS = ("RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor")
_LINEAR = """
    LogisticRegression LogisticRegressionCV LinearDiscriminantAnalysis LinearSVC RidgeClassifier RidgeClassifierCV
    SGDClassifier Perceptron PassiveAggressiveClassifier LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet
    ElasticNetCV Lars LarsCV LassoLars LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    BayesianRidge ARDRegression HuberRegressor QuantileRegressor TheilSenRegressor SGDRegressor LinearSVR
    PassiveAggressiveRegressor PoissonRegressor GammaRegressor TweedieRegressor
"""
READERS: dict[str, Callable[[Any, list[Feature], Response], Member]] = {
    **dict.fromkeys(_LINEAR.split(), _linear),
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _network),
    **dict.fromkeys((*_TREES, *_FORESTS), _forest),
    **dict.fromkeys(("GradientBoostingClassifier", "GradientBoostingRegressor"), _gradient_boosting),
    **dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _histogram_boosting),
}
