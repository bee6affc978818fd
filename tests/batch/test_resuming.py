import json
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from batch.loans import MARK, Borrow, applicants, approve, assert_same, cells, explainer, marked_rows, noted, stamps
from pyarrow import parquet
from sklearn.ensemble import ExtraTreesClassifier

import elsewise as ew
from elsewise.data.schema import Schema

SAMPLE = Path(__file__).parent / "format_1"


def at_most(limit):
    return ew.Constraints(rules=[lambda rows: rows["debts"] <= limit])


def run(out, source=None, target=1, n=1, id_column=None, **settings):
    settings = {"method": Borrow(rivals=(lambda rows: approve(rows),)), "constraints": at_most(50)} | settings
    source = applicants(12, 1) if source is None else source
    return ew.batch.explain(explainer(**settings), source, out, target, n=n, id_column=id_column)


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    return run(tmp_path_factory.mktemp("job")).folder


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": lambda rows: approve(rows.assign(debts=rows["debts"] + 1))}, "the model"),
        ({"data": applicants(121, 0)}, r"the reference data \(rows \(was 120, is 121\)\)"),
        ({"labels": np.arange(120) % 2}, "the reference data"),
        ({"source": applicants(12, 2)}, "the source's rows"),
        ({"source": applicants(12, 1).iloc[::-1]}, "the source's rows"),
        ({"source": applicants(12, 1).replace("Bern", "Basel")}, "the source's rows"),
        ({"source": applicants(12, 1).head(11)}, r"the source's rows \(rows \(was 12, is 11\)\)"),
        ({"target": 0}, r"the target \(was 1, is 0\)"),
        ({"target": ew.Probability(1, 0.6)}, "the target"),
        ({"n": 2}, "`n`"),
        ({"id_column": "debts"}, "`id_column`"),
        ({"random_state": 1}, "the seed"),
        ({"method": "codice"}, "the method"),
        ({"method": Borrow(rivals=(lambda rows: approve(rows)[:, ::-1],))}, r"the method's settings \(rivals"),
        ({"constraints": ew.Constraints(immutable=["city"])}, "the constraints .*immutable"),
        ({"constraints": at_most(60)}, r"the constraints \(functions"),  # no row of the data tells it from 50
        ({"constraints": ew.Constraints(rules=[lambda rows: rows["income"] <= 50])}, r"the constraints \(functions"),
    ],
)
def test_a_job_refuses_to_resume_with_anything_else(begun, change, named):
    kept = stamps(begun)
    with pytest.raises(ew.InputError, match=f"cannot resume.*{named}"):
        run(begun, **change)
    assert run(begun).finished and stamps(begun) == kept


@pytest.mark.parametrize("columns", [["income", "debts"], ["income"]])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_retrained_model_is_told_apart_although_it_agrees_on_its_training_rows(tmp_path, columns, in_place):
    data = applicants(120, 0)[columns].dropna().drop_duplicates("income")
    repaid = np.arange(len(data)) % 3 == 0
    model = ExtraTreesClassifier(5, random_state=0).fit(data, repaid)
    before, first = model.predict_proba(data), ew.Explainer(model, data)
    ew.batch.explain(first, data[:3], tmp_path, True)
    model.set_params(random_state=1).fit(data, repaid)
    assert (model.predict_proba(data) == before).all()
    with pytest.raises(ew.InputError, match="this differs: the model"):
        ew.batch.explain(first if in_place else ew.Explainer(model, data), data[:3], tmp_path, True)


def test_unseen_categories_tell_sources_apart(tmp_path):
    run(tmp_path, applicants(12, 1).assign(city="Basel"))
    with pytest.raises(ew.InputError, match="the source's rows"):
        run(tmp_path, applicants(12, 1).assign(city="Chur"))


