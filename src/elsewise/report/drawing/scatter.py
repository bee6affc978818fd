"""Rows and their answers, drawn on the data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from elsewise.core.text import counted
from elsewise.report.drawing.style import BLUE, GREEN, GREY, INK, ORANGE, PALE_BLUE, dots, finish, legend, shortened
from elsewise.report.projection import Projection


def _brief(goal: str) -> str:
    return goal.removeprefix("a ").removeprefix("probability of ").replace(" of at least ", " ≥ ")


def draw_embedding(ax: Axes, view: Projection) -> Axes:
    dots(ax, view.data[view.meets], 14, f"Real rows: {shortened(_brief(view.goal), 36)}", color=PALE_BLUE, linewidths=0)
    # Hollow, because the two pale colours alone are alike in print.
    others = "Other real rows" if view.goal else "Real rows"
    dots(ax, view.data[~view.meets], 11, others, facecolors="none", edgecolors=GREY, linewidths=0.6)
    straight = [
        (view.rows[owner], answer)
        for owner, answer, path in zip(view.owner, view.answers, view.paths, strict=True)
        if not len(path)
    ]
    ax.add_collection(LineCollection(straight, colors=INK, linewidths=0.7, alpha=0.55))
    label = "Path through real rows"
    for owner, answer, path in zip(view.owner, view.answers, view.paths, strict=True):
        if len(path):
            walk = np.vstack([view.rows[owner], path, answer])
            ax.plot(*walk.T, color=GREEN, linewidth=1.2, marker="o", markersize=2.8, label=label)
            label = ""
    # The larger, so that a row still shows under an answer that lands on it.
    dots(ax, view.rows, 56, "Asked row", color=ORANGE, edgecolors="white", linewidths=0.6, zorder=3)
    dots(ax, view.answers, 22, "Answer", color=BLUE, marker="D", edgecolors="white", linewidths=0.6, zorder=3)
    ax.set(xticks=[], yticks=[])
    legend(ax)
    which = "" if len(view.rows) == view.asked else f" ({len(view.rows)} of {counted(view.asked, 'row')})"
    return finish(ax, f"Answers on the data{which}", *view.axis_names)
