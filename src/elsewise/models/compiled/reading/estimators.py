"""Reads a whole model: unwraps pipelines, searches, calibration and thresholds down to the estimators."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import calibration

from elsewise.core.arrays import Array
from elsewise.data.schema import Schema
from elsewise.models.adapters.torch import is_torch_module
from elsewise.models.compiled.reading import kinds, scikit
from elsewise.models.compiled.reading.assembly import assemble
from elsewise.models.compiled.reading.catboost_trees import read_catboost
from elsewise.models.compiled.reading.encoders import read_binning_process
from elsewise.models.compiled.reading.explainable_boosting import read_explainable_boosting
from elsewise.models.compiled.reading.features import Feature
from elsewise.models.compiled.reading.kinds import kind_of, unreadable
from elsewise.models.compiled.reading.lightgbm_trees import read_lightgbm
from elsewise.models.compiled.reading.members import BOTH_CLASSES, EXP, LOGISTIC, SOFTMAX, Member, Response, scaled_by
from elsewise.models.compiled.reading.steps import read_pipeline
from elsewise.models.compiled.reading.torch_layers import read_sequential
from elsewise.models.compiled.reading.xgboost_trees import read_xgboost
from elsewise.models.compiled.structure import Decision, NotCompiled, Operation, Stage, Structure, affine
from elsewise.models.predictor import Predictor

_TEMPERATURE_FLOOR = 1e-12  # what scikit-learn adds to a probability before it takes the logarithm
# Since release 1.10 it calibrates a model's probabilities if it has any, and takes them as log odds.
_CALIBRATES_PROBABILITIES = hasattr(calibration, "_ensure_logits")
_READERS: dict[str, Callable[[Any, list[Feature], Response], Member]] = {
    **scikit.READERS,
    kinds.LIGHTGBM: read_lightgbm,
    kinds.XGBOOST: read_xgboost,
    kinds.CATBOOST: read_catboost,
    kinds.EXPLAINABLE_BOOSTING: read_explainable_boosting,
}
_ESTIMATORS = {kind: reader for family, reader in _READERS.items() for kind in family.split()}
_RESPONSES: dict[str, Response] = {
    "proba": "predict_proba",
    "score": "decision_function",
    "logits": "decision_function",
    "value": "predict",
}


def read_structure(predictor: Predictor, schema: Schema, has_blanks: Array) -> Structure:
    """What `predictor.outputs` computes. Blanks are declined in the columns that have none to check the copy on."""
    model = predictor.estimator
    if not (is_module := is_torch_module(model)):
        if not hasattr(model, "predict"):
            raise NotCompiled("The model is a function, whose structure cannot be read.")
        kind_of(model)
    if predictor.output not in _RESPONSES:
        raise NotCompiled("The model is asked only for its labels.")
    if rounds := getattr(predictor.adapter, "rounds", 0):  # an XGBoost file that was stopped early
        model = model[:rounds]
    features = _inputs(model, schema, predictor.estimator_columns)
    if is_module:
        members = [read_sequential(model, features, predictor.output == "logits")]
    else:
        members = _read(model, features, _RESPONSES[predictor.output])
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
    return features if shared is None else [replace(feature, dtype=shared, name=None) for feature in features]


def _read(model: Any, features: list[Feature], response: Response) -> list[Member]:
    kind = kind_of(model)
    if kind in _ESTIMATORS:
        return [_ESTIMATORS[kind](model, features, response)]
    if kind in kinds.PIPELINES.split():
        return _read(model.steps[-1][1], read_pipeline(model, features, with_final=False), response)
    if kind == "optbinning.Scorecard":
        kind_of(process := model.binning_process_)
        metrics = {"metric_special": model._metric_special, "metric_missing": model._metric_missing}
        return _read(model.estimator_, read_binning_process(process, features, **metrics), response)
    if kind in kinds.SEARCHES.split():
        return _read(model.best_estimator_, features, response)
    if kind == "FrozenEstimator":
        return _read(model.estimator, features, response)
    if kind == "CalibratedClassifierCV":
        return [_calibrated(fold, features) for fold in model.calibrated_classifiers_]
    if kind in kinds.THRESHOLDS.split():
        return _thresholded(model, features, response)
    if kind == "TransformedTargetRegressor":
        return [
            member.then(*_untransformed(model.transformer_)) for member in _read(model.regressor_, features, response)
        ]
    raise unreadable(model)


def _untransformed(transformer: Any) -> tuple[Stage, ...]:
    """The stages that undo a regression target's logarithm or scaling."""
    kind = kind_of(transformer)
    if kind in kinds.SCALERS.split():
        at_zero, at_one = np.asarray(transformer.inverse_transform(np.array([[0.0], [1.0]]))).ravel()
        return (affine([[at_one - at_zero]], at_zero),)
    inverses = {None: (), np.exp: EXP, np.expm1: (*EXP, affine([[1]], -1))}
    if kind != "FunctionTransformer" or transformer.inverse_func not in inverses or transformer.inv_kw_args:
        raise NotCompiled("The transformation of the regression's target cannot be read.")
    return inverses[transformer.inverse_func]


