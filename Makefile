PYTHON ?= python3
VENV ?= .venv
# The package takes a range of versions. Development uses this one.
TORCH ?= torch==2.13.0

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(TORCH)

.PHONY: demo install test lint check-install

demo: install
	@$(BIN)/likelier decide examples/ticket.yaml

install: $(VENV)/.installed

# Small tests go faster side by side than on several threads each.
test: $(VENV)/.with-dev $(if $(LIKELIER_TEST_RAY),$(VENV)/.with-ray)
	OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: install
	.ci/check-install $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing Likelier in $(VENV). This takes a few minutes, once." >&2
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $(VENV)/.installed $@
