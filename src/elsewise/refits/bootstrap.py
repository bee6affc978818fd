"""The default way to retrain: the estimator is cloned, given another seed, and fitted on a bootstrap sample."""

import warnings
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.schema import Schema
from elsewise.models.calls import OnColumns
from elsewise.reference import Reference

_CURE = "Give `refit`: a function from a seed to a fitted model, or a list of fitted models."
_SEED_SETTINGS = ("random_state", "random_seed", "seed")


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A function from a seed to a fitted model."""

    estimator: Any  # not fitted
    schema: Schema
    columns: tuple[Hashable, ...] | None  # those that the estimator takes, if not all
    codes: Array
    labels: Array
    one_of_each_class: Array  # rows, which stand in where a sample misses a class

    @classmethod
    def of(cls, reference: Reference) -> "Bootstrap":
        predictor = reference.predictor
        estimator = _unfitted(predictor.model)
        if not reference.has_labels:
            raise InputError(
                "Retraining the model needs the true outcomes of the data's rows.",
                f"Give them as `labels`, or with --label on the command line. Or else g{_CURE[1:]}",
            )
        rows = np.sort(reference.shuffled[~np.isnan(reference.labels[reference.shuffled])])
        labels, firsts = reference.labels[rows], rows[:0]
        if not predictor.is_regressor:
            firsts = np.unique(labels, return_index=True)[1]
            labels = pd.Index(predictor.own_classes or predictor.classes).to_numpy()[labels.astype(np.intp)]
        if len(rows) < 2 or len(firsts) < len(predictor.classes):
            raise InputError("`labels` has too few rows, or lacks one of the model's classes, to retrain on.", _CURE)
        return cls(estimator, reference.schema, predictor.estimator_columns, reference.codes[rows], labels, firsts)

    def __call__(self, seed: int, size: int | None = None) -> Any:
        drawn = np.random.default_rng(seed).integers(len(self.codes), size=size or len(self.codes))
        missed = self.one_of_each_class[~np.isin(self.labels[self.one_of_each_class], self.labels[drawn])]
        drawn = np.concatenate([drawn, missed])
        model = clone(self.estimator)
        model.set_params(**{name: seed for name in model.get_params() if name.rpartition("__")[2] in _SEED_SETTINGS})

        def fit(rows: Any) -> Any:
            return model.fit(rows, self.labels[drawn])

        try:
            with warnings.catch_warnings(action="ignore"):  # the user saw them when the model was first fitted
                (fit if self.columns is None else OnColumns(fit, self.columns))(self.schema.decode(self.codes[drawn]))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(f"Retraining the model raised {type(error).__name__}: {cause}.", _CURE) from error
        return model


def _unfitted(model: Any) -> Any:
    refusal = f"The model, a {type(model).__name__}, cannot be cloned and fitted again."
    if not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise InputError(refusal, _CURE)
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, FrozenEstimator) or _is_prefit(part) for part in parts):
        raise InputError("The model holds a frozen or prefit estimator, which fitting leaves as it is.", _CURE)
    try:
        restated = {id(part): _restated(part) for part in parts if hasattr(part, "get_cat_feature_indices")}
        return clone(deepcopy(model, restated) if restated else model)
    except (TypeError, RuntimeError) as error:
        raise InputError(refusal, _CURE) from error


def _is_prefit(part: Any) -> bool:
    cv = getattr(part, "cv", None)
    return isinstance(cv, str) and cv == "prefit"


def _restated(catboost: Any) -> Any:
    """A CatBoost estimator that `clone` can copy, which it cannot if a setting is a list.

    CatBoost's settings leave out its seed unless that was given, and the categories that were named in `fit`.
    """
    settings = catboost.get_params()
    if settings.keys().isdisjoint(_SEED_SETTINGS):
        settings["random_seed"] = 0
    if catboost.is_fitted() and catboost.get_cat_feature_indices():
        settings["cat_features"] = catboost.get_cat_feature_indices()
    return type(catboost)(
        **{name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}
    )
