"""Sets of columns that are linearly dependent on nearly all rows, found from their correlation matrix.

A row that breaks an otherwise exact equation is alone in its direction, and so has a high leverage. The search is
therefore repeated after dropping the rows of highest leverage, until the stray rows are gone.
"""

from collections.abc import Iterator

import numpy as np

from elsewise.constraints.laws.observations import SAMPLE_ROWS
from elsewise.core.arrays import Array

MOST_TERMS = 50
MOST_COLUMNS = 1_000  # the first so many numbers are searched, since the cost grows with their cube
_ROUNDS, _DROPPED_SHARE = 5, 0.03
_FEWEST_ROWS = 20
_RIDGE = 1e-12  # lets a singular matrix be factorised
_EXACT, _NEARLY = 1e-9, 1e-2  # shares of a column's variance that the others leave unexplained
_LEAST_T = 6  # standard errors from 0, for a weight to count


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
