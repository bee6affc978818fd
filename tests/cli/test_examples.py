import re
from pathlib import Path

import pandas as pd

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "command-line.md").read_text()


def test_the_shell_examples_run(run, address):
    Path("rules.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    examples = re.findall(r"```sh\nelsewise (.*?)```", PAGE.replace("\\\n", ""), re.DOTALL)
    assert len(examples) == PAGE.count("```sh")
    for example in examples:
        if "--scheduler" in example:
            pd.read_csv("demo/diabetes.csv", nrows=2).to_parquet("patients.parquet")
        assert "Warning" not in run(re.sub(r"tcp://\S+", address, example)).err
    written = {path.name for path in Path().rglob("*")}
    assert set(re.findall(r"`(\w+\.(?:csv|json|html|png|skops))`", PAGE)) <= written
