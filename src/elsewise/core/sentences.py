"""Findings in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from elsewise.core.findings import ALREADY_MET, FOUND, Findings
from elsewise.core.wording import joined, number, number_pair

_LONGEST_NUMBER = 10  # characters; a longer one is rounded for display


def shown_values(change: Any) -> tuple[str, str]:
    """The old and new value of one line of `changes`, for display."""
    if np.isnan(change.old_number - change.new_number) or max(len(change.old), len(change.new)) <= _LONGEST_NUMBER:
        return change.old, change.new
    return number_pair(change.old_number, change.new_number, 5)


def phrase(change: Any) -> str:
    """One line of `changes` as "raise income from 3583 to 3609"."""
    old, new = shown_values(change)
    rise = change.new_number - change.old_number
    return f"{'raise' if rise > 0 else 'lower' if rise < 0 else 'change'} {change.feature} from {old} to {new}"


def phrases(findings: Findings) -> dict[tuple[int, int], str]:
    """Each answer's changes as one phrase, by row and rank."""
    parts: dict[tuple[int, int], list[str]] = {}
    for change in findings.changes.itertuples():
        warning = "" if change.coherent else " (which alone points away from the target)"
        parts.setdefault((change.row, change.rank), []).append(phrase(change) + warning)
    return {answer: joined(changes) for answer, changes in parts.items()}


def describe(findings: Findings) -> Iterator[str]:
    """One paragraph per asked row."""
    advice, measure = phrases(findings), findings.run["measure"]
    options: dict[int, list[str]] = {}
    for answer in findings.summary.itertuples():
        before, after = number_pair(answer.before, answer.after, 3)
        outcome = "" if measure == "decision" else f" The {measure} goes from {before} to {after}."
        options.setdefault(answer.row, []).append(f"{advice[answer.row, answer.rank]}.{outcome}")
    lines = zip(findings.status.itertuples(), findings.outcomes.itertuples(), strict=True)
    for row, (state, now) in enumerate(lines):
        start = f"Row {state.Index}: the model says {now.decision or number(now.before)}."
        if state.status == ALREADY_MET:
            yield f"{start} That already meets the target."
        elif state.status != FOUND:
            yield f"{start} There is no answer for {now.goal}. {state.reason}"
        elif len(options[row]) == 1:
            yield f"{start} For {now.goal}, {options[row][0]}"
        else:
            listed = (f"  {rank}. {text[0].upper()}{text[1:]}" for rank, text in enumerate(options[row], 1))
            yield "\n".join([f"{start} For {now.goal}, any one of these will do:", *listed])
