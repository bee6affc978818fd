"""Files as people save them, against the frame that was written."""

import datetime
import gzip
import io
import json
import re
import tracemalloc
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from openpyxl.chart import BarChart, Reference
from pandas.testing import assert_frame_equal

from elsewise.cli.names import find_column, find_label
from elsewise.cli.tables import limits
from elsewise.cli.tables.columns import PANDAS_BLANKS
from elsewise.cli.tables.reading import read_table
from elsewise.core.errors import InputError

CLEAN = pd.DataFrame(
    {
        "age": [31, 45, 27, 58, 39, 62],
        "net income": [1250.5, 980.25, np.nan, -12400.75, 3100.0, 0.5],
        "city": ["Zürich", "São Paulo", "Lyon, Rhône", "Zürich", "Oslo", "Oslo"],
        "owner": [True, False, False, True, True, False],
        "risk": ["good", "bad", "good", "good", "bad", "good"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
JSONL = CLEAN.to_json(orient="records", lines=True)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


MESSY = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "points between thousands": SEMICOLONS.replace("1250", "1.250").replace("12400", "12.400"),
    "spaces between thousands": SEMICOLONS.replace("1250", "1\u202f250").replace("12400", "12\xa0400"),
    "commas between thousands": CSV.replace("1250.5", '"1,250.5"'),
    "currency": CSV.replace("980.25", "$980.25"),
    "currency code": CSV.replace("980.25", "CHF 980.25").replace("3100.0", "3100.0 CHF"),
    "currency with a country": CSV.replace("-12400.75", "-R$ 12400.75"),
    "accountants' currency": CSV.replace("-12400.75", '"($12,400.75)"'),
    "code fence": f"```csv\n{CSV}```\n",
    "accountants' negative": CSV.replace("-12400.75", "(12400.75)"),
    "typographic minus": CSV.replace("-", "−"),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "title": "Applicants\n" + CSV,
    "padded title": "Applicants,,,,\nExported,today,,,\n,,,,\n" + CSV,
    "title with commas": "Applicants, by age, 2024\n\n" + SEMICOLONS,
    "remarks": "# made on Monday\n# second try\n" + CSV,
    "empty rows": "\n\n" + CSV.replace("\n27", "\n\n,,,,\n27") + "\n,,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "stray spaces": SEMICOLONS.replace(";", " ; "),
    "space before a quote": CSV.replace(',"', ', "'),
    "decomposed accents": CSV.replace("ü", "u\u0308", 1),
    "row numbers": CLEAN.to_csv(),
    "upper-case truth": CSV.replace("True", "TRUE").replace("False", "FALSE"),
    "rule under the header": f"{HEADER}\n-,---,-,,===\n{BODY}",
    "repeated header": CSV.replace("\n58", f"\n{HEADER}\n58"),
    **{
        f"gap as {mark}": CSV.replace("27,,", f"27,{mark},") for mark in ("?", "#DIV/0!", "NA", "n/a", "NULL", "-", " ")
    },
}


@pytest.mark.parametrize("like", [None, CLEAN], ids=["alone", "like"])
@pytest.mark.parametrize("kind", MESSY)
def test_a_messy_file_gives_the_clean_frame(read, kind, like):
    assert_frame_equal(read(MESSY[kind], like=like).frame, CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(CSV.encode())),
        ("t.tsv.gz", gzip.compress(MESSY["tabs"].encode())),
        ("T.JSONL", JSONL),
        ("t.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("t.jsonl.gz", gzip.compress(JSONL.encode())),
        ("t.json", CLEAN.to_json(orient="records", indent=2)),
        ("t.parquet", CLEAN.to_parquet()),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_each_format(read, name, content):
    assert_frame_equal(read(content, name).frame, CLEAN, check_exact=True)


def test_a_long_preamble_does_not_hide_the_separator(read):
    frame = read("a remark\n" * 100 + "a;b\n" + "1;x\n" * 99).frame
    assert frame.to_dict("list") == {"a": [1] * 99, "b": ["x"] * 99}


def test_one_row_as_a_json_object(read):
    row = {"AGE": "31", "Net_Income": 1250.5, "city": " zürich", "owner": "yes", "risk": "GOOD"}
    assert_frame_equal(read(json.dumps(row, indent=2), "row.json", like=CLEAN).frame, CLEAN[:1])


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"About": ["Loans"]}).to_excel(writer, sheet_name="Cover", index=False)
        CLEAN.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"]["A1"] = "Applicants"
    table = read_table(tmp_path / "t.xlsx")
    assert_frame_equal(table.frame, CLEAN, check_exact=True)
    assert "'Data'" in table.notes[0] and "row 4" in table.notes[1]


def workbook(rows, edit=lambda xml: xml, chart=False):
    """An xlsx file, with its sheet's XML as another program would write it."""
    book, plain, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if chart:
        bars = BarChart()
        bars.add_data(Reference(book.active, 1, 1, 1, 3))
        book.create_chartsheet().add_chart(bars)
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(edited, "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            target.writestr(name, edit(xml) if "worksheets/sheet" in name else xml)
    return edited.getvalue()


def with_results(result):
    return lambda xml: re.sub(r"<v ?/>|<v></v>", f"<v>{result}</v>", xml)


FORMULA = [["a", "b"], [1, 2], [3, "=A3*2"]]


@pytest.mark.parametrize(
    "edit",
    [
        str,
        lambda xml: re.sub(r"(</?)(\w)", r"\1main:\2", xml).replace("xmlns=", "xmlns:main="),
        lambda xml: re.sub(r'<c r="\w+"', "<c", xml),
        with_results(0),
    ],
    ids=["plain", "prefixed", "no addresses", "zero for no result"],
)
def test_a_formula_without_a_stored_result_is_not_a_gap(read, edit):
    with pytest.raises(InputError, match="B3.*formula"):
        read(workbook(FORMULA, edit), "t.xlsx")


def test_formulas_that_do_no_harm(read):
    assert read(workbook(FORMULA, with_results(6), chart=True), "t.xlsx").frame["b"].tolist() == [2, 6]
    totals = [["who", "n"], ["x", 1], ["y", 2], ["Total", "=SUM(B2:B3)"]]
    assert read(workbook(totals), "t.xlsx").frame["n"].tolist() == [1, 2]
    with pytest.raises(InputError, match="A4.*formula"):
        read(workbook([*FORMULA[:2], [3, 4], ["=A3", "=B3"]]), "t.xlsx")


def test_a_spreadsheet_error_is_a_gap_with_a_note(tmp_path):
    pd.DataFrame({"a": [1, 2], "b": [0.5, "#DIV/0!"]}).to_excel(tmp_path / "t.xlsx", index=False, engine="openpyxl")
    table = read_table(tmp_path / "t.xlsx")
    assert table.frame["b"].isna().tolist() == [False, True]
    assert "'B3'" in table.notes[0]


def test_parquet_keeps_its_types_and_named_index(read):
    frame = pd.DataFrame(
        {
            "id": ["a", "b"],
            "small": np.float32([0.1, 2]),
            "count": pd.array([1, None], dtype="Int64"),
            "level": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "price": [Decimal("1.25"), Decimal("2.50")],
        }
    )
    assert_frame_equal(read(frame.set_index("id").to_parquet(), "t.parquet").frame, frame.astype({"price": float}))


def test_it_says_how_each_column_was_read(read):
    table = read("Loans\n" + SEMICOLONS)
    assert [column.kind for column in table.columns] == ["whole number", "number", "text", "true/false", "text"]
    assert (table.columns[1].missing, table.columns[1].remark) == (1, "decimal comma")
    assert "semicolons" in table.notes[0] and "line 2" in table.notes[1]
    assert "count as two" in read(CSV.replace("bad", "Bad", 1)).columns[4].remark


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CSV.encode(encoding))
    assert_frame_equal(read(CSV.encode(encoding), encoding=encoding).frame, CLEAN)


REFUSED = {
    "empty": ("\n\n", "empty"),
    "header only": (HEADER, "no rows"),
    "no header": (BODY, "has no header"),
    "same name twice": (CSV.replace("city", "age"), "2 columns are named 'age'"),
    "nameless column": (CSV.replace("city", ""), "Column 3 has no name"),
    "word among numbers": (CSV.replace("45,", "forty,"), "'age', line 3, holds 'forty'"),
    "two decimal marks": (SEMICOLONS.replace("980,25", "980.25"), "another decimal mark"),
    "short row": (CSV.replace("45,", ""), "Line 3 has 4 cells"),
    "long row": (CSV.replace('"', ""), "Line 4 has 6 cells"),
    "unclosed quote": (CSV.replace("39,3100.0,", '39,3100.0,"'), "Line 6 has an unclosed quote"),
    "units under the header": (f"{HEADER}\nyears,EUR,,,\n{BODY}", "line 2, holds 'years'"),
    "title as wide as the table": ("Exported,today\n\nage,n\n1,2\n3,4\n", "holds 'age'.*below a title"),
    "no header, and a value twice": ("4,4,?,x\n5,6,7,y\n8,9,1,x\n", "has no header"),
    "no header, and only words": ("red,small,yes\nblue,small,no\nred,large,yes\n", "has no header"),
    "cut-off last record": (CSV + "44,12", "Line 8 has 2 cells"),
    "shares with and without a sign": ("a,b\n1,0.5\n" + "".join(f"1,{n}%\n" for n in range(20)), "line 2.*are in %"),
    "two currencies": ("a,b\n" + "".join(f"1,${n}\n" for n in range(20)) + "1,€3\n", "line 22.*are in \\$"),
    "unit": ("a,w\n" + "".join(f"1,{n} kg\n" for n in range(20)), "unit"),
    "cut-off gzip": (gzip.compress(CSV.encode())[:-20], "cannot be read"),
    "cut-off Parquet": (CLEAN.to_parquet()[:-20], "cannot be read"),
    "nested Parquet": (pd.DataFrame({"a": [[1]]}).to_parquet(), "nested"),
    "damaged workbook": (b"\xd0\xcf\x11\xe0....", "cannot be read"),
    "bad JSON": ('{"a": 1}\n{"a": }', "Line 2.*not valid JSON"),
    "nested JSON": ('{"a": {"b": 1}}', "nested"),
    "same key twice": ('{"a": 1, "a": 2}', "2 columns are named 'a'"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, kind):
    content, cause = REFUSED[kind]
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(content)


def test_bad_paths_and_options(read, tmp_path):
    for path, cause in [(tmp_path, "folder"), (tmp_path / "absent.csv", "no such file")]:
        with pytest.raises(InputError, match=cause):
            read_table(path)
    for option in ("encoding", "decimal"):
        with pytest.raises(InputError, match=f"--{option}"):
            read(CSV, **{option: "other"})


def test_a_mark_that_could_be_either_is_never_guessed(read):
    content = "amount;city\n1.234;a\n951;b\n"
    with pytest.raises(InputError, match="line 2, holds '1.234'.*--decimal"):
        read(content)
    assert read(content, decimal=",").frame["amount"].tolist() == [1234, 951]
    assert read(content, decimal=".").frame["amount"].tolist() == [1.234, 951]
    assert read("amount;rate\n1.234;0,5\n951;2\n").frame["amount"].tolist() == [1234, 951]
    typed = pd.DataFrame({"age": ["1.234"]}).to_parquet()
    assert read(typed, like=CLEAN, decimal=",").frame["age"].tolist() == [1234]


def test_codes_stay_text(read):
    frame = read("zip,card,land,job\n01234,12345678901234567890,NA,1\n99999,2,DE,2\n", text=["JOB"]).frame
    assert frame.iloc[0].tolist() == ["01234", "12345678901234567890", "NA", "1"]
    assert read("zip,job\n1234,2.0\n", like=frame).frame.iloc[0].tolist() == ["01234", "2"]


def test_rows_take_the_spelling_of_the_data(read):
    shuffled = CLEAN.iloc[:, ::-1]
    content = shuffled.to_csv(index=False).upper().replace("NET INCOME", "Net_Income")
    assert_frame_equal(read(content, like=CLEAN).frame, shuffled)


def test_rows_that_differ_from_the_data_are_not_forced(read):
    table = read("age,city\n30.5,Rome\n", like=CLEAN.astype({"city": "category"}))
    assert table.frame.iloc[0].tolist() == [30.5, "Rome"]
    assert table.columns[1].remark == "not in the data: 'Rome'"
    for content, cause in [
        ("age,city\nold,Oslo\n", "data has numbers"),
        ("age,owner\n1,maybe\n", "true or false"),
        ("AGE,Age\n1,2\n", "could be the column 'age'"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(content, like=CLEAN)


DAYS = pd.DataFrame({"n": [1, 2], "day": pd.to_datetime(["2024-01-31", "2024-03-02"])})
SPELLINGS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_in_any_clear_spelling_match_the_data(read, spelling):
    content = DAYS.to_csv(index=False, date_format=spelling)
    assert read(content).dates == ["day"]
    assert_frame_equal(read(content, like=DAYS).frame, DAYS)
    for other in ("%Y-%m-%d", "%d/%m/%Y"):
        as_text = read(DAYS.to_csv(index=False, date_format=other)).frame
        assert_frame_equal(read(content, like=as_text).frame, as_text)


@pytest.mark.parametrize("day", ["02/03/2024", "31/01/24", "2024-31-01"])
def test_an_unclear_date_is_refused(read, day):
    for like in (DAYS, DAYS.astype({"day": str}).replace("-", "/", regex=True)):
        with pytest.raises(InputError, match=f"line 2, holds '{day}'"):
            read(f"n,day\n1,{day}\n", like=like)


def test_an_unclear_date_in_the_spelling_of_the_data_is_kept(read):
    data = read(DAYS.to_csv(index=False, date_format="%d/%m/%Y")).frame
    assert read("n,day\n1,02/03/2024\n", like=data).frame["day"].tolist() == ["02/03/2024"]


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 100, CSV),
        ("MAX_BYTES", 1000, gzip.compress((CSV + BODY * 50).encode())),
        ("MAX_COLUMNS", 4, CSV),
        ("MAX_COLUMNS", 4, JSONL),
        ("MAX_COLUMNS", 4, CLEAN.to_parquet()),
        ("MAX_SHEET_CELLS", 29, JSONL),
        ("MAX_PARQUET_CELLS", 29, CLEAN.to_parquet()),
    ],
    ids=["bytes", "unpacked bytes", "CSV columns", "JSON columns", "Parquet columns", "JSON cells", "Parquet cells"],
)
def test_limits(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit (of|is) {value:,}"):
        read(content)


def test_a_far_off_cell_is_refused_before_the_sheet_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ200000"] = "a", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="200,000 rows of 702 columns"):
        read_table(tmp_path / "t.xlsx")


def test_a_far_off_cell_that_is_only_formatted_does_not_count(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as writer:
        CLEAN.to_excel(writer, sheet_name="Data", index=False)
        writer.sheets["Data"]["XFD1048576"].number_format = "0.00"
    assert_frame_equal(read_table(tmp_path / "t.xlsx").frame, CLEAN)


def test_a_zip_archive_is_refused(tmp_path):
    with ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CSV)
    with pytest.raises(InputError, match="Unpack"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize(
    ("typed", "labels", "meant"),
    [
        ("7", np.array([1, 7]), 7),
        ("7", [1.0, 7.0], 7.0),
        ("7.0", [1, 7], 7),
        ("7", ["07", "7"], "7"),
        ("true", [False, True], True),
        ("1", [False, True], True),
        ("GOOD", pd.Series(["good", "bad", None]), "good"),
    ],
)
def test_a_label_is_found_in_its_own_type(typed, labels, meant):
    found = find_label(typed, labels)
    assert (found, type(found)) == (meant, type(meant))


def test_names_that_are_misspelt_or_unclear():
    assert find_column("Net-Income", CLEAN.columns) == "net income"
    with pytest.raises(InputError, match="Did you mean 'city'"):
        find_column("citty", CLEAN.columns)
    with pytest.raises(InputError, match="Did you mean 'good'"):
        find_label("god", ["good", "bad"])
    with pytest.raises(InputError, match="could mean any of"):
        find_column("AGE", ["age", "Age"])


def test_categories_that_differ_only_in_spaces(read):
    data = pd.DataFrame({"n": [1, 2], "job": ["cook", "cook "]})
    assert_frame_equal(read(data.to_parquet(), like=data).frame, data)
    assert_frame_equal(read(data.to_csv(index=False), like=data).frame, data)


def test_in_rows_a_word_for_no_value_is_a_blank_unless_the_data_has_that_category(read):
    data = pd.DataFrame({"n": [1, 2], "cover": ["None", "Full"]})
    assert read("n,cover\n1,None\n2,N/A\n", like=data).frame["cover"].fillna("blank").tolist() == ["None", "blank"]
    words = "\n".join(["word", *PANDAS_BLANKS])
    assert pd.read_csv(io.StringIO(words))["word"].isna().sum() == len(PANDAS_BLANKS)


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(25, 0)], ids=str)
def test_long_whole_numbers_with_a_blank_keep_their_digits(read, tmp_path, kind):
    accounts = [2**62 + 1, None, 7] if kind == pa.int64() else [2**63 + 1, None, 7]
    pq.write_table(pa.table({"account": pa.array(accounts, kind), "id": [12, None, 3]}), tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", identifier="id").frame
    assert frame.to_csv(index=False).split() == ["account,id", f"{accounts[0]},12", ",", "7,3"]
    for like in (frame, pd.DataFrame({"account": [0.5]})):
        rows = read(f"account,n\n{accounts[0]},1\n,2\n", like=like).frame
        assert str(rows["account"][0]) == str(accounts[0])


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,b\n1,x\n2,y\n", [2, 3]),
        ("Title\n\na,b\n1,x\n\n2,y\n", [4, 6]),
        ('a,b\n1,"two\nlines"\n,\n2,y\n', [2, 4]),
        ("sep=;\na;b\n1;x\n2;y\n", [2, 3]),
    ],
)
def test_it_knows_where_a_spreadsheet_shows_each_row(read, content, rows):
    assert read(content).sheet_rows.tolist() == rows


