"""Shared actions: against a greedy cover, on rows that the search never saw, and at scale.

The greedy cover is sensitive to the answers that it starts from: other, equally near ones can undo our whole gain on
COMPAS. It also ignores the laws, so it may age people by decades and leave their age band as it was.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from workbench import DEPLOYED, Task, deployed, run_parts

import elsewise as ew

K = 4
Line = dict[str, Any]


def by_hand(task: Task, rows: pd.DataFrame, actions: pd.DataFrame) -> np.ndarray:
    """(actions, rows): the cost of following each line of a table of actions, or NaN where the model still refuses."""
    costs = []
    for _, lines in actions.groupby("action"):
        changed = rows.copy()
        for feature, add, level in lines[["feature", "add", "set"]].itertuples(index=False):
            if feature in task.numbers:
                room = task.train[feature].agg(["min", "max"]).to_numpy() - rows[[feature]].to_numpy()
                changed[feature] = rows[feature] + np.clip(add, room[:, 0].clip(max=0), room[:, 1].clip(min=0))
            else:
                changed.loc[:, feature] = level
        moves = (changed[task.numbers] - rows[task.numbers]).abs() / task.train[task.numbers].std()
        swaps = (changed != rows).drop(columns=task.numbers)
        costs.append((moves.sum(axis=1) + swaps.sum(axis=1)).where(task.model.predict(changed) == 1))
    return np.array(costs, float)


def greedy_cover(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    """The best `K` among the rows' own nearest answers and their doubles, by greedy choice and then by swaps."""
    changes = _explainer(task, "nearest").explain(rows, 1).changes
    single = changes.assign(
        action=changes["row"], add=changes["new_number"] - changes["old_number"], set=changes["new"]
    )
    both = pd.concat([single, single.assign(action=single["action"] + len(rows), add=2 * single["add"])])
    costs = np.nan_to_num(by_hand(task, rows, both), nan=1e6)
    chosen = np.zeros(K, int)
    for turn in range(5 * K):
        others = np.delete(chosen[: turn + 1], turn % K)
        chosen[turn % K] = np.fmin(costs, costs[others].min(axis=0, initial=1e6)).sum(axis=1).argmin()
    return both[both["action"].isin(np.unique(both["action"])[chosen])]


def quality(folder: Path, quick: bool) -> Iterator[Line]:
    for task in _tasks(folder, quick):
        rows = task.test[: 10 if quick else 100]
        _explainer(task).shared_actions(rows[:2], 1)  # loads the kernels
        start = time.process_time()
        plain = greedy_cover(task, rows)
        middle = time.process_time()
        ours = _explainer(task).shared_actions(rows, 1, k=K).actions
        ratio = (time.process_time() - middle) / (middle - start)
        (served, cost), (plain_served, plain_cost) = (_outcome(task, rows, table) for table in (ours, plain))
        yield {
            "task": task.name,
            "served": served,
            "served, greedy": plain_served,
            "cost": cost,
            "cost, greedy": plain_cost,
            "time ratio": ratio,
        }


def held_out(folder: Path, quick: bool) -> Iterator[Line]:
    for task in _tasks(folder, quick):
        rows = task.test.sample(frac=1, random_state=0)[: 20 if quick else None]
        seen, unseen = rows[::2], rows[1::2]
        actions = _explainer(task).shared_actions(seen, 1, k=K).actions
        (served, cost), (other_served, other_cost) = (_outcome(task, half, actions) for half in (seen, unseen))
        yield {
            "task": task.name,
            "rows in a half": len(seen),
            "served": served,
            "served, other half": other_served,
            "cost": cost,
            "cost, other half": other_cost,
        }


def scaling(folder: Path, quick: bool) -> Iterator[Line]:
    """Refused rows of Adult, drawn with replacement, each with a survey weight from another so that few repeat."""
    task = deployed(folder, "german/logistic" if quick else "adult/lightgbm")
    explainer, rng = _explainer(task), np.random.default_rng(0)
    explainer.shared_actions(task.test[:2], 1)
    for size in (20,) if quick else (1_000, 10_000, 100_000):
        rows = task.test.sample(size, replace=True, random_state=0).reset_index(drop=True)
        rows = rows if quick else rows.assign(fnlwgt=rng.choice(task.train["fnlwgt"], size))
        start = time.process_time()
        summary = explainer.shared_actions(rows, 1, k=K).summary
        seconds = time.process_time() - start
        yield {"rows": size, "seconds": seconds, "ms a row": 1e3 * seconds / size, "served": summary["share"].sum()}


def _tasks(folder: Path, quick: bool) -> Iterator[Task]:
    return (deployed(folder, name) for name in (["german/logistic"] if quick else DEPLOYED))


def _explainer(task: Task, method: str = "codice") -> ew.Explainer:
    return ew.Explainer(task.model, task.train, method=method, constraints=task.constraints)


def _outcome(task: Task, rows: pd.DataFrame, actions: pd.DataFrame) -> tuple[float, float]:
    cheapest = pd.DataFrame(by_hand(task, rows, actions)).min()
    return float(cheapest.notna().mean()), float(cheapest.mean())


if __name__ == "__main__":
    run_parts(__doc__, [quality, held_out, scaling])
