"""The benchmark's quick mode runs. Times are never asserted."""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import pandas as pd


def test_the_benchmark_runs_and_finds_no_wrong_answer(data_folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    serving = import_module("serving")
    made = serving.deployed(data_folder, serving.TASKS[0])
    with serving.served(made) as server:  # one server for all three parts, since starting it is most of their cost
        monkeypatch.setattr(serving, "served", lambda _: nullcontext(server))
        overhead, beside, load = (pd.DataFrame(part(data_folder, True)) for part in serving.PARTS)
    assert (overhead["/api/explain (ms)"] > 0).all()
    assert beside["Route"].tolist() == ["/healthz", "/api/predict"]
    assert load["Requests so far"].iloc[-1] == 80
    assert load[["Errors", "Wrong"]].to_numpy().sum() == 0
