"""Likely answers: kinds of density by held-out likelihood, and answers under judges that the search does not know.

python benchmarks/likely.py DATA_FOLDER [densities answers] [--quick]

Needs: pip install lightgbm xgboost
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import workbench
from scipy.special import logsumexp, softmax
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

import elsewise as ew
from elsewise.data.density import Density, located
from elsewise.data.schema import Schema

Score = Callable[[Any], np.ndarray]
MOST_ROWS = 5_000


def tasks(folder: Path, quick: bool) -> Iterator[tuple[workbench.Task, pd.DataFrame]]:
    """Each with the rows of its data that the model accepts."""
    for name in ["diabetes/histogram"] if quick else workbench.DEPLOYED:
        task = workbench.deployed(folder, name)
        yield task, task.train[task.model.predict(task.train) == 1].head(MOST_ROWS)


def mixture(bins: np.ndarray, sizes: np.ndarray, groups: Callable[[Any], Any], rounds: int = 0) -> Score:
    """Columns are independent within each of the rows' `groups`, which `rounds` of expectation-maximisation refine."""
    encode = OneHotEncoder(categories=[np.arange(size) for size in sizes]).fit(bins).transform
    hot, member = encode(bins), groups(bins)
    alone = (np.asarray(hot.sum(axis=0)).T + 0.1) / (len(bins) + 0.1 * sizes.repeat(sizes)[:, None])
    for _ in range(rounds + 1):
        held = member.sum(axis=0) + 10
        chances, shares = np.log((hot.T @ member + 10 * alone) / held), np.log(held / held.sum())
        member = softmax(hot @ chances + shares, axis=1)
    return lambda rows: logsumexp(encode(rows) @ chances + shares, axis=1)


def latent_classes(bins: np.ndarray, sizes: np.ndarray) -> Score:
    count, rng = int(len(bins) ** 0.5 / 2), np.random.default_rng(0)
    fits = [mixture(bins, sizes, lambda _: rng.dirichlet([0.1] * count, len(bins)), rounds=30) for _ in range(4)]
    return lambda rows: logsumexp([fit(rows) for fit in fits], axis=0) - np.log(len(fits))


def leaves(bins: np.ndarray) -> np.ndarray:
    """Of a forest that tells the rows from a copy whose columns are each shuffled."""
    both = np.vstack([bins, np.random.default_rng(0).permuted(bins, axis=0)])
    forest = RandomForestClassifier(10, min_samples_leaf=max(10, len(bins) // 100), random_state=0)
    found = forest.fit(both, np.arange(len(both)) < len(bins)).apply(bins)
    return OneHotEncoder(sparse_output=False).fit_transform(found)


def densities(folder: Path, quick: bool) -> Iterator[dict[str, Any]]:
    """The mean log chance of the bins of a quarter of the accepted rows, under a fit to the others."""
    for task, accepted in tasks(folder, quick):
        schema, codes = Schema.infer(accepted)
        fit, unseen = train_test_split(codes, random_state=0)
        start = time.process_time()
        density = Density(schema, fit)
        seconds, tables = time.process_time() - start, density.tables
        first, sizes = tables.bins.start[:-1], np.diff(tables.bins.start)
        bins, unseen_bins = (located(tables.bins, np.ascontiguousarray(rows)) - first for rows in (fit, unseen))
        kinds = {
            "independent": mixture(bins, sizes, lambda rows: np.ones((len(rows), 1))),
            "latent classes": latent_classes(bins, sizes),
            "forest": mixture(bins, sizes, leaves),
        }
        tree = density.parts(unseen)[:, 1] / tables.tree_scale + tables.bins.log_width[unseen_bins + first].sum(axis=1)
        scores = {kind: score(unseen_bins).mean() for kind, score in kinds.items()}
        yield {"task": task.name, **scores, "tree": tree.mean(), "fit (s)": seconds}


def judges(accepted: pd.DataFrame) -> dict[str, Callable[[pd.DataFrame], float]]:
    """Each gives the share of rows that it rates above the lowest quarter of accepted rows that it has not seen."""
    fit, unseen = train_test_split(accepted, random_state=0)
    numbers, categories = fit.select_dtypes("number"), fit.select_dtypes("category")
    edges = {name: np.linspace(own.min(), own.max(), 11)[1:-1] for name, own in numbers.items()}
    sizes = np.array([10] * len(edges) + [len(own.cat.categories) for _, own in categories.items()])

    def points(rows: pd.DataFrame) -> np.ndarray:
        return pd.get_dummies(rows.assign(**(rows[numbers.columns] - numbers.mean()) / numbers.std())).to_numpy(float)

    def tenths(rows: pd.DataFrame) -> np.ndarray:
        cut = [np.searchsorted(own, rows[name]) for name, own in edges.items()]
        return np.column_stack(cut + [rows[name].cat.codes for name in categories])

    gaussians = GaussianMixture(int(len(fit) ** 0.5 / 8) + 1, reg_covar=0.05, max_iter=20, random_state=0)
    scores: dict[str, tuple[Score, Score]] = {
        "histograms": (tenths, latent_classes(tenths(fit), sizes)),
        "Gaussians": (points, gaussians.fit(points(fit)).score_samples),
        "isolation": (points, IsolationForest(random_state=0).fit(points(fit)).score_samples),
    }

    def judge(encode: Score, score: Score) -> Callable[[pd.DataFrame], float]:
        least = np.quantile(score(encode(unseen)), 0.25)
        return lambda rows: float(np.mean(score(encode(rows)) >= least))

    return {name: judge(*pair) for name, pair in scores.items()}


def answers(folder: Path, quick: bool) -> Iterator[dict[str, Any]]:
    for task, accepted in tasks(folder, quick):
        rows, judged, seconds = task.test.head(10 if quick else 100), judges(accepted), {}
        for method in ("codice", "likely", "face"):
            explainer = ew.Explainer(task.model, task.train, method=method, constraints=task.constraints)
            explainer.explain(rows.head(2), 1)
            start = time.process_time()
            result = explainer.explain(rows, 1)
            seconds[method], found = time.process_time() - start, result.counterfactuals
            yield (
                {"task": task.name, "method": method, "answered": len(found) / len(rows)}
                | {name: judge(found) for name, judge in judged.items()}
                | {"distance": result.summary["distance"].mean(), "changed": len(result.changes) / len(found)}
                | {"time": seconds[method] / seconds["codice"]}
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    workbench.run_parts(__doc__, [densities, answers], digits=2)
