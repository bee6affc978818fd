"""`rules` and `derived` columns, given as text or as functions, compiled to work on codes."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elsewise.constraints.domain import Domain
from elsewise.constraints.entries import name_of
from elsewise.constraints.expression import Cells, Compute, Expression
from elsewise.core.arrays import Array, differs
from elsewise.core.errors import InputError, listing
from elsewise.data.column import Column
from elsewise.data.schema import Schema

OnCodes = Callable[[Array, Array], Array]  # from the codes of candidates, and of the rows that they change


class Parsed(NamedTuple):
    expression: Expression
    node: ast.expr


@dataclass(frozen=True)
class Rule:
    """`gap` is 0 where the rule holds. Elsewhere it is 1, or -1 on the low side of an equation."""

    name: str
    columns: list[int]
    gap: OnCodes
    parsed: Parsed | None = None  # None for a function
    is_relative: bool = False  # it limits a change, by reading old values

    def is_outrun(self, first: Array, rows: Array) -> Array:
        """The rows that have gone further since their first visit than the rule lets an answer take them."""
        return (self.gap(rows, first) != 0) & (self.gap(first, first) == 0) & self.is_relative

    def gap_since(self, first: Array, rows: Array, codes: Array) -> Array:
        """`gap`, with the old values of the first visit. Nobody is asked to take back what they have done."""
        gap = self.gap(codes, first)
        if not self.is_relative or first is rows:
            return gap
        return np.where(self.is_outrun(first, rows) & ~differs(rows, codes)[:, self.columns].any(axis=1), 0, gap)


@dataclass(frozen=True)
class Derived:
    name: str  # of its formula
    column: Column
    position: int
    sources: list[int]
    reads: list[int]  # the sources, and the columns whose old values it reads
    compute: OnCodes  # the column's codes; NaN where there is no value that it can hold
    decimals: int | None  # to which it is rounded, if it is
    parsed: Parsed | None

    def agrees(self, given: Array, computed: Array) -> Array:
        """Whether values match the formula's, but for last bits that are far below the column's precision."""
        column, size = self.column, np.abs(computed)
        if column.whole or column.kind != "number":
            return given == computed
        loose = (1e-6 if column.float_bits < 64 else 1e-12) * size
        return np.abs(given - computed) <= np.clip(0.4 * 10.0**-column.decimals, column.dust * size, loose)


def compile_rules(domain: Domain, sample: Array) -> list[Rule]:
    """One rule per function, and one per clause of a text, so that each can be repaired by itself."""
    rules, schema = [], domain.schema
    for formula in domain.spec.rules:
        if isinstance(formula, str):
            expression = Expression(formula, schema, domain.ranks)
            for clause in expression.clauses(expression.tree):
                truth = _or_blank(expression.truth(clause), schema, expression.columns(clause, old=True))
                gap = _gap(truth, expression.difference(clause))
                reads_old = any(isinstance(node, ast.Name) and expression.is_old(node) for node in ast.walk(clause))
                rules.append(Rule(formula, expression.columns(clause), gap, Parsed(expression, clause), reads_old))
        else:
            truth = _truth_of(formula, schema)
            columns = _inputs(_gap(truth, None), sample)
            rules.append(Rule(name_of(formula), columns, _gap(_or_unanswerable(truth, schema, sample), None)))
    return rules


def compile_derived(domain: Domain, sample: Array) -> list[Derived]:
    """In an order in which each comes after those that it is computed from."""
    found = {}
    for name, formula in domain.spec.derived.items():
        position = domain.movable(name, "`derived`")
        found[position] = _derived(domain, position, formula, sample)
    try:
        order = TopologicalSorter({position: item.sources for position, item in found.items()}).static_order()
        return [found[position] for position in order if position in found]
    except CycleError as error:
        circle = listing(domain.schema.names[error.args[1][1:]])
        raise InputError(f"`derived` computes {circle} from itself.", "Break the circle.") from error


def _derived(domain: Domain, position: int, formula: Any, sample: Array) -> Derived:
    schema, column = domain.schema, domain.schema.columns[position]
    if isinstance(formula, str):
        expression = Expression(formula, schema, domain.ranks)
        parsed, unrounded = Parsed(expression, expression.tree), _as_codes(expression.number(expression.tree), column)
        sources, reads = expression.columns(expression.tree), expression.columns(expression.tree, old=True)
    else:
        parsed, unrounded = None, _as_codes(_calling(formula, schema), column)
        sources = reads = [source for source in _inputs(unrounded, sample) if source != position]

    def from_amounts(codes: Array, rows: Array) -> Array:
        values = unrounded(codes, rows)
        if not len(schema.special_codes):
            return values
        return np.where(schema.is_special(codes)[:, reads].any(axis=1), np.nan, values)

    decimals = _rounding(column, from_amounts(sample, sample), schema.amounts(sample)[:, position])

    def compute(codes: Array, rows: Array) -> Array:
        return as_stored(column, decimals, from_amounts(codes, rows))

    return Derived(name_of(formula), column, position, sources, reads, compute, decimals, parsed)


def as_stored(column: Column, decimals: int | None, values: Array) -> Array:
    values = values if decimals is None else np.round(values, decimals)
    return values.astype(f"float{column.float_bits}").astype(float) if column.kind == "number" else values


def _per_row(compute: Compute, codes: Array, rows: Array) -> Array:
    with np.errstate(all="ignore"):
        values = compute((codes, rows))
    return values if np.ndim(values) else np.full(len(codes), values)


def _gap(truth: Compute, difference: Compute | None) -> OnCodes:
    def gap(codes: Array, rows: Array) -> Array:
        side = 1 if difference is None else np.where(_per_row(difference, codes, rows) < 0, -1, 1)
        return np.where(_per_row(truth, codes, rows), 0, side)

    return gap


def _or_blank(truth: Compute, schema: Schema, columns: list[int]) -> Compute:
    """A condition holds where the row has a blank or a special code in one of its columns."""
    return lambda cells: truth(cells) | np.isnan(schema.amounts(cells[1])[:, columns]).any(axis=1)


def _or_unanswerable(truth: Compute, schema: Schema, sample: Array) -> Compute:
    """A function's columns are unknown. It holds where the row has a blank or a code that makes it always false."""

    @cache
    def spoils(position: int, code: float | None) -> bool:
        kept = sample[truth((sample, sample))]
        kept[:, position] = code
        return bool(len(kept)) and not truth((kept, kept)).any()

    def lenient(cells: Cells) -> Array:
        holds, codes = truth(cells), cells[0]
        unknown = np.isnan(schema.amounts(cells[1])) & ~differs(*cells) & ~holds[:, None]
        for position in np.flatnonzero(unknown.any(axis=0)).tolist():
            for code in np.unique(codes[unknown[:, position], position]).tolist():
                if spoils(position, None if np.isnan(code) else code):
                    holds |= unknown[:, position] & ~differs(codes[:, position], np.array(code))
        return holds

    return lenient


