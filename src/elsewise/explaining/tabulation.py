"""Verified answers as the tables of a result."""

from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.compilation import CompiledConstraints
from elsewise.core.arrays import Array, rank_within
from elsewise.explaining.verification import Verified
from elsewise.objectives.coherence import Effects
from elsewise.objectives.distance import distance
from elsewise.problem import Problem
from elsewise.results.goals import outcome_phrases
from elsewise.results.tables import ALREADY_MET, FOUND, NOT_FOUND, ResultTables

_ZERO_PREDICTION = "The prediction is 0, so a change relative to it is undefined. Give a Range as the target."


def tabulate(
    problem: Problem, parts: list[Verified], index: pd.Index, unreached: str, run: dict[str, Any]
) -> ResultTables:
    """`unreached` is the reason for rows that missed their target and are in none of the `parts`."""
    schema, constraints, goal = problem.schema, problem.constraints, problem.goal

    def joined(name: str, *width: int) -> Array:
        return np.concatenate([np.zeros((0, *width)), *(getattr(part, name) for part in parts)])

    order = np.argsort(joined("owner"), kind="stable")
    owner, codes = joined("owner")[order].astype(np.int64), joined("codes", len(schema.columns))[order]
    alone = Effects(joined("effect", len(constraints.lead))[order], joined("sign", len(constraints.lead))[order])
    origin, keys = problem.rows[owner], {"row": owner, "rank": rank_within(owner) + 1}
    changed = constraints.changed(origin, codes)
    summary = {
        "before": goal.before[owner],
        "after": joined("after")[order],
        "changed": changed.sum(axis=1),
        "distance": distance(constraints, origin, codes),
        "diffusion": joined("diffusion")[order],
        "coherence": alone.coherence,
        "on_data": joined("support")[order] <= problem.reference.geometry.on_data_limit,
    }
    line, feature = np.nonzero(changed)
    changes = {name: values[line] for name, values in keys.items()}
    changes |= _values(constraints, feature, line, origin, codes)
    changes |= {"effect": alone.effect[line, feature], "coherent": alone.sign[line, feature] >= 0}

    status = np.where(goal.met, ALREADY_MET, NOT_FOUND).astype(object)
    reason = np.where(goal.met, "The row already meets the target.", unreached).astype(object)
    closest = np.where(goal.met, np.nan, goal.before)
    reason[goal.undefined] = _ZERO_PREDICTION
    for part in parts:  # a later part is a second try, and replaces the first
        reason[part.rows], closest[part.rows] = part.reasons, part.closest
    status[owner] = FOUND
    details = [entry for part in parts for entry in part.details]
    return ResultTables(
        counterfactuals=schema.decode(codes, index[owner]),
        summary=pd.DataFrame(keys | summary),
        changes=pd.DataFrame(changes),
        status=pd.DataFrame({"status": status, "reason": reason}, index=index),
        details=pd.DataFrame(keys | _columns([details[position] for position in order])),
        rows=schema.decode(problem.rows, index),
        outcomes=pd.DataFrame(outcome_phrases(goal) | {"before": goal.before, "closest": closest}, index=index),
        run=run,
    )


def _values(
    constraints: CompiledConstraints, feature: Array, line: Array, origin: Array, codes: Array
) -> dict[str, Array]:
    names = np.empty(len(constraints.lead), object)
    for position, name in enumerate(constraints.feature_names):
        names[position] = name
    table, column = {"feature": names[feature]}, constraints.lead[feature]
    for side, values in (("old", origin), ("new", codes)):
        texts = [_text(constraints, position, values[answer]) for position, answer in zip(column, line, strict=True)]
        table[side] = np.array(texts, dtype=object)
    for side, values in (("old_number", origin), ("new_number", codes)):
        table[side] = np.where(constraints.numeric[column], values[line, column], np.nan)
    return table


def _text(constraints: CompiledConstraints, position: int, codes: Array) -> str:
    """A value as text. That of a `one_hot` group is the name of the column that is on."""
    columns = constraints.schema.columns
    if not constraints.is_dummy[position]:
        return columns[position].text(codes[position])
    dummies = np.flatnonzero(constraints.feature == constraints.feature[position]).tolist()
    return next((str(columns[dummy].name) for dummy in dummies if columns[dummy].value(codes[dummy]) == 1), "none")


def _columns(details: list[Any]) -> dict[str, Any]:
    names = dict.fromkeys(name for entry in details for name in entry)
    return {name: pd.Series([entry.get(name) for entry in details]) for name in names}
