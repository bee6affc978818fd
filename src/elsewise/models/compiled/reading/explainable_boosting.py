"""Reads interpret's explainable boosting machines: a table of scores for each feature, and for some pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading.encoders import among, binned, is_refused
from elsewise.models.compiled.reading.features import REFUSED, Feature
from elsewise.models.compiled.reading.members import EXP, LOGISTIC, SOFTMAX, FeatureTrees, Member, Response, check_size
from elsewise.models.compiled.structure import NotCompiled
from elsewise.models.features import category_text

_LINKS = {"identity": (), "log": EXP, "logit": LOGISTIC, "mlogit": SOFTMAX}


def read_explainable_boosting(model: Any, features: list[Feature], response: Response) -> Member:
    """A feature's own table becomes its term, and a table of several features becomes a tree on their bins."""
    if model.link_ not in _LINKS:
        raise NotCompiled(f"The explainable boosting machine's link {model.link_!r} cannot be read.")
    intercept = np.atleast_1d(model.intercept_)
    width, terms, axes, trees = len(intercept), list[Feature](), list[Feature](), list[tuple[Array, ...]]()
    for positions, scores in zip(model.term_features_, model.term_scores_, strict=True):
        # A feature has coarser bins for pairs.
        bins = [_bin_numbers(features[at], model.bins_[at][: len(positions)][-1]) for at in positions]
        scores = scores.reshape(*scores.shape[: len(positions)], width)
        if len(bins) > 1:
            trees.append(_tree(scores, len(axes)))
            axes += bins
            continue
        refused = is_refused(bins[0].table)
        by_cell = scores[np.nan_to_num(bins[0].table, posinf=0).astype(int)]
        terms += [bins[0].tabulated(np.where(refused, REFUSED, line)) for line in by_cell.T]
    weights = np.vstack([np.zeros((len(axes), width)), np.tile(np.eye(width), (len(terms) // width, 1))])
    stages = () if response == "decision_function" else _LINKS[model.link_]
    member = Member(axes + terms, intercept, stages, weights, takes_blanks=True)
    if not trees:
        return member
    sizes = np.array([len(tree[0]) for tree in trees])
    check_size(sizes.sum())
    feature, threshold, left, leaves = map(np.concatenate, zip(*trees, strict=True))
    blank_left = np.ones(len(left), bool)
    return replace(
        member, trees=FeatureTrees(sizes, np.zeros_like(sizes), feature, threshold, blank_left, left, left + 1, leaves)
    )


def _bin_numbers(feature: Feature, bins: Array | dict[str, int]) -> Feature:
    """Bins count from 1, and the last is for unknown categories. A blank, whose bin is 0, stays NaN."""
    if not isinstance(bins, dict):
        feature = binned(feature.as_floats(), bins)
        values = feature.by_cell()
        numbers = np.searchsorted(bins, values, side="right") + 1
    else:
        known = pd.to_numeric(pd.Series(list(bins)), errors="coerce").dropna() if feature.follows.any() else []
        feature = feature.split_around(np.array(known))
        values = feature.by_cell()
        names = [_category_name(value, bins) for value in values.tolist()]
        feature = among(feature, list(bins), np.array(names, object))
        numbers = np.array([bins.get(name, max(bins.values(), default=0) + 1) for name in names])
    return feature.tabulated(np.where(is_refused(values), REFUSED, np.where(pd.isna(values), np.nan, numbers)))


def _category_name(value: Any, bins: dict[str, int]) -> str:
    """Categories are kept as text. Releases differ on whether 3.0 is "3" and True is "1"."""
    return str(value) if str(value) in bins else category_text(float(value) if isinstance(value, bool) else value)


def _tree(scores: Array, first_feature: int) -> tuple[Array, ...]:
    """Each node's feature, threshold, left child and scores. The right child follows the left.

    The tree halves one axis after another, so each node stands for a run of the flattened table.
    """
    first_bins = []  # by axis: the first bin of each run of bins with the same scores
    for axis in range(scores.ndim - 1):
        slices = np.moveaxis(scores, axis, 0).reshape(scores.shape[axis], -1)
        first_bins.append(np.flatnonzero(np.append(True, (slices[1:] != slices[:-1]).any(axis=1))))
    scores = scores[np.ix_(*first_bins)]
    shape, flat = scores.shape[:-1], scores.reshape(-1, scores.shape[-1])
    strides, bin_start = len(flat) // np.cumprod(shape), np.cumsum([0, *shape])
    run = np.cumsum(np.append(False, (flat[1:] != flat[:-1]).any(axis=1)))
    low, high, levels, count = np.array([0]), np.array([len(flat) - 1]), [], 1
    while len(low):
        first, last = np.array(np.unravel_index(low, shape)), np.array(np.unravel_index(high, shape))
        splits, axis = run[low] != run[high], (first != last).argmax(axis=0)
        first, last = first[axis, np.arange(len(low))], last[axis, np.arange(len(low))]
        middle = (first + last + 1) // 2
        threshold = np.concatenate(first_bins)[bin_start[axis] + middle] - 0.5
        left = count + 2 * (np.cumsum(splits) - 1)
        levels.append((np.where(splits, first_feature + axis, -1), threshold, left, flat[low]))
        boundary = low + (middle - first) * strides[axis]
        low, high = (np.column_stack(ends)[splits].ravel() for ends in ((low, boundary), (boundary - 1, high)))
        count += len(low)
    return tuple(map(np.concatenate, zip(*levels, strict=True)))
