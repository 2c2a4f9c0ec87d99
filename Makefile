PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export SITE

.PHONY: demo test lint arm graphs

demo: $(VENV)/.demo
	$(BIN)/trainer demo $${SITE:+"$$SITE"}

test: $(VENV)/.dev
	@sh scripts/install-test-programs.sh
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

arm: $(VENV)/.dev
	$(BIN)/python -m benchmarks.arm

graphs: $(VENV)/.dev
	$(BIN)/python -m export.traced

# A marker file for each extra that is installed.
$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	sh scripts/install-torch.sh $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