def test_a_wide_file_is_refused_by_its_start(read):
    def refuse(names):
        raise InputError(f"{len(names)} columns")

    line = ",".join(f"c{number}" for number in range(6000)) + "\n"
    # The end is no text at all, so a refusal for the width shows that it was never read.
    content = (line + ("1.5," * 5999 + "2\n") * 60).encode() + b"\xff"
    for packed in (content, gzip.compress(content, 1)):
        with pytest.raises(InputError, match="6000 columns"):
            read(packed, check_header=refuse)


def test_a_gzip_file_past_the_limit_is_never_held_in_memory(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 40_000_000)
    content = gzip.compress(b"a,b\n") + gzip.compress(b"1000,2000\n" * 100_000) * 41
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 40,000,000"):
        read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_an_identifier_stays_as_written_and_may_be_absent(read):
    like = pd.DataFrame({"ref": [1.5], "a": [1]})
    assert read("REF,a\n1.10,1\n7,2\n", identifier="ref", like=like).frame["REF"].tolist() == ["1.10", "7"]
    assert list(read("a,b\n1,2\n", identifier="ref").frame) == ["a", "b"]


def test_gaps_keep_rows_of_empty_cells_but_not_empty_lines(read):
    frame = read("a,b\n1,x\n,\n\n3,y\n,\n\n", gaps=True).frame
    assert frame["a"].fillna(0).tolist() == [1, 0, 3, 0]
    assert len(read(",a,b\n0,1,x\n1,,\n2,-,-\n", gaps=True).frame) == 2
    assert read("a,b\n", gaps=True).frame.shape == (0, 2)


