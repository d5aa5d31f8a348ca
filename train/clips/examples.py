"""Play mixtures in rooms, and make of them the features that the device would make for a track."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from edge.classify.features import Normaliser, source_features
from edge.classify.tagger_features import WINDOW_SAMPLES
from edge.frontend.fixed import to_q23
from edge.frontend.gcc import phasors
from edge.frontend.mel import LogMel
from edge.frontend.stft import Spectra, Stft
from edge.inference.manifest import ModelDescription
from edge.localize.beam import Beam
from edge.localize.masks import audible, divide_bins
from train.clips import augment
from train.clips.library import Library
from train.clips.mixtures import Mixture, Mixtures, add_sounds
from train.clips.rooms import RESPONSE_S, Placement, random_placement
from train.run import Example
from train.sets.clip import Clip

# From windows of a track's dry sound, to the embeddings that the network is taught to predict.
Teacher = Callable[[list[np.ndarray]], np.ndarray]

_TEACHER_STEPS = 10  # More often teaches more for each example, and renders slower.
_LEAD_FRAMES = 16  # Before the track's first step. The noise floor is taken from them.
_PLACEMENTS, _NEW_PLACEMENT_SHARE = 32, 0.03
_FFT_GRAIN = 8192  # With few sizes, a response's spectrum is used again.
_AIM_ERROR = 0.05  # Radians by which a track misses its source, in each axis.
_GLITCH_SHARE = 0.06


class Lesson(NamedTuple):
    """An example with targets for each step."""

    features: np.ndarray  # (2, steps * step_frames, bands)
    active: np.ndarray  # (steps, outputs)
    weights: np.ndarray  # (steps, outputs)
    taught_steps: np.ndarray  # Those at which the teacher's windows end.
    embeddings: np.ndarray  # (taught steps, size)


class Examples:
    """With `varied` off, clips keep their own pitch, speed and colour."""

    def __init__(
        self,
        library: Library,
        description: ModelDescription,
        seed: list[int],
        varied: bool = True,
        teacher: Teacher | None = None,
    ) -> None:
        self._library, self._description, self._teacher = library, description, teacher
        settings = self._front_end = description.front_end
        rng = self._rng = np.random.default_rng(seed)
        self._lead = _LEAD_FRAMES * settings.hop_samples + settings.fft_samples // 2
        self._step = description.step_frames * settings.hop_samples
        self._mixtures = Mixtures(library, description, rng, self._lead, varied)
        self._placements: list[tuple[Placement, Beam]] = []
        self._stages: dict[int, tuple[Stft, LogMel]] = {}
        self._noise = rng.standard_normal(1 << 20, np.float32)

    def lesson(self) -> Lesson:
        mixture = self._mixtures.draw()
        features, dry = self._render(mixture)
        return Lesson(features, *self._mixtures.targets(mixture), *self._teach(dry, mixture.steps))

    def example(self) -> Example:
        """One sound that begins a track, for scoring."""
        return self._padded(self._mixtures.alone())

    def plain_example(self, clip: Clip) -> Example:
        return self._padded(self._mixtures.plain(clip))

    def _padded(self, mixture: Mixture) -> Example:
        features, _ = self._render(mixture)
        missing = (self._description.memory_steps - mixture.steps) * self._description.step_frames
        padded = np.pad(features, ((0, 0), (0, missing), (0, 0)))
        return Example(padded, mixture.sounds[0].label, mixture.steps)

    def _render(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
        """The features, and the track's own dry sound."""
        settings, (placement, beam) = self._front_end, self._draw_placement()
        frames = _LEAD_FRAMES + mixture.steps * self._description.step_frames
        length = (frames - 1) * settings.hop_samples + settings.fft_samples
        dry = add_sounds([*mixture.sounds, *filter(None, [mixture.background])], self._lead, length)
        audio = self._hear(placement, mixture, dry)
        stft, _ = self._stages_for(len(audio))
        stft.reset()
        spectra = stft.process(to_q23(audio * (0.5 / np.abs(audio).max())))
        assert spectra is not None
        levels = self._log_mel(placement, beam, spectra, self._rival_from(mixture))
        normalise = Normaliser(self._description.normalisation)
        steps = [normalise(step) for step in np.split(levels, mixture.steps)]
        return np.concatenate(steps, axis=1, dtype=np.float16), dry

    def _draw_placement(self) -> tuple[Placement, Beam]:
        rng, settings = self._rng, self._front_end
        if len(self._placements) < _PLACEMENTS or rng.random() < _NEW_PLACEMENT_SHARE:
            new = random_placement(rng, settings.sample_rate_hz, self._library.rooms)
            self._placements = [
                *self._placements[-_PLACEMENTS:],
                (new, Beam(new.geometry, settings)),
            ]
        return self._placements[rng.integers(len(self._placements))]

    def _hear(self, placement: Placement, mixture: Mixture, dry: np.ndarray) -> np.ndarray:
        rng, rate_hz, length = self._rng, self._front_end.sample_rate_hz, len(dry)
        size = -(-(length + int(RESPONSE_S * rate_hz)) // _FFT_GRAIN) * _FFT_GRAIN
        responses = placement.spectra(size)
        spectrum = fft.rfft(dry, size) * responses[0]
        microphones = len(spectrum)
        if mixture.rival:
            rival = fft.rfft(add_sounds([mixture.rival], self._lead, length), size) * responses[1]
            # One microphone cannot tell a rival from the track, so there it is kept faint.
            spectrum += rival if microphones > 1 else rival * 0.15
        snr_db = rng.uniform(4, 25) if rng.random() < 0.55 else rng.uniform(25, 55)
        if mixture.background and mixture.sounds:
            snr_db -= 20 * np.log10(mixture.background.samples.std() + 1e-3) * rng.uniform(0.6, 1)
        spectrum += self._coloured_noise(microphones, size) * float(10 ** (-snr_db / 20))
        audio = fft.irfft(spectrum, size)[:, :length]
        if mixture.surround is not None:
            for row in audio:
                row += np.resize(np.roll(mixture.surround, rng.integers(rate_hz // 20)), length)
        if rng.random() < _GLITCH_SHARE:
            augment.glitch(audio[:, self._lead :], rng)
        return audio

    def _coloured_noise(self, microphones: int, size: int) -> np.ndarray:
        """The spectra of `size` samples at unit RMS."""
        rng, noise = self._rng, self._noise.view(np.complex64)
        hz = fft.rfftfreq(size, 1 / self._front_end.sample_rate_hz)
        start = rng.integers(len(noise) - microphones * len(hz))
        colour = augment.smooth_curve(rng, hz, rng.uniform(0, 4), rng.uniform(-6, 0))
        colour *= size / 2 / np.linalg.norm(colour)
        return noise[start : start + microphones * len(hz)].reshape(microphones, -1) * colour

    def _rival_from(self, mixture: Mixture) -> int | None:
        """The frame from which another track competes for the bins."""
        rng, rival = self._rng, mixture.rival
        if not rival:
            return 0 if rng.random() < 0.15 else None  # A silent source keeps its track a while.
        if rival.samples.std() < 0.5 and rng.random() < 0.35:
            return None  # Too faint to have a track.
        return max(0, rival.start // self._front_end.hop_samples + int(rng.integers(-4, 10)))

    def _log_mel(
        self, placement: Placement, beam: Beam, spectra: Spectra, rival_from: int | None
    ) -> np.ndarray:
        rng, microphones = self._rng, spectra.power.shape[1]
        summed = spectra.power.sum(axis=1)
        power = np.ldexp(summed + 1, 2 * spectra.exponent[:, None]).astype(np.float32)
        floor = power[: _LEAD_FRAMES - 4].mean(axis=0) * np.float32(10 ** rng.uniform(-0.5, 0.15))
        if rng.random() < 0.12:
            floor *= 0.01  # A sound at the very start meets a floor that is not yet known.
        heard = spectra.frames(_LEAD_FRAMES, len(summed))
        aims = placement.directions + rng.normal(0, _AIM_ERROR, (2, 3))
        aims = aims[: 1 if rival_from is None or microphones == 1 else 2]
        coherences = beam.steer(phasors(heard), aims).coherence
        coherences[1:, :rival_from] = -1
        own = divide_bins(coherences)[0] * audible(power[_LEAD_FRAMES:], floor)
        _, log_mel = self._stages_for(microphones)
        return source_features(log_mel, summed[_LEAD_FRAMES:], heard.exponent, own)

    def _teach(self, dry: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        if not self._teacher:
            return np.empty(0, int), np.empty((0, 0), np.float16)
        taught = np.arange(max(steps - 2, 0), min(steps - 2, 2) - 1, -_TEACHER_STEPS).clip(0)
        audio = np.pad(dry[self._lead :], (WINDOW_SAMPLES, self._step))
        # Digital silence is far from all that the teacher knows.
        audio += self._noise[: len(audio)] * (0.003 * audio.std())
        windows = [audio[(step + 1) * self._step :][:WINDOW_SAMPLES] for step in taught]
        return taught, self._teacher(windows).astype(np.float16)

    def _stages_for(self, microphones: int) -> tuple[Stft, LogMel]:
        if microphones not in self._stages:
            settings = self._front_end
            self._stages[microphones] = Stft(settings, microphones), LogMel(settings, microphones)
        return self._stages[microphones]