def _calibrated(fold: Any, features: list[Feature]) -> Member:
    responses: list[Response] = ["decision_function", "predict_proba"]
    responses = responses[::-1] if _CALIBRATES_PROBABILITIES else responses
    response = next(name for name in responses if hasattr(fold.estimator, name))
    member, *others = _read(fold.estimator, features, response)
    if others or len(fold.estimator.classes_) != len(fold.classes):
        raise NotCompiled("The calibration is nested, or one of its folds lacks a class.")
    member, width = replace(member, decision=Decision()), _width(member)
    as_log_odds = _CALIBRATES_PROBABILITIES and response == "predict_proba" and fold.method != "isotonic"
    if as_log_odds:
        single = member.single_precision and (member.weights is None or member.features[0].dtype == np.float32)
        member = member.then(Stage(Operation.CLIP, np.array([np.finfo(np.float32 if single else float).eps], float)))
    if fold.method == "temperature":
        if response == "predict_proba":
            floor = np.array([0.0 if as_log_odds else _TEMPERATURE_FLOOR])
            member = member.then(*[BOTH_CLASSES] * (width == 1), Stage(Operation.LOG, floor))
        elif width == 1:
            member = member.then(affine([[-1, 1]]))
        member = member.then(scaled_by(float(fold.calibrators[0].beta_), max(width, 2)), *SOFTMAX)
        return member.then(affine([[0], [1]])) if width == 1 else member
    if fold.method == "sigmoid":
        slopes, shifts = np.array([(calibrator.a_, calibrator.b_) for calibrator in fold.calibrators]).T
        member = member.then(*[Stage(Operation.LOGIT)] * as_log_odds, affine(-np.diag(slopes), -shifts), *LOGISTIC)
    elif fold.method != "isotonic":
        raise NotCompiled(f"The calibration's method {fold.method!r} cannot be read.")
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
    if on_scores and threshold and response == "predict_proba" and not _is_logistic(members[0]):
        raise NotCompiled("The threshold is on a score that is not the log odds of the model's probability.")
    if on_scores:
        # The score of two classes is shared between their outputs, half each.
        threshold = expit(threshold) if response == "predict_proba" else threshold / 2
    position = 1 if label is None else list(model.classes_).index(label)
    return [replace(member, decision=Decision(position, float(threshold))) for member in members]


def _is_logistic(member: Member) -> bool:
    return [stage.operation for stage in member.stages] == [Operation.LOGISTIC]


def _width(member: Member) -> int:
    """How many numbers the member's last stage gives."""
    layers = [stage.parameters.shape[1] for stage in member.stages if stage.operation == Operation.AFFINE]
    return layers[-1] if layers else len(member.intercept)
