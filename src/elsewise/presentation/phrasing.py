"""How to speak of one run's columns, values and outcomes, in its glossary's words if it has one."""

import math
import re
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.targets import Change, Probability, Range, named_classes
from elsewise.core.text import capitalised, class_name, joined, number, number_pair, prediction_range
from elsewise.presentation.glossary import PREDICTION, Glossary, Unit, spelling
from elsewise.results.record import recorded_target
from elsewise.results.tables import AnswerLine, ChangeLine

BLANK = "(blank)"
_PLAIN, _YEAR = Unit(), Unit(flags="")
_NAMES_A_YEAR = re.compile(r"(?<![a-z])(year|yr)(?![a-z])", re.IGNORECASE)
# Quoted text, a class that is a number, or a word. An apostrophe inside a word opens no quotation.
_TOKEN = re.compile(
    r"""(?<!\w)(['"`])((?:\\.|(?!\1).)*)\1|class -?\w+(?:\.\d+)?|(old\.)?((?<!\w)-\d+(?:\.\d+)?|[\w.]*\w)"""
)
_RULE = re.compile(r"(?<=the rule )(.*?)(?= must hold)")
_BEFORE_A_CODE = re.compile(r"(special code |only change to |values \()[-\d., ]*$")  # elsewhere a number is an amount


