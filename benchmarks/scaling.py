"""Time and memory as the job grows, each run in a fresh process. Memory is the peak beyond the data itself.

python benchmarks/scaling.py DATA_FOLDER [rows reference-rows features jobs adult] [--quick]

Needs Linux, whose /proc gives a peak that can be reset.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import workbench
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LogisticRegression

import elsewise as ew


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def correlated(size, features, seed):
    """Five hidden factors and some noise, to two decimals."""
    mixing, rng = np.random.default_rng(0).normal(size=(5, features)), np.random.default_rng(seed)
    return pd.DataFrame((rng.normal(size=(size, 5)) @ mixing + rng.normal(size=(size, features))).round(2)).add_prefix(
        "x"
    )


def measure(model, data, rows, jobs=1):
    ew.Explainer(model, data[:100]).explain(rows[:2])  # loads the compiled kernels
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    explainer = ew.Explainer(model, data, n_jobs=jobs)
    ready = time.perf_counter()
    found = (explainer.explain(rows, progress=False).status["status"] == "found").mean()
    times = {"set-up s": ready - start, "explain s": time.perf_counter() - ready}
    if jobs > 1:  # or this process would wait minutes for its idle workers before it exits
        get_reusable_executor().shutdown()
    return times | {"found": found, "added MB": megabytes("VmHWM") - before, "peak MB": megabytes("VmHWM")}


def synthetic(rows=1_000, reference=10_000, features=10, jobs=1):
    data = correlated(reference, features, 1)
    model = LogisticRegression(C=1 / features).fit(data[:5000], data[:5000].iloc[:, :5].sum(axis=1) > 0)
    return measure(model, data, correlated(rows, features, 2), jobs)


def real(folder, name, rows):
    task = workbench.task(folder, name)
    return measure(task.model, task.train, task.test[:rows])


def apart(work, **settings):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, **settings).result()


def growing(name, sizes, quick, **fixed):
    if quick:
        return [{name: sizes[0]} | synthetic(rows=5, reference=300)]
    return [{name: size} | apart(synthetic, **{name: size}, **fixed) for size in sizes]


def rows(folder, quick):
    return growing("rows", [1_000, 10_000, 100_000], quick)


def reference_rows(folder, quick):
    return growing("reference", [10_000, 100_000, 1_000_000], quick)


def features(folder, quick):
    return growing("features", [10, 100, 1_000], quick, rows=200)


def jobs(folder, quick):
    """The memory is that of the first process alone."""
    lines = growing("jobs", [1, 2], quick, rows=30_000)
    return [line | {"speed-up": lines[0]["explain s"] / line["explain s"]} for line in lines]


def adult(folder, quick):
    return [apart(real, folder=folder, name="german/logistic" if quick else "adult/logistic", rows=100)]


if __name__ == "__main__":
    workbench.run_parts(__doc__, [rows, reference_rows, features, jobs, adult], digits=2)
