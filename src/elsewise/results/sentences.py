"""A result in plain words."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from elsewise.core.text import class_name, joined, number, number_pair
from elsewise.results.tables import ALREADY_MET, FOUND, ResultTables

BLANK = "(blank)"
_LONGEST_NUMBER = 10  # characters; a longer one is rounded for display
_MOST_STEPS, _FIRST_STEPS = 10, 5


def feature_name(feature: Hashable) -> str:
    """An array's columns have only numbers, which alone would read as values."""
    return feature if isinstance(feature, str) else f"column {feature}"


def row_name(label: Hashable) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def shown_values(change: Any) -> tuple[str, str]:
    """The old and new value of one line of `changes`, for display."""
    if np.isnan(change.old_number - change.new_number) or max(len(change.old), len(change.new)) <= _LONGEST_NUMBER:
        return change.old or BLANK, change.new or BLANK
    return number_pair(change.old_number, change.new_number, 5)


def _move(change: Any) -> str:
    old, new = shown_values(change)
    if np.isnan(change.new_number) and " " in old + new:  # or "from 1 to 4 years to none" could be read in two ways
        old, new = f"'{old}'", f"'{new}'"
    return f"from {old} to {new}"


def phrase(change: Any) -> str:
    """One line of `changes` as "raise income from 3583 to 3609"."""
    rise = change.new_number - change.old_number
    return (
        f"{'raise' if rise > 0 else 'lower' if rise < 0 else 'change'} {feature_name(change.feature)} {_move(change)}"
    )


@dataclass(frozen=True)
class Phrasing:
    """How to speak of one run's outputs. `run` is its record."""

    run: dict[str, Any]

    @property
    def has_values(self) -> bool:
        """False for a model that gives only labels."""
        return bool(self.run["measure"] != "decision")

    def measure(self, goal: str) -> str:
        """What `before` and `after` hold for a row with this goal: "probability of 'good'", or "prediction"."""
        measure, target = self.run["measure"], self.run["target"]
        if measure == "prediction":
            return "prediction"
        label = class_name(target["label"]) if isinstance(target, dict) else goal
        return f"{measure} {'of' if measure == 'probability' else 'for'} {label}"

    def value(self, value: float) -> str:
        """An output, rounded, but never onto certainty or the probability that it has to pass."""
        if self.run["measure"] != "probability":
            return number(value)
        target = self.run["target"]
        text = number_pair(value, target["at_least"] if isinstance(target, dict) else 0.5, 3)[0]
        return "over 0.999" if text == "1" and value < 1 else text

    def values(self, before: float, after: float) -> tuple[str, str]:
        old, new = self.value(before), self.value(after)
        return number_pair(before, after) if old == new else (old, new)

    def effect(self, effect: float) -> str:
        """What one change does alone."""
        if not self.has_values:
            return "enough alone" if effect > 0 else "not enough alone"
        return "none" if effect == 0 else ("+" if effect > 0 else "−") + number(abs(effect), 3)

    def objection(self, change: Any) -> str:
        """What is wrong with an incoherent change; empty for a coherent one."""
        if change.coherent:
            return ""
        if str(change.feature) in self.run["constraints"].get("directions", ()):
            return "goes against the expected direction"
        return "alone points away from the target"


Voice = Phrasing  # until cli/display.py takes the new name


def changes_by_answer(tables: ResultTables) -> dict[tuple[int, int], list[Any]]:
    """The lines of `changes`, by row and rank."""
    lines: dict[tuple[int, int], list[Any]] = {}
    for change in tables.changes.itertuples():
        lines.setdefault((change.row, change.rank), []).append(change)
    return lines


def phrases(tables: ResultTables, *, for_table: bool = False) -> dict[tuple[int, int], str]:
    """Each answer's changes as one phrase, by row and rank.

    A phrase that stands over a table of its changes leaves their flags, and the rest of a long list, to the table.
    """
    phrasing, following = Phrasing(tables.run), _following(tables)

    def flag(change: Any) -> str:
        return "" if change.coherent or for_table else f" (which {phrasing.objection(change)})"

    said = {}
    for answer, changes in changes_by_answer(tables).items():
        made = [change for change in changes if str(change.feature) not in following[answer]] or changes
        ensuing = [change for change in changes if str(change.feature) in following[answer] and made is not changes]
        steps = [phrase(change) + flag(change) for change in made]
        results = [f"{feature_name(change.feature)} goes {_move(change)}{flag(change)}" for change in ensuing]
        if for_table and len(steps) > _MOST_STEPS:
            steps[_FIRST_STEPS:] = [f"make the {len(steps) - _FIRST_STEPS:,} other changes in the table"]
        said[answer] = joined(steps) + (f"; as a result, {joined(results)}" if results else "")
    return said


def _following(tables: ResultTables) -> dict[tuple[int, int], set[str]]:
    """By answer, the features that nobody sets: derived ones, and the effects of a causal action."""
    derived, details = set(tables.run["constraints"].get("derived", ())), tables.details
    effects = details["effects"] if "effects" in details else [None] * len(details)
    return {
        (row, rank): derived | (set(map(str, caused)) if isinstance(caused, dict) else set())
        for row, rank, caused in zip(details["row"], details["rank"], effects, strict=True)
    }


def describe(tables: ResultTables) -> Iterator[str]:
    """One paragraph per asked row."""
    advice, phrasing = phrases(tables), Phrasing(tables.run)
    options: dict[int, list[str]] = {}
    for answer in tables.summary.itertuples():
        before, after = phrasing.values(answer.before, answer.after)
        outcome = f" The {tables.run['measure']} goes from {before} to {after}." if phrasing.has_values else ""
        options.setdefault(answer.row, []).append(f"{advice[answer.row, answer.rank]}.{outcome}")
    lines = zip(tables.status.index, tables.status.itertuples(), tables.outcomes.itertuples(), strict=True)
    for row, (label, state, now) in enumerate(lines):
        start = f"Row {row_name(label)}: the model says {now.decision or number(now.before)}."
        if state.status == ALREADY_MET:
            yield f"{start} That already meets the target."
        elif state.status != FOUND:
            yield f"{start} There is no answer for {now.goal}. {state.reason}"
        elif len(options[row]) == 1:
            yield f"{start} For {now.goal}, {options[row][0]}"
        else:
            listed = (f"  {rank}. {capitalised(text)}" for rank, text in enumerate(options[row], 1))
            yield "\n".join([f"{start} For {now.goal}, any one of these will do:", *listed])
