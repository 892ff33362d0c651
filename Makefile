PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow coverage lint

demo: .venv/.ready
	$(BIN)/rlm demo

test: .venv/.ready
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m 'not slow'

test-slow: .venv/.ready
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m slow

coverage: .venv/.ready
	$(BIN)/python -P tests/support/measure_coverage.py --numprocesses auto --dist worksteal

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m pyright
	$(BIN)/lint-imports

.venv/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rlm needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
