"""Columns that add up: a total and its parts, shares of 100, one measure in two units, and dummies of one category.

Sums are found from the correlation matrix. A row that breaks an otherwise exact equation is alone in its direction, and
so has a high leverage. The search is therefore repeated after dropping the rows of highest leverage.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from elsewise.constraints.laws import spelling
from elsewise.constraints.laws.law import (
    AT_MOST_ONE,
    EXACTLY_ONE,
    ROUNDED_SUM,
    SUM,
    Claim,
    Clause,
    Evidence,
    Law,
    tolerated,
)
from elsewise.constraints.laws.observations import SAMPLE_ROWS, Observations
from elsewise.core.arrays import Array

MOST_SUMS = 1_000
_DIGITS = (1, 2, 3, 4, 6, 9)  # of the weights, tried in turn so that the simplest that fits is stated
_OVERLAP = 0.25  # of what chance would give: how often a further dummy may be on beside the earlier ones

MOST_TERMS = 50
MOST_COLUMNS = 1_000  # the first so many numbers are searched, since the cost grows with their cube
_ROUNDS, _DROPPED_SHARE = 5, 0.03
_FEWEST_ROWS = 20
_RIDGE = 1e-12  # lets a singular matrix be factorised
_EXACT, _NEARLY = 1e-9, 1e-2  # shares of a column's variance that the others leave unexplained
_LEAST_T = 6  # standard errors from 0, for a weight to count


def find_dummies(data: Observations) -> Iterator[Law]:
    """Runs of adjacent 0/1 columns of which at most one is on. Together they pass where two rare ones could not."""
    flags = [position for position in data.numbers.tolist() if set(data.levels.get(position, ())) == {0, 1}]
    while flags:
        size, on = 1, data.values[flags[0]] == 1
        while size < len(flags) and flags[size] == flags[size - 1] + 1:
            further = data.values[flags[size]] == 1
            if (on & further).sum() > _OVERLAP * on.mean() * further.sum():
                break
            size, on = size + 1, on | further
        law = _dummies_law(data, flags[:size]) if size > 1 else None
        if law is not None:
            yield law
        flags = flags[1 if law is None and size == 2 else size :]


def find_sums(data: Observations, columns: Array) -> Iterator[Law]:
    """Linear equations among `columns`, which hold exactly or up to the rounding of their terms."""
    found: set[tuple[int, ...]] = set()
    for members, weights in collinear_sets(data.values, columns, _steps(data, range(len(data.values)))):
        if members not in found and len(found) < MOST_SUMS and (law := _sum_law(data, members, weights)):
            found.add(members)
            yield law


def _dummies_law(data: Observations, members: list[int]) -> Law | None:
    values = _complete(data.values[members])
    rows, total = values.shape[1], values.sum(axis=0)
    share = np.minimum(values.sum(axis=1) / max(rows, 1), 1 - 1e-9)
    none = rows * np.prod(1 - share)
    several = rows - none - none * (share / (1 - share)).sum()
    if not data.test.passes((total > 1).sum(), several):
        return None
    exactly = bool((total == 0).sum() <= tolerated(none))
    ones = (1.0,) * len(members)
    text = " + ".join(spelling.name(data.schema.columns[at]) for at in members) + (" == 1" if exactly else " <= 1")
    counts = ((total != 1).sum(), rows, several + none) if exactly else ((total > 1).sum(), rows, several)
    clauses = [Clause(tuple(members), ones, high=1.0), *[Clause(tuple(members), ones, low=1.0)] * exactly]
    return _law(data, EXACTLY_ONE if exactly else AT_MOST_ONE, text, Evidence(*counts), clauses)


def _sum_law(data: Observations, members: tuple[int, ...], fitted: Array) -> Law | None:
    values = _complete(data.values[list(members)])
    sample, rows = values[:, :: max(values.shape[1] // len(data.sample), 1)], values.shape[1]
    for weights in _simple_weights(fitted):
        if (band := _band(data, members, weights, sample)) is None:
            continue
        low, high, slack = band
        rng = np.random.default_rng(0)
        observed, by_chance = (
            (totals < low - slack) | (totals > high + slack)
            for totals in (weights @ values, weights @ rng.permuted(sample, axis=1))
        )
        expected = by_chance.mean() * (rows - len(members))  # as many rows as there are weights fit any equation
        if data.test.passes(observed.sum(), expected):
            text = _equation([spelling.name(data.schema.columns[at]) for at in members], weights, low, high)
            kind, clause = (
                SUM if low == high else ROUNDED_SUM,
                Clause(members, tuple(weights), low - slack, high + slack),
            )
            return _law(data, kind, text, Evidence(observed.sum(), rows, expected), [clause])
    return None


def _simple_weights(fitted: Array) -> Iterator[Array]:
    """Roundings of the weights, with the least or the greatest of them as the unit, and the first one positive."""
    for digits in _DIGITS:
        for unit in (np.abs(fitted).min(), np.abs(fitted).max()):
            yield np.array([_rounded(weight, digits) for weight in fitted * np.sign(fitted[0]) / unit])


def _band(
    data: Observations, members: tuple[int, ...], weights: Array, sample: Array
) -> tuple[float, float, float] | None:
    """The least and greatest value of the sum and its floating-point error; None if rounding cannot explain them."""
    columns, totals = [data.schema.columns[at] for at in members], weights @ sample
    errors = np.array([4 * np.finfo(f"float{min(column.float_bits, 64)}").eps for column in columns])
    slack = float((errors * np.abs(weights)) @ np.abs(sample).max(axis=1))
    steps, most = _steps(data, members), int(tolerated(len(totals)))
    decimals = int(-np.floor(np.log10(slack))) - 1
    centre = round(float(np.median(totals)), decimals)
    if (np.abs(totals - centre) > slack).sum() <= most:
        in_steps = sample / steps[:, None]
        if np.median(np.abs(in_steps - np.rint(in_steps)), axis=1).max() < 1e-3:
            return centre, centre, slack
        # Changed values are rounded and these are not, so an answer can keep the sum only to within a step.
        step = float((np.abs(weights) * steps).max())
        return _rounded(centre - step, 12), _rounded(centre + step, 12), slack
    ordered, width = np.sort(totals), float(np.abs(weights) @ steps)
    middle = (ordered[most] + ordered[-1 - most]) / 2
    inside = ordered[np.abs(ordered - middle) < width / 2]
    if len(inside) < len(totals) - most:
        return None
    return round(float(inside[0]), decimals), round(float(inside[-1]), decimals), max(slack, 10.0**-decimals)


def _equation(names: list[str], weights: Array, low: float, high: float) -> str:
    terms = [
        name if abs(weight) == 1 else f"{spelling.numeral(abs(weight))} * {name}"
        for name, weight in zip(names, weights, strict=True)
    ]
    added, taken = ([term for term, up in zip(terms, weights > 0, strict=True) if up == side] for side in (True, False))
    if low != high:
        return f"{spelling.numeral(low)} <= {' - '.join([' + '.join(added), *taken])} <= {spelling.numeral(high)}"
    if low or not taken:
        (taken if low >= 0 or not taken else added).append(spelling.numeral(abs(low) if taken else low))
    return f"{' + '.join(added)} == {' + '.join(taken)}"


def _steps(data: Observations, members: Sequence[int]) -> Array:
    return np.array([10.0 ** -data.schema.columns[at].decimals for at in members])


def _law(data: Observations, kind: str, formula: str, evidence: Evidence, clauses: list[Clause]) -> Law:
    columns = [data.schema.columns[at] for at in clauses[0].columns]
    text = spelling.unless_too_long(formula, f"{kind}: {spelling.name(columns[0])} ... {spelling.name(columns[-1])}")
    return Law(text, Claim(kind, tuple(column.name for column in columns)), evidence, clauses)


def _complete(values: Array) -> Array:
    return values[:, ~np.isnan(values).any(axis=0)]


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def collinear_sets(values: Array, columns: Array, steps: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Columns, with weights under which their sum varies no more than rounding to `steps` explains. Sets may recur."""
    columns, rows = _complete_part(values, columns[:MOST_COLUMNS])
    sample = values[np.ix_(columns, rows)].T
    for _ in range(_ROUNDS):
        if len(sample) < _FEWEST_ROWS or (varies := np.ptp(sample, axis=0) > 0).sum() < 2:
            return
        columns, sample = columns[varies], sample[:, varies]
        scale = sample.std(axis=0)
        scores = (sample - sample.mean(axis=0)) / scale
        correlation = scores.T @ scores / len(scores)
        ridged = correlation + _RIDGE * np.eye(len(columns))
        basis = np.flatnonzero(np.diag(np.linalg.cholesky(ridged)) ** 2 > _EXACT)
        precision = np.linalg.inv(ridged[np.ix_(basis, basis)])
        for members in _supports(correlation, basis, precision, len(scores)):
            variances, directions = np.linalg.eigh(correlation[np.ix_(members, members)])
            weights = directions[:, 0] / scale[members]
            if variances[0] <= (np.abs(weights) @ steps[columns[members]] / 2) ** 2 + _RIDGE and weights.all():
                yield tuple(columns[members].tolist()), weights
        leverage = ((scores[:, basis] @ precision) * scores[:, basis]).sum(axis=1)
        sample = sample[np.argsort(leverage)[: int((1 - _DROPPED_SHARE) * len(sample))]]


