"""Against a real scheduler and two worker processes, on loopback."""

import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import dask.dataframe as dd
import pytest
from batch.loans import applicants, assert_same, explainer, guarded_explainer, marked_rows, noted, stamps, wait_until
from distributed import Client
from sklearn.ensemble import GradientBoostingClassifier

import elsewise as ew

pytestmark = pytest.mark.xdist_group("cluster")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.workers = folder, stack, {}
        self.file = folder / "scheduler.json"
        self.start("dask", "scheduler", "--port", "0", "--scheduler-file", self.file, *LOOPBACK)
        self.add_worker()
        self.add_worker()
        self.address = wait_until(self.published_address, "the scheduler")
        self.client = stack.enter_context(Client(self.address, timeout=120, set_as_default=False))

    def published_address(self):
        with suppress(OSError, ValueError):
            return json.loads(self.file.read_text())["address"]

    def start(self, module, *arguments):
        path = os.pathsep.join([str(Path(__file__).parents[1]), str(Path(ew.__file__).parents[1])])
        settings = {"PYTHONPATH": path, "PYTHONHASHSEED": "random", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", module, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | settings)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_worker(self):
        options = ["--no-nanny", "--nthreads", "2", "--local-directory", self.folder]
        options += ["--preload", "batch.loans", "--death-timeout", "120"]
        process = self.start("dask", "worker", "--scheduler-file", self.file, *options, *LOOPBACK)
        self.workers[process.pid] = process

    def kill_worker(self, pid):
        self.workers[pid].kill()
        self.workers.pop(pid).wait()

    def deliveries(self):
        names = self.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
        return [name for name in names if name.startswith("elsewise")]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(started):
    while len(started.workers) < 2:
        started.add_worker()
    started.client.wait_for_workers(2, timeout=120)
    return started


@pytest.fixture
def source(tmp_path):
    marked_rows().to_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.fixture
def held(tmp_path):
    """A control folder that holds up the chunk with the marked row, and a way to run a job meanwhile."""
    control = tmp_path / "control"
    control.mkdir()
    (control / "hold").touch()
    threads = ThreadPoolExecutor(2)
    yield control, threads.submit
    (control / "hold").unlink(missing_ok=True)
    threads.shutdown(wait=False)


def test_each_worker_gets_the_explainer_once_and_few_tasks_are_in_flight(cluster, source, tmp_path, monkeypatch):
    futures, in_flight, submit = [], [], cluster.client.submit

    def counting(*arguments, **options):
        futures.append(submit(*arguments, **options))
        in_flight.append(sum(not future.done() for future in futures))
        return futures[-1]

    monkeypatch.setattr(cluster.client, "submit", counting)
    job = ew.batch.explain(explainer(tmp_path), source, tmp_path / "out", 1, n=2, client=cluster.client, chunk_size=5)
    assert_same(job, explainer().explain(marked_rows(), 1, n=2))
    assert sorted(noted(tmp_path, "received")) == sorted(cluster.workers)
    assert set(noted(tmp_path, "chunk")) <= set(cluster.workers)
    assert len(futures) == 19 and max(in_flight) <= 4
    assert not cluster.deliveries()


def test_the_default_method_answers_a_dask_frame_as_it_does_in_one_call(cluster, tmp_path):
    rows, client = applicants(16, 2), os.getpid()

    def only_on_workers(partition):
        assert os.getpid() != client
        return partition

    lazy = dd.from_pandas(rows, npartitions=3)
    lazy, default = lazy.map_partitions(only_on_workers, meta=lazy._meta), explainer(method="codice")
    expected = default.explain(rows, 1)
    assert_same(ew.batch.explain(default, lazy, tmp_path, 1, client=cluster.client, chunk_size=7), expected)


@pytest.mark.parametrize(("method", "detail"), [("durable", "survival"), ("exact", "lower_bound")])
def test_refits_and_proofs_reach_the_workers(cluster, tmp_path, method, detail):
    data, rows = (applicants(count, seed)[["income", "debts"]] for count, seed in [(200, 0), (16, 2)])
    labels = (data["income"] - 2 * data["debts"] + 15 * (data.index % 3) > 30).astype(int)
    model = GradientBoostingClassifier(n_estimators=8, max_depth=2, learning_rate=0.5, random_state=0).fit(data, labels)
    local = ew.Explainer(model, data, labels=labels, method=method)
    job = ew.batch.explain(local, rows, tmp_path, 1, client=cluster.client, chunk_size=5)
    assert_same(job, local.explain(rows, 1))
    assert job.not_found == 0 and job.read("details")[detail].notna().all()


def test_a_failed_write_keeps_the_finished_parts(cluster, source, tmp_path, held):
    (control, background), out = held, tmp_path / "out"
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def run():
        return ew.batch.explain(explainer(control), source, out, 1, client=cluster.client, chunk_size=10)

    failing = background(run)
    wait_until(lambda: noted(control, "held") and stamps(out), "a held chunk")
    try:
        cluster.client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (300, usual[1]))  # as on a disk that fills up
        (control / "hold").unlink()
        with pytest.raises(ew.InputError, match="Cannot write .*parts.*too large.*Finished parts are kept"):
            failing.result(120)
    finally:
        cluster.client.run(resource.setrlimit, resource.RLIMIT_FSIZE, usual)
    kept, partial = stamps(out), ew.batch.load(out)
    assert not partial.finished and len(kept) == 9 * len(partial.files("status")) > 0
    assert_same(run(), explainer().explain(marked_rows(), 1))
    assert kept.items() <= stamps(out).items()


