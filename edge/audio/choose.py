"""Open a SOURCE: an audio file or `alsa:DEVICE`."""

from collections.abc import Sequence
from pathlib import Path

from edge.audio.file import FileSource
from edge.audio.source import Source
from edge.frontend.resample import check_rate
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from firmware_config.array import Array, MixerControl
from firmware_config.errors import EdgeError, needs_extra
from firmware_config.settings import ALSA_PREFIX


def open_stream(
    name: str, channels: int, front_end: FrontEndSettings, mixer: Sequence[MixerControl] = ()
) -> Source:
    """A card is asked for `channels` at the front end's rate, and to wake us once a block."""
    if not name.startswith(ALSA_PREFIX):
        return FileSource(Path(name))
    with needs_extra("alsa"):
        from edge.audio.alsa import AlsaSource

    period_s = BLOCK_FRAMES * front_end.hop_s
    device = name.removeprefix(ALSA_PREFIX)
    return AlsaSource(device, channels, front_end.sample_rate_hz, period_s, mixer)


def open_source(name: str, array: Array, front_end: FrontEndSettings) -> Source:
    """A stream that suits the array and the front end."""
    source = open_stream(name, array.wanted_channels, front_end, array.mixer)
    try:
        array.check_stream(source.channels, name)
        check_rate(source.rate_hz, front_end.sample_rate_hz, name)
    except EdgeError:
        source.close()
        raise
    return source
