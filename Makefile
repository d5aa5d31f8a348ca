PYTHON ?= python3
BIN = .venv/bin
# On a Jetson, TensorRT is among the system's packages.
VENV_OPTIONS = $(if $(wildcard /etc/nv_tegra_release),--system-site-packages)
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) apt-get -qy --no-install-recommends

.PHONY: demo test lint system-packages

demo: .venv/runtime-installed
	$(BIN)/edge-run --demo

test: lint system-packages
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist loadgroup

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system-packages:
	@PATH="$$PATH:/usr/sbin" command -v mosquitto >/dev/null && command -v cc >/dev/null \
		&& test -e /usr/include/alsa/asoundlib.h && command -v systemd-analyze >/dev/null \
		|| { $(APT) update && $(APT) install gcc libc6-dev libasound2-dev mosquitto systemd; }
	@# Ubuntu has no such packages. There the pages' tests are skipped for a browser that is missing.
	@command -v chromium-headless-shell >/dev/null || command -v chromium >/dev/null \
		|| ! grep -qx ID=debian /etc/os-release \
		|| { $(APT) update && $(APT) install chromium-headless-shell; }
	@command -v firefox-esr >/dev/null || command -v firefox >/dev/null \
		|| ! grep -qx ID=debian /etc/os-release \
		|| { $(APT) update && $(APT) install firefox-esr; }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv

.venv/runtime-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip system-packages
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
