"""The drafts of `elsewise init` are true of the data, and stay usable whatever is uncommented."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.data.vocabulary import clock_rate

ODD = 'net "pay".\n# a\\b = [1]'
BANDS = ["< 1 year", "1 to 4 years", ">= 7 years"]
INIT = "init people.parquet --label outcome --target yes --limit 12 --out draft"


@pytest.fixture
def people(run):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            ODD: rng.integers(10, 90, 300),
            "gender": rng.choice(["F", "M"], 300),
            "age": rng.integers(20, 70, 300),
            "months_at_address": rng.integers(0, 200, 300),
            "arrears": rng.choice([-8, -8, -8, *range(15)], 300),
            "employed": rng.choice(BANDS[::-1], 300),
            "plan.b": rng.choice(['say "a"', "two\nlines\x7f\u2028", "unknown", "1.0", "1"], 300),
        }
    )
    frame.assign(outcome=np.where(frame[ODD] > 50, "yes", "no")).to_parquet("people.parquet")
    return frame


def uncommented(path, choose=lambda: True):
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    return "\n".join(re.sub(r"^( *)# ", r"\1", line) if choose() else line for line in lines)


def test_the_draft_states_what_was_assumed_and_suggests_the_rest(run, people, no_report):
    said = run(INIT)
    text = Path("draft/limits.toml").read_text(encoding="utf-8")
    live, every = tomllib.loads(text), tomllib.loads(uncommented("draft/limits.toml"))
    assert set(live.pop("allowed")["plan.b"]) == set(people["plan.b"]) - {"unknown"}
    assert live == {"immutable": ["gender"], "increase": ["age"], "special_codes": {"arrears": [-8]}}
    assert every["order"] == {"employed": BANDS} and every["clocks"] == {"age": 1, "months_at_address": 12}
    assert every["moves"][ODD] == [0, np.inf] and "raises it in 12 of 12 answers" in text
    assert set(every["immutable"]) | set(every["clocks"]) == set(people)

    command = next(line for line in said.out.splitlines() if line.startswith("elsewise explain"))
    assert "Assumed" not in run(shlex.join([*shlex.split(command)[1:], "--limit", "2"])).out
    assert ew.load("draft").changes["feature"].tolist() == [ODD, ODD]
    for name in ("limits", "words"):
        Path(f"{name}.toml").write_text(uncommented(f"draft/{name}.toml"), encoding="utf-8")
    run(f"{INIT.replace('init', 'explain')} --out all --limit 1 --constraints limits.toml --glossary words.toml")

    rng = np.random.default_rng(0)
    for _ in range(10):
        limits, words = (
            tomllib.loads(uncommented(f"draft/{name}.toml", lambda: rng.random() < 0.5)) for name in ("limits", "words")
        )
        ew.Explainer(lambda rows: rows["age"] * 1.0, people, constraints=ew.Constraints(**limits))
        ew.Glossary(**words)


def test_an_edited_draft_is_replaced_only_on_request(run, people):
    Path("draft").mkdir()
    Path("draft/words.toml").write_text("# mine")
    assert "--overwrite" in run(INIT, 2).err
    assert [path.read_text() for path in Path("draft").iterdir()] == ["# mine"]
    run(f"{INIT} --overwrite")
    assert "names.gender" in Path("draft/words.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "highest", "rate"),
    [
        ("YearsAtCompany", 40, 1),
        ("MSinceOldestTradeOpen", 800, 12),
        ("days since last claim", 900, 365),
        ("tenure", 72, 12),
        ("tenure", 10, 1),
        ("duration_months", 72, None),
        ("hours_per_week", 99, None),
        ("monthly_income", 9000, None),
    ],
)
def test_a_clock_is_told_by_its_name(name, highest, rate):
    assert clock_rate(name, False, highest) == rate
