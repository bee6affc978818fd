"""Works out how to call a model, from its methods and its answer on rows of the data."""

import inspect
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.core.schema import Schema
from elsewise.models import guessing
from elsewise.models.adapter import Adapter, Output
from elsewise.models.boosters import adapter_for
from elsewise.models.budget import EvaluationBudget
from elsewise.models.calls import ByClassName, Call, OnColumns, as_array, ask, no_answer, reply
from elsewise.models.checks import check_answers
from elsewise.models.failures import passing_rows
from elsewise.models.features import feature_names, features_if_present
from elsewise.models.model import Model
from elsewise.models.predictor import Predictor
from elsewise.models.torch_module import TorchCall, is_torch_module

_CHECKED_ROWS = 512
_REMEMBERED_ROWS = 32  # by which a model that has stopped working is told from rows that it cannot score


class Calls(NamedTuple):
    output: Output | None  # None until the model's answer shows it
    call: Call
    decide: Call | None = None  # `predict`, where it decides apart from `call`


def recognise(given: Any, schema: Schema, codes: Array, *, check: bool = True) -> Predictor:
    """`codes` are rows of the data. The model must be able to score some of them."""
    stated = given if isinstance(given, Model) else Model(given)
    model = stated.model
    _check_usable(model)
    adapter = adapter_for(model, schema.to_pandas(codes[:_CHECKED_ROWS]))
    columns = adapter.features if adapter else _own_columns(stated, schema, codes)
    calls = _adapter_calls(adapter, stated) if adapter else _calls(model, stated.output, columns)
    codes, given_back = _first_reply(calls.call, schema, codes)
    answer = as_array(given_back, len(codes))
    own = adapter.classes if adapter else guessing.own_classes(model)
    if calls.output == "score" and len(own) > 2 and not adapter and not _rank_classes(calls, own, schema, codes):
        # Such as one score for each pair of classes.
        return recognise(replace(stated, output="label"), schema, codes, check=check)
    output = calls.output or _guess_output(stated, calls.call, answer, schema, codes)
    if output == "proba" and calls.decide and not stated.output and not guessing.are_probabilities(answer):
        output = "score"  # XGBoost's `predict_proba` gives raw scores under some objectives

    header = guessing.class_names(given_back, answer)
    classes = _classes(stated, own, header) or guessing.guess_classes(answer, output)
    numbered = not stated.classes and not own and bool(header)
    one_number = answer.size == len(answer) and output in ("proba", "logits")
    predictor = Predictor(
        model,
        output,
        ByClassName(calls.call, classes) if set(header) == set(classes) else calls.call,
        schema,
        codes[:_REMEMBERED_ROWS],
        () if output == "value" else classes,
        calls.decide,
        own or (guessing.guess_classes(answer, output) if adapter else classes),
        single_precision=answer.dtype in (np.float16, np.float32),
        compile=stated.compile,
        adapter=adapter,
        estimator_columns=columns,
        numbered=numbered,
        could_be_regressor=one_number and not (stated.output or stated.classes or own),
    )
    codes = codes[:_CHECKED_ROWS]
    scored = codes[~np.isnan(predictor.outputs(schema.decode(codes))[:, 0])]
    if not len(scored):
        raise no_answer(schema.decode(codes))
    predictor = replace(predictor, scored=scored[:_REMEMBERED_ROWS])
    if check:
        check_answers(predictor, scored, EvaluationBudget().outputs(predictor, schema, scored))
    return predictor


def _check_usable(model: Any) -> None:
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
    classes = guessing.own_classes(model)
    if not all(isinstance(label, Hashable) for label in classes):
        raise InputError("The model has several outputs.", "Give a function that returns the one to explain.")
    if len(classes) == 1:
        raise InputError(f"The model was fitted on one class, {listing(classes)}.", "Fit it on every outcome.")


def _own_columns(stated: Model, schema: Schema, codes: Array) -> tuple[Hashable, ...] | None:
    """The columns that the model was fitted on, if they are not the data's as they stand."""
    columns = features_if_present(feature_names(stated.model), schema.names)
    if columns is None or columns == tuple(schema.names):
        return None
    by_name, as_they_stand = (_calls(stated.model, stated.output, names).call for names in (columns, None))
    # A subclass may need further columns, to work out those that it was fitted on.
    needs_all = not _answers(by_name, schema, codes) and _answers(as_they_stand, schema, codes)
    return None if needs_all else columns


