"""Works out how to call a model from its methods and its answers, and refuses one that cannot serve."""

import inspect
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.data.schema import Schema
from elsewise.models import guessing
from elsewise.models.adapter import Adapter, Output
from elsewise.models.adapters import adapter_for
from elsewise.models.adapters.torch import TorchCall, is_torch_module
from elsewise.models.calls import (
    ByClassName,
    Call,
    CallSize,
    Form,
    InForm,
    OnColumns,
    SeveralOutputs,
    joined,
    no_answer,
    one_output,
    other_forms,
    reply,
    wrapper,
)
from elsewise.models.failures import passing_rows
from elsewise.models.features import feature_names, features_if_present
from elsewise.models.guessing import are_probabilities
from elsewise.models.model import Model
from elsewise.models.predictor import OTHER_LABEL, Predictor
from elsewise.models.scorer import ModelScorer

_CHECKED_ROWS = 512
_SHOWN_ROWS = 7  # to see whether a call works and what it gives: few, and an unlikely number of outputs
_REMEMBERED_ROWS = 32  # by which a model that has stopped working is told from rows that it cannot score
_ROUNDING = 1e-5  # of the largest output
_ROWS_TRIED_ALONE = 3
_MOVED_BY_CHANCE = 0.25  # the share of rows whose rounding or ties may depend on their place in a batch


class Calls(NamedTuple):
    output: Output | None  # None until the model's answer shows it
    call: Call
    decide: Call | None = None  # `predict`, where it decides apart from `call`


def recognise(given: Any, schema: Schema, codes: Array, *, check: bool = True) -> Predictor:
    """`codes` are rows of the data. The model must be able to score some of them."""
    stated = given if isinstance(given, Model) else Model(given)
    model, size = stated.model, CallSize()
    _check_usable(model)
    adapter = adapter_for(model, schema.to_pandas(codes[:_CHECKED_ROWS]))
    columns = adapter.features if adapter else _own_columns(stated, schema, codes)
    calls = _adapter_calls(adapter, stated) if adapter else _calls(model, stated.output, columns)
    try:
        codes, replies = _first_replies(calls.call, size, schema, codes)
    except ModelError as refusal:
        if adapter or isinstance(refusal.__cause__, NotFittedError | None):  # None: the model itself did not raise
            raise
        # A wrapper may offer `predict_proba` whatever it holds, as a scorecard does.
        if calls.decide and not stated.output and guessing.estimator_type(guessing.wrapped(model)) == "regressor":
            return recognise(replace(stated, output="value"), schema, codes, check=check)
        calls = _in_another_form(stated, columns, refusal, schema, codes)
        codes, replies = _first_replies(calls.call, size, schema, codes)
    try:
        predictor = _read(stated, adapter, calls, size, schema, codes, replies)
        return _checked(replace(predictor, estimator_columns=columns), codes, check)
    except SeveralOutputs as refusal:
        answer = reply(calls.decide or calls.call, schema.decode(codes[: min(size.most, _SHOWN_ROWS)]))
        cure = "" if adapter else _cure_for_several(stated, columns, calls, answer)
        raise ModelError(refusal.cause, f"{refusal.cure} {cure}") from refusal


def _read(
    stated: Model,
    adapter: Adapter | None,
    calls: Calls,
    size: CallSize,
    schema: Schema,
    codes: Array,
    replies: list[tuple[Any, int]],
) -> Predictor:
    """What the model's `replies` for `codes` are."""
    model = stated.model
    own = adapter.classes if adapter else guessing.own_classes(model)
    if not all(isinstance(label, Hashable) for label in own):
        raise SeveralOutputs("The model has several outputs.")
    answer = joined(replies)
    if calls.output == "score" and len(own) > 2 and not adapter and calls.decide:
        decided = size.ask(calls.decide, schema.decode(codes))
        if not _rank_classes(answer, decided, own):  # such as one score for each pair of classes
            calls, answer, replies = Calls("label", calls.decide), decided, [(decided, len(codes))]
    output = calls.output or _guess_output(stated, calls.call, answer, schema, codes)
    if output == "proba" and calls.decide and not stated.output and not guessing.are_probabilities(answer):
        output = "score"  # XGBoost's `predict_proba` gives raw scores under some objectives

    header = guessing.class_names(replies[0][0], answer)
    classes = _classes(stated, own, header) or guessing.guess_classes(answer, output)
    guessed = answer.size == len(answer) and not (stated.output or stated.classes or calls.decide)
    is_regression_guessed = guessed and output == "value" and guessing.estimator_type(model) != "regressor"
    return Predictor(
        model,
        output,
        ByClassName(calls.call, classes) if set(header) == set(classes) else calls.call,
        schema,
        codes[:_REMEMBERED_ROWS],
        () if output == "value" else classes,
        calls.decide,
        own or (guessing.guess_classes(answer, output) if adapter else classes),
        precision=guessing.precision(answer),
        compile=stated.compile,
        adapter=adapter,
        numbered=not stated.classes and not own and bool(header),
        could_be_regressor=guessed and output in ("proba", "logits") and bool(adapter or not own),
        output_as_classifier=guessing.output_as_classifier(answer) if is_regression_guessed else None,
        call_size=size,
    )