SHOPS = "shop,town,staff,sales\n" + "".join(f"S{n},{'AB'[n % 2]},{n},{10 * n}.5\n" for n in range(1, 7))


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,21,213.0\n",
        "TOTAL:,-,,213\nAverage,,3.5,35.5\n",
        "Yhteensä,,21,213\n",
        ",,21,213\n",
        "Total of all shops,,,999\n",
        "\n\nShops that reported: 6\nShops that did not: 2\n",
        ",,,\nExported by,the office,,\nPage,1,,\n",
        "Source: the tills, March\n",
        "* without tax,,,\n",
        "Total,,21,213\n\nAll figures are provisional.\n",
    ],
)
def test_totals_and_notes_below_the_table_are_left_out_and_reported(read, footer):
    for content in (SHOPS + footer, workbook(line.split(",") for line in (SHOPS + footer).splitlines())):
        table = read(content)
        assert_frame_equal(table.frame, read(SHOPS).frame)
        assert "Left out totals or notes" in table.notes[-1]


@pytest.mark.parametrize("last", ["Total Foods,A,3,20.5", "S7,,,", "S7,,21,1", "\nS7,B,1,", "Corner shop,A,,"])
def test_an_unusual_last_record_stays(read, last):
    table = read(SHOPS + last)
    assert (len(table.frame), table.notes) == (7, ())


