"""Text rules and derived formulas as linear conditions on one row's candidates, for an integer program.

Old values and cells that cannot change are constants. So `payment <= rate * loan` is linear if the rate is immutable.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.expression import Compute, Expression
from elsewise.constraints.formulas import Derived, Parsed
from elsewise.core.arrays import Array
from elsewise.core.errors import InputError

_CURE = "Write it as text that only adds columns and multiplies them by numbers, or use another method."
_MOST_CASES = 200  # into which a condition is split, by the levels of its categories


class NotLinear(InputError):
    """A formula has no linear form."""


@dataclass(frozen=True)
class Linear:
    """constant + the sum of weights[j] * codes[j] over numbers + the sum of levels[j][codes[j]] over categories."""

    constant: float = 0.0
    weights: Mapping[int, float] = field(default_factory=dict)
    levels: Mapping[int, Array] = field(default_factory=dict)

    @property
    def is_constant(self) -> bool:
        return not self.weights and not self.levels

    def __add__(self, other: "Linear") -> "Linear":
        weights = {j: self.weights.get(j, 0) + other.weights.get(j, 0) for j in {*self.weights, *other.weights}}
        levels = {j: self.levels[j] + other.levels[j] for j in self.levels.keys() & other.levels.keys()}
        return Linear(self.constant + other.constant, weights, {**self.levels, **other.levels, **levels})

    def __mul__(self, factor: float) -> "Linear":
        weights = {j: factor * weight for j, weight in self.weights.items()}
        return Linear(factor * self.constant, weights, {j: factor * table for j, table in self.levels.items()})


@dataclass(frozen=True)
class Comparison:
    """`form op 0`."""

    form: Linear
    op: Literal["<=", "<", "=="]


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


Condition = bool | Comparison | AllOf | AnyOf
_OPPOSITE: dict[type, type] = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_ONE = Linear(1.0)


def conditions(bounds: RowBounds, row: int) -> list[Condition]:
    """One for each of `constraints.rules`."""
    found: list[Condition] = []
    blank = np.isnan(bounds.constraints.schema.amounts(bounds.rows[row]))
    for rule in bounds.constraints.rules:
        reader, node = _Reader.of(bounds, row, rule.name, rule.parsed)
        found.append(bool(blank[reader.expression.columns(node, old=True)].any()) or reader.condition(node, False))
        if rule.is_outrun(bounds.first[[row]], bounds.rows[[row]])[0]:
            found[-1] = _joined([found[-1], _joined(map(reader.stays, rule.columns), every=True)], every=False)
    return found


def derived_form(bounds: RowBounds, row: int, item: Derived) -> Linear | None:
    """The column's value before it is rounded to `item.decimals`. None if a blank or a special code holds it still."""
    reader, node = _Reader.of(bounds, row, item.name, item.parsed)
    if np.isnan(bounds.constraints.schema.amounts(bounds.rows[row])[item.position]) or _lacks_value(bounds, row, item):
        return None
    above, below = reader.fraction(node)
    if below is not _ONE or item.column.kind != "number":
        raise reader.refusal()
    return reader.finite(above)


def _lacks_value(bounds: RowBounds, row: int, item: Derived) -> bool:
    own = bounds.rows[[row]]
    blank = np.isnan(bounds.constraints.schema.amounts(own)[0, item.reads]).any()
    return bool(blank and np.isnan(item.compute(own, own)[0]))


