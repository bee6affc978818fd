"""The run record, read back: as lines for an auditor, and as a check of the data that it names."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from elsewise.core.errors import InputError
from elsewise.core.targets import Change
from elsewise.core.text import number
from elsewise.reference import Reference
from elsewise.results.record import data_digest, recorded_target
from elsewise.results.sentences import capitalised
from elsewise.results.tables import ResultTables

_NAMES = {"version": "Version of elsewise", "n": "Options asked for", "categorical": "Numbers read as categories"}
_LISTED = ("constraints", "model", "data", "files")  # each of their entries gets a line
_SAID_ELSEWHERE = ("measure", "stopped")


def check_same_data(run: dict[str, Any], reference: Reference) -> None:
    if data_digest(reference) != run["data"]["digest"]:
        raise InputError(
            "The explainer's data is not the data that this result was made from.",
            "Give it the same rows, in the same order, with the same `categorical` and `labels`.",
        )


def target_wording(tables: ResultTables) -> str:
    """The target of the whole run, where `outcomes` has that of each row."""
    target = recorded_target(tables.run)
    if target is None:
        return "the other class"
    if isinstance(target, Change):
        low, high = (_signed_percent(bound) for bound in (target.low, target.high))
        limits = f"between {low} and {high}" if low and high else f"of {low} or above" if low else f"of {high} or below"
        return f"a change in the prediction {limits}"
    return str(tables.outcomes["goal"].iloc[0]) if len(tables.outcomes) else _text(tables.run["target"])


def _signed_percent(share: float | None) -> str:
    if share is None or np.isinf(share):
        return ""
    return f"{'+' if share > 0 else '−' if share < 0 else ''}{number(100 * abs(share))}%"


def record_lines(run: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Every entry of the record, including those that the command line adds."""
    for key, value in run.items():
        name = _NAMES.get(key, capitalised(key.replace("_", " ")))
        if key in _LISTED and isinstance(value, dict) and value:
            yield from ((f"{name}: {part}", _text(item)) for part, item in value.items())
        elif key == "cost":
            yield name, _text({part.replace("_", " "): number(item, 3) for part, item in value.items()})
        elif key == "command" and isinstance(value, list):
            yield name, shlex.join(["elsewise", *map(str, value)])
        elif key == "target" and value is None:
            yield name, "the other class"
        elif key not in _SAID_ELSEWHERE:
            yield name, _text(value)


def _text(value: Any, nested: bool = False) -> str:
    if value is None or (isinstance(value, list | dict) and not value):
        return "none"
    if isinstance(value, dict):
        text = "; ".join(f"{key} = {_text(item, True)}" for key, item in value.items())
    elif isinstance(value, list):
        text = ", ".join(_text(item, True) for item in value)
    else:
        return str(value)
    return f"({text})" if nested else text
