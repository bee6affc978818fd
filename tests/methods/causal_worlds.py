"""The simulated causal models of Karimi et al. 2020, whose true equations can judge an action."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

THREE = {"x2": ["x1"], "x3": ["x1", "x2"]}
CREDIT = {
    "education": ["gender", "age"],
    "loan": ["gender", "age"],
    "duration": ["gender", "age", "loan"],
    "income": ["gender", "age", "education"],
    "savings": ["income"],
}
EQUATIONS = {
    "linear": {"x2": lambda x, u: -x.x1 + u, "x3": lambda x, u: 0.05 * x.x1 + 0.25 * x.x2 + u},
    "non-linear": {
        "x2": lambda x, u: 3 * expit(2 * x.x1) - 1 + u,
        "x3": lambda x, u: -0.05 * x.x1 - 0.25 * x.x2**2 + u,
    },
    "non-additive": {
        "x2": lambda x, u: 0.25 * np.sign(u) * x.x1**2 * (1 + u**2),
        "x3": lambda x, u: -1 + 0.1 * np.sign(u) * (x.x1**2 + x.x2**2) + u,
    },
    "credit": {
        "education": lambda x, u: -0.5 + expit(-1 + 0.5 * x.gender + expit(0.1 * x.age) + u),
        "loan": lambda x, u: 1 - 0.01 * (x.age - 5) ** 2 + x.gender + u,
        "duration": lambda x, u: -1 + 0.1 * x.age + 2 * x.gender + x.loan + u,
        "income": lambda x, u: -4 + 0.1 * (x.age + 35) + 2 * x.gender + x.gender * x.education + u,
        "savings": lambda x, u: -4 + 1.5 * np.maximum(x.income, 0) + u,
    },
}
VARIANCES = {"linear": (1, 1), "non-linear": (0.1, 1), "non-additive": (0.25, 0.0625), "credit": (0.25, 4, 9, 4, 25)}


@dataclass
class World:
    """1,000 training rows, a logistic model of their labels, and 100 further rows that it puts in class 0."""

    name: str

    def __post_init__(self):
        rng, size = np.random.default_rng(0), 1_600
        self.graph = CREDIT if self.name == "credit" else THREE
        children = zip(self.graph, VARIANCES[self.name], strict=True)
        self.noise = self._roots(rng, size).assign(**{c: rng.normal(0, v**0.5, size) for c, v in children})
        x = self.solve(self.noise.index, [{}] * size)
        if self.name == "credit":
            odds = 0.3 * (x.income + x.savings + x.income * x.savings - x.loan - x.duration)
        else:
            odds = 2.5 * x.sum(axis=1) / x.sum(axis=1).abs().mean()
        self.train, rest = x.iloc[:1_000], x.iloc[1_000:]
        labels = (rng.random(size) < expit(odds)).astype(int)[:1_000]
        self.model = make_pipeline(StandardScaler(), LogisticRegression()).fit(self.train, labels)
        self.rows = rest[self.model.predict(rest) == 0].iloc[:100]

    def solve(self, index, actions):
        """What the rows at `index` truly become, each under its action."""
        noise, forced = self.noise.loc[index].reset_index(drop=True), pd.DataFrame(list(actions))
        x = noise.copy()
        for name in x:
            if name in self.graph:
                x[name] = EQUATIONS[self.name][name](x, noise[name])
            if name in forced:
                x[name] = forced[name].fillna(x[name])
        return x

    def _roots(self, rng, size):
        if self.name == "credit":
            return pd.DataFrame({"gender": rng.integers(2, size=size), "age": rng.gamma(10, 3.5, size) - 35})
        left, right = ((-2.5, 1), (2.5, 1)) if self.name == "non-additive" else ((-2, 1.5**0.5), (1, 1))
        return pd.DataFrame({"x1": np.where(rng.random(size) < 0.5, rng.normal(*left, size), rng.normal(*right, size))})
