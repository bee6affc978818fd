"""`elsewise demo`: `explain` on real patients, whose records come with scikit-learn."""

import shlex
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sklearn.datasets import load_diabetes

from elsewise.cli import explain, output, terminal
from elsewise.cli.options import Options
from elsewise.io.writing import check_free, write_text

_DATA = "diabetes.csv"
_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s5": "log_triglycerides",
    "s6": "glucose",
    "target": "progression",
}
_STORY = (
    "442 diabetes patients, from Efron, Hastie, Johnstone and Tibshirani (2004), Least Angle Regression.",
    "A model scores how far the disease will progress in a year. The median patient scores 140.",
    "What would have to differ for it to predict 140 or less? Age and sex are fixed.",
    "The answers describe the model. They are not medical advice.",
    "",
)


def run(out: Path, overwrite: bool, address: tuple[str, int] | None) -> None:
    # s4 is cholesterol over HDL, and could not change without them.
    patients = load_diabetes(as_frame=True, scaled=False).frame.drop(columns="s4").rename(columns=_NAMES)
    patients = patients.astype(dict.fromkeys(["age", "sex", "cholesterol", "glucose", "progression"], int))
    patients.insert(0, "patient", range(1, len(patients) + 1))
    path, text = out / _DATA, patients.to_csv(index=False, lineterminator="\n")
    unchanged = path.is_file() and path.read_bytes() == text.encode()
    ours = unchanged and "demo" in output.read_record(out / output.RUN)
    options = Options(
        command="explain",
        data=path,
        label="progression",
        id="patient",
        range=("none", "140"),
        immutable=["age", "sex"],
        limit=30,
        n=2,
        out=out,
        overwrite=overwrite or ours,
    )
    output.check_out(options, output.explained_files(options))
    check_free(out, [] if unchanged else [_DATA], overwrite=overwrite)
    write_text(text, path)
    for line in _STORY:
        terminal.show(line)
    if address is not None:
        import_module("elsewise.cli.serve").run(replace(options, command="serve", host=address[0], port=address[1]))
        return
    explain.run(options, {"demo": _STORY[0]})
    terminal.show(f"Open {out / output.REPORT} in a browser.")
    terminal.show(f"This was: elsewise {shlex.join(options.arguments())}")
