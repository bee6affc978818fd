"""A CatBoost model, of the class that is neither classifier nor regressor, as a function of the data's rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.frames import Table
from elsewise.models.adapter import Adapter
from elsewise.models.features import category_text


class CatBoost(Adapter):
    """It answers as a `CatBoostClassifier` or `CatBoostRegressor` with the same trees does."""

    def __init__(self, booster: Any, data: pd.DataFrame, features: tuple[Hashable, ...] | None) -> None:
        super().__init__(booster, data, features, len(booster.feature_names_))
        self.classes = tuple(np.asarray(booster.classes_).tolist())
        loss = booster.get_all_params().get("loss_function", "")
        self.decides = bool(self.classes) or loss == "CrossEntropy"  # the model may store a threshold
        self.output = "proba" if self.decides else "value"
        self.exponential = loss.startswith(("Poisson", "Tweedie"))

    def __call__(self, rows: Table) -> Array:
        return self._predict(rows, "Probability" if self.decides else "Exponent" if self.exponential else None)

    def predict(self, rows: Table) -> Array:
        return self._predict(rows, None)

    def decide(self, rows: Table) -> Array:
        return self._predict(rows, "Class")

    def _predict(self, rows: Table, kind: str | None) -> Array:
        booster = self.estimator
        frame = self.taken(rows).set_axis(booster.feature_names_, axis=1)
        coded = frame.columns[booster.get_cat_feature_indices()]
        spelt = {name: frame[name].astype(object).map(category_text) for name in coded}
        return booster.predict(frame.assign(**spelt), prediction_type=kind or "RawFormulaVal")
