import re
from pathlib import Path

import pandas as pd

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "command-line.md").read_text()


def test_the_shell_examples_run(run, address, monkeypatch):
    monkeypatch.setattr(
        "elsewise.explaining.result.Result.to_html", lambda _, path, **__: path.touch()
    )  # other tests draw it
    for name, text in re.findall(r"`(\w+\.toml)`[^`]*```toml\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text)
    examples = re.findall(r"```sh\nelsewise (.*?)```", PAGE.replace("\\\n", ""), re.DOTALL)
    assert len(examples) == PAGE.count("```sh")
    for example in examples:
        if "--scheduler" in example:
            pd.read_csv("demo/diabetes.csv", nrows=2).to_parquet("patients.parquet")
        assert "Warning" not in run(re.sub(r"tcp://\S+", address, example)).err
    written = {path.name for path in Path().rglob("*")}
    assert set(re.findall(r"`(\w+\.(?:csv|json|html|png|skops|toml|parquet))`", PAGE)) <= written
