import json
from pathlib import Path

import pandas as pd

from elsewise.cli.model_files.loading import load_model


def test_the_demos_advice_is_valid_healthy_and_in_words(run, request, refits):
    said = run("demo")
    assert "Warning" not in said.err
    assert all(words in said.out for words in ("Efron", "mg/dL", "BMI", "after the model is retrained"))
    answers, patients = pd.read_csv("elsewise-demo/counterfactuals.csv"), pd.read_csv("elsewise-demo/diabetes.csv")
    model = load_model("elsewise-demo/model.skops", patients).model
    assert model.score(patients, patients["progression"]) > 0.45
    assert answers["row"].nunique() >= 15 and model.predict(answers).max() <= 140
    before = patients.iloc[answers["row"]].reset_index(drop=True)
    rise = (answers - before)[patients.columns.drop("progression")]
    assert (rise[["age", "sex"]] == 0).all(axis=None) and (rise["hdl"] >= 0).all()
    assert (rise.drop(columns="hdl") <= 0).all(axis=None) and (rise["bmi"] >= -0.15 * before["bmi"] - 1e-9).all()
    assert pd.read_csv("elsewise-demo/summary.csv")["possible"].all()
    assert json.loads(Path("elsewise-demo/run.json").read_text())["survival"]["answers"] == len(answers)

    request.getfixturevalue("no_report")
    assert run("demo").out.endswith("--overwrite\n")
    Path("elsewise-demo/limits.toml").write_text("max_changes = 1")
    assert "already holds 'limits.toml'" in run("demo --overwrite", 2).err
    Path("elsewise-demo/limits.toml").unlink()
    Path("elsewise-demo/run.json").write_text("{}")
    assert "--overwrite" in run("demo", 2).err


def test_the_served_demo_leaves_no_file(run, monkeypatch):
    served = []
    monkeypatch.setattr("elsewise.cli.serve.run", lambda options: served.append((options, options.data.exists())))
    run("demo --serve --port 0")
    ((options, had_data),) = served
    assert had_data and (options.host, options.port) == ("127.0.0.1", 0)
    assert not options.data.exists() and not list(Path().iterdir())
