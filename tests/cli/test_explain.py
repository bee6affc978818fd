import json
import shlex
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier

from elsewise.cli.model_files.loading import load_model

GIVEN = "explain loans.csv --label risk --model linear.skops --out out"
FILES = {"counterfactuals.csv", "changes.csv", "summary.csv", "status.csv", "report.html", "run.json"}
FILES |= {"counterfactuals.parquet", "details.csv", "result"}


def written(folder="out"):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def test_answers_are_valid_keyed_and_repeatable(run, loans, linear, read):
    said = run(f"{GIVEN} --id CASE --target GOOD --immutable Age --limit 4 -n 2 --seed 3 --group job")
    assert set(written()) == FILES | {"groups.csv"}
    answers, status = read("out/counterfactuals.csv"), read("out/status.csv")
    assert list(answers) == ["case", "row", "rank", "income", "debt", "age", "job"]
    assert set(linear.predict(answers)) == {"good"}
    assert list(status["row"]) == list(np.flatnonzero(linear.predict(loans) == "bad")[:4])
    for table in (answers, status, read("out/changes.csv"), read("out/summary.csv")):
        assert list(table["case"]) == list(loans["case"][table["row"]])
    assert list(answers["age"]) == list(loans["age"][answers["row"]])
    assert read("out/summary.csv")["after"].to_numpy() == pytest.approx(linear.predict_proba(answers)[:, 1])
    assert status["case"][0] in said.out
    assert status["case"][0] in Path("out/report.html").read_text()
    assert "4 rows: 4 answered" in said.out
    assert "Explaining 4 rows" in said.err

    first, record = written(), json.loads(Path("out/run.json").read_text())
    assert (record["seed"], record["target"], record["constraints"]) == (3, "good", {"immutable": ["age"]})
    assert record["files"]["model"]["sha256"] == sha256(Path("linear.skops").read_bytes()).hexdigest()
    assert "--overwrite" in run(shlex.join(record["command"]), 2).err
    assert written() == first
    run(shlex.join([*record["command"], "--overwrite"]))
    assert all(content == first[name] for name, content in written().items() if name.endswith(".csv"))


def test_a_trained_model_copes_with_messy_columns_and_loads_again(run, loans, read, no_report):
    messy = pd.concat([loans] * 4, ignore_index=True).assign(
        case=[f"c{number}" for number in range(800)],
        town=[f"town {number % 300}" for number in range(800)],
        day=[f"2024-01-{number % 28 + 1:02d}" for number in range(800)],
        owner=[True, False, None, True] * 200,
        empty=np.nan,
        risk=lambda frame: np.where(frame["risk"] == "good", 7, 3).astype(float),
    )
    messy.loc[::7, "debt"] = messy.loc[::9, "job"] = messy.loc[::50, "risk"] = np.nan
    messy.to_csv("messy.csv", index=False)
    said = run("explain messy.csv --label risk --target 7 --limit 2 --out out")
    assert "leaving out 16 with no label. Held-out accuracy 0.9" in said.out
    answers = read("out/counterfactuals.csv")
    loaded = load_model("out/model.skops", messy)
    assert loaded.features == ["income", "debt", "age", "job", "town", "owner"]
    assert list(loaded.model.predict(answers)) == [7, 7]
    assert list(answers["day"]) == list(messy["day"][answers["row"]])
    first = written()
    run("explain messy.csv --label risk --target 7 --limit 2 --out out --model out/model.skops --overwrite")
    assert all(written()[name] == first[name] for name in ("counterfactuals.csv", "model.skops"))


def test_typed_parquet_columns_can_be_learnt(run, loans, read, no_report):
    typed = loans.convert_dtypes().assign(
        band=pd.Categorical(["a", "b"] * 100),
        owner=pd.array([True, False, None, True] * 50),
        day=pd.date_range("2024-01-01", periods=200, tz="UTC"),
        risk=loans["risk"] == "good",
    )
    typed.loc[::9, ["job", "age"]] = pd.NA
    typed.to_parquet("typed.parquet")
    run("explain typed.parquet --label risk --target true --limit 1 --out out")
    assert list(read("out/status.csv")["status"]) == ["found"]


@pytest.mark.parametrize(
    ("flag", "holds"),
    [
        ("--change -0.10 -5%", lambda table: (table["after"] / table["before"]).between(0.9, 0.95)),
        ("--range none 1500", lambda table: (table["after"] <= 1500) & (table["before"] > 1500)),
    ],
)
def test_regression_targets(flag, holds, run, loans, read, no_report):
    loans.assign(risk=loans["income"] - 20 * loans["debt"]).to_csv("loans.csv", index=False)
    assert "Held-out R² 0.9" in run(f"explain loans.csv --label risk {flag} --limit 2 --out out").out
    assert list(holds(read("out/summary.csv"))) == [True, True]


def test_without_a_target_each_row_goes_to_the_other_class(run, loans, linear, read, no_report):
    run(f"{GIVEN} --limit 6")
    answers = read("out/counterfactuals.csv")
    assert set(linear.predict(loans[:6])) == {"good", "bad"}
    assert (linear.predict(answers) != linear.predict(loans[:6])).all()


