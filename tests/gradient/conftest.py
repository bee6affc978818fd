import numpy as np
import pandas as pd
import pytest
import torch


@pytest.fixture(scope="session")
def cloud():
    """Three uncorrelated features with mean 0 and standard deviation 1, exactly."""
    values = np.random.default_rng(0).normal(size=(300, 3))
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)


@pytest.fixture(scope="session")
def linear():
    """Makes a torch module with the single logit `weights` · x + `bias`."""

    def make(weights, bias=0.0):
        module = torch.nn.Linear(len(weights), 1).double()
        module.weight.data, module.bias.data = torch.tensor([weights]).double(), torch.tensor([bias]).double()
        return module

    return make


@pytest.fixture(scope="session")
def loans():
    """Mixed, unscaled rows with blanks, and a smooth model that approves about half of them."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "income": rng.normal(3000, 800, 200).round(-1),
            "age": rng.integers(20, 70, 200),
            "debt": np.where(rng.random(200) < 0.1, np.nan, rng.random(200).round(2)),
            "job": rng.choice(["clerk", "manager", "none"], 200),
            "owner": rng.random(200) < 0.5,
        }
    )

    def approve(rows):
        job = rows["job"].to_numpy(object)
        score = (rows["income"].to_numpy() - 3000) / 400 + (rows["age"].to_numpy() - 45) / 20
        score += (
            2.0 * (job == "manager")
            - 2.0 * (job == "none")
            + rows["owner"].to_numpy()
            - rows["debt"].fillna(0.5).values
        )
        return 1 / (1 + np.exp(np.outer(score, [1, -1])))

    return approve, data
