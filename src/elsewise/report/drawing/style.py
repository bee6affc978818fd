"""The look that every plot shares."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from elsewise.core.arrays import Array

INK, SOFT, LINE = "#1c2733", "#566372", "#dbe1e8"
BLUE, PALE_BLUE, ORANGE, GREY, GREEN = "#1f5fa8", "#abc8e8", "#d9730d", "#aab4c0", "#1b7f5c"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # or a name with two dollar signs would be a formula
MOST_BARS = 20


def shortened(text: str, most: int) -> str:
    """On one line, and cut in the middle, since long names tend to differ at their ends."""
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())  # SVG cannot hold control characters
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def finish(ax: Axes, title: str, xlabel: str = "", ylabel: str = "") -> Axes:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", color=INK, **LITERAL)
    ax.set_xlabel(xlabel, color=SOFT, **LITERAL)
    ax.set_ylabel(ylabel, color=SOFT, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, columns: int = 2) -> None:
    """Under the axes, where it covers no data. Offset in font sizes, so that it fits a figure of any height."""
    box = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.2 if len(ax.get_xticks()) else 2.4,
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text in box.get_texts():
        text.set(color=INK, **LITERAL)


def dots(ax: Axes, points: Array, size: float, label: str, **look: Any) -> None:
    """Nothing for no points, so that the legend names only what is there."""
    if len(points):
        ax.scatter(points[:, 0], points[:, 1], s=size, label=label, **look)


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def name_bars(ax: Axes, names: Sequence[str]) -> None:
    """Names for horizontal bars at 0, 1, ..., from the top down."""
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=LINE)


def nothing(ax: Axes, message: str = "There are no answers to show.") -> Axes:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=SOFT, transform=ax.transAxes, **LITERAL)
    ax.set_axis_off()
    return ax
