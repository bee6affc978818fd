"""`rules` and `derived` columns, given as text or as functions, compiled to work on codes."""

from collections.abc import Callable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from elsewise.constraints.domain import Domain
from elsewise.constraints.expression import Compute, Expression
from elsewise.constraints.spec import Formula
from elsewise.core.arrays import Array, differs
from elsewise.core.column import Column
from elsewise.core.errors import InputError, listing
from elsewise.core.schema import Schema


@dataclass(frozen=True)
class Rule:
    """`gap` is 0 where the rule holds. Elsewhere it is 1, or -1 on the low side of an equation."""

    name: str
    columns: list[int]
    gap: Callable[[Array], Array]


@dataclass(frozen=True)
class Derived:
    position: int
    sources: list[int]
    compute: Callable[[Array], Array]  # the column's codes; NaN where there is no value that it can hold


def name_of(formula: Formula) -> str:
    return formula if isinstance(formula, str) else getattr(formula, "__name__", type(formula).__name__)


def compile_rules(domain: Domain, sample: Array) -> list[Rule]:
    """One rule per function, and one per clause of a text, so that each can be repaired by itself."""
    rules = []
    for formula in domain.spec.rules:
        if isinstance(formula, str):
            expression = Expression(formula, domain.schema, domain.ranks)
            for clause in expression.clauses(expression.tree):
                gap = _gap(expression.truth(clause), expression.difference(clause))
                rules.append(Rule(formula, expression.columns(clause), gap))
        else:
            gap = _gap(_truth_of(formula, domain.schema), None)
            rules.append(Rule(name_of(formula), _inputs(gap, sample), gap))
    return rules


def compile_derived(domain: Domain, sample: Array) -> list[Derived]:
    """In an order in which each comes after those that it is computed from."""
    found = {}
    for name, formula in domain.spec.derived.items():
        position = domain.movable(name, "`derived`")
        column = domain.schema.columns[position]
        if isinstance(formula, str):
            expression = Expression(formula, domain.schema, domain.ranks)
            compute = _as_codes(expression.number(expression.tree), column, sample, position)
            sources = expression.columns(expression.tree)
        else:
            compute = _as_codes(_calling(formula, domain.schema), column, sample, position)
            sources = [source for source in _inputs(compute, sample) if source != position]
        found[position] = Derived(position, sources, compute)
    try:
        order = TopologicalSorter({position: item.sources for position, item in found.items()}).static_order()
        return [found[position] for position in order if position in found]
    except CycleError as error:
        circle = listing(domain.schema.names[error.args[1][1:]])
        raise InputError(f"`derived` computes {circle} from itself.", "Break the circle.") from error


def _per_row(compute: Compute, codes: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.broadcast_to(compute(codes), len(codes))


def _gap(truth: Compute, difference: Compute | None) -> Callable[[Array], Array]:
    def gap(codes: Array) -> Array:
        side = 1 if difference is None else np.where(_per_row(difference, codes) < 0, -1, 1)
        return np.where(_per_row(truth, codes), 0, side)

    return gap


def _calling(function: Callable[[Any], Any], schema: Schema) -> Compute:
    def call(codes: Array) -> Array:
        if not len(codes):
            return np.zeros(0, bool)
        try:
            answer = np.asarray(function(schema.decode(codes)))
        except Exception as error:
            raise InputError(
                f"The constraint {name_of(function)} raised {type(error).__name__}: {error}.",
                "It must accept a table of rows like the data.",
            ) from error
        if answer.shape != (len(codes),):
            raise InputError(
                f"The constraint {name_of(function)} gave shape {answer.shape}.", "It must give one value per row."
            )
        return answer

    return call


def _truth_of(function: Callable[[Any], Any], schema: Schema) -> Compute:
    call = _calling(function, schema)

    def truth(codes: Array) -> Array:
        answer = call(codes)
        answer = np.where(pd.isna(answer), False, answer)
        if not np.isin(answer, (0, 1)).all():
            raise InputError(f"The rule {name_of(function)} gave {listing(answer[:2])}.", "It must give True or False.")
        return answer.astype(bool)

    return truth


def _as_codes(formula: Compute, column: Column, sample: Array, position: int) -> Callable[[Array], Array]:
    def level(codes: Array) -> Array:
        place = {value: code for code, value in enumerate(column.levels[: column.known_levels])}
        return pd.Series(_per_row(formula, codes), dtype=object).map(place.get).to_numpy(float, na_value=np.nan)

    def exact(codes: Array) -> Array:
        numbers = pd.to_numeric(_per_row(formula, codes), errors="coerce").astype(float)
        return np.where(np.abs(numbers) <= column.dtype_limits[1], numbers, np.nan)

    compute = level if column.kind == "category" else exact
    computed, stored = compute(sample), sample[:, position]
    if np.isnan(computed).all() and not np.isnan(stored).all():
        raise InputError(
            f"The formula for {column.name!r} gives no value that the column can hold.", "Check what it returns."
        )
    if column.kind == "category":
        return level
    # A column that the data stores rounded stays rounded.
    close = np.isclose(stored, computed, rtol=1e-6, atol=0, equal_nan=True)
    decimals = column.decimals if column.whole or not close.all() else None
    decimals = max(decimals, 0) if decimals is not None and close.all() else decimals

    def number(codes: Array) -> Array:
        numbers = exact(codes) if decimals is None else np.round(exact(codes), decimals)
        return numbers.astype(f"float{column.float_bits}").astype(float)

    return number


def _inputs(compute: Callable[[Array], Array], sample: Array) -> list[int]:
    """The columns that a function is seen to read. They only guide repairs: the function itself has the last word."""
    before, found = compute(sample), []
    for position in range(sample.shape[1]):
        mixed = sample.copy()
        mixed[:, position] = np.roll(sample[:, position], 1)
        if differs(compute(mixed), before).any():
            found.append(position)
    return found
