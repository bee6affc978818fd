"""Drawing on matplotlib axes that the caller supplies, so that nothing here needs pyplot."""

import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from elsewise.core.arrays import Array
from elsewise.core.text import counted, number
from elsewise.presentation.features import change_counts, coherent_answers
from elsewise.presentation.phrasing import Phrasing
from elsewise.presentation.projection import Projection
from elsewise.presentation.steps import duration
from elsewise.results.tables import ChangeLine, ResultTables, answers

INK, SOFT, LINE = "#1c2733", "#566372", "#dbe1e8"
BLUE, PALE_BLUE, ORANGE, GREY, GREEN = "#1f5fa8", "#abc8e8", "#d9730d", "#aab4c0", "#1b7f5c"
_MOST_WRAPPED = 10  # bars whose names have room for two lines
_FEWEST_BINS, _MOST_BINS = 10, 30
# Each column of `summary` that can be an axis: its name, and 1 if less is better.
AXES = {
    "changed": ("Features changed", 1),
    "distance": ("Size of the change", 1),
    "diffusion": ("Distance along the data (diffusion)", 1),
    "coherence": ("Coherence", -1),
}
_MOST_NUMBERED = 12
# Text is left for the browser to set, since its fonts cover every script. The salt makes the file repeatable.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "elsewise", "font.size": 10}
REAL_ROWS = "real rows"
TIMES = {"seconds_per_row": "seconds per row", "setup_seconds": "seconds of set-up"}
_PANELS_ACROSS = 3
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


def draw_changes(ax: Axes, tables: ResultTables, row: int, rank: int) -> Axes:
    phrasing, options = Phrasing(tables.run, english=True), answers(tables, slice(row, row + 1))
    answer, every = options[rank - 1]
    changes = sorted(_with_one_wait(phrasing, every), key=lambda change: -abs(change.effect))[:MOST_BARS]
    names = [_change_name(phrasing, change, answer.wait, len(changes) <= _MOST_WRAPPED) for change in changes]
    effects = np.array([change.effect for change in changes])
    coherent, whole = np.array([change.coherent for change in changes]), answer.after - answer.before
    for places, widths, colour, label in (
        (np.flatnonzero(coherent), effects[coherent], BLUE, "Coherent"),
        (np.flatnonzero(~coherent), effects[~coherent], ORANGE, "Incoherent"),
        ([len(changes)], [whole], SOFT, ""),
    ):
        if len(places):
            bars = ax.barh(places, widths, height=0.62, color=colour, label=label)
            if phrasing.has_values:
                ax.bar_label(bars, [phrasing.effect(width) for width in widths], padding=3, color=INK, fontsize="small")
    name_bars(ax, [*names, "All together" if len(every) <= MOST_BARS else f"All {len(every):,} together"])
    ax.axvline(0, color=SOFT, linewidth=0.8)
    low, high = min(effects.min(initial=0), whole), max(effects.max(initial=0), whole)
    room = 0.28 * (high - low) or 1.0  # for the labels at the bars' ends
    ax.set_xlim(low - room * (low < 0), high + room * (high > 0 or not effects.all()))
    decision = tables.outcomes["decision"].iloc[row]
    if phrasing.has_values:
        ax.locator_params(axis="x", nbins=5)
        xlabel = f"Own effect on the {shortened(phrasing.measure(decision), 36)}"
        outcome = "{} {} → {}".format(tables.run["measure"], *phrasing.values(answer.before, answer.after))
    else:
        ax.set_xticks([0, 1], ["no", "yes"])
        xlabel, outcome = "Enough to reach the target", f"to {shortened(phrasing.goal(decision), 20)}"
    if not coherent.all():
        legend(ax)
    option = f", option {rank}" if len(options) > 1 else ""
    whose = f"{shortened(phrasing.row_title(tables.status.index, row), 24)}{option}:"
    return finish(ax, (" " if len(whose + outcome) <= 44 else "\n").join([whose, outcome]), xlabel)


def _with_one_wait(phrasing: Phrasing, changes: list[ChangeLine]) -> list[ChangeLine]:
    """The clocks move as one, and each has the effect of the whole wait."""
    clocks = [change for change in changes if str(change.feature) in phrasing.timed]
    return [change for change in changes if change not in clocks[1:]]


def _change_name(phrasing: Phrasing, change: ChangeLine, wait: float, wraps: bool) -> str:
    if wait and str(change.feature) in phrasing.timed:
        return f"wait {duration(wait, clock_rates=phrasing.clock_rates)}"
    feature = shortened(phrasing.name(change.feature), 36)
    move = " → ".join(shortened(value, 22) for value in phrasing.shown(change, follows=True))
    return f"{feature}: {move}" if len(feature + move) <= 34 or not wraps else f"{feature}:\n{move}"


def draw_importance(ax: Axes, tables: ResultTables) -> Axes:
    phrasing, counts, total = Phrasing(tables.run, english=True), change_counts(tables), len(tables.summary)
    shares = counts.head(MOST_BARS) / total
    coherent, places = shares["changed"] - shares["incoherent"], range(len(shares))
    ax.barh(places, coherent, height=0.68, color=BLUE, label="Coherently")
    ax.barh(places, shares["incoherent"], left=coherent, height=0.68, color=ORANGE, label="Incoherently")
    name_bars(ax, [shortened(phrasing.name(feature), 32) for feature in shares.index])
    ax.set_xlim(0, min(1.08 * shares["changed"].max(), 1))
    as_percent(ax.xaxis)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    if shares["incoherent"].any():
        legend(ax)
    title = "Features changed" + (f" (top {MOST_BARS} of {len(counts):,})" if len(counts) > MOST_BARS else "")
    return finish(ax, title, f"Share of {counted(total, 'answer')}")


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
    whose = (
        whose if row is None else shortened(Phrasing(tables.run, english=True).row_title(tables.status.index, row), 28)
    )
    return finish(ax, f"{counted(len(points), 'answer')} for {whose}", AXES[x][0], AXES[y][0])


def _front(costs: Array) -> Array:
    """The positions of the points that no other beats on both costs, by rising first cost."""
    order = np.lexsort(costs.T[::-1])
    second = costs[order, 1]
    return order[second < np.minimum.accumulate(np.append(np.inf, second))[:-1]]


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


def svg_address(draw: Callable[[Axes], Axes]) -> str:
    """A `data:` address of what `draw` puts on new axes, whatever matplotlib style the user has set."""
    image = BytesIO()
    with style.context(_SETTINGS, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(4.6, 3.9), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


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
