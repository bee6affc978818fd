"""Any model's outputs on one scale, that of logits. A regressor's prediction stands for itself."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from elsewise.core.arrays import Array
from elsewise.core.schema import Schema
from elsewise.models.budget import EvaluationBudget
from elsewise.models.goal import OutputProfile
from elsewise.reference import Reference
from elsewise.search.gradient.autodiff import Tensor, tensor

_LABEL_DOUBT = 1e-3  # the probability that a bare label leaves to each other class


def as_logits(reference: Reference, raw: Tensor) -> Tensor:
    """Log probabilities are centred, so that two classes get (−f/2, f/2)."""
    output, floor = reference.predictor.output, reference.profile.floor
    if output not in ("proba", "label"):
        return raw
    least = _LABEL_DOUBT if output == "label" else floor if floor > OutputProfile.floor else 1e-300
    logs = raw.clamp(min=least).log()
    return logs - logs.mean(-1, keepdim=True)


def ask_logits(reference: Reference, schema: Schema, budget: EvaluationBudget, codes: Array) -> tuple[Array, Array]:
    """The model's logits, and its outputs as a `Goal` reads them."""
    predictor = reference.predictor
    if predictor.output == "logits":  # asked as scores, since a softmax would lose their common level
        logits = budget.outputs(replace(predictor, output="score"), schema, codes)
        return logits, softmax(logits, axis=1)
    outputs = budget.outputs(predictor, schema, codes)
    return as_logits(reference, tensor(np.asarray(outputs, float))).numpy(), outputs
