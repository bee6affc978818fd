"""The open question of Domnich & Vicente: how far do answers move under noise in the data, and retraining?"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from papers.comparison import classification
from papers.contest import Contest, enter
from papers.run import Run, mean_interval

METHODS = ["codice-paper", "codice-l1", "codice"]
NOISE = 0.05  # standard deviations


def noisy(table: pd.DataFrame, data: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Within the data's range, and whole numbers stay whole."""
    moved = (table + NOISE * data.std().to_numpy() * rng.normal(size=table.shape)).clip(data.min(), data.max(), axis=1)
    return moved.round(dict.fromkeys(table.select_dtypes("integer"), 0)).astype(table.dtypes)


def noisy_data(contest: Contest, rng: np.random.Generator) -> Contest:
    return replace(contest, task=replace(contest.task, train=noisy(contest.task.train, contest.task.train, rng)))


def noisy_rows(contest: Contest, rng: np.random.Generator) -> Contest:
    return replace(contest, rows=noisy(contest.rows, contest.task.train, rng))


def retrained(contest: Contest, rng: np.random.Generator) -> Contest:
    task, drawn = contest.task, rng.integers(len(contest.task.train), size=len(contest.task.train))
    return replace(contest, task=replace(task, model=clone(task.model).fit(task.train.iloc[drawn], task.labels[drawn])))


# Every run has a new seed, so the first line is the floor that the search's own randomness sets.
DISTURBANCES: dict[str, Callable[[Contest, np.random.Generator], Contest]] = {
    "seed only": lambda contest, _: contest,
    "noise in the data": noisy_data,
    "noise in the row": noisy_rows,
    "retraining": retrained,
}


def disturb(contest: Contest, method: str, repeats: int) -> pd.DataFrame:
    """By disturbance and row: the advice's `size`, its `shift`, and whether the disturbed model `accepts` the old one.

    Rows whose own decision changes are left out, because they then have another target.
    """
    first, scale = enter(contest, method).counterfactuals, contest.task.train.std()
    advice, own, lines = (first - contest.rows) / scale, contest.task.model.predict(contest.rows), {}
    for name, disturbance in DISTURBANCES.items():
        for seed in range(1, repeats + 1):
            other = disturbance(contest, np.random.default_rng(seed))
            again = (enter(other, method, seed).counterfactuals - other.rows) / scale
            decide = other.task.model.predict
            accepts = pd.Series(decide(first) == contest.task.model.predict(first), first.index, float)
            measures = {"size": advice.abs().mean(axis=1), "shift": (again - advice).abs().mean(axis=1)}
            alike = contest.rows.index[decide(other.rows) == own]
            lines[name, seed] = pd.DataFrame(measures | {"accepts": accepts}).loc[alike]
    return pd.concat(lines, names=["disturbance", "seed", "row"]).groupby(["disturbance", "row"]).mean()


def stability(run: Run) -> None:
    shifts, survival = [], []
    for name in run.size(["diabetes", "breast_cancer"], ["diabetes"]):
        contest = classification(run, name)
        found = {
            method: run.piece(f"stability {name} {method}", disturb, contest, method, run.size(5, 1))
            for method in run.size(METHODS, METHODS[:2])
        }
        for disturbance in DISTURBANCES:
            shift = {method: lines.loc[disturbance, "shift"] for method, lines in found.items()}
            shifts.append(
                {"Data": name, "Disturbance": disturbance}
                | {f"`{method}`": values.mean() for method, values in shift.items()}
                | {"Diffusion minus L1": mean_interval(shift["codice-paper"] - shift["codice-l1"])}
            )
        survival += [
            {
                "Data": name,
                "Method": f"`{method}`",
                "Size of the change": lines.loc["seed only", "size"].mean(),
                "Still valid after retraining": mean_interval(lines.loc["retraining", "accepts"]),
            }
            for method, lines in found.items()
        ]
    run.table("stability", "Stability: the mean shift of the advice, in standard deviations", pd.DataFrame(shifts))
    run.table("survival", "Stability: old answers before a retrained model", pd.DataFrame(survival))
