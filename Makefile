# Each target installs what it needs into .venv, at the versions in requirements.txt.
PYTHON ?= python3
# Many tests wait on Kafka, so more processes than cores still help.
TEST_PROCESSES ?= 4

BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements.txt --compile-bytecode
BENCHMARKS := $(filter-out bodies,$(basename $(notdir $(shell grep -l '^if __name__' benchmarks/*.py))))
# Recorded traffic and an independent check, kept outside the project. Nothing but `judge` needs them.
SHARED := $(wildcard ../shared)

.PHONY: demo demo-kafka demo-live broker install test lint judge bench docs pin

demo: install
	rm -rf build/demo
	@# Status 3 says that a response failed: the samples hold cut streams and provider errors on purpose.
	$(BIN)/wireshift convert examples/streams examples/logs --to chat --to anthropic --out build/demo || [ $$? -eq 3 ]
	$(BIN)/wireshift report build/demo --html build/demo/report.html

demo-kafka: .venv/with-test
	$(BIN)/python -m deploy.demo

demo-live: .venv/with-test
	$(BIN)/python -m examples.live --kill-worker

broker: .venv/with-test
	$(BIN)/python -m deploy.broker --port 9092

test: .venv/with-test
	$(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist worksteal

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

judge: .venv/with-judge
	$(BIN)/python -B ../shared/judge

bench: .venv/with-bench $(if $(SHARED),.venv/with-judge)
	$(if $(SHARED),$(BIN)/python -B $(SHARED)/judge/speed.py)
	$(BIN)/python -m benchmarks.bodies $(addsuffix /corpus,$(SHARED))
	set -ex; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

docs: install
	$(BIN)/python -m docs.mappings
	$(BIN)/python -m docs.settings

# Keeps the versions that still fit pyproject.toml. To take the newest, delete requirements.txt first.
pin: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
		--group lint --group bench --no-annotate --custom-compile-command 'make pin' --output-file requirements.txt

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt | $(BIN)/uv
	@# Where git was told to make no symlinks, it wrote plain files in their place.
	@for name in schemas translators pipelines; do [ -d wireshift/$$name ] || ln -sf ../$$name wireshift/$$name; done
	$(INSTALL) --editable '.[report,analytics]'
	$(BIN)/python -m compileall -q wireshift wireshift/*/
	@touch $@

.venv/with-judge: .venv/installed
	$(INSTALL) --requirement ../shared/judge/requirements.txt
	@touch $@

.venv/with-%: .venv/installed
	$(INSTALL) --group $*
	@touch $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("wireshift needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $(addprefix --constraint ,$(wildcard requirements.txt)) uv
