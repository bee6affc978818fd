"""What `evaluate` returns."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array, memory_blocks
from elsewise.core.text import counted, number
from elsewise.evaluation.metrics.catalogue import METRICS

VALID, INVALID, MISSING = "valid", "invalid", "missing"
_RESAMPLES = 1_000
_LEVEL = 0.05
_SUMMARY = ["mean", "low", "high", "baseline", "baseline_low", "baseline_high", "better", "count", "meaning"]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Scores of counterfactuals, beside those of real rows that meet the target.

    Attributes
    ----------
    scores : DataFrame
        A line for each counterfactual, in the order given, and a column for each metric that applies.
    baseline : DataFrame
        The plausibility and faithfulness scores of real rows that meet the target, under their positions in the data.
    tests : DataFrame
        The Kolmogorov-Smirnov tests, with the columns `target`, `against`, `test`, `feature`, `size`, `reference_size`,
        `statistic`, `pvalue` and `pvalue_holm`.
    answers : DataFrame
        Line for line with `scores`: the `row`, the `rank`, the `status` ("valid", "invalid" or "missing"), and the
        constraints that are `broken`, as text.
    counts : dict
        How many are valid, invalid and missing. A result's unanswered rows are missing, and have no line.
    skipped : dict
        For each metric that does not apply, the reason.
    notes : dict
        How scores were made, by topic, such as the "sampler" and its "energy".

    Examples
    --------
    >>> import elsewise as ew
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> evaluation = ew.evaluate(GaussianNB().fit(X, y), X, X.iloc[[0, 1]], X.iloc[[60, 2]], target=1)
    >>> evaluation.scores["validity"].tolist()
    [1.0, 0.0]
    """

    scores: pd.DataFrame
    baseline: pd.DataFrame
    tests: pd.DataFrame
    answers: pd.DataFrame
    counts: dict[str, int]
    skipped: dict[str, str]
    notes: dict[str, str]
    _better: dict[str, str]
    _seed: int

    def summary(self) -> pd.DataFrame:
        """Give each metric's mean with its 95 % bootstrap interval, and the same for real rows.

        Invalid answers are in every mean. Missing ones count against validity, and are in no other.

        Returns
        -------
        DataFrame
            A line for each metric: `mean`, `low` and `high`; `baseline`, `baseline_low` and `baseline_high` for the
            real rows; which way is `better`; the `count` of scores; and the metric's `meaning`.

        Examples
        --------
        >>> import elsewise as ew
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> evaluation = ew.evaluate(GaussianNB().fit(X, y), X, X.iloc[[0, 1]], X.iloc[[60, 2]], target=1)
        >>> float(evaluation.summary().loc["validity", "mean"])
        0.5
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
