PYTHON ?= python3
VENV ?= .venv
IMAGE ?= headrace:dev
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
WEB_INSTALLED := web/node_modules/.package-lock.json
CONSOLE_FILES := runtime/headrace/console/static
NPM = PATH="$$(dirname "$$($(BIN)/python -m hack.tools node)"):$$PATH" npm --prefix web

# The oldest Python that is supported, and the image's. With those that are not in VENV, `make test` runs
# only the tests that lean most on the standard library.
PYTHONS := 3.11 3.13
OWN_PYTHON = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
TESTS ?= tests/language tests/engine tests/spec/test_models.py tests/spec/test_manifests.py \
	tests/operator/test_cluster_authority.py tests/sql/test_tls.py tests/steps/test_email.py

.PHONY: help demo sandbox test lint lint-web e2e e2e-full simulate chaos fuzz bench generate lock image

help: ## Lists these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Sends orders through two queues in a sandbox, and cleans up
	@$(BIN)/python -m hack.demo

sandbox: $(INSTALLED) ## Keeps a sandbox up, with the console, until Ctrl-C
	@$(BIN)/python -m hack.sandbox

test: lint lint-web ## Lint, types and all tests that need no cluster of yours
	$(NPM) test
	$(BIN)/pytest -q -n 2 --dist loadgroup --durations 10
	$(MAKE) $(addprefix test-python,$(filter-out $(OWN_PYTHON),$(PYTHONS)))

test-python%: $(INSTALLED)
	$(BIN)/uv venv -q --allow-existing --python "$$($(BIN)/python -m hack.tools python$*)" build/python$*
	$(BIN)/uv pip install -q --python build/python$* --require-hashes --no-deps -r requirements/dev.txt
	$(BIN)/uv pip install -q --python build/python$* --no-deps -e .
	build/python$*/bin/pytest -q -n 2 --dist loadgroup $(TESTS)

lint: $(INSTALLED) ## Style, import rules and types of the Python
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

lint-web: $(WEB_INSTALLED) ## The same for the console's page, and that its built files are current
	$(NPM) run lint
	$(NPM) run types
	$(NPM) run build -- --emptyOutDir --outDir ../build/console
	diff -rq build/console $(CONSOLE_FILES) || { echo "Run: make generate"; exit 1; }

e2e: $(INSTALLED) ## Installs IMAGE and the chart on the cluster in KUBECONFIG, and tests them there
	HEADRACE_E2E_IMAGE=$(IMAGE) $(BIN)/pytest -v tests/e2e -m "not slow"

e2e-full: $(INSTALLED) ## The same with the slow tests: fail-over, restore, out of memory
	HEADRACE_E2E_IMAGE=$(IMAGE) $(BIN)/pytest -v tests/e2e

simulate: $(INSTALLED) ## Runs 1,000 seeded simulations of a queue under faults, in memory
	$(BIN)/python -m tests.simulation

chaos: $(INSTALLED) ## Kills and freezes every part while jobs flow, and checks the guarantees
	$(BIN)/python -m tests.chaos

fuzz: $(INSTALLED) ## Feeds damaged input to the parsers for ten minutes; FUZZ="--seed 2" varies it
	$(BIN)/python -m tests.fuzz $(FUZZ)

bench: $(INSTALLED) ## Measures Headrace beside its peers
	$(BIN)/python -m benchmarks

generate: $(INSTALLED) $(WEB_INSTALLED) ## Writes the CRDs, schemas, reference and the console's built page
	$(BIN)/python -m hack.generate
	$(NPM) run build

lock: $(INSTALLED) ## Pins pyproject.toml's dependencies; UPGRADE=--upgrade takes the newest
	$(LOCK) -o requirements/runtime.txt
	$(LOCK) -o requirements/dev.txt --extra dev --constraint requirements/runtime.txt

LOCK = $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --generate-hashes \
	--no-annotate --custom-compile-command "make lock" $(UPGRADE)

image: ## Builds IMAGE with Docker
	docker build -t $(IMAGE) .

$(INSTALLED): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Headrace needs Python 3.11 or newer: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check --require-hashes --no-deps -r requirements/dev.txt
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -e .
	@touch $@

$(WEB_INSTALLED): web/package-lock.json | $(INSTALLED)
	$(NPM) ci --no-audit --no-fund
