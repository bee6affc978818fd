"""Constraints that are added to others, as a request's are to a server's."""

import numpy as np
import pandas as pd
import pytest

import elsewise as ew
from elsewise.constraints.bounds import RowBounds
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.data.schema import Schema

SCHEMA, CODES = Schema.infer(pd.DataFrame(np.random.default_rng(0).integers(0, 13, (3000, 2)), columns=["a", "b"]))
ROW = np.array([[6.0, 6.0]])
ADDED = [
    {"immutable": ["a"]},
    {"increase": ["a"]},
    {"decrease": ["a"]},
    {"ranges": {"a": (2, 9)}},
    {"ranges": {"a": (None, 7)}},
    {"allowed": {"a": [2, 8]}},
    {"allowed": {"a": [3, 9]}},
    {"moves": {"a": (-1, "50%")}},
    {"moves": {"a": ("-50%", 2)}},
    {"steps": {"a": 2}},
    {"steps": {"a": 3}},
    {"max_changes": 1},
    {"max_changes": 2},
    {"follows": {"b": "a"}},
    {"rules": ["a + b <= 13"]},
]


def permitted(spec):
    return RowBounds(CompiledConstraints(spec, SCHEMA, CODES), ROW).holds(np.zeros(len(CODES), int), CODES)


@pytest.mark.parametrize("own", [*ADDED, {"derived": {"a": "b"}}, {"clocks": {"a": 1, "b": 2}}])
def test_what_is_permitted_is_what_both_permit(own):
    first = ew.Constraints(**own)
    for added in ADDED:
        if "clocks" not in own or ("allowed" not in added and "steps" not in added and "max_changes" not in added):
            second = ew.Constraints(**added)
            np.testing.assert_array_equal(permitted(first._merged(second)), permitted(first) & permitted(second))


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ({"ranges": {"a": (20, 30)}}, "nothing in common"),
        ({"follows": {"b": "c"}}, "cannot be changed"),
        ({"special_codes": {"a": [12]}}, "`special_codes` says what 'a' means"),
        ({"clocks": {"a": 1, "b": 1}}, "`clocks` says"),
        ({"one_hot": {"both": ["a", "b"]}}, "`one_hot` says"),
        ({"order": {"a": [2, 1]}}, "`order` says"),
        ({"derived": {"a": "b"}}, "`derived` says"),
        ({"rules": [" and ".join(["a"] * 51)]}, "51 conditions"),
        ({"rules": [f"a > {number}" + " + 1" * 400 for number in range(4)]}, "limit is 5,000"),
        ({"together": [["a", number] for number in range(21)]}, "limit is 20"),
    ],
)
def test_what_could_lift_a_constraint_or_cost_too_much_is_refused(added, message):
    with pytest.raises(ew.InputError, match=message):
        ew.Constraints(ranges={"a": (0, 9)}, follows={"b": "a"})._merged(ew.Constraints(**added))


def test_nested_comparisons_cannot_double_the_work_without_end():
    with pytest.raises(ew.InputError, match="nested too deeply"):
        permitted(ew.Constraints(rules=["0 < (" * 40 + "a" + ") < 2" * 40]))
