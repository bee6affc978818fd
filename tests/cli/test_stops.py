"""Whatever ends a run, the finished rows are kept and the exit status says what happened."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest

import elsewise as ew
from elsewise.core.signals import stop_kind
from elsewise.explaining import running

LINE = "explain loans.csv --label risk --model bank:model --class bad --class good --target good --limit 5 --out out"


@pytest.fixture
def bank(loans, linear, monkeypatch):
    """The module of a model, which calls `bank.trouble` once two chunks of one row each are finished."""
    solve, bank = running.solve, SimpleNamespace(finished=0, trouble=lambda: None)

    def counting(*given):
        solved = solve(*given)
        bank.finished += 1
        return solved

    def model(rows):
        if bank.finished >= 2:
            bank.trouble()
        return linear.predict_proba(rows)

    bank.model = model
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setitem(sys.modules, "bank", bank)
    monkeypatch.setattr(running, "solve", counting)
    monkeypatch.setattr(running, "_chunk_size", lambda *_: 1)
    return bank


def once(number):
    """A shell's background job ignores SIGINT, so Python's usual handler of it is called directly."""
    waiting = [number]
    send = (lambda number: signal.default_int_handler(number, None)) if number == signal.SIGINT else signal.raise_signal
    return lambda: waiting and send(waiting.pop())


def outage():
    raise ConnectionError("the scoring service is down")


@pytest.mark.parametrize(
    ("trouble", "status", "stopped"),
    [(once(signal.SIGINT), 130, "interrupt"), (once(signal.SIGTERM), 143, "terminate"), (outage, 3, "error")],
    ids=["Ctrl-C", "SIGTERM", "model"],
)
def test_the_finished_rows_are_kept(trouble, status, stopped, run, bank, linear, read):
    bank.trouble = trouble
    said = run(LINE, status)
    assert "3 rows to go" in said.err
    assert read("out/status.csv")["cause"].fillna("").tolist() == ["", "", "stopped", "stopped", "stopped"]
    assert linear.predict(read("out/counterfactuals.csv")).tolist() == ["good", "good"]
    record = json.loads(Path("out/run.json").read_text())
    assert record["stopped"] == stopped
    assert ("service is down" in (record["error"] or "")) == (stopped == "error")
    assert Path("out/report.html").exists()


def test_a_model_that_fails_only_after_the_search_loses_no_answer(run, bank, read):
    bank.finished, bank.trouble = -3, outage
    assert "failed after the search" in run(f"{LINE} --actions 1", 3).err
    assert read("out/status.csv")["status"].tolist() == ["found"] * 5
    assert Path("out/report.html").exists()


def test_a_model_that_fails_on_everything_gets_one_error(run, bank):
    bank.finished, bank.trouble = 2, outage
    assert run(LINE, 2).err.count("service is down") == 1
    assert not Path("out").exists()


def test_a_signal_waits_until_the_tables_are_written(run, bank, read, monkeypatch):
    fsync, terminate = os.fsync, once(signal.SIGTERM)
    monkeypatch.setattr(os, "fsync", lambda file: terminate() or fsync(file))
    run(LINE, 143)
    assert read("out/status.csv")["status"].tolist() == ["found"] * 5
    record = json.loads(Path("out/run.json").read_text())
    assert (record["stopped"], record["missing"]) == ("terminate", ["report.html"])


def test_compare_keeps_the_finished_methods(run, bank, read):
    bank.finished, bank.trouble = -5, once(signal.SIGTERM)  # A method explains one row, and then all five.
    run(LINE.replace("explain", "compare") + " --method nearest --method codice --metric sparsity", 143)
    assert read("out/comparison.csv")["method"].tolist() == ["nearest"]
    assert json.loads(Path("out/comparison.json").read_text())["stopped"] == "terminate"


def test_a_cluster_job_says_what_stopped_it_and_resumes(run, loans, address, monkeypatch):
    loans[:26].to_parquet("rows.parquet")
    line = f"explain loans.csv --label risk --model linear.skops --rows rows.parquet --scheduler {address} --out out"
    solve = running.solve

    def failing(method, problem, *more):
        if len(problem.rows) == 1:
            raise ew.core.errors.ModelError("The scoring service is down.")
        return solve(method, problem, *more)

    with monkeypatch.context() as patch:
        patch.setattr(running, "solve", failing)
        assert "service is down" in run(line, 3).err
    assert json.loads(Path("out/run.json").read_text())["stopped"] == "error"
    assert len(ew.batch.load("out/batch").read("status")) == 25
    run(line)
    assert json.loads(Path("out/run.json").read_text())["stopped"] is None
    assert ew.batch.load("out/batch").read("status")["status"].tolist() == ["found"] * 26


def test_a_full_disk_is_refused_before_the_work(run, bank, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=0))
    said = run(LINE, 2)
    assert "is full" in said.err and "Reading" not in said.err


def test_if_the_disk_fills_during_the_search_the_tables_go_elsewhere(run, bank, read, monkeypatch, tmp_path):
    replace = Path.replace

    def full(source, target):
        if Path("out").absolute() in Path(target).absolute().parents:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    said = run(LINE, 2)
    (rescued,) = tmp_path.glob("elsewise-*")
    assert "No space left" in said.err and str(rescued) in said.err
    assert len(read(rescued / "counterfactuals.csv")) == 5
    assert len(ew.load(rescued).summary) == 5 and not Path("out").exists()


def test_if_no_disk_has_room_the_command_says_so_and_keeps_the_earlier_run(run, bank, monkeypatch, tmp_path):
    run(LINE)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    said = run(f"{LINE} --limit 2 --overwrite", 2)
    assert "Cannot write in out: No space" in said.err and "not stored" in said.err
    assert len(ew.load("out").summary) == 5 and not list(tmp_path.glob("elsewise-*"))


def test_an_error_that_is_its_own_cause_has_an_end():
    first, second = ValueError(), KeyError()
    first.__cause__, second.__cause__ = second, first
    assert stop_kind(first) == "error"


@pytest.mark.parametrize(("trouble", "status"), [(once(signal.SIGTERM), 143), (once(signal.SIGINT), 130)])
def test_a_signal_among_the_letters_keeps_those_that_are_written(trouble, status, run, bank, read, monkeypatch):
    from elsewise.presentation import letter

    def two_letters(*arguments, whole=letter.LetterWriter.pages, **named):
        yield from islice(whole(*arguments, **named), 2)
        trouble()

    monkeypatch.setattr(letter.LetterWriter, "pages", two_letters)
    assert "not in full: letters/" in run(f"{LINE} --letters", status).err
    assert set(read("out/letters.csv")["letter"]) == {path.name for path in Path("out/letters").iterdir()}
    record = json.loads(Path("out/run.json").read_text())
    assert len(read("out/letters.csv")) == 2 and len(record["missing"]) == 3
    assert record["stopped"] == ew.load("out").run["stopped"] == ("terminate" if status == 143 else "interrupt")


def test_a_failure_after_the_tables_leaves_word_of_what_is_missing(run, bank, monkeypatch):
    run(LINE)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ew.Result, "to_html", full)
    assert "not in full: report.html" in run(f"{LINE} --limit 2 --overwrite", 2).err
    assert json.loads(Path("out/run.json").read_text())["missing"] == ["report.html"]
    assert len(ew.load("out").summary) == 2 and not Path("out/report.html").exists()


def test_it_runs_with_no_home_folder_and_a_plain_console(run, loans):
    Path("home").touch()
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(Path("home").absolute()))
    line = "explain loans.csv --label risk --model linear.skops --limit 1 --out out"
    ended = subprocess.run(
        [sys.executable, "-m", "elsewise", *line.split()],
        env=os.environ | homeless | {"PYTHONIOENCODING": "cp1252", "MPLCONFIGDIR": ""},
        capture_output=True,
        encoding="cp1252",
    )
    assert ended.returncode == 0, ended.stderr
    assert " -> " in ended.stdout and "\\u" not in ended.stdout
    assert "atplotlib" not in ended.stderr and Path("out/report.html").exists()
