import datetime as dt
import json
from dataclasses import fields, replace
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest

import elsewise as ew
from elsewise.results import storage
from elsewise.results.tables import ResultTables

STAMPS = pd.to_datetime(["2024-10-27 00:30", None, "2024-10-27 01:30"])  # 02:30 twice in Berlin
COLUMNS = {
    "object text": pd.Series(["é", None, "=1"], dtype=object),
    "object text with NaN": pd.Series(["a", np.nan, ""], dtype=object),
    "two blanks": pd.Series(["a", np.nan, None], dtype=object),
    "only blanks": pd.Series([None] * 3, dtype=object),
    "mixed": pd.Series([1, 1.0, "1"], dtype=object),
    "truth": pd.Series([True, np.nan, False], dtype=object),
    "scalars": pd.Series([np.float32(0.1), np.datetime64("2020-01-02"), np.str_("x")], dtype=object),
    "rarities": pd.Series([Decimal("1.10"), UUID(int=7), b"\x00\xff"], dtype=object),
    "missing": pd.Series([pd.NA, pd.NaT, -np.inf], dtype=object),
    "times": pd.Series([dt.date(2020, 1, 2), dt.time(3, 4), dt.timedelta(5, 6, 7)], dtype=object),
    "moments": pd.Series([dt.datetime(2020, 1, 2), pd.Timestamp(1, tz="Asia/Tokyo"), pd.Timedelta(3)], dtype=object),
    "json": pd.Series([[1, [2.5, None]], {"$": 1, "value": {"a": 2**70}}, {"b": (1, 2), 3: []}], dtype=object),
    "inferred text": pd.Series(["a", None, "b"]),
    "python string": pd.Series(["a", None, "b"], dtype="string[python]"),
    "arrow string": pd.Series(["a", None, "b"], dtype="string[pyarrow]"),
    "arrow": pd.Series([1, None, 3], dtype=pd.ArrowDtype(pa.int16())),
    "arrow seconds": pd.Series(STAMPS).astype(pd.ArrowDtype(pa.timestamp("s"))),
    "category": pd.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
    "number category": pd.Categorical([3, None, 1], pd.Index([3, 2, 1], dtype="int8")),
    "truth category": pd.Categorical([True, False, True]),
    "bins": pd.cut([1.5, 2.5, np.nan], [0.0, 2.0, 4.0]),
    "Int64": pd.array([2**62 + 1, None, -1], dtype="Int64"),
    "Float32": pd.array([0.1, None, 3], dtype="Float32"),
    "boolean": pd.array([True, None, False], dtype="boolean"),
    "bool": [True, False, True],
    "uint64": np.array([2**64 - 1, 0, 1], dtype="uint64"),
    "float16": np.array([0.1, np.nan, 2], dtype="float16"),
    "float32": np.array([0.1, np.nan, -0.0], dtype="float32"),
    "float64": [0.1 + 0.2, np.inf, np.nan],
    "seconds": STAMPS.as_unit("s"),
    "nanoseconds": STAMPS.as_unit("ns") + pd.Timedelta(1),
    "zoned": STAMPS.as_unit("s").tz_localize("UTC").tz_convert("Europe/Berlin"),
    "offset": STAMPS.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
    "durations": STAMPS - STAMPS[0],
    "months": STAMPS.to_period("M"),
    "sparse": pd.arrays.SparseArray([0.0, 1.5, 0.0], fill_value=0.0),
}
LABELS = {
    "range": pd.RangeIndex(10, 4, -2, name="n"),
    "numbers": pd.Index([7, 3, 5]),
    "mixed": pd.Index([1, "1", (2, "b")], name=4, tupleize_cols=False),
    "objects": pd.Index(["a", "b", "index"], dtype=object),
    "days": pd.date_range("2024-01-01", periods=3, tz="Europe/Berlin", name="day"),
    "categories": pd.CategoricalIndex(["x", "y", "z"], ["z", "y", "x", "w"]),
    "levels": pd.MultiIndex.from_arrays([["a", "a", None], [1, 2, 1]], names=["who", None]),
}


def findings(table):
    small = pd.DataFrame({"row": [0]})
    return ResultTables(table, small, small, small, small, table, small, {"seed": 2**63 - 1, "target": [None, 0.1]})


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, pl.DataFrame):
        polars.testing.assert_frame_equal(got, expected, check_exact=True)
    elif isinstance(expected, np.ndarray):
        assert got.dtype == expected.dtype
        assert repr(got.tolist()) == repr(expected.tolist())
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(got, expected, check_exact=True, check_index_type=True, check_column_type=True)
        # pandas takes 1 for 1.0 and None for NaN, and their reprs do not.
        assert repr(got.astype(object).to_numpy().tolist()) == repr(expected.astype(object).to_numpy().tolist())
    else:
        assert got == expected


