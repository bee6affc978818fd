"""Runs the metrics and the tests, and lays their results out as tables."""

import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.targets import Change
from elsewise.core.text import counted
from elsewise.evaluation.outcome import INVALID, MISSING, VALID, Evaluation
from elsewise.evaluation.significance import COLUMNS, tests
from elsewise.metrics.catalogue import METRICS, direction
from elsewise.metrics.inputs import DoesNotApply, MetricInputs
from elsewise.metrics.target_group import target_groups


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
