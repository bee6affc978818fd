"""What a model's numbers are, judged by its answer on rows of the data."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from elsewise.core.arrays import Array
from elsewise.core.errors import listing
from elsewise.models.adapter import Output
from elsewise.models.calls import SeveralOutputs

_ROUNDING = 1e-6
_MOST_CLASSES = 100
_MOSTLY = 0.8  # Ties and calibration part some decisions from the top score. Scores of something else part most.


def are_probabilities(answer: Array) -> bool:
    """They need not sum to 1, as those of one-against-all models do not. NaN counts neither way."""
    return not ((answer < -_ROUNDING) | (answer > 1 + _ROUNDING)).any()


def are_ranked_by(scores: Array, decisions: Array) -> bool:
    """Whether the decided class is as a rule the one with the top score, for each class that is decided."""
    agrees = pd.Series(scores.argmax(axis=1) == decisions)
    return bool(agrees.groupby(decisions).mean().mean() >= _MOSTLY)


def guess_output(model: Any, answer: Array, has_classes: bool) -> Output:
    """For a function, or an object with nothing but `predict`."""
    if answer.size > len(answer):
        return "proba"
    if answer.dtype.kind not in "iuf" or own_classes(model):
        return "label"
    if answer.dtype.kind != "f":
        return "label" if has_classes or isinstance(model, BaseEstimator) else "value"
    sigmoid_layer = answer.ndim == 2 and hasattr(model, "predict") and are_probabilities(answer)
    return "proba" if has_classes or sigmoid_layer else "value"


def output_as_classifier(answer: Array) -> Literal["proba", "label"] | None:
    """What a regression's one number a row would be, should the target or the labels show that it has classes."""
    seen = pd.unique(answer[pd.notna(answer)]).astype(float)
    if (seen % 1 == 0).all():
        return "label" if len(seen) <= _MOST_CLASSES else None
    return "proba" if are_probabilities(seen) else None


def precision(answer: Array) -> float:
    """The relative spacing of the numbers that the model works with, even if it casts them to double precision."""
    if answer.dtype.kind == "f" and answer.dtype.itemsize < 8:
        return float(np.finfo(answer.dtype).eps)
    if answer.dtype.kind == "f":
        numbers = np.where(np.abs(answer) < np.finfo(np.float32).max, answer, 0).reshape(len(answer), -1)
        # Any type holds whole numbers and simple fractions, such as a forest's votes.
        if ((numbers.astype(np.float32) == numbers).all(axis=0) & (numbers % 2**-12 != 0).any(axis=0)).any():
            return float(np.finfo(np.float32).eps)
    return float(np.finfo(float).eps)


def class_names(given: Any, answer: Array) -> tuple[Hashable, ...]:
    """The header of a frame that has a column for each class."""
    if answer.size == len(answer):
        return ()
    header = plain(getattr(given, "columns", ()))
    if len({np.asarray(given[name]).dtype.kind in "iub" for name in header}) > 1:
        raise SeveralOutputs(
            f"The model gives the columns {listing(header)}, of which some hold labels and some numbers."
        )
    return header


def guess_classes(answer: Array, output: Output) -> tuple[Hashable, ...]:
    if output != "label":
        return tuple(range(max(answer.size // len(answer), 2)))
    if answer.dtype.kind == "b":
        return (False, True)
    seen = plain(pd.Series(answer.ravel()).dropna().drop_duplicates().sort_values())
    return (0, 1) if seen in ((0,), (1,)) else seen


def own_classes(model: Any) -> tuple[Any, ...]:
    """The labels that the model says it gives. CatBoost's regressors have `classes_` too, but empty."""
    if estimator_type(model) == "outlier_detector" and not hasattr(model, "classes_"):
        return (-1, 1)
    stored = getattr(model, "classes_", None)
    if stored is None and hasattr(model, "predict_proba"):
        stored = getattr(wrapped(model), "classes_", None)
    return plain(stored) if isinstance(stored, Iterable) else ()


def wrapped(model: Any) -> Any:
    """The fitted estimator inside a wrapper that follows scikit-learn's naming; None if there is none."""
    return getattr(model, "estimator_", None)


def estimator_type(model: Any) -> str | None:
    """ "classifier", "regressor" or "outlier_detector", for a model that says so as scikit-learn's do or once did."""
    try:
        stated = model.__sklearn_tags__().estimator_type
    except (AttributeError, TypeError):
        stated = None
    return stated or getattr(model, "_estimator_type", None)


def plain(labels: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
