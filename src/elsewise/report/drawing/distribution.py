"""The answers' scores, against those of real rows."""

import numpy as np
from matplotlib.axes import Axes

from elsewise.core.arrays import Array
from elsewise.report.drawing.style import BLUE, GREY, LINE, as_percent, finish, legend, nothing

_FEWEST_BINS, _MOST_BINS = 10, 30


def draw_scores(ax: Axes, answers: Array, real: Array, title: str, xlabel: str) -> Axes:
    """Histograms on the same bins, each as shares of its own rows. Scores that are not finite are left out."""
    # Rounded, since scores that differ only in their last bits span too little to be cut into bins.
    answers, real = (scores[np.isfinite(scores)].astype(np.float32).astype(float) for scores in (answers, real))
    if not len(answers):
        return nothing(ax, "No answer has this score.")
    bins = int(np.clip(2 * np.sqrt(len(answers)), _FEWEST_BINS, _MOST_BINS)) | 1  # odd, to centre a constant score
    edges = np.histogram_bin_edges(np.concatenate([answers, real]), bins)
    if len(real):
        shares = np.histogram(real, edges)[0] / len(real)
        ax.stairs(shares, edges, fill=True, color=GREY, alpha=0.6, label=f"Real rows of the target ({len(real):,})")
    shares = np.histogram(answers, edges)[0] / len(answers)
    ax.stairs(shares, edges, color=BLUE, linewidth=1.8, label=f"Answers ({len(answers):,})", zorder=3)
    as_percent(ax.yaxis)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    ax.grid(axis="y", color=LINE)
    legend(ax)
    return finish(ax, title, xlabel, "Share")
