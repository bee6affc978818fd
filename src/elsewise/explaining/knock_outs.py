"""The rows that a formula of a policy refuses, whatever change the stated constraints permit."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from elsewise.constraints.enclosures import breaks
from elsewise.constraints.formulas import Rule
from elsewise.core.arrays import Array
from elsewise.data.schema import Schema
from elsewise.methods.problem import Problem
from elsewise.models.policy import FormulaPart, parts_of

_MOST_COMBINATIONS = 256  # of the categories in one clause


def knocked_out(problem: Problem, rows: list[int]) -> dict[int, str]:
    """For those of the rows where it is proved, the name of a part that they cannot pass.

    The proof uses no limit that is assumed or comes from the data, and does not ask a model.
    """
    parts = parts_of(problem.goal.predictor)
    if parts is None or not (parts.formulas and rows):
        return {}
    problem, found = problem.take(np.array(rows)), dict[int, str]()
    # The rows are read as the policy reads them, since a call may state other special codes or categories.
    schema, own = parts.schema.encode(problem.schema.to_pandas(problem.rows), "rows")
    low, high = _stated_box(problem, own)
    for part in parts.formulas:
        for rule in (part if schema is parts.schema else FormulaPart(part.name, part.spec, schema, part.sample)).rules:
            if (levels := _stated_levels(problem, schema, rule)) is None:
                continue
            proved = np.ones(len(own), bool)
            for box in _boxes(levels, low, high):
                proved &= breaks(rule, *box, own)
            for place in np.flatnonzero(proved).tolist():
                found.setdefault(rows[place], part.name)
    return found


def _stated_box(problem: Problem, own: Array) -> tuple[Array, Array]:
    """The least and the greatest value that each number may have, its own included. Any other cell keeps its own."""
    constraints, rows = problem.constraints, problem.rows
    domain, numeric = constraints.domain, problem.schema.numeric
    low, high = (np.array(ends) for ends in problem.bounds.stated_bounds)
    for position, values in domain.allowed.items():
        if numeric[position] and len(values):
            low[:, position] = np.maximum(low[:, position], values.min())
            high[:, position] = np.minimum(high[:, position], values.max())
    stays = np.tile(domain.immutable, (len(rows), 1)) | (numeric & (low > high))
    for item in constraints.derived:
        if item.parsed is not None:  # a function may read any column
            agrees = item.agrees(rows[:, item.position], item.compute(rows, problem.bounds.first))
            stays[:, item.position] |= stays[:, item.sources].all(axis=1) & agrees
    stays |= ~numeric
    return np.where(stays, own, np.minimum(low, own)), np.where(stays, own, np.maximum(high, own))


def _stated_levels(problem: Problem, schema: Schema, rule: Rule) -> dict[int, list[int]] | None:
    """The codes in `schema` that the rule's categories may change to. None if the constraints do not list them all."""
    domain, found = problem.constraints.domain, {}
    for position in rule.columns:
        if schema.numeric[position] or domain.immutable[position]:
            continue
        if position not in domain.allowed:
            return None
        codes = {level: code for code, level in enumerate(schema.columns[position].levels)}
        values = list(map(problem.schema.columns[position].value, domain.allowed[position]))
        if any(value not in codes or codes[value] in schema.columns[position].special for value in values):
            return None
        found[position] = [codes[value] for value in values]
    return found if math.prod(len(codes) + 1 for codes in found.values()) <= _MOST_COMBINATIONS else None


def _boxes(levels: dict[int, list[int]], low: Array, high: Array) -> Iterator[tuple[Array, Array]]:
    """One for each combination of categories, in which None stands for the row's own."""
    for combination in product(*([None, *codes] for codes in levels.values())):
        least, most = low.copy(), high.copy()
        for position, code in zip(levels, combination, strict=True):
            if code is not None:
                least[:, position] = most[:, position] = code
        yield least, most
