"""Methods side by side: one panel per metric, and one per time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from elsewise.core.text import counted, number
from elsewise.report.drawing.style import BLUE, GREY, INK, ORANGE, SOFT, finish, name_bars

REAL_ROWS = "real rows"
TIMES = {"seconds_per_row": "seconds per row", "setup_seconds": "seconds of set-up"}
_PANELS_ACROSS = 3


def draw_comparison(table: pd.DataFrame, better: Mapping[str, str], rows: int) -> Figure:
    """`table` has a line per method, and for each metric in `better` the columns METRIC, METRIC_low and METRIC_high."""
    methods, panels = table.drop(index=REAL_ROWS, errors="ignore"), [*better, *TIMES]
    down = -(-len(panels) // _PANELS_ACROSS)
    figure = Figure(figsize=(11, 0.6 + down * (1.1 + 0.3 * len(methods))), layout="constrained")
    axes = figure.subplots(down, _PANELS_ACROSS, sharey=True, squeeze=False, gridspec_kw={"hspace": 0.1}).ravel()
    for ax, name in zip(axes, panels, strict=False):
        name_bars(ax, list(methods.index))
        if name in TIMES:
            bars = ax.barh(range(len(methods)), methods[name], height=0.55, color=GREY)
            ax.bar_label(bars, [number(time, 2) for time in methods[name]], padding=3, color=INK, fontsize="small")
            ax.margins(x=0.2)
        else:
            _draw_metric(ax, table.filter([name, f"{name}_low", f"{name}_high"]))
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        finish(ax, TIMES.get(name, name), f"{better.get(name, 'lower')} is better")
    for ax in axes[len(panels) :]:
        ax.remove()
    figure.suptitle(f"Means over {counted(rows, 'row')}, with 95 % intervals", color=SOFT, x=0.01, ha="left")
    return figure


def _draw_metric(ax: Axes, estimates: pd.DataFrame) -> None:
    mean, low, high = estimates.drop(index=REAL_ROWS, errors="ignore").to_numpy(float).T
    ax.hlines(np.arange(len(mean)), low, high, color=BLUE, linewidth=2)
    ax.plot(mean, np.arange(len(mean)), "o", color=BLUE)
    if REAL_ROWS in estimates.index and pd.notna(real := estimates.loc[REAL_ROWS].iloc[0]):
        ax.axvline(real, color=ORANGE, linestyle="--", linewidth=1.2)
        ax.set_title(f"┊ {REAL_ROWS}", loc="right", color=ORANGE, fontsize="small")
