"""A small loan problem for the batch tests. Run as a script, it is a client that a test can kill."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import elsewise as ew
from elsewise.methods.base import EVERYTHING, Method
from elsewise.methods.problem import Proposals

TABLES = ("counterfactuals", "summary", "changes", "status", "details")
MARK = 11.125  # an income that no other row has


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.uniform(10, 90, count).round(1),
            "debts": rng.integers(0, 30, count),
            "city": rng.choice(["01", "Bern", "São Paulo/SP"], count),
            "owner": rng.random(count) < 0.5,
        }
    )


def approve(rows):
    score = rows["income"].fillna(0) - 2 * rows["debts"].fillna(0) + 10 * (rows["city"] == "Bern") - 30
    chance = 0.5 + score.to_numpy(float) / 400
    return np.column_stack([1 - chance, chance])


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


@dataclass(frozen=True)
class Borrow(Method):
    """Proposes real rows, which is quick. Through the folder `control`, a test watches it and holds it up."""

    control: str = ""
    rivals: tuple = ()
    serves = EVERYTHING

    def propose(self, problem, n):
        self.note("chunk")
        if self.control and (problem.rows[:, 0] == MARK).any():
            self.note("held")
            wait_until(lambda: not Path(self.control, "hold").exists(), "the release")
            if Path(self.control, "interrupt").exists():
                raise KeyboardInterrupt
            if Path(self.control, "die").exists():
                os._exit(1)
        real = problem.reference.sample(12)
        return Proposals(np.repeat(np.arange(len(problem.rows)), len(real)), np.tile(real, (len(problem.rows), 1)))

    def note(self, event):
        if self.control:
            Path(self.control, f"{event}-{os.getpid()}-{uuid4().hex}").touch()

    def __setstate__(self, state):
        self.__dict__.update(state)
        self.note("received")


def noted(control, event):
    """The process of each time that the event happened."""
    return [int(path.name.split("-")[1]) for path in Path(control).glob(f"{event}-*")]


def explainer(control="", model=approve, data=None, **settings):
    data = applicants(120, 0) if data is None else data
    return ew.Explainer(model, data, **{"method": Borrow(str(control))} | settings)


def guarded_explainer(control):
    """With all that could differ between two processes: a set, a function and a model among the settings."""
    rules = ew.Constraints(immutable={"owner", "city"}, rules=[lambda rows: rows["debts"] < rows["income"]])
    return explainer(method=Borrow(str(control), (approve,)), constraints=rules)


def marked_rows():
    rows = applicants(90, 1)
    rows.loc[45, "income"] = MARK
    return rows


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def assert_same(job, result):
    """The job's tables hold what one plain `explain` of all rows gives, and each has one schema."""
    keys = result.summary[["row", "rank"]]
    expected = {
        "counterfactuals": pd.concat([keys, pd.DataFrame(result.counterfactuals).reset_index(drop=True)], axis=1),
        "summary": result.summary,
        "changes": result.changes.astype({"feature": str}),
        "status": result.status.reset_index(drop=True).reset_index(),
        "details": result.details,
    }
    assert len(result.summary)
    for table, frame in expected.items():
        assert len({pq.read_schema(file) for file in job.files(table)}) == 1
        stored = cells(job.read(table).iloc[:, -frame.shape[1] :])
        for ours, theirs in zip(stored, cells(frame), strict=True):
            assert all(a == b or abs(a - b) < 1e-9 for a, b in zip(ours, theirs, strict=True)), (table, ours, theirs)
    counts = result.status["status"].value_counts()
    assert [job.found, job.already_met, job.not_found] == [
        counts.get(s, 0) for s in ("found", "already_met", "not_found")
    ]
    assert (job.rows, job.counterfactuals, job.finished) == (len(result.status), len(result.summary), True)


def stamps(out):
    """Changes if a finished part is written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(out).glob("parts/*/*")}


if __name__ == "__main__":
    from batch.loans import guarded_explainer

    address, control, source, out = sys.argv[1:]
    ew.batch.explain(guarded_explainer(control), source, out, 1, client=address, chunk_size=10)
