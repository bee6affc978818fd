"""The share answered and the effort needed, group by group."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.core.frames import to_pandas
from elsewise.core.text import number_pair
from elsewise.results.sentences import BLANK, feature_name
from elsewise.results.tables import ALREADY_MET, FOUND, ResultTables

_MOST_NUMBERS = 12  # a number with more distinct values is cut at its quartiles
_MOST_GROUPS = 60  # past this, the smallest are pooled


class Estimate(NamedTuple):
    """With its 95 % interval. NaN where there are too few rows to say."""

    value: float
    low: float = np.nan
    high: float = np.nan


class Group(NamedTuple):
    name: str
    rows: int
    needing: int  # rows that miss the target
    found: int
    answered: Estimate
    effort: Estimate  # the mean distance of each answered row's best option
    changed: float


class Grouping(NamedTuple):
    name: str
    groups: list[Group]

    @property
    def greatest_effort(self) -> float:
        return float(np.nanmax([0.0, *(value for group in self.groups for value in group.effort)])) or 1.0


def grouping(tables: ResultTables, group: Any) -> Grouping:
    """`group` is a column of the data, or one value per asked row."""
    name, values = _values(tables, group)
    status, best = tables.status["status"].to_numpy(), tables.summary[tables.summary["rank"] == 1]
    groups = []
    for label, members in _members(values):
        needing, found = int((status[members] != ALREADY_MET).sum()), int((status[members] == FOUND).sum())
        answers = best[members[best["row"].to_numpy()]]
        estimates = _share(found, needing), _mean(answers["distance"].to_numpy())
        groups.append(Group(label, int(members.sum()), needing, found, *estimates, answers["changed"].mean()))
    return Grouping(name, groups)


def _values(tables: ResultTables, group: Any) -> tuple[str, pd.Series]:
    rows, asked = to_pandas(tables.rows, "rows"), tables.status.index
    if not pd.api.types.is_list_like(group) or (isinstance(group, Hashable) and group in list(rows.columns)):
        if group not in rows.columns:
            raise InputError(
                f"There is no column {group!r} to group by.",
                f"{suggestion(group, rows.columns)} "
                "To group by something that the model does not see, give one value per row.",
            )
        return feature_name(group), rows[group]
    if np.ndim(group) != 1 or len(group) != len(asked):
        raise InputError(
            f"`group` has shape {np.shape(group)}, and {len(asked):,} rows were asked about.",
            "Give a column's name, or one value per row.",
        )
    name, values = getattr(group, "name", None), pd.Series(group if isinstance(group, pd.Series) else list(group))
    labelled = not isinstance(values.index, pd.RangeIndex) and values.index.is_unique and asked.is_unique
    if labelled and set(values.index) == set(asked):  # the same rows, perhaps sorted otherwise
        values = values.reindex(asked)
    return "group" if name in (None, "") else str(name), values


def _members(values: pd.Series) -> list[tuple[str, Array]]:
    """Each group's name, and which rows are in it."""
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_NUMBERS:
        codes, names = _bands(values.to_numpy(float, na_value=np.nan))
    else:
        codes, levels = pd.factorize(values.mask(values.astype(str) == ""), sort=True)
        names = [str(level).removesuffix(".0") if isinstance(level, float) else str(level) for level in levels]
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_GROUPS])
    members = [(names[code], codes == code) for code in kept]
    members += [(f"({len(names) - len(kept):,} smaller, pooled)", (codes >= 0) & ~np.isin(codes, kept))]
    return [(name, rows) for name, rows in [*members, (BLANK, codes < 0)] if rows.any()]


def _bands(numbers: Array) -> tuple[Array, list[str]]:
    """Quarters, each named by the least and greatest value in it."""
    edges = np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower")
    codes, bands = pd.factorize(np.where(np.isnan(numbers), np.nan, np.searchsorted(edges, numbers)), sort=True)
    spans = (number_pair(numbers[codes == code].min(), numbers[codes == code].max()) for code in range(len(bands)))
    return codes, [low if low == high else f"{low} to {high}" for low, high in spans]


def _share(hits: int, trials: int) -> Estimate:
    if not trials:
        return Estimate(np.nan)
    return Estimate(hits / trials, *stats.binomtest(hits, trials).proportion_ci(method="wilson"))


def _mean(values: Array) -> Estimate:
    if len(values) < 2:
        return Estimate(values[0] if len(values) else np.nan)
    mean, margin = values.mean(), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return Estimate(mean, max(mean - margin, 0.0), mean + margin)
