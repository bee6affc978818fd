"""Whether one group of rows has it harder than the rest: fewer answers, or answers that take more effort."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from elsewise.core import causes
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, suggestion
from elsewise.core.text import number_pair, percent, some
from elsewise.data.frames import to_pandas
from elsewise.presentation.phrasing import BLANK, Phrasing
from elsewise.presentation.rendering import score
from elsewise.results.schema import ALREADY_MET, FOUND
from elsewise.results.tables import ResultTables

LEVEL = 0.05  # a corrected p-value under this is a gap
FEWEST_ROWS = 10  # in a group, and in the rest, for an interval or a test
UNNAMED = "group"  # stands for values that come with no name
_MOST_NUMBERS = 12  # a number with more distinct values is cut at its quartiles
_MOST_GROUPS = 60  # past this, the smallest are pooled
_SHUFFLES = 9_999  # enough for a p-value that survives the correction for `_MOST_GROUPS`
_ENOUGH_EXCEEDING = 100  # shuffling stops here, with the p-value known to about a tenth of itself
_SHUFFLES_AT_ONCE = 200
_LARGE_GROUP = 1_000  # with this many rows on both sides, Welch's t is taken to be normal
_MOST_GAPS = 4  # told in sentences; the table marks them all


class Estimate(NamedTuple):
    """With its 95 % interval. NaN where there are too few rows to say."""

    value: float
    low: float = np.nan
    high: float = np.nan


class GroupMeasure(NamedTuple):
    """A mean in one group, beside that of all other rows."""

    estimate: Estimate
    rows: int  # of the group, that the mean is of
    rest: float
    p: float  # NaN where there are too few rows to say

    @property
    def is_gap(self) -> bool:
        return self.p < LEVEL


class ComparedGroup(NamedTuple):
    key: Hashable  # as in the data
    name: str  # in the glossary's words
    rows: int
    answered: GroupMeasure  # over the rows that miss the target
    effort: GroupMeasure  # the distance of each answered row's first option
    changed: float


class Grouping(NamedTuple):
    key: Hashable
    name: str
    groups: list[ComparedGroup]

    def table(self) -> pd.DataFrame:
        columns = ["rows", *(f"{name}{end}" for name in ("answered", "effort") for end in ("", "_low", "_high"))]
        lines = [(g.rows, *g.answered.estimate, *g.effort.estimate, g.answered.p, g.effort.p) for g in self.groups]
        index = pd.Index([group.key for group in self.groups], name=self.key, tupleize_cols=False)
        return pd.DataFrame(lines, index, [*columns, "answered_p", "effort_p"], float).astype({"rows": int})


def grouping(tables: ResultTables, group: Any) -> Grouping:
    """`group` is a column of the data, or one value per asked row."""
    phrasing, (key, values) = Phrasing(tables.run, english=True), _values(tables, group)
    status, best = tables.status["status"].to_numpy(), tables.summary[tables.summary["rank"] == 1]
    # A row that a stopped run never reached, or that the model cannot score, says nothing about its group.
    searched = (status != ALREADY_MET) & ~np.isin(tables.status.get("cause", ""), [causes.STOPPED, causes.MODEL])
    found, owner, efforts = status[searched] == FOUND, best["row"].to_numpy(), best["distance"].to_numpy(float)
    members, rng = _members(phrasing, key, values), np.random.default_rng(0)
    shares = [_share(found, rows[searched]) for _, _, rows in members]
    means = [_mean(efforts, rows[owner], rng) for _, _, rows in members]
    # Bonferroni's correction, over both measures of each group that is tested. Two halves share their tests.
    tested = sum(not np.isnan(share.p) for share in shares)
    tests = 2 * (1 if sum(share.rows > 0 for share in shares) == 2 else tested)
    groups = [
        ComparedGroup(label, name, int(rows.sum()), _corrected(share, tests), _corrected(mean, tests), changed)
        for (label, name, rows), share, mean in zip(members, shares, means, strict=True)
        for changed in [best["changed"][rows[owner]].mean()]
    ]
    return Grouping(key, phrasing.name(key), groups)


def _values(tables: ResultTables, group: Any) -> tuple[Hashable, pd.Series]:
    rows, asked = to_pandas(tables.rows, "rows"), tables.status.index
    if not pd.api.types.is_list_like(group) or (isinstance(group, Hashable) and group in list(rows.columns)):
        if group not in rows.columns:
            raise InputError(
                f"There is no column {group!r} to group by.",
                f"{suggestion(group, rows.columns)} "
                "To group by something that the model does not see, give one value per row.",
                column=group,
            )
        return group, rows[group]
    if np.ndim(group) != 1 or len(group) != len(asked):
        raise InputError(
            f"`group` has shape {np.shape(group)}, and {len(asked):,} rows were asked about.",
            "Give a column's name, or one value per row.",
        )
    name, values = getattr(group, "name", None), pd.Series(group if isinstance(group, pd.Series) else list(group))
    labelled = not isinstance(values.index, pd.RangeIndex) and values.index.is_unique and asked.is_unique
    if labelled and set(values.index) == set(asked):  # the same rows, perhaps sorted otherwise
        values = values.reindex(asked)
    return UNNAMED if name in (None, "") else name, values


def _members(phrasing: Phrasing, column: Hashable, values: pd.Series) -> list[tuple[Hashable, str, Array]]:
    """Each group's key and name, and which rows are in it."""
    values, bands = values.mask(values.astype(str) == ""), []
    blank, is_amount = (
        values.isna().to_numpy(),
        values.dtype.kind in "iuf" and column not in phrasing.run["categorical"],
    )
    if is_amount:
        numbers = values.to_numpy(float, na_value=np.nan)
        amounts = ~blank & ~np.isin(numbers, phrasing.special_codes(column))
        if len(np.unique(numbers[amounts])) > _MOST_NUMBERS:
            bands, values = _bands(phrasing, column, numbers, amounts), values.mask(amounts)
    codes, levels = pd.factorize(values, sort=True)
    kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_GROUPS])
    members = [*bands, *((levels[code], phrasing.cell(column, levels[code]), codes == code) for code in kept)]
    pooled = f"({len(levels) - len(kept):,} smaller, pooled)"
    members += [(pooled, pooled, (codes >= 0) & ~np.isin(codes, kept)), (BLANK, phrasing.level(column, None), blank)]
    return [member for member in members if member[2].any()]


