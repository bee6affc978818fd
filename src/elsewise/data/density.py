"""How likely a row is among some real rows, as a quantile of real rows that the estimate has not seen.

Each column is cut into bins, so that numbers, categories, blanks and lumps such as "mostly 0" are treated alike. A
search finds the places where one estimate is too generous, so there are two, which seldom err in the same place. A
Chow-Liu tree is sharp: it knows lumps, rare levels and close ties between two columns. A mixture of clusters, blurred
by a Gaussian kernel, is smooth: it knows where the rows lie in all columns at once. A row's *score* is the sum of its
two log likelihoods, each in units of its own spread among real rows.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import softmax
from scipy.stats import iqr
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from elsewise.core.arrays import Array, blocks
from elsewise.core.kernels import inner_kernel, kernel
from elsewise.data.column import Column
from elsewise.data.disclosure import FEWEST_ROWS
from elsewise.data.schema import Schema

_FOLDS = 5
_COMMON = 10  # with this many rows in all the same bins, none of them sways its own score
_STEP = 0.25  # the width of the middle interval, in mean deviations
_MOST_STEPS = 24  # on each side of the median, which reaches 200 mean deviations
_MOST_LEVELS = 60  # the rarer ones share a bin
_LUMP = 0.1  # a number that this share of the rows hold has a bin of its own
_DECAY = 2.0  # of the tree's log likelihood, for each mean deviation beyond the outermost intervals
_SMOOTHINGS = np.array([0.01, 0.4, 0.6, 0.8, 1.0, 1.4, 2.0])  # the tree's bandwidths to choose from, in bins
_PRIOR = 15  # in rows: how far the tree is drawn towards independent columns
_TREE_COLUMNS = 64  # wider data gets a tree for each run of this many, so that time grows only as the width does
_BLUR = 0.6  # the mixture's bandwidth, in standard deviations. Two categories are 1 apart.
_CLUSTERINGS, _MOST_CLUSTERS, _CLUSTER_ROWS = 2, 24, 8


class Bins(NamedTuple):
    """A value is in the first of its column's bins, `start[column]:start[column + 1]`, that holds it.

    They are the bin for blanks, those for single values, and then intervals. The outermost intervals take what is left.
    """

    start: Array
    low: Array
    high: Array
    log_width: Array  # against the column's narrowest interval; 0 for a single value
    decay: Array  # by column, for each unit beyond the outermost intervals

    @property
    def column(self) -> Array:
        return np.repeat(np.arange(len(self.decay)), np.diff(self.start))

    @property
    def typical(self) -> Array:
        """A value in each bin, or NaN. That of an interval is a round number, since its middle may be someone's own."""
        values = np.where(self.low == self.high, self.low, np.nan)
        bounded = np.isfinite(self.low) & (self.low < self.high)
        low, high = self.low[bounded], self.high[bounded]
        unit = 10 ** np.floor(np.log10(high - low))
        values[bounded] = np.rint((low + high) / 2 / unit) * unit
        return values


class Tables(NamedTuple):
    """The two estimates, as the kernels read them."""

    bins: Bins
    log_shares: Array  # of the clusters
    log_blurred: Array  # (bins, clusters)
    blurred: Array  # (clusters, bins)
    parent: Array  # by column; a root is its own
    log_given: Array  # (the place of the parent's bin among its column's, bins)
    mixture_scale: float = 1.0  # these two put the log likelihoods in units of their spreads
    tree_scale: float = 1.0


