import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from elsewise.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, request):
    """Runs a command line in this process, in an empty folder."""
    if "refits" not in request.fixturenames:
        monkeypatch.setattr("elsewise.cli.explain.is_cheap", lambda *_: False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ELSEWISE_DEBUG", "1")

    def run(line, status=0):
        ended = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert ended == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def applicants():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "case": [f"{number:04d}" for number in range(200)],
            "income": rng.integers(1000, 5000, 200),
            "debt": rng.uniform(0, 30, 200).round(1),
            "age": rng.integers(20, 70, 200),
            "job": rng.choice(["clerk", "=1+1", "[bold]chef"], 200),
        }
    )
    score = frame["income"] / 100 - frame["debt"] + 8 * (frame["job"] == "=1+1")
    return frame.assign(risk=np.where(score > 18, "good", "bad"))


@pytest.fixture(scope="session")
def linear(applicants):
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    return make_pipeline(encoder, LogisticRegression()).fit(applicants.iloc[:, 1:-1], applicants["risk"])


@pytest.fixture(scope="session")
def linear_bytes(linear):
    return skops.io.dumps(linear)


@pytest.fixture
def loans(run, applicants, linear_bytes, tmp_path):
    """loans.csv and linear.skops in the working folder."""
    applicants.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "linear.skops").write_bytes(linear_bytes)
    return applicants.copy()


@pytest.fixture
def refits():
    """Lets the command refit the model to measure survival, which other tests skip for its cost."""


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report is most of the cost of a small run."""
    monkeypatch.setattr("elsewise.explaining.result.Result.to_html", lambda *_, **__: None)


@pytest.fixture
def read():
    """Reads a CSV file of ours with pandas alone."""
    return lambda path: pd.read_csv(path, dtype={"case": str}).replace("'=1+1", "=1+1")


@pytest.fixture
def address():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster.scheduler_address
