# `make sweep` and `make test` each do their own set-up, once. Pass flags as ARGS="--smoke".
# Paths are relative, so that the checkout's own path may contain spaces.

BIN := .venv/bin
EXPERIMENT := kandy2
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

# Programs that set-up could not install system-wide are in .tools/bin.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: sweep test quick docs lint lock setup setup-dev setup-test prolog
.NOTPARALLEL:

sweep: setup
	$(BIN)/python -m orchestrator.sweep $(EXPERIMENT) $(ARGS)

# The tests start hundreds of processes, each of which would compile the source if bytecode is switched off.
# The first tests mostly wait for Ray, so the linters and the manual run beside them.
test: setup-test
	$(BIN)/python -m compileall -q orchestrator trainables datagen
	$(MAKE) lint docs & $(PYTEST) $(ARGS); status=$$?; wait $$! && exit $$status

quick: setup-dev
	$(PYTEST) -m "not ray and not slow" $(ARGS)

docs: setup-dev
	$(BIN)/python -m scripts.reference --check
	$(BIN)/python -m mkdocs build

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m scripts.branches
	$(BIN)/mypy
	$(BIN)/lint-imports

# The newest versions that pyproject.toml allows.
lock: setup
	$(BIN)/python -m scripts.lock

setup: prolog .venv/.installed

setup-dev: prolog .venv/.installed-dev

# The Python packages install beside the programs. Those stay in the foreground, where sudo can ask for a password.
setup-test: prolog
	@bash scripts/setup.sh venv
	$(MAKE) .venv/.installed-dev & $(MAKE) .tools/.seaweedfs .tools/.chromium .tools/.latex; \
	    status=$$?; wait $$! && exit $$status

prolog:
	@bash scripts/setup.sh prolog

.venv/.installed: pyproject.toml requirements.lock
	bash scripts/setup.sh python .
	@touch $@

.venv/.installed-dev: pyproject.toml requirements.lock
	bash scripts/setup.sh python '.[dev]'
	@touch .venv/.installed $@

.tools/.seaweedfs: pyproject.toml
	bash scripts/setup.sh seaweedfs
	@mkdir -p .tools && touch $@

.tools/.chromium: pyproject.toml
	bash scripts/setup.sh chromium
	@mkdir -p .tools && touch $@

.tools/.latex: pyproject.toml
	bash scripts/setup.sh latex
	@mkdir -p .tools && touch $@
