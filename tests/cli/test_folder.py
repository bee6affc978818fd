"""The command's folder is a stored result, holds one run, and loses nothing of the user's."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import elsewise as ew
from elsewise.core.writing import locked

LINE = "explain loans.csv --label risk --id case --model linear.skops --target good --limit 3 --out out"
pytestmark = pytest.mark.usefixtures("loans", "no_report")


def files(folder="out"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def test_the_folder_opens_as_the_result_that_the_library_gives(run, loans, linear):
    run(f"{LINE} --actions 1")
    stored, data = ew.load("out"), loans.set_index("case").drop(columns="risk")
    direct = ew.Explainer(linear, data, labels=loans["risk"].to_numpy()).explain(data.loc[stored.status.index], "good")
    assert stored.describe() == direct.describe()
    pd.testing.assert_frame_equal(stored.changes, direct.changes)
    record = json.loads(Path("out/run.json").read_text())
    assert set(record.pop("written")) == set(files()) - {"run.json"}
    assert stored.run | {"missing": record["missing"]} == record and stored.run["shared_actions"]


@pytest.mark.parametrize("name", ["run.json", "summary.csv", "letters.csv", "model.skops", "result/rows.parquet"])
def test_a_file_of_the_users_is_never_replaced(run, name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("{}")
    assert "did not write" in run(f"{LINE.replace('--model linear.skops', '')} --letters --overwrite", 2).err
    assert files() == {name: b"{}"}


def test_a_letter_that_was_edited_is_neither_replaced_nor_deleted(run):
    run(f"{LINE} --letters")
    edited = min(Path("out/letters").iterdir())
    edited.write_text("signed")
    assert edited.name in run(f"{LINE} --letters --overwrite", 2).err
    assert "stays because it was changed" in run(f"{LINE} --overwrite").err
    assert files("out/letters") == {edited.name: b"signed"} and "letters.csv" not in files()


def test_a_record_that_lists_no_output_is_replaced_by_its_command(run):
    run(f"{LINE} --letters")
    record = json.loads(Path("out/run.json").read_text())
    del record["written"], record["missing"]
    Path("out/run.json").write_text(json.dumps(record | {"version": "0.2.0"}))
    shutil.rmtree("out/result")
    for name in ("groups.csv", "letters/mine.html"):
        Path("out", name).write_text("mine")
    run(f"{LINE} --limit 1 --overwrite")
    assert files("out/letters") == {"mine.html": b"mine"} and files()["groups.csv"] == b"mine"
    assert len(ew.load("out").status) == 1


def test_a_second_run_into_the_folder_is_refused_at_once(run):
    with locked(Path("out")):
        said = run(f"{LINE} --overwrite", 2)
    assert "Another run is writing in out" in said.err and "Reading" not in said.err


def test_saving_replaces_only_a_saved_result(run):
    run(LINE)
    before = files()
    with pytest.raises(ew.InputError, match="did not write"):
        ew.load("out").save("out", overwrite=True)
    assert files() == before


def test_any_of_several_classes_is_a_target(run, loans):
    loans.assign(risk=pd.cut(loans["income"], 3, labels=["C", "B", "A"])).to_csv("graded.csv", index=False)
    run("explain graded.csv --label risk --id case --target a --target B --limit 3 --out out")
    assert ew.load("out").rows["income"].max() < 2400 < ew.load("out").counterfactuals["income"].min() + 200
    assert ew.load("out").counterfactuals["income"].max() < 3600
