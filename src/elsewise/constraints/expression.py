"""Text formulas: parsed, checked against a short list of syntax and interpreted here, so they never run code."""

import ast
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from elsewise.core.arrays import Array, by_level
from elsewise.core.errors import InputError, suggestion
from elsewise.core.schema import Schema

MAX_LENGTH = 2_000
_MAX_DEPTH = 200
_ARITHMETIC: dict[type, np.ufunc] = {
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
TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`([^`]*)`|[^\W\d]\w*""")
KEYWORDS = {"and", "or", "not", "True", "False"}
Compute = Callable[[Array], Any]


class Expression:
    """A formula over codes. `ranks(position)` gives the place of each level of an ordered category."""

    def __init__(self, text: str, schema: Schema, ranks: Callable[[int, str], Array]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"A formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.", "Split it up.")
        self.text, self.schema, self._ranks = text, schema, ranks
        self._names: dict[str, str] = {}
        try:
            self.tree = ast.parse(TOKEN.sub(self._placeholder, " ".join(text.splitlines())).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._refusal("is not a formula") from error

    def number(self, node: ast.expr, depth: int = 0) -> Compute:
        """A function from codes to the node's value; a truth value counts as 0 or 1."""
        if depth > _MAX_DEPTH:
            raise self._refusal("is nested too deeply")
        match node:
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e308:
                return lambda codes: float(value)
            case ast.Name():
                return self._column_numbers(self.position(node))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op):
                operand, sign = self.number(node.operand, depth + 1), -1.0 if isinstance(op, ast.USub) else 1.0
                return lambda codes: sign * operand(codes)
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = self.number(node.left, depth + 1), self.number(node.right, depth + 1)
                operation = _ARITHMETIC[type(node.op)]
                return lambda codes: operation(left(codes), right(codes))
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(op=ast.Not()):
                truth = self.truth(node, depth + 1)
                return lambda codes: 1.0 * truth(codes)
        raise self._refusal("uses something that a formula cannot hold")

    def truth(self, node: ast.expr, depth: int = 0) -> Compute:
        if depth > _MAX_DEPTH:
            raise self._refusal("is nested too deeply")
        match node:
            case ast.BoolOp():
                parts = [self.truth(part, depth + 1) for part in node.values]
                combine = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
                return lambda codes: reduce(combine, (part(codes) for part in parts))
            case ast.UnaryOp(op=ast.Not()):
                operand = self.truth(node.operand, depth + 1)
                return lambda codes: np.logical_not(operand(codes))
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return self._comparison(node.left, op, right, depth + 1)
            case ast.Compare(ops=[_, _, *_]):
                return self.truth(ast.BoolOp(ast.And(), self.clauses(node)), depth + 1)
            case ast.Name() if set(self._levels_in_use(self.position(node))) <= {0, 1}:
                flag = self.number(node)
                return lambda codes: flag(codes) == 1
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
        if self._is_text(node.left) or self._is_text(node.comparators[0]):
            return None
        return self.number(ast.BinOp(node.left, ast.Sub(), node.comparators[0]))

    def columns(self, node: ast.expr) -> list[int]:
        return sorted({self.position(part) for part in ast.walk(node) if isinstance(part, ast.Name)})

    def position(self, node: ast.Name) -> int:
        name, known = self._names.get(node.id, node.id), [str(name) for name in self.schema.names]
        if name not in known:
            raise InputError(
                f"The formula {self.text!r} names {name!r}, which is not a column.",
                f"{suggestion(name, known)} "
                "Put a name with spaces or signs between backticks, and text between quotes.",
            )
        return known.index(name)

    def _placeholder(self, match: re.Match[str]) -> str:
        """Plain names for columns, since a column may be called `class` or `net income`."""
        word, before = match[0], match.string[match.start() - 1 : match.start()]
        if word[0] in "'\"" or word in KEYWORDS or before.isdigit() or before == ".":  # as the e of 1e3
            return word
        key = f"_{len(self._names)}"
        self._names[key] = word if match[1] is None else match[1]
        return f" {key} "

    def _levels_in_use(self, position: int) -> list[Any]:
        column = self.schema.columns[position]
        if column.kind != "number":
            return list(column.levels)
        return [column.low, column.high] if column.decimals <= 0 else [None]

    def _is_text(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            column = self.schema.columns[self.position(node)]
            return column.kind != "number" and column.level_numbers is None
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    def _column_numbers(self, position: int) -> Compute:
        column = self.schema.columns[position]
        if column.kind == "number":
            return lambda codes: codes[:, position]
        if column.level_numbers is None:
            raise InputError(f"The formula {self.text!r} calculates with {column.name!r}, which holds no numbers.")
        return _lookup(position, column.level_numbers)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int) -> Compute:
        compare, equality = _COMPARISONS[type(op)], isinstance(op, ast.Eq | ast.NotEq)
        if self._is_text(left) and self._is_text(right):
            first, second = self._as_places(left, right, equality)
        elif self._is_text(left) or self._is_text(right):
            raise self._refusal("compares text with a number")
        else:
            first, second = self.number(left, depth), self.number(right, depth)
            if equality:  # 0.1 + 0.2 must equal 0.3
                return lambda codes: compare(np.isclose(first(codes), second(codes), rtol=1e-12, atol=1e-15), True)
        return lambda codes: compare(first(codes), second(codes))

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
                return _lookup(self.position(node), np.array([place.get(str(level), np.nan) for level in own]))
            if node.value not in place:
                raise InputError(
                    f"{self.text!r} has the unknown category {node.value!r}.", suggestion(node.value, levels)
                )
            return lambda codes: place[node.value]

        return [side(left), side(right)]

    def _refusal(self, fault: str) -> InputError:
        return InputError(
            f"{self.text!r} {fault}.",
            "A formula holds column names (between backticks if they have spaces), numbers, "
            "quoted text, + - * / // % **, comparisons, and, or, not.",
        )


def _lookup(position: int, table: Array) -> Compute:
    return lambda codes: by_level(table, codes[:, position])


def renamed(text: str, find: Callable[[str], str | None]) -> str:
    """The formula with each name that `find` knows in the spelling that it gives."""

    def word(match: re.Match[str]) -> str:
        typed, in_number = match[1] or match[0], re.fullmatch(r"[\d.]", match.string[match.start() - 1 : match.start()])
        found = None if in_number or match[0] in KEYWORDS else find(typed)
        return match[0] if found in (None, typed) else f"`{found}`"

    return TOKEN.sub(word, text)
