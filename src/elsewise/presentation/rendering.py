"""The templates, and the filters that they use."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from elsewise.core.text import capitalised, counted, number, percent, some


@cache
def environment() -> Environment:
    """Escapes every value that it writes."""
    templates = Environment(
        loader=PackageLoader("elsewise.presentation"),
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