class Phrasing:
    """`run` is the record of the run, which holds its glossary."""

    def __init__(self, run: dict[str, Any]) -> None:
        self.run, self.target = run, recorded_target(run)
        self.has_glossary = run.get("glossary") is not None
        self.has_values = bool(run["measure"] != "decision")  # false for a model that gives only labels
        glossary = Glossary._from_json(run["glossary"]) if self.has_glossary else Glossary()
        self._names, self._classes = _spelt(glossary.names), _spelt(glossary.outcomes)
        self._units = {column: Unit.parse(template) for column, template in _spelt(glossary.units).items()}
        self._values = {column: _spelt(words) for column, words in _spelt(glossary.values).items()}

    def stated(self, field: str) -> Any:
        """One field of the run's constraints. The keys of a mapping are text."""
        return self.run["constraints"].get(field, {})

    def limited(self, field: str) -> list[Any]:
        """The columns that are `immutable`, or that only `increase` or `decrease`, whether stated or assumed."""
        named = [
            *self.stated(field),
            *(line["column"] for line in self.run.get("assumed", ()) if line["limit"] == field),
        ]
        if field == "immutable" and (mutable := self.stated("mutable")):
            clocks = self.stated("clocks") if set(map(str, mutable)) & set(self.stated("clocks")) else ()
            free = {*map(str, mutable), *self.stated("derived"), *clocks}
            columns = (tuple(name) if isinstance(name, list) else name for name in self.run["data"]["columns"])
            features = dict.fromkeys(self._group_of.get(name, name) for name in columns)
            named = [name for name in features if str(name) not in free]
        return named

    def special_codes(self, feature: Hashable) -> list[Any]:
        assumed = (
            line["codes"] for line in self.run.get("assumed", ()) if "codes" in line and line["column"] == feature
        )
        return self.stated("special_codes").get(str(feature)) or next(assumed, [])

    # Columns and their values

    def name(self, feature: Hashable) -> str:
        """An array's columns have only numbers, which alone would read as values."""
        if words := self._names.get(spelling(feature)):
            return words
        if not isinstance(feature, str):
            return f"column {feature}"
        if not self.has_glossary:
            return feature
        if (group := self._group_of.get(feature)) is not None:
            return f"{self._names.get(group) or _spaced(group)} '{self.level(group, feature)}'"
        return _spaced(feature)

    @cached_property
    def _group_of(self) -> dict[Any, str]:
        """The `one_hot` group of each column that is in one."""
        return {column: group for group, columns in self.stated("one_hot").items() for column in columns}

    def unit(self, feature: Hashable) -> Unit:
        return self._units.get(spelling(feature)) or (_YEAR if _NAMES_A_YEAR.search(str(feature)) else _PLAIN)

    def code_words(self, feature: Hashable, value: Any) -> str | None:
        """The glossary's words for a category or a code, if it has any."""
        return self._values.get(spelling(feature), {}).get(spelling(value))

    def level(self, feature: Hashable, value: Any) -> str:
        """A category. That of a `one_hot` group is the name of the column that is on."""
        if words := self.code_words(feature, value):
            return words
        if str(feature) in self.stated("one_hot"):
            own = str(value).removeprefix(f"{feature}_")
            named = self.code_words(feature, own) or self._names.get(spelling(value))
            return named or (_spaced(own) if self.has_glossary else str(value))
        return str(value) if spelling(value) else BLANK

    def cell(self, feature: Hashable, value: Any) -> str:
        """Any value of a column: a float or an int in its unit, and anything else as a category."""
        is_amount = isinstance(value, int | float | np.number) and not isinstance(value, bool) and pd.notna(value)
        if is_amount and self.code_words(feature, value) is None:
            return self.unit(feature).write(float(value))
        return self.level(feature, None if pd.isna(value) else value)

    def is_amount(self, change: ChangeLine) -> bool:
        """Whether a change is between two numbers that are not codes for something."""
        coded = self.code_words(change.feature, change.old) or self.code_words(change.feature, change.new)
        return not (coded or math.isnan(change.new_number - change.old_number))

    def shown(self, change: ChangeLine) -> tuple[str, str]:
        """The old and the new value of a change. Rounding keeps them apart, and never falls short of what works."""
        if not self.is_amount(change):
            return self._side(change, change.old, change.old_number), self._side(change, change.new, change.new_number)
        unit, old, new = self.unit(change.feature), float(change.old), float(change.new)
        room = abs(new - old) / 4
        low, high = new - room, new + room
        if not math.isnan(change.works_from):
            # Half of the way to an end at most, so that the number stays apart from that end too.
            least, most = (new + (end - change.new_number) / 2 for end in (change.works_from, change.works_to))
            low, high = max(low, min(least, new)), min(high, max(most, new))
            if new > old and high > new:
                low = new
            elif new < old and low < new:
                high = new
        return unit.write(old, old - room, old + room), unit.write(new, low, high)

    def _side(self, change: ChangeLine, text: str, amount: float) -> str:
        return self.level(change.feature, text) if math.isnan(amount) else self.cell(change.feature, float(text))

    def row_noun(self, index: pd.Index) -> str:
        """What the rows' labels are: "Row", or by the index's name "Line" or "Patient"."""
        if not isinstance(index.name, str) or not index.name.strip():
            return "Row"
        return capitalised(re.sub(r"\bid\b", "ID", self.name(index.name).replace("_", " ")))

    def row_title(self, index: pd.Index, row: int) -> str:
        return f"{self.row_noun(index)} {row_name(index[row])}"

    # What the model says

    def outcome(self, phrase: str) -> str:
        """A class as `outcomes` words it, such as "class 1", in the glossary's words."""
        return self._outcomes.get(phrase, phrase)

    @cached_property
    def _outcomes(self) -> dict[str, str]:
        """A class with no words of its own is "not" the other of two, or "not" the target."""
        labels = self.run["model"]["classes"] if self._classes else []
        aimed = named_classes(self.target)
        wanted = labels if len(labels) == 2 else aimed
        named = [self._classes[spelling(label)] for label in wanted if spelling(label) in self._classes]
        others = f"not {joined(named, 'or') if len(aimed) > 1 else named[0]}" if named else None
        words: dict[str, Any] = {class_name(label): self._classes.get(spelling(label), others) for label in labels}
        if len(aimed) > 1 and named:  # classes with the same words count as one
            words[class_name(aimed)] = list(dict.fromkeys(self._classes.get(spelling(label), label) for label in aimed))
        return {phrase: class_name(text) for phrase, text in words.items() if text}

    @property
    def cut_off(self) -> str:
        """The probability that a row must reach; empty for any other kind of target."""
        return number(self.target.at_least, 15) if isinstance(self.target, Probability) else ""

    def measure(self, goal: str = "") -> str:
        """What `before` and `after` hold for a row with this goal: "probability of 'good'", or "prediction"."""
        measure = self.run["measure"]
        if measure == PREDICTION:
            return f"predicted {self._names[PREDICTION]}" if PREDICTION in self._names else PREDICTION
        label = self.outcome(class_name(self.target.label) if isinstance(self.target, Probability) else goal)
        return f"{measure} {'of' if measure == 'probability' else 'for'} {label}"

    def goal(self, goal: str, before: float = 0.0) -> str:
        """What a row is after, from its `goal` and `before` in `outcomes`."""
        if isinstance(self.target, Probability):
            return f"a {self.measure()} of at least {self.cut_off}"
        if not isinstance(self.target, Range | Change):
            return self.outcome(goal)
        low, high = self._range(before)
        unit = self._units.get(PREDICTION)
        ends = None if unit is None else (unit.write(low, *_near(low, high)), unit.write(high, *_near(high, low)))
        return prediction_range(low, high, self.measure(), ends)

    def _range(self, before: float) -> tuple[float, float]:
        """The bounds of a regression's target, for a row with this prediction."""
        assert isinstance(self.target, Range | Change)
        base, unit = (before, abs(before)) if isinstance(self.target, Change) else (0.0, 1.0)
        low, high = self.target.low, self.target.high
        return -math.inf if low is None else base + low * unit, math.inf if high is None else base + high * unit

    def value(self, value: float) -> str:
        """An output, rounded, but never onto certainty or across the edge of the target."""
        if self.run["measure"] == "probability":
            edge = getattr(self.target, "at_least", 0.5)
            text = "under 0.001" if 0 < value < 0.001 <= edge else number_pair(value, edge, 3)[0]
            return "over 0.999" if text == "1" and value < 1 else text
        edges = [edge for edge in self._range(value) if math.isfinite(edge)] if isinstance(self.target, Range) else []
        edge = min(edges, key=lambda edge: abs(edge - value), default=math.inf)
        unit = self._units.get(PREDICTION) if self.run["measure"] == PREDICTION else None
        return number_pair(value, edge)[0] if unit is None else unit.write(value, *_near(value, edge))

    def values(self, before: float, after: float) -> tuple[str, str]:
        old, new = self.value(before), self.value(after)
        return number_pair(before, after) if old == new else (old, new)

    def effect(self, effect: float) -> str:
        """What one change does alone."""
        if not self.has_values:
            return "enough alone" if effect > 0 else "not enough alone"
        if self.run["measure"] == "probability" and 0 < abs(effect) < 0.001:
            return "slightly up" if effect > 0 else "slightly down"
        size, unit = abs(effect), self._units.get(PREDICTION) if self.run["measure"] == PREDICTION else None
        text = number(size, 3) if unit is None else unit.write(size, *_near(size, 0))
        return "none" if effect == 0 else ("+" if effect > 0 else "−") + text

    def objection(self, change: ChangeLine, answer: AnswerLine) -> str:
        """What is wrong with an incoherent change; empty for a coherent one, and for one that a law forces."""
        if change.coherent:
            return ""
        if str(change.feature) in self.stated("directions"):
            return "goes against the expected direction"
        return "" if str(change.feature) in answer.for_laws else "alone points away from the target"

    # Text that was written without the glossary

    def translated(self, text: str, *, formula: bool = False) -> str:
        """A reason or a formula in the glossary's words.

        A reason quotes its columns, categories and formulas, so that a column named "target" or "change" leaves those
        words alone. A category follows its column.
        """
        if not self.has_glossary:
            return text
        if not formula and len(parts := _RULE.split(text)) > 1:
            return "".join(self.translated(part, formula=place % 2 == 1) for place, part in enumerate(parts))
        column = None

        def reworded(token: re.Match[str]) -> str:
            nonlocal column
            quote, quoted, old, word = token.groups()
            inner = re.sub(r"\\(.)", r"\1", quoted) if quote else word
            if (quote or formula or _BEFORE_A_CODE.search(text, 0, token.start())) and (
                level := self.code_words(column, inner)
            ):
                return f"'{level}'"
            if inner in self.features and (quote or formula or not inner.isalpha()):
                column, name = inner, self.name(inner)
                return f"the present {name}" if old else name if formula or not quote else f"'{name}'"
            if token[0] in self._outcomes or not quote or formula:
                return self.outcome(token[0])
            return f"{quote}{self.translated(inner, formula=True)}{quote}"

        return _TOKEN.sub(reworded, text)

    @cached_property
    def features(self) -> set[str]:
        """The columns and groups that have text for a name. A bare number in a reason is an amount."""
        return {name for name in (*self.run["data"]["columns"], *self.stated("one_hot")) if isinstance(name, str)}


def row_name(label: Hashable) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _spaced(name: str) -> str:
    return name.replace("_", " ").strip() or name


def _spelt(words: Any) -> dict[str, Any]:
    return {spelling(key): entry for key, entry in words.items()}


def _near(value: float, other: float) -> tuple[float, float]:
    """The numbers that `value` may be rounded to, and still be told from `other`."""
    room = abs(other - value) / 3
    return (value - room, value + room) if math.isfinite(room) else (-math.inf, math.inf)
