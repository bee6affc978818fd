import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.cli.result_files import file_names

GIVEN = "explain loans.csv --label risk --model linear.skops --target good --out out"


def record():
    return json.loads(Path("out/run.json").read_text())


def test_limits_from_flags_replace_those_of_the_file_and_are_kept(run, loans, read, no_report):
    loans.loc[::4, "debt"] = -7
    loans.to_csv("loans.csv", index=False)
    Path("limits.toml").write_text('immutable = ["job"]\n[moves]\nIncome = [0, 1]\n')
    flags = "--move INCOME=0:60% --move debt=-3:none --step income=250 --special-codes debt=-7,-8 --clock age=1"
    run(f"{GIVEN} --constraints limits.toml {flags} --limit 12")
    answers = read("out/counterfactuals.csv")
    rows = loans.iloc[answers["row"]].reset_index()
    raised = answers["income"] != rows["income"]
    assert (answers["income"] - rows["income"]).max() > 1 and (answers["income"][raised] % 250 == 0).all()
    assert answers["income"].between(rows["income"], 1.6 * rows["income"]).all()
    assert (answers["debt"] >= rows["debt"] - 3.001).all() and (answers["age"] >= rows["age"]).all()
    assert ((answers["debt"] < 0) == (rows["debt"] == -7)).all()
    assert record()["constraints"]["clocks"] == {"age": 1}
    assert {"needed", "works_from", "works_to"} <= set(read("out/changes.csv"))
    assert "possible" in read("out/summary.csv")


def test_what_is_assumed_is_said_once_and_can_be_lifted(run, loans, no_report):
    loans.loc[::4, "debt"] = -7
    loans.to_csv("loans.csv", index=False)
    said = run(f"{GIVEN} --limit 1")
    assert said.out.count("Can only rise: age. Read as holding special codes: debt (-7).") == 1
    assert "ssumed" not in said.err
    assert "Assumed" not in run(f"{GIVEN} --limit 1 --overwrite --special-codes debt= --mutable AGE --mutable debt").out


def test_only_the_mutable_columns_change(run, loans, read, no_report):
    Path("some.toml").write_text('mutable = ["Job"]')
    run(f"{GIVEN} --limit 9 --constraints some.toml --mutable debt")
    assert {"debt"} <= set(read("out/changes.csv")["feature"]) <= {"debt", "job"}
    assert "both" in run(f"{GIVEN} --overwrite --mutable debt --immutable debt", 2).err


def test_a_wait_is_shown_as_one(run, loans, read, no_report):
    said = run(f"{GIVEN} --limit 1 --clock income=1200 --immutable debt --immutable job --immutable age")
    assert "(wait " in said.out
    changes = read("out/changes.csv")
    assert read("out/details.csv")["wait"].item() == pytest.approx((changes["new"] - changes["old"]).item() / 1200)


def test_rows_are_named_by_their_spreadsheet_line_and_what_is_left_out_is_said(run, loans, linear, read, refits):
    Path("loans.csv").write_text("Loans of 2024\n\n" + loans.to_csv(index=False))
    said = run(f"{GIVEN} --limit 2 --letters")
    refused = np.flatnonzero(linear.predict(loans) == "bad")
    assert read("out/status.csv")["row"].tolist() == refused[:2].tolist()
    assert f"first 2 of {len(refused)} rows that miss the target" in said.out
    report = Path("out/report.html").read_text()
    assert f"leaves out the other {len(refused) - 2}" in report
    lines = Path("loans.csv").read_text().splitlines()
    for row, name in read("out/letters.csv")[["row", "letter"]].to_numpy():
        line = int(name.removeprefix("line-").removesuffix(".html"))
        assert lines[line - 1].startswith(loans["case"][row])
        assert f"Line {line}" in Path("out/letters", name).read_text().replace("<bdi>", "")

    # Labels are at hand and the model is quick to fit, so the risk is measured unasked.
    assert record()["survival"]["answers"] == 2 and 0 < record()["survival"]["share"] < 1
    assert "after the model is retrained" in said.out and "after the model is retrained" in report


