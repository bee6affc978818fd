import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

DATA = Path(os.environ.get("ELSEWISE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def pytest_addoption(parser):
    parser.addoption("--rewrite-output", action="store_true", help="write what the manual's examples print into it")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of the papers' data sets. Tests that need it skip without it, except in CI."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data sets in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def shared_table(data_folder):
    read = cache(lambda name: pd.read_csv(data_folder / f"{name}.csv.gz"))
    return lambda name: read(name).copy()
