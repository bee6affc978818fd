"""A number in its unit, such as "$4,200", rounded only as far as keeps it true."""

import math
import re
from dataclasses import dataclass
from string import Formatter

from elsewise.core.errors import InputError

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


@dataclass(frozen=True)
class Unit:
    """The parts of a template. The template itself is never formatted, so it can reach nothing but the number."""

    before: str = ""
    after: str = ""
    flags: str = ","  # sign, width and separator, as `format` takes them
    precision: int | None = None
    kind: str = ""  # one of `format`'s types for floats, or none

    @classmethod
    def parse(cls, template: str) -> "Unit":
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
        return cls("".join(texts[:cut]), "".join(texts[cut:]), stated["flags"], precision, kind)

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

    def write_move(self, size: float, low: float, high: float) -> str:
        """As `write`, for a difference: "by 5%" would read as a share of the old value."""
        return re.sub(r" ?%$", " percentage points", self.write(size, low, high))

    def _decimals(self, value: float) -> int:
        """The decimal place that the format rounds `value` to."""
        magnitude = math.floor(math.log10(abs(value))) if value else 0
        if self.precision is None:
            return max((_LONGEST_EXACT if len(repr(value)) <= _LONGEST_EXACT else _DIGITS) - 1 - magnitude, 0)
        return self.precision + {"f": 0, "%": 2, "e": -magnitude, "g": -magnitude - 1}[self.kind.lower()]

    def _text(self, value: float, extra: int) -> str:
        if self.precision is None:
            digits = format(int(value) if value.is_integer() and abs(value) < 1e15 else value, self.flags)
        else:
            digits = format(value, f"{self.flags}.{self.precision + extra}{self.kind}")
        if digits.startswith("-") and not self.before.endswith(" "):  # "-$5", not "$-5"
            return f"-{self.before}{digits[1:]}{self.after}"
        return f"{self.before}{digits}{self.after}"
