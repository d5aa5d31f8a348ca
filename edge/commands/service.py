"""edge-service: the steps that the installed package's units run."""

import compileall
import logging
import os
import re
import sys
from enum import Enum
from pathlib import Path

from edge.commands.command_line import run_command
from edge.commands.run import run_with
from edge.service.model_update import settings_in_force
from firmware_config.provision.identity import device_name
from firmware_config.provision.layout import CONFIG, STATE
from firmware_config.provision.native import build_pyalsaaudio, build_pycuda
from firmware_config.provision.power import set_power_mode
from firmware_config.provision.programs import run_program
from firmware_config.settings import load_settings, with_own_place

log = logging.getLogger(__name__)


class Step(str, Enum):
    prepare = "prepare"
    build = "build"
    listen = "listen"


def service(step: Step, config: Path = CONFIG) -> None:
    """As root, prepare what listening needs and build what can wait; as its own user, listen."""
    home = Path(sys.argv[0]).resolve().parents[1]
    if step is Step.prepare:
        build_pyalsaaudio(home)
        if (mode := load_settings(config).power_mode) is not None:
            set_power_mode(mode)
    elif step is Step.build:
        compileall.compile_dir(home / "lib", rx=re.compile("/tests/"), quiet=2)
        if build_pycuda(home, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))):
            restart = ["systemctl", "--no-block", "try-restart", "edge-seld.service"]
            run_program(restart, "pycuda is ready, and will be used from the next start")
    else:
        _listen(config)


def _listen(config: Path) -> None:
    settings = load_settings(config)
    state_dir = settings.state_dir or STATE
    name = device_name(settings.name, config.with_name("name"), state_dir)
    log.info("This device is %s", name)
    offered = load_settings(config, name=name, state_dir=state_dir)
    offered, place_faults = with_own_place(offered, config.with_name("place.toml"))
    for fault in place_faults:
        log.error("%s", fault)
    in_force, bundle_faults = settings_in_force(offered, state_dir)
    run_with(in_force, faults=place_faults + bundle_faults)


def main() -> None:
    run_command(service)