def assert_round_trip(saved, folder):
    storage.save(saved, folder)
    loaded = storage.load(folder)
    for item in fields(ResultTables):
        assert_same(getattr(loaded, item.name), getattr(saved, item.name))


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("count", [3, 0])
def test_every_dtype(name, count, tmp_path):
    assert_round_trip(findings(pd.DataFrame({name: COLUMNS[name]}).iloc[:count]), tmp_path)


@pytest.mark.parametrize("name", LABELS)
@pytest.mark.parametrize("rows", [slice(None), [0, 0, 2], []], ids=["all", "repeated", "none"])
def test_every_index_and_column_name(name, rows, tmp_path):
    frame = pd.DataFrame(np.arange(9).reshape(3, 3), index=LABELS[name], columns=LABELS[name])
    frame = frame.iloc[rows]
    if name == "levels":
        frame.index = frame.index.remove_unused_levels()
    assert_round_trip(findings(frame), tmp_path)


@pytest.mark.parametrize("count", [2, 0])
@pytest.mark.parametrize(
    "table",
    [
        np.array([[0.1, np.nan], [1, 2]], dtype="float32"),
        np.array([[1, 2], [3, 4]], dtype="int8"),
        np.array([["a", "bc"], ["", "é"]], dtype="U5"),
        np.array([["a", 1], [None, 2.0]], dtype=object),
        pl.DataFrame(
            {
                "enum": pl.Series(["b", None], dtype=pl.Enum(["c", "b"])),
                "category": pl.Series(["x", "y"], dtype=pl.Categorical),
                "float": pl.Series([None, np.nan], dtype=pl.Float32),
                "whole": [2**62 + 1, None],
                "day": [dt.date(2020, 1, 2), None],
                "zoned": pl.Series([dt.datetime(2020, 1, 2), None]).dt.replace_time_zone("Asia/Tokyo"),
            }
        ),
    ],
    ids=["float32", "int8", "text", "objects", "polars"],
)
def test_arrays_and_polars(table, count, tmp_path):
    assert_round_trip(findings(table[:count]), tmp_path)


@pytest.mark.parametrize("rows", [[0, 1, 59], [59], []], ids=["answers", "already met", "no rows"])
def test_a_real_result(rows, tmp_path):
    data = pd.DataFrame({"income": np.arange(60) * 1.5, "job": ["a", "b", "c"] * 20})
    model = ew.Model(lambda table: table["income"] > 40, output="label", classes=[False, True])
    result = ew.Explainer(model, data).explain(data.iloc[rows], True, n=2)
    assert_round_trip(result, tmp_path / "findings")
    result.save(tmp_path / "result")
    assert ew.load(tmp_path / "result").describe() == result.describe()


def test_other_tools_read_the_parquet_files(tmp_path):
    frame = pd.DataFrame({"job": pd.Categorical(["b", "a"]), "age": [3, 4]}, index=pd.Index(["x", "y"], name="id"))
    storage.save(findings(frame), tmp_path)
    assert pl.read_parquet(tmp_path / "rows.parquet").to_dicts()[0] == {"job": "b", "age": 3, "id": "x"}


def test_replacing_needs_overwrite_and_a_failure_keeps_the_old_result(tmp_path):
    first, second = findings(np.zeros((1, 1))), findings(np.ones((1, 1)))
    storage.save(first, tmp_path)
    before = sorted(tmp_path.iterdir())
    with pytest.raises(ew.InputError, match="overwrite"):
        storage.save(second, tmp_path)
    with pytest.raises(ew.InputError, match="Colour cannot be stored without pickle"):
        storage.save(replace(second, rows=pd.DataFrame({"a": list(Enum("Colour", "red"))})), tmp_path, overwrite=True)
    assert sorted(tmp_path.iterdir()) == before
    assert storage.load(tmp_path).counterfactuals[0, 0] == 0
    storage.save(second, tmp_path, overwrite=True)
    assert storage.load(tmp_path).counterfactuals[0, 0] == 1


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("result.json", None, "no stored result"),
        ("result.json", "{", "damaged"),
        ("result.json", "[]", "damaged"),
        ("result.json", json.dumps({"format": 1}), "damaged"),
        ("result.json", json.dumps({"format": 3}), "format 3.*Upgrade"),
        ("rows.parquet", None, "damaged.*rows.parquet"),
        ("rows.parquet", "PAR1", "rows.parquet is not the file that was saved"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(file, content, message, tmp_path):
    storage.save(findings(np.zeros((1, 1))), tmp_path)
    (tmp_path / file).unlink()
    if content:
        (tmp_path / file).write_text(content)
    with pytest.raises(ew.InputError, match=message):
        ew.load(tmp_path)
