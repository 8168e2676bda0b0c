# `make demo` and `make test` set up all that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin
export UV_COMPILE_BYTECODE ?= true
# Else each Ray worker would compile the product anew.
unexport PYTHONDONTWRITEBYTECODE

LOWEST ?= .venv-lowest
# They meet each library, and need no cluster of several nodes.
QUICK_TESTS ?= tests/jobs/test_command_line.py tests/formats/test_ledgers.py \
	$(addprefix tests/pipelines/, doctor formats storage config readers/test_stac_input.py \
		fuse/nightly/test_lease.py plan/test_incremental.py \
		scenes/clips/test_containers.py report/test_content.py) \
	$(addprefix tests/fusion/methods/, sparse/test_omp.py learned/test_onnx.py)

.PHONY: setup demo test test-lowest lint

setup: .venv/installed

# uv is several times as fast as pip. pip takes torch, in the build that its settings choose.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps torch uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/python jobs/fuse_archive.py --demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest $(QUICK_TESTS)

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/support/lowest.py > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/lowest.txt --no-deps torch uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python \
		--constraint $(LOWEST)/lowest.txt --editable '.[onnx,sftp]' hypothesis playwright psutil pytest pytest-timeout
	touch $@

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