def test_one_json_row_with_an_id_and_a_group_that_the_data_lacks(run, loans, linear, read):
    row = {"Ref": "1.10", "JOB": "Clerk", "Income": 1200, "debt": 20, "age": 30, "region": "far north"}
    Path("row.json").write_text(json.dumps(row))
    run(f"{GIVEN} --rows row.json --id ref --group Region --target good --at-least 0.9")
    assert Path("out/status.csv").read_text().splitlines()[1].startswith("1.10,0,found")
    assert linear.predict_proba(read("out/counterfactuals.csv"))[0, 1] >= 0.9
    assert "far north" in Path("out/report.html").read_text()


def test_a_constraints_file_in_another_letter_case(run, loans, read, no_report):
    Path("rules.toml").write_text(
        'immutable = ["AGE", "Case"]\nincrease = ["Income"]\nrules = ["DEBT >= 1e1 and `INCOME` <= 4900"]\n'
        '[allowed]\nJob = ["CLERK"]\n'
    )
    run(f"{GIVEN} --constraints rules.toml --target good --limit 3")
    answers = read("out/counterfactuals.csv")
    rows = loans.iloc[answers["row"]].reset_index()
    assert len(answers) == 3
    assert ((answers["debt"] >= 10) & answers["income"].between(rows["income"], 4900)).all()
    assert ((answers["age"] == rows["age"]) & ((answers["job"] == rows["job"]) | (answers["job"] == "clerk"))).all()


def test_numbered_classes_can_be_named_and_codes_can_be_categories(run, loans, read, monkeypatch, no_report):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    loans.assign(job=[10, 20, 35, 99] * 50)[["job", "risk"]].to_csv("loans.csv", index=False)
    Path("by_code.py").write_text(
        "import numpy as np\nlabel = lambda rows: 1 * (rows['job'] == 35)\nmodel = lambda rows: np.eye(2)[label(rows)]"
    )
    line = "explain loans.csv --label risk --model by_code:model --categorical JOB --target good --limit 1 --out out"
    assert "--class" in run(line, 2).err
    run(f"{line} --class bad --class good")
    assert list(read("out/counterfactuals.csv")["job"]) == [35]
    assert json.loads(Path("out/run.json").read_text())["categorical"] == ["job"]
    line += " --model by_code:label --overwrite"
    assert "as the model spells it" in run(f"{line} --class bad --class good", 2).err
    assert "predictions stand in" in run(f"{line.replace('good', '1')} --class 0 --class 1").err
    assert list(read("out/counterfactuals.csv")["job"]) == [35]


def test_users_text_is_no_markup_control_code_or_formula(run, loans, monkeypatch, no_report):
    monkeypatch.setenv("FORCE_COLOR", "1")
    loans.assign(case="=\x1b[2J[red]:smile:" + loans["case"], **{"[/x]\x07": 1}).to_csv("loans.csv", index=False)
    said = run(f"{GIVEN} --id case --limit 1")
    assert r"=\x1b[2J[red]:smile:0000" in said.out
    assert r"[/x]\x07" in said.out
    assert Path("out/status.csv").read_text().splitlines()[1].startswith("'=")
    assert "\x1b" not in run("explain '\x1b[2J.csv' --label risk --out other", 2).err


def test_no_answers_and_nothing_to_answer(run, loans, linear, read):
    fixed = "--immutable income --immutable debt --immutable job --immutable age"
    said = run(f"{GIVEN} --target good --limit 30 {fixed}")
    assert said.out.count("has no answer") == 10
    assert "20 more rows" in said.out
    assert (len(read("out/counterfactuals.csv")), set(read("out/status.csv")["status"])) == (0, {"not_found"})
    loans[linear.predict(loans) == "good"].to_csv("loans.csv", index=False)
    assert "already meets the target" in run(f"{GIVEN} --target good --overwrite").out
    assert read("out/status.csv").empty


def test_what_is_probably_a_slip_gets_a_warning(run, loans, read, no_report):
    loans[:1].assign(job="clerk.").to_csv("my rows (2).csv", index=False)
    Path("empty.toml").touch()
    said = run(f"{GIVEN} --rows 'my rows (2).csv' --constraints empty.toml --glossary empty.toml")
    assert "Warning: empty.toml states no constraint.\n" in said.err
    assert "Warning: my rows (2).csv, column 'job': not in the data: 'clerk.'.\n" in said.err
    assert "Warning: empty.toml holds no words.\n" in said.err
    assert read("out/status.csv")[["status", "cause"]].to_numpy().tolist() == [["not_found", "model"]]
    assert "unknown categories" in said.out


