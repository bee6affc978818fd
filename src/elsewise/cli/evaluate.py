"""`elsewise evaluate`."""

import pandas as pd

from elsewise.cli import output, terminal
from elsewise.cli.inputs import read_like
from elsewise.cli.job import prepare
from elsewise.cli.options import Options
from elsewise.cli.pairing import Pairing
from elsewise.cli.query_rows import query_rows
from elsewise.core.arrays import rank_within
from elsewise.core.errors import InputError
from elsewise.core.text import counted
from elsewise.evaluation import evaluate
from elsewise.io.names import fold_header
from elsewise.io.writing import write_csv
from elsewise.metrics.catalogue import chosen

_RECORD = "evaluation.json"
FILES = ("metrics.csv", "scores.csv", "baseline.csv", "tests.csv", _RECORD)


def run(options: Options) -> None:
    if not options.model or options.rows is None or options.counterfactuals is None:
        raise InputError("`evaluate` needs --model, --rows and --counterfactuals.")
    metrics = [fold_header(name) for name in options.metrics] if options.metrics else None
    chosen(metrics)
    output.check_out(options, FILES)
    job = prepare(options)
    asked, given = query_rows(job), read_like(options.counterfactuals, job.data, job.features, options, gaps=True)
    owner, answers = Pairing(job, asked, options.counterfactuals).pair(given.frame)
    if not len(owner):
        raise InputError(f"{options.counterfactuals} holds no counterfactual, and no row needs one.")
    terminal.say(f"Scoring {counted(len(owner), 'line')}")
    rows = asked.frame[job.features].iloc[owner]
    evaluation = evaluate(job.model, job.table, rows, answers, job.target, metrics=metrics, **job.settings)
    shown = evaluation._shown()
    terminal.show()
    terminal.show_table(["Metric", *map(str.capitalize, shown)], list(shown.itertuples()))
    for line in (*evaluation._remarks(), evaluation._headline()):
        terminal.show(line)
    lines = evaluation.answers.assign(row=owner, rank=rank_within(owner) + 1)
    with output.writing(job, FILES) as folder:
        write_csv(evaluation.summary().reset_index(), folder / "metrics.csv")
        write_csv(output.keyed(pd.concat([lines, evaluation.scores], axis=1), asked, ()), folder / "scores.csv")
        write_csv(evaluation.baseline.reset_index(), folder / "baseline.csv")
        write_csv(evaluation.tests, folder / "tests.csv")
        found = {name: getattr(evaluation, name) for name in ("counts", "skipped", "notes")}
        output.write_record(output.stated(job) | found | output.provenance(job), job, folder / _RECORD)
    output.show_written(options, FILES)
