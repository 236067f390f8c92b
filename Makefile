# `make demo` and `make test` each set up what they need in .venv. They need Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint release-check

demo: $(VENV)/.installed
	$(BIN)/surelabel demo --out demo-run

test: $(VENV)/.installed-dev browser
	$(BIN)/python -m pytest -n 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel and a git install, each in a clean environment outside the checkout, must run the demo.
release-check: $(VENV)/.installed-dev
	PYTHON=$(PYTHON) BIN=$(abspath $(BIN)) bash .ci/release-check

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@

# The review page's tests drive Chromium: the system's, else Debian's package, else Playwright's own build.
.PHONY: browser
browser: $(VENV)/.installed-dev
	@{ command -v chromium || command -v google-chrome; } >/dev/null \
	  || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	  || $(BIN)/playwright install chromium
