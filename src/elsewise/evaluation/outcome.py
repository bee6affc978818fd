"""What `evaluate` returns."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.text import counted, number
from elsewise.metrics.catalogue import METRICS

VALID, INVALID, MISSING = "valid", "invalid", "missing"
_RESAMPLES = 1_000
_LEVEL = 0.05
_SUMMARY = ["mean", "low", "high", "baseline", "baseline_low", "baseline_high", "better", "count", "meaning"]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Scores of counterfactuals, beside those of real rows that meet the target."""

    scores: pd.DataFrame  # a line per counterfactual, in the order given; a column per metric that applies
    baseline: pd.DataFrame  # a line per real row, under its position in the data; plausibility and faithfulness
    tests: pd.DataFrame  # target, against, test, feature, size, reference_size, statistic, pvalue, pvalue_holm
    answers: pd.DataFrame  # line for line with `scores`: row, rank, status, broken (the constraints, as text)
    counts: dict[str, int]  # valid, invalid, missing
    skipped: dict[str, str]  # by metric: why it does not apply
    notes: dict[str, str]  # by topic: how scores were made, such as the "sampler" and its "energy"
    _better: dict[str, str]
    _seed: int

    def summary(self) -> pd.DataFrame:
        """A line per metric: its mean and 95 % bootstrap interval, the same for real rows, and which way is better.

        Invalid answers are in every mean. Missing ones count against validity, and are in no other.
        """
        lines = {}
        for name, column in self.scores.items():
            values, row = column.to_numpy(), self.answers["row"].to_numpy()
            if name == "validity":  # a result's unanswered rows have no line of their own
                unlisted = sum(self.counts.values()) - len(values)
                values, row = np.append(values, np.zeros(unlisted)), np.append(row, -1 - np.arange(unlisted))
            real = self.baseline[name].to_numpy() if name in self.baseline else np.zeros(0)
            means = *self._mean(values, row), *self._mean(real, np.arange(len(real)))
            lines[name] = (*means, self._better[name], int((~np.isnan(values)).sum()), METRICS[name].meaning)
        return pd.DataFrame.from_dict(lines, orient="index", columns=_SUMMARY).rename_axis("metric")

    def __repr__(self) -> str:
        table = self._shown()
        lines = [self._headline(), *([table.to_string()] if len(table) else []), *self._remarks()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        remarks = "".join(f"<li>{escape(remark)}</li>" for remark in self._remarks())
        return f"<div><p>{escape(self._headline())}</p>{self._shown().to_html(border=0)}<ul>{remarks}</ul></div>"

    def _mean(self, values: Array, row: Array) -> tuple[float, float, float]:
        """Whole rows are resampled, since the answers to one row are not independent. One row gives no interval."""
        known = ~np.isnan(values)
        which = np.unique(row[known], return_inverse=True)[1]
        sums, sizes = np.bincount(which, values[known]), np.bincount(which)
        if len(sums) < 2:
            return float(sums[0] / sizes[0]) if len(sums) else np.nan, np.nan, np.nan
        rng, means = np.random.default_rng(self._seed), np.zeros(_RESAMPLES)
        for block in memory_blocks(_RESAMPLES, len(sums)):
            drawn = rng.integers(len(sums), size=(block.stop - block.start, len(sums)))
            means[block] = sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
        low, high = np.quantile(means, [_LEVEL / 2, 1 - _LEVEL / 2])
        return float(sums.sum() / sizes.sum()), float(low), float(high)

    def _headline(self) -> str:
        return "Evaluation: " + ", ".join(f"{count:,} {state}" for state, count in self.counts.items())

    def _shown(self) -> pd.DataFrame:
        summary = self.summary()
        columns = {
            "mean (95 % interval)": [_interval(*line) for line in summary[_SUMMARY[:3]].to_numpy()],
            "real rows": [_interval(*line) for line in summary[_SUMMARY[3:6]].to_numpy()],
            "better": list(summary["better"]),
        }
        return pd.DataFrame(columns, index=list(summary.index))

    def _remarks(self) -> list[str]:
        remarks = []
        for (target, against), lines in self.tests.groupby(["target", "against"], sort=False):
            together, alone = (lines[lines["test"] == test] for test in ("multivariate", "two-sample"))
            parts = [f"p = {number(pvalue, 2)} for all features together" for pvalue in together["pvalue"]]
            if len(alone):
                differ = int((alone["pvalue_holm"] <= _LEVEL).sum())
                parts.append(f"a difference in {differ:,} of {counted(len(alone), 'numeric feature')}")
            remarks.append(f"Kolmogorov-Smirnov against {against} of {target}: {'; '.join(parts)}.")
        remarks += [f"{name} does not apply. {reason}" for name, reason in self.skipped.items()]
        return remarks + [f"{topic}: {note}" for topic, note in self.notes.items()]


def _interval(mean: float, low: float, high: float) -> str:
    if np.isnan(mean):
        return ""
    return number(mean, 3) if np.isnan(low) else f"{number(mean, 3)} ({number(low, 3)} to {number(high, 3)})"
