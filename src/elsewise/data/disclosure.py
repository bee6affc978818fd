"""What may be shown to one person of a table that holds other people."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

FEWEST_ROWS = 5  # a value that fewer rows hold may point to one of them
_PARTS_OF_SPAN = 20  # rounding a limit moves it by less than this part of its column's range


def fewest_rows(rows: int) -> int:
    """How many of a table's rows must hold a value before it is advised. In a small table, a tenth of them will do."""
    return min(FEWEST_ROWS, max(math.ceil(rows / 10), 2))


def rounded_limit(value: float, span: float, way: int) -> float:
    """A round number at or above `value` if `way` is 1, and at or below it if -1. `span` is the data's range."""
    if not (math.isfinite(value) and 0 < span < math.inf):
        return value
    place = math.floor(math.log10(span) - math.log10(_PARTS_OF_SPAN))
    units = Decimal(repr(float(value))).scaleb(-place).to_integral_value(ROUND_CEILING if way > 0 else ROUND_FLOOR)
    return float(units.scaleb(place)) + 0.0
