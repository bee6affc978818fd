"""Linear forms must agree with the interpreter on every candidate of a small table."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.data.schema import Schema
from elsewise.methods.exact import linear

DATA = pd.DataFrame(
    product(range(1, 7), range(-3, 4), [0, 1], "xyz", "xyz", [False, True]), columns=["a", "b", "flag", "p", "q", "own"]
).assign(rate=2.0, gap=1.0)
SCHEMA, CODES = Schema.infer(DATA)
ROW = np.append(CODES[300, :-1], np.nan)


def bounds_under(**stated):
    spec = ew.Constraints(immutable=["rate"], order={"p": list("zxy")}, **stated)
    return RowBounds(CompiledConstraints(spec, SCHEMA, CODES), ROW[None])


def value(form):
    numbers = sum(weight * CODES[:, position] for position, weight in form.weights.items())
    return form.constant + numbers + sum(table[CODES[:, j].astype(int)] for j, table in form.levels.items())


def holds(condition):
    if isinstance(condition, bool):
        return np.full(len(CODES), condition)
    if isinstance(condition, linear.Comparison):
        return {"<=": np.less_equal, "<": np.less, "==": np.equal}[condition.op](value(condition.form), 0)
    return (np.all if isinstance(condition, linear.AllOf) else np.any)(
        [holds(part) for part in condition.parts], axis=0
    )


@pytest.mark.parametrize(
    "rule",
    [
        "a <= rate * b + 2 ** rate",
        "-1 < a / 2 - b <= old.a * old.b + 4",
        "not (a == b + 2 or flag) and not 2 <= a < 4 or b != 1 and own",
        "b / a >= 0.5 or b / (a - 8) + 1 > 1.25",
        "p >= 'x' or a + 3 * (q == 'y') > 5",
        "p == q or not p <= old.p",
        "own * a >= b",
        "a * b > gap and a > 2",
    ],
)
def test_a_rule_and_its_linear_form_agree(rule):
    bounds = bounds_under(rules=[rule])
    rows = np.tile(ROW, (len(CODES), 1))
    expected = np.array([each.gap(CODES, rows) == 0 for each in bounds.constraints.rules])
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal([holds(condition) for condition in linear.conditions(bounds, 0)], expected)


@pytest.mark.parametrize(
    "rule", ["a * b > 1", "a / b > 1", "a % 2 == 0", "(a > 1) + b > 1", lambda rows: rows["a"] > 1]
)
def test_other_rules_are_refused(rule):
    with pytest.raises(linear.NotLinear, match="linear"):
        linear.conditions(bounds_under(rules=[rule]), 0)


def test_derived_columns():
    def form(formula):
        bounds = bounds_under(derived={"b": formula})
        return linear.derived_form(bounds, 0, bounds.constraints.derived[0])

    np.testing.assert_array_equal(value(form("rate * (a - old.a) + own")), 2 * (DATA["a"] - ROW[0]) + DATA["own"])
    assert form("a * gap") is None
    with pytest.raises(linear.NotLinear):
        form("flag / a")
