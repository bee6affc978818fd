"""The templates, and the filters that they use."""

import math
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from elsewise.core.text import capitalised, counted, joined, number, percent

TITLE = "What would change the model’s decision"
_MOST_NAMED = 12


@cache
def environment() -> Environment:
    """Escapes every value that it writes."""
    templates = Environment(
        loader=PackageLoader("elsewise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"score": score, "percent": percent, "counted": counted, "capitalised": capitalised}
    templates.filters |= {"thousands": "{:,}".format, "some": some}
    templates.tests["known"] = math.isfinite
    return templates


def score(value: float) -> str:
    """Three digits, zeros included, so that a mean and its interval look alike."""
    return f"{value:#.3g}" if 0.001 <= abs(value) < 99 else number(value, 3)


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """A list of names, cut short if it is long."""
    return joined(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} others"])
