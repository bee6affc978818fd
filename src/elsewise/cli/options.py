"""What a command was given, in one value that its parts pass round. `flags.py` says what each option means."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

DEFAULT_LIMIT = 100
DEFAULT_SAMPLE = 40  # the rows that `init` explains
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
_FLAGS = {"n": "-n", "methods": "--method", "metrics": "--metric", "classes": "--class"}  # the others follow the name


@dataclass(frozen=True, kw_only=True)
class Options:
    command: str
    data: Path
    label: str
    out: Path = Path(os.devnull)  # `serve` writes nothing
    model: str | None = None
    rows: Path | None = None
    counterfactuals: Path | None = None
    limit: int | None = None
    id: str | None = None
    target: list[str] | None = None
    at_least: float | None = None
    range: tuple[str, str] | None = None
    change: tuple[str, str] | None = None
    immutable: list[str] | None = None
    mutable: list[str] | None = None
    move: list[str] | None = None
    step: list[str] | None = None
    special_codes: list[str] | None = None
    clock: list[str] | None = None
    constraints: Path | None = None
    method: str = "codice"
    methods: list[str] | None = None
    survive: float | None = None
    graph: Path | None = None
    metrics: list[str] | None = None
    n: int = 1
    seed: int = 0
    jobs: int = 1
    time_limit: float | None = None
    scheduler: str | None = None
    group: str | None = None
    actions: int | None = None
    letters: bool = False
    glossary: Path | None = None
    categorical: list[str] | None = None
    text: list[str] | None = None
    ignore: list[str] | None = None
    classes: list[str] | None = None
    trust_model: bool = False
    encoding: str | None = None
    decimal: str | None = None
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    overwrite: bool = False

    def stated(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {item.name: getattr(self, item.name) for item in fields(self)[1:]}
        return {name: value for name, value in values.items() if value not in (getattr(Options, name, None), [])}

    def arguments(self) -> list[str]:
        """What to type after `elsewise` to run this again."""
        words = [self.command, str(self.data)]
        for name, value in self.stated().items():
            flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
            for item in [] if name == "data" else value if isinstance(value, list) else [value]:
                words += [flag] if item is True else [flag, *item] if isinstance(item, tuple) else [flag, str(item)]
        return words
