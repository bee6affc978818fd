"""An XGBoost model from its own file, which leaves open some of how its owner asks it."""

import json
from codecs import BOM_UTF8
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array
from elsewise.core.errors import InputError, listing
from elsewise.data.frames import Table
from elsewise.models.adapters import xgboost
from elsewise.models.features import match_features

_AS_OBJECT = "give the fitted model as module:object"


class XGBoostFile(xgboost.XGBoost):
    """XGBoost's scikit-learn interface and its `Booster` can decide differently with the same trees.

    The first stops at the best round of early stopping, and draws the line at 0.5 even for a raw score. A file that it
    saved says so. Any other file may be read either way, so a class then counts only if both ways give it.
    """

    def __init__(self, path: Path, data: pd.DataFrame) -> None:
        import xgboost

        try:
            booster = xgboost.Booster(model_file=bytearray(path.read_bytes().removeprefix(BOM_UTF8)))
        except xgboost.core.XGBoostError as error:
            raise InputError(
                "This is not a whole XGBoost model, which is the only kind that is read from JSON.",
                "Save it again with `save_model`: as text for LightGBM, and as cbm for CatBoost.",
            ) from error
        super().__init__(booster, data, match_features(booster.feature_names, data))
        saved = json.loads(booster.attr("scikit_learn") or "{}")
        if saved.get("_estimator_type") == "classifier" and self.learner["objective"]["name"] == "reg:logistic":
            self.output = "proba"
        best = int(booster.attr("best_iteration") or -1) + 1
        if best < booster.num_boosted_rounds() and self.learner["gradient_booster"]["name"] != "gblinear":
            self.rounds = best
        raw = self.learner["objective"]["name"] == "binary:logitraw"
        self.readings = [(self.rounds, 0.5)]  # the rounds that count, and the number above which class 1 is decided
        if not saved and (self.rounds or raw):
            self.readings.append((0, 0.0 if raw else 0.5))
        self.decides = self.output != "value" and (raw or len(self.readings) > 1)
        if self.rounds and not saved:
            warn(
                f"{path} stopped early, and does not say whether the trees after the best round count. Its numbers are "
                f"those of the best round, and a class must hold either way. To settle it, {_AS_OBJECT}.",
                stacklevel=1,
            )
        if saved.get("missing") is not None:  # stored only before release 2
            self.missing = float(saved["missing"])
        elif not self.taken(data).isna().any(axis=None):
            self._check_missing(path, self.taken(data))

    def decide(self, rows: Table) -> Array:
        decisions = []
        for rounds, threshold in self.readings:
            numbers = self._predict(rows, rounds, margin=self.output == "logits")
            decisions.append(numbers.argmax(axis=1) if numbers.ndim == 2 else 1 * (numbers > threshold))
        return np.where(decisions[0] == decisions[-1], decisions[0], -1)

    def _check_missing(self, path: Path, data: pd.DataFrame) -> None:
        """The file does not store `missing=`. But trees send missing values both ways only if training had some."""
        booster = json.loads(self.estimator.save_raw("json"))["learner"]["gradient_booster"]
        directions = {
            (feature, left)
            for tree in booster.get("gbtree", booster)["model"].get("trees", [])
            for feature, left, child in zip(
                tree["split_indices"], tree["default_left"], tree["left_children"], strict=True
            )
            if child >= 0
        }
        both_ways = sorted(feature for feature, left in directions if left and (feature, 0) in directions)
        numbers = data.iloc[:, [feature for feature in both_ways if feature not in self.categories]]
        if numbers.empty:
            return
        cause = f"The model learnt from missing values in {listing(numbers)}, where the data has none."
        cure = f"If it was fitted with `missing=`, which its file does not store, {_AS_OBJECT}"
        for name, column in numbers.select_dtypes("number").items():
            negative = column[column < 0]
            if len(negative) > 1 and negative.nunique() == 1:
                raise InputError(f"{cause} In {name!r}, {negative.iloc[0]:g} may stand for them.", f"{cure}.")
        warn(f"{path}: {cause} {cure}.", stacklevel=1)
