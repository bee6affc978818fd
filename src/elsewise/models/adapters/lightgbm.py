"""A LightGBM booster as a function of the data's rows."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.data.frames import Table
from elsewise.models.adapter import Adapter
from elsewise.models.features import as_matrix

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")


class LightGBM(Adapter):
    def __init__(self, booster: Any, data: pd.DataFrame, features: tuple[Hashable, ...] | None) -> None:
        super().__init__(booster, data, features, booster.num_feature())
        header = dict(re.findall(r"^(objective|feature_infos)=(.*)", booster.model_to_string(1), re.MULTILINE))
        if header.get("objective", "").partition(" ")[0] in _CLASSIFYING:
            self.output = "proba"
        else:  # An objective of the user's own gives raw scores.
            self.output = "logits" if booster.num_model_per_iteration() > 1 else "value"
        if lists := [pd.Index(values, dtype=object) for values in booster.pandas_categorical or []]:
            self.categories = _paired(lists, self.taken(data), header["feature_infos"].split())

    def predict(self, rows: Table) -> Array:
        # LightGBM compares an array of integers in single precision, so it must get the user's own dtype.
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu" and not self.categories:
            return self.estimator.predict(self.taken(rows).to_numpy())
        return self.estimator.predict(as_matrix(self.taken(rows), self.categories))


def _paired(lists: list[pd.Index], data: pd.DataFrame, seen: list[str]) -> dict[int, pd.Index]:
    """A booster lists the categories of each pandas category column in order, but not which columns those were.

    So the lists go to the columns that fit them best, keeping their order. `seen` describes each feature's values.
    """
    columns = [data.iloc[:, position] for position in range(data.shape[1])]
    fit = np.array([[_fit(values, *pair) for pair in zip(columns, seen, strict=True)] for values in lists])
    leftmost, reversed_best = _best_in_order(fit), _best_in_order(fit[::-1, ::-1])
    if leftmost is None or reversed_best is None:
        raise InputError(
            f"The model has {len(lists)} category columns, which cannot be paired with the data's.",
            "Check the columns, or give the fitted model as module:object.",
        )
    rightmost = [len(columns) - 1 - position for position in reversed(reversed_best)]
    # Where it makes no difference, as for a list of 0, 1, 2, a tie does no harm.
    first, last = (dict(zip(positions, lists, strict=True)) for positions in (leftmost, rightmost))
    if first.keys() != last.keys() and not np.array_equal(as_matrix(data, first), as_matrix(data, last), True):
        raise InputError(
            f"The model does not say which of {listing(data.columns[sorted(first.keys() ^ last.keys())])} had the "
            "category dtype in training.",
            "Give data in which they have it, such as a Parquet file, or the fitted model as module:object.",
        )
    return first


def _fit(categories: pd.Index, column: pd.Series, seen: str) -> float:
    """How surely `categories` are those of `column`. The model saw positions in the list, if they are."""
    numbers = [] if seen == "none" else [float(number) for number in seen.strip("[]").split(":")]
    if any(number % 1 or not -1 <= number < len(categories) for number in numbers):
        return -np.inf
    values = column.dropna().drop_duplicates().astype(object)
    known = float(values.isin(categories).mean()) if len(values) else 0.0
    is_text_or_category, split_as_category = column.dtype.kind == "O", bool(numbers) and not seen.startswith("[")
    return known + 2 * is_text_or_category + 0.5 * split_as_category


def _best_in_order(fit: Array) -> list[int] | None:
    """A column for each row of `fit`, in rising order, with the greatest sum; the leftmost such. None if none is."""
    totals = [fit[0]]
    for line in fit[1:]:
        totals.append(line + np.append(-np.inf, np.maximum.accumulate(totals[-1])[:-1]))
    if np.isinf(totals[-1].max()):
        return None
    chosen = [fit.shape[1]]
    for total in reversed(totals):
        chosen.insert(0, int(total[: chosen[0]].round(9).argmax()))
    return chosen[:-1]
