"""How many people keep their plan through three retrainings, under `codice` and under `durable`?

python benchmarks/follow_up.py DATA_FOLDER [retrainings speed] [--quick]

The first model is fitted to 70 % of the training rows, and each retraining adds another 10 %. Before each one, every
person goes a further quarter of the way on each number of their first answer. A person has kept their plan if every
follow-up says `kept` or `met`.
`speed` gives the time of a follow-up over that of a fresh search, by the default method. It is for up to 1,000
people who have gone a quarter of the way, under the same model.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
import warnings

import pandas as pd
import workbench
from sklearn.base import clone

import elsewise as ew

TASKS = ("german/logistic", "diabetes/histogram", "compas/xgboost")
SHARES = (0.7, 0.8, 0.9, 1.0)  # of the training rows, for each model in turn
PEOPLE, TIMED = 60, 1_000


def on_the_way(result, share):
    """The rows, after that share of what is left of each number in their first answers."""
    rows = result.rows.copy()
    answers = result.counterfactuals[(result.summary["rank"] == 1).to_numpy()]
    for name in rows.select_dtypes("number"):
        start = rows.loc[answers.index, name]
        moved = start + share * (answers[name] - start)
        rows.loc[answers.index, name] = moved.round().astype(start.dtype) if start.dtype.kind == "i" else moved
    return rows


def timed(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def time_against_a_search(task, quick):
    explainer = ew.Explainer(task.model, task.train, constraints=task.constraints)
    refused = pd.concat([task.test, task.train[task.model.predict(task.train) == 0]])
    earlier = explainer.explain(refused[: 3 if quick else TIMED], 1)
    today = on_the_way(earlier, 1 / 4)
    times = [(timed(explainer.follow_up, earlier, today), timed(explainer.explain, today, 1)) for _ in range(3)]
    following, searching = map(min, zip(*times, strict=True))
    return {"people": len(today), "time": following / searching}


def followed(task, method, quick):
    def explainer(share):
        data, labels = (part[: round(share * len(part))] for part in (task.train, task.labels))
        model = clone(task.model).fit(data, labels)
        return model, ew.Explainer(model, data, labels=labels, method=method, constraints=task.constraints)

    model, first = explainer(SHARES[0])
    result = first.explain(task.test[model.predict(task.test) == 0][: 3 if quick else PEOPLE], 1)
    advised = (result.status["status"] == "found").to_numpy()
    statuses = []
    for visit, share in enumerate(SHARES[1 : 2 if quick else None]):
        result = explainer(share)[1].follow_up(result, on_the_way(result, 1 / (4 - visit)))
        statuses.append(result.status["follow_up"][advised])
    visits = pd.concat(statuses, axis=1)
    return {
        "advised": len(visits),
        "kept their plan": visits.isin(["kept", "met"]).all(axis=1).sum(),
        "kept its features": visits.isin(["kept", "met", "adjusted"]).all(axis=1).sum(),
    }


def retrainings(folder, quick=False):
    tasks = [workbench.deployed(folder, name) for name in TASKS[: 1 if quick else None]]
    return [
        {"task": task.name, "method": method} | followed(task, method, quick)
        for task in tasks
        for method in ("codice", "durable")
    ]


def speed(folder, quick=False):
    return [
        {"task": name} | time_against_a_search(workbench.deployed(folder, name), quick)
        for name in TASKS[: 1 if quick else None]
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    workbench.run_parts(__doc__, [retrainings, speed], digits=2)
