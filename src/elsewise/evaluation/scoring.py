"""Runs the metrics and the tests, and lays their results out as tables."""

import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp, kstwo

from elsewise.core.arrays import Array
from elsewise.core.targets import Change
from elsewise.core.text import counted
from elsewise.evaluation.metrics.catalogue import METRICS, direction
from elsewise.evaluation.metrics.faithfulness import samples
from elsewise.evaluation.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.evaluation.metrics.reference_set import TargetGroup, target_groups
from elsewise.evaluation.outcome import INVALID, MISSING, VALID, Evaluation
from elsewise.stats import ks_multivariate

COLUMNS = ["target", "against", "test", "feature", "size", "reference_size", "statistic", "pvalue", "pvalue_holm"]
MULTIVARIATE_ROWS = 500  # of each sample
Line = tuple[object, ...]


def score(
    inputs: MetricInputs, names: dict[str, bool], lines: pd.DataFrame, present: Array, unanswered: int = 0
) -> Evaluation:
    """`present` marks those of `lines` that `inputs` holds. `unanswered` rows have no line at all."""
    status, broken = np.where(present, INVALID, MISSING).astype(object), np.full(len(lines), "", object)
    inputs, present = _with_a_scored_row(inputs, present)
    scorer = _Scorer(inputs, list(names))
    if len(inputs.codes):
        scorer.run()
        for name in (name for name in scorer.skipped if names[name]):
            warnings.warn(f"{name} does not apply. {scorer.skipped[name]}", stacklevel=3)
    else:
        scorer.skipped = {name: "There are no counterfactuals to score." for name in names if name != "validity"}
    kept = [name for name in names if name not in scorer.skipped]
    scores = pd.DataFrame({name: scorer.scores[name] for name in kept}, index=np.flatnonzero(present), dtype=float)
    baseline = {name: np.concatenate(scorer.baseline[name]) for name in kept if METRICS[name].has_baseline}
    status[present] = np.where(inputs.valid, VALID, INVALID)
    if inputs.broken:
        broken[present] = [
            "; ".join(compress(inputs.broken, line)) for line in zip(*inputs.broken.values(), strict=True)
        ]
    counts = {state: int((status == state).sum()) for state in (VALID, INVALID, MISSING)}
    counts[MISSING] += unanswered
    if already := int(inputs.problem.goal.met[np.unique(inputs.owner)].sum()):
        inputs.notes["rows"] = f"{counted(already, 'row')} met the target before any change."
    if (budget := inputs.problem.budget).failures:
        inputs.notes["model"] = (
            f"It could not score {counted(budget.failures, 'point')}. Such a point is not valid, and a score that "
            f"needs its probability is blank. {budget.failure}"
        )
    return Evaluation(
        scores=scores.reindex(lines.index).fillna({"validity": 0.0}),
        baseline=pd.DataFrame(baseline, index=pd.Index(scorer.real_rows if baseline else [], int, name="data_row")),
        tests=pd.DataFrame(scorer.tests, columns=COLUMNS),
        answers=lines.assign(status=status, broken=broken),
        counts=counts,
        skipped={name: scorer.skipped[name] for name in names if name in scorer.skipped},
        notes=inputs.notes,
        _better={name: direction(name, inputs.settings) for name in kept},
        _seed=inputs.problem.reference.seed,
    )


def _with_a_scored_row(inputs: MetricInputs, present: Array) -> tuple[MetricInputs, Array]:
    """Leaves out the answers whose target depends on a prediction for their row that the model cannot give."""
    goal = inputs.problem.goal
    lost = goal.failed[inputs.owner] & (goal.target is None or isinstance(goal.target, Change))
    if lost.any():
        inputs.notes["unscored rows"] = (
            f"The target depends on the model's prediction for the row, and it has none for "
            f"{counted(int(lost.sum()), 'counterfactual')}. Each counts as invalid, and has no other score."
        )
    kept = present.copy()
    kept[present] = ~lost
    return replace(inputs, owner=inputs.owner[~lost], codes=inputs.codes[~lost]), kept


class _Scorer:
    def __init__(self, inputs: MetricInputs, names: list[str]) -> None:
        self.inputs, self.names = inputs, names
        self.scores = {name: np.zeros(len(inputs.codes)) for name in names}
        self.baseline: dict[str, list[Array]] = defaultdict(list)
        self.real_rows: list[int] = []
        self.skipped: dict[str, str] = {}
        self.tests: list[tuple[object, ...]] = []

    def run(self) -> None:
        compared = [name for name in self.names if METRICS[name].has_baseline]
        for group in target_groups(self.inputs):
            for name in compared:
                if (values := self._measure(name, group)) is not None:
                    self.scores[name][group.lines], real = np.split(values, [len(group.lines)])
                    self.baseline[name].append(real)
            if self.baseline:
                self.real_rows += group.members[: group.baseline_size].tolist()
            self.tests += tests(group, any(METRICS[name].sampled for name in compared if name not in self.skipped))
        for name in self.names:
            if name not in compared and (values := self._measure(name, self.inputs)) is not None:
                self.scores[name] = values

    def _measure(self, name: str, subject: object) -> Array | None:
        try:
            return None if name in self.skipped else METRICS[name].score(subject)
        except DoesNotApply as reason:
            self.skipped[name] = str(reason)
            return None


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
