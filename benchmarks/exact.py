"""The exact method: how often and how fast it proves, whether it is right, and how far `nearest` is from it.

python benchmarks/exact.py DATA_FOLDER [proved peer forests networks linear brute-force] [--quick]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import workbench
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tqdm import tqdm

import elsewise as ew

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from small_problems import check

TREES_AND_LINEAR = [name for name in workbench.DEPLOYED if not name.endswith("network")]
BOOSTED = {"diabetes/boosted": 40, "wines/boosted": 20, "breast_cancer/boosted": 20}  # rows
NETWORKS = ["diabetes", "breast_cancer", "german", "compas", "adult"]
LOGISTIC = [f"{name}/logistic" for name in ("diabetes", "breast_cancer", "german", "compas", "adult")]


def wines():
    """Made up after the manner of the white wine quality data: skewed, rounded and correlated, with a noisy label."""
    rng, rows = np.random.default_rng(0), 4_900
    normal = rng.normal(size=(rows, 4)) @ rng.normal(0, 0.45, (4, 11)) + rng.normal(size=(rows, 11))
    normal /= normal.std(axis=0)
    typical = np.array([6.8, 0.26, 0.32, 4.5, 0.043, 32, 132, 0.994, 3.18, 0.48, 10.4])
    spread = np.array([0.12, 0.34, 0.33, 0.8, 0.33, 0.5, 0.32, 0.003, 0.047, 0.22, 0.115])
    table = pd.DataFrame(typical * np.exp(spread * normal)).round(dict(enumerate([1, 2, 2, 1, 3, 0, 0, 4, 2, 2, 1])))
    taste = normal @ [0.1, -0.45, 0.1, 0.25, -0.25, 0.25, -0.15, -0.3, 0.15, 0.2, 0.7]
    taste += 0.2 * normal[:, 1] * normal[:, 10] - 0.15 * (normal[:, [2, 5, 6]] ** 2).sum(axis=1)
    taste = taste / taste.std() + rng.normal(0, 0.8, rows)
    return table, np.int64(taste > np.quantile(taste, 0.78))


def clusters():
    """Unrounded numbers, all of which matter, with each class in three clusters and a tenth of the labels random."""
    kinds = {"n_informative": 11, "n_redundant": 0, "n_clusters_per_class": 3}
    table, labels = make_classification(5_000, 11, **kinds, weights=[0.75], flip_y=0.1, random_state=0)
    return pd.DataFrame(table), labels


TABLES = {"wines": wines, "clusters": clusters}


def generated(name, model):
    table, labels = TABLES[name]()
    train, test, labels, _ = train_test_split(table.add_prefix("x"), labels, test_size=0.2, random_state=0)
    return workbench.Task(name, model.fit(train, labels), train, labels, test)


def timed(call, *arguments, **settings):
    start = time.process_time()
    return call(*arguments, **settings), time.process_time() - start


def both(task):
    """The exact explainer and `nearest`, each after a first call."""
    constraints = task.constraints
    pair = [ew.Explainer(task.model, task.train, method=name, constraints=constraints) for name in ("exact", "nearest")]
    for explainer in pair:
        explainer.explain(task.test.tail(1))
    return pair


def excess(nearest, least):
    """How far the distances of `nearest` lie above the proved ones, in per cent."""
    ratios = 100 * (nearest.summary.set_index("row")["distance"] / least - 1).dropna()
    return {"`nearest`, mean excess %": ratios.mean(), "greatest %": ratios.max()}


def one_row(explainer, row):
    """The seconds, whether it was proved, the distance if it was, and the number of changes."""
    result, seconds = timed(explainer.explain, row)
    optimal = len(result.summary) and result.details["proof"].item() == "optimal"
    proved = optimal or result.status["cause"].item() in ("impossible", "data_limits")
    return seconds, proved, result.summary["distance"].item() if optimal else np.nan, len(result.changes)


def one_by_one(explainer, rows, name):
    positions = tqdm(range(len(rows)), name, disable=None)
    return np.array([one_row(explainer, rows.iloc[[position]]) for position in positions], float).T


def summary(name, seconds, done):
    line = {"task": name, "rows": len(done), "proved": done.mean()}
    return line | {"median s": np.median(seconds), "slowest s": seconds.max()}


def proved(folder, quick):
    """Rows that the model refuses, one at a time, with 10 s for each."""
    for name in TREES_AND_LINEAR[3:4] if quick else TREES_AND_LINEAR:
        task = workbench.deployed(folder, name)
        rows, (exact, nearest) = task.test.head(2 if quick else 100), both(task)
        seconds, done, least, _ = one_by_one(exact, rows, name)
        yield summary(name, seconds, done) | excess(nearest.explain(rows), least)


def peer(folder, quick):
    """Beside treecf's exact backend, row by row, with 10 s for each. Its optimum is over all real numbers."""
    import treecf

    for name in list(BOOSTED)[:1] if quick else BOOSTED:
        table = name.removesuffix("/boosted")
        boosted = GradientBoostingClassifier(random_state=0)
        task = generated(table, boosted) if table in TABLES else workbench.task(folder, name)
        rows, (exact, nearest) = task.test.head(1 if quick else BOOSTED[name]), both(task)
        train, scale = task.train.to_numpy(float), task.train.std().to_numpy()
        other = treecf.Explainer(task.model, background=train, normalizers=scale)
        ranges, lines = [(0.5 + 1e-9, 1.0), (0.0, 0.5 - 1e-9)], []
        for position, now in enumerate(tqdm(task.model.predict(rows), name, disable=None)):
            row, target = rows.to_numpy(float)[position], treecf.Target.probability(range=ranges[now])
            answer, spent = timed(other.explain, row, target=target, seed=0, backend="exact", time_budget_s=10)
            optimal = isinstance(answer, treecf.Counterfactual) and answer.proof == "optimal"
            theirs = spent, optimal, np.abs((answer.x_cf - row) / scale).sum() if optimal else np.nan
            lines.append((*one_row(exact, rows.iloc[[position]]), *theirs))
        seconds, done, least, _, their_seconds, their_done, their_least = np.array(lines, float).T
        yield {
            "task": name,
            "proved": done.mean(),
            "treecf proved": their_done.mean(),
            "ms per row": 1000 * seconds.mean(),
            "time ÷ treecf's": seconds.sum() / their_seconds.sum(),
            "for the median row": np.median(seconds / their_seconds),
            "optimum less treecf's, least": np.nanmin(least - their_least),
            "median": np.nanmedian(least - their_least),
            "most": np.nanmax(least - their_least),
        } | excess(nearest.explain(rows), least)


