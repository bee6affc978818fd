"""Do durable answers survive retraining as often as was asked, at what cost, and what does drift do to them?

python benchmarks/durable.py DATA_FOLDER [rates drift] [--quick]

`rates` also draws docs/images/durable.png. Needs: pip install lightgbm xgboost matplotlib
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import workbench
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from tqdm import tqdm

import elsewise as ew

ASKED = (0.8, 0.9, 0.95)
RAISED = (0.6, 0.7, 0.8, 0.9, 0.97, 0.995)  # probabilities that the default method is asked for instead
JUDGES, ROWS = 30, 60
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "durable.png"


def retrained(model, data, labels, seed):
    drawn = np.random.default_rng(seed).choice(len(data), len(data))
    fresh = clone(model)
    fresh.set_params(**dict.fromkeys((name for name in fresh.get_params() if "random_state" in name), seed))
    return fresh.fit(data.iloc[drawn], labels[drawn])


def rates_of(folder, name, quick=False):
    """A line for each asked rate. The three explainers share their refits, which no judge is among."""
    task = workbench.deployed(folder, name)
    rows, constraints = task.test[: 3 if quick else ROWS], task.constraints
    refit = cache(partial(retrained, task.model, task.train, task.labels))
    judges = [refit(seed) for seed in range(2 if quick else JUDGES)]

    def measured(explainer, target=1):
        explainer.explain(rows[:1], target)
        start = time.process_time()
        result = explainer.explain(rows, target)
        return {
            "answered": len(result.summary) / len(rows),
            "ms": 1000 * (time.process_time() - start) / len(rows),
            "got": np.mean([judge.predict(result.counterfactuals) for judge in judges]) if len(result.summary) else 0,
            "estimated": result.details["survival"].mean() if "survival" in result.details else np.nan,
            "distance": result.summary["distance"].mean(),
        }

    default = ew.Explainer(task.model, task.train, constraints=constraints)
    plain = measured(default)
    raised = pd.DataFrame([plain, *(measured(default, ew.Probability(1, at_least)) for at_least in RAISED)])
    raised = raised[raised["answered"] == plain["answered"]]
    for asked in ASKED[:1] if quick else ASKED:
        method = ew.methods.Durable(survive=asked, refit=refit)
        line = measured(ew.Explainer(task.model, task.train, method=method, constraints=constraints))
        # What the right probability would have cost, had the user known it.
        best = np.interp(line["got"], raised["got"].cummax(), raised["distance"], right=np.nan)
        yield {
            "task": name,
            "default survives": plain["got"],
            "asked": asked,
            **{column: line[column] for column in ("answered", "got", "estimated")},
            "distance / default": line["distance"] / plain["distance"],
            "distance / raised": line["distance"] / best,
            "time / default": line["ms"] / plain["ms"],
        }


def draw(table):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0.78, 0.97], [0.78, 0.97], color="grey", linestyle="--", label="as asked")
    for (name, lines), marker in zip(table.groupby("task", sort=False), "os^vDP", strict=True):
        axes.plot(lines["asked"], lines["got"], marker=marker, label=name)
    axes.set(xticks=ASKED, xlabel="Rate asked for", ylabel="Share that retrained models accept", ylim=(0.75, 1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(PICTURE, dpi=100)


def rates(folder, quick):
    names = tqdm(["german/logistic"] if quick else workbench.DEPLOYED, disable=None)
    table = pd.DataFrame([line for name in names for line in rates_of(folder, name, quick)])
    if not quick:
        draw(table)
    return table


def drift(folder, quick):
    """The model learns from the first half of the hours. Answers lower the forecast of later hours to the median."""
    data, outcome = workbench.read(folder, "energy")
    half, outcome = len(data) // 2, outcome.to_numpy()
    early, late = slice(half), slice(half, None)
    boosted = HistGradientBoostingRegressor(max_iter=10 if quick else 100, random_state=0)
    model = clone(boosted).fit(data[early], outcome[early])
    limit = float(np.median(model.predict(data[early])))
    rows = data[late][model.predict(data[late]) > limit].sample(3 if quick else ROWS, random_state=0)
    recipes = {
        "the same hours": (boosted, early),
        "all hours": (boosted, slice(None)),
        "the later hours": (boosted, late),
        "a forest on the same hours": (RandomForestRegressor(50, min_samples_leaf=5), early),
    }
    judges = {
        name: [retrained(kind, data[hours], outcome[hours], seed) for seed in range(1 if quick else 20)]
        for name, (kind, hours) in recipes.items()
    }
    settings = {"labels": outcome[early], "constraints": ew.Constraints(immutable=["hour"])}
    for method in ("codice", "durable"):
        result = ew.Explainer(model, data[early], method=method, **settings).explain(rows, ew.Range(high=limit))
        shares = {
            name: np.mean([judge.predict(result.counterfactuals) <= limit for judge in models])
            for name, models in judges.items()
        }
        yield {"method": method, "answered": len(result.summary) / len(rows)} | shares


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    workbench.run_parts(__doc__, [rates, drift], digits=2)
