PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow coverage lint

demo: .venv/.ready
	$(BIN)/rlm demo

test: .venv/.pytests
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m 'not slow'

test-slow: .venv/.pytests
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -m slow

coverage: .venv/.pytests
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

# The pytest plugin is tested on each of these major versions.
.venv/.pytests: .venv/.ready
	for major in 7 8 9; do \
	  $(BIN)/python -m pip install --quiet --no-warn-conflicts --upgrade --target .venv/pytest-$$major "pytest==$$major.*" || exit; \
	done
	touch $@
