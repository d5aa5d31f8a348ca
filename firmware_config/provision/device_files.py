"""A workstation's settings, rewritten as the files of /etc/edge-seld."""

import logging
from pathlib import Path

import tomli_w

from firmware_config.array_file import load_array
from firmware_config.errors import EdgeError
from firmware_config.provision.layout import CONFIG, HOME, STATE
from firmware_config.settings import ALSA_PREFIX, Settings

log = logging.getLogger(__name__)

_ARRAY_FILE = "array.toml"


def device_files(settings: Settings, config: Path) -> dict[str, bytes]:
    """Contents by name. Files are named after their keys, so no name is the user's text."""
    if not (settings.source or "").startswith(ALSA_PREFIX):
        raise EdgeError(
            f'{config}: a device listens to a sound card; set source = "alsa:hw:CARD=NAME", '
            "with a name that edge-doctor or arecord -l gives"
        )
    if not settings.array:
        raise EdgeError(f"{config}: no array; set array to a preset's name or an array file")
    stored = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for key in ("state_dir", "duration", "tracks"):
        if stored.pop(key, None):
            log.warning("%s: %s is left out, as it does not apply to the service", config, key)
    if settings.clips:
        stored["clips"] = str(STATE / "clips")  # The service can write nowhere else.
        log.info("Clips will be kept in %s", stored["clips"])
    # A preset becomes a file too, so that calibrating is a matter of replacing it.
    array = load_array(settings.array).model_dump(mode="json", exclude_defaults=True)
    files = {_ARRAY_FILE: tomli_w.dumps(array).encode()}
    for key, path in settings.files().items():
        if key not in ("array", "model"):
            stored[key], files[key] = key, path.read_bytes()
    stored |= {"array": _ARRAY_FILE, "model": str(HOME / "bundle"), "state_dir": str(STATE)}
    return files | {CONFIG.name: tomli_w.dumps(stored).encode()}
