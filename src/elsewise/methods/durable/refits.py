"""Refits: models trained again by the same recipe, which stand for the model that will decide in future."""

import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.core.progress import progress_bar
from elsewise.data.schema import Schema
from elsewise.methods.reference import Reference
from elsewise.models.calls import OnColumns
from elsewise.models.compiled import CompiledModel, NotCompiled, compile_model
from elsewise.models.goal import OutputProfile
from elsewise.models.model import Model
from elsewise.models.policy import Policy
from elsewise.models.predictor import Predictor
from elsewise.models.scorer import ModelScorer

METRIC_REFITS = 20
_COMPILED_FROM_ROWS, _CHECKED_ROWS = 2_000, 32
_FIRST_TIMED_ROWS = 500
_COMPARED_ROWS, _COMPARED_REFITS = 500, 12
_APART, _NEGLIGIBLE = 2, 1e-3  # times the farthest refit's gap, and a share of the outputs' size
_CURE = "Give `refit`: a function from a seed to a fitted model, or a list of fitted models."
_SEED_SETTINGS = ("random_state", "random_seed", "seed")


class Refit(NamedTuple):
    predictor: Predictor
    profile: OutputProfile
    compiled: CompiledModel | None


def check_refit(refit: Any) -> None:
    is_function = callable(refit) and not hasattr(refit, "predict") and not isinstance(refit, type)
    if not (refit is None or is_function or (isinstance(refit, list | tuple) and refit)):
        raise InputError(
            f"`refit` is {'empty' if isinstance(refit, list | tuple) else f'a {type(refit).__name__}'}.",
            "Give a function from a seed to a fitted model, or a list of fitted models.",
        )


def fit_refits(reference: Reference, refit: Any, count: int, stream: int) -> list[Refit]:
    """The listed models, or else `count` new ones. Different `stream` numbers give different seeds."""
    if isinstance(refit, list | tuple):
        return _read_all(reference, refit, len(refit))
    fit = _bootstrap(reference) if refit is None else refit
    seeds = np.random.default_rng([reference.seed, stream]).integers(2**31 - 1, size=count).tolist()
    tasks = (delayed(_fitted)(fit, seed) for seed in seeds)
    refits = _read_all(reference, Parallel(reference.n_jobs, return_as="generator")(tasks), count)
    if refit is None and not reference.predictor.is_policy and _stands_apart(reference, refits):
        warnings.warn(
            "The retrained models differ from the model far more than from each other, so their rate may mislead. It "
            "was probably fitted on other rows, or with arguments such as `sample_weight`. Give `refit`: a function "
            "from a seed to a model that is fitted in the same way.",
            stacklevel=2,
        )
    return refits


def _bootstrap(reference: Reference) -> Callable[[int], Any]:
    """Of a policy, the models whose labels were given are retrained, and its other parts stay as they are."""
    if not reference.labelled_parts:
        return Bootstrap.of(reference)
    bootstraps = {name: (Bootstrap.of(part), part.stated) for name, part in reference.labelled_parts.items()}
    return partial(_retrained_policy, reference.predictor.model, bootstraps)


def _retrained_policy(policy: Policy, bootstraps: Mapping[str, tuple["Bootstrap", Model]], seed: int) -> Policy:
    retrained = {
        name: (replace(stated, model=fit(seed)), policy.parts[name][1]) for name, (fit, stated) in bootstraps.items()
    }
    return Policy({**policy.parts, **retrained})


def is_cheap(reference: Reference, seconds: float) -> bool:
    """Whether the metric's default refits can be fitted in about `seconds`. Growing samples keep the trial short."""
    try:
        bootstrap = Bootstrap.of(reference)
        size, rows = _FIRST_TIMED_ROWS, len(bootstrap.codes)
        while True:
            start = time.perf_counter()
            bootstrap(0, min(size, rows))
            if METRIC_REFITS * (time.perf_counter() - start) > seconds:
                return False
            if size >= rows:
                return True
            size *= 4
    except InputError:
        return False


def _stands_apart(reference: Reference, refits: list[Refit]) -> bool:
    """Whether the model is too far from the mean of its refits, on rows of the data, to be one more of them."""
    rows, main = reference.sample(_COMPARED_ROWS), reference.predictor
    predictors = [main, *(refit.predictor for refit in refits[:_COMPARED_REFITS])]
    if any(predictor.classes != main.classes for predictor in predictors):
        return False
    outputs = np.nan_to_num([ModelScorer(predictor, reference.schema).outputs(rows) for predictor in predictors])
    gaps = np.abs(outputs - outputs[1:].mean(axis=0)).mean(axis=(1, 2))
    return bool(gaps[0] > _APART * gaps[1:].max() + _NEGLIGIBLE * np.abs(outputs[0]).mean())


def _fitted(fit: Callable[[int], Any], seed: int) -> Any:
    try:
        return fit(seed)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"`refit` raised {type(error).__name__}: {str(error).strip().rstrip('.')}.",
            "It must take one whole number, a seed, and return a fitted model.",
        ) from error


def _read_all(reference: Reference, models: Iterable[Any], count: int) -> list[Refit]:
    refits = []
    with progress_bar(count, "Retraining", " models", None) as bar:
        for position, model in enumerate(models):
            try:
                refits.append(_read(reference, model))
            except InputError as error:
                raise error._within(f"Model {position + 1} of `refit`") from error
            bar.update()
    return refits


def _read(reference: Reference, model: Any) -> Refit:
    """What the user stated of the model holds for its refits too."""
    main = reference.predictor
    if not isinstance(model, Model):
        model = replace(reference.stated, model=model)
    predictor = reference.recognise(model, check=False)
    if main.is_regressor and predictor.could_be_regressor:
        predictor = reference.recognise(replace(model, output="value"), check=False)
    if predictor.is_regressor != main.is_regressor or not set(main.classes) <= set(predictor.classes):
        raise InputError(f"It is {_kind(predictor)}, and the model is {_kind(main)}.", "They must answer one question.")
    same_scale = predictor.output == main.output and not reference.profile.decides_apart
    profile = reference.profile if same_scale else reference.observe(predictor)
    try:
        compiled = compile_model(predictor, reference.schema, reference.sample(_COMPILED_FROM_ROWS), _CHECKED_ROWS)
    except NotCompiled:
        compiled = None
    return Refit(predictor, profile, compiled)


def _kind(predictor: Predictor) -> str:
    return "a regression" if predictor.is_regressor else f"a classifier of {listing(predictor.classes)}"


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
        estimator = None if predictor.is_policy else _unfitted(predictor.model)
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
