"""What the constraints come to over whole boxes of candidates, by interval arithmetic on their formulas.

A box is a line of `low` and the same line of `high`. Only numbers vary in it. NaN is a bound that is not known.
"""

import ast
from functools import reduce

import numpy as np

from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.expression import ARITHMETIC, Expression
from elsewise.constraints.formulas import Parsed, Rule, as_stored
from elsewise.core.arrays import Array, differs

Interval = tuple[Array, Array]


def is_transparent(constraints: CompiledConstraints) -> bool:
    """Whether every formula is text. A function can only be tried at points."""
    return all(item.parsed for items in (constraints.rules, constraints.derived) for item in items)


def leading(holds: Array) -> Array:
    """For each line of nested boxes, how many hold before the first that does not. The very first is known to."""
    return 1 + np.logical_and.accumulate(holds[:, 1:], axis=1).sum(axis=1)


def keeps(rule: Rule, low: Array, high: Array, rows: Array) -> Array:
    """Whether a rule is proved to hold throughout each box. `rows` gives the old values."""
    at_corner = rule.gap(low, rows) == 0
    varies = (low < high)[:, rule.columns if rule.parsed else slice(None)].any(axis=1)
    if rule.parsed is None or not varies.any():
        return at_corner & ~varies
    expression, node = rule.parsed
    excused = np.isnan(expression.schema.amounts(rows)[:, expression.columns(node, old=True)]).any(axis=1)
    return at_corner & (~varies | excused | (_enclosed(rule.parsed, low, high, rows)[0] == 1))


def breaks(rule: Rule, low: Array, high: Array, rows: Array) -> Array:
    """Whether a rule is proved to fail throughout each box round `rows`. A box's ends may be infinite."""
    assert rule.parsed is not None
    fails: Array = (rule.gap(rows, rows) != 0) & (_enclosed(rule.parsed, low, high, rows)[1] == 0)
    for codes in rule.parsed.expression.schema.special_codes:  # a row that took one would be excused
        fails &= ~((low <= codes) & (codes <= high))[:, rule.columns].any(axis=1)
    return fails


def widen_derived(bounds: RowBounds, owner: Array, low: Array, high: Array) -> Array:
    """Widens the derived columns, in place, to all that their sources give. Returns the boxes for which it could."""
    constraints, first = bounds.constraints, bounds.first[owner]
    known, blank = np.ones(len(low), bool), np.isnan(constraints.schema.amounts(low))
    for item in constraints.derived:
        assert item.parsed is not None
        stays = blank[:, item.position] | (blank[:, item.reads].any(axis=1) & np.isnan(item.compute(low, first)))
        moves = (low < high)[:, item.sources].any(axis=1) & ~stays
        if not moves.any():
            continue
        least, most = _enclosed(item.parsed, low, high, first)
        if item.column.kind != "number":
            known &= ~moves | (least == most)
            continue
        known &= ~moves | ((item.column.dtype_limits[0] <= least) & (most <= item.column.dtype_limits[1]))
        own, moves = low[:, item.position], moves & known
        least, most = as_stored(item.column, item.decimals, np.where(moves, [least, most], own))
        low[:, item.position], high[:, item.position] = (
            np.where(moves, outer(own, end), own) for outer, end in ((np.minimum, least), (np.maximum, most))
        )
    return known


def within_stated(bounds: RowBounds, owner: Array, codes: Array, low: Array, high: Array) -> Array:
    """Whether each box round the permitted `codes` keeps the stated constraints.

    Steps and listed values do not count, except that they hold a derived column at its value.
    """
    constraints, rows = bounds.constraints, bounds.rows[owner]
    domain, (least, most) = constraints.domain, bounds.stated_bounds
    moved = differs(low, codes) | differs(high, codes)
    outside = (low < least[owner]) | (high > most[owner])
    pinned = domain.immutable.copy()
    pinned[[*domain.allowed, *domain.steps]] |= constraints.is_derived[[*domain.allowed, *domain.steps]]
    for group in constraints.groups:
        pinned[group.columns] = True
    holds: Array = np.logical_not((moved & (outside | pinned | ~constraints.numeric)).any(axis=1))
    if constraints.spec.max_changes is not None:
        holds &= constraints.per_feature(moved | differs(rows, codes)).sum(axis=1) <= constraints.max_changes
    for follower, leader in constraints.follows:
        rises = domain.height(leader, high[:, leader]) > domain.height(leader, rows[:, leader])
        own = domain.height(follower, constraints.schema.amounts(rows)[:, follower])
        holds &= ~(rises & (domain.height(follower, low[:, follower]) <= own))
    for rule in constraints.rules:
        stands = ~moved[:, rule.columns if rule.parsed else slice(None)].any(axis=1)
        holds &= stands | keeps(rule, low, high, bounds.first[owner])
    return holds


