from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression


@pytest.fixture(scope="module")
def numeric():
    """Four numbers on different scales, and answers that raise two of them."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(500, 4)) * [1, 10, 0.1, 3] + [0, 50, 1, -4], columns=list("abcd"))
    labels = (data["a"] + (data["b"] - 50) / 10 + rng.normal(0, 0.3, 500) > 0).astype(int).to_numpy()
    model = LogisticRegression(max_iter=500).fit(data, labels)
    rows = data[model.predict(data) == 0].head(30)
    answers = rows.assign(a=rows["a"] + 1.2, b=rows["b"] + 4)
    return SimpleNamespace(
        model=model, data=data, labels=labels, rows=rows, answers=answers, given=(model, data, rows, answers)
    )


def loan_model(rows):
    rows = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    assert rows["income"].dtype.kind in "if" and rows["grade"].dtype.kind in "if"
    logit = (rows["income"].fillna(40) - 50) / 10 + (rows["home"] == "own") + rows["insured"] * 0.5 - rows["grade"] / 4
    chance = expit(logit.to_numpy(float))
    return np.column_stack([1 - chance, chance])


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "income": rng.integers(20, 80, 300),
            "debt": rng.uniform(0, 10, 300),
            "home": rng.choice(["own", "rent", "other"], 300),
            "insured": rng.random(300) < 0.5,
            "grade": rng.integers(1, 4, 300),
        }
    )
    rows = data[loan_model(data)[:, 1] < 0.5].head(12)
    answers = rows.assign(income=rows["income"] + 20, home="own")
    return SimpleNamespace(
        model=loan_model, data=data, rows=rows, answers=answers, given=(loan_model, data, rows, answers)
    )
