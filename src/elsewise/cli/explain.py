"""`elsewise explain`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import typer

from elsewise import methods
from elsewise.cli import display, output, terminal
from elsewise.cli.inputs import column
from elsewise.cli.job import Job, prepare
from elsewise.cli.options import Options
from elsewise.cli.query_rows import QueryRows, query_rows
from elsewise.core.text import counted
from elsewise.io.names import fold
from elsewise.io.writing import write_csv
from elsewise.result import Result


def run(options: Options, remarks: dict[str, str] | None = None) -> None:
    methods.get(method := fold(options.method))
    if options.scheduler is not None:
        from elsewise.cli import cluster

        return cluster.run(options, method)
    output.check_out(options, output.EXPLAINED)
    job = prepare(options)
    asked = query_rows(job)
    group = asked.frame[column("--group", options.group, asked.frame)].reset_index(drop=True) if options.group else None
    terminal.say(f"Explaining {counted(len(asked.frame), 'row')} with {method}")
    result = job.explain(job.explainer(method), asked.named)
    result = replace(result, run=result.run | output.provenance(job) | (remarks or {}))
    display.show_answers(result)
    failure: BaseException | None = None
    with output.writing(job, output.EXPLAINED) as folder:
        for name, table in _tables(result, job, asked).items():
            write_csv(table, folder / f"{name}.csv")
        output.write_record(result.run, job, folder / output.RUN)
        try:
            result.to_html(folder / output.REPORT, group=group)
        except (Exception, KeyboardInterrupt) as error:  # The tables took long to find, and are kept regardless.
            failure = error
    if failure is not None:
        raise failure
    if result.run["stopped"] == "interrupt":
        raise typer.Exit(130)
    return None


def _tables(result: Result, job: Job, asked: QueryRows) -> dict[str, pd.DataFrame]:
    status = result.status.assign(row=np.arange(len(result.status)))[["row", *result.status]]
    own = {"counterfactuals": result.summary[["row", "rank"]], "changes": result.changes, "summary": result.summary}
    tables = {
        name: output.keyed(table, asked, job.data.frame.columns) for name, table in (own | {"status": status}).items()
    }
    # What the model does not take is copied from the asked row, so that each line is a whole record.
    whole = asked.frame.iloc[result.summary["row"]][[name for name in job.data.candidates if name in asked.frame]]
    answers = result.counterfactuals.reset_index(drop=True)
    whole = pd.concat([whole.drop(columns=job.features).reset_index(drop=True), answers], axis=1)[whole.columns]
    tables["counterfactuals"] = pd.concat([tables["counterfactuals"], whole], axis=1)
    return tables