def _enclosed(parsed: Parsed, low: Array, high: Array, rows: Array) -> Interval:
    with np.errstate(all="ignore"):
        return _interval(parsed.expression, parsed.node, low, high, rows)


def _interval(expression: Expression, node: ast.expr, low: Array, high: Array, rows: Array) -> Interval:
    """The least and greatest value of a node, where a truth value is 0 or 1.

    Rounding never reverses an order, so the same operations on the ends bound the floats that a formula gives.
    """
    varies = (low < high)[:, expression.columns(node)].any(axis=1)
    value = np.broadcast_to(expression.anew().number(node)((low, rows)), len(low))
    if not varies.any():
        return value, value

    def of(part: ast.expr) -> Interval:
        return _interval(expression, part, low, high, rows)

    match node:
        case ast.Name():
            least, most = value, high[:, expression.position(node)]
        case ast.UnaryOp(op=ast.UAdd()):
            least, most = of(node.operand)
        case ast.UnaryOp():
            most, least = (float(isinstance(node.op, ast.Not)) - end for end in of(node.operand))
        case ast.BinOp():
            least, most = _arithmetic(node.op, of(node.left), of(node.right))
        case ast.Compare(ops=[op], comparators=[right]) if not expression.is_text(right):
            least, most = _comparison(op, of(node.left), of(right))
        case ast.BoolOp(op=ast.Or()):
            least, most = (reduce(np.maximum, ends) for ends in zip(*map(of, node.values), strict=True))
        case _:
            parts = map(of, expression.clauses(node))
            least, most = (reduce(np.minimum, ends) for ends in zip(*parts, strict=True))
    return np.where(varies, least, value), np.where(varies, most, value)


def _arithmetic(op: ast.operator, left: Interval, right: Interval) -> Interval:
    """Each operation is monotone in both arguments, short of a pole or a turn, and so is greatest at a corner."""
    corners = np.array([ARITHMETIC[type(op)](a, b) for a in left for b in right])
    least, most = corners.min(axis=0), corners.max(axis=0)
    smooth = np.ones(len(least), bool)
    if isinstance(op, ast.Div | ast.FloorDiv):
        smooth = (right[0] > 0) | (right[1] < 0)
    elif isinstance(op, ast.Mod):
        smooth = (right[0] == right[1]) & (left[0] // right[0] == left[1] // right[0])
    elif isinstance(op, ast.Pow):
        through_zero = (left[0] <= 0) & (left[1] >= 0)
        smooth = (left[0] > 0) | ((right[0] == right[1]) & (~through_zero | (right[0] > 0)))
        least = np.where(through_zero, np.minimum(least, 0.0), least)
    return np.where(smooth, least, np.nan), np.where(smooth, most, np.nan)


def _comparison(op: ast.cmpop, left: Interval, right: Interval) -> Interval:
    if isinstance(op, ast.Gt | ast.GtE):
        left, right = right, left
    if isinstance(op, ast.Lt | ast.Gt):
        always, never = left[1] < right[0], left[0] >= right[1]
    elif isinstance(op, ast.LtE | ast.GtE):
        always, never = left[1] <= right[0], left[0] > right[1]
    else:  # an equation forgives the last bits
        slack = 1e-5 * np.abs([*left, *right]).max(axis=0)
        always = (left[0] == right[1]) & (left[1] == right[0])
        never = (left[1] + slack < right[0]) | (right[1] + slack < left[0])
        always, never = (never, always) if isinstance(op, ast.NotEq) else (always, never)
    return 1.0 * always, 1.0 - never
