"""Render one source in a room, with noise and often a rival, into the features the device makes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from edge.classify.features import Normaliser, source_features
from edge.frontend.fixed import to_q23
from edge.frontend.gcc import phasors
from edge.frontend.mel import LogMel
from edge.frontend.stft import Spectra, Stft
from edge.inference.manifest import ModelDescription
from edge.localize.beam import Beam
from edge.localize.masks import audible, divide_bins
from train.clips import augment
from train.clips.library import Library
from train.clips.rooms import RESPONSE_S, Room, random_room
from train.run import Example

_UNKNOWN_SHARE = 0.27
_WARPED_SHARE = 0.04
_OCTAVES = 0.4
_ELSEWHERE_SHARE = 0.45
_LEAD_FRAMES = 16  # Noise before the sound, from which the floor is taken.
_ROOMS = 48
_AIM_ERROR = 0.05  # Radians by which a track misses its source, in each axis.


class _Sound(NamedTuple):
    samples: np.ndarray
    speed: float

    @property
    def length(self) -> int:
        return int(len(self.samples) / self.speed)


class Examples:
    """An endless stream. With `varied` off, clips keep their own pitch, speed and colour."""

    def __init__(
        self, library: Library, description: ModelDescription, seed: list[int], varied: bool = True
    ) -> None:
        self._library, self._description, self._varied = library, description, varied
        self._front_end = description.front_end
        self._rng = np.random.default_rng(seed)
        self._rooms: list[Room] = []
        self._stages: dict[int, tuple[Stft, LogMel]] = {}
        self._noise = self._rng.standard_normal(1 << 20, np.float32).view(np.complex64)
        self._step_samples = description.step_frames * self._front_end.hop_samples
        self._longest = description.memory_steps * self._step_samples

    def __iter__(self) -> Iterator[Example]:
        while True:
            yield self.render(self._draw_label())

    def render(self, label: int) -> Example:
        rng, room = self._rng, self._draw_room()
        sound = self._draw_sound(label)
        # A track is fed from just before its onset, or later if it was found late.
        onset = int(rng.uniform(-0.25, 0.9) * self._step_samples) if sound.length > 4000 else 1024
        frames = (onset + sound.length) // self._front_end.hop_samples + int(rng.integers(10, 28))
        frames = min(frames, self._longest // self._front_end.hop_samples)
        spectra, rival_from = self._listen(room, sound, onset, _LEAD_FRAMES + frames)
        return self._example(self._planes(room, spectra, rival_from), label)

    def _draw_label(self) -> int:
        unknown = len(self._library.classes)
        can_teach_unknown = self._varied or self._library.folders[unknown]
        if can_teach_unknown and self._rng.random() < _UNKNOWN_SHARE:
            return unknown
        present = [label for label in range(unknown) if self._library.folders[label]] or [unknown]
        return present[self._rng.integers(len(present))]

    def _draw_room(self) -> Room:
        if len(self._rooms) < _ROOMS or self._rng.random() < 0.03:
            room = random_room(self._rng, self._front_end.sample_rate_hz)
            self._rooms = [*self._rooms[-_ROOMS:], room]
        return self._rooms[self._rng.integers(len(self._rooms))]

    def _draw_sound(self, label: int) -> _Sound:
        rng, unknown = self._rng, len(self._library.classes)
        if not self._varied:
            return _Sound(augment.excerpt(self._library.draw(label, rng), rng, self._longest), 1.0)
        octaves = rng.uniform(-1, 1) * (0.6 if label == unknown else _OCTAVES)
        if label == unknown and (rng.random() < _WARPED_SHARE or not self._library.folders[label]):
            # A named sound at a wholly different speed is a near miss, which sharpens the class.
            label, octaves = int(rng.integers(unknown)), rng.choice([-1, 1]) * rng.uniform(1, 1.5)
        speed = 2.0**octaves
        sound = augment.excerpt(self._library.draw(label, rng), rng, int(self._longest * speed))
        if rng.random() < _ELSEWHERE_SHARE:
            sound = augment.recorded_elsewhere(sound, rng, self._front_end.sample_rate_hz)
        return _Sound(augment.degrade(sound, rng), speed)

    def _listen(self, room: Room, sound: _Sound, onset: int, frames: int) -> tuple[Spectra, int]:
        """The array's spectra, and the frame from which a rival track competes for the bins."""
        rng, settings = self._rng, self._front_end
        length = (frames - 1) * settings.hop_samples + settings.fft_samples
        lead = _LEAD_FRAMES * settings.hop_samples + settings.fft_samples // 2
        size = fft.next_fast_len(length + int(RESPONSE_S * settings.sample_rate_hz), real=True)
        hz = fft.rfftfreq(size, 1 / settings.sample_rate_hz).astype(np.float32)
        mixture = self._place(sound, lead + onset, length, room.responses[0], hz, size)
        rival_from, case = frames, rng.random()
        if case < 0.5:
            rival_onset = lead + max(0, int(rng.uniform(-0.5, 0.6) * min(sound.length, 16000)))
            rival = self._draw_sound(self._draw_label())
            tracked = case < 0.42 and len(room.geometry.positions_m) > 1
            gain_db = rng.uniform(-10, 7) if tracked else rng.uniform(-18, -4)
            placed = self._place(rival, rival_onset, length, room.responses[1], hz, size)
            mixture += placed * 10 ** (gain_db / 20)
            if tracked:
                rival_from = rival_onset // settings.hop_samples + int(rng.integers(-4, 10))
        elif case < 0.58:
            rival_from = 0  # A source that has fallen silent still has its track for a while.
        snr_db = rng.uniform(3, 25) if rng.random() < 0.65 else rng.uniform(25, 60)
        mixture += self._background(len(mixture), hz, size) * 10 ** (-snr_db / 20)
        audio = fft.irfft(mixture, size)[:, :length]
        stft, _ = self._stages_for(len(audio))
        stft.reset()
        spectra = stft.process(to_q23(audio * (0.5 / np.abs(audio).max())))
        assert spectra is not None
        return spectra, rival_from

    def _place(
        self, sound: _Sound, onset: int, end: int, response: np.ndarray, hz: np.ndarray, size: int
    ) -> np.ndarray:
        """The spectrum at each microphone of a sound of unit RMS between `onset` and `end`."""
        samples = sound.samples[: max(1, int((end - onset) * sound.speed))]
        padded = np.pad(samples, (int(onset * sound.speed), 0))
        spectrum = augment.spectrum_at_speed(padded, sound.speed, size)
        if self._varied:
            spectrum *= augment.colouring(self._rng, hz)
        return _with_energy(spectrum, len(samples) / sound.speed, size) * fft.rfft(response, size)

    def _background(self, microphones: int, hz: np.ndarray, size: int) -> np.ndarray:
        rng = self._rng
        start = rng.integers(len(self._noise) - microphones * len(hz))
        noise = self._noise[start : start + microphones * len(hz)].reshape(microphones, -1)
        shaped = noise * augment.smooth_curve(rng, hz, rng.uniform(0, 4), rng.uniform(-6, 0))
        return _with_energy(shaped, size * microphones, size)

    def _planes(self, room: Room, spectra: Spectra, rival_from: int) -> np.ndarray:
        rng, microphones = self._rng, spectra.power.shape[1]
        summed = spectra.power.sum(axis=1)
        power = np.ldexp(summed + 1, 2 * spectra.exponent[:, None]).astype(np.float32)
        floor = power[: _LEAD_FRAMES - 4].mean(axis=0) * np.float32(10 ** rng.uniform(-0.3, 0.15))
        if rng.random() < 0.12:
            floor *= 0.01  # A sound at the very start meets a floor that is not yet known.
        heard = spectra.frames(_LEAD_FRAMES, len(summed))
        beam, unit = Beam(room.geometry, self._front_end), phasors(heard)
        aims = room.directions + rng.normal(0, _AIM_ERROR, (2, 3))
        aims = aims[: 2 if rival_from < len(summed) else 1]
        coherences = beam.steer(unit, aims).coherence
        coherences[1:, : max(0, rival_from - _LEAD_FRAMES)] = -1
        own = divide_bins(coherences)[0] * audible(power[_LEAD_FRAMES:], floor)
        _, log_mel = self._stages_for(microphones)
        return source_features(log_mel, summed[_LEAD_FRAMES:], heard.exponent, own)

    def _example(self, planes: np.ndarray, label: int) -> Example:
        description = self._description
        width = description.step_frames
        steps = min(len(planes) // width, description.memory_steps)
        normalise = Normaliser(description.normalisation)
        features = np.zeros((2, description.memory_steps * width, planes.shape[-1]), np.float32)
        for start in range(0, steps * width, width):
            features[:, start : start + width] = normalise(planes[start : start + width])
        return Example(features, label, steps)

    def _stages_for(self, microphones: int) -> tuple[Stft, LogMel]:
        if microphones not in self._stages:
            settings = self._front_end
            self._stages[microphones] = Stft(settings, microphones), LogMel(settings, microphones)
        return self._stages[microphones]


def _with_energy(spectrum: np.ndarray, energy: float, size: int) -> np.ndarray:
    """Scale so that the squares of the `size` samples sum to `energy`."""
    return spectrum * float(np.sqrt(energy * size / 2) / (np.linalg.norm(spectrum) + 1e-9))