def test_a_pickled_booster_needs_trust_and_gets_its_categories(run, loans, read, no_report):
    typed = loans[["income", "debt", "job"]].astype({"job": "category"})
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1)
    joblib.dump(model.fit(typed, loans["risk"]), "model.joblib")
    loans[:3].to_csv("rows.csv", index=False)
    line = "explain loans.csv --label risk --model model.joblib --rows rows.csv --out out"
    assert "--trust-model" in run(line, 2).err
    run(f"{line} --trust-model")
    answers = read("out/counterfactuals.csv")[typed.columns].astype(typed.dtypes)
    assert (model.predict(answers) != model.predict(typed[:3])).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label rsk", "Did you mean 'risk'"),
        ("--label job", "3 classes: '=1+1', '[bold]chef', 'clerk'"),
        ("--label debt", "--range"),
        ("--label risk --target god", "Did you mean 'good'"),
        ("--label risk --range 1 2", "For a class, give --target"),
        ("--label risk --model linear.skops --change 0 1", "for a regression"),
        ("--label debt --range 2 1", "Swap them"),
        ("--label debt --range none inf", "needs a low bound"),
        ("--label debt --range 1,5 2", "not '1,5'"),
        ("--label debt --range 1 2 --change 1 2", "Keep one"),
        ("--label risk --at-least 0.7", "--target"),
        ("--label risk --target good --at-least 70", "0.7"),
        ("--label risk --immutable agee", "Did you mean 'age'"),
        ("--label risk --id nobody", "--id, in loans.csv: There is no column"),
        ("--label risk --id risk", "both name"),
        ("--label risk --method codise", "Did you mean 'codice'"),
        ("--label risk --limit 0", "--limit"),
        ("--label risk --constraints none.toml", "none.toml"),
        ("--label risk --rows none.csv", "no such file"),
        ("--label risk --group nothing", "--group, in loans.csv: There is no column"),
        ("--label risk --model linear.skops --id age", "--id"),
        ("--label risk --scheduler inproc://unused", "--rows"),
        ("--label risk --out loans.csv", "not a folder"),
        ("--label risk --model ''", "--model is empty"),
        ("--label risk --model linear.skops --class a --class b --class c", "one per class"),
        ("--label risk --move income=5", "Write it like --move loan=-20%:0"),
        ("--label risk --step 500", "--step cannot read '500'"),
        ("--label risk --step incme=500", "Did you mean 'income'"),
        ("--label risk --step job=2", "'job'"),
        ("--label risk --clock age=nan", "--clock cannot read"),
        ("--label risk --special-codes debt=none", "--special-codes cannot read"),
        ("--label risk --survive 90", "Write 90 % as 0.9"),
        ("--label risk --survive 0.9 --method nearest", "durable"),
        ("--label risk --method causal-gp", "--graph FILE"),
        ("--label risk --graph none.toml", "Only the causal methods"),
        ("--label risk --glossary none.toml", "none.toml"),
        ("--label risk --actions 0", "--actions"),
        ("--label risk --actions 1000", "--actions"),
        ("--label risk --rows loans.csv --letters --scheduler inproc://unused", "--letters does not go with"),
        ("", "--label"),
    ],
)
def test_bad_input_is_refused_before_any_training(flags, message, run, loans):
    said = run(f"explain loans.csv --out out {flags}", 2)
    assert message in said.err
    assert "Training" not in said.err
    assert not Path("out").exists()


def test_limits_and_faulty_constraints_are_refused_before_any_training(run, loans, monkeypatch):
    Path("rules.toml").write_text('rules = ["debt <"]')
    faulty = run("explain loans.csv --label risk --constraints rules.toml --out out", 2).err
    monkeypatch.setattr("elsewise.data.schema.MAX_CATEGORIES", 2)
    too_many = run("explain loans.csv --label risk --out out", 2).err
    assert "is not a formula" in faulty
    assert "'job' has 3 categories" in too_many
    assert "Training" not in faulty + too_many


def test_a_failing_report_loses_no_table_and_shows_no_traceback(run, loans, monkeypatch):
    monkeypatch.delenv("ELSEWISE_DEBUG")
    monkeypatch.setattr("elsewise.explaining.result.Result.to_html", lambda *_, **__: 1 / 0)
    assert "Failed with ZeroDivisionError" in run(f"{GIVEN} --limit 1", 1).err
    assert set(written()) == FILES - {"report.html"}


def test_results_never_replace_an_input(run, loans):
    loans.to_csv("status.csv", index=False)
    assert "would replace the data file" in run("explain status.csv --label risk --out . --overwrite", 2).err


def test_help_imports_nothing_heavy():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "elsewise", "--help"], capture_output=True, text=True
    )
    assert ended.returncode == 0
    assert all(command in ended.stdout for command in ("demo", "explain", "evaluate", "compare", "serve"))
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "matplotlib"}


def test_the_terminal_labels_a_wait_by_its_clock(run, no_report):
    """Three months on a calendar can fall short of 13 weeks."""
    data = pd.DataFrame({"weeks": [*range(40)] * 3})
    data.assign(due=data["weeks"] >= 13).to_csv("weeks.csv", index=False)
    skops.io.dump(DecisionTreeClassifier().fit(data, data["weeks"] >= 13), "tree.skops")
    Path("limits.toml").write_text("[clocks]\nweeks = 52")
    flags = "--label due --target true --model tree.skops --constraints limits.toml --limit 1 --out out"
    assert "(wait 13 weeks)" in run(f"explain weeks.csv {flags}").out
