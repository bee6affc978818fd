"""How the numbers of a column are written: "$4,200", "1 month" or "12.5%"."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from string import Formatter

from elsewise.core.errors import InputError
from elsewise.presentation.language import Language, language_of

MAX_TEMPLATE_LENGTH = 100
MAX_WIDTH = 30
MAX_PRECISION = 15
_FORMAT = re.compile(
    r"(?P<flags>(?:.?[<>^])?[+\- ]?(?P<width>[0-9]*)[,_]?)(?:\.(?P<precision>[0-9]+))?(?P<kind>[dfFeEgG%]?)"
)
_CURE = 'Write text round one pair of braces, such as "${:,.0f}", "{:.1%}" or "{} months".'
_LONGEST_EXACT = 10  # characters; with no stated precision, a longer number is rounded
_DIGITS = 5  # significant ones, of such a rounded number
_FLOAT_DIGITS = 17  # enough to write any float exactly
_YEARS = range(1000, 2200)
_TIMES = ("year", "month", "week", "day", "hour", "minute")
_ENGLISH_PLURAL = re.compile(r"(?<=[a-z]{2})ies\b|(?:(?<=ss)|(?<=x)|(?<=[cs]h))es\b|(?<=[a-z]{2}[^\Wsuia])s\b")
_BETWEEN_FORMS = re.compile(r"(.*\}.*?)\|(.*\{.*)")


@dataclass(frozen=True)
class Unit:
    """The parts of a template. The template itself is never formatted, so it can reach nothing but the number."""

    language: Language
    before: str = ""
    after: str = ""
    flags: str = ","  # sign, width and separator, as `format` takes them
    precision: int | None = None
    kind: str = ""  # one of `format`'s types for floats, or none
    singular: "Unit | None" = None  # for a number that the language counts as one
    holds_years: bool = False  # whose thousands are not separated

    @classmethod
    def parse(cls, template: str, language: Language | None = None) -> "Unit":
        """A template may give both forms, as in "{} child|{} children". Regular ones are known from the plural."""
        language = language or language_of()
        if forms := _BETWEEN_FORMS.fullmatch(template):
            return replace(cls._one_form(forms[2], language), singular=cls._one_form(forms[1], language))
        unit = cls._one_form(template, language)
        return replace(unit, singular=replace(unit, after=_singular(unit.after, language)))

    @classmethod
    def _one_form(cls, template: str, language: Language) -> "Unit":
        if len(template) > MAX_TEMPLATE_LENGTH:
            raise InputError(f"It is longer than the limit of {MAX_TEMPLATE_LENGTH} characters.", _CURE)
        try:
            parts = list(Formatter().parse(template))
        except ValueError as error:
            raise InputError(f"{template!r} has an unmatched brace.", _CURE) from error
        places = [place for place, (_, field, _, _) in enumerate(parts) if field is not None]
        if len(places) != 1:
            raise InputError(f"{template!r} has {len(places)} places for a number, and needs one.", _CURE)
        _, field, spec, conversion = parts[places[0]]
        stated = _FORMAT.fullmatch(spec or "")
        if field not in ("", "0") or conversion or not stated:
            raise InputError(f"The braces of {template!r} may hold nothing but a number's format.", _CURE)
        if int(stated["width"] or 0) > MAX_WIDTH or int(stated["precision"] or 0) > MAX_PRECISION:
            raise InputError(f"{template!r} is past the limit of {MAX_WIDTH} for width or {MAX_PRECISION} for digits.")
        texts, cut = [text for text, *_ in parts], places[0] + 1
        # Python's own defaults: no decimals for "d", and six for any other type.
        precision = int(stated["precision"]) if stated["precision"] else {"": None, "d": 0}.get(stated["kind"], 6)
        kind = {"d": "f", "F": "f", "": "" if precision is None else "g"}.get(stated["kind"], stated["kind"])
        return cls(language, "".join(texts[:cut]), "".join(texts[cut:]), stated["flags"], precision, kind)

    def write(self, value: float, low: float = -math.inf, high: float = math.inf) -> str:
        """`value`, rounded to a number from `low` to `high`. Where there is none, it gets more digits."""
        if not math.isfinite(value):
            return f"{value:g}"
        usual = self._decimals(value)
        for extra in range(_FLOAT_DIGITS):
            nearest, step = round(value, usual + extra), 10.0 ** -(usual + extra)
            for rounded in (nearest, round(nearest + math.copysign(step, value - nearest), usual + extra)):
                if low <= rounded <= high:
                    return self._text(rounded + 0.0, extra)
        return self._text(value, _FLOAT_DIGITS)

    def write_move(self, size: float, *, roughly: bool = False) -> str:
        """As `write`, for a difference: "by 5%" would read as a share of the old value."""
        size = float(f"{size:.13g}")
        text = self.write(size, size / 2, 2 * size) if roughly else self.write(size, size, size)
        if not text.endswith("%"):
            return text
        size_text = text.removesuffix("%").rstrip()
        count = 1 if size_text == "1" else 2
        return self.language.plural("{size} percentage point", "{size} percentage points", count, size=size_text)

    def _decimals(self, value: float) -> int:
        """The decimal place that the format rounds `value` to."""
        magnitude = math.floor(math.log10(abs(value))) if value else 0
        if self.precision is None:
            return max((_LONGEST_EXACT if len(repr(value)) <= _LONGEST_EXACT else _DIGITS) - 1 - magnitude, 0)
        return self.precision + {"f": 0, "%": 2, "e": -magnitude, "g": -magnitude - 1}[self.kind.lower()]

    def _text(self, value: float, extra: int) -> str:
        if self.precision is None:
            whole = value.is_integer() and abs(value) < 1e15
            flags = "" if self.holds_years and whole and int(value) in _YEARS else self.flags
            digits = format(int(value) if whole else value, flags)
        elif self.kind == "%":  # a float loses its last digit when it is multiplied by 100, and a Decimal has no "_"
            digits = format(Decimal(repr(float(value))), f"{self.flags.replace('_', ',')}.{self.precision + extra}%")
            digits = digits.replace(",", "_") if "_" in self.flags else digits
        else:
            digits = format(value, f"{self.flags}.{self.precision + extra}{self.kind}")
        if self.singular is not None and digits.strip(" +-") == "1":
            return self.singular._text(value, extra)
        digits = self.language.digits(digits)
        if digits.startswith("-") and not self.before.endswith(" "):  # "-$5", not "$-5"
            return f"-{self.before}{digits[1:]}{self.after}"
        return f"{self.before}{digits}{self.after}"


def _singular(words: str, language: Language) -> str:
    """The words after a number, for one of them: by the rules of English, or else for the units of time."""
    if language.is_english:
        noun = re.split(r" (?:per|a|of|in|since) |/", words)[0]
        return _ENGLISH_PLURAL.sub(lambda end: "y" * (end[0] == "ies"), noun, count=1) + words[len(noun) :]
    return next((one + words[len(many) :] for one, many in _times(language) if words.startswith(many)), words)


@lru_cache(maxsize=16)
def _times(language: Language) -> list[tuple[str, ...]]:
    from babel.units import format_unit

    return [
        tuple(
            format_unit(count, f"duration-{name}", locale=language.locale).replace(str(count), "") for count in (1, 2)
        )
        for name in _TIMES
    ]
