"""Comprehensiveness and sufficiency (DeYoung et al. 2020), with the changed features as the rationale."""

import numpy as np

from elsewise.core.arrays import Array
from elsewise.metrics.audit import Audit, DoesNotApply
from elsewise.metrics.cohort import Cohort
from elsewise.objectives.distance import step_sizes

CURVE_PERCENTS = (1, 5, 10, 20, 50)


def erased(cohort: Cohort, *, keep: bool, curve: bool = False) -> Array:
    """The fall in the target's probability when the changed features, or with `keep` all others, become typical.

    With `curve`, the mean of that over rationales made of only the largest changes.
    """
    audit, problem = cohort.audit, cohort.audit.problem
    if not cohort.goal.predictor.gives_probabilities:
        raise DoesNotApply("It is a fall in the target's probability, and the model gives no probabilities.")
    changed = audit.changed[cohort.like]
    rationales = [changed]
    if curve:
        sizes = step_sizes(problem.constraints, audit.origin[cohort.like], audit.codes[cohort.like])
        place = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
        rationales = [changed & (place < np.ceil(percent * changed.shape[1] / 100)) for percent in CURVE_PERCENTS]
    typical = problem.reference.fitted(("typical row", audit.space.key), lambda: _typical_row(audit))

    def chance(codes: Array) -> Array:
        return problem.outputs(codes)[:, cohort.goal.position[0]]

    removed = [((rationale != keep) & audit.space.measured)[:, problem.constraints.feature] for rationale in rationales]
    return chance(cohort.codes) - np.mean([chance(np.where(gone, typical, cohort.codes)) for gone in removed], axis=0)


def _typical_row(audit: Audit) -> Array:
    """The mean of each number, as its dtype can hold it, and the commonest level of each category."""
    reference, constraints = audit.problem.reference, audit.problem.constraints
    codes = reference.codes[reference.shuffled]
    typical = reference.schema.representable(reference.schema.mean[None])[0]
    features = np.flatnonzero(audit.space.measured)[audit.space.categorical]
    for feature, levels in zip(features, audit.space.standard(codes).T[audit.space.categorical], strict=True):
        _, first, counts = np.unique(levels, return_index=True, return_counts=True)
        columns = constraints.feature == feature
        typical[columns] = codes[first[counts.argmax()], columns]
    return typical
