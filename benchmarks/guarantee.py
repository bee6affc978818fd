"""The long form of the tests' guarantee, and how often the search finds an answer that exists.

python benchmarks/guarantee.py DATA_FOLDER [cases exact brute-force tight surface] [--quick]
"""

import sys
from collections import Counter
from itertools import count, islice
from pathlib import Path

import numpy as np
import workbench
from joblib import Parallel, delayed
from scipy.spatial import KDTree
from sklearn.datasets import make_s_curve, make_swiss_roll
from sklearn.svm import SVC
from tqdm import tqdm

import elsewise as ew

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from cases import run_case, suits_exact
from discrete import shares

TABLES, ROWS_PER_CALL = 400, (1, 1, 3, 5, 40, 80, 120)
COUNTED = {
    "tables": "tables and models",
    "calls": "calls, each under its own constraints",
    "rows": "cases",
    "compiled": "cases on a compiled model",
    "failing": "cases on a model that fails on some rows",
    "refused": "cases refused by `likely`, since too few rows meet the target",
    "answers": "answers checked",
    "sentences": "of them, followed as worded in 60 ways",
    "ranges": "of them, worded with a range",
    "impossible": 'rows with the cause "impossible"',
    "data_limits": 'rows with the cause "data_limits"',
    "listed": "of both, checked against every candidate",
    "sampled": "of both, checked against a sample",
}
PROTECTED = {
    "german": {"immutable": ["personal_status_sex", "foreign_worker"], "increase": ["age"]},
    "adult": {"immutable": ["sex", "race", "native_country"], "increase": ["age", "education_num", "education"]},
}


def cases(folder, quick):
    """A case is one asked row, with a random table, model, target and set of constraints. Any fault raises."""
    return checked(range(1000, 1000 + TABLES), ROWS_PER_CALL, None, quick)


def exact(folder, quick):
    """The same check of the exact method, whose cases take longer."""
    return checked(list(islice(filter(suits_exact, count()), 1 if quick else 60)), (1, 4, 5, 10), "exact", quick)


def checked(seeds, sizes, method, quick):
    seeds, sizes = (seeds[:1], sizes[:2]) if quick else (seeds, sizes)
    work = (delayed(run_case)(seed, sizes, method) for seed in seeds)
    done = Parallel(1 if quick else -1, return_as="generator_unordered")(work)
    counts = sum(tqdm(done, total=len(seeds), disable=None), Counter(tables=len(seeds)))
    return [{"what": what, "count": f"{counts[key]:,}"} for key, what in COUNTED.items()]


def brute_force(folder, quick):
    seeds = range(100, 101 if quick else 160)
    return [
        dict(zip(("method", "answered %", "optimal %"), (method, *100 * np.array(shares(seeds, method))), strict=True))
        for method in ("nearest", "codice")
    ]


def tight(folder, quick):
    """At most three changes, against the same number of rows that random feasible candidates answer."""
    lines = []
    for name in ["german/logistic"] if quick else [f"{d}/{m}" for d in PROTECTED for m in ("logistic", "histogram")]:
        task = workbench.task(folder, name)
        order = {}
        if "education" in task.train:
            order["education"] = list(task.train.groupby("education")["education_num"].first().sort_values().index)
        stated = workbench.nothing_assumed(task.train, **PROTECTED[name.split("/")[0]], order=order, max_changes=3)
        rows, tries = task.test[: 3 if quick else 100], 500 if quick else 100_000
        found = ew.Explainer(task.model, task.train, constraints=stated).explain(rows).status["status"] == "found"
        by_chance = np.array(
            [random_search(task, stated, rows[i : i + 1], tries) for i in tqdm(range(len(rows)), disable=None)]
        )
        counts = {"elsewise": found.sum(), "random": by_chance.sum(), "random only": (by_chance & ~found).sum()}
        lines.append({"task": name, "rows": len(rows)} | counts)
    return lines


def random_search(task, stated, row, tries):
    rng, now = np.random.default_rng(0), task.model.predict(row)[0]
    options = {}
    for name in task.train.columns.difference(stated.immutable):
        values = stated.order.get(name) or (
            np.arange(task.train[name].min(), task.train[name].max() + 1)
            if name in task.numbers
            else task.train[name].unique()
        )
        own, values = row[name].item(), np.array(values)
        if name in stated.increase:
            values = values[list(values).index(own) :] if name in stated.order else values[values >= own]
        options[name] = values if len(values) else np.array([own])
    for size in np.diff(np.geomspace(1, tries + 1, 6).astype(int)):  # most rows are answered long before the last
        chosen = rng.random((size, len(options))).argsort(axis=1) < stated.max_changes
        changed = {
            name: np.where(chosen[:, i], rng.choice(values, size), row[name].item())
            for i, (name, values) in enumerate(options.items())
        }
        if (task.model.predict(row.iloc[np.zeros(size, int)].assign(**changed)) != now).any():
            return True
    return False


def surface(folder, quick):
    """The mean distance of answers from the true surface, in standard deviations."""
    lines = []
    for name, make in {"S-curve": make_s_curve, "Swiss roll": make_swiss_roll}.items():
        points, along = make(300 if quick else 2000, random_state=1)
        truth, points = KDTree(make(200_000, random_state=2)[0] / points.std(axis=0)), points / points.std(axis=0)
        model, line = SVC().fit(points, along > np.median(along)), {"data": name}
        for method in ("codice", "codice-paper", "nearest"):
            answers = ew.Explainer(model, points, method=method).explain(points[: 3 if quick else 100]).counterfactuals
            line[method] = truth.query(answers)[0].mean()
        lines.append(line)
    return lines


if __name__ == "__main__":
    workbench.run_parts(__doc__, [cases, exact, brute_force, tight, surface])
