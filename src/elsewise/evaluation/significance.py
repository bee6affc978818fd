"""Kolmogorov-Smirnov tests of a set of counterfactuals against real rows, and against the model's samples."""

import warnings

import numpy as np
from scipy.stats import ks_2samp, kstwo

from elsewise.core.arrays import Array
from elsewise.core.targets import Change
from elsewise.metrics.faithfulness import samples
from elsewise.metrics.target_group import TargetGroup
from elsewise.stats import ks_multivariate

COLUMNS = ["target", "against", "test", "feature", "size", "reference_size", "statistic", "pvalue", "pvalue_holm"]
MULTIVARIATE_ROWS = 500  # of each sample
Line = tuple[object, ...]


def tests(group: TargetGroup, sampled: bool) -> list[Line]:
    """Lines of `COLUMNS`. Only each row's first answer takes part, because a row's answers are not independent."""
    inputs = group.inputs
    first = np.sort(np.unique(inputs.owner[group.lines], return_index=True)[1])
    if isinstance(group.goal.target, Change) and group.targets > 1:
        inputs.notes["tests"] = "None: a Change gives each row its own range. Give one Range as the target."
        return []
    if len(first) < 2 or len(group.members) < 2 or not inputs.space.measured.any():
        inputs.notes["tests"] = f"None for {group.wording}: too few answered rows, or real rows, have that target."
        return []
    reference_sets = {"real rows": group.real_rows} | ({"model samples": samples(group)} if sampled else {})
    codes = inputs.codes[group.lines[first]]
    return [
        (group.wording, against, *line)
        for against, reference_set in reference_sets.items()
        for line in (
            *_multivariate(group, codes, reference_set.codes),
            *_per_feature(group, codes, reference_set.codes),
        )
    ]


def holm(pvalues: Array) -> Array:
    """Holm's adjustment: the chance of any false rejection among them all stays at the level."""
    order = np.argsort(pvalues, kind="stable")
    stepped = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)]


def _multivariate(group: TargetGroup, codes: Array, others: Array) -> list[Line]:
    inputs = group.inputs
    if not inputs.settings.permutations:
        return []
    a = inputs.space.standard(codes[np.sort(inputs.rng(2).permutation(len(codes))[:MULTIVARIATE_ROWS])])
    b = inputs.space.standard(others[:MULTIVARIATE_ROWS])
    found = ks_multivariate(a, b, permutations=inputs.settings.permutations, random_state=inputs.problem.reference.seed)
    return [("multivariate", "(all)", len(a), len(b), found.statistic, found.pvalue, found.pvalue)]


def _per_feature(group: TargetGroup, codes: Array, others: Array) -> list[Line]:
    """Numbers only, as categories have no order. The one-sample test takes the others' distribution as exact."""
    constraints = group.inputs.problem.constraints
    codes, others = map(constraints.schema.amounts, (codes, others))
    heads, pvalues = [], []
    for position in np.flatnonzero(constraints.numeric):
        a, b = (values[~np.isnan(values)] for values in (codes[:, position], others[:, position]))
        if len(a) and len(b):
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of going asymptotic
                found = ks_2samp(a, b)
            heads.append((constraints.schema.names[position], len(a), len(b), float(found.statistic)))
            pvalues.append((found.pvalue, kstwo.sf(found.statistic, len(a))))
    return [
        (test, *head, pvalue, adjusted)
        for test, family in zip(("two-sample", "one-sample"), np.reshape(pvalues, (-1, 2)).T, strict=True)
        for head, pvalue, adjusted in zip(heads, family, holm(family), strict=True)
    ]
