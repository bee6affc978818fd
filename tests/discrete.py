"""Small discrete problems, and their exact solutions by brute force."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import elsewise as ew


def against_brute_force(seed, method, columns=6, rows=20):
    """For each row that misses the target: the least distance that works (infinite if none does), and the result."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 8, columns)
    space = pd.DataFrame(list(product(*map(range, sizes))), columns=[f"x{i}" for i in range(columns)])
    data = space.sample(500, replace=True, random_state=seed).reset_index(drop=True)
    table = [rng.normal(size=size) for size in sizes]
    signal = sum(effect[data[name]] for effect, name in zip(table, data, strict=True))
    signal = signal + table[0][data["x0"]] * table[1][data["x1"]] * 2
    kind = GradientBoostingClassifier(n_estimators=30) if seed % 2 else RandomForestClassifier(15, max_depth=6)
    model = kind.set_params(random_state=0).fit(data, signal > np.quantile(signal, 0.8))
    categorical, most = ["x0", "x2"], int(rng.integers(2, columns + 1))
    constraints = ew.Constraints(immutable=["x3"] if seed % 3 == 0 else [], increase=["x1"], max_changes=most)
    asked = data[~model.predict(data)].head(rows)

    good, best = space[model.predict(space)], []
    for _, row in asked.iterrows():
        steps = ((good - row).abs() / data.std()).assign(**{name: good[name] != row[name] for name in categorical})
        permitted = (good["x1"] >= row["x1"]) & ((steps > 0).sum(axis=1) <= most)
        permitted &= (steps[list(constraints.immutable)] == 0).all(axis=1)
        best.append(np.min(steps[permitted].astype(float).sum(axis=1).to_numpy(), initial=np.inf))
    explainer = ew.Explainer(model, data, method=method, constraints=constraints, categorical=categorical)
    return np.array(best), explainer.explain(asked, True)


def shares(seeds, method, **size):
    """The share of solvable rows that are answered, and that are answered at the least distance."""
    solvable = answered = optimal = 0
    for seed in seeds:
        best, result = against_brute_force(seed, method, **size)
        excess = result.summary["distance"].to_numpy() - best[result.summary["row"]]
        assert (excess > -1e-9).all()
        assert np.isinf(best[(result.status["cause"] == "impossible").to_numpy()]).all()
        solvable, answered, optimal = (
            solvable + np.isfinite(best).sum(),
            answered + len(excess),
            optimal + (excess < 1e-9).sum(),
        )
    return answered / solvable, optimal / solvable
