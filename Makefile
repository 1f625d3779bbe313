PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint api benchmark

demo: $(VENV)/.has-core
	$(BIN)/jaxbandits demo

test: $(VENV)/.has-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --exclude benchmarks/yardsticks .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

api: $(VENV)/.has-lint
	$(BIN)/python -W error docs/api.py build/api

benchmark: $(VENV)/.has-benchmark
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
