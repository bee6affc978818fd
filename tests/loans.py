"""A small made-up loan book, shared by many tests."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DEGREES = ["none", "BSc", "MSc"]


def loans(size=400, seed=0):
    """Features, and "good" or "bad" for each row."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "income": rng.gamma(6, 600, size).astype(int),
            "loan": rng.gamma(4, 2500, size).round(2),
            "age": rng.integers(19, 70, size),
            "term": rng.choice([120, 180, 360], size),
            "degree": pd.Series(rng.choice(DEGREES, size), dtype=object),
            "sex": pd.Series(rng.choice(["f", "m"], size), dtype=object),
        }
    )
    merit = data["income"] / 1000 - data["loan"] / 5000 + data["age"] / 40 + data["degree"].map(DEGREES.index) * 0.8
    return data, np.where(merit + rng.normal(0, 0.7, size) > 3.5, "good", "bad")


def pipeline(final=None):
    encode = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0,
    )
    return make_pipeline(encode, LogisticRegression(max_iter=2000) if final is None else final)


@cache
def _fitted():
    data, labels = loans()
    return pipeline().fit(data, labels)


def loan_model(count=12):
    """A fitted model, its data, and rows that it refuses."""
    data = loans()[0]
    return _fitted(), data, data[_fitted().predict(data) == "bad"].head(count)
