PYTHON ?= python3
PORT ?= 8000
FUZZ_SECONDS ?= 30
PIPELINES ?= 20000
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest
# One more than the cores of a small machine, since many slow tests wait for a server.
SLOW_WORKERS := --numprocesses 3
# Most of what is installed is never imported, and compiling it all would take longer than installing it.
INSTALL := install --quiet --disable-pip-version-check --no-compile
COMMA := ,

# Or each of the many processes that tests start would compile Tieout again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-rest test-all lint bench check-api fuzz proofs

demo: .venv/installed
	@$(BIN)/tieout demo --port $(PORT)

test: .venv/installed-test
	$(PYTEST) --numprocesses logical --maxprocesses 8 -m "not slow"
	@echo 'Those were the quick tests, on SQLite. `make test-all` adds PostgreSQL, Redis, S3, the browser, LibreOffice, dbt,'
	@echo 'the demo, the crash and memory drills, and the further cases of each feature.'

# Everything that `make test` leaves out, and nothing that it runs.
test-rest: .venv/installed-test .venv/dbt/installed .venv/verify/installed
	$(PYTEST) $(SLOW_WORKERS) -m "slow and not needs_postgresql"
	$(BIN)/python -m tests.support.services $(PYTEST) $(SLOW_WORKERS) -m "uses_database"

test-all: test test-rest

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	TIEOUT_HOME=.venv/lint-home $(BIN)/mypy
	$(BIN)/lint-imports
	TIEOUT_HOME=.venv/lint-home DATABASE_URL= $(BIN)/tieout makemigrations --check --dry-run

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.form
	$(BIN)/python -m tests.support.services $(BIN)/python -m benchmarks.form
	$(BIN)/python -m benchmarks.drill_down
	$(BIN)/python -m benchmarks.daily
	$(BIN)/python -m benchmarks.tpch
	$(BIN)/python -m benchmarks.long_sql
	$(BIN)/python -m benchmarks.workbooks
	$(BIN)/python -m benchmarks.gate
	$(BIN)/python -m benchmarks.incidents
	$(BIN)/python -m benchmarks.streams
	$(BIN)/python -m benchmarks.graph
	$(BIN)/python -m benchmarks.client
	$(BIN)/python -m benchmarks.frames
	$(BIN)/python -m benchmarks.items
	$(BIN)/python -m benchmarks.import_memory
	$(BIN)/python -m tests.support.services $(BIN)/python -m benchmarks.journal
	$(BIN)/python -m tests.support.services $(BIN)/python -m benchmarks.fast_paths

check-api: .venv/installed-test .venv/installed-api-check
	$(BIN)/python -m tests.api_check

fuzz: .venv/installed-fuzz
	$(BIN)/python -m tests.fuzz $(FUZZ_SECONDS)

proofs: .venv/installed-test
	$(BIN)/python -m tests.generated $(PIPELINES)
	DAILY_SEEDS=500 $(BIN)/python -m pytest tests/engine/rows/test_daily_builds.py -k any_days

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tieout needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Tieout into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/dbt/installed: tests/support/dbt_project/requirements.txt | $(BIN)/pip
	$(BIN)/python -m venv .venv/dbt
	.venv/dbt/bin/pip $(INSTALL) --requirement $< --editable client
	@touch $@

# What an examiner installs, to show that the verifier needs nothing more.
.venv/verify/installed: client/pyproject.toml | $(BIN)/pip
	$(BIN)/python -m venv --clear .venv/verify
	.venv/verify/bin/pip $(INSTALL) --editable 'client[verify]'
	@touch $@

# With one extra, or several: .venv/installed-test,lint
.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip $(INSTALL) --editable '.[$*]'
	@touch $@ .venv/installed $(addprefix .venv/installed-,$(subst $(COMMA), ,$*))
