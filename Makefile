PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test check browser

demo: .venv/installed-all
	$(BIN)/simtrip demo --overwrite

test: .venv/installed-dev
	$(BIN)/pytest

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

browser: .venv/installed-dev
	$(BIN)/pytest -m browser

# PINS names exact versions to install with the package, as CI does for PyTorch.
.venv/installed-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PINS) --editable '.[$*]'
	touch $@
