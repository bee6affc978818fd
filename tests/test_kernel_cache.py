"""Kernels run without a cache, and never load one that another user could have written."""

import importlib.util
import os
import subprocess
import sys

import numba
import pytest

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
