# Every target sets up .venv by itself. It needs Python 3.11 or later; choose one with `make PYTHON=...`.
NEW_ENOUGH = import sys; sys.exit(sys.version_info < (3, 11))
PYTHON := $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$python && break; done)
ifeq ($(PYTHON),)
$(error Bothways needs Python 3.11 or later on the PATH)
endif

BIN = .venv/bin
# Named after what is to be installed, so that only a change to that installs again.
INSTALLED := .venv/installed-$(shell $(PYTHON) -c 'import tomllib, zlib; \
	wanted = tomllib.load(open("pyproject.toml", "rb"))["project"], open("constraints.txt").read(); \
	print(zlib.crc32(ascii(wanted).encode()))')

.PHONY: help install demo test simulate bench lint format docs constraints

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 14

install: $(INSTALLED) ## Install Bothways and the development tools in .venv

demo: install ## Sync two simulated repositories; FOLDER=path loads your own files
	@$(BIN)/bothways demo $(if $(FOLDER),"$$FOLDER")

test: install ## Run the tests; ARGS="tests/cli -k sync" chooses some
	$(BIN)/pytest $(ARGS)

simulate: install ## Run the seeded simulation; ARGS="--seeds 20000" runs more, ARGS="--replay 17" shows one
	$(BIN)/python -m tests.simulation $(ARGS)

bench: install ## Measure all that docs/performance.md quotes; ARGS="sync --small" tries a part quickly
	$(BIN)/python -m bench $(ARGS)

lint: install ## Check style, formatting, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: install ## Rewrite the tables in docs/configuration.md from the settings models
	$(BIN)/python -m bothways.settings.reference docs/configuration.md
	$(BIN)/python -m bothways.settings.reference docs/solr.md
	$(BIN)/python -m bothways.settings.reference docs/migration.md
	$(BIN)/python -m bothways.settings.reference docs/jcr.md
	$(BIN)/python -m bothways.settings.reference docs/cmis.md

constraints: ## Pin the versions that are now in .venv
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(INSTALLED): | $(BIN)/pip
	@echo "Installing Bothways in .venv. This takes a minute or two, once."
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[all,dev]'
	@rm -f .venv/installed-*
	@touch $@
