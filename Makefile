PYTHON ?= python3
BIN := .venv/bin
HOT_SOURCES := $(shell $(PYTHON) -c "import runpy; print(*(m.replace('.', '/') + '.py' for m in runpy.run_path('twscrape/_speedups/modules.py')['HOT_MODULES']))")
ORACLES := $(patsubst tests/oracles/%.txt,.oracles/%/installed,$(wildcard tests/oracles/*.txt))

# Many tests wait for a server or a timer, so two more processes than cores keep the cores busy.
IN_PARALLEL := --dist loadscope -n $(shell $(PYTHON) -c "import os; print(os.cpu_count() + 2)")

# The tests start hundreds of interpreters, each of which would otherwise compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types compiled pure benchmarks-run oracles compare

demo: .venv/built
	$(BIN)/twscrape demo

test: lint types compiled pure benchmarks-run

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: .venv/tools
	$(BIN)/mypy

compiled: .venv/tools oracles
	TWSCRAPE_SPEEDUPS=compiled $(BIN)/pytest -q -rs $(IN_PARALLEL)

pure: .venv/tools oracles
	TWSCRAPE_SPEEDUPS=pure $(BIN)/pytest -q -rs $(IN_PARALLEL) -m "not once"

benchmarks-run: .venv/tools
	$(BIN)/python -m benchmarks.guard --once

compare: .venv/tools oracles .oracles/peers/installed
	$(BIN)/python -m benchmarks.real_pages
	$(BIN)/python -m benchmarks.compare --chart docs/images/comparison.svg

oracles: $(ORACLES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(HOT_SOURCES) $(wildcard twscrape/_speedups/*.pxd) | $(BIN)/python
	@echo "Installing and compiling, which takes a few minutes"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: pyproject.toml | .venv/built
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --group dev
	touch $@

# The plugins run on twscrape, so the Scrapy that they ask for stays out.
.oracles/plugins/installed: PIP_OPTIONS := --no-deps

vpath %.txt tests/oracles benchmarks
.oracles/%/installed: %.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PIP_OPTIONS) --requirement $<
	touch $@
