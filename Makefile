PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=
BENCH_ARGS ?=
BIN = $(VENV)/bin

.PHONY: demo test lint bench calibrate reference

demo: $(VENV)/.installed
	$(BIN)/rjmcmc fit polynomial examples/cars.csv --x speed --y dist --seed 1 -o cars.h5 --overwrite
	$(BIN)/rjmcmc predict cars.h5 --data examples/speeds.csv

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

calibrate: $(VENV)/.installed-test
	$(BIN)/python -m calibration

reference: $(VENV)/.installed
	$(BIN)/python docs/reference.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# One stamp for each extra of pyproject.toml.
$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
