# Each target makes its own virtual environment under .venv/, from requirements/.
PYTHON ?= python3
VENVS ?= .venv
# A folder of reference cases that are not ours to ship. Without it, their tests are skipped.
REFERENCE ?=

.PHONY: derive test lint bench
.PRECIOUS: $(VENVS)/%/ready

derive: $(VENVS)/derive/ready
	$(VENVS)/derive/bin/python -m derive build --shipped -o generated --catalogue docs/catalogue.md

test: $(VENVS)/test/ready
	$(VENVS)/test/bin/python -m pytest -q -n auto $(if $(REFERENCE),--reference=$(REFERENCE))

lint: $(VENVS)/test/ready
	$(VENVS)/test/bin/ruff check .
	$(VENVS)/test/bin/ruff format --check .
	$(VENVS)/test/bin/mypy
	$(VENVS)/test/bin/lint-imports

bench: $(VENVS)/bench/ready
	$(VENVS)/bench/bin/python -m benchmarks $(ARGS)

$(VENVS)/%/ready: $(wildcard requirements/*.txt)
	$(PYTHON) -m venv $(VENVS)/$*
	$(VENVS)/$*/bin/python -m pip install --quiet --requirement requirements/$*.txt
	touch $@