def test_percentages_are_the_numbers_that_they_show(read):
    data = read("n;used\n1;12,5 %\n2;-3%\n3;\n4;0\n5;100%\n")
    assert data.frame["used"].fillna(7).tolist() == [12.5, -3, 7, 0, 100]
    like = {"like": data.frame, "notation": data.notation}
    assert read("n,used\n1,40%\n", **like).frame["used"].tolist() == [40]
    for content, how in [
        (workbook([["n", "used"], [1, 0.4]]), like),
        ("n,used\n1,$40\n", like),
        ("n,used\n1,40%\n", {"like": pd.DataFrame({"used": [0.1, 0.9]})}),
    ]:
        with pytest.raises(InputError, match="'used'.*but the data"):
            read(content, **how)


def test_options_that_look_like_amounts_stay_text(read):
    frame = read("chart,discount\nTOP 10,5%\nTOP 40,10%\nTOP 10,other\n").frame
    assert frame.to_dict("list") == {"chart": ["TOP 10", "TOP 40", "TOP 10"], "discount": ["5%", "10%", "other"]}


@pytest.mark.parametrize("masked", [1, 30])
@pytest.mark.parametrize("mask", ["xx", "**"])
def test_masked_codes_are_text(read, masked, mask):
    codes = [f"{100 + n}{mask if n < masked else 11}" for n in range(30)]
    assert read("n,area\n" + "".join(f"1,{code}\n" for code in codes)).frame["area"].tolist() == codes


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,2\n3,4\n5,6\n7,some\n",
        "a;b\n1;1.234\n3;951\n",
        "a,b,b\n1,2,3\n",
        '{"a": 1, "b": [1, 2]}',
        pd.DataFrame({"a": [1], "b": [{"c": 2}]}).to_parquet(),
        workbook(FORMULA),
    ],
    ids=["word", "unclear mark", "twice", "nested JSON", "nested Parquet", "formula"],
)
def test_a_column_is_refused_only_when_it_is_needed(read, content):
    table = read(content, ignored=["b"])
    table.require(["a"])
    assert table.frame["a"][0] == 1
    with pytest.raises(InputError, match="table.csv"):
        table.require(["b"])


