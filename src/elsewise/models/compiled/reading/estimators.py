"""Reads a whole model: unwraps pipelines, searches, calibration and thresholds down to the estimators."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from elsewise.core.arrays import Array
from elsewise.core.schema import Schema
from elsewise.models.compiled.reading import scikit
from elsewise.models.compiled.reading.assembly import assemble
from elsewise.models.compiled.reading.catboost_trees import read_catboost
from elsewise.models.compiled.reading.features import Feature
from elsewise.models.compiled.reading.kinds import kind_of, unreadable
from elsewise.models.compiled.reading.lightgbm_trees import read_lightgbm
from elsewise.models.compiled.reading.members import BOTH_CLASSES, EXP, LOGISTIC, SOFTMAX, Member, Response, scaled_by
from elsewise.models.compiled.reading.steps import read_step
from elsewise.models.compiled.reading.xgboost_trees import read_xgboost
from elsewise.models.compiled.structure import Decision, NotCompiled, Operation, Stage, Structure, affine
from elsewise.models.predictor import Predictor

_TEMPERATURE_FLOOR = 1e-12  # what scikit-learn adds to a probability before it takes the logarithm
_XGBOOST = ("Booster", "XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
_ESTIMATORS: dict[str, Callable[[Any, list[Feature], Response], Member]] = {
    **scikit.READERS,
    **{f"lightgbm.{name}": read_lightgbm for name in ("Booster", "LGBMClassifier", "LGBMRegressor")},
    **{f"xgboost.{name}": read_xgboost for name in _XGBOOST},
    **{f"catboost.{name}": read_catboost for name in ("CatBoost", "CatBoostClassifier", "CatBoostRegressor")},
}
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_RESPONSES: dict[str, Response] = {
    "proba": "predict_proba",
    "score": "decision_function",
    "logits": "decision_function",
    "value": "predict",
}


def read_structure(predictor: Predictor, schema: Schema, has_blanks: Array) -> Structure:
    """What `predictor.outputs` computes. Blanks are declined in the columns that have none to check the copy on."""
    model = getattr(predictor, "estimator", predictor.model)
    if not hasattr(model, "predict"):
        raise NotCompiled("The model is a function or a module, whose structure cannot be read.")
    kind_of(model)
    if predictor.output not in _RESPONSES:
        raise NotCompiled("The model is asked only for its labels.")
    names = getattr(predictor, "estimator_columns", None)
    members = _read(model, _inputs(model, schema, names), _RESPONSES[predictor.output])
    if len(predictor.classes) == 2 and _width(members[0]) == 1:
        both = BOTH_CLASSES if predictor.output == "proba" else affine([[-0.5, 0.5]])
        members = [member.then(both) for member in members]
    if predictor.output == "logits":
        members = [replace(member.then(*SOFTMAX), decision=Decision()) for member in members]
    if _width(members[0]) != max(len(predictor.classes), 1):
        raise NotCompiled("The model has several outputs.")
    return assemble(members, has_blanks)


def _inputs(model: Any, schema: Schema, names: Any) -> list[Feature]:
    """The columns that the model takes, in its own order."""
    if names is None:
        names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    by_name = names is not None and all(name in schema.names for name in names)
    positions = schema.names.get_indexer(list(names)) if by_name else range(len(schema.columns))
    features = [Feature.of(int(position), schema.columns[position]) for position in positions]
    shared = schema.container.array_dtype
    return features if shared is None else [replace(feature, dtype=shared) for feature in features]


def _read(model: Any, features: list[Feature], response: Response) -> list[Member]:
    kind = kind_of(model)
    if kind in _ESTIMATORS:
        return [_ESTIMATORS[kind](model, features, response)]
    if kind == "Pipeline":
        for _, step in model.steps[:-1]:
            features = read_step(step, features)
        return _read(model.steps[-1][1], features, response)
    if kind in _SEARCHES:
        return _read(model.best_estimator_, features, response)
    if kind == "FrozenEstimator":
        return _read(model.estimator, features, response)
    if kind == "CalibratedClassifierCV":
        return [_calibrated(fold, features) for fold in model.calibrated_classifiers_]
    if kind in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        return _thresholded(model, features, response)
    if kind == "TransformedTargetRegressor":
        return [
            member.then(*_untransformed(model.transformer_)) for member in _read(model.regressor_, features, response)
        ]
    raise unreadable(model)


def _untransformed(transformer: Any) -> tuple[Stage, ...]:
    """The stages that undo a regression target's logarithm or scaling."""
    kind = kind_of(transformer)
    if kind in ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"):
        at_zero, at_one = np.asarray(transformer.inverse_transform(np.array([[0.0], [1.0]]))).ravel()
        return (affine([[at_one - at_zero]], at_zero),)
    inverses = {None: (), np.exp: EXP, np.expm1: (*EXP, affine([[1]], -1))}
    if kind != "FunctionTransformer" or transformer.inverse_func not in inverses:
        raise NotCompiled("The transformation of the regression's target cannot be read.")
    return inverses[transformer.inverse_func]


def _calibrated(fold: Any, features: list[Feature]) -> Member:
    response: Response = "decision_function" if hasattr(fold.estimator, "decision_function") else "predict_proba"
    member, *others = _read(fold.estimator, features, response)
    if others or len(fold.estimator.classes_) != len(fold.classes):
        raise NotCompiled("The calibration is nested, or one of its folds lacks a class.")
    member, width = replace(member, decision=Decision()), _width(member)
    if fold.method == "temperature":
        if response == "predict_proba":
            member = member.then(*[BOTH_CLASSES] * (width == 1), Stage(Operation.LOG, np.array([_TEMPERATURE_FLOOR])))
        elif width == 1:
            member = member.then(affine([[-1, 1]]))
        member = member.then(scaled_by(float(fold.calibrators[0].beta_), max(width, 2)), *SOFTMAX)
        return member.then(affine([[0], [1]])) if width == 1 else member
    if fold.method == "sigmoid":
        slopes, shifts = np.array([(calibrator.a_, calibrator.b_) for calibrator in fold.calibrators]).T
        member = member.then(affine(-np.diag(slopes), -shifts), *LOGISTIC)
    else:
        for position, calibrator in enumerate(fold.calibrators):
            points = np.array([calibrator.X_thresholds_, calibrator.y_thresholds_], float)
            member = member.then(Stage(Operation.INTERPOLATE, points, position))
    return member if width == 1 else member.then(Stage(Operation.NORMALISE))


def _thresholded(model: Any, features: list[Feature], response: Response) -> list[Member]:
    inner = getattr(model, "estimator_", model.estimator)
    members = _read(inner, features, response)
    on_scores = model.response_method == "decision_function" or not hasattr(inner, "predict_proba")
    if hasattr(model, "best_threshold_"):
        threshold, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, label = (
            (0.0 if on_scores else 0.5) if model.threshold == "auto" else model.threshold,
            model.pos_label,
        )
    if on_scores:
        # The score of two classes is shared between their outputs, half each.
        threshold = expit(threshold) if response == "predict_proba" else threshold / 2
    position = 1 if label is None else list(model.classes_).index(label)
    return [replace(member, decision=Decision(position, float(threshold))) for member in members]


def _width(member: Member) -> int:
    """How many numbers the member's last stage gives."""
    layers = [stage.parameters.shape[1] for stage in member.stages if stage.operation == Operation.AFFINE]
    return layers[-1] if layers else len(member.intercept)
