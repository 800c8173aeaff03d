PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip --disable-pip-version-check install --quiet

.PHONY: demo test lint bench pins

demo: .venv/.product
	$(BIN)/tocsin demo $(ARGS)

test: .venv/.tools
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.tools
	$(BIN)/python benchmarks/run.py $(ARGS)

# Take the newest versions that pyproject.toml allows. This one needs uv.
pins:
	uv pip compile pyproject.toml --all-extras --group dev --upgrade --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tocsin needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(INSTALL) --constraint requirements-dev.txt --editable .
	@touch $@

.venv/.tools: .venv/.product
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@
