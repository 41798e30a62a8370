PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Many tests wait for servers, so three processes are quicker than two, even on two cores.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadgroup
CONDOR_HISTORY ?= $(shell command -v condor_history)

.PHONY: demo test quick lint generate bench chaos constraints clean

demo: $(VENV)/installed
	$(BIN)/gridtally demo

test: lint
	$(PYTEST)

# Without the tests that start Kafka, OpenSearch, Slurm or a browser.
quick: lint
	$(PYTEST) -m "not servers"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint proto
	$(BIN)/python tools/generate.py --check

bench: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.imports $(PEERS)
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.invoices
	$(BIN)/python -m benchmarks.books $(OPTIONS)
	$(BIN)/python -m benchmarks.books --streaming $(OPTIONS)
	$(if $(CONDOR_HISTORY),$(BIN)/python -m benchmarks.read_history --condor-history $(CONDOR_HISTORY),\
		@echo "HTCondor's reader is not timed: give CONDOR_HISTORY=PATH")

chaos: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.chaos --mode embedded $(OPTIONS)
	$(BIN)/python -m benchmarks.chaos --mode streaming $(OPTIONS)
	$(BIN)/python -m benchmarks.chaos --mode replicated $(OPTIONS)

# The labs are listed in docs/design/never-run.md.
lab-%: $(VENV)/installed-dev
	$(BIN)/python -m labs.$* $(OPTIONS)

generate: $(VENV)/installed-dev
	$(BIN)/python tools/generate.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/installed

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear $(VENV)-pins
	$(VENV)-pins/bin/pip install --quiet '.[dev]'
	$(VENV)-pins/bin/pip freeze --exclude gridtally > constraints.txt
	rm -r $(VENV)-pins

clean:
	rm -rf $(VENV) .*_cache dist
