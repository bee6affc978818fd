"""The run record, read back: as lines for an auditor, and as a check of the data that it names."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from elsewise.core.errors import InputError
from elsewise.core.targets import Change, named_classes
from elsewise.core.text import capitalised, number
from elsewise.methods.reference import Reference
from elsewise.presentation.phrasing import Phrasing
from elsewise.results.record import Run, data_digest

_NAMES = {"version": "Version of elsewise", "n": "Options asked for", "categorical": "Numbers read as categories"}
_LISTED = ("constraints", "model", "data", "files")  # each of their entries gets a line
_SAID_ELSEWHERE = (
    "freed",
    "broken_laws",
    "measure",
    "stopped",
    "error",
    "glossary",
    "shared_actions",
    "left_out",
    "lines_of",
    "survival",
)
_OF_LEVELS = ("allowed", "order", "special_codes")  # constraints that list a column's values


def check_same_data(run: Run, reference: Reference) -> None:
    if data_digest(reference) != run["data"]["digest"]:
        raise InputError(
            "The explainer's data is not the data that this result was made from.",
            "Give it the same rows, in the same order, with the same `categorical` and `labels`.",
        )


def target_wording(phrasing: Phrasing) -> str:
    """The target of the whole run, where `outcomes` has that of each row."""
    target = phrasing.target
    if target is None:
        return "the other class"
    if isinstance(target, Change):
        low, high = (_signed_percent(bound) for bound in (target.low, target.high))
        limits = f"between {low} and {high}" if low and high else f"of {low} or above" if low else f"of {high} or below"
        return f"a change in the {phrasing.measure()} {limits}"
    return phrasing.goal()


def _signed_percent(share: float | None) -> str:
    if share is None or np.isinf(share):
        return ""
    return f"{'+' if share > 0 else '−' if share < 0 else ''}{number(100 * abs(share))}%"


def record_lines(phrasing: Phrasing) -> Iterator[tuple[str, str]]:
    """Every entry of the record, including those that the command line adds."""
    for key, value in (_reworded(phrasing) if phrasing.has_glossary else phrasing.run).items():
        name = _NAMES.get(key, capitalised(key.replace("_", " ")))
        if key in _LISTED and isinstance(value, dict) and value:
            yield from ((f"{name}: {part}", _text(item)) for part, item in value.items())
        elif key == "assumed":
            yield from (
                (f"Assumed: {phrasing.name(line['column'])}", f"{line['limit']}. {line['why']}") for line in value
            )
        elif key == "cost":
            yield name, _text({part.replace("_", " "): number(item, 3) for part, item in value.items()})
        elif key == "command" and isinstance(value, list):
            yield name, shlex.join(["elsewise", *map(str, value)])
        elif key == "target" and value is None:
            yield name, "the other class"
        elif key not in _SAID_ELSEWHERE:
            yield name, _text(value)


def _reworded(phrasing: Phrasing) -> dict[str, Any]:
    """The record in the glossary's words. The command is left out, since it is of use only as it was typed."""

    def words(value: Any) -> Any:
        if isinstance(value, dict):
            return {words(key): words(item) for key, item in value.items()}
        if isinstance(value, list):
            return [words(item) for item in value]
        if not isinstance(value, str):
            return value
        return phrasing.name(value) if value in phrasing.features else phrasing.formula(value)

    def outcome(label: Any) -> str:
        return phrasing.language.listed([phrasing.outcome(own) for own in named_classes(label)], either=True)

    run, constraints = phrasing.run, dict(phrasing.run["constraints"])
    for field in set(_OF_LEVELS) & set(constraints):
        stated = constraints[field].items()
        constraints[field] = {name: [phrasing.level(name, value) for value in values] for name, values in stated}
    target, classes = run["target"], run["model"]["classes"]
    if classes and target is not None:
        target = target | {"label": outcome(target["label"])} if isinstance(target, dict) else outcome(target)
    changed: dict[str, Any] = {key: words(run[key]) for key in ("settings", "categorical", "laws") if key in run}
    changed |= {"constraints": {field: words(stated) for field, stated in constraints.items()}, "target": target}
    changed["model"] = run["model"] | {"classes": [outcome(label) for label in classes or ()]}
    changed["data"] = run["data"] | {"columns": [phrasing.name(name) for name in run["data"]["columns"]]}
    return {key: changed.get(key, value) for key, value in run.items() if key != "command"}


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
