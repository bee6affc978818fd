"""How far a row stands from its target, for the what-if page. That page is in English."""

import math

from elsewise.core.text import number, number_pair
from elsewise.presentation.phrasing import Phrasing


def value_text(phrasing: Phrasing, value: float, edge: float) -> str:
    """Never rounded onto the target's `edge`."""
    if phrasing.run["measure"] != "probability":
        return phrasing.value(value) if phrasing.has_values else ""
    if 0 < value < 0.01 < edge or edge < 0.99 < value < 1:
        return "under 1%" if value < edge else "over 99%"
    return f"{number_pair(100 * value, 100 * edge, 2)[0]}%"


def distance(
    phrasing: Phrasing, measure: str, value: float, low: float, high: float, meets_target: bool, has_rival: bool
) -> str:
    """How far a value is from the nearer end of the target, which among several classes is its rival's probability."""
    if not phrasing.has_values:
        return "The model gives only a decision, so how close it is cannot be told."
    edge = min((low, high), key=lambda end: abs(end - value))
    start = f"The {measure} is {value_text(phrasing, value, edge)}"
    if meets_target != (low <= value <= high) or not math.isfinite(edge):  # the model decides by more than this value
        return f"{start}."
    gap, side = abs(value - edge), "below" if value < edge else "above"
    if phrasing.run["measure"] == "probability":
        size, end = f"{number(100 * gap, 2)} points", f"{number(100 * edge, 3)}%"
    else:
        size, end = phrasing.effect(gap).lstrip("+"), phrasing.value(edge)
    aim = "of the likeliest other outcome" if has_rival else "needed" if edge == low else "allowed"
    return f"{start}, exactly the {end} {aim}." if gap == 0 else f"{start}: {size} {side} the {end} {aim}."
