"""The default way to retrain: the estimator is cloned, given another seed, and fitted on a bootstrap sample."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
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
            labels = np.array(predictor.own_classes or predictor.classes)[labels.astype(np.intp)]
        if len(rows) < 2 or len(firsts) < len(predictor.classes):
            raise InputError("`labels` has too few rows, or lacks one of the model's classes, to retrain on.", _CURE)
        return cls(estimator, reference.schema, predictor.estimator_columns, reference.codes[rows], labels, firsts)

    def __call__(self, seed: int, size: int | None = None) -> Any:
        drawn = np.random.default_rng(seed).integers(len(self.codes), size=size or len(self.codes))
        missed = self.one_of_each_class[~np.isin(self.labels[self.one_of_each_class], self.labels[drawn])]
        drawn = np.concatenate([drawn, missed])
        model = clone(self.estimator)
        model.set_params(**dict.fromkeys(_seed_names(model), seed))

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
    try:
        estimator = clone(model)
    except (TypeError, RuntimeError) as error:
        raise InputError(refusal, _CURE) from error
    if not hasattr(estimator, "fit"):
        raise InputError(refusal, _CURE)
    if any(isinstance(part, FrozenEstimator) for part in (estimator, *estimator.get_params().values())):
        raise InputError("The model holds a FrozenEstimator, which fitting leaves as it is.", _CURE)
    return estimator


def _seed_names(model: Any) -> list[str]:
    names = [name for name in model.get_params() if name.rpartition("__")[2] in _SEED_SETTINGS]
    # CatBoost lists only the settings that were given, and its seed is 0 otherwise.
    parts = {"": model} | {f"{name}__": part for name, part in model.get_params().items()}
    for prefix, part in parts.items():
        if hasattr(part, "random_seed_") and not any(prefix + name in names for name in _SEED_SETTINGS):
            names.append(f"{prefix}random_seed")
    return names
