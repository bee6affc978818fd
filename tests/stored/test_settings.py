"""A constraints file, a glossary and a skops model of release 0.2.0. They are never written again."""

from pathlib import Path

import pandas as pd
import pytest

import elsewise as ew
from elsewise.cli.model_files.loading import load_model

SAMPLES = Path(__file__).parent / "settings-0.2.0"


def test_a_constraints_file_with_every_field():
    assert ew.Constraints.from_file(SAMPLES / "limits.toml") == ew.Constraints(
        immutable=["region"],
        increase=["degree"],
        decrease=["loan"],
        max_changes=3,
        together=[["region", "degree"]],
        rules=["loan <= 9 * income or loan < old.loan"],
        ranges={"income": (1000, float("inf"))},
        moves={"loan": ("-50%", 0)},
        steps={"loan": 100},
        allowed={"degree": ["BSc", "MSc"]},
        order={"degree": ["none", "BSc", "MSc"]},
        weights={"income": 2.5},
        directions={"income": "up"},
        follows={"months": "degree"},
        derived={"ratio": "loan / income"},
        special_codes={"months": [-7]},
        clocks={"months": 12},
        one_hot={"job": ["job_a", "job_b"]},
    )


def test_a_glossary():
    assert ew.Glossary.from_file(SAMPLES / "words.toml") == ew.Glossary(
        names={"income": "monthly income"},
        units={"income": "${:,.0f}", "months": "{} months"},
        values={"months": {"-7": "no record"}},
        outcomes={"1": "approved"},
    )


def test_a_skops_model():
    row = pd.DataFrame({"income": [10.0], "loan": [4.0]})
    assert load_model(SAMPLES / "model.skops", row).model.predict(row).item() == pytest.approx(17)
