"""A fit of statsmodels as a function of the data's rows.

Without a formula, statsmodels takes columns by position whatever their names. It numbers its classes from 0.
"""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.data.frames import Table
from elsewise.models.adapter import Adapter
from elsewise.models.features import as_matrix, category_text, match_features
from elsewise.models.guessing import plain


def is_statsmodels_fit(model: Any) -> bool:
    return type(model).__module__.startswith("statsmodels.") and hasattr(getattr(model, "model", None), "data")


class Statsmodels(Adapter):
    constant: tuple[int, float] | None = None  # the position and value of a constant column that the data lacks

    def __init__(self, fit: Any, data: pd.DataFrame) -> None:
        model = fit.model
        self.has_formula = hasattr(model, "formula")  # which finds its own columns
        features = None if self.has_formula else self._match(model, data)
        super().__init__(fit, data, features, data.shape[1])
        kinds = {kind.__name__ for part in (model, getattr(model, "family", None)) for kind in type(part).__mro__}
        self.output = "proba" if kinds & {"BinaryModel", "Binomial", "OrderedModel"} else "value"
        self.classes = _classes(model) if self.output == "proba" else ()

    def _match(self, model: Any, data: pd.DataFrame) -> tuple[Hashable, ...] | None:
        """By name, unless the data has none of the model's names."""
        stored = model.data
        # `remove_data` drops the table, and keeps the names only if they have been read.
        names = list(stored.xnames or () if stored.orig_exog is None else pd.DataFrame(stored.orig_exog).columns)
        by_name = any(isinstance(name, str) and name in data for name in names)
        if stored.const_idx is not None and names:
            position = int(stored.const_idx)
            if names[position] not in data if by_name else data.shape[1] == len(names) - 1:
                self.constant = position, 1.0 if model.exog is None else float(model.exog[0, position])
                del names[position]
        return match_features([str(name) for name in names], data) if by_name else None

    def predict(self, rows: Table) -> Array:
        columns: Any = self.taken(rows)
        if not self.has_formula:
            columns = as_matrix(columns, {})
            columns = columns if self.constant is None else np.insert(columns, *self.constant, axis=1)
        return np.asarray(self.estimator.predict(columns))


def _classes(model: Any) -> tuple[Hashable, ...]:
    """In the order of the model's columns; none for outcomes of 0 and 1."""
    if hasattr(model, "k_levels"):  # an ordered model
        return plain(model.labels)
    if names := getattr(model, "_ynames_map", None):  # a multinomial one, which has turned its labels into text
        outcomes = plain(pd.unique(np.ravel(model.data.orig_endog)))
        labels = {category_text(label): label for label in outcomes}
        return tuple(
            _label(name) if isinstance(labels.get(name), float | None) else labels[name] for name in names.values()
        )
    # A formula makes a column of each of two levels, such as "paid[no]", and the model predicts the first.
    levels = [re.fullmatch(r".*?\[(.*)\]", str(name)) for name in np.ravel(model.endog_names)]
    return tuple(_label(level[1]) for level in levels[::-1] if level) if len(levels) == 2 and all(levels) else ()


def _label(text: str) -> Hashable:
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return {"True": True, "False": False}.get(text, text)