def _checked(predictor: Predictor, codes: Array, check: bool) -> Predictor:
    schema = predictor.schema
    codes = codes[:_CHECKED_ROWS]
    scored = codes[~np.isnan(predictor.outputs(schema.decode(codes))[:, 0])]
    if not len(scored):
        raise no_answer(schema.decode(codes))
    predictor = replace(predictor, scored=scored[:_REMEMBERED_ROWS])
    if check:
        check_answers(predictor, scored, ModelScorer(predictor, schema).outputs(scored))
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
    if len(classes) == 1:
        raise InputError(f"The model was fitted on one class, {listing(classes)}.", "Fit it on every outcome.")


def _own_columns(stated: Model, schema: Schema, codes: Array) -> tuple[Hashable, ...] | None:
    """The columns that the model was fitted on, if they are not the data's as they stand."""
    columns = features_if_present(feature_names(stated.model), schema.names)
    if columns is None or columns == tuple(schema.names):
        return None
    by_name, as_they_stand = (_calls(stated.model, stated.output, names).call for names in (columns, None))
    # A subclass may need further columns, to work out those that it was fitted on.
    needs_all = not _answers(by_name, CallSize(), schema, codes) and _answers(as_they_stand, CallSize(), schema, codes)
    return None if needs_all else columns


def _calls(model: Any, output: Output | None, columns: tuple[Hashable, ...] | None, form: Form | None = None) -> Calls:
    if columns is not None:
        output, call, decide = _calls(model, output, None, form)
        return Calls(output, OnColumns(call, columns), decide and OnColumns(decide, columns))
    if form is not None:
        output, call, decide = _calls(model, output, None)
        call = call.on_arrays if isinstance(call, TorchCall) else call
        return Calls(output, InForm(call, form), decide and InForm(decide, form))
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


def _answers(call: Call, size: CallSize, schema: Schema, codes: Array) -> bool:
    try:
        size.replies(call, schema.decode(codes))
    except InputError:
        return False
    return True


def _complete(codes: Array) -> Array:
    """The rows without blanks, if there are any."""
    complete = codes[~np.isnan(codes).any(axis=1)]
    return complete if len(complete) else codes


def _first_replies(call: Call, size: CallSize, schema: Schema, codes: Array) -> tuple[Array, list[tuple[Any, int]]]:
    """Rows on which the model does not raise, and what it returns for them."""
    answers = partial(_answers, call, size, schema)
    try:
        return codes, size.replies(call, schema.decode(codes))
    except InputError:
        rows = _complete(codes)
        if not answers(rows):
            rows = rows[passing_rows(lambda group: answers(rows[group]), rows, rows[:0], exact=False)]
        if not len(rows):
            raise
    return rows, size.replies(call, schema.decode(rows))


def _in_another_form(
    stated: Model, columns: tuple[Hashable, ...] | None, refusal: ModelError, schema: Schema, codes: Array
) -> Calls:
    """The calls of a model that has refused every row as the data holds it."""
    codes = _complete(codes)
    rows = schema.decode(codes)
    for form in other_forms(rows if columns is None else rows[list(columns)], refusal.cause):
        calls = _calls(stated.model, stated.output, columns, form)
        if any(_answers(calls.call, CallSize(), schema, part) for part in (codes[:_SHOWN_ROWS], codes[-_SHOWN_ROWS:])):
            return calls
    if isinstance(stated.model, BaseEstimator):  # which takes tables, so its own message names the fault
        raise refusal
    body = f"{_spelt_call(stated, None, by_decision=False)}  # with the rows turned into what the model takes"
    cure = f"If it takes them in another form, give a function:{wrapper(body)}It gets many rows at a time."
    raise ModelError(refusal.cause, f"{refusal.cure} {cure}") from refusal.__cause__


def _spelt_call(stated: Model, columns: tuple[Hashable, ...] | None, *, by_decision: bool) -> str:
    """How the model is called, in Python."""
    call = _calls(stated.model, stated.output, None).call
    name = "predict" if by_decision else getattr(getattr(call, "func", call), "__name__", "")
    method = "" if call is stated.model or not hasattr(stated.model, name) else f".{name}"
    return f"model{method}(rows{'' if columns is None else f'[{list(columns)!r}]'})"


def _cure_for_several(stated: Model, columns: tuple[Hashable, ...] | None, calls: Calls, answer: Any) -> str:
    """A function that picks the first of the outputs in `answer`; empty if that is not made of several."""
    call = _spelt_call(stated, columns, by_decision=calls.decide is not None)
    if isinstance(answer, Mapping | pd.DataFrame) and len(answer):
        key = next(iter(answer))
        body, first = f"{call}[{key!r}]", answer[key]
    elif isinstance(answer, list | tuple) and answer and isinstance(answer[0], Mapping):
        body, first = f"[line[{next(iter(answer[0]))!r}] for line in {call}]", None
    elif isinstance(answer, tuple) or (isinstance(answer, list) and len(answer) != _SHOWN_ROWS):
        body, first = f"{call}[0]", answer[0] if answer else None
    elif isinstance(answer, list) and answer and hasattr(answer[0], "__len__"):
        body, first = f"[line[0] for line in {call}]", None
    elif getattr(answer, "shape", ())[:1] == (_SHOWN_ROWS,) and answer.ndim > 1:
        body, first = f"{call}[:, 0]", answer[:, 0]
    else:
        return ""
    are_scores = np.ndim(first) == 2 and np.shape(first)[1] > 1 and not guessing.are_probabilities(np.asarray(first))
    return one_output(body, "label" if calls.decide else "logits" if are_scores else None)


