"""`elsewise compare`."""

from time import perf_counter
from typing import Any

import pandas as pd

from elsewise.cli import output, terminal
from elsewise.cli.names import fold_header
from elsewise.cli.options import Options
from elsewise.cli.preparation import Setup, prepare
from elsewise.cli.process import exit_if_stopped
from elsewise.cli.query_rows import query_rows
from elsewise.cli.settings import method_names
from elsewise.core.errors import InputError
from elsewise.core.signals import SIGNALLED, raise_if_stopped, signals_deferred, stop_kind
from elsewise.core.targets import Change, Range
from elsewise.core.text import counted, number
from elsewise.core.writing import write_csv
from elsewise.evaluation.metrics.catalogue import METRICS, chosen
from elsewise.presentation.drawing import REAL_ROWS, TIMES, draw_comparison

_TABLE, _PLOT = output.FILES[output.COMPARISON]
_FOR_CLASSES = ("codice", "nearest", "face", "growing-spheres")
_FOR_REGRESSIONS = ("codice", "codice-paper", "codice-l1", "nearest")
_METRICS = ("validity", "gower", "sparsity", "diffusion", "coherence", "lof_gower", "robustness")
_COLUMNS_AT_ONCE = 3  # what fits in 80 characters


def run(options: Options) -> None:
    names = method_names(options)
    metrics = list(chosen(["validity", *map(fold_header, options.metrics or _METRICS)]))
    out = output.Output(options, output.COMPARISON)
    setup = prepare(options)
    rows = query_rows(setup).frame
    if rows.empty:
        raise InputError("There is no row to compare the methods on.", "Give another target, or --rows.")
    lines: dict[str, dict[str, Any]] = {}
    real: dict[str, float] = {}
    runs, stopped = {}, None
    for name in names or (_FOR_REGRESSIONS if isinstance(setup.target, Range | Change) else _FOR_CLASSES):
        terminal.say(f"Explaining {counted(len(rows), 'row')} with {name}")
        try:
            lines[name], baseline, runs[name] = _measure(setup, name, rows, metrics)
            real |= baseline
        except (*SIGNALLED, Exception) as error:  # One method's failure must not lose the others' results.
            if stop_kind(error) != "error":
                stopped = stop_kind(error)
                break
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            lines[name] = {"remark": cause}
    if runs:
        with signals_deferred():
            out.record = output.stated(setup) | {"runs": runs, "stopped": stopped} | output.provenance(setup)
            _report(setup, lines | ({REAL_ROWS: real} if real else {}), out, metrics, len(rows))
    exit_if_stopped(stopped)
    if not runs:
        raise InputError("No method ran. " + " ".join(f"{name}: {line['remark']}" for name, line in lines.items()))


def _measure(setup: Setup, name: str, rows: pd.DataFrame, metrics: list[str]) -> tuple[dict[str, Any], ...]:
    """The method's line of the table, that of real rows, and the record of its run."""
    start = perf_counter()
    explainer = setup.explainer(name)
    # A first row loads compiled code and fits what waits for a target, which belongs to the set-up.
    for asked in (rows.head(1), rows):
        setup_seconds = perf_counter() - start
        result = explainer.explain(asked, setup.target, **setup.search)
        raise_if_stopped(result.run["stopped"], result.run["error"])
    line: dict[str, Any] = dict(zip(TIMES, (result.run["cost"]["seconds"] / len(rows), setup_seconds), strict=True))
    if result.run["stopped"]:
        line["remark"] = "Stopped by the time limit. The rows not reached count as unanswered, and shorten its time."
    summary = explainer.evaluate(result, metrics, permutations=0).summary()
    return line | _cells(summary[["mean", "low", "high"]]), _cells(summary.filter(like="baseline")), dict(result.run)


def _cells(estimates: pd.DataFrame) -> dict[str, Any]:
    return {
        f"{metric}{ending}": value
        for metric, *values in estimates.itertuples()
        for ending, value in zip(("", "_low", "_high"), values, strict=True)
        if pd.notna(value)
    }


def _report(setup: Setup, lines: dict[str, dict[str, Any]], out: output.Output, metrics: list[str], count: int) -> None:
    table = pd.DataFrame(list(lines.values()), index=pd.Index(list(lines), name="method"))
    metrics = [metric for metric in metrics if metric in table]
    scores = [metric + ending for metric in metrics for ending in ("", "_low", "_high")]
    table = table.reindex(columns=[*scores, *TIMES, "remark"])
    scored = table.dropna(how="all", subset=[*metrics, *TIMES])
    terminal.show()
    shown = [*metrics, *TIMES]
    for first in range(0, len(shown), _COLUMNS_AT_ONCE):
        part = shown[first : first + _COLUMNS_AT_ONCE]
        arrows = [f"{name} {'↑' if name in metrics and METRICS[name].better == 'higher' else '↓'}" for name in part]
        cells = [[method, *(_cell(line, name) for name in part)] for method, line in scored.iterrows()]
        terminal.show_table(["Method", *arrows], [line for line in cells if any(line[1:])])
    terminal.show(f"Means over {counted(count, 'row')}, with 95 % intervals. The arrows point to better.")
    terminal.show("Validity counts every row that needs an answer. The other scores count only the answers.")
    for method, remark in table["remark"].dropna().items():
        terminal.show(f"{method}: {remark}")
    with out.replacing(setup) as folder:
        write_csv(table.reset_index(), folder / _TABLE)
        figure = draw_comparison(scored, {metric: METRICS[metric].better for metric in metrics}, count)
        figure.savefig(folder / _PLOT, dpi=150)
    out.show()


def _cell(line: pd.Series, name: str) -> str:
    if pd.isna(line[name]):
        return ""
    low, high = line.get(f"{name}_low"), line.get(f"{name}_high")
    return number(line[name], 3) + ("" if pd.isna(low) or low == high else f" [{number(low, 3)}, {number(high, 3)}]")
