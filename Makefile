# Every target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --quiet
# Only the modules that are used get compiled, as they are first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types layers unit slow package bench docs clean

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: .venv/installed
	rm -rf $(DEMO)
	$(BIN)/kb --store $(DEMO)/.kb register examples/bikes/bikes.ttl
	$(BIN)/kb --store $(DEMO)/.kb plan --goal rider,terrain
	$(BIN)/kb --store $(DEMO)/.kb plan --goal rider,terrain --bind join.left=finish -o $(DEMO)/flow.xlm
	$(BIN)/kb --store $(DEMO)/.kb validate $(DEMO)/flow.xlm
	$(BIN)/kb --store $(DEMO)/.kb run $(DEMO)/flow.xlm

test: lint types layers unit

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/installed
	$(BIN)/mypy

layers: .venv/installed
	PYTHONPATH=.pkg $(BIN)/lint-imports

unit: .venv/installed
	$(PYTEST) -m 'not slow'

# Spark, the browser, most public data sets, an S3 server, and other tests that take many seconds each.
slow: .venv/installed
	$(PYTEST) -m slow

# Installs the last commit from a wheel and from its git URL, and uses each outside the checkout.
package: .venv/installed
	PYTHON=$(CURDIR)/$(BIN)/python bash .ci/check-package

bench: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

# Rewrites the command reference and the output under each example in the docs, and adds to the list of what is public.
docs: .venv/installed
	FLOWKB_REWRITE_DOCS=1 $(BIN)/pytest --quiet tests/docs tests/promises/test_surface.py

clean:
	rm -rf .venv build *.egg-info