def _complete_part(values: Array, columns: Array) -> tuple[Array, Array]:
    """The columns, less the most often blank if too few rows have them all, and a sample of the rows that do."""
    blank = np.isnan(values[columns])
    complete, kept = np.ones(values.shape[1], bool), list[int]()
    for line in np.argsort(blank.sum(axis=1), kind="stable").tolist():
        if (complete & ~blank[line]).sum() >= min(_FEWEST_ROWS + 2 * len(kept), len(complete)):
            complete &= ~blank[line]
            kept.append(line)
    return columns[sorted(kept)], np.random.default_rng(0).permutation(np.flatnonzero(complete))[:SAMPLE_ROWS]


def _supports(correlation: Array, basis: Array, precision: Array, rows: int) -> list[list[int]]:
    """For each column that the others explain, itself and those of them whose weights are clearly not 0."""
    spread, found = np.diag(precision), set()
    regressions = [
        (column, precision @ correlation[basis, column], _RIDGE * spread)
        for column in np.setdiff1d(np.arange(len(correlation)), basis)
    ]
    for place in np.flatnonzero(spread > 1 / _NEARLY):
        weights = precision[place] / spread[place]
        regressions.append((basis[place], weights, np.maximum(spread / spread[place] - weights**2, _RIDGE)))
    for column, weights, variances in regressions:
        members = np.union1d(basis[weights**2 > _LEAST_T**2 * variances / rows], [column])
        if 2 <= len(members) <= min(MOST_TERMS, rows // 4):
            found.add(tuple(members.tolist()))
    return [list(members) for members in sorted(found)]
