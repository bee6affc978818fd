"""How often `by_group` claims a gap between groups that were drawn at random, and how often it finds a real one.

python benchmarks/group_gaps.py DATA_FOLDER [random-groups real-gaps] [--quick]
"""

from dataclasses import replace
from functools import cache

import numpy as np
import workbench
from tqdm import tqdm

import elsewise as ew

AUDITS, ROWS = 250, 300
TASKS = ("german/logistic", "adult/lightgbm", "compas/xgboost")
SHARES = {
    "2 equal": [0.5, 0.5],
    "2, one of 10 %": [0.9, 0.1],
    "5 unequal": [0.4, 0.25, 0.2, 0.1, 0.05],
    "12 equal": [1 / 12] * 12,
}


@cache
def explained(folder, name, rows):
    """Only one change is allowed, so that some rows have no answer and both measures are tested."""
    task = workbench.deployed(folder, name)
    limits = workbench.nothing_assumed(task.train, task.immutable, max_changes=1)
    refused = task.train[task.model.predict(task.train) == 0]
    explainer = ew.Explainer(task.model, task.train, method="nearest", constraints=limits)
    return explainer.explain(refused[:rows], ew.Probability(1, 0.7), progress=False)


def claims_a_gap(result, groups):
    return bool((result.by_group(groups)[["answered_p", "effort_p"]] < 0.05).any(axis=None))


def random_groups(folder, quick):
    """The share of audits that claim a gap, where there is none."""
    rng, audits = np.random.default_rng(0), 3 if quick else AUDITS
    for name in TASKS[: 1 if quick else None]:
        result = explained(folder, name, 40 if quick else ROWS)
        rows = len(result.status)
        line = {"task": name, "rows": rows, "answered": len(result.summary)}
        for design, shares in SHARES.items():
            draws = rng.choice(len(shares), (audits, rows), p=shares)
            line[design] = np.mean([claims_a_gap(result, draw) for draw in tqdm(draws, design, disable=None)])
        yield line


def real_gaps(folder, quick):
    """The share of audits that find a gap, where the efforts of a random half of the rows are multiplied."""
    rng, audits = np.random.default_rng(0), 3 if quick else AUDITS
    for name in TASKS[: 1 if quick else None]:
        result = explained(folder, name, 40 if quick else ROWS)
        summary, line = result.summary, {"task": name}
        for factor in (1.25, 1.5, 2):
            found = []
            for harder in rng.random((audits, len(result.status))) < 0.5:
                efforts = summary["distance"] * np.where(harder[summary["row"]], factor, 1)
                found.append(claims_a_gap(replace(result, summary=summary.assign(distance=efforts)), harder))
            line[f"effort × {factor}"] = np.mean(found)
        yield line


if __name__ == "__main__":
    workbench.run_parts(__doc__, [random_groups, real_gaps])
