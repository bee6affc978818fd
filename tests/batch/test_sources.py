import datetime
import subprocess
import sys
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from batch.loans import TABLES, applicants, approve, assert_same, cells, explainer, noted, stamps

import elsewise as ew
from elsewise.batch import sources, work


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a few rows already cross the edges of blocks and pieces."""
    monkeypatch.setattr(work, "_ROWS_PER_BLOCK", 8)
    monkeypatch.setattr(sources, "_ROWS_PER_PIECE", 20)


@pytest.mark.parametrize(("chunk_size", "row_group_size"), [(3, 100), (8, 6), (13, 20), (1_000, 1)])
def test_answers_do_not_depend_on_how_the_rows_are_cut(tmp_path, chunk_size, row_group_size):
    rows = applicants(40, 1)
    rows.assign(note="unused").iloc[:, ::-1].to_parquet(tmp_path / "rows", row_group_size=row_group_size)
    job = ew.batch.explain(explainer(), tmp_path / "rows", tmp_path / "out", 1, n=2, chunk_size=chunk_size)
    assert_same(job, explainer().explain(rows, 1, n=2))
    assert len(job.files("status")) == -(-40 // chunk_size)


def test_every_form_of_the_same_rows_is_the_same_source(tmp_path):
    rows, out = applicants(36, 1), tmp_path / "out"
    dd.from_pandas(rows, npartitions=12).to_parquet(tmp_path / "twelve", write_metadata_file=True)
    rows.head(0).to_parquet(tmp_path / "twelve" / "empty.parquet")
    assert_same(ew.batch.explain(explainer(), tmp_path / "twelve", out, 1), explainer().explain(rows, 1))
    kept = stamps(out)
    for form in (rows.astype({"debts": float}), pl.from_pandas(rows), dd.from_pandas(rows, npartitions=5)):
        assert ew.batch.explain(explainer(), form, out, 1).finished
    assert stamps(out) == kept


def test_partition_columns_come_back_in_the_types_of_the_data(tmp_path):
    rows = applicants(30, 1).rename_axis("case").reset_index()
    rows.loc[3, "city"] = None
    pq.write_to_dataset(pa.table(rows), tmp_path / "hive", partition_cols=["city", "owner", "debts"])
    job = ew.batch.explain(explainer(), tmp_path / "hive", tmp_path / "out", 1, id_column="case")
    order = job.read("status")["case"]
    assert sorted(order) == list(range(30))
    assert_same(job, explainer().explain(rows.loc[order], 1))


def test_one_large_row_group_is_streamed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "_ROWS_PER_BLOCK", 2_000)
    rows = pd.DataFrame(np.random.default_rng(0).random((400_000, 4)), columns=list("abcd"))
    rows.to_parquet(tmp_path / "rows", row_group_size=len(rows), use_dictionary=False, data_page_size=2**15)
    piece = sources.ParquetPiece(str(tmp_path / "rows"), [0], 0, list("abcd"), {})
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() - before for _ in piece.read(2_000)) < rows.memory_usage().sum() / 8

    reads, read = [], sources.ParquetPiece.read
    monkeypatch.setattr(sources.ParquetPiece, "read", lambda *given: reads.append(given) or read(*given))
    applicants(40, 1).to_parquet(tmp_path / "small")
    ew.batch.explain(explainer(), tmp_path / "small", tmp_path / "out", 1, chunk_size=10)
    assert len(reads) == 1


def test_sparks_far_dates_keep_their_year(tmp_path):
    never, rows = datetime.datetime(9999, 12, 31), applicants(6, 1)
    table = pa.table(rows).append_column("until", pa.array([never] * 6))
    pq.write_table(table, tmp_path / "rows", use_deprecated_int96_timestamps=True, store_schema=False)
    job = ew.batch.explain(explainer(), tmp_path / "rows", tmp_path / "out", 1, id_column="until")
    assert job.read("status")["until"].tolist() == [never] * 6


def test_a_dask_partition_is_computed_once(tmp_path):
    rows, computed = applicants(30, 1), []
    lazy = dd.from_map(lambda at: computed.append(at) or rows.iloc[at : at + 15], [0, 15], meta=rows.head(0))
    assert_same(ew.batch.explain(explainer(), lazy, tmp_path, 1, chunk_size=5), explainer().explain(rows, 1))
    assert sorted(computed) == [0, 15]


def test_parts_share_a_schema_whatever_they_hold(tmp_path):
    def extended(rows):
        extra = {
            "day": datetime.date(2020, 1, 1),
            "at": pd.Timestamp("2020-01-01", tz="UTC"),
            "grade": pd.Categorical([3] * len(rows)),
        }
        return rows.assign(**extra).astype({"city": "category", "income": "float32"})

    rows = applicants(20, 1).astype({"debts": "Int64", "owner": object})
    rows.loc[:4, ["income", "debts"]] = 90, 0  # a part with no answers
    rows.loc[5:9, ["income", "debts", "city", "owner"]] = 20, None, None, None
    rows.loc[10:14, "city"] = "Unseen"
    rows = extended(rows)
    rows.loc[12, "day"] = datetime.date(2021, 2, 3)
    rows.to_parquet(tmp_path / "rows")
    fixed = explainer(data=extended(applicants(120, 0)), constraints=ew.Constraints(immutable=["city", "owner"]))
    job = ew.batch.explain(fixed, tmp_path / "rows", tmp_path / "out", 1, chunk_size=5)
    assert_same(job, fixed.explain(rows, 1))
    answers = job.read("counterfactuals")
    assert answers["row"].min() == 5 and answers["owner"].isna().any() and (answers["city"] == "Unseen").any()
    for table in TABLES:
        lazy = dd.read_parquet(f"{job.folder}/parts/*/{table}.parquet")
        whole, read = pd.read_parquet(job.files(table)), job.read(table)
        assert cells(lazy.compute()) == cells(whole) and cells(whole[read.columns]) == cells(read)


def test_moves_steps_codes_clocks_and_old_values_hold_in_a_job(tmp_path):
    def extended(rows):
        return rows.assign(
            debts=rows["debts"].mask(rows.index % 5 == 0, -7), age=20 + rows.index % 9, months=rows.index
        )

    stated = ew.Constraints(
        moves={"income": (0, "50%")},
        steps={"income": 5},
        special_codes={"debts": [-7]},
        clocks={"age": 1, "months": 12},
        rules=["debts >= old.debts - 3"],
    )
    rows, data = extended(applicants(12, 1)), extended(applicants(120, 0))

    def model(rows):
        return approve(rows.assign(income=rows["income"] * (rows["age"] >= 24)))

    limited = explainer(model=model, data=data, method="nearest", constraints=stated)
    job = ew.batch.explain(limited, rows, tmp_path, 1, chunk_size=5)
    assert_same(job, limited.explain(rows, 1))
    new = job.read("counterfactuals")
    old, raised = rows.iloc[new["row"]].reset_index(), new["income"] != rows["income"][new["row"]].to_numpy()
    assert raised.any() and (new["income"][raised] % 5 == 0).all() and (new["income"] <= 1.5 * old["income"]).all()
    assert (new["debts"] >= old["debts"] - 3).all() and (new["debts"] == -7).equals(old["debts"] == -7)
    assert (new["months"] - old["months"]).tolist() == (12 * job.read("details")["wait"]).tolist() != [0] * len(new)
    with pytest.raises(ew.InputError, match="cannot resume.*steps"):
        other = explainer(model=model, data=data, method="nearest", constraints=replace(stated, steps={"income": 1}))
        ew.batch.explain(other, rows, tmp_path, 1)


def test_users_columns_may_bear_our_names(tmp_path):
    ours = {"income": "row", "debts": "rank"}
    theirs = {new: old for old, new in ours.items()}
    renamed = explainer(
        model=lambda rows: approve(rows.rename(columns=theirs)), data=applicants(120, 0).rename(columns=ours)
    )
    rows = applicants(20, 1).rename(columns=ours).assign(status=[f"case {i}" for i in range(20)])
    job = ew.batch.explain(renamed, rows, tmp_path, 1, id_column="status")
    assert_same(job, renamed.explain(rows, 1))
    assert list(job.read("counterfactuals")) == ["source_status", "_row", "_rank", "row", "rank", "city", "owner"]
    assert list(job.read("status")) == ["source_status", "row", "status", "reason", "cause"]


@pytest.mark.parametrize("in_file", [False, True])
def test_ids_reach_every_table_with_every_digit(tmp_path, in_file):
    ids = [None] * 9 + [2**60 + i for i in range(10)] + [None]
    rows = applicants(20, 1).set_axis(pd.Index(ids, dtype="Int64", name="case"))
    rows.to_parquet(tmp_path / "rows")
    job = ew.batch.explain(
        explainer(), tmp_path / "rows" if in_file else rows, tmp_path / "out", 1, id_column="case", chunk_size=6
    )
    assert_same(job, explainer().explain(rows, 1))
    for table in TABLES:
        stored = pq.read_table(job.files(table)).to_pydict()
        assert stored["case"] == [ids[row] for row in stored["row"]]


@pytest.mark.parametrize(
    "pair",
    [
        np.array([2**63 + 1, 5], np.uint64),
        pd.to_datetime(["2020-01-01 00:00:00.000000001", "2021-01-01 00:00:00.000000002"], utc=True),
        pd.to_timedelta([1, 2], unit="D"),
        pd.Categorical(["x", "y"]),
        pd.array([b"x", b"y"], dtype=object),
        pd.array([1.5, None], dtype="Float32"),
        pd.array([1, None], dtype="int16[pyarrow]"),
        pd.array([True, None], dtype="boolean"),
        np.array([0.5, 1.5], np.float16),
    ],
    ids=lambda pair: str(pair.dtype),
)
def test_other_dtypes_keep_their_values_as_features_and_as_ids(tmp_path, pair):
    data = applicants(40, 0).assign(extra=pair.take([0, 1] * 20))
    rows = data.assign(case=data["extra"]).head(12)
    held = explainer(data=data, constraints=ew.Constraints(immutable=["extra"]))
    job = ew.batch.explain(held, rows, tmp_path, 1, id_column="case", chunk_size=5)
    assert_same(job, held.explain(rows, 1))
    assert cells(job.read("status")[["case"]]) == cells(rows[["case"]])


def test_values_that_parquet_lacks_are_stored_as_text(tmp_path):
    data = applicants(40, 0).assign(mixed=[1, "a"] * 20, band=pd.cut([1, 7] * 20, [0, 5, 10]))
    job = ew.batch.explain(explainer(data=data), data, tmp_path, 1, chunk_size=15)
    expected = explainer(data=data).explain(data, 1).counterfactuals[["mixed", "band"]]
    assert cells(job.read("counterfactuals")[["mixed", "band"]]) == [list(map(str, line)) for line in cells(expected)]


def test_an_explainer_of_polars_data_gives_the_same_tables(tmp_path):
    rows = applicants(20, 1)
    of_polars = explainer(model=lambda table: approve(table.to_pandas()), data=pl.from_pandas(applicants(120, 0)))
    assert_same(ew.batch.explain(of_polars, rows, tmp_path, 1, chunk_size=7), explainer().explain(rows, 1))


def test_an_array_is_matched_by_position(tmp_path):
    data = applicants(120, 0)[["income", "debts"]]
    regression = explainer(model=lambda rows: rows[:, 0] - rows[:, 1], data=data.to_numpy())
    data.iloc[[5, 1, 9, 30, 2]].to_parquet(tmp_path / "rows")
    job = ew.batch.explain(regression, tmp_path / "rows", tmp_path / "out", ew.Range(50))
    assert_same(job, regression.explain(data.to_numpy()[[5, 1, 9, 30, 2]], ew.Range(50)))


def test_no_rows_give_empty_tables(tmp_path):
    job = ew.batch.explain(explainer(), applicants(0, 1).assign(case=0), tmp_path, 1, id_column="case")
    assert job.finished and job.rows == 0
    assert job.read("status").shape == (0, 5)


def test_n_jobs_shares_the_chunks_and_sends_the_explainer_once(tmp_path):
    rows = applicants(60, 1)
    rows.to_parquet(tmp_path / "rows", row_group_size=20)
    job = ew.batch.explain(explainer(tmp_path, n_jobs=2), tmp_path / "rows", tmp_path / "out", 1, chunk_size=5)
    assert_same(job, explainer().explain(rows, 1))
    received = noted(tmp_path, "received")
    assert len(received) == len(set(received)) <= 2 and set(noted(tmp_path, "chunk")) <= set(received)


def test_parquet_needs_no_dask_and_a_cluster_says_how_to_get_it(tmp_path):
    applicants(10, 1).to_parquet(tmp_path / "rows")
    script = """if True:
        import sys
        sys.modules.update(dask=None, distributed=None)
        import elsewise as ew, pandas as pd
        explainer = ew.Explainer(lambda rows: rows["income"], pd.read_parquet("rows"))
        print(ew.batch.explain(explainer, "rows", "out", ew.Range(0)).already_met)
        ew.batch.explain(explainer, "rows", "out", ew.Range(0), client=object())
    """
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ran.stdout == "10\n" and "pip install 'elsewise[dask]'" in ran.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": "absent"}, "no file or folder"),
        ({"source": "text.csv"}, "Cannot read .*text.csv as Parquet"),
        ({"source": "empty"}, "holds no files"),
        ({"source": "."}, "inside the source"),
        ({"source": [1, 2]}, "Give Parquet"),
        ({"source": applicants(5, 1).drop(columns="city")}, "column 'city' is not in the source"),
        ({"out": "text.csv"}, "Cannot write"),
        ({"out": "."}, "holds 'empty', 'text.csv', and no job"),
        ({"out": "memory://results"}, "mounted file system"),
        ({"id_column": "incme"}, "Did you mean 'income'"),
        ({"chunk_size": 0}, "`chunk_size` must be"),
        ({"n": 0}, "`n` must be"),
        ({"target": "yes"}, "no class 'yes'"),
        ({"client": 3}, "`client` must be"),
        ({"explainer": approve}, "Give an ew.Explainer"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_folder_usable(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.csv").write_text("income,debts\n1,2\n")
    (tmp_path / "empty").mkdir()
    good = {"explainer": explainer(), "source": applicants(5, 1), "out": "out", "target": 1}
    with pytest.raises(ew.InputError, match=message):
        ew.batch.explain(**good | change)
    assert ew.batch.explain(**good).finished


def test_a_job_stores_the_reasons_of_a_result(tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (200, 2)), columns=["income", "debt"])
    made = ew.Explainer(lambda rows: 1.0 * rows["income"] - rows["debt"], data)
    job = ew.batch.explain(made, data[:6], tmp_path / "job", ew.Range(30, None), reasons=2, chunk_size=4)
    expected = made.explain(data[:6], ew.Range(30, None), reasons=2).reasons
    assert len(expected)
    pd.testing.assert_frame_equal(job.read("reasons"), expected, check_dtype=False)
    assert job.read("rows").drop(columns="row").equals(data[:6])
