PYTHON ?= python3
BIN = .venv/bin
# On a Jetson, TensorRT is among the system's packages.
VENV_OPTIONS = $(if $(wildcard /etc/nv_tegra_release),--system-site-packages)
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint system-packages

demo: .venv/runtime-installed
	$(BIN)/edge-run --demo

test: lint system-packages
	$(BIN)/pytest -q

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system-packages:
	@PATH="$$PATH:/usr/sbin" command -v mosquitto >/dev/null && command -v cc >/dev/null \
		&& test -e /usr/include/alsa/asoundlib.h \
		|| { $(SUDO) apt-get update -q && $(SUDO) apt-get install -qy gcc libasound2-dev mosquitto; }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv

.venv/runtime-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip system-packages
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