class Density:
    """`held_out[i]` holds the two parts of the score of `rows[i]`, under a fit to other rows.

    The rows must be in random order, and at least as many as there are folds.
    """

    def __init__(self, schema: Schema, rows: Array) -> None:
        self.rows = rows = np.ascontiguousarray(rows)
        bins = _bins(schema, rows)
        found, fold = located(bins, rows), np.arange(len(rows)) % _FOLDS
        places = _places(schema, bins, rows)
        tables = _fitted(bins, places, found)
        held_out, (_, alike, copies) = score_parts(tables, rows), np.unique(found, False, True, True, axis=0)
        for turn in range(_FOLDS):
            unseen = (fold == turn) & (copies[alike.ravel()] < _COMMON)
            held_out[unseen] = score_parts(_fitted(bins, places, found[fold != turn]), rows[unseen])
        scales = [1 / (float(iqr(part, scale="normal")) or float(part.std()) or 1.0) for part in held_out.T]
        self.tables = tables._replace(mixture_scale=scales[0], tree_scale=scales[1])
        self.held_out = held_out * scales
        self._scores = np.sort(self.held_out.sum(axis=1))

    def parts(self, codes: Array) -> Array:
        """(rows, 2): what the mixture and the tree add to each row's score."""
        return score_parts(self.tables, np.ascontiguousarray(codes))

    def unseen_parts(self, codes: Array) -> Array:
        """`parts`, but one of the density's own rows is scored by the fit that left it out."""
        parts, places = self.parts(codes), {row.tobytes(): place for place, row in enumerate(self.rows)}
        for line, row in enumerate(codes):
            parts[line] = self.held_out[places[row.tobytes()]] if row.tobytes() in places else parts[line]
        return parts

    def quantile(self, parts: Array) -> Array:
        """The share of the held-out rows that score no higher."""
        return np.searchsorted(self._scores, parts.sum(axis=1), "right") / len(self._scores)

    def least_score(self, quantile: float) -> float:
        """The score from which a row has this quantile."""
        rank = np.searchsorted(np.arange(len(self._scores) + 1) / len(self._scores), quantile)
        return float(self._scores[rank - 1]) if rank else -math.inf


def _bins(schema: Schema, rows: Array) -> Bins:
    cut = [_column_bins(column, own[~np.isnan(own)]) for column, own in zip(schema.columns, rows.T, strict=True)]
    low, high, log_width, decay = zip(*cut, strict=True)
    start = np.cumsum([0, *map(len, low)])
    return Bins(start, np.concatenate(low), np.concatenate(high), np.concatenate(log_width), np.array(decay))


def _column_bins(column: Column, values: Array) -> tuple[Array, Array, Array, float]:
    distinct, counts = np.unique(values, return_counts=True)
    amounts = values[~np.isin(values, column.special)]
    if column.kind == "number" and len(amounts):
        spread = float(np.abs(amounts - np.median(amounts)).mean()) or column.scale
        step = max(10.0**-column.decimals, 1e-12 * float(np.abs(amounts).max()))
        edges, decay = _edges(amounts, spread, step), _DECAY / spread
        widths = np.diff(edges)
        shares_a_bin = widths[(np.searchsorted(edges, distinct) - 1).clip(0, len(widths) - 1)] > 1.5 * step
        single = np.union1d(distinct[shares_a_bin & (counts >= max(_LUMP * len(values), FEWEST_ROWS))], column.special)
        widths = widths / widths.min()
    else:
        is_category = column.kind == "category"
        single = distinct[np.argsort(-counts, kind="stable")[: _MOST_LEVELS * is_category]]
        pooled = max(column.known_levels - len(single), 1) if is_category else 1
        edges, widths, decay = np.array([-np.inf, np.inf]), np.array([pooled]), 0.0
    single = np.append(np.nan, single)
    return np.append(single, edges[:-1]), np.append(single, edges[1:]), np.log([*[1] * len(single), *widths]), decay


def _edges(amounts: Array, spread: float, step: float) -> Array:
    """Even near the median and wider in the tails, with an empty interval at each end. Each lies between two steps."""
    median = np.median(amounts)
    ends = np.arcsinh((np.array([amounts.min(), amounts.max()]) - median) / spread) / _STEP
    first, last = np.rint(ends).clip(-_MOST_STEPS, _MOST_STEPS)
    edges = np.floor((median + spread * np.sinh((np.arange(first, last + 2) - 0.5) * _STEP)) / step)
    edges = (np.union1d(edges, [min(edges[0], np.ceil(amounts.min() / step) - 1)]) + 0.5) * step
    return np.concatenate([[2 * edges[0] - edges[1]], edges, [2 * edges[-1] - edges[-2]]])


