"""Vary a clip as other sources and other recorders would."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from train.sets.clip import Clip, split_at_pauses

_FADE_SAMPLES = 96
_LEVEL_SAMPLES = 320
_MOMENT_SHARE = 0.2
_RING_SAMPLES = 256  # Room for the equaliser's response, which would otherwise wrap round.


def excerpt(clip: Clip, rng: Generator, longest: int) -> np.ndarray:
    """One or more of the clip's stretches of sound, sometimes entered or left in the middle."""
    first = 0 if rng.random() < 0.3 else int(rng.integers(len(clip.starts)))
    last = first if rng.random() < 0.5 else int(rng.integers(first, len(clip.starts)))
    start, stop = int(clip.starts[first]), int(clip.stops[last])
    if stop - start > longest // 2 and rng.random() < 0.45:
        start += int(rng.integers(stop - start - longest // 3))
    if rng.random() < 0.3:
        longest = int(longest * rng.uniform(0.3, 1))
    stop = min(stop + int(longest / 12 * rng.random() ** 2), start + longest)
    sound = clip.samples[start:stop].astype(np.float32)
    if rng.random() < _MOMENT_SHARE:
        sound = _loud_moment(sound, rng)
    fade = np.linspace(0, 1, min(_FADE_SAMPLES, len(sound)), dtype=np.float32)
    sound[: len(fade) // 4] *= fade[: len(fade) // 4] * 4
    sound[-len(fade) :] *= fade[::-1]
    return sound


def _loud_moment(sound: np.ndarray, rng: Generator) -> np.ndarray:
    """All that is left of a sound from afar. Without it, a class's usual length gives it away."""
    power = np.square(_levels(sound))
    loud = np.flatnonzero(power >= power.max() * 10 ** rng.uniform(-2, -0.6))
    moments = split_at_pauses(loud, int(rng.integers(2, 16)))
    moment = moments[rng.integers(len(moments))]
    return sound[moment[0] * _LEVEL_SAMPLES : (moment[-1] + 2) * _LEVEL_SAMPLES]


def _levels(sound: np.ndarray) -> np.ndarray:
    slices = np.pad(sound, (0, -len(sound) % _LEVEL_SAMPLES)).reshape(-1, _LEVEL_SAMPLES)
    return np.linalg.norm(slices, axis=1)


def degrade(sound: np.ndarray, rng: Generator) -> np.ndarray:
    """Every class gets overload and 8-bit hiss at times, so that neither can give one away."""
    peak = np.abs(sound).max() + 1e-9
    if rng.random() < 0.15:
        sound = np.tanh(sound / peak * rng.uniform(1, 6)) * peak
    if rng.random() < 0.25:
        step = peak / rng.uniform(20, 128)
        sound = np.rint(sound / step) * step
    return sound


def smooth_curve(rng: Generator, hz: np.ndarray, spread_db: float, slope_db: float) -> np.ndarray:
    """Random amplitude gains, smooth over octaves, with `slope_db` per octave."""
    knots = int(rng.integers(4, 16))
    octaves = np.linspace(-4.3, 3, knots)
    gains_db = rng.normal(0, spread_db, knots) + slope_db * octaves
    return np.interp(hz, 1000 * 2**octaves, 10 ** (gains_db / 20)).astype(np.float32)


def colouring(rng: Generator, hz: np.ndarray) -> np.ndarray:
    """A random equaliser, sometimes with the bass or the treble missing."""
    gains = smooth_curve(rng, hz, rng.uniform(0, 6), rng.normal(0, 1.5))
    if rng.random() < 0.25:
        gains *= np.minimum(hz / rng.uniform(60, 400), 1) ** 2
    if rng.random() < 0.12:
        gains *= np.interp(hz / rng.uniform(3400, 7500), [0.9, 1.05], [1, 0.003])
    return gains


def replayed(sound: np.ndarray, speed: float, rng: Generator, rate_hz: int) -> np.ndarray:
    """About `speed` times as fast, through a random equaliser."""
    size = fft.next_fast_len(len(sound) + _RING_SAMPLES, real=True)
    new_size = fft.next_fast_len(round(size / speed), real=True)
    spectrum = fft.rfft(sound, size)[: new_size // 2 + 1]
    spectrum *= colouring(rng, fft.rfftfreq(new_size, 1 / rate_hz)[: len(spectrum)])
    return fft.irfft(spectrum, new_size)[: max(1, len(sound) * new_size // size)]


def glitch(audio: np.ndarray, rng: Generator) -> None:
    """A click or a dropout on all of (channels, samples), in place."""
    start, is_click = rng.integers(audio.shape[1]), rng.random() < 0.5
    length = rng.integers(1, 4) if is_click else rng.integers(8, 400)
    audio[:, start : start + length] = is_click * np.abs(audio).max() * rng.uniform(-4, 4)


def recorded_elsewhere(sound: np.ndarray, rng: Generator, rate_hz: int) -> np.ndarray:
    """With a room, a gain control and noise of its own, all of which come from its direction."""
    if rng.random() < 0.7:
        sound = _with_echo(sound, rng, rate_hz)
    if rng.random() < 0.35:
        sound = _with_other_dynamics(sound, rng)
    if rng.random() < 0.4:
        size = fft.next_fast_len(len(sound), real=True)
        colour = smooth_curve(rng, fft.rfftfreq(size, 1 / rate_hz), 3, -3)
        noise = fft.irfft(fft.rfft(rng.standard_normal(size, np.float32)) * colour, size)
        gain = sound.std() / noise.std() * 10 ** (rng.uniform(-28, -10) / 20)
        sound = sound + noise[: len(sound)] * gain
    return sound


def _with_echo(sound: np.ndarray, rng: Generator, rate_hz: int) -> np.ndarray:
    rt60_s = rng.uniform(0.1, 1.1)
    time_s = np.arange(int(0.7 * rt60_s * rate_hz), dtype=np.float32) / rate_hz
    tail = rng.standard_normal(len(time_s), np.float32) * 10 ** (-3 * time_s / rt60_s)
    tail *= time_s > rng.uniform(0.002, 0.02)
    tail *= 10 ** (rng.uniform(-14, 6) / 20) / np.linalg.norm(tail)
    size = fft.next_fast_len(len(sound) + len(tail), real=True)
    echo = fft.rfft(tail, size) * smooth_curve(rng, fft.rfftfreq(size, 1 / rate_hz), 2, -1)
    kept = len(sound) + int(len(tail) * rng.uniform(0.2, 0.7))
    return fft.irfft(fft.rfft(sound, size) * (1 + echo), size)[:kept]


def _with_other_dynamics(sound: np.ndarray, rng: Generator) -> np.ndarray:
    levels = np.convolve(_levels(sound), [0.25, 0.5, 0.25])[1:-1]
    gains = (levels / (levels.max() + 1e-9) + 0.02) ** rng.uniform(-0.6, 0.5)
    places = np.arange(len(sound)) / _LEVEL_SAMPLES - 0.5
    return sound * np.interp(places, np.arange(len(gains)), gains).astype(np.float32)
