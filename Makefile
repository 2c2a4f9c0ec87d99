PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
# Home Assistant pins its libraries, so it needs an environment of its own.
HASS ?= homeassistant==2026.12.4
HASS_VENV ?= .venv-home-assistant
export SITE

.PHONY: demo test lint arm graphs kills home-assistant

demo: $(VENV)/.demo
	$(BIN)/trainer demo $${SITE:+"$$SITE"}

# Three workers on two cores, since many tests wait for a daemon. The commands that they start share one bytecode.
# All run at the lowest priority, or they would starve the box's own jobs, which do.
test: $(VENV)/.dev
	@sh scripts/install-test-programs.sh
	@$(BIN)/python -m compileall -q edge export trainer
	OMP_NUM_THREADS=1 nice -n 19 $(BIN)/pytest -n 3 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

arm: $(VENV)/.dev
	$(BIN)/python -m benchmarks.arm

graphs: $(VENV)/.dev
	$(BIN)/python -m export.traced

kills: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m tests.history.kills 100

# With no network but loopback, so that Home Assistant reaches nobody.
home-assistant: $(VENV)/.dev
	@sh scripts/install-test-programs.sh
	test -x $(HASS_VENV)/bin/python || $(PYTHON) -m venv $(HASS_VENV)
	$(HASS_VENV)/bin/python -m pip install --quiet $(HASS)
	$(HASS_VENV)/bin/python -m pip install --quiet $$($(HASS_VENV)/bin/python tests/home_assistant/requirements.py)
	unshare $$([ "$$(id -u)" = 0 ] || echo --map-root-user) --net sh -c 'ip link set lo up && exec "$$@"' sh \
		env HASS_PROGRAM=$(abspath $(HASS_VENV))/bin/hass OMP_NUM_THREADS=1 $(BIN)/pytest tests/home_assistant

# A marker file for each extra that is installed.
$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	sh scripts/install-torch.sh $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
