"""`elsewise follow-up`, and the flags for reasons and letters."""

import json
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("no_report")
COMMON = "loans.csv --label risk --model linear.skops --immutable job --immutable age"


def test_some_people_come_back_twice(run, loans, read):
    run(f"explain {COMMON} --id case --target good --limit 4 --move debt=-20:0 --out first")
    answers = read("first/counterfactuals.csv").drop(columns=["row", "rank"]).set_index("case")
    asked = loans.set_index("case").loc[answers.index, answers.columns]
    today = pd.concat([answers.iloc[[3]], asked.iloc[[1]]])
    today.assign(name=["Ann", "Bo"]).to_csv("today.csv")
    said = run(
        f"follow-up {COMMON} --earlier first --rows today.csv --id case --letter-column recipient=name --out next"
    )
    assert read("next/status.csv")[["case", "follow_up"]].to_numpy().tolist() == [
        [answers.index[3], "met"],
        [answers.index[1], "kept"],
    ]
    assert f"1 row to tell ({answers.index[3]})" in said.out
    assert "kept to 'moves', and this run does not" in said.err
    letter = Path(f"next/letters/{answers.index[1]}.html").read_text("utf-8")
    assert "Dear Bo," in letter and "That advice still holds." in letter
    assert set(read("next/reasons.csv")["case"]) == {answers.index[1]}
    run(f"follow-up {COMMON} --earlier next --out third")
    assert read("third/status.csv")["follow_up"].tolist() == ["met", "kept"]
    assert read("third/counterfactuals.csv")["case"].tolist() == [answers.index[1]]


def test_lines_of_another_file_identify_nobody(run, loans, read):
    run(f"explain {COMMON} --ignore case --target good --limit 3 --likely 0.1 --out first")
    status = read("first/status.csv")
    assert status["line"].tolist() == (status["row"] + 2).tolist()
    assert (read("first/details.csv")["likelihood"] >= 0.1).all()
    loans.iloc[status["row"][1:]].to_csv("today.csv", index=False)
    again = f"follow-up {COMMON} --earlier first"
    for flags, message in (
        ("--ignore case --rows today.csv --out next", "Give --id to both"),
        ("--id case --rows today.csv --out next", "Give --id to both"),
        ("--ignore case --target bad --out next", "not that of the earlier advice"),
        ("--ignore case --out first --overwrite", "Choose another --out"),
    ):
        assert message in run(f"{again} {flags}", status=2).err
    run(f"{again} --ignore case --out next")
    assert read("next/status.csv")["line"].tolist() == status["line"].tolist()


@pytest.mark.parametrize(
    ("more", "message"), [({}, "elsewise 0.2.0 wrote first"), ({"written": {}}, "'result' is missing")]
)
def test_a_folder_of_the_command_with_no_stored_result_is_named_as_such(run, loans, more, message):
    Path("first").mkdir()
    Path("first/run.json").write_text(json.dumps({"version": "0.2.0", "command": ["explain", "loans.csv"]} | more))
    said = " ".join(run(f"follow-up {COMMON} --earlier first --out next", status=2).err.split())
    assert message in said and "explain the rows again" in said


def test_letters_without_a_target_are_refused_before_any_work(run, loans):
    run(f"explain {COMMON} --id case --limit 2 --out first")
    for command in ("explain", "follow-up --earlier first"):
        for flag in ("--letters", "--letter-field sender=Us"):
            said = run(f"{command} {COMMON} --id case {flag} --out next", status=2).err
            assert "needs a named target" in said and "--target" in said and "Reading" not in said
    assert not Path("next").exists()