def _places(schema: Schema, bins: Bins, rows: Array) -> Array:
    """Where each bin of amounts lies, in standard deviations of these rows; NaN for any other bin."""
    places = np.full(len(bins.low), np.nan)
    for position in np.flatnonzero(bins.decay).tolist():
        own, special = slice(*bins.start[position : position + 2]), schema.columns[position].special
        scale = schema.scale[position]
        amounts = rows[~np.isin(rows[:, position], special), position] / scale  # so that squares stay finite
        middle = np.where(np.isin(bins.low[own], special), np.nan, (bins.low[own] + bins.high[own]) / 2)
        places[own] = (middle / scale - np.nanmean(amounts)) / (np.nanstd(amounts) or 1.0)
    return places


def _fitted(bins: Bins, places: Array, found: Array) -> Tables:
    """`found` holds the bins of some rows."""
    lines = np.arange(0, found.size + 1, found.shape[1], dtype=np.int32)
    hot = sparse.csr_array((np.ones(found.size), found.ravel().astype(np.int32), lines), (len(found), len(places)))
    (shares, blurred), (parent, log_given) = _mixture(bins, places, hot), _tree(bins, hot.tocsc())
    # In a column that has had no blank, a blank is a value that nobody knows, and counts as an average one.
    blank = bins.start[:-1]
    full = ~(found == blank).any(axis=0)
    log_given[:, blank[full]] = log_given[found[:, parent] - bins.start[parent], found].mean(axis=0)[full]
    chances = _normalised(blurred.T * hot.sum(axis=0), bins.start).T
    blurred[blank[full]] = np.exp(np.add.reduceat(chances * np.log(blurred), blank)[full])
    return Tables(bins, np.log(shares), np.log(blurred), blurred.T.copy(), parent, log_given)


