"""Text formulas: parsed, checked against a short list of syntax and interpreted here, so they never run code."""

import ast
import re
from collections.abc import Callable
from copy import copy
from functools import reduce
from typing import Any

import numpy as np

from elsewise.core.arrays import Array, by_level
from elsewise.core.errors import InputError, suggestion
from elsewise.data.schema import Schema

MAX_LENGTH = 2_000
_MAX_DEPTH = 200
_MAX_OPERATIONS = 10_000  # the middle of a < b < c is read twice, so nesting can double the work at each level
ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
KEYWORDS = {"and", "or", "not", "True", "False"}
TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\.?\d[\w.]*|(?P<old>old\.)?(?:`(?P<quoted>[^`]*)`|(?P<word>[^\W\d]\w*))"""
)
Cells = tuple[Array, Array]  # the codes of candidates, and of the rows that they change
Compute = Callable[[Cells], Any]


class Expression:
    """A formula over codes. `ranks(position)` gives the place of each level of an ordered category."""

    def __init__(self, text: str, schema: Schema, ranks: Callable[[int, str], Array]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"A formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.", "Split it up.")
        self.text, self.schema, self._ranks = text, schema, ranks
        self._names: dict[str, tuple[str, bool]] = {}
        self._operations = 0
        try:
            self.tree = ast.parse(TOKEN.sub(self._placeholder, " ".join(text.splitlines())).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._refusal("is not a formula") from error

    def anew(self) -> "Expression":
        """A copy that has its whole allowance of operations, to read parts of the formula again."""
        other = copy(self)
        other._operations = 0
        return other

    def number(self, node: ast.expr, depth: int = 0) -> Compute:
        """A function from codes to the node's value; a truth value counts as 0 or 1."""
        self._count(depth)
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
                return lambda cells: float(value)
            case ast.Name():
                return self._column_numbers(node)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op):
                operand, sign = self.number(node.operand, depth + 1), -1.0 if isinstance(op, ast.USub) else 1.0
                return lambda cells: sign * operand(cells)
            case ast.BinOp() if type(node.op) in ARITHMETIC:
                left, right = self.number(node.left, depth + 1), self.number(node.right, depth + 1)
                operation = ARITHMETIC[type(node.op)]
                return lambda cells: operation(left(cells), right(cells))
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(op=ast.Not()):
                truth = self.truth(node, depth + 1)
                return lambda cells: 1.0 * truth(cells)
        raise self._refusal("uses something that a formula cannot hold")

    def truth(self, node: ast.expr, depth: int = 0) -> Compute:
        self._count(depth)
        match node:
            case ast.BoolOp():
                parts = [self.truth(part, depth + 1) for part in node.values]
                combine = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
                return lambda cells: reduce(combine, (part(cells) for part in parts))
            case ast.UnaryOp(op=ast.Not()):
                operand = self.truth(node.operand, depth + 1)
                return lambda cells: np.logical_not(operand(cells))
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return self._comparison(node.left, op, right, depth + 1)
            case ast.Compare(ops=[_, _, *_]):
                return self.truth(ast.BoolOp(ast.And(), self.clauses(node)), depth + 1)
            case ast.Name() if set(self._levels_in_use(self.position(node))) <= {0, 1}:
                flag = self.number(node)
                return lambda cells: flag(cells) == 1
        raise self._refusal("is not a condition that can be checked, such as loan <= 5 * income")

    def clauses(self, node: ast.expr) -> list[ast.expr]:
        """The parts that must all hold."""
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            return [clause for part in node.values for clause in self.clauses(part)]
        if isinstance(node, ast.Compare):
            lefts = [node.left, *node.comparators]
            return [ast.Compare(a, [op], [b]) for a, op, b in zip(lefts, node.ops, node.comparators, strict=False)]
        return [node]

    def difference(self, node: ast.expr) -> Compute | None:
        """For an equation between numbers, its left side less its right."""
        if not (isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq)):
            return None
        if self.is_text(node.left) or self.is_text(node.comparators[0]):
            return None
        return self.number(ast.BinOp(node.left, ast.Sub(), node.comparators[0]))

    def columns(self, node: ast.expr, *, old: bool = False) -> list[int]:
        """The columns whose new values the node reads; with `old`, also those whose old values it does."""
        names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
        return sorted({self.position(name) for name in names if old or not self.is_old(name)})

    def is_old(self, node: ast.Name) -> bool:
        return self._names.get(node.id, ("", False))[1]

    def position(self, node: ast.Name) -> int:
        name, known = self._names.get(node.id, (node.id,))[0], self.schema.positions_by_text
        if name not in known:
            raise InputError(
                f"The formula {self.text!r} names {name!r}, which is not a column.",
                f"{suggestion(name, known)} "
                "Put a name with spaces or signs between backticks, and text between quotes.",
                column=name,
            )
        return known[name]

    def _placeholder(self, match: re.Match[str]) -> str:
        """Plain names for columns, since a column may be called `class` or `net income`."""
        name = match["word"] or match["quoted"]
        if name is None or match[0] in KEYWORDS:
            return match[0]
        key = f"_{len(self._names)}"
        self._names[key] = name, bool(match["old"])
        return f" {key} "

    def _count(self, depth: int) -> None:
        self._operations += 1
        if depth > _MAX_DEPTH or self._operations > _MAX_OPERATIONS:
            raise self._refusal("is nested too deeply")

    def _levels_in_use(self, position: int) -> list[Any]:
        column = self.schema.columns[position]
        if column.kind != "number":
            return [level for code, level in enumerate(column.levels) if code not in column.special]
        return [column.low, column.high] if column.decimals <= 0 else [None]

    def is_text(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            column = self.schema.columns[self.position(node)]
            return column.kind != "number" and column.level_numbers is None
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    def _column_numbers(self, node: ast.Name) -> Compute:
        position, side = self.position(node), int(self.is_old(node))
        column = self.schema.columns[position]
        if column.kind == "number":
            return lambda cells: cells[side][:, position]
        if column.level_numbers is None:
            raise InputError(
                f"The formula {self.text!r} calculates with {column.name!r}, which holds no numbers.",
                column=column.name,
            )
        return self._lookup(node, column.level_numbers)

    def _lookup(self, node: ast.Name, table: Array) -> Compute:
        position, side = self.position(node), int(self.is_old(node))
        return lambda cells: by_level(table, cells[side][:, position])

    def _dust(self, node: ast.expr, depth: int) -> Compute:
        """How far floats can leave the node's value from the true one. Sums and products of whole numbers are exact."""
        columns = [self.schema.columns[position] for position in self.columns(node, old=True)]
        parts = list(ast.walk(node))
        if all(column.whole for column in columns) and not any(
            isinstance(part, ast.Div | ast.Pow) or (isinstance(part, ast.Constant) and isinstance(part.value, float))
            for part in parts
        ):
            return lambda cells: 0.0
        share = max((column.dust for column in columns), default=4 * np.finfo(float).eps)
        size = self._size(node, depth)
        return lambda cells: share * size(cells)

    def _size(self, node: ast.expr, depth: int) -> Compute:
        """The node's value if none of its terms cancelled."""
        self._count(depth)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div):
            divides = isinstance(node.op, ast.Div)
            left, right = (
                self._size(node.left, depth + 1),
                (self.number if divides else self._size)(node.right, depth + 1),
            )
            operation = np.add if isinstance(node.op, ast.Sub) else ARITHMETIC[type(node.op)]
            return lambda cells: operation(left(cells), np.abs(right(cells)))
        value = self.number(node, depth)
        return lambda cells: np.abs(value(cells))

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int) -> Compute:
        compare, equality = _COMPARISONS[type(op)], isinstance(op, ast.Eq | ast.NotEq)
        if self.is_text(left) and self.is_text(right):
            first, second = self._as_places(left, right, equality)
        elif self.is_text(left) or self.is_text(right):
            raise self._refusal("compares text with a number")
        else:
            first, second = self.number(left, depth), self.number(right, depth)
            if equality:  # 0.1 + 0.2 must equal 0.3
                dust = self._dust(ast.BinOp(left, ast.Sub(), right), depth)
                return lambda cells: compare(np.abs(first(cells) - second(cells)) - dust(cells) <= 0, True)
        return lambda cells: compare(first(cells), second(cells))

    def _as_places(self, left: ast.expr, right: ast.expr, equality: bool) -> list[Compute]:
        """Both sides of a comparison of text, as places among the levels of its first column."""
        named = [self.position(side) for side in (left, right) if isinstance(side, ast.Name)]
        if not named:
            raise self._refusal("compares two texts and no column")
        levels = [str(level) for level in self.schema.columns[named[0]].levels]
        order = np.arange(len(levels)) if equality else self._ranks(named[0], f"The formula {self.text!r}")
        place = dict(zip(levels, order, strict=True))

        def side(node: Any) -> Compute:
            if isinstance(node, ast.Name):
                own = self.schema.columns[self.position(node)].levels
                return self._lookup(node, np.array([place.get(str(level), np.nan) for level in own]))
            if node.value not in place:
                raise InputError(
                    f"{self.text!r} has the unknown category {node.value!r}.", suggestion(node.value, levels)
                )
            return lambda cells: place[node.value]

        return [side(left), side(right)]

    def _refusal(self, fault: str) -> InputError:
        return InputError(
            f"{self.text!r} {fault}.",
            "A formula holds column names (between backticks if they have spaces), old.name, numbers, "
            "quoted text, + - * / // % **, comparisons, and, or, not.",
        )


def renamed(text: str, find: Callable[[str], str | None]) -> str:
    """The formula with each name that `find` knows in the spelling that it gives."""

    def word(match: re.Match[str]) -> str:
        typed = match["word"] or match["quoted"]
        found = None if typed is None or match[0] in KEYWORDS else find(typed)
        return match[0] if found in (None, typed) else f"{match['old'] or ''}`{found}`"

    return TOKEN.sub(word, text)
