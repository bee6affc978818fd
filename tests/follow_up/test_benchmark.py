"""The benchmark behind the guide's figures still runs. Times are never asserted."""

import os
from importlib import import_module
from pathlib import Path


def test_people_are_followed(data_folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    monkeypatch.setattr(os, "environ", os.environ.copy())  # it pins the number of threads as it is imported
    benchmark = import_module("follow_up")
    for line in benchmark.retrainings(data_folder, True):
        assert 0 < line["kept their plan"] <= line["kept its features"] <= line["advised"] == 3
    assert benchmark.speed(data_folder, True)[0]["people"] == 3
