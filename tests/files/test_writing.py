import csv
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from elsewise.cli.tables.reading import read_table
from elsewise.core.errors import InputError
from elsewise.core.writing import atomic_files, atomic_path, check_free, escape, locked, unescape, write_csv, write_text

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =2", "\t=3", "a;=4", "a\n=5", "a\t=6", "'=7", '"=8', "＝9", "-1+2"]
FORMULAS += ["+cmd|' /C calc'!A0", "-2*3", "+1:1", "- A1", "+R1C1", "@RAND()", "-5-0", "+a&b", "+$A$1", "-ve;=1"]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    write_text("old", tmp_path / "a")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}
    write_text("new", tmp_path / "a")
    assert contents(tmp_path) == {"a": "new"}


def test_files_move_in_together_and_stale_ones_go(tmp_path):
    before = dict.fromkeys(["a", "b", "mine"], "old")
    for name in before:
        write_text("old", tmp_path / name)
    with pytest.raises(RuntimeError), atomic_files(tmp_path, "a", ["b"]) as scratch:
        write_text("new", scratch / "a")
        raise RuntimeError
    assert contents(tmp_path) == before
    with atomic_files(tmp_path, "a", ["b"]) as scratch:
        write_text("new", scratch / "a")
    assert contents(tmp_path) == {"a": "new", "mine": "old"}


def test_only_our_files_are_replaced_and_only_on_request(tmp_path):
    write_text("old", tmp_path / "a")
    check_free(tmp_path, ["a", "b"], ["a"], overwrite=True)
    with pytest.raises(InputError, match="replace them with --overwrite"):
        check_free(tmp_path, ["a"], ["a"], overwrite=False)
    with pytest.raises(InputError, match="did not write"):
        check_free(tmp_path, ["a"], [], overwrite=True)


def test_a_place_is_checked_and_the_lock_leaves_nothing(tmp_path):
    out = tmp_path / "new" / "out"
    with locked(out), pytest.raises(InputError, match="Another run"), locked(out):
        pytest.fail("Two runs hold one folder.")
    assert contents(tmp_path) == {}
    write_text("", tmp_path / "sub" / "file")
    with pytest.raises(InputError, match="file is not a folder"), locked(tmp_path / "sub" / "file" / "out"):
        pass
    with pytest.raises(InputError, match="holds a folder"):
        check_free(tmp_path, ["sub"], ["sub"], overwrite=True)
    with pytest.raises(InputError, match="Cannot write"):
        write_text("", tmp_path / "sub" / "file" / "a")


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())], ids=str)
def test_no_cell_is_a_formula_under_any_separator(tmp_path, dtype):
    frame = pd.DataFrame({"n": range(len(FORMULAS)), "=name": pd.Series(FORMULAS, dtype=dtype)})
    write_csv(frame, tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text(encoding="utf-8-sig")
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert len(cells) > len(FORMULAS)
        assert not [cell for cell in cells if re.match(r"\s*[=+\-@＝]", cell)]
    assert_frame_equal(read_table(tmp_path / "t.csv", like=frame).frame, frame)


def test_signed_words_hold_nothing_to_run_and_stay_as_they_are(tmp_path):
    words = ["+10 yrs", "-5%", "+ve", "-", "--", "++", "+/-", "@home", "-1 to 0", "-none-", "+4930123", "-1e-5"]
    write_csv(pd.DataFrame({"word": words}), tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["word"].tolist() == words


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("=+-@'\";\t\r\n a1", max_size=8))
def test_escaping_can_be_undone(text):
    assert unescape(escape(text)) == text


@pytest.mark.parametrize("rows", [slice(None), slice(1), slice(1, 2), slice(2, 3)], ids=str)
def test_every_dtype_reads_back_exactly(tmp_path, rows):
    frame = pd.DataFrame(
        {
            "float": [0.1 + 0.2, -1e-300, np.nan],
            "like thousands": [1.234, 951, 12.345],
            "single": np.float32([0.1, 1 / 3, 1e20]),
            "long": [2**62 + 1, -5, 0],
            "gaps": pd.array([2**62 + 1, None, 3], dtype="Int64"),
            "truth": [True, False, True],
            "maybe": pd.array([True, None, False], dtype="boolean"),
            "code": ["007", "-5", "NA"],
            "text": ['say "hi"; a|b|c', "two\r\nlines, é", " padded "],
            "level": pd.Categorical([3, None, 1], [3, 1], ordered=True),
            "time": pd.to_datetime(["2024-03-02 09:30:00.123456", None, "1999-12-31 00:00:00.000000"]),
            "zoned": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris"),
        }
    )
    write_csv(frame[rows], tmp_path / "t.csv")
    back = read_table(tmp_path / "t.csv", like=frame).frame
    assert_frame_equal(back, frame[rows].reset_index(drop=True), check_exact=True)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.text("=-'\";,|\t\n aA1é", max_size=6).filter(str.strip), min_size=1, max_size=4, unique_by=str.strip)
)
def test_any_text_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    frame = pd.DataFrame({"n": range(len(texts)), "text": texts})
    write_csv(frame, path)
    assert_frame_equal(read_table(path, like=frame).frame, frame)
