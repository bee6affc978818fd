"""The exact method: how often and how fast it proves, whether it is right, and how far `nearest` is from it.

python benchmarks/exact.py DATA_FOLDER [proved peer linear brute-force] [--quick]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import workbench
from tqdm import tqdm

import elsewise as ew

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from small_problems import check

TREES_AND_LINEAR = [name for name in workbench.DEPLOYED if not name.endswith("network")]
BOOSTED = {"diabetes/boosted": 40, "breast_cancer/boosted": 20}  # rows
LOGISTIC = [f"{name}/logistic" for name in ("diabetes", "breast_cancer", "german", "compas", "adult")]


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


def one_by_one(explainer, rows, name):
    """For each row: the seconds, whether it was proved, and the distance if it was."""
    lines = []
    for position in tqdm(range(len(rows)), name, disable=None):
        result, seconds = timed(explainer.explain, rows.iloc[[position]])
        optimal = len(result.summary) and result.details["proof"].item() == "optimal"
        proved = optimal or result.status["cause"].item() in ("impossible", "data_limits")
        lines.append((seconds, proved, result.summary["distance"].item() if optimal else np.nan))
    return np.array(lines, float).T


def proved(folder, quick):
    """Rows that the model refuses, one at a time, with 10 s for each."""
    for name in TREES_AND_LINEAR[3:4] if quick else TREES_AND_LINEAR:
        task = workbench.deployed(folder, name)
        rows, (exact, nearest) = task.test.head(2 if quick else 100), both(task)
        seconds, done, least = one_by_one(exact, rows, name)
        line = {"task": name, "rows": len(rows), "proved": done.mean(), "median s": np.median(seconds)}
        yield line | {"slowest s": seconds.max()} | excess(nearest.explain(rows), least)


def peer(folder, quick):
    """Beside treecf's exact backend, with the same time for each row. Its optimum is over all real numbers."""
    import treecf

    for name in list(BOOSTED)[:1] if quick else BOOSTED:
        task = workbench.task(folder, name)
        rows, (exact, nearest) = task.test.head(1 if quick else BOOSTED[name]), both(task)
        seconds, done, least = one_by_one(exact, rows, name)
        train, scale = task.train.to_numpy(float), task.train.std().to_numpy()
        other = treecf.Explainer(task.model, background=train, normalizers=scale)
        ranges, theirs = [(0.5 + 1e-9, 1.0), (0.0, 0.5 - 1e-9)], []
        for row, now in zip(rows.to_numpy(float), task.model.predict(rows), strict=True):
            target = treecf.Target.probability(range=ranges[now])
            answer, spent = timed(other.explain, row, target=target, seed=0, backend="exact", time_budget_s=10)
            optimal = isinstance(answer, treecf.Counterfactual) and answer.proof == "optimal"
            theirs.append((spent, optimal, np.abs((answer.x_cf - row) / scale).sum() if optimal else np.nan))
        their_seconds, their_done, their_least = np.array(theirs, float).T
        yield {
            "task": name,
            "proved": done.mean(),
            "treecf proved": their_done.mean(),
            "time ÷ treecf's": seconds.sum() / their_seconds.sum(),
            "optimum less treecf's, least": np.nanmin(least - their_least),
            "median": np.nanmedian(least - their_least),
            "most": np.nanmax(least - their_least),
        } | excess(nearest.explain(rows), least)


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
    workbench.run_parts(__doc__, [proved, peer, linear, brute_force])