def test_only_the_rows_after_an_interrupt_are_resumed(tmp_path):
    rows, out = marked_rows(), tmp_path / "out"
    (tmp_path / "interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        ew.batch.explain(explainer(tmp_path), rows, out, 1, chunk_size=10)
    searched = 40 + (approve(rows[40:])[:, 1] <= 0.5).argmax()  # those before it already meet the target
    assert ew.batch.load(out).read("status")["row"].tolist() == list(range(searched))
    (tmp_path / "interrupt").unlink()
    before = len(noted(tmp_path, "chunk"))
    assert_same(ew.batch.explain(explainer(tmp_path), rows, out, 1, chunk_size=33), explainer().explain(rows, 1))
    assert len(noted(tmp_path, "chunk")) - before == 5


def test_the_death_of_a_local_worker_is_a_clear_error(tmp_path):
    rows, out = marked_rows(), tmp_path / "out"
    (tmp_path / "die").touch()
    with pytest.raises(ew.InputError, match="worker process died"):
        ew.batch.explain(explainer(tmp_path, n_jobs=2), rows, out, 1, chunk_size=10)
    (tmp_path / "die").unlink()
    assert ew.batch.load(out).files("status")
    assert_same(ew.batch.explain(explainer(tmp_path), rows, out, 1), explainer().explain(rows, 1))


def test_damaged_parts_are_done_again(tmp_path):
    rows = applicants(40, 1)
    files = ew.batch.explain(explainer(), rows, tmp_path, 1, chunk_size=10).files("summary")
    Path(files[0]).unlink()
    Path(files[1]).write_bytes(b"PAR1")
    shutil.rmtree(Path(files[3]).parent)
    assert ew.batch.load(tmp_path).read("status")["row"].tolist() == list(range(20, 30))
    assert_same(ew.batch.explain(explainer(), rows, tmp_path, 1), explainer().explain(rows, 1))


def test_a_row_that_the_model_cannot_score_gets_a_cause_and_stops_nothing(tmp_path):
    def strict(rows):
        if rows["income"].isna().any():
            raise ValueError("no income")
        return approve(rows)

    rows = applicants(40, 1)
    rows.loc[[27, 33], "income"] = None
    with pytest.warns(UserWarning, match="could not score"):
        job = ew.batch.explain(explainer(model=strict), rows, tmp_path, 1)
    status = job.read("status")
    assert job.finished and status["row"][status["cause"] == "model"].tolist() == [27, 33]


@dataclass(frozen=True)
class FiveAtOnce(Borrow):
    """Calls `stop` on reaching the marked row, when the rows before it in its chunk are finished."""

    rows_at_once = 5
    stop: ClassVar = None

    def propose(self, problem, n):
        if FiveAtOnce.stop and (problem.rows[:, 0] == MARK).any():
            FiveAtOnce.stop()
        return super().propose(problem, n)


@pytest.mark.parametrize(
    ("stop", "raised"),
    [
        (lambda: signal.default_int_handler(signal.SIGINT, None), KeyboardInterrupt),
        (lambda: signal.raise_signal(signal.SIGTERM), SystemExit),
        (lambda: 1 / 0, ew.InputError),
    ],
    ids=["Ctrl-C", "SIGTERM", "error"],
)
def test_the_finished_rows_of_a_stopped_chunk_are_kept(tmp_path, monkeypatch, stop, raised):
    rows, stopping = marked_rows().assign(case=range(100, 190)), explainer(method=FiveAtOnce())
    whole = stopping.explain(rows, 1)

    def run():
        return ew.batch.explain(stopping, rows, tmp_path, 1, chunk_size=60, id_column="case")

    with monkeypatch.context() as patch, pytest.raises(raised) as ending:
        patch.setattr(FiveAtOnce, "stop", stop)
        run()
    assert raised is not SystemExit or (ending.value.code, ending.value.result) == (143, ew.batch.load(tmp_path))
    waiting = np.flatnonzero(whole.status["status"] != "already_met").tolist()
    first_lost = waiting[waiting.index(45) // 5 * 5]
    assert ew.batch.load(tmp_path).read("status")["row"].tolist() == list(range(first_lost)) != []
    kept, job = stamps(tmp_path), run()
    assert_same(job, whole)
    assert job.read("status")["case"].tolist() == rows["case"].tolist()
    assert kept.items() < stamps(tmp_path).items() and len(job.files("status")) == 3

    # Without its first part the chunk is done again, and its second must not remain beside the new one.
    Path(job.files("details")[0]).unlink()
    assert_same(run(), whole)
    assert len(list(tmp_path.glob("parts/*"))) == 2


@dataclass(frozen=True)
class Remarking(Borrow):
    """Its details differ from row to row, and one has another type than ours of that name."""

    def propose(self, problem, n):
        found = super().propose(problem, n)
        kinds = [{}, {"survival": 0.5}, {"proof": 3.5, "route": [["é", 1]]}]
        return replace(found, details=[kinds[int(debts) // 10] for debts in problem.rows[found.owner, 1]])


def test_any_details_and_the_glossary_are_stored(tmp_path):
    rows, words = applicants(30, 1).sort_values("debts"), ew.Glossary(names={"debts": "loans"}, outcomes={1: "yes"})
    remarking = explainer(method=Remarking(), glossary=words)
    job = ew.batch.explain(remarking, rows, tmp_path, 1, chunk_size=10)
    expected = remarking.explain(rows, 1).details
    assert {"survival", "proof", "route"} <= set(expected)
    assert cells(job.read("details")[expected.columns]) == cells(expected)
    assert len({parquet.read_schema(file) for file in job.files("details")}) == 1
    assert ew.batch.load(tmp_path).glossary == words


def test_a_model_that_fails_midway_keeps_the_finished_parts(tmp_path):
    outage = True

    def remote(rows):
        if outage and len(stamps(tmp_path)) == 18:  # the files of two parts
            raise ConnectionError("no answer")
        return approve(rows)

    rows = applicants(40, 1)
    with pytest.raises(ew.InputError, match="rows 20 to 29 .*no answer.*Finished parts are kept"):
        ew.batch.explain(explainer(model=remote), rows, tmp_path, 1, chunk_size=10)
    outage, kept = False, stamps(tmp_path)
    assert_same(ew.batch.explain(explainer(model=remote), rows, tmp_path, 1), explainer().explain(rows, 1))
    assert kept.items() < stamps(tmp_path).items()


def test_storage_that_a_worker_cannot_see_is_named(tmp_path):
    def unmounting(rows):
        for scratch in tmp_path.glob(".elsewise-scratch/*"):
            shutil.rmtree(scratch)
        return approve(rows)

    with pytest.raises(ew.InputError, match="cannot see .* by the same path"):
        ew.batch.explain(explainer(model=unmounting), applicants(5, 1), tmp_path, 1)


def test_threads_take_turns_with_the_model_and_the_categories(tmp_path, monkeypatch):
    import dask.dataframe as dd
    from distributed import Client

    def alone():
        shared = threading.current_thread.__dict__  # one dict for every copy of this function
        assert not shared.get("busy")
        shared["busy"] = True
        time.sleep(0.005)
        del shared["busy"]

    def unsafe(rows):
        alone()
        return approve(rows)

    # pandas fills an index's lookup table at its first use, and a second thread then finds it half built.
    encode = Schema.encode
    monkeypatch.setattr(Schema, "encode", lambda *given, **named: alone() or encode(*given, **named))
    rows = applicants(40, 1)
    source = dd.from_pandas(rows, npartitions=8)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with Client(n_workers=1, threads_per_worker=2, processes=False, set_as_default=False, **local) as client:
        job = ew.batch.explain(explainer(model=unsafe), source, tmp_path / "out", 1, client=client, chunk_size=5)
    assert_same(job, explainer().explain(rows, 1))


def test_of_two_different_jobs_in_one_new_folder_one_is_refused(tmp_path):
    rows = applicants(30, 1)
    with ThreadPoolExecutor(2) as threads:
        runs = [
            threads.submit(ew.batch.explain, each, rows, tmp_path, t)
            for t, each in enumerate([explainer(), explainer()])
        ]
    (winner,) = (target for target, running in enumerate(runs) if running.exception() is None)
    assert "the target" in str(runs[1 - winner].exception())
    assert_same(ew.batch.load(tmp_path), explainer().explain(rows, winner))


def test_the_first_format_still_opens():
    job = ew.batch.load(SAMPLE)
    assert (job.rows, job.found, job.already_met, job.not_found, job.counterfactuals) == (3, 2, 1, 0, 2)
    assert cells(job.read("status")[["case", "row", "status"]]) == [
        ["a", 0, "found"],
        ["b", 1, "already_met"],
        ["c", 2, "found"],
    ]
    assert list(job.read("counterfactuals")) == ["case", "row", "rank", "income", "debts", "city", "owner"]
    assert (approve(job.read("counterfactuals"))[:, 1] > 0.5).all()
    assert job.read("summary")["changed"].sum() == len(job.read("changes"))


def test_an_unfinished_job_of_the_first_format_is_left_readable(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "job")
    shutil.rmtree(folder / "parts" / "000000000002")
    kept = stamps(folder)
    with pytest.raises(ew.InputError, match="0.1.0.*finished rows are untouched"):
        run(folder)
    job = ew.batch.load(folder)
    assert stamps(folder) == kept and not job.finished and job.glossary is None
    assert job.read("status")["case"].tolist() == ["a", "b"]
    with pytest.raises(ew.InputError, match="stored no details"):
        job.read("details")


def test_the_second_format_still_opens():
    job = ew.batch.load(SAMPLE.with_name("format_2"))
    assert (job.rows, job.found, job.already_met, job.not_found, job.finished) == (4, 2, 1, 1, True)
    assert job.read("status")["cause"].tolist() == ["", "", "model", ""]
    assert job.read("counterfactuals")[["case", "age"]].to_numpy().tolist() == [["a", 30], ["d", 30]]
    assert job.read("details")["wait"].tolist() == [2, 5]
    assert job.read("changes")["needed"].all() and job.read("summary")["possible"].all()
    assert job.glossary.outcomes == {1: "approved"}


def test_the_third_format_still_opens():
    job = ew.batch.load(SAMPLE.with_name("format_3"))
    assert (job.rows, job.found, job.already_met, job.finished) == (2, 1, 1, True)
    assert job.read("rows").to_numpy().tolist() == [["a", 0, 20, 3], ["b", 1, 70, 0]]
    assert job.read("outcomes")["decision"].tolist() == ["no", "yes"]
    assert job.read("reasons")[["case", "feature"]].to_numpy().tolist() == [["a", "inquiries"]]
    assert job.read("details")["wait"].tolist() == [0.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "Upgrade elsewise"),
        ({"format": "other"}, "not the manifest"),
        ({"source": 3}, "not the manifest"),
    ],
)
def test_other_formats_are_refused(tmp_path, change, message):
    manifest = shutil.copytree(SAMPLE, tmp_path / "job") / "job" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    for attempt in (ew.batch.load, run):
        with pytest.raises(ew.InputError, match=message):
            attempt(tmp_path / "job")
