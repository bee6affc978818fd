# Each target sets up .venv by itself. It needs only Python 3.11 or later, and `make newest` needs micromamba too.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# What `make floors` runs: a part of the tests that uses every dependency and needs neither torch nor a peer.
FLOOR_TESTS ?= tests/explainer tests/files/test_tables.py tests/serve/test_api.py tests/serve/test_guards.py \
	tests/compiled tests/exact
# What `make newest` runs: the tests that depend most on how other libraries store and run a model.
NEWEST_TESTS ?= tests/compiled tests/exact tests/models/test_booster_files.py tests/models/test_margin.py
# Without cached bytecode, each process of the tests would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve docs docs-output test floors newest lint wheel-check setup

demo: .venv/base
	$(BIN)/elsewise demo

serve: .venv/serve
	$(BIN)/elsewise demo --serve

docs: .venv/docs
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site
	@echo "Open site/index.html in a browser."

docs-output: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q tests/test_docs.py::test_examples_run --rewrite-output

test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

floors: | $(BIN)/uv
	PYTHON=$(PYTHON) bash .ci/floors $(FLOOR_TESTS)

newest: | $(BIN)/uv
	bash .ci/newest -n 2 --dist loadfile $(NEWEST_TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/base
	bash .ci/wheel-check

setup: .venv/dev

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/base: pyproject.toml | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

.venv/serve: .venv/base
	$(INSTALL) -e '.[serve]'
	touch $@

.venv/docs: .venv/base
	$(INSTALL) -e '.[docs]'
	touch $@

# torch is pinned and goes through pip, which honours a local or CPU-only build. NICE's own pins are too old to keep.
.venv/dev: .venv/base
	$(BIN)/pip install --quiet --no-compile --no-deps torch==2.13.0
	$(INSTALL) -e '.[dev]'
	$(INSTALL) --no-deps nicex
	touch $@
