"""Comprehensiveness and sufficiency (DeYoung et al. 2020), with the changed features as the rationale."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.metrics.target_group import TargetGroup
from elsewise.objectives.distance import step_sizes

CURVE_PERCENTS = (1, 5, 10, 20, 50)


def erased(group: TargetGroup, *, keep: bool, curve: bool = False) -> Array:
    """The fall in the target's probability when the changed features, or with `keep` all others, become typical.

    With `curve`, the mean of that over rationales made of only the largest changes.
    """
    inputs, problem = group.inputs, group.inputs.problem
    if not group.goal.predictor.gives_probabilities:
        raise DoesNotApply("It is a fall in the target's probability, and the model gives no probabilities.")
    changed = inputs.changed[group.paired]
    rationales = [changed]
    if curve:
        sizes = step_sizes(problem.constraints, inputs.origin[group.paired], inputs.codes[group.paired])
        place = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
        rationales = [changed & (place < np.ceil(percent * changed.shape[1] / 100)) for percent in CURVE_PERCENTS]
    typical = problem.reference.fitted(("typical row", inputs.space.key), lambda: _typical_row(inputs))

    def chance(codes: Array) -> Array:
        return inputs.outputs(codes)[:, group.goal.wanted[0]].sum(axis=1)

    removed = [
        ((rationale != keep) & inputs.space.measured)[:, problem.constraints.feature] for rationale in rationales
    ]
    return chance(group.codes) - np.mean([chance(np.where(gone, typical, group.codes)) for gone in removed], axis=0)


def _typical_row(inputs: MetricInputs) -> Array:
    """The mean of each number, as its dtype can hold it, and the commonest level of each category."""
    reference, constraints = inputs.problem.reference, inputs.problem.constraints
    codes = reference.codes[reference.shuffled]
    typical = reference.schema.representable(reference.schema.mean[None])[0]
    features = np.flatnonzero(inputs.space.measured)[inputs.space.categorical]
    for feature, levels in zip(features, inputs.space.standard(codes).T[inputs.space.categorical], strict=True):
        _, first, counts = np.unique(levels, return_index=True, return_counts=True)
        columns = constraints.feature == feature
        typical[columns] = codes[first[counts.argmax()], columns]
    return typical
