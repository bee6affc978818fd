"""A CatBoost model, of the class that is neither classifier nor regressor, as a function of the data's rows."""

from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.data.frames import Table
from elsewise.models.adapter import Adapter
from elsewise.models.features import category_text, is_text

Spelling = Callable[[Any], str]
_PROBE_ROWS = 500


class CatBoost(Adapter):
    """It answers as a `CatBoostClassifier` or `CatBoostRegressor` with the same trees does."""

    def __init__(self, booster: Any, data: pd.DataFrame, features: tuple[Hashable, ...] | None) -> None:
        super().__init__(booster, data, features, len(booster.feature_names_))
        self.classes = tuple(np.asarray(booster.classes_).tolist())
        loss = booster.get_all_params().get("loss_function", "")
        self.decides = bool(self.classes) or loss == "CrossEntropy"  # the model may store a threshold
        self.output = "proba" if self.decides else "value"
        self.exponential = loss.startswith(("Poisson", "Tweedie"))
        self.spellings: dict[int, Spelling] = dict.fromkeys(booster.get_cat_feature_indices(), _as_catboost_does)
        for position in self.spellings:
            self._choose_spelling(position, self.taken(data))

    def __call__(self, rows: Table) -> Array:
        return self._predict(rows, "Probability" if self.decides else "Exponent" if self.exponential else None)

    def predict(self, rows: Table) -> Array:
        return self._predict(rows, None)

    def decide(self, rows: Table) -> Array:
        return self._predict(rows, "Class")

    def _predict(self, rows: Table, kind: str | None) -> Array:
        booster, names = self.estimator, self.estimator.feature_names_
        frame = self.taken(rows).set_axis(names, axis=1)
        spelt = {names[at]: frame[names[at]].astype(object).map(spell) for at, spell in self.spellings.items()}
        return booster.predict(frame.assign(**spelt), prediction_type=kind or "RawFormulaVal")

    def _choose_spelling(self, position: int, data: pd.DataFrame) -> None:
        """CatBoost keeps only hashes of its categories' text, and True or 3 may have been "True" or "3.0" in training.

        The model answers alike for all text that it never saw, so the right spelling is one that changes its answer.
        """
        rows = data[data.iloc[:, position].notna()]
        rows = rows.iloc[:: len(rows) // _PROBE_ROWS + 1]
        if rows.empty or is_text(rows.iloc[:, position]):
            return
        self.spellings[position] = lambda _: "no such category"
        unknown = self.predict(rows)
        for spelling in (_as_catboost_does, str, _as_a_float):
            self.spellings[position] = spelling
            if not np.array_equal(self.predict(rows), unknown):
                return
        self.spellings[position] = _as_catboost_does


def _as_catboost_does(value: Any) -> str:
    return category_text(int(value) if isinstance(value, bool | np.bool_) else value)


def _as_a_float(value: Any) -> str:
    return str(float(value) if isinstance(value, Real) else value)
