"""Rows and their answers, drawn on the data."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from elsewise.core.wording import counted
from elsewise.report.drawing.style import BLUE, GREEN, GREY, INK, ORANGE, PALE_BLUE, finish, legend, shortened
from elsewise.report.projection import Projection


def _brief(goal: str) -> str:
    return goal.removeprefix("a ").removeprefix("probability of ").replace(" of at least ", " ≥ ")


def draw_embedding(ax: Axes, view: Projection) -> Axes:
    others = "Other real rows" if view.goal else "Real rows"
    for kind, colour, label in (
        (view.meets, PALE_BLUE, f"Real rows: {shortened(_brief(view.goal), 36)}"),
        (~view.meets, GREY, others),
    ):
        if kind.any():
            # Hollow and filled, because the two pale colours alone are alike in print.
            face = colour if kind is view.meets else "none"
            ax.scatter(*view.data[kind].T, s=11, facecolors=face, edgecolors=colour, linewidths=0.6, label=label)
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
    for points, colour, marker, name in ((view.rows, ORANGE, "o", "Asked row"), (view.answers, BLUE, "D", "Answer")):
        if len(points):
            size = 56 if marker == "o" else 22  # a row still shows under an answer that lands on it
            ax.scatter(*points.T, size, colour, marker=marker, edgecolors="white", linewidths=0.6, label=name, zorder=3)
    ax.set(xticks=[], yticks=[])
    legend(ax)
    which = "" if len(view.rows) == view.asked else f" ({len(view.rows)} of {counted(view.asked, 'row')})"
    return finish(ax, f"Answers on the data{which}", *view.axis_names)
