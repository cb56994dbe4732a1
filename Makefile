PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test test-slow lint bench lock messages

run: export STEWARD_HOME ?= $(CURDIR)/.steward
run: .venv/.runtime
	$(BIN)/steward demo --port $(PORT)

# The tests start Steward dozens of times, which is slow without bytecode.
test test-slow: export PYTHONDONTWRITEBYTECODE =
test: .venv/.development
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

# Warehouses, faults, the browser beyond the main job, and most tests that start processes of their own.
test-slow: .venv/.development
	$(BIN)/pytest -n 2 --dist loadgroup -m slow

lint: .venv/.development node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings
	npm run --silent lint

bench: .venv/.development
	$(BIN)/python -m benchmarks.peer
	$(BIN)/python -m benchmarks.crowd
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.turns
	$(BIN)/python -m benchmarks.recovery --outage 40
	$(BIN)/python -m benchmarks.row_filter
	$(BIN)/python -m benchmarks.board
	$(BIN)/python -m benchmarks.subscription
	$(BIN)/python -m benchmarks.gold
	$(BIN)/python -m benchmarks.prompts
	$(BIN)/python -m benchmarks.conformance
	$(BIN)/python -m benchmarks.compiling
	$(BIN)/python -m benchmarks.parsing
	$(BIN)/python -m benchmarks.tpch
	$(BIN)/python -m benchmarks.retrieval
	$(BIN)/python -m benchmarks.tool_selection
	$(BIN)/python -m benchmarks.export
	$(BIN)/python -m benchmarks.scorer
	$(BIN)/python -m benchmarks.locate

# Needs uv. Keeps the versions that are pinned already; add UPGRADE=--upgrade to move them.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE) --group dev -c requirements.txt -o requirements-dev.txt

# Needs GNU gettext. The compiled files are committed, so that users do not.
messages: .venv/.development
	$(BIN)/python -m tests.support.messages

# Needs Node.js 18.20 or later, and npm.
node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Steward needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.runtime: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/.development: requirements-dev.txt .venv/.runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
