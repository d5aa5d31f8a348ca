"""Set the capture controls that an array needs on its card."""

from collections.abc import Sequence
from contextlib import closing

import alsaaudio

from firmware_config.array import MixerControl


def set_mixer(device: str, controls: Sequence[MixerControl]) -> tuple[list[str], list[str]]:
    """Returns the controls that had to be changed, and those that could not be, with the cause.

    `device` names the card's control interface, such as hw:1.
    """
    changed, failed = [], []
    for each in controls:
        name = f"'{each.control}',{each.index}"
        try:
            with closing(alsaaudio.Mixer(each.control, each.index, device=device)) as mixer:
                before = _state(mixer)
                mixer.setvolume(each.volume_percent, pcmtype=alsaaudio.PCM_CAPTURE)
                if _has_switch(mixer):
                    mixer.setrec(1)
                if _state(mixer) != before:
                    changed.append(name)
        except alsaaudio.ALSAAudioError as error:
            failed.append(f"{name} ({error})")
    return changed, failed


def _has_switch(mixer: alsaaudio.Mixer) -> bool:
    return any("Capture" in switch for switch in mixer.switchcap())


def _state(mixer: alsaaudio.Mixer) -> tuple[list[int], list[int]]:
    return mixer.getvolume(alsaaudio.PCM_CAPTURE), mixer.getrec() if _has_switch(mixer) else []