def _bands(phrasing: Phrasing, column: Hashable, numbers: Array, amounts: Array) -> list[tuple[Hashable, str, Array]]:
    """Quarters, each named by the least and greatest value in it."""
    quarter = np.searchsorted(np.quantile(numbers[amounts], [0.25, 0.5, 0.75], method="lower"), numbers)
    bands: list[tuple[Hashable, str, Array]] = []
    for rows in (amounts & (quarter == place) for place in np.unique(quarter[amounts])):
        ends = float(numbers[rows].min()), float(numbers[rows].max())
        key, name = (
            " to ".join(dict.fromkeys(texts)) for texts in (number_pair(*ends), map(phrasing.unit(column).write, ends))
        )
        bands.append((key, name, rows))
    return bands


def _share(found: Array, inside: Array) -> GroupMeasure:
    """With Wilson's interval, and Fisher's exact test."""
    own, rest = found[inside], found[~inside]
    estimate, p = Estimate(_average(own)), np.nan
    if len(own) >= FEWEST_ROWS:
        estimate = Estimate(own.mean(), *stats.binomtest(int(own.sum()), len(own)).proportion_ci(method="wilson"))
    if min(len(own), len(rest)) >= FEWEST_ROWS:
        p = stats.fisher_exact([[own.sum(), (~own).sum()], [rest.sum(), (~rest).sum()]]).pvalue
    return GroupMeasure(estimate, len(own), _average(rest), p)


def _mean(efforts: Array, inside: Array, rng: np.random.Generator) -> GroupMeasure:
    """With Student's interval, and a permutation test."""
    own, rest = efforts[inside], efforts[~inside]
    estimate, p = Estimate(_average(own)), np.nan
    if len(own) >= FEWEST_ROWS:
        margin = stats.t.ppf(0.975, len(own) - 1) * own.std(ddof=1) / np.sqrt(len(own))
        estimate = Estimate(own.mean(), max(own.mean() - margin, 0.0), own.mean() + margin)
    if min(len(own), len(rest)) >= FEWEST_ROWS:
        p = _permutation_p(efforts, inside if len(own) <= len(rest) else ~inside, rng)
    return GroupMeasure(estimate, len(own), _average(rest), p)


