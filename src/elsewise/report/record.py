"""The run record, as lines that an auditor can read."""

from collections.abc import Iterator
from typing import Any

from elsewise.core.findings import Findings
from elsewise.core.sentences import capitalised
from elsewise.core.wording import joined, number

_NAMES = {"version": "elsewise version", "n": "options asked for", "categorical": "numbers read as categories"}
_LISTED = ("constraints", "model", "data")  # each of their entries gets a line
_SAID_ELSEWHERE = ("measure", "stopped")


def target_wording(findings: Findings) -> str:
    """The target of the whole run, where `outcomes` has that of each row."""
    target = findings.run["target"]
    if target is None:
        return "the other class"
    if isinstance(target, dict) and target["kind"] == "Change":
        bounds = ((word, float(target[side] or 0)) for word, side in _SIDES if target[side] is not None)
        limits = joined([f"{word} {_signed_percent(bound)}" for word, bound in bounds])
        return f"a change in the prediction of {limits}"
    return str(findings.outcomes["goal"].iloc[0]) if len(findings.outcomes) else _text(target)


_SIDES = (("at least", "low"), ("at most", "high"))


def _signed_percent(share: float) -> str:
    return f"{'+' if share > 0 else '−' if share < 0 else ''}{number(100 * abs(share))}%"


def record_lines(run: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Every entry of the record, including those that the command line adds."""
    for key, value in run.items():
        name = capitalised(_NAMES.get(key, key).replace("_", " ")) if key != "version" else _NAMES[key]
        if key in _LISTED and isinstance(value, dict) and value:
            yield from ((f"{name}: {part}", _text(item)) for part, item in value.items())
        elif key == "cost":
            yield name, _text({part.replace("_", " "): number(item, 3) for part, item in value.items()})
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
