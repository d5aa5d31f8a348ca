"""Live capture from a sound card, through overruns, stalls and unplugging."""

import logging
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import alsaaudio
import numpy as np

from edge.audio.alsa_errors import is_misspelt, silence_libasound
from edge.audio.capture_clock import CaptureClock
from edge.audio.mixer import set_mixer
from edge.audio.pcm import FORMATS, decode
from edge.audio.source import CARD_RETRY_S, CardAbsent, Chunk, Source
from firmware_config.array import MixerControl
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_BUFFER_PERIODS = 16  # More rides out a longer hold-up; a USB card's buffer ends at about 2 s.
_WAIT_S = 0.25  # Shorter answers a signal sooner while no audio comes, and wakes more often.
_STALL_S = 1.5  # Shorter reopens a stuck card sooner, and a slow starter needlessly.


class AlsaSource(Source):
    """ALSA swaps the rate, count and format without a word, so what it granted is read back."""

    live = True

    def __init__(
        self,
        device: str,
        channels: int,
        rate_hz: int,
        period_s: float,
        mixer: Sequence[MixerControl] = (),
    ) -> None:
        self._mixer = mixer
        self.name, self._device, self._period_s = f"alsa:{device}", device, period_s
        self.channels, self.rate_hz, self.format_name = channels, rate_hz, FORMATS[0]
        self._pcm: alsaaudio.PCM | None = None
        silence_libasound()
        try:
            self._negotiate()
            self._open()
        except alsaaudio.ALSAAudioError as error:
            raise (EdgeError if is_misspelt(device, error) else CardAbsent)(
                f"{self.name}: cannot be opened ({error}); check the name against `arecord -L` "
                f"(cards here: {', '.join(alsaaudio.cards()) or 'none'}), the cable, "
                "and that no other program holds the card"
            ) from error
        log.info("%s: %d channels, %d Hz, %s", self.name, *self._granted)

    @property
    def _granted(self) -> tuple[int, int, str]:
        return self.channels, self.rate_hz, self.format_name

    def __iter__(self) -> Iterator[Chunk]:
        clock = CaptureClock(_BUFFER_PERIODS * self._period_s)
        last_data, interrupted = time.monotonic(), False
        while True:
            data = self._read(stalled=time.monotonic() - last_data > _STALL_S)
            now = time.monotonic()
            if not data:
                if data is None:
                    interrupted, last_data = True, now
                yield Chunk(np.empty((0, self.channels), np.int16), broken=data is None)
                continue
            if self.fault:
                log.info("%s: open again", self.name)
                self.fault = None
            if interrupted:
                data += self._backlog()
            samples = decode(data, self.format_name, self.channels)
            length_s, last_data = len(samples) / self.rate_hz, now
            if interrupted:
                lost = max(1, round(clock.resume(length_s, now) * self.rate_hz))
                interrupted = False
                yield Chunk(samples, lost, time.time())
            else:
                yield Chunk(samples, 0, time.time() - clock.advance(length_s, now))

    def close(self) -> None:
        if self._pcm:
            self._pcm.close()
            self._pcm = None

    def _read(self, stalled: bool) -> bytes | None:
        """What the card has, after a short wait at most. None when the stream was broken."""
        if self._pcm is None:
            time.sleep(CARD_RETRY_S)
            with suppress(alsaaudio.ALSAAudioError):
                self._open()
            return None
        try:
            self._wait(self._pcm)
            length, data = self._pcm.read()
            if length == 0 and stalled:
                raise alsaaudio.ALSAAudioError("it delivers no audio")
        except alsaaudio.ALSAAudioError as error:
            if not self.fault:
                self.fault = f"{self.name}: lost ({error}); trying to open it again"
                log.warning("%s", self.fault)
            self.close()
            return None
        if length < 0:
            self.overruns += 1
            log.warning("%s: overrun; some audio was lost", self.name)
            return None
        return data

    def _wait(self, pcm: alsaaudio.PCM) -> None:
        """Sleep until a whole period is there. Only a read starts the stream."""
        if pcm.state() != alsaaudio.PCM_STATE_RUNNING or not 0 <= pcm.avail() < self._period:
            return
        # A plug-in clears its wake-up only when asked about it, so without asking this would spin.
        ready = self._poller.poll(_WAIT_S * 1000)
        if len(ready) < len(self._unready):  # ALSA wants an entry for each descriptor.
            ready = list((self._unready | dict(ready)).items())
        pcm.polldescriptors_revents(ready)

    def _backlog(self) -> bytes:
        """What else is already buffered, which would otherwise be counted as lost as well."""
        parts: list[bytes] = []
        with suppress(alsaaudio.ALSAAudioError):  # The next read meets it again.
            while self._pcm and len(parts) < _BUFFER_PERIODS and (part := self._pcm.read()[1]):
                parts.append(part)
        return b"".join(parts)

    def _request(self) -> alsaaudio.PCM:
        return alsaaudio.PCM(
            alsaaudio.PCM_CAPTURE,
            alsaaudio.PCM_NONBLOCK,
            device=self._device,
            rate=self.rate_hz,
            channels=self.channels,
            format=getattr(alsaaudio, f"PCM_FORMAT_{self.format_name}"),
            periodsize=round(self._period_s * self.rate_hz),
            periods=_BUFFER_PERIODS,
        )

    def _negotiate(self) -> None:
        pcm = self._request()
        try:
            offered, info = pcm.getformats(), pcm.info()
        finally:
            pcm.close()
        usable = [name for name in FORMATS if name in offered]
        if not usable:
            raise EdgeError(
                f"{self.name}: offers only {', '.join(offered)}; use a card that has one of "
                f"{', '.join(FORMATS)}, or let ALSA convert with a plughw: device"
            )
        self.channels, self.rate_hz, self.format_name = info["channels"], info["rate"], usable[0]

    def _open(self) -> None:
        pcm = self._request()
        info = pcm.info()
        granted = info["channels"], info["rate"], info["format_name"]
        if granted != self._granted:
            pcm.close()
            raise EdgeError(
                f"{self.name}: now gives (channels, rate, format) {granted} in place of "
                f"{self._granted}; check that it is the same card, and start again"
            )
        self._set_mixer(info["card_no"])
        self._pcm, self._poller, self._period = pcm, select.poll(), info["period_size"]
        self._unready: dict[int, int] = {}
        for descriptor, events in pcm.polldescriptors():
            self._poller.register(descriptor, events)
            self._unready[descriptor] = 0

    def _set_mixer(self, card: int) -> None:
        """At every open, since a card that was unplugged has forgotten its settings."""
        # A plug-in belongs to no card, and its controls go by its own name.
        changed, failed = set_mixer(f"hw:{card}" if card >= 0 else self._device, self._mixer)
        self.mixer_changed, self.mixer_failed = changed, failed
        if changed:
            log.info("%s: set the mixer's %s", self.name, " and ".join(changed))
        if failed:
            log.warning("%s: cannot set the mixer's %s", self.name, " and ".join(failed))
