# `make demo` and `make test` each set up what they need in .venv. They need Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
WORKERS ?= 2
LOWEST ?= .venv-lowest
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(CONSTRAINTS)

.PHONY: demo docs test test-slow test-lowest lint release-check

demo: $(VENV)/.installed
	$(BIN)/surelabel demo --out demo-run

test: $(VENV)/.installed-dev browser
	$(BIN)/python -m pytest -n $(WORKERS) -m "not slow"

# The long simulations, which show that the guarantees hold, and the other tests that take many seconds.
test-slow: $(VENV)/.installed-dev browser
	$(BIN)/python -m pytest -n $(WORKERS) -m slow

# The same tests with every dependency at the lowest version that pyproject.toml admits.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest-versions > $(LOWEST)/constraints.txt
	$(MAKE) test test-slow VENV=$(LOWEST) CONSTRAINTS=$(LOWEST)/constraints.txt

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# The wheel and a git install, each in a clean environment outside the checkout, must run the demo and the tutorial.
release-check: $(VENV)/.installed-dev
	PYTHON=$(PYTHON) BIN=$(abspath $(BIN)) bash .ci/release-check

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS)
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