def _calling(function: Callable[[Any], Any], schema: Schema) -> Compute:
    def call(cells: Cells) -> Array:
        if not len(codes := cells[0]):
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

    def truth(cells: Cells) -> Array:
        answer = call(cells)
        answer = np.where(pd.isna(answer), False, answer)
        if not np.isin(answer, (0, 1)).all():
            raise InputError(f"The rule {name_of(function)} gave {listing(answer[:2])}.", "It must give True or False.")
        return answer.astype(bool)

    return truth


def _as_codes(formula: Compute, column: Column) -> OnCodes:
    def level(codes: Array, rows: Array) -> Array:
        place = {value: code for code, value in enumerate(column.levels[: column.known_levels])}
        return pd.Series(_per_row(formula, codes, rows), dtype=object).map(place.get).to_numpy(float, na_value=np.nan)

    def number(codes: Array, rows: Array) -> Array:
        numbers = _per_row(formula, codes, rows)
        numbers = numbers if numbers.dtype == float else pd.to_numeric(numbers, errors="coerce").astype(float)
        low, high = column.dtype_limits
        return np.where((low <= numbers) & (numbers <= high), numbers, np.nan)

    return level if column.kind == "category" else number


def _rounding(column: Column, computed: Array, stored: Array) -> int | None:
    """A column that the data stores rounded stays rounded, to these decimals."""
    if np.isnan(computed).all() and not np.isnan(stored).all():
        raise InputError(
            f"`derived`: the formula for {column.name!r} gives no value that the column can hold.",
            "Check what it returns.",
            column=column.name,
        )
    if column.kind == "category":
        return None
    as_computed = not (np.abs(stored - computed) > 1e-6 * np.abs(computed)).any()
    if as_computed:
        return max(column.decimals, 0) if column.whole else None
    return column.decimals


def _inputs(compute: OnCodes, sample: Array) -> list[int]:
    """The columns that a function is seen to read. They only guide repairs: the function itself has the last word."""
    before, found = compute(sample, sample), []
    for position in range(sample.shape[1]):
        mixed = sample.copy()
        mixed[:, position] = np.roll(sample[:, position], 1)
        if differs(compute(mixed, mixed), before).any():
            found.append(position)
    return found