def _permutation_p(efforts: Array, fewer: Array, rng: np.random.Generator) -> float:
    """The share of random groups, of the size of `fewer`, whose Welch's t against the rest is as far from 0.

    Efforts are skewed and often tied, so a small group's t does not follow Student's law. SciPy's `permutation_test`
    would shuffle every row 9,999 times for every group. This draws only the smaller side, and stops once it is plain.
    """
    if np.ptp(efforts) <= 1e-9 * efforts.max():  # they differ by rounding at most
        return 1.0
    scores, size, others = stats.zscore(efforts), int(fewer.sum()), int((~fewer).sum())

    def welch(groups: Array) -> Array:
        total, squares = groups.sum(axis=-1), (groups**2).sum(axis=-1)  # over all scores: 0, and their count
        own = (squares - total**2 / size) / (size * (size - 1))
        rest = (len(scores) - squares - total**2 / others) / (others * (others - 1))
        return np.abs(total / size + total / others) / np.sqrt(np.maximum(own + rest, 1e-12))

    seen = welch(scores[fewer])
    if size >= _LARGE_GROUP:
        return float(2 * stats.norm.sf(seen))
    exceeding = drawn = 0
    while drawn < _SHUFFLES and exceeding < _ENOUGH_EXCEEDING:
        groups = np.array([rng.choice(scores, size, replace=False, shuffle=False) for _ in range(_SHUFFLES_AT_ONCE)])
        exceeding, drawn = exceeding + int((welch(groups) >= seen - 1e-9).sum()), drawn + len(groups)
    return (exceeding + 1) / (drawn + 1)


def _corrected(comparison: GroupMeasure, tests: int) -> GroupMeasure:
    return comparison._replace(p=float(np.minimum(comparison.p * tests, 1.0)))


def _average(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan


def conclusion(grouping: Grouping) -> str:
    groups = [group for group in grouping.groups if group.answered.rows]
    by = "" if grouping.key == UNNAMED else f" by {grouping.name}"
    if len(groups) == 1:
        return f"The rows that miss the target are all in one group{by}, so there is none to compare."
    untested = [f"'{group.name}'" for group in groups if np.isnan(group.answered.p)]
    if len(untested) == len(groups):
        return f"There are too few rows to say whether one group{by} has it harder."
    # Of two groups, one has it easier just when the other has it harder.
    gaps = [
        gap for harder in (True, False)[: 1 + (len(groups) > 2)] for group in groups for gap in _gaps(group, harder)
    ]
    if gaps:
        said = [f"By {grouping.name}, {gaps[0]}.", *(f"Also, {gap}." for gap in gaps[1:_MOST_GAPS])]
        said += ["The table marks more gaps."] * (len(gaps) > _MOST_GAPS)
    else:
        said = [f"By {grouping.name}, no gap between groups is larger than chance would explain."]
    if untested:
        said.append(f"For {some(untested, 4)}, there are too few rows to say.")
    if unanswered := [f"'{g.name}'" for g in groups if np.isnan(g.effort.p) and not np.isnan(g.answered.p)]:
        said.append(f"For {some(unanswered, 4)}, there are too few answers to compare effort.")
    return " ".join(said)


def greatest_effort(grouping: Grouping) -> float:
    """The end of the scale on which efforts are drawn."""
    return float(np.nanmax([0.0, *(value for group in grouping.groups for value in group.effort.estimate)])) or 1.0


def _gaps(group: ComparedGroup, harder: bool) -> Iterator[str]:
    start, share, effort = f"'{group.name}' has it {'harder' if harder else 'easier'}", group.answered, group.effort
    if share.is_gap and (share.estimate.value < share.rest) == harder:
        yield f"{start}: {percent(share.estimate.value)} get an answer, against {percent(share.rest)} of the rest"
    if effort.is_gap and (effort.estimate.value > effort.rest) == harder:
        yield f"{start}: the mean effort is {score(effort.estimate.value)}, against {score(effort.rest)} for the rest"
