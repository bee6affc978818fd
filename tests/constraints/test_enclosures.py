"""Interval arithmetic on rules, judged by trying every point."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.constraints.compilation import CompiledConstraints, infer_schema
from elsewise.constraints.enclosures import keeps

DATA = pd.DataFrame(np.random.default_rng(0).integers(-9, 10, (200, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "a - 2 * b <= 3",
        "a * b > -12",
        "a / b < 2",
        "a ** 2 >= 4",
        "a ** 3 < b ** -2",
        "a % 5 <= 3",
        "a // 3 == 1",
        "a != b",
        "not (a > 2 and -b > 1)",
        "a < -3 or 0 < +b <= 6",
        "(a > 0) + (b > old.b) >= 1",
    ],
)
def test_a_rule_is_proved_only_where_every_point_keeps_it(text):
    spec, rng = ew.Constraints(rules=[text]), np.random.default_rng(1)
    (rule,) = CompiledConstraints(spec, *infer_schema(DATA, spec, [])).rules
    low = rng.integers(-9, 7, (300, 2)).astype(float)
    high, rows = low + rng.integers(0, 4, low.shape), np.zeros(low.shape)
    shares = product(np.linspace(0, 1, 7), repeat=2)
    holds = np.all([rule.gap(low + share * (high - low), rows) == 0 for share in shares], axis=0)
    proved = keeps(rule, low, high, rows)
    assert not (proved & ~holds).any()
    assert 0 < 0.8 * holds.sum() <= proved.sum()
