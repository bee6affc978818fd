"""Kolmogorov-Smirnov tests of a set of counterfactuals against real rows, and against the model's samples."""

import warnings

import numpy as np
from scipy.stats import ks_2samp, kstwo

from elsewise.core.arrays import Array
from elsewise.core.targets import Change
from elsewise.metrics.cohort import Cohort
from elsewise.metrics.faithfulness import samples
from elsewise.stats import ks_multivariate

COLUMNS = ["target", "against", "test", "feature", "size", "reference_size", "statistic", "pvalue", "pvalue_holm"]
MULTIVARIATE_ROWS = 500  # of each sample
Line = tuple[object, ...]


def tests(cohort: Cohort, sampled: bool) -> list[Line]:
    """Lines of `COLUMNS`. Only each row's first answer takes part, because a row's answers are not independent."""
    audit = cohort.audit
    first = np.sort(np.unique(audit.owner[cohort.lines], return_index=True)[1])
    if isinstance(cohort.goal.target, Change) and cohort.targets > 1:
        audit.notes["tests"] = "None: a Change gives each row its own range. Give one Range as the target."
        return []
    if len(first) < 2 or len(cohort.members) < 2 or not audit.space.measured.any():
        audit.notes["tests"] = f"None for {cohort.wording}: too few answered rows, or real rows, have that target."
        return []
    crowds = {"real rows": cohort.peers} | ({"model samples": samples(cohort)} if sampled else {})
    codes = audit.codes[cohort.lines[first]]
    return [
        (cohort.wording, against, *line)
        for against, crowd in crowds.items()
        for line in (*_multivariate(cohort, codes, crowd.codes), *_per_feature(cohort, codes, crowd.codes))
    ]


def holm(pvalues: Array) -> Array:
    """Holm's adjustment: the chance of any false rejection among them all stays at the level."""
    order = np.argsort(pvalues, kind="stable")
    stepped = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)]


def _multivariate(cohort: Cohort, codes: Array, others: Array) -> list[Line]:
    audit = cohort.audit
    if not audit.settings.permutations:
        return []
    a = audit.space.standard(codes[np.sort(audit.rng(2).permutation(len(codes))[:MULTIVARIATE_ROWS])])
    b = audit.space.standard(others[:MULTIVARIATE_ROWS])
    found = ks_multivariate(a, b, permutations=audit.settings.permutations, random_state=audit.problem.reference.seed)
    return [("multivariate", "(all)", len(a), len(b), found.statistic, found.pvalue, found.pvalue)]


def _per_feature(cohort: Cohort, codes: Array, others: Array) -> list[Line]:
    """Numbers only, as categories have no order. The one-sample test takes the others' distribution as exact."""
    constraints = cohort.audit.problem.constraints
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
