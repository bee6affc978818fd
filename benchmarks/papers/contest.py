"""Several methods answer the same rows, and one evaluation scores them all."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from workbench import Task, nothing_assumed

import elsewise as ew


@dataclass(frozen=True)
class Contest:
    task: Task
    rows: pd.DataFrame
    target: ew.Change | None = None
    immutable: Sequence[str] = ()


@dataclass(frozen=True)
class Entry:
    counterfactuals: pd.DataFrame  # at most one per row, under the row's label
    on_data: float = float("nan")  # the share of them that lie among real rows
    set_up: float = float("nan")  # CPU seconds
    per_row: float = float("nan")


@dataclass(frozen=True)
class Scores:
    valid: dict[str, pd.DataFrame]  # by method: a line per asked row, blank where it has no valid answer
    real: pd.DataFrame  # real rows of the target class


def enter(contest: Contest, method: str | ew.methods.Method, seed: int = 0) -> Entry:
    start = time.process_time()
    rules = nothing_assumed(contest.task.train, list(contest.immutable))
    # Retraining needs the true outcomes. Every other method knows only the model and the rows, as in the papers.
    task, labels = contest.task, contest.task.labels if isinstance(method, ew.methods.Durable) else None
    explainer = ew.Explainer(task.model, task.train, method=method, constraints=rules, labels=labels, random_state=seed)
    ready = time.process_time()
    result = explainer.explain(contest.rows, contest.target, progress=False)
    per_row = (time.process_time() - ready) / len(contest.rows)
    return Entry(result.counterfactuals, result.summary["on_data"].mean(), ready - start, per_row)


def score(contest: Contest, entries: Mapping[str, Entry], metrics: Sequence[str], **settings: Any) -> Scores:
    task = contest.task
    answers = pd.concat({name: entry.counterfactuals for name, entry in entries.items() if len(entry.counterfactuals)})
    rows = contest.rows.loc[answers.index.get_level_values(1)]
    evaluation = ew.evaluate(
        task.model,
        task.train,
        rows,
        answers.set_axis(rows.index),
        contest.target,
        metrics=["validity", *metrics],
        labels=task.labels,
        constraints=nothing_assumed(task.train),
        permutations=0,
        **settings,
    )
    lines = evaluation.scores.set_axis(answers.index).query("validity == 1")
    everyone = lines.reindex(pd.MultiIndex.from_product([list(entries), contest.rows.index])).fillna({"validity": 0})
    return Scores({name: everyone.loc[name] for name in entries}, evaluation.baseline)