def _mixture(bins: Bins, places: Array, hot: sparse.csr_array) -> tuple[Array, Array]:
    """The clusters' shares, and (bins, clusters): each one's kernel density of each column."""
    is_amount, size, rows = ~np.isnan(places), len(places), hot.shape[0]
    axis = np.where(is_amount, size + bins.column, np.arange(size))  # a column's amounts share one
    axes = np.arange(size, dtype=np.int32), np.unique(axis, return_inverse=True)[1].astype(np.int32)
    points = hot @ sparse.csr_array((np.where(is_amount, places, 0.5**0.5), axes))
    distinct = len(np.unique((points @ np.random.default_rng(0).random(points.shape[1])).round(9)))
    count = max(min(_MOST_CLUSTERS, rows // _CLUSTER_ROWS, distinct), 1)
    with threadpool_limits(1):  # threads add up in any order, and the clusters must be the same on every run
        labels = [KMeans(count, max_iter=8, random_state=seed).fit_predict(points) for seed in range(_CLUSTERINGS)]
    member = np.hstack([np.eye(count)[own] for own in labels]) + 1 / rows  # no cluster rules out what some row has
    kernels = []
    for own in np.split(places, bins.start[1:-1]):
        gaps = np.nan_to_num(np.subtract.outer(own, own), nan=1.0) * (1 - np.eye(len(own)))
        kernels.append(np.exp(-0.5 * (gaps / _BLUR) ** 2) + 1e-8)
    sizes = member.sum(axis=0)
    return sizes / sizes.sum(), sparse.block_diag(kernels, format="csr") @ (hot.T @ member) / sizes


def _tree(bins: Bins, hot: sparse.csc_array) -> tuple[Array, Array]:
    """Each column's parent in the tree that keeps most mutual information, and its log density given the parent."""
    start, counts = bins.start, hot.sum(axis=0)
    by_column = (np.split(part, start[1:-1]) for part in (counts, bins.low < bins.high))
    smoother = sparse.csr_array(sparse.block_diag(list(map(_smoother, *by_column))))
    alone = _normalised(counts @ smoother + 0.1, start)
    parent, log_given = np.arange(len(start) - 1), np.tile(np.log(alone), (np.diff(start).max(), 1))
    for block in blocks(len(parent), _TREE_COLUMNS):
        span = slice(start[block.start], start[block.stop])
        own, spread, chance = start[block.start : block.stop + 1] - span.start, smoother[span, span], alone[span]
        given = _normalised(spread.T @ (hot[:, span].T @ hot[:, span]).toarray() @ spread + _PRIOR * chance, own)
        information = chance[:, None] * given * np.log(given / chance)
        information = np.add.reduceat(np.add.reduceat(information, own[:-1], 0), own[:-1], 1)
        links = minimum_spanning_tree(np.triu(-1 - information - information.T, 1))  # 0 would mean no link
        for column, above in enumerate(breadth_first_order(links, 0, directed=False)[1].tolist()):
            if above >= 0:
                mine, table = slice(own[column], own[column + 1]), given[own[above] : own[above + 1]]
                parent[block.start + column] = block.start + above
                log_given[: len(table), span][:, mine] = np.log(table[:, mine])
    return parent, log_given - bins.log_width


def _smoother(counts: Array, is_interval: Array) -> Array:
    """How a row's weight spreads over the nearby intervals of one column: as best predicts a row that is left out."""
    gaps = np.abs(np.subtract.outer(np.arange(len(counts)), np.arange(len(counts))))
    gaps = np.where(np.outer(is_interval, is_interval) | (gaps == 0), gaps, np.inf)
    kernels = softmax(-0.5 * (gaps / _SMOOTHINGS[:, None, None]) ** 2, axis=2)
    left_out = np.maximum(counts @ kernels - np.diagonal(kernels, axis1=1, axis2=2), 0) + 0.1
    return np.asarray(kernels[np.argmax(np.log(left_out) @ counts)])


def _normalised(weights: Array, start: Array) -> Array:
    """So that each column's bins, along the last axis, add up to 1."""
    return np.asarray(weights / np.add.reduceat(weights, start[:-1], axis=-1).repeat(np.diff(start), axis=-1))


@inner_kernel
def bin_of(bins: Bins, column: int, value: float) -> int:
    first, last = bins.start[column], bins.start[column + 1] - 1
    if value != value:
        return first
    for at in range(first + 1, last):
        if value == bins.high[at] or (value < bins.high[at] and bins.low[at] < bins.high[at]):
            return at
    return last


@inner_kernel
def tree_term(tables: Tables, codes: Array, found: Array, column: int) -> float:
    """The log density of one value given its parent's. `found` holds the row's bins."""
    bins, at, above = tables.bins, found[column], tables.parent[column]
    beyond = max(bins.low[at] - codes[column], codes[column] - bins.high[at])
    return tables.log_given[found[above] - bins.start[above], at] - (bins.decay[column] * beyond if beyond > 0 else 0.0)


@inner_kernel
def parts_of(tables: Tables, codes: Array, found: Array, member: Array) -> tuple[float, float]:
    """The parts of one row's score. `member` is left with the row's chance of being in each cluster."""
    tree, most, total = 0.0, -np.inf, 0.0
    for k in range(len(member)):
        member[k] = tables.log_shares[k]
    for j in range(len(found)):
        tree += tree_term(tables, codes, found, j)
        own = tables.log_blurred[found[j]]
        for k in range(len(member)):
            member[k] += own[k]
    for k in range(len(member)):
        most = max(most, member[k])
    for k in range(len(member)):
        member[k] = np.exp(member[k] - most)
        total += member[k]
    for k in range(len(member)):
        member[k] /= total
    return (most + np.log(total)) * tables.mixture_scale, tree * tables.tree_scale


@kernel
def located(bins: Bins, codes: Array) -> Array:
    """The bin of each cell."""
    found = np.empty(codes.shape, np.int64)
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            found[i, j] = bin_of(bins, j, codes[i, j])
    return found


@kernel
def score_parts(tables: Tables, codes: Array) -> Array:
    parts, found = np.empty((len(codes), 2)), np.empty(codes.shape[1], np.int64)
    member = np.empty(len(tables.log_shares))
    for i in range(len(codes)):
        for j in range(len(found)):
            found[j] = bin_of(tables.bins, j, codes[i, j])
        parts[i, 0], parts[i, 1] = parts_of(tables, codes[i], found, member)
    return parts
