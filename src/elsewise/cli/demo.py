"""`elsewise demo`: `explain` on real patients, whose records come with scikit-learn."""

import shlex
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline

from elsewise.cli import explain, output, terminal
from elsewise.cli.model_files.loading import save_model
from elsewise.cli.options import Options
from elsewise.core.version import VERSION
from elsewise.core.writing import write_text

_DATA, _LIMITS, _WORDS, _ = output.FILES[output.DEMO]
_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s5": "triglycerides",
    "s6": "glucose",
    "target": "progression",
}
# Total cholesterol is a sum of the other fats. With it among the predictors, their weights would take absurd signs.
_PREDICTORS = ["age", "sex", "bmi", "blood_pressure", "hdl", "triglycerides", "glucose"]
_SOURCE = "442 diabetes patients, from Efron, Hastie, Johnstone and Tibshirani (2004), Least Angle Regression."
_STORY = (
    _SOURCE,
    "A linear model predicts a score for how far the disease will progress in a year (cross-validated R² {:.2f}).",
    "The median patient scores 140. What would have to change for the model to predict 140 or less?",
    "Age and sex are fixed. The rest may move only the healthy way, and only so far: BMI by 15 % at most, for example.",
    "The answers describe the model. They are not medical advice.",
    "",
)


def run(out: Path, overwrite: bool) -> None:
    is_a_rerun = "demo" in output.read_record(out / output.RUN)
    options = replace(_options(out), out=out, limit=30, n=2, overwrite=overwrite or is_a_rerun)
    explain.checked_output(options)
    # These files are the inputs of the run, and not of this step.
    inputs = output.Output(Options(command="demo", data=Path(), out=out, overwrite=True), output.DEMO)
    with inputs.adding() as folder:
        _prepare(_patients(), folder)
        inputs.record = {"version": VERSION, "command": ["demo"]}
    explain.run(options, {"demo": _SOURCE})
    terminal.show(f"Open {out / output.REPORT} in a browser. The limits are in {out / _LIMITS}.")
    terminal.show(f"This was: elsewise {shlex.join(options.arguments())}")


def serve(host: str, port: int) -> None:
    from elsewise.cli import serve

    with TemporaryDirectory(prefix="elsewise-demo-") as folder:
        _prepare(_patients(), Path(folder))
        serve.run(replace(_options(Path(folder)), command="serve", host=host, port=port))


def _options(folder: Path) -> Options:
    return Options(
        command="explain",
        data=folder / _DATA,
        label="progression",
        model=str(folder / output.MODEL),
        id="patient",
        range=("none", "140"),
        constraints=folder / _LIMITS,
        glossary=folder / _WORDS,
    )


def _patients() -> pd.DataFrame:
    # s4 is total cholesterol over HDL, and so says nothing new.
    patients = load_diabetes(as_frame=True, scaled=False).frame.drop(columns="s4").rename(columns=_NAMES)
    patients["triglycerides"] = np.exp(patients["triglycerides"])  # The source has their logarithm.
    whole = ["age", "sex", "cholesterol", "ldl", "triglycerides", "glucose", "progression"]
    patients[whole] = patients[whole].round().astype(int)
    patients.insert(0, "patient", range(1, len(patients) + 1))
    return patients


def _texts(patients: pd.DataFrame) -> dict[str, str]:
    shipped = files("elsewise.cli") / "demo_files"
    settings = {name: (shipped / name).read_text(encoding="utf-8") for name in (_LIMITS, _WORDS)}
    return settings | {_DATA: patients.to_csv(index=False, lineterminator="\n")}


def _prepare(patients: pd.DataFrame, folder: Path) -> None:
    """Writes the files that a user would bring, and says what they are."""
    rows, progression = patients.drop(columns=["patient", "progression"]), patients["progression"]
    model: Pipeline = make_pipeline(make_column_transformer(("passthrough", _PREDICTORS)), LinearRegression())
    score = cross_val_score(model, rows, progression).mean()
    for name, text in _texts(patients).items():
        write_text(text, folder / name)
    save_model(model.fit(rows, progression), folder / output.MODEL)
    for line in _STORY:
        terminal.show(line.format(score))
