"""Works out how to call a model, from its methods and its answer on a few rows."""

import inspect
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.frames import Table
from elsewise.models.model import Model
from elsewise.models.predictor import Call, Output, Predictor, ask
from elsewise.models.torch_module import TorchCall, is_torch_module


def recognise(given: Any, sample: Callable[[], Table]) -> Predictor:
    """`sample` makes a fresh table of reference rows each time, in case the model writes to its input."""
    stated = given if isinstance(given, Model) else Model(given)
    model = stated.model
    _check_fitted(model)
    output, call, has_own_decision = _way_to_call(model, stated.output)
    answer = ask(call, sample())
    output = output or _guess_output(model, answer, stated.classes is not None)
    own_classes = _plain(model.classes_) if getattr(model, "classes_", None) is not None else ()
    classes = _plain(stated.classes) if stated.classes is not None else own_classes or _classes_of(answer, output)
    predictor = Predictor(
        model,
        output,
        call,
        () if output == "value" else classes,
        model.predict if has_own_decision else None,
        own_classes or classes,
        single_precision=answer.dtype == np.float32,
    )
    _check_answers(predictor, sample)
    return predictor


def _check_fitted(model: Any) -> None:
    # Only scikit-learn's own estimators are sure to follow its convention for fitted attributes.
    if (
        isinstance(model, BaseEstimator)
        and type(model).__module__.startswith("sklearn.")
        and not hasattr(model, "steps")
    ):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise ModelError(f"The {type(model).__name__} is not fitted.", "Call its `fit` first.") from error


def _way_to_call(model: Any, output: Output | None) -> tuple[Output | None, Call, bool]:
    """The kind of output if it is known, what to call for it, and whether `predict` decides apart from that."""
    if is_torch_module(model):
        return output or "logits", TorchCall(model), False
    can_predict = hasattr(model, "predict")
    if output in (None, "proba") and hasattr(model, "predict_proba"):
        return "proba", model.predict_proba, can_predict
    is_classifier = getattr(model, "classes_", None) is not None
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    pairwise = getattr(final, "decision_function_shape", "") == "ovo" and is_classifier and len(model.classes_) > 2
    if output in (None, "logits") and is_classifier and hasattr(model, "decision_function") and not pairwise:
        return output or "score", model.decision_function, can_predict
    if can_predict:
        return output, _quiet(model.predict), False
    if callable(model) and not isinstance(model, type):
        return output, model, False
    raise InputError(
        f"The model is a {type(model).__name__}, which cannot predict.",
        "Give a fitted estimator, a torch module or a function of rows.",
    )


def _quiet(predict: Call) -> Call:
    """Keras draws a progress bar on every call unless told not to."""
    keras_style = inspect.ismethod(predict) and {"verbose", "batch_size"} <= set(inspect.signature(predict).parameters)
    return partial(predict, verbose=0, batch_size=4096) if keras_style else predict  # type: ignore[call-arg]


def _guess_output(model: Any, answer: Array, has_classes: bool) -> Output:
    if isinstance(model, BaseEstimator) and is_regressor(model):
        return "value"
    if answer.size > len(answer):
        return "proba"
    if answer.dtype.kind not in "iuf" or getattr(model, "classes_", None) is not None:
        return "label"
    if answer.dtype.kind != "f":
        return "label" if has_classes or isinstance(model, BaseEstimator) else "value"
    sigmoid_layer = answer.ndim == 2 and hasattr(model, "predict") and np.all((answer >= 0) & (answer <= 1))
    return "proba" if has_classes or sigmoid_layer else "value"


def _classes_of(answer: Array, output: Output) -> tuple[Hashable, ...]:
    if output != "label":
        return tuple(range(max(answer.size // len(answer), 2)))
    if answer.dtype.kind == "b":
        return (False, True)
    seen = _plain(pd.Series(answer.ravel()).dropna().drop_duplicates().sort_values())
    return (0, 1) if seen in ((0,), (1,)) else seen


def _plain(labels: Iterable[Any]) -> tuple[Hashable, ...]:
    plain = tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
    if not all(isinstance(label, Hashable) for label in plain):
        raise InputError("The model has several outputs.", "Give a function that returns the one to explain.")
    return plain


def _check_answers(predictor: Predictor, sample: Callable[[], Table]) -> None:
    first, second = predictor.outputs(sample()), predictor.outputs(sample())
    if not np.allclose(first, second, rtol=1e-5, atol=1e-6 * np.abs(first).max()):
        raise ModelError(
            "The model answers differently each time for the same rows, so no answer could be verified.",
            "Turn off its randomness (dropout, sampling), or fix its seed.",
        )
    if predictor.output == "proba" and not (first.min() > -1e-6 and np.allclose(first.sum(axis=1), 1, atol=0.02)):
        raise ModelError(
            "The model's outputs are not probabilities that sum to 1.",
            "For unnormalised class scores pass "
            'ew.Model(model, output="logits"); for several regression outputs, a function that returns one.',
        )
    if (predictor.decide(sample()) < 0).any():
        given = np.unique(ask(predictor.own_decision or predictor.call, sample()).astype(str))
        raise ModelError(
            f"The model decides {listing(given)}, but its classes are {listing(predictor.classes)}.",
            "List every label, as the model spells it, in ew.Model(model, classes=[...]) or with --class.",
        )
