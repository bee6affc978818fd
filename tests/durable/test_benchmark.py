"""The benchmark behind the manual's figures still runs."""

import os
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.parametrize("part", ["rates", "drift"])
def test_every_row_is_answered(part, data_folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    monkeypatch.setattr(os, "environ", os.environ.copy())  # it pins the number of threads as it is imported
    assert set(pd.DataFrame(getattr(import_module("durable"), part)(data_folder, True))["answered"]) == {1}
