"""What answers trade against each other."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from elsewise.core.arrays import Array
from elsewise.core.text import counted
from elsewise.report.drawing.style import BLUE, INK, LINE, ORANGE, SOFT, dots, finish, legend, shortened
from elsewise.report.features import coherent_answers
from elsewise.results.phrasing import Phrasing
from elsewise.results.tables import ResultTables

# Each column of `summary` that can be an axis: its name, and 1 if less is better.
AXES = {
    "changed": ("Features changed", 1),
    "distance": ("Size of the change", 1),
    "diffusion": ("Distance along the data (diffusion)", 1),
    "coherence": ("Coherence", -1),
}
_MOST_NUMBERED = 12


def draw_tradeoff(ax: Axes, tables: ResultTables, row: int | None, x: str, y: str) -> Axes:
    """The options of one row, or with None those of every row."""
    chosen = np.full(len(tables.summary), True) if row is None else (tables.summary["row"] == row).to_numpy()
    answers, coherent = tables.summary[chosen], coherent_answers(tables)[chosen]
    points = answers[[x, y]].to_numpy(float)
    size, alpha = (48, 1.0) if len(points) <= 30 else (18, 0.5)
    for kind, colour, marker, label in ((coherent, BLUE, "o", "Coherent"), (~coherent, ORANGE, "D", "Incoherent")):
        dots(ax, points[kind], size, label, color=colour, marker=marker, alpha=alpha, linewidths=0, zorder=3)
    if row is not None:  # answers to different rows are not alternatives, so they have no front
        front = points[_front(points * [AXES[x][1], AXES[y][1]])]
        ax.plot(*front.T, drawstyle="steps-post", color=SOFT, linewidth=1, zorder=2)
        dots(ax, front, size * 3.5, "On the front", facecolors="none", edgecolors=SOFT, linewidths=1, zorder=2)
    if row is not None and len(points) <= _MOST_NUMBERED:
        for point, ranks in answers.groupby([x, y])["rank"]:
            text = ", ".join(map(str, ranks))
            ax.annotate(text, point, (8, 6), textcoords="offset points", color=INK, fontsize="small")
    ax.margins(0.12)
    for name, axis, limit in ((x, ax.xaxis, ax.set_xlim), (y, ax.yaxis, ax.set_ylim)):
        if name == "changed":
            limit(answers[name].min() - 0.5, answers[name].max() + 0.5)
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(color=LINE)
    legend(ax, 3)
    whose = counted(answers["row"].nunique(), "row")
    whose = whose if row is None else shortened(Phrasing(tables.run).row_title(tables.status.index, row), 28)
    return finish(ax, f"{counted(len(points), 'answer')} for {whose}", AXES[x][0], AXES[y][0])


def _front(costs: Array) -> Array:
    """The positions of the points that no other beats on both costs, by rising first cost."""
    order = np.lexsort(costs.T[::-1])
    second = costs[order, 1]
    return order[second < np.minimum.accumulate(np.append(np.inf, second))[:-1]]
