# uv provides the interpreter and the environment. PYTHON is a version or the path of an interpreter.
PYTHON ?= $(shell cat .python-version)
VENV ?= .venv
UV_VERSION := 0.14.1
PRIVATE_UV := $(CURDIR)/.uv/bin/uv
UV ?= $(or $(shell command -v uv),$(PRIVATE_UV))

# uv installs no bytecode, so Python must cache it: otherwise every run compiles TensorFlow's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: train test lint install install-dev venv uv

train: install
	"$(VENV)/bin/python" main.py --train=True $(ARGS)

test: install-dev
	"$(VENV)/bin/python" -m pytest $(ARGS)

lint: install-dev
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

install: venv
	"$(UV)" pip install --quiet --python "$(VENV)" -r requirements.txt

install-dev: venv
	"$(UV)" pip install --quiet --python "$(VENV)" -r requirements-dev.txt

# Creates VENV, or replaces one that another Python made.
venv: uv
	@expected=$$("$(UV)" run --quiet --no-project --python "$(PYTHON)" python --version) && \
	if [ "$$("$(VENV)/bin/python" --version 2>/dev/null)" != "$$expected" ]; then \
		echo "Creating $(VENV) with $$expected. The first installation of the requirements takes a few minutes."; \
		"$(UV)" venv --quiet --clear --seed --python "$(PYTHON)" "$(VENV)"; \
	fi

# python3 runs outside this directory, where pyenv would require the version in .python-version.
uv:
	@if ! "$(UV)" --version >/dev/null 2>&1; then \
		[ "$(UV)" = "$(PRIVATE_UV)" ] || { echo "UV=$(UV) does not run." >&2; exit 1; }; \
		echo "Installing uv in .uv"; \
		cd / && python3 -m venv --clear "$(CURDIR)/.uv" && \
		"$(CURDIR)/.uv/bin/python" -m pip install --quiet uv==$(UV_VERSION); \
	fi
