"""Whether a counterfactual still works once the model has been retrained."""

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError
from elsewise.core.text import counted
from elsewise.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.refits import METRIC_REFITS, RefitGoals, check_refit, fit_refits

_STREAM = 1  # of seeds, so that these are never the refits that `Durable` used


def survival(inputs: MetricInputs) -> Array:
    """The share of refits that accept each answer; 0 for an answer that is not valid now."""
    reference, refit = inputs.problem.reference, inputs.settings.refit
    check_refit(refit)
    if refit is not None:
        refits = fit_refits(reference, refit, METRIC_REFITS, _STREAM)
    else:
        try:
            refits = reference.fitted("metric's refits", lambda: fit_refits(reference, None, METRIC_REFITS, _STREAM))
        except InputError as error:
            raise DoesNotApply(str(error)) from error
    source = "given model" if isinstance(refit, list | tuple) else "retrained model"
    inputs.notes["survival"] = f"Judged by {counted(len(refits), source)}."
    accepted = RefitGoals(inputs.problem, refits).predictions(inputs.owner, inputs.codes).valid
    return accepted.mean(axis=0) * inputs.valid