def test_a_killed_client_resumes_in_another_process(cluster, source, tmp_path, held):
    control, out = held[0], tmp_path / "out"
    client = cluster.start("batch.loans", cluster.address, control, source, out)
    wait_until(lambda: client.poll() is not None or (noted(control, "held") and stamps(out)), "a held chunk")
    assert client.poll() is None
    client.kill()
    client.wait()
    (abandoned,) = cluster.deliveries()
    clients = lambda dask_scheduler: list(dask_scheduler.clients)  # noqa: E731
    wait_until(lambda: abandoned.split()[1] not in cluster.client.run_on_scheduler(clients), "the loss to be noticed")
    kept = stamps(out)
    assert not ew.batch.load(out).finished
    # So that the held chunk is lost with its client, and is left for the next one.
    (scratch,) = (out / ".elsewise-scratch").iterdir()
    scratch.rename(scratch.with_name("left behind"))
    (control / "hold").unlink()

    job = ew.batch.explain(guarded_explainer(control), source, out, 1, client=cluster.address)
    assert_same(job, guarded_explainer("").explain(marked_rows(), 1))
    assert kept.items() <= stamps(out).items() and len(noted(control, "held")) == 2
    assert not cluster.deliveries() and not list((out / ".elsewise-scratch").iterdir())


def test_two_clients_at_once_write_each_row_once(cluster, source, tmp_path, held):
    (control, background), out = held, tmp_path / "out"
    first = background(ew.batch.explain, explainer(control), source, out, 1, client=cluster.address, chunk_size=10)
    wait_until(lambda: noted(control, "held"), "the first client")
    second = background(ew.batch.explain, explainer(control), source, out, 1, chunk_size=7)
    wait_until(lambda: len(noted(control, "held")) == 2, "both to work on one chunk")
    (control / "hold").unlink()
    for running in (first, second):
        assert_same(running.result(120), explainer().explain(marked_rows(), 1))


def test_a_bad_row_is_named(cluster, tmp_path):
    rows = applicants(30, 1)
    rows.loc[17, "income"] = float("inf")
    rows.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(ew.InputError, match="row 17 of .*rows.parquet.*'income'.*infinite"):
        ew.batch.explain(explainer(), tmp_path / "rows.parquet", tmp_path / "out", 1, client=cluster.client)


def test_killed_workers_lose_neither_rows_nor_the_explainer(cluster, source, tmp_path, held):
    (control, background), original = held, set(cluster.workers)
    running = background(
        ew.batch.explain, explainer(control), source, tmp_path / "out", 1, client=cluster.client, chunk_size=10
    )
    wait_until(lambda: noted(control, "held") and stamps(tmp_path / "out"), "a held chunk")
    cluster.kill_worker(noted(control, "held")[0])
    wait_until(lambda: len(noted(control, "held")) == 2, "the other worker to take it over")
    cluster.kill_worker(*cluster.workers)
    (control / "hold").unlink()
    cluster.add_worker()
    assert_same(running.result(120), explainer().explain(marked_rows(), 1))
    received = noted(control, "received")
    assert set(received) > original and len(received) == len(set(received))
