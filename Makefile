# Needs only Python and make. uv comes from PATH, or is installed into .tools/.
PYTHON ?= python3
UV := $(shell command -v uv || echo .tools/uv/bin/uv)
BIN := .venv/bin

.PHONY: install demo test lint

install: | $(UV)
	$(UV) sync --frozen --inexact --quiet

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv

demo: install
	$(BIN)/tcva demo

test: install
	$(BIN)/python -m tests.support.installers
	$(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
