"""Put a Jetson in one of its power modes."""

import logging
import re
from pathlib import Path

from firmware_config.errors import EdgeError
from firmware_config.provision.programs import run_program

log = logging.getLogger(__name__)

MODES_FILE = Path("/etc/nvpmodel.conf")
_MODE = re.compile(r"^< *POWER_MODEL +ID=(\d+) +NAME=(\S+) *>", re.MULTILINE)


def set_power_mode(mode: int | str, modes_file: Path = MODES_FILE) -> None:
    """`mode` is a name or an id. Both differ from board to board."""
    modes = _MODE.findall(modes_file.read_text())
    wanted = str(mode).upper()
    matches = [(number, name) for number, name in modes if wanted in (number, name.upper())]
    if not matches:
        names = ", ".join(name for _, name in modes)
        raise EdgeError(f"power_mode: this board has no mode {mode!r}; use one of {names}")
    number, name = matches[0]
    if name in run_program(["nvpmodel", "-q"], "nvpmodel cannot tell the power mode").split():
        return
    # Some changes ask to reboot. Agreeing at every start could reboot the device for ever.
    run_program(
        ["nvpmodel", "-m", number],
        f"power mode {name} was not set; run once: sudo nvpmodel -m {number}",
        input="no\n",
    )
    log.info("Power mode: %s", name)