def test_sparks_far_dates_keep_their_year(tmp_path):
    days = [datetime.datetime(9999, 12, 31, 23, 59, 59), datetime.datetime(1, 1, 1), datetime.datetime(2024, 5, 6)]
    pq.write_table(pa.table({"until": days}), tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    for like in (None, pd.DataFrame({"until": pd.to_datetime(["2020-01-01"]).as_unit("us")})):
        assert read_table(tmp_path / "t", like=like).frame["until"].tolist() == days


def test_serial_numbers_are_dates_where_the_data_has_dates(read):
    serials = "n,day\n1,45322\n2,45353\n"
    for like in (DAYS, DAYS.astype({"day": str})):
        assert_frame_equal(read(serials, like=like).frame, like)
    assert "dates" in read(serials).columns[1].remark


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_value_labels_and_missing_codes(tmp_path, read, name):
    frame = pd.DataFrame({"home": [1, 2, 1], "hours": [40, 98, 12], "town": ["Ely", "", "Rye"], "pay": [1.5, 2, -9]})
    labels = {"variable_value_labels": {"home": {1: "owns", 2: "rents"}, "hours": {98: "varies"}}}
    if name == "t.sav":
        pyreadstat.write_sav(frame, tmp_path / name, missing_ranges={"pay": [-9]}, **labels)
    else:
        frame["pay"] = [1.5, 2.0, "a"]
        pyreadstat.write_dta(frame, tmp_path / name, missing_user_values={"pay": ["a"]}, **labels)
    data = read_table(tmp_path / name)
    expected = {"home": ["owns", "rents", "owns"], "hours": [40, 98, 12], "town": ["Ely", 0, "Rye"], "pay": [1.5, 2, 0]}
    assert data.frame.astype(object).fillna(0).to_dict("list") == expected
    assert data.columns[1].remark == "98 stands for 'varies'"
    assert read("home,n\n2,1\nowns,1\n", like=data.frame, notation=data.notation).frame["home"][0] == "rents"
    assert read_table(tmp_path / name, like=frame[["home"]]).frame["home"].tolist() == [1, 2, 1]


@pytest.mark.parametrize("version", [5, 8])
def test_a_sas_transport_file_keeps_its_zeros(tmp_path, version):
    frame = pd.DataFrame({"n": [0, 3, 5], "x": [0.0, np.nan, -2.5], "town": ["Ely", "Rye", "Ayr"]})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", file_format_version=version)
    assert_frame_equal(read_table(tmp_path / "t.xpt").frame, frame, check_exact=True)


def test_an_arff_file(read):
    head = "% weather\n@relation r\n@attribute sky {sun,'light rain'}\n@attribute heat numeric\n"
    frame = read(head + "@data\n'light rain',3.5\n?,?\nsun,4\n", "t.arff").frame
    assert frame.astype(object).fillna(0).to_dict("list") == {"sky": ["light rain", 0, "sun"], "heat": [3.5, 0, 4]}
    with pytest.raises(InputError, match="string attributes"):
        read(head + "@attribute note string\n@data\nsun,1,hi\n", "t.arff")


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "xpt", "arff"])
def test_a_damaged_statistical_file_is_refused(read, suffix):
    with pytest.raises(InputError, match=f"t.{suffix}"):
        read(CSV, f"t.{suffix}")