@dataclass(frozen=True)
class _Reader:
    bounds: RowBounds
    row: int
    expression: Expression
    codes: Array  # the values of the columns that do not vary
    varies: Array
    cases: int = 1

    @classmethod
    def of(cls, bounds: RowBounds, row: int, name: str, parsed: Parsed | None) -> tuple["_Reader", ast.expr]:
        if parsed is None:
            raise NotLinear(f"The constraint {name} is a function, so it has no linear form.", _CURE)
        constraints, own = bounds.constraints, bounds.rows[row]
        follows = (constraints.is_derived | constraints.is_clock) & ~np.isnan(constraints.schema.amounts(own))
        return cls(bounds, row, parsed.expression, own, bounds.free[row] | follows), parsed.node

    def condition(self, node: ast.expr, negated: bool) -> Condition:
        if (truth := self._tabulated(node, self.expression.anew().truth(node))) is not None:
            if truth.is_constant:
                return bool(truth.constant) != negated
            return Comparison(truth if negated else _ONE + truth * -1, "<=")
        match node:
            case ast.BoolOp():
                parts = [self.condition(part, negated) for part in node.values]
                return _joined(parts, every=isinstance(node.op, ast.And) != negated)
            case ast.UnaryOp():
                return self.condition(node.operand, not negated)
            case ast.Name():
                return self.condition(ast.Compare(node, [ast.Eq()], [ast.Constant(1)]), negated)
            case ast.Compare(ops=[op], comparators=[right]):
                try:
                    return self._comparison(node.left, _OPPOSITE[type(op)] if negated else type(op), right)
                except NotLinear:
                    return self._by_level(node, negated)
        return self.condition(ast.BoolOp(ast.And(), self.expression.clauses(node)), negated)

    def stays(self, position: int) -> Condition:
        own, column = self.codes[position], self.expression.schema.columns[position]
        if not self.varies[position]:
            return True
        if column.kind == "number":
            return Comparison(Linear(-own, {position: 1.0}), "==")
        return Comparison(Linear(levels={position: 1.0 * (np.arange(len(column.levels)) != own)}), "<=")

    def fraction(self, node: ast.expr) -> tuple[Linear, Linear]:
        """The node's value as a numerator and a denominator."""
        if self.expression.is_text(node):
            raise self.refusal()
        if (table := self._tabulated(node, self.expression.anew().number(node))) is not None:
            return table, _ONE
        match node:
            case ast.Name():
                return Linear(weights={self.expression.position(node): 1.0}), _ONE
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                above, below = self.fraction(node.operand)
                return above * (-1 if isinstance(node.op, ast.USub) else 1), below
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                (a, b), (c, d) = self.fraction(node.left), self.fraction(node.right)
                if isinstance(node.op, ast.Mult):
                    return self._reduced(self._product(a, c), self._product(b, d))
                if isinstance(node.op, ast.Div) and d is _ONE:
                    return self._reduced(a, self._product(b, c))
                if isinstance(node.op, ast.Add | ast.Sub):
                    sign = 1 if isinstance(node.op, ast.Add) else -1
                    return self._reduced(self._product(a, d) + self._product(c, b) * sign, self._product(b, d))
        raise self.refusal()

    def finite(self, form: Linear) -> Linear:
        """A level with no value, such as one that `order` leaves out, must be one that no change leads to."""
        levels = {}
        for position, table in form.levels.items():
            reachable = self.bounds.open_levels(position)[self.row] | (np.arange(len(table)) == self.codes[position])
            levels[position] = np.where(reachable | self.bounds.constraints.is_derived[position], table, 0.0)
        if not np.isfinite(np.concatenate([[form.constant, *form.weights.values()], *levels.values()])).all():
            raise self.refusal()
        return replace(form, levels=levels)

    def refusal(self) -> NotLinear:
        return NotLinear(f"The formula {self.expression.text!r} is not linear in the columns that may change.", _CURE)

    def _varying(self, node: ast.expr) -> list[int]:
        return [position for position in self.expression.columns(node) if self.varies[position]]

    def _tabulated(self, node: ast.expr, compute: Compute) -> Linear | None:
        """The node's value, if it depends on nothing or on one category alone."""
        varying, columns = self._varying(node), self.expression.schema.columns
        if len(varying) > 1 or any(columns[position].kind == "number" for position in varying):
            return None
        count = len(columns[varying[0]].levels) if varying else 1
        codes, rows = np.tile(self.codes, (count, 1)), np.tile(self.bounds.first[self.row], (count, 1))
        codes[:, varying] = np.arange(count)[:, None]
        with np.errstate(all="ignore"):
            values = np.broadcast_to(compute((codes, rows)), count).astype(float)
        return Linear(levels={varying[0]: values}) if varying else Linear(float(values[0]))

    def _comparison(self, left: ast.expr, op: type, right: ast.expr) -> Condition:
        if self.expression.is_text(left):
            raise self.refusal()
        above, below = self.fraction(ast.BinOp(left, ast.Sub(), right))
        form = self.finite(above * self._sign(below))
        if op is ast.NotEq:
            return AnyOf((Comparison(form, "<"), Comparison(form * -1, "<")))
        if op is ast.Eq:
            return Comparison(form, "==")
        return Comparison(form if op in (ast.Lt, ast.LtE) else form * -1, "<" if op in (ast.Lt, ast.Gt) else "<=")

    def _by_level(self, node: ast.expr, negated: bool) -> Condition:
        """A condition that is linear only once a category is known, as one case for each of its levels."""
        columns = self.expression.schema.columns
        position = next((position for position in self._varying(node) if columns[position].kind != "number"), None)
        if position is None or (cases := self.cases * len(columns[position].levels)) > _MOST_CASES:
            raise self.refusal()
        is_it, levels, parts = np.arange(len(columns)) == position, np.arange(len(columns[position].levels)), []
        for level in levels:
            known = replace(self, codes=np.where(is_it, level, self.codes), varies=self.varies & ~is_it, cases=cases)
            chosen = Comparison(Linear(levels={position: 1.0 * (levels != level)}), "<=")
            parts.append(_joined([chosen, known.condition(node, negated)], every=True))
        return _joined(parts, every=False)

    def _sign(self, form: Linear) -> int:
        """Of a denominator, which must keep it over all candidates."""
        (least, most), (low, high) = self.bounds.searched_range, self.bounds.stated_bounds
        ends = np.array([np.maximum(least, low)[self.row], np.minimum(most, high)[self.row]])
        ends = np.vstack([ends, np.where(self.bounds.stays[self.row], self.codes, ends[0])])
        terms = [weight * ends[:, position] for position, weight in form.weights.items()] + list(form.levels.values())
        if form.constant + sum(term.min() for term in terms) > 0:
            return 1
        if form.constant + sum(term.max() for term in terms) < 0:
            return -1
        raise self.refusal()

    def _product(self, first: Linear, second: Linear) -> Linear:
        if not first.is_constant and not second.is_constant:
            raise self.refusal()
        return second * first.constant if first.is_constant else first * second.constant

    def _reduced(self, above: Linear, below: Linear) -> tuple[Linear, Linear]:
        if below.is_constant and below.constant == 0:
            raise self.refusal()
        return (above * (1 / below.constant), _ONE) if below.is_constant else (above, below)


def _joined(parts: Iterable[Condition], *, every: bool) -> Condition:
    kept = tuple(part for part in parts if part is not every)
    if any(isinstance(part, bool) for part in kept):
        return not every
    return every if not kept else kept[0] if len(kept) == 1 else AllOf(kept) if every else AnyOf(kept)
