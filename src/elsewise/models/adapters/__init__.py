"""Which libraries' own objects need an adapter, and which one."""

import sys
from typing import Any

import pandas as pd

from elsewise.core.errors import ModelError
from elsewise.models.adapter import Adapter
from elsewise.models.adapters.catboost import CatBoost
from elsewise.models.adapters.lightgbm import LightGBM
from elsewise.models.adapters.onnx import Onnx
from elsewise.models.adapters.statsmodels import Statsmodels, is_statsmodels_fit
from elsewise.models.adapters.xgboost import XGBoost
from elsewise.models.features import features_if_present, match_features


def adapter_for(model: Any, data: pd.DataFrame) -> Adapter | None:
    """None unless the model is such an object. A subclass is not, since it may predict in its own way."""

    def is_a(library: str, name: str) -> bool:
        return type(model) is getattr(sys.modules.get(library), name, None)

    # LightGBM takes a frame's columns by position if their names are not its own. The other two insist on the names.
    by_name = match_features if any(isinstance(name, str) for name in data) else features_if_present
    if is_a("lightgbm", "Booster"):
        return LightGBM(model, data, features_if_present(model.feature_name(), data))
    if is_a("xgboost", "Booster"):
        try:
            model.num_features()
        except sys.modules["xgboost"].core.XGBoostError as error:
            raise ModelError("The Booster is empty.", "Train it, or call its `load_model` first.") from error
        return XGBoost(model, data, by_name(model.feature_names, data))
    if is_a("catboost", "CatBoost") and model.is_fitted():
        return CatBoost(model, data, by_name(model.feature_names_, data))
    if is_a("onnxruntime", "InferenceSession"):
        return Onnx(model, data)
    if is_statsmodels_fit(model):
        return Statsmodels(model, data)
    return model if isinstance(model, Adapter) else None
