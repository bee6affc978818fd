"""Numbers and lists as people read them. Only display is ever rounded."""

import math
from collections.abc import Sequence


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, never in place of whole ones, with thousands separated."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}" if abs(value) >= 10_000 else f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def number_pair(old: float, new: float, digits: int = 4) -> tuple[str, str]:
    """Two numbers with enough digits to tell them apart."""
    while digits < 17 and old != new and number(old, digits) == number(new, digits):
        digits += 1
    return number(old, digits), number(new, digits)


def class_name(label: object) -> str:
    """A label as it reads in a sentence. A list of them reads "class 7, 8 or 9"."""
    if isinstance(label, list):
        names = [class_name(item) for item in label]
        return joined([*names[:1], *(name.removeprefix("class ") for name in names[1:])], "or")
    return f"'{label}'" if isinstance(label, str) else f"class {label}"


def prediction_range(low: float, high: float, noun: str = "prediction", ends: tuple[str, str] | None = None) -> str:
    """A regression's target as it reads in a sentence. An open end is infinite. `ends` are the bounds as text."""
    least, most = ends or number_pair(low, high)
    if math.isinf(low) or math.isinf(high):
        return f"a {noun} of at most {most}" if math.isinf(low) else f"a {noun} of at least {least}"
    return f"a {noun} between {least} and {most}"


def joined(parts: Sequence[str], conjunction: str = "and") -> str:
    """ "a", "a and b", "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def some(parts: Sequence[str], most: int = 12, conjunction: str = "and") -> str:
    """As `joined`, but a long list ends in "and 7 others"."""
    return joined(parts if len(parts) <= most + 1 else [*parts[:most], f"{len(parts) - most:,} others"], conjunction)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def percent(share: float) -> str:
    """Whole percent, but "0%" only for none and "100%" only for all."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
