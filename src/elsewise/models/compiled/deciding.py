"""Where a model's own `predict` is sure to pick the class of its greatest probability, and so need not be called."""

from typing import Any

import numpy as np

from elsewise.core.arrays import Array
from elsewise.models.compiled.reading import kinds
from elsewise.models.compiled.structure import NotCompiled
from elsewise.models.predictor import Predictor

# No setting of these moves the edge between two classes. One of CatBoost does, and so it is not among them.
_FAMILIES = kinds.TREES, kinds.FORESTS, kinds.BOOSTING, kinds.HISTOGRAM_BOOSTING, kinds.LINEAR, kinds.NETWORKS
_PICK_THE_LIKELIEST = frozenset(" ".join([*_FAMILIES, kinds.LIGHTGBM, kinds.XGBOOST, "CalibratedClassifierCV"]).split())
_TIE, _SPACINGS = 1e-9, 16  # two outputs tie if they are this near, or within so many times their spacing


def decided_by_outputs(predictor: Predictor, outputs: Array) -> Array:
    """Which of the model's own `outputs` leave no doubt of what its `predict` gives."""
    if predictor.output != "proba" or predictor.adapter is not None or not _picks_the_likeliest(predictor.model):
        return np.zeros(len(outputs), bool)
    second, first = np.sort(outputs)[:, -2:].T
    return np.asarray(first - second > max(_TIE, _SPACINGS * predictor.precision))


def _picks_the_likeliest(model: Any) -> bool:
    """It looks at the model as it is now, since a part or a method may have been replaced after the copy was made."""
    try:
        kind = kinds.kind_of(model)
    except NotCompiled:
        return False
    # A wrapper takes the name and the module of what it wraps, but keeps its own globals.
    module = getattr(getattr(type(model), "predict", None), "__globals__", {}).get("__name__", "")
    if module.partition(".")[0] not in ("sklearn", type(model).__module__.partition(".")[0]):
        return False
    return _picks_the_likeliest(model.steps[-1][1]) if kind in kinds.PIPELINES.split() else kind in _PICK_THE_LIKELIEST
