"""Kernels run without a cache, and never load one that another user could have written."""

import gc
import importlib.util
import os
import subprocess
import sys
import time

import numba
import psutil
import pytest

from elsewise.core import first_start
from elsewise.core.kernels import is_private

pytestmark = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
SOURCE = "from elsewise.core.kernels import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "toy.py"))  # a file, so that no folder can be made there
    monkeypatch.setenv("HOME", str(tmp_path / "toy.py"))
    (tmp_path / "toy.py").write_text(SOURCE)

    def imported():
        spec = importlib.util.spec_from_file_location("toy", tmp_path / "toy.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.double

    return imported


def test_a_private_folder_is_used_and_a_damaged_cache_is_passed_over(load, tmp_path):
    assert load()(2) == 4
    cached = list(tmp_path.rglob("*.nb?"))
    assert cached
    for path in cached:
        path.write_bytes(b"damaged")
    assert load()(3) == 6


def test_code_of_an_older_source_is_not_run_under_a_new_index(load, tmp_path):
    assert load()(2) == 4
    (code,) = tmp_path.rglob("*.nbc")
    older = code.read_bytes()
    (tmp_path / "toy.py").write_text(SOURCE.replace("2 * x", "30 * x"))
    assert load()(2) == 60
    code.write_bytes(older)  # as if the process that wrote the index had been killed
    assert load()(2) == 60


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(load, collects):
    try:
        gc.enable() if collects else gc.disable()
        with pytest.raises(numba.TypingError):
            load()(None)
        assert gc.isenabled() == collects
    finally:
        gc.enable()


@pytest.fixture
def job(load, tmp_path, monkeypatch):
    more = "\n@kernel\ndef half(x):\n    return x / 2\n\ndef warm_up():\n    half(double(1))\n"
    (tmp_path / "small_job.py").write_text(SOURCE + more)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(first_start, "cpu_count", lambda: 2)
    yield importlib.import_module("small_job")
    del sys.modules["small_job"]


def children():
    return {child for child in psutil.Process().children() if first_start.__name__ in child.cmdline()}


def test_a_second_process_compiles_the_kernels_that_are_to_come(job, tmp_path):
    with first_start.compiling_ahead(job.warm_up):
        assert not children()
        assert job.double(2) == 4
        deadline = time.time() + 120
        while not list(tmp_path.rglob("*half*.nbc")) and time.time() < deadline:
            time.sleep(0.05)
        assert job.half(3) == 1.5
    assert job.half.stats.cache_hits and not job.half.stats.cache_misses


def test_the_second_process_ends_with_the_set_up(job):
    with pytest.raises(KeyboardInterrupt), first_start.compiling_ahead(job.warm_up):
        job.double(2)
        (child,) = children()
        raise KeyboardInterrupt
    assert not child.is_running()


def test_the_interpreted_search_foresees_the_types_of_the_compiled_one():
    script = """
import sys
from elsewise.core import kernels
calls = kernels.noted_calls = {} if sys.argv[1:] else None
from elsewise.methods.genetic.search import warm_up
warm_up(True)
if calls is None:
    import gc, numba
    found = [item for item in gc.get_objects() if type(item) is numba.core.registry.CPUDispatcher]
    calls = [(item, types) for item in found for types in item.signatures if "elsewise" in item.py_func.__module__]
print(sorted(f"{item.py_func.__name__}{types}" for item, types in calls if item.targetoptions.get("nogil")))
"""
    foreseen, used = (subprocess.check_output([sys.executable, "-c", script, *noting]) for noting in (["noting"], []))
    assert foreseen == used
    assert b"breed" in used


def test_answers_and_proofs_are_found_with_numba_turned_off():
    script = """
import elsewise as ew
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

X, y = load_iris(return_X_y=True, as_frame=True)
for model, method in (RandomForestClassifier(3, random_state=0), "codice"), (LogisticRegression(), "exact"):
    result = ew.Explainer(model.fit(X, y > 0), X, method=method).explain(X.head(1), True)
    assert result.run["compiled"] and model.predict(result.counterfactuals).tolist() == [True]
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_a_kernel_runs_with_nowhere_to_cache(load, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert load()(2) == 4


def test_a_folder_that_others_can_write_is_not_used(load, tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__").chmod(0o777)
    assert load()(2) == 4
    assert not list(tmp_path.rglob("*.nb?"))


@pytest.mark.parametrize(("mode", "private"), [(0o755, True), (0o1777, True), (0o777, False)])
def test_a_folder_is_only_as_private_as_its_parents(tmp_path, mode, private):
    (tmp_path / "parent" / "cache").mkdir(parents=True, mode=0o700)
    (tmp_path / "parent").chmod(mode)
    assert is_private(tmp_path / "parent" / "cache") == private
