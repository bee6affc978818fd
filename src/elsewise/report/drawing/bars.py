"""One answer's changes, and the features that a batch changes."""

import numpy as np
from matplotlib.axes import Axes

from elsewise.core.text import counted
from elsewise.report.drawing.style import (
    BLUE,
    INK,
    MOST_BARS,
    ORANGE,
    SOFT,
    as_percent,
    finish,
    legend,
    name_bars,
    shortened,
)
from elsewise.report.features import change_counts
from elsewise.results.lines import ChangeLine, answers
from elsewise.results.phrasing import Phrasing
from elsewise.results.steps import duration
from elsewise.results.tables import ResultTables

_MOST_WRAPPED = 10  # bars whose names have room for two lines


def draw_changes(ax: Axes, tables: ResultTables, row: int, rank: int) -> Axes:
    phrasing, options = Phrasing(tables.run), answers(tables, slice(row, row + 1))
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
    goal = tables.outcomes["goal"].iloc[row]
    if phrasing.has_values:
        ax.locator_params(axis="x", nbins=5)
        xlabel = f"Own effect on the {shortened(phrasing.measure(goal), 36)}"
        outcome = "{} {} → {}".format(tables.run["measure"], *phrasing.values(answer.before, answer.after))
    else:
        ax.set_xticks([0, 1], ["no", "yes"])
        xlabel, outcome = "Enough to reach the target", f"to {shortened(phrasing.outcome(goal), 20)}"
    if not coherent.all():
        legend(ax)
    option = f", option {rank}" if len(options) > 1 else ""
    whose = f"{shortened(phrasing.row_title(tables.status.index, row), 24)}{option}:"
    return finish(ax, (" " if len(whose + outcome) <= 44 else "\n").join([whose, outcome]), xlabel)


def _with_one_wait(phrasing: Phrasing, changes: list[ChangeLine]) -> list[ChangeLine]:
    """The clocks move as one, and each has the effect of the whole wait."""
    clocks = [change for change in changes if str(change.feature) in phrasing.stated("clocks")]
    return [change for change in changes if change not in clocks[1:]]


def _change_name(phrasing: Phrasing, change: ChangeLine, wait: float, wraps: bool) -> str:
    if wait and str(change.feature) in phrasing.stated("clocks"):
        return f"wait {duration(wait)}"
    feature = shortened(phrasing.name(change.feature), 36)
    move = " → ".join(shortened(value, 22) for value in phrasing.shown(change))
    return f"{feature}: {move}" if len(feature + move) <= 34 or not wraps else f"{feature}:\n{move}"


def draw_importance(ax: Axes, tables: ResultTables) -> Axes:
    phrasing, counts, total = Phrasing(tables.run), change_counts(tables), len(tables.summary)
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
