"""Refuses a model whose answers could not be verified."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError, listing
from elsewise.models.budget import EvaluationBudget
from elsewise.models.calls import SeveralOutputs
from elsewise.models.guessing import are_probabilities
from elsewise.models.predictor import OTHER_LABEL, Predictor

_ROUNDING = 1e-5  # of the largest output
_ROWS_TRIED_ALONE = 3
_MOVED_BY_CHANCE = 0.25  # the share of rows whose rounding or ties may depend on their place in a batch


def check_answers(predictor: Predictor, codes: Array, outputs: Array) -> None:
    """`outputs` are what the model gave for `codes`, all of which it can score."""
    budget, schema = EvaluationBudget(), predictor.schema
    if _differ(outputs, budget.outputs(predictor, schema, codes), _ROUNDING).any():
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
    decisions = budget.decisions(predictor, schema, codes, outputs)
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
    budget, schema = EvaluationBudget(), predictor.schema
    for row in np.union1d(spread, with_blanks):
        alone = outputs.copy()
        alone[row] = _among_its_copies(predictor, codes, row)
        if _differ(outputs, alone, _ROUNDING).any():
            return True
    backwards = budget.outputs(predictor, schema, codes[::-1])[::-1]
    return bool(_differ(outputs, backwards, 100 * _ROUNDING).mean() > _MOVED_BY_CHANCE)


def _among_its_copies(predictor: Predictor, codes: Array, row: int) -> Array:
    """NaN if the model fails on them, though it still scores the rows of the data."""
    copies = np.repeat(codes[[row]], len(codes), axis=0)
    try:
        return EvaluationBudget().outputs(predictor, predictor.schema, copies)[row]
    except InputError:
        predictor.outputs(predictor.schema.decode(codes))
        return np.array(np.nan)


def _differ(outputs: Array, others: Array, tolerance: float) -> Array:
    return ~(np.abs(outputs - others) <= tolerance * np.abs(outputs).max()).all(axis=1)