def _calls(model: Any, output: Output | None, columns: tuple[Hashable, ...] | None) -> Calls:
    if columns is not None:
        output, call, decide = _calls(model, output, None)
        return Calls(output, OnColumns(call, columns), decide and OnColumns(decide, columns))
    if is_torch_module(model):
        return Calls(output, TorchCall(model))
    predict = getattr(model, "predict", None)
    if output is None and predict and guessing.estimator_type(model) == "regressor":
        return Calls("value", predict)
    if output in (None, "proba") and hasattr(model, "predict_proba"):
        return Calls("proba", model.predict_proba, predict)
    if output in (None, "logits") and guessing.own_classes(model) and hasattr(model, "decision_function"):
        return Calls(output or "score", model.decision_function, predict)
    if predict:
        return Calls(output, _quiet(predict))
    if callable(model) and not isinstance(model, type):
        return Calls(output, model)
    raise InputError(
        f"The model is a {type(model).__name__}, which cannot predict.",
        "Give a fitted estimator that has `predict`, a torch module or a function of rows.",
    )


def _adapter_calls(adapter: Adapter, stated: Model) -> Calls:
    """What the user states about the output is about what the library gives when it is asked plainly."""
    if stated.output == "label" and adapter.decides:
        return Calls("label", adapter.decide)
    if stated.output not in (None, adapter.output):
        return Calls(stated.output, adapter.predict)
    if adapter.output == "value" and stated.classes is not None:
        return Calls(None, adapter)
    return Calls(adapter.output, adapter, adapter.decide if adapter.decides else None)


def _quiet(predict: Call) -> Call:
    """Keras draws a progress bar on every call unless told not to."""
    keras_style = inspect.ismethod(predict) and {"verbose", "batch_size"} <= set(inspect.signature(predict).parameters)
    return partial(predict, verbose=0, batch_size=4096) if keras_style else predict  # type: ignore[call-arg]


def _answers(call: Call, schema: Schema, codes: Array) -> bool:
    try:
        ask(call, schema.decode(codes))
    except InputError:
        return False
    return True


def _first_reply(call: Call, schema: Schema, codes: Array) -> tuple[Array, Any]:
    """Rows on which the model does not raise, and what it returns for them."""
    try:
        return codes, reply(call, schema.decode(codes))
    except InputError:
        complete = codes[~np.isnan(codes).any(axis=1)]
        rows = complete if len(complete) else codes
        if not _answers(call, schema, rows):
            rows = rows[passing_rows(lambda group: _answers(call, schema, rows[group]), rows, rows[:0], exact=False)]
        if not len(rows):
            raise
    return rows, reply(call, schema.decode(rows))


def _rank_classes(calls: Calls, classes: tuple[Hashable, ...], schema: Schema, codes: Array) -> bool:
    """Whether a decision function gives one score per class."""
    scores = ask(calls.call, schema.decode(codes))
    if calls.decide is None or scores.shape[1:] != (len(classes),):
        return calls.decide is None
    decided = ask(calls.decide, schema.decode(codes)).reshape(len(codes), 1) == np.array(classes, dtype=object)
    return guessing.are_ranked_by(scores, decided.argmax(axis=1))


def _guess_output(stated: Model, call: Call, answer: Array, schema: Schema, codes: Array) -> Output:
    if isinstance(call, TorchCall):
        return call.output_kind(schema.decode(codes), answer)
    if isinstance(call, Adapter):  # one number, whose classes the user has named
        return "proba" if guessing.are_probabilities(answer) else "logits"
    return guessing.guess_output(stated.model, answer, stated.classes is not None)


def _classes(stated: Model, own: tuple[Hashable, ...], header: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The names of the model's columns. The user's replace the model's own, unless they only reorder its words."""
    if stated.classes is None:
        return own or header
    named = guessing.plain(stated.classes)
    return own if set(named) == set(own) and all(isinstance(label, str) for label in own) else named
