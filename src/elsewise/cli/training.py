"""The model that is trained when the user brings none. It holds scikit-learn parts only, so that skops can store it."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from elsewise.cli import terminal
from elsewise.cli.inputs import Data
from elsewise.cli.tables.columns import PANDAS_BLANKS
from elsewise.cli.targets import NUMBER_FLAGS
from elsewise.core.errors import InputError, listing
from elsewise.core.text import counted
from elsewise.data.profiling import looks_like_id, profile

FEWEST_ROWS = 10
MOST_CLASSES = 100
_MOST_CATEGORIES = 250  # The booster takes 255. The rarest share one code.
_HELD_OUT = 0.2
_ROWS_TO_STOP_EARLY = 50  # in each class; with fewer, the rows that decide when to stop are mostly noise


def learnable(data: Data, wanted: Collection[str]) -> list[str]:
    """The columns to learn from. A date or an ID is none, unless it is `wanted`."""

    def is_feature(name: str, values: pd.Series) -> bool:
        if values.isna().all() or name in data.table.dates or looks_like_id(values):
            return False
        return profile(values, categorical=False, is_id=False).kind != "fixed"

    features = [name for name in data.candidates if name in wanted or is_feature(name, data.frame[name])]
    if not features:
        raise InputError(
            f"There is nothing to learn from: {listing(data.candidates)} can only be dates, IDs or blank.",
            "Give a table with features, or name one with --categorical.",
        )
    return features


def classes_to_learn(data: Data, regression: bool, in_policy: bool = False) -> list[Hashable]:
    """The label's classes, or none for a regression, once it is certain that they can be learnt."""
    labels, where = data.labels, f"The label {data.label!r}"
    distinct = labels.drop_duplicates().sort_values().tolist()
    if len(labels) < FEWEST_ROWS:
        raise InputError(
            f"{where} is known in {counted(len(labels), 'row')}.", f"Give {FEWEST_ROWS} or more, or --model."
        )
    if len(distinct) == 1:
        raise InputError(f"{where} is always {listing(distinct)}.", "Give rows with other outcomes too.")
    if regression:
        if labels.dtype.kind not in "iuf" or np.isinf(labels).any():
            raise InputError(
                f"{'`range` needs' if in_policy else '--range and --change need'} finite numbers. "
                f"{where} holds {listing(distinct[::-1], 4)}.",
                f"For a class, give {'`target` in the policy' if in_policy else '--target'}.",
            )
        return []
    if labels.dtype.kind in "fmM" or len(distinct) > MOST_CLASSES:
        raise InputError(
            f"{where} has {len(distinct):,} different values, such as {listing(distinct[:3])}.",
            f"For a quantity, give {'`range` in the policy' if in_policy else NUMBER_FLAGS}. "
            f"Classes are text or whole numbers (see --text), and at most {MOST_CLASSES}.",
        )
    return distinct


def train(
    data: Data, features: list[str], categorical: Collection[str], regression: bool, seed: int
) -> tuple[Pipeline, dict[str, Any]]:
    """The model, and its score on the rows that were held out."""
    terminal.say("Training a gradient-boosted model")
    labels = data.labels
    # A fifth of each class, rounded, so that the model meets even the rarest.
    held_out = (labels if regression else labels.groupby(labels)).sample(frac=_HELD_OUT, random_state=seed)
    if held_out.empty:
        raise InputError(
            f"No class of {data.label!r} has 3 rows.", f"Give more rows, or for a quantity {NUMBER_FLAGS}."
        )
    taught = labels.drop(held_out.index)
    rows = data.frame.loc[taught.index, features]
    # `None` and the like are left unknown, which the model takes for a blank, as `pandas.read_csv` will give them.
    for name in rows.columns[[kind.kind == "O" for kind in rows.dtypes]]:
        rows[name] = rows[name].mask(rows[name].isin(PANDAS_BLANKS))
    filled = [name for name in features if rows[name].notna().any()]
    coded = [name for name in filled if name in categorical or rows[name].dtype.kind not in "iuf"]
    numbers = [name for name in filled if name not in coded]
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=_MOST_CATEGORIES)
    rarest = len(taught) if regression else taught.value_counts().min()
    booster = (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
        categorical_features=list(range(len(coded))) or None,
        max_depth=4,
        l2_regularization=1.0,
        min_samples_leaf=int(np.clip(len(rows) // 10, 1, 20)),
        early_stopping=bool(rarest >= _ROWS_TO_STOP_EARLY),
        validation_fraction=_HELD_OUT,
        n_iter_no_change=5,
        random_state=seed,
    )
    nullable = not all(isinstance(rows[name].dtype, np.dtype) for name in numbers)
    as_floats = StandardScaler(with_mean=False, with_std=False) if nullable else "passthrough"  # NA becomes NaN
    steps = ColumnTransformer([("categories", encoder, coded), ("numbers", as_floats, numbers)])
    model = make_pipeline(steps, booster).fit(rows, taught)
    score = float(model.score(data.frame.loc[held_out.index, features], held_out))
    record = {"score": "r2" if regression else "accuracy", "value": score, "rows": len(held_out)}
    measured = f"R² {score:.3f}" if regression else f"accuracy {score:.3f}"
    guess = "" if regression else f" (the commonest class alone: {held_out.value_counts(normalize=True).max():.3f})"
    unlabelled = len(data.frame) - len(labels)
    terminal.show(
        f"Trained a gradient-boosted {'regressor' if regression else 'classifier'} on {counted(len(rows), 'row')}"
        + (f", leaving out {unlabelled:,} with no label" if unlabelled else "")
        + f". Held-out {measured} on {counted(len(held_out), 'row')}{guess}."
    )
    return model, record