def forests(folder, quick):
    """100 fully grown trees on 11 numbers, for refused rows that `nearest` answers with four changes or more."""
    for name in list(TABLES)[:1] if quick else TABLES:
        task = generated(name, RandomForestClassifier(10 if quick else 100, random_state=0))
        rows, (exact, nearest) = task.test[task.model.predict(task.test) == 0].head(30 if quick else 200), both(task)
        changes = nearest.explain(rows).changes["row"].value_counts().sort_index()
        rows = rows.iloc[changes.index[changes >= 4][: 1 if quick else 40]]
        seconds, done, least, changed = one_by_one(exact, rows, name)
        far = done[changed >= 4]
        yield (
            summary(name, seconds, done)
            | {"rows whose own answer has four changes": len(far), "of them proved": far.sum() / max(len(far), 1)}
            | excess(nearest.explain(rows), least)
        )


def networks(folder, quick):
    """Two hidden layers of 20 and 10 units: scikit-learn's, and the same weights in torch, in single precision."""
    for name in NETWORKS[:1] if quick else NETWORKS:
        features, outcome = workbench.read(folder, name)
        train, test, labels, _ = train_test_split(features, outcome, test_size=0.2, random_state=0)
        model = workbench.encoded(MLPClassifier((20, 10), max_iter=300, random_state=0)).fit(train, labels)
        tasks = [workbench.Task(name, model, train, labels, test)]
        if not quick and len(tasks[0].numbers) == train.shape[1]:
            train, test = (pd.DataFrame(model[0].transform(rows), dtype="float32") for rows in (train, test))
            tasks.append(workbench.Task(f"{name}, torch", in_torch(model[-1]), train, labels, test))
        for task in tasks:
            rows, (exact, nearest) = task.test.head(2 if quick else 100), both(task)
            seconds, done, least, _ = one_by_one(exact, rows, task.name)
            yield summary(task.name, seconds, done) | excess(nearest.explain(rows), least)


def in_torch(network):
    import torch

    layers = []
    for weights, bias in zip(network.coefs_, network.intercepts_, strict=True):
        layers += [torch.nn.Linear(*weights.shape), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
    return torch.nn.Sequential(*layers[:-1])


def linear(folder, quick):
    """A batch of 100 rows; each time is the least of three runs."""
    for name in LOGISTIC[:1] if quick else LOGISTIC:
        task = workbench.task(folder, name)
        rows = task.test.head(5 if quick else 100)
        (exact, ours), (nearest, theirs) = (
            min((timed(explainer.explain, rows) for _ in range(3)), key=lambda run: run[1]) for explainer in both(task)
        )
        line = {"task": name, "proved": (exact.details["proof"] == "optimal").sum() / len(rows)}
        line |= {"ms per row": 1000 * ours / len(rows), "time ÷ `nearest`'s": ours / theirs}
        yield line | excess(nearest, exact.summary.set_index("row")["distance"])


def brute_force(folder, quick):
    """Stops at the first disagreement. Counts the rows by their outcome."""
    seeds = range(2 if quick else 1_000)
    yield {"problems": len(seeds), **sum(map(check, tqdm(seeds, disable=None)), Counter())}


if __name__ == "__main__":
    workbench.run_parts(__doc__, [proved, peer, forests, networks, linear, brute_force])
