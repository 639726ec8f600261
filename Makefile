PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: bench demo demo-model test test-bench test-deployment lint reference

demo: $(VENV)/.plain
	$(BIN)/radscore demo $(ARGS)

# One process more than two cores, since the service's tests spend much of their time waiting.
test: $(VENV)/.dev
	@test -f $(VENV)/.reference || $(MAKE) reference >$(VENV)/reference.log 2>&1 \
		|| echo "pyradiomics did not build (see $(VENV)/reference.log): its tests will be skipped."
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

# The README's and docs/deployment.md's commands, on the last commit and a throw-away Debian.
# It needs root, and Debian's debootstrap, systemd-container and slirp4netns.
test-deployment: $(VENV)/.dev
	$(BIN)/pytest tests/deploy/slow $(ARGS)

# docs/benchmarks.md's commands, which take about an hour.
test-bench: $(VENV)/.dev
	$(BIN)/pytest --capture=no tests/manual/slow $(ARGS)

bench: $(VENV)/.dev reference
	$(BIN)/python benchmarks/run.py $(ARGS)

demo-model: $(VENV)/.dev
	$(BIN)/python tools/train_demo_model.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pyradiomics needs Python 3.11, a C compiler, and NumPy while it builds.
reference: $(VENV)/.dev
	$(INSTALL) --no-build-isolation pyradiomics
	touch $(VENV)/.reference

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[training,cluster,dev]'
	touch $@ $(VENV)/.plain
