PYTHON ?= python3
UV ?= uv
# The product, and the product with the tools that test it.
RUN = .venv/requirements.txt
DEV = .venv-dev/requirements-dev.txt

.PHONY: demo serve bench test faults lint pin

demo: $(RUN)
	@.venv/bin/python manage.py demo

serve: $(RUN)
	@exec .venv/bin/python manage.py serve $(ARGS)

bench: $(RUN)
	.venv/bin/python -m benchmarks.peers $(ARGS)

test: $(DEV)
	.venv-dev/bin/python -m pytest $(ARGS)

faults: $(DEV)
	FAULT_POINTS=10 .venv-dev/bin/python -m pytest tests/faults $(ARGS)

lint: $(DEV)
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

# Needs uv. Keeps the pins that still fit pyproject.toml; ARGS=--upgrade moves them all.
COMPILE = $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS)
pin:
	$(COMPILE) -o requirements.txt
	$(COMPILE) --extra dev --constraint requirements.txt -o requirements-dev.txt

# A virtualenv's copy of its requirements records that they are installed.
$(RUN): requirements.txt
$(DEV): requirements-dev.txt
$(RUN) $(DEV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	@echo "Installing $(@F) into $(@D). This takes about a minute."
	@test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $(@F)
	@cp $(@F) $@
