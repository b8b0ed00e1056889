PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin

# Without bytecode on disk, every process that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

# `make test MARKERS=` runs the reproductions too.
MARKERS := not reproduction
# Each core has a worker already, so the threads of BLAS would only spin.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: study develop test reproduce lint lowest bench reference

study: .venv/.installed
	$(BIN)/hyperspec run configs/apple_lcc.yaml

develop: .venv/.developing

test: .venv/.developing
	$(PYTEST) -m "$(MARKERS)"

reproduce: .venv/.developing
	$(PYTEST) -m reproduction

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv can resolve to the lowest versions that pyproject.toml allows; pip cannot.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable ".[dev]"
	.venv-lowest/bin/pytest -n auto --maxprocesses 4 --dist worksteal

# `make bench JOBS="chemometrics readers"` runs some families only.
bench: .venv-peers/.installed
	$(PEERS)/python -m benchmarks $(JOBS)

reference: .venv/.installed
	$(BIN)/hyperspec methods --markdown > docs/methods.md

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q hyperspec
	touch $@

# Python compiles the modules that the tests import, which are a small part of those installed.
.venv/.developing: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch .venv/.installed $@

# The peers get an environment of their own: nirs4all is AGPL and never a dependency.
.venv-peers/.installed: pyproject.toml benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/python -m pip install --quiet --editable ".[all]" --requirement benchmarks/peers.txt
	$(PEERS)/python -m compileall -q hyperspec
	touch $@
