"""An XGBoost booster as a function of the data's rows."""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, ModelError
from elsewise.data.frames import Table
from elsewise.models.adapter import Adapter, Output
from elsewise.models.calls import one_output
from elsewise.models.features import as_matrix

_OUTPUTS: dict[str, Output] = {
    "binary:logistic": "proba",
    "binary:hinge": "proba",
    "binary:logitraw": "logits",
    "multi:softprob": "proba",
    "multi:softmax": "logits",
}


class XGBoost(Adapter):
    """It is asked as `Booster.predict` is: with every tree, and with NaN for a missing value."""

    rounds: int = 0  # how many count; 0 for all
    missing: float = np.nan

    def __init__(self, booster: Any, data: pd.DataFrame, features: tuple[Hashable, ...] | None) -> None:
        super().__init__(booster, data, features, booster.num_features())
        self.learner = json.loads(booster.save_config())["learner"]
        if int(self.learner["learner_model_param"].get("num_target", 1)) > 1:
            raise ModelError("The model has several outputs.", one_output("model.inplace_predict(rows)[:, 0]"))
        self.output = _OUTPUTS.get(self.learner["objective"]["name"], "value")
        columns = self.taken(data)
        coded = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
        stored = _stored_categories(booster) if coded else {}
        for position in coded:
            # Before release 3.1 XGBoost stored no categories, and took the codes of whatever frame it was given.
            dtype = columns.dtypes.iloc[position]
            if position in stored or isinstance(dtype, pd.CategoricalDtype):
                self.categories[position] = pd.Index(stored.get(position) or dtype.categories, dtype=object)

    def __call__(self, rows: Table) -> Array:
        return self._predict(rows, self.rounds, margin=self.output == "logits")

    def predict(self, rows: Table) -> Array:
        return self._predict(rows, self.rounds, margin=False)

    def _predict(self, rows: Table, rounds: int, margin: bool) -> Array:
        import xgboost

        matrix = xgboost.DMatrix(as_matrix(self.taken(rows), self.categories), missing=self.missing)
        return self.estimator.predict(
            matrix, output_margin=margin, iteration_range=(0, rounds), validate_features=False
        )


def _stored_categories(booster: Any) -> dict[int, list[Any]]:
    """XGBoost 3.1 and 3.2 measure categories in characters but store bytes, which garbles those with accents."""
    if not hasattr(booster, "get_categories"):
        return {}
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or []
    try:
        lists = {position: values.to_pylist() for position, (_, values) in enumerate(stored) if values is not None}
        if all(not isinstance(value, str) or value.isascii() for values in lists.values() for value in values):
            return lists
    except UnicodeDecodeError:
        pass
    raise InputError(
        "XGBoost does not store categories outside ASCII reliably.",
        "Give its scikit-learn estimator or a function of rows, as module:object on the command line.",
    )
