"""How to speak of one run's columns, values and outcomes, in its glossary's words and language."""

import math
import re
from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.expression import KEYWORDS, TOKEN
from elsewise.core.targets import Change, Probability, Range, named_classes
from elsewise.core.text import capitalised, number, number_pair
from elsewise.presentation.glossary import PREDICTION, Glossary, spelling
from elsewise.presentation.language import language_of, later
from elsewise.presentation.units import Unit
from elsewise.results.record import recorded_target
from elsewise.results.schema import ChangeLine
from elsewise.results.tables import AnswerLine

BLANK = later("(blank)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAMES_A_YEAR = re.compile(r"(?<!per )\b(year|yr|built|born|vintage|año)\b", re.IGNORECASE)
_SIGN = re.compile(r"(?:^|(?<=\bto ))(?P<sign>[<>]=?) ?(?P<amount>[$€£]?\d[^<>]*)$")
_SIGNS = {
    "<": later("under {value}"),
    ">": later("over {value}"),
    "<=": later("at most {high}"),
    ">=": later("at least {low}"),
}
_MEASURES = {
    "probability": later("probability"),
    "prediction": later("prediction"),
    "score": later("score"),
    "decision": later("decision"),
}


class Phrasing:
    """`run` is the record of the run, which holds its glossary.

    An analyst reads names as the data spells them, and labels in quotes. A `personal` phrasing is for the person whom
    a row is about. `english` is for pages that are in English whatever the glossary's language.
    """

    def __init__(self, run: Mapping[str, Any], *, personal: bool = False, english: bool = False) -> None:
        self.run, self.target, self.personal = run, recorded_target(run), personal
        self.has_glossary = run.get("glossary") is not None
        self.has_values = bool(run["measure"] != "decision")  # false for a model that gives only labels
        glossary = Glossary._from_json(run["glossary"]) if self.has_glossary else Glossary()
        self.language = language_of() if english and not glossary._language.is_english else glossary._language
        self.say = self.language.say
        self._names, self._classes, self._reasons = map(_spelt, (glossary.names, glossary.outcomes, glossary.reasons))
        self._units = {key: Unit.parse(template, self.language) for key, template in _spelt(glossary.units).items()}
        self._values = {column: _spelt(words) for column, words in _spelt(glossary.values).items()}
        self._plain_units = Unit(self.language), Unit(self.language, holds_years=True)
        self._is_spaced = personal or self.has_glossary

    @classmethod
    def of_columns(cls) -> "Phrasing":
        """For a table that speaks of the data alone, in the data's own names."""
        return cls({"target": None, "measure": "decision", "constraints": {}})

    def stated(self, field: str) -> Any:
        """One field of the run's constraints. The keys of a mapping are text."""
        return self.run["constraints"].get(field, {})

    @cached_property
    def clock_rates(self) -> list[float]:
        """How much each clock counts in a year."""
        return list(self.stated("clocks").values())

    @cached_property
    def timed(self) -> set[str]:
        """The columns that only a wait changes."""
        return {*self.stated("clocks"), *self.stated("windows")}

    def limited(self, field: str) -> list[Any]:
        """The columns that are `immutable`, or that only `increase` or `decrease`, whether stated or assumed."""
        named = [
            *self.stated(field),
            *(line["column"] for line in self.run.get("assumed", ()) if line["limit"] == field),
        ]
        if field == "immutable" and (mutable := self.stated("mutable")):
            clocks = self.timed if set(map(str, mutable)) & self.timed else ()
            free = {*map(str, mutable), *self.stated("derived"), *clocks}
            features = dict.fromkeys(self._group_of.get(name, name) for name in self.columns)
            named = [name for name in features if str(name) not in free]
        return named

    def special_codes(self, feature: Hashable) -> list[Any]:
        assumed = (
            line["codes"] for line in self.run.get("assumed", ()) if "codes" in line and line["column"] == feature
        )
        return self.stated("special_codes").get(str(feature)) or next(assumed, [])

    # Columns and their values

    def name(self, feature: Any) -> str:
        """An array's columns have only numbers, which alone would read as values."""
        if words := self._names.get(spelling(feature := _key(feature))):
            return words
        if not isinstance(feature, str):
            return self.say("column {number}", number=feature)
        if self._is_spaced and (group := self._group_of.get(feature)) is not None:
            return f"{self._names.get(group) or self.spaced(group)} {self.set_off(self.level(group, feature))}"
        return self.spaced(feature)

    def mention(self, feature: Any) -> str:
        """A name within a clause, where the data's own spelling could be taken for one of the clause's words."""
        return self.name(feature) if self._is_spaced or not isinstance(feature, str) else repr(feature)

    def spaced(self, name: str) -> str:
        """A name from the data, in which the words are apart if it is for a reader: "num_late" or "NumLate"."""
        if not self._is_spaced:
            return name
        words = _HUMP.sub(" ", name).replace("_", " ").split() if self.personal else name.replace("_", " ").split()
        joined_up = self.personal and " " not in name and len(words) > 1
        return " ".join(word.lower() if joined_up and word.istitle() else word for word in words) or name

    def quoted(self, text: str) -> str:
        return text if self.personal else f"'{text}'"

    def set_off(self, category: str) -> str:
        """A category's words in quotes, or they would melt into the sentence: "from none to with a bank"."""
        return self.say("“{text}”", text=category) if self.personal else f"'{category}'"

    @cached_property
    def _group_of(self) -> dict[Any, str]:
        """The `one_hot` group of each column that is in one."""
        return {_key(column): group for group, columns in self.stated("one_hot").items() for column in columns}

    def unit(self, feature: Hashable) -> Unit:
        if (key := spelling(feature)) in self._units:
            return self._units[key]
        return self._plain_units[_names_a_year(str(feature), self._names.get(key, ""))]

    def code_words(self, feature: Hashable, value: Any) -> str | None:
        """The glossary's words for a category or a code, if it has any."""
        return self._values.get(spelling(feature), {}).get(spelling(value)) if self._values else None

    def reason_words(self, key: Hashable) -> str | None:
        """The glossary's words for a feature, or for a policy's part, as a reason."""
        return self._reasons.get(spelling(key))

    def level(self, feature: Hashable, value: Any) -> str:
        """A category. That of a `one_hot` group is the name of the column that is on."""
        if words := self.code_words(feature, value):
            return words
        if str(feature) in self.stated("one_hot"):
            own = str(value).removeprefix(f"{feature}_")
            named = self.code_words(feature, own) or self._names.get(spelling(value))
            return named or (self.spaced(own) if self._is_spaced else str(value))
        if not spelling(value):
            return self.say(BLANK)
        if self.personal and str(value) in ("True", "False"):
            return self.say("yes") if str(value) == "True" else self.say("no")
        if not self.personal:
            return str(value)
        text = str(value).replace("_", " ")
        return _SIGN.sub(self._in_words, text) if self.language.is_english else text

    def _in_words(self, bound: re.Match[str]) -> str:
        """A band such as "< 100" reads "under 100". In another language, its own words would clash with ours."""
        return self.say(_SIGNS[bound["sign"]], **dict.fromkeys(("value", "low", "high"), bound["amount"]))

    def cell(self, feature: Hashable, value: Any) -> str:
        """Any value of a column: a float or an int in its unit, and anything else as a category."""
        if self._is_amount(feature, value):
            return self.unit(feature).write(float(value))
        return self.level(feature, None if pd.isna(value) else value)

    def cell_in_sentence(self, feature: Hashable, value: Any) -> str:
        """As `cell`, but a person reads a category in quotes."""
        text = self.cell(feature, value)
        is_plain = not self.personal or self._is_amount(feature, value) or text == self.say(BLANK)
        return text if is_plain else self.set_off(text)

    def exact(self, feature: Any, value: Any) -> str:
        """A value in a limit or a law: a category in quotes, and an amount with all its digits."""
        if self._is_amount(feature := _key(feature), value):
            return self.amount(feature, value)
        text = self.level(feature, value)
        return text if isinstance(value, bool) and not self.code_words(feature, value) else self.set_off(text)

    def amount(self, feature: Any, value: Any) -> str:
        """With all its digits, but for the noise of binary fractions."""
        clean = float(f"{float(value):.13g}")
        return self.unit(_key(feature)).write(clean, clean, clean)

    def _is_amount(self, feature: Hashable, value: Any) -> bool:
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool) and pd.notna(value)
        return is_number and self.code_words(feature, value) is None

    def is_amount(self, change: ChangeLine) -> bool:
        """Whether a change is between two numbers that are not codes for something."""
        coded = self.code_words(change.feature, change.old) or self.code_words(change.feature, change.new)
        return not (coded or math.isnan(change.new_number - change.old_number))

    def shown(self, change: ChangeLine, *, follows: bool = False) -> tuple[str, str]:
        """The old and the new value of a change. Rounding keeps them apart, and within what is proved to work.

        A change that only `follows` from others is nobody's aim, so any rounding will do.
        """
        if not self.is_amount(change):
            return self._side(change, change.old, change.old_number), self._side(change, change.new, change.new_number)
        unit, old, new = self.unit(change.feature), float(change.old), float(change.new)
        room = abs(new - old) / 4
        low, high = new - room, new + room
        if not follows:
            # Half of the way to an end at most, so that the number stays apart from that end too.
            down, up = (
                0 if math.isnan(end) else end - change.new_number for end in (change.works_from, change.works_to)
            )
            low, high = max(low, new + min(down, 0) / 2), min(high, new + max(up, 0) / 2)
            if new > old and high > new:
                low = new
            elif new < old and low < new:
                high = new
        return unit.write(old, old - room, old + room), unit.write(new, low, high)

    def shown_in_sentence(self, change: ChangeLine, *, follows: bool = False) -> tuple[str, str]:
        """As `shown`, with categories in quotes. An analyst gets them only round several words."""
        old, new = self.shown(change, follows=follows)
        if self.is_amount(change) or not (self.personal or " " in old + new):
            return old, new
        return self.set_off(old), self.set_off(new)

    def _side(self, change: ChangeLine, text: str, amount: float) -> str:
        return self.level(change.feature, text) if math.isnan(amount) else self.cell(change.feature, float(text))

    def formula(self, text: str) -> str:
        """A formula with its columns, and the categories that they are compared with, in the reader's words."""
        column = None

        def reworded(token: re.Match[str]) -> str:
            nonlocal column
            name = token["word"] or token["quoted"]
            if name in self.features and token[0] not in KEYWORDS:
                column = name
                return self.say("the present {name}", name=self.name(name)) if token["old"] else self.name(name)
            before = text[: token.start()].rstrip()
            value = token[0][1:-1] if token[0][0] in "'\"" else token[0]
            is_compared = before.endswith(("==", "!=")) or value != token[0]
            return self.set_off(words) if is_compared and (words := self.code_words(column, value)) else token[0]

        return TOKEN.sub(reworded, text) if self._is_spaced else text

    @property
    def columns(self) -> list[Any]:
        return list(map(_key, self.run["data"]["columns"]))

    @cached_property
    def features(self) -> set[str]:
        """The columns and groups that have text for a name."""
        return {name for name in (*self.columns, *self.stated("one_hot")) if isinstance(name, str)}

    def row_noun(self, index: pd.Index) -> str:
        """What the rows' labels are: "Row", or by the index's name "Line" or "Patient"."""
        if not isinstance(index.name, str) or not index.name.strip():
            return self.say("Row")
        return capitalised(re.sub(r"\bid\b", "ID", self.name(index.name).replace("_", " ")))

    def row_title(self, index: pd.Index, row: int) -> str:
        return f"{self.row_noun(index)} {row_name(index[row])}"

    # What the model says

    @property
    def is_bare_policy(self) -> bool:
        """Whether the model is a policy whose two decisions have no words in the glossary."""
        return "parts" in self.run["model"] and not self._classes

    def outcome(self, label: Any) -> str:
        """One of the model's classes: "'approved'", or "class 1"."""
        return self._either([label])

    def outcome_words(self, label: Any) -> str | None:
        """The glossary's words for a class. One with none of its own is "not" the other of two, or "not" the target."""
        if words := self._classes.get(spelling(label)):
            return words
        labels, aimed = self.run["model"]["classes"], named_classes(self.target)
        wanted = labels if len(labels) == 2 else aimed
        named = dict.fromkeys(self._classes[spelling(own)] for own in wanted if spelling(own) in self._classes)
        if not named or spelling(label) in map(spelling, aimed if len(labels) > 2 else ()):
            return None
        return self.say("not {outcome}", outcome=self.language.listed(list(named), either=True))

    def verdict(self, is_met: bool) -> str | None:
        """The glossary's words for a row on one side of a cut-off, if it has any."""
        aimed = named_classes(self.target)
        others = [label for label in self.run["model"]["classes"] if label not in aimed]
        words = [self.outcome_words(label) for label in aimed]
        if not all(words):
            return None
        if not is_met and len(others) == 1:
            return self.outcome_words(others[0])
        text = self.language.listed(list(dict.fromkeys(filter(None, words))), either=True)
        return text if is_met else self.say("not {outcome}", outcome=text)

    def _either(self, labels: list[Any]) -> str:
        """Classes with the same words count as one. A list of numbers reads "class 7, 8 or 9"."""
        if labels == [None]:
            return self.say("another label")
        if self.is_bare_policy:
            return self.say("a pass") if labels[0] else self.say("a fail")
        names = list({spelling(own): own for own in (self.outcome_words(label) or label for label in labels)}.values())
        shown = [
            self.quoted(self.spaced(name) if self.personal else name) if isinstance(name, str) else str(name)
            for name in names
        ]
        text = self.language.listed(shown, either=True)
        return text if isinstance(names[0], str) else self.say("class {label}", label=text)

    def wanted(self, decision: Any) -> list[Any]:
        """The classes that will do for a row of which the model now says `decision`."""
        if self.target is not None:
            return named_classes(self.target)
        labels = self.run["model"]["classes"]
        return [labels[0] if spelling(decision) == spelling(labels[1]) else labels[1]]

    @property
    def cut_off(self) -> str:
        """The probability that a row must reach; empty for any other kind of target."""
        return self.language.digits(number(self.target.at_least, 15)) if isinstance(self.target, Probability) else ""

    @property
    def quantity(self) -> str:
        """What `before` and `after` hold, in short: "probability", or "predicted rent"."""
        if self.run["measure"] == PREDICTION and PREDICTION in self._names:
            return self.say("predicted {name}", name=self._names[PREDICTION])
        return self.say(_MEASURES[self.run["measure"]])

    @property
    def estimate(self) -> str:
        """A regression's output, as a person is told of it."""
        name = self._names.get(PREDICTION)
        return self.say("our estimate of {name}", name=name) if name else self.say("our estimate")

    def measure(self, decision: Any = None) -> str:
        """The same in full, for a row with this decision: "probability of 'good'"."""
        if self.run["measure"] == PREDICTION:
            return self.quantity
        outcome = self._either(self.wanted(decision))
        if self.run["measure"] == "probability":
            return self.say("probability of {outcome}", outcome=outcome)
        return self.say("{quantity} for {outcome}", quantity=self.quantity, outcome=outcome)

    def goal(self, decision: Any = None, before: float = 0.0) -> str:
        """What a row is after, from its `decision` and `before` in `outcomes`."""
        if isinstance(self.target, Probability):
            return self.say("a {measure} of at least {low}", measure=self.measure(), low=self.cut_off)
        if not isinstance(self.target, Range | Change):
            return self._either(self.wanted(decision))
        low, high = self._ends(before)
        if low and high:
            return self.say("a {measure} between {low} and {high}", measure=self.quantity, low=low, high=high)
        if low:
            return self.say("a {measure} of at least {low}", measure=self.quantity, low=low)
        return self.say("a {measure} of at most {high}", measure=self.quantity, high=high)

    def aim(self, before: float) -> str:
        """A regression's target alone: "at least 30"."""
        low, high = self._ends(before)
        if low and high:
            return self.say("between {low} and {high}", low=low, high=high)
        return self.say("at least {low}", low=low) if low else self.say("at most {high}", high=high)

    def _ends(self, before: float) -> list[str]:
        """Those of `_range` as text, which is empty for an open one."""
        low, high = ends = self._range(before)
        if (unit := self._units.get(PREDICTION)) is None:
            texts = list(map(self.language.digits, number_pair(low, high)))
        else:
            texts = [unit.write(low, *_near(low, high)), unit.write(high, *_near(high, low))]
        return [text if math.isfinite(end) else "" for text, end in zip(texts, ends, strict=True)]

    def _range(self, before: float) -> tuple[float, float]:
        """The bounds of a regression's target, for a row with this prediction."""
        assert isinstance(self.target, Range | Change)
        base, unit = (before, abs(before)) if isinstance(self.target, Change) else (0.0, 1.0)
        low, high = self.target.low, self.target.high
        return -math.inf if low is None else base + low * unit, math.inf if high is None else base + high * unit

    def value(self, value: float) -> str:
        """An output, rounded, but never onto certainty or across the edge of the target."""
        digits = self.language.digits
        if self.run["measure"] == "probability":
            edge = getattr(self.target, "at_least", 0.5)
            if 0 < value < 0.001 <= edge:
                return self.say("under {value}", value=digits("0.001"))
            text = number_pair(value, edge, 3)[0]
            return self.say("over {value}", value=digits("0.999")) if text == "1" and value < 1 else digits(text)
        edges = [edge for edge in self._range(value) if math.isfinite(edge)] if isinstance(self.target, Range) else []
        edge = min(edges, key=lambda edge: abs(edge - value), default=math.inf)
        unit = self._units.get(PREDICTION) if self.run["measure"] == PREDICTION else None
        return digits(number_pair(value, edge)[0]) if unit is None else unit.write(value, *_near(value, edge))

    def values(self, before: float, after: float) -> tuple[str, str]:
        old, new = self.value(before), self.value(after)
        if old == new:
            old, new = map(self.language.digits, number_pair(before, after))
        return old, new

    def effect(self, effect: float) -> str:
        """What one change does alone, for the report and the plots."""
        if not self.has_values:
            return "enough alone" if effect > 0 else "not enough alone"
        if self.run["measure"] == "probability" and 0 < abs(effect) < 0.001:
            return "slightly up" if effect > 0 else "slightly down"
        size, unit = abs(effect), self._units.get(PREDICTION) if self.run["measure"] == PREDICTION else None
        text = self.language.digits(number(size, 3)) if unit is None else unit.write(size, *_near(size, 0))
        return "none" if effect == 0 else ("+" if effect > 0 else "−") + text

    def objection(self, change: ChangeLine, answer: AnswerLine) -> str:
        """What is wrong with an incoherent change; empty for a coherent one, and for one that is forced."""
        if change.coherent:
            return ""
        if str(change.feature) in self.stated("directions"):
            return self.say("goes against the expected direction")
        is_forced = str(change.feature) in (*answer.for_laws, *answer.for_likelihood)
        return "" if is_forced else self.say("alone points away from the target")


def row_name(label: Hashable) -> str:
    return ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)


@lru_cache(maxsize=1024)
def _names_a_year(column: str, words: str) -> bool:
    return bool(_NAMES_A_YEAR.search(f"{_HUMP.sub(' ', column).replace('_', ' ')} {words}"))


def _key(name: Any) -> Any:
    """JSON holds a name that is a tuple as a list."""
    return tuple(name) if isinstance(name, list) else name


def _spelt(words: Any) -> dict[str, Any]:
    return {spelling(key): entry for key, entry in words.items()}


def _near(value: float, other: float) -> tuple[float, float]:
    """The numbers that `value` may be rounded to, and still be told from `other`."""
    room = abs(other - value) / 3
    return (value - room, value + room) if math.isfinite(room) else (-math.inf, math.inf)
