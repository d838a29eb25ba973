PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo serve install test test-long lint docs wheel-check kernels gpu-check deployment-check lowest-check

demo: $(VENV)/.installed
	$(BIN)/gatlab run --preset hard-regime

serve: $(VENV)/.installed
	$(BIN)/gatlab serve

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m 'not long'

test-long: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 -m long

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# mkdocstrings looks for ruff on PATH, to lay out long signatures.
docs: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/mkdocs build --strict

wheel-check:
	bash .ci/check-wheel $(PYTHON)

# Compiles and checks them once, where each of the tests' processes would otherwise do so for itself.
kernels: $(VENV)/.installed-dev
	$(BIN)/python -m tests.support.warm_kernels

gpu-check: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.gpu

deployment-check: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" tests/deployment/rehearsal/run

lowest-check:
	bash .ci/check-lowest $(PYTHON) $(TESTS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gatlab needs Python 3.11 or later: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import sys, platform; sys.exit((sys.platform, platform.machine()) == ("darwin", "x86_64") and "gatlab cannot run on an Intel Mac, or on a Python built for one: PyTorch and numba no longer support them")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing gatlab into $(VENV). The first time, this takes a few minutes."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing gatlab and its test tools into $(VENV)."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed
