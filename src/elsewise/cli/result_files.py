"""A result's tables as the command writes them, with each line tied to its row in the user's file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elsewise.cli import output
from elsewise.cli.job import Job
from elsewise.cli.query_rows import QueryRows
from elsewise.result import Result


def tables(result: Result, job: Job, asked: QueryRows) -> dict[str, pd.DataFrame]:
    status = result.status.assign(row=np.arange(len(result.status)))[["row", *result.status]]
    details = result.details.map(_as_json)
    own = {"changes": result.changes, "summary": result.summary, "status": status, "details": details}
    keyed = {name: output.keyed(table, asked, job.data.frame.columns) for name, table in own.items()}
    return {"counterfactuals": _records(result.summary[["row", "rank"]], result, job, asked)} | keyed


def under_actions(result: Result, job: Job, asked: QueryRows) -> pd.DataFrame:
    """Each row that a shared action serves, as it is after that action."""
    return _records(result.details.reindex(columns=["row", "action"]), result, job, asked)


def by_group(result: Result, group: pd.Series) -> pd.DataFrame:
    table = result.by_group(group)
    return table.reset_index(names=output.own_name(str(group.name), table.columns))


def write_exact(table: pd.DataFrame, path: Path) -> None:
    """Parquet keeps each value and its type, which CSV cannot. A column of text and numbers becomes text."""
    mixed = [name for name, values in table.items() if pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer")]
    table.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _records(keys: pd.DataFrame, result: Result, job: Job, asked: QueryRows) -> pd.DataFrame:
    """What the model does not take is copied from the asked row, so that each line is a whole record."""
    whole = asked.frame.iloc[result.summary["row"]][[name for name in job.data.candidates if name in asked.frame]]
    answers = result.counterfactuals.reset_index(drop=True)
    whole = pd.concat([whole.drop(columns=job.features).reset_index(drop=True), answers], axis=1)[whole.columns]
    return pd.concat([output.keyed(keys, asked, job.data.frame.columns), whole], axis=1)


def _as_json(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value
