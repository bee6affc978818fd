"""LightGBM, XGBoost and CatBoost models from their own formats, as functions of a frame."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError
from elsewise.io.models.features import as_matrix, real_names, select


class StoredModel:
    """A function of a frame, with what its file says about it."""

    output: Any
    names: tuple[str, ...] | None
    classes: list[Any] | None = None  # Only where the file stores them.
    n_classes: int = 2

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError


class LightGBM(StoredModel):
    def __init__(self, path: Path) -> None:
        import lightgbm

        text = path.read_text(encoding="utf-8")
        if "\nend of trees" not in text:  # LightGBM would end the process on reading past the end.
            raise InputError("The LightGBM model is cut off.", "Save it again.")
        self.booster = lightgbm.Booster(model_str=text)
        self.names = real_names(self.booster.feature_name())
        objective = re.search(r"^objective=(\w+)", text, re.MULTILINE)
        classifies = objective and objective[1] in ("binary", "multiclass", "multiclassova", "cross_entropy")
        self.n_classes = max(self.booster.num_model_per_iteration(), 2)
        self.output = "proba" if classifies else "value"
        if not objective and self.booster.num_model_per_iteration() > 1:
            self.output = "logits"
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        self.categorical = sorted(map(int, listed[1].split(","))) if listed else []
        self.categories = [pd.Index(values, dtype=object) for values in self.booster.pandas_categorical or []]

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        rows = select(rows, self.names, self.booster.num_feature())
        scores = self.booster.predict(as_matrix(rows, self._categories_by_position(rows)))
        # One-against-all probabilities do not add up to one.
        return scores / scores.sum(axis=1, keepdims=True) if self.output == "proba" and scores.ndim == 2 else scores

    def _categories_by_position(self, rows: pd.DataFrame) -> dict[int, pd.Index]:
        """The file lists the categories of each pandas category column in order, but not which columns those were."""
        if not self.categories:
            return {}
        text = {position for position, dtype in enumerate(rows.dtypes) if dtype.kind == "O"}
        for positions in (text | set(self.categorical), text):
            if len(positions) == len(self.categories):
                return dict(zip(sorted(positions), self.categories, strict=True))
        raise InputError(
            f"The model has {len(self.categories)} category columns, and the data has {len(text)} of text, so they "
            "cannot be paired.",
            "Check the columns, or give the fitted model as module:object.",
        )


class XGBoost(StoredModel):
    def __init__(self, path: Path) -> None:
        import xgboost

        self.booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
        self.names = real_names(self.booster.feature_names)
        learner = json.loads(self.booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        self.n_classes = max(int(learner["learner_model_param"]["num_class"]), 2)
        outputs = {"binary:logistic": "proba", "multi:softprob": "proba", "binary:hinge": "proba"}
        self.output = (outputs | {"multi:softmax": "logits", "binary:logitraw": "logits"}).get(objective, "value")
        # As in XGBoost's scikit-learn interface, early stopping decides how many trees count.
        self.rounds = int(self.booster.attr("best_iteration") or -1) + 1
        self.categories: dict[int, pd.Index] = {}
        if "c" in (self.booster.feature_types or []) and hasattr(self.booster, "get_categories"):
            stored = self.booster.get_categories(export_to_arrow=True).to_arrow() or []
            self.categories = {
                position: pd.Index(_category_list(values), dtype=object)
                for position, (_, values) in enumerate(stored)
                if values is not None
            }

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        import xgboost

        matrix = as_matrix(select(rows, self.names, self.booster.num_features()), self.categories)
        return self.booster.predict(
            xgboost.DMatrix(matrix),
            output_margin=self.output == "logits",
            iteration_range=(0, self.rounds),
            validate_features=False,
        )


def _category_list(values: Any) -> list[Any]:
    """XGBoost 3.1 and 3.2 measure categories in characters but store bytes, which garbles those with accents."""
    try:
        categories = values.to_pylist()
        intact = all(not isinstance(value, str) or value.isascii() for value in categories)
    except UnicodeDecodeError:
        intact = False
    if not intact:
        raise InputError(
            "XGBoost does not store categories outside ASCII reliably.", "Give the fitted model as module:object."
        )
    return categories


class CatBoost(StoredModel):
    def __init__(self, path: Path) -> None:
        import catboost

        self.booster = catboost.CatBoost().load_model(str(path))
        self.names = real_names(self.booster.feature_names_)
        self.classes = np.asarray(self.booster.classes_).tolist() or None
        loss = self.booster.get_all_params().get("loss_function", "")
        self.output = "proba" if self.classes or loss == "CrossEntropy" else "value"
        self.prediction_type = "Exponent" if loss.startswith(("Poisson", "Tweedie")) else "RawFormulaVal"
        self.categorical = self.booster.get_cat_feature_indices()

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        rows = select(rows, self.names, len(self.booster.feature_names_))
        rows = rows.set_axis(self.booster.feature_names_, axis=1)
        spelt = {name: rows[name].astype(object).map(_category_text) for name in rows.columns[self.categorical]}
        kind = "Probability" if self.output == "proba" else self.prediction_type
        return self.booster.predict(rows.assign(**spelt), prediction_type=kind)


def _category_text(value: object) -> str:
    """CatBoost hashes a category's text, so the code 3 must not become 3.0 in a column with gaps."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