def test_letters_speak_the_glossary_and_replace_only_those_of_the_last_run(run, loans, read, no_report):
    Path("words.toml").write_text(
        '[names]\nINCOME = "monthly pay"\ncase = "file number"\n[units]\nincome = "€{:,.0f}"\n'
        '[outcomes]\ngood = "approved"\n'
    )
    line = f"{GIVEN} --id case --glossary words.toml --letters --immutable debt --immutable job --immutable age"
    said = run(f"{line} --limit 3")
    assert "monthly pay" in said.out and "€" in said.out and "File number" in said.out
    assert set(read("out/changes.csv")["feature"]) == {"income"}
    cases = read("out/status.csv")["case"].tolist()
    letter = Path(f"out/letters/{cases[0]}.html").read_text()
    assert "approved" in letter and "income" not in letter and cases[1] not in letter

    Path("out/letters/mine.html").touch()
    run(f"{line} --limit 1 --overwrite")
    assert {path.stem for path in Path("out/letters").iterdir()} == {cases[0], "mine"}
    run(f"{GIVEN} --limit 1 --overwrite")
    assert [path.stem for path in Path("out/letters").iterdir()] == ["mine"]
    assert not Path("out/letters.csv").exists()


def test_every_letter_gets_a_safe_name_of_its_own():
    labels = ["A7", "a7", "../../x", "", "CON", "twice", "twice", "é" * 300, "Müller-1", ".hidden", "a/b", "a_b"]
    names = file_names(labels, range(len(labels)))
    assert len({name.casefold() for name in names}) == len(labels)
    assert all(Path(name).name == name and name[0] != "." and len(name.encode()) < 255 for name in names)
    assert (names[4], names[8]) == ("_CON~4.html", "Müller-1.html")


def test_shared_actions_and_groups_are_written(run, loans, linear, read, no_report):
    said = run(f"{GIVEN} --id case --limit 30 --actions 2 --group job")
    actions, answers = read("out/actions.csv"), read("out/action_answers.csv")
    assert set(actions["action"]) == set(answers["action"]) <= {1, 2}
    assert len(answers) > 20 and set(linear.predict(answers)) == {"good"}
    for action, feature, add in actions.dropna(subset="add")[["action", "feature", "add"]].to_numpy():
        served = answers[answers["action"] == action]
        moved = served[feature].to_numpy() - loans[feature][served["row"]].to_numpy()
        assert (np.abs(moved) <= abs(add) + 1e-9).all() and np.isclose(moved, add).any()
    assert f"serves {record()['shared_actions']['actions'][0]['served']} of 30 rows" in said.out

    asked = read("out/summary.csv").assign(job=lambda summary: loans["job"][summary["row"]].to_numpy())
    groups = read("out/groups.csv").set_index("job")
    assert groups["rows"].to_dict() == asked["job"].value_counts().to_dict()
    assert groups["effort"].to_dict() == pytest.approx(asked.groupby("job")["distance"].mean().to_dict())


def test_survive_asks_for_durable_answers(run, loans, read, no_report):
    said = run(f"{GIVEN} --limit 2 --survive 0.8")
    assert (record()["method"], record()["settings"]["survive"]) == ("durable", 0.8)
    assert (read("out/details.csv")["survival"] >= 0.8).tolist() == [True, True]
    assert "after the model is retrained" in said.out


def test_exact_says_what_it_proved(run, loans, read, no_report):
    said = run(f"{GIVEN} --limit 2 --method exact")
    assert read("out/details.csv")["proof"].tolist() == ["optimal"] * 2 and "is proved" in said.out
    run(
        f"{GIVEN} --limit 2 --method exact --overwrite --immutable job --move income=0:1 --move debt=0:0 --move age=0:0"
    )
    assert read("out/status.csv")["cause"].tolist() == ["impossible"] * 2


def test_a_causal_method_takes_its_graph_from_a_file(run, loans, linear, read, no_report):
    pd.DataFrame(loans).assign(job="clerk").to_csv("loans.csv", index=False)
    line = f"{GIVEN} --limit 1 --method causal-gp --graph graph.toml"
    for text, message in [
        ('debt = ["incme"]', "Did you mean 'income'"),
        ('debt = ["income"]\nincome = ["debt"]', "graph.toml"),
        ("debt = 3", "no list of parents"),
        ("", "states no cause"),
    ]:
        Path("graph.toml").write_text(text)
        assert message in run(line, 2).err
    Path("graph.toml").write_text('Income = "AGE"')
    run(line)
    assert record()["settings"]["graph"] == {"income": ["age"]}
    assert linear.predict(read("out/counterfactuals.csv")).tolist() == ["good"]


def test_a_cure_keeps_its_lines_and_a_cause_does_not(run, monkeypatch):
    def refuse(_):
        raise ew.InputError("It holds a\nb.", "Wrap it:\n    rows[[0]]")

    monkeypatch.setattr("elsewise.cli.explain.run", refuse)
    assert run(GIVEN, 2).err == "Error: It holds a\\nb. Wrap it:\n    rows[[0]]\n"
