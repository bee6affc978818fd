"""Throughput and peak memory of a batch job on a local Dask cluster of two workers.

    python benchmarks/million_rows.py [ROWS] [--method NAME] [--dask-profiler]

The source is one Parquet file with a single row group, which is the hardest shape. Every row misses the target.
"""

import argparse
import multiprocessing
import os
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import numpy as np
import pandas as pd
from distributed import Client
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import elsewise as ew

WORKERS = 2


def applicants(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 70, count)
    income = (rng.lognormal(3, 0.4, count) + 0.4 * age).round(1)
    return pd.DataFrame(
        {
            "age": age,
            "income": income,
            "loan": (income * rng.uniform(0.2, 3, count)).round(1),
            "months": rng.integers(6, 61, count),
            "savings": rng.exponential(10, count).round(1),
            "housing": rng.choice(["own", "rent", "free"], count),
        }
    )


def fitted_model(data):
    score = data["savings"] / 10 - data["loan"] / data["income"] + (data["housing"] == "own") + data["months"] / 100
    approved = score + np.random.default_rng(1).normal(0, 0.5, len(data)) > 0
    encoder = make_column_transformer((OneHotEncoder(), ["housing"]), remainder=StandardScaler())
    return make_pipeline(encoder, LogisticRegression()).fit(data, approved)


def write_refused(model, count, path):
    rows = applicants(3 * count + 100, seed=2)
    rows[~model.predict(rows)].head(count).to_parquet(path, index=False, row_group_size=count)


def peak_megabytes():
    """Linux only. `getrusage` will not do: a spawned process starts with its parent's peak."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def print_memory(when, client):
    workers = ", ".join(f"{peak:,.0f} MB" for peak in client.run(peak_megabytes).values())
    print(f"peak memory {when}: client and scheduler {peak_megabytes():,.0f} MB; workers {workers}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--method", default="codice")
    parser.add_argument("--dask-profiler", action="store_true", help="leave it on; its history fills workers' memory")
    options = parser.parse_args()
    dask.config.set({"distributed.worker.profile.enabled": options.dask_profiler})
    data = applicants(5_000, seed=0)
    model = fitted_model(data)
    explainer = ew.Explainer(model, data, method=options.method, constraints=ew.Constraints(immutable=["age"]))
    explainer.explain(data.head(20), True)  # compiles the kernels, if this is their first use
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }

    with TemporaryDirectory() as folder, Client(n_workers=WORKERS, threads_per_worker=1, **loopback) as client:
        source = Path(folder, "rows.parquet")
        # In a process of its own, so that the rows never count towards the client's memory.
        writer = multiprocessing.get_context("spawn").Process(target=write_refused, args=(model, options.rows, source))
        writer.start()
        writer.join()
        ew.batch.explain(explainer, data.head(200), Path(folder, "warm-up"), True, client=client)
        print_memory("after a warm-up of 200 rows", client)

        start = time.perf_counter()
        job = ew.batch.explain(explainer, source, Path(folder, "out"), True, client=client)
        seconds = time.perf_counter() - start
        print_memory("after the job", client)
        print(
            f"{job.rows:,} rows by {options.method} on {WORKERS} workers and {os.cpu_count()} cores: {seconds:,.1f} s"
        )
        print(f"{job.rows / seconds:,.0f} rows a second; {job.found:,} found, {job.not_found:,} not found")

        rows = job.read("status")["row"].to_numpy()
        valid = model.predict(job.read("counterfactuals")[data.columns]).mean()
        size = sum(path.stat().st_size for path in job.folder.rglob("*.parquet")) / 1e6
        print(f"each row once: {np.array_equal(rows, np.arange(options.rows))}; valid by the model: {valid:.2%}")
        print(f"{len(job.files('status')):,} parts, {size:,.1f} MB")


if __name__ == "__main__":
    main()