def _rank_classes(scores: Array, decided: Array, classes: tuple[Hashable, ...]) -> bool:
    """Whether a decision function gives one score per class."""
    if scores.shape[1:] != (len(classes),) or decided.size != len(scores):
        return False
    return guessing.are_ranked_by(scores, (decided.reshape(-1, 1) == np.array(classes, dtype=object)).argmax(axis=1))


def _guess_output(stated: Model, call: Call, answer: Array, schema: Schema, codes: Array) -> Output:
    if is_torch_module(stated.model):
        return TorchCall(stated.model).output_kind(schema.decode(codes), answer)
    if isinstance(call, Adapter):  # one number, whose classes the user has named
        return "proba" if guessing.are_probabilities(answer) else "logits"
    return guessing.guess_output(stated.model, answer, stated.classes is not None)


def _classes(stated: Model, own: tuple[Hashable, ...], header: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """The names of the model's columns. The user's replace the model's own, unless they only reorder its words."""
    if stated.classes is None:
        return own or header
    named = guessing.plain(stated.classes)
    return own if set(named) == set(own) and all(isinstance(label, str) for label in own) else named


def check_answers(predictor: Predictor, codes: Array, outputs: Array) -> None:
    """`outputs` are what the model gave for `codes`, all of which it can score."""
    scorer, schema = ModelScorer(predictor), predictor.schema
    if _differ(outputs, scorer.outputs(codes), _ROUNDING).any():
        raise ModelError(
            "The model answers differently each time for the same rows, so no answer could be verified.",
            "Turn off its randomness, such as dropout or sampling.",
        )
    if predictor.output == "proba" and not are_probabilities(outputs):
        cause, cure = (
            "The model's outputs are not probabilities.",
            'For class scores pass ew.Model(model, output="logits").',
        )
        if predictor.call_size.ask(predictor.call, schema.decode(predictor.scored)).size > len(predictor.scored):
            raise SeveralOutputs(cause, f"{cure} Otherwise it has several outputs.")
        raise ModelError(cause, cure)
    if _depends_on_batch(predictor, codes, outputs):
        raise ModelError(
            "The model's answer for a row depends on the other rows that it is given, so no answer could be verified.",
            "Fit its scaling, encoding and filling of blanks once, on the training rows, and turn off any randomness.",
        )
    predictor.decide(schema.decode(predictor.scored))  # so that a `predict` that never works gets its own message
    decisions = scorer.decisions(codes, outputs)
    # An adapter has matched its own decisions to its classes, and may leave a row undecided.
    if (decisions == OTHER_LABEL).any() and not (predictor.adapter and predictor.own_decision):
        decided = predictor.call_size.ask(predictor.own_decision or predictor.call, schema.decode(codes))
        given = np.unique(decided.astype(str))
        raise ModelError(
            f"The model decides {listing(given)}, but its classes are {listing(predictor.classes)}.",
            "List every label, as the model spells it, in ew.Model(model, classes=[...]) or with --class. If these "
            'are raw scores, pass ew.Model(model, output="logits").',
        )


def _depends_on_batch(predictor: Predictor, codes: Array, outputs: Array) -> bool:
    """Each row tried keeps its place in a batch of the same size, so a sound model repeats even its rounding."""
    by_output = np.argsort(outputs[:, -1], kind="stable")
    spread = by_output[np.linspace(0, len(codes) - 1, _ROWS_TRIED_ALONE).astype(int)]
    with_blanks = np.flatnonzero(np.isnan(codes).any(axis=1))[:_ROWS_TRIED_ALONE]
    for row in np.union1d(spread, with_blanks):
        alone = outputs.copy()
        alone[row] = _among_its_copies(predictor, codes, row)
        if _differ(outputs, alone, _ROUNDING).any():
            return True
    backwards = ModelScorer(predictor).outputs(codes[::-1])[::-1]
    return bool(_differ(outputs, backwards, 100 * _ROUNDING).mean() > _MOVED_BY_CHANCE)


def _among_its_copies(predictor: Predictor, codes: Array, row: int) -> Array:
    """NaN if the model fails on them, though it still scores the rows of the data."""
    copies = np.repeat(codes[[row]], len(codes), axis=0)
    try:
        return ModelScorer(predictor).outputs(copies)[row]
    except InputError:
        predictor.outputs(predictor.schema.decode(codes))
        return np.array(np.nan)


def _differ(outputs: Array, others: Array, tolerance: float) -> Array:
    return ~(np.abs(outputs - others) <= tolerance * np.abs(outputs).max()).all(axis=1)
