"""Could a person follow the advice, and how long does one wait for it? On the kinds of model that people deploy.

python benchmarks/advice.py DATA_FOLDER [quality latency first-start] [--quick]

Needs: pip install lightgbm xgboost
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import time
import warnings
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import workbench
from tqdm import tqdm

import elsewise as ew

OVERSHOOT = 1.5  # times each change
SMALL_PROGRAM = """
import elsewise as ew
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingClassifier

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
ew.Explainer(GradientBoostingClassifier(random_state=0).fit(X, y > 140), X).explain(X.head(1), False).describe()
"""


def tasks(folder, quick):
    for name in tqdm(["german/logistic"] if quick else workbench.DEPLOYED, disable=None):
        task = workbench.deployed(folder, name)
        yield task, task.test[: 3 if quick else 100], task.constraints


def overshot(task, rows, answers):
    """The answers with every number moved further, though not out of the data's range."""
    old, new, seen = rows.loc[answers.index, task.numbers], answers[task.numbers], task.train[task.numbers]
    further = (old + OVERSHOOT * (new - old)).clip(
        new.clip(upper=seen.min(), axis=1), new.clip(lower=seen.max(), axis=1)
    )
    return answers.assign(**further)


def has_room(task, rows, result):
    """For each answer, whether its proved ranges hold the overshoot."""
    changes, lines = result.changes.dropna(subset="new_number"), result.summary.set_index("row")
    further = overshot(task, rows, result.counterfactuals).set_axis(lines.index)
    wanted = [further.loc[change.row, change.feature] for change in changes.itertuples()]
    holds = changes["open_ended"] | ((changes["works_from"] <= wanted) & (changes["works_to"] >= wanted))
    return holds.groupby(changes["row"]).all().reindex(lines.index, fill_value=True) & lines["ranges_proved"]


def quality(folder, quick):
    lines = []
    for task, rows, constraints in tasks(folder, quick):
        for method in ("codice", "nearest"):
            result = ew.Explainer(task.model, task.train, method=method, constraints=constraints).explain(rows, 1)
            answers = result.counterfactuals
            shares = {
                "valid": task.model.predict(answers).sum() / len(rows),
                "possible": result.summary["possible"].mean(),
                "needed": result.changes.groupby("row")["needed"].all().mean(),
                "further": task.model.predict(overshot(task, rows, answers)).mean(),
                "room": has_room(task, rows, result).mean(),
            }
            lines.append(
                {"task": task.name, "method": method} | shares | {"distance": result.summary["distance"].mean()}
            )
    return lines


def latency(folder, quick):
    """CPU milliseconds, as medians over five turns, since a machine's speed drifts. One row is the median of 30 calls.

    `ratio` is one row over one prediction, and `model's share` the part of that row's time spent in the model itself.
    """
    lines = []
    for task, rows, constraints in tasks(folder, quick):
        for path, compile in {"compiled": True, "black box": False}.items():
            start = time.process_time()
            explainer = ew.Explainer(ew.Model(task.model, compile=compile), task.train, constraints=constraints)
            set_up = {"task": task.name, "path": path, "set-up s": time.process_time() - start}
            turns = pd.DataFrame([turn(task.model, explainer, rows) for _ in range(1 if quick else 5)])
            lines.append(set_up | turns.median().to_dict())
    return lines


def turn(model, explainer, rows):
    costs = []

    def explain(row):
        result = explainer.explain(row, 1)
        costs.append(result.run["cost"])
        return result.counterfactuals

    start = time.process_time()
    explainer.explain(rows, 1)
    in_a_batch = 1000 * (time.process_time() - start) / len(rows)
    one_row, predict = workbench.one_row_ms(explain, rows), workbench.one_row_ms(model.predict_proba, rows)
    return {
        "in a batch": in_a_batch,
        "one row": one_row,
        "predict": predict,
        "ratio": one_row / predict,
        "model's share": np.median([cost["model_seconds"] / cost["seconds"] for cost in costs]),
        "calls": np.mean([cost["model_calls"] for cost in costs]),
    }


def first_start(folder, quick):
    """Seconds by the clock for a small program, with no compiled kernels and then with them. `quick` keeps them."""
    lines = []
    for _ in range(1 if quick else 3):
        with TemporaryDirectory() as cache:
            seconds, env = {}, os.environ | ({} if quick else {"NUMBA_CACHE_DIR": cache})
            for name in ("first", "later"):
                start = time.perf_counter()
                subprocess.run([sys.executable, "-W", "ignore", "-c", SMALL_PROGRAM], env=env, check=True)
                seconds[name] = time.perf_counter() - start
        lines.append(seconds | {"ratio": seconds["first"] / seconds["later"]})
    return lines


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the network's, that it has not converged
    workbench.run_parts(__doc__, [quality, latency, first_start], digits=2)
