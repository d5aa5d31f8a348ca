"""Measure when the direct sound of each burst reached each microphone, and how strongly."""

from dataclasses import dataclass

import numpy as np

from calibrate.bursts import RATE_HZ
from calibrate.channels import WIDEST_M, odd_treble
from calibrate.direct_sound import FRAME, HZ, direct_cross_spectra, whitened_spectrum
from firmware_config.geometry import SPEED_OF_SOUND_M_S

_LEAD, _TAIL, _LONGEST = 320, 3200, 2 * RATE_HZ  # Samples taken with a burst.
_REACH = int(WIDEST_M / SPEED_OF_SOUND_M_S * RATE_HZ)
_FINE_HORIZON = 8  # Half a millisecond: less than the echo from a table takes.
_COARSE_COEFFICIENTS, _FINE_COEFFICIENTS = 1200, 4800  # More foresees later echoes, slowly.
_UPSAMPLING = 8  # More starts the fine search nearer, and costs more.
_RADIANS = 2 * np.pi * HZ / RATE_HZ  # For a delay of one sample.
_BAND = (HZ >= 300) & (HZ <= 7300)  # Rumble lies below, and the anti-aliasing filter above.


@dataclass(frozen=True)
class Delays:
    seconds: np.ndarray  # (bursts, microphones), each row with a mean of 0
    coherence: np.ndarray  # (bursts, microphones): 1 where a channel agrees with one clean wave
    gains: np.ndarray  # Factors that match the microphones; negative for an inverted one.
    odd_treble: np.ndarray  # For each microphone, whether it sounds unlike the others.
    ripple_s: float  # How far the microphones' phase responses differ, as a delay.


def measure_delays(samples: np.ndarray, bursts: list[slice]) -> Delays:
    """`samples` is (samples, microphones) at RATE_HZ."""
    ends = [burst.start - _LEAD for burst in bursts[1:]] + [len(samples)]
    pieces = [
        samples[max(0, burst.start - _LEAD) : min(burst.stop + _TAIL, end)][:_LONGEST]
        for burst, end in zip(bursts, ends, strict=True)
    ]
    powers = np.array([_power(piece) for piece in pieces])
    quiet = samples[: bursts[0].start][-RATE_HZ:-_LEAD]
    weights = _weights(powers.mean(axis=2), _power(quiet).mean(axis=1) if len(quiet) > FRAME else 0)
    levels = np.sqrt((powers * (weights * (HZ < 4000))[..., None]).sum(axis=1))
    gains = np.median(np.median(levels, axis=1, keepdims=True) / levels, axis=0)

    spectra = [whitened_spectrum((piece - piece.mean(axis=0)) * gains) for piece in pieces]
    pairs = [_pair_correlations(*each) for each in zip(spectra, weights, strict=True)]
    signs = _polarities(pairs)
    delays, phases, coherence = [], [], []
    for spectrum, pair, weight in zip(spectra, pairs, weights, strict=True):
        coarse = _strongest_wave(pair * np.outer(signs, signs))
        coefficients = min(_FINE_COEFFICIENTS, spectrum.shape[1] * 3 // 2)
        cross = direct_cross_spectra(spectrum, coarse, _FINE_HORIZON, coefficients)
        fine, agreement = _refine(_normalised(cross) * np.outer(signs, signs), weight * HZ)
        delays.append(coarse + fine - (coarse + fine).mean())
        phases.append(np.angle(agreement))
        coherence.append(weight @ agreement.real / weight.sum())
    ripple = _ripple(np.array(phases), weights.mean(axis=0))
    odd = odd_treble(powers.mean(axis=0), HZ)
    seconds = np.array(delays) / RATE_HZ
    return Delays(seconds, np.array(coherence), gains * signs, odd, ripple / RATE_HZ)


def frame_spectra(samples: np.ndarray) -> np.ndarray:
    """(frames, HZ, channels)."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME, samples.shape[1])
    return np.fft.rfft((frames - samples.mean(axis=0)) * np.hanning(FRAME)[:, None], axis=1)


def _power(samples: np.ndarray) -> np.ndarray:
    return np.square(np.abs(frame_spectra(samples))).mean(axis=0)


def _weights(power: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """(bursts, HZ): near 1 where the burst stands clear of the room's noise."""
    noise = noise + 1e-5 * power.max(axis=1, keepdims=True)
    signal = (power - noise).clip(0)
    return _BAND * (np.square(signal / (signal + 2 * noise)) + 1e-9)


def _normalised(cross: np.ndarray) -> np.ndarray:
    size = np.sqrt(np.einsum("fii->fi", cross).real)
    return cross / size[:, :, None] / size[:, None, :]


def _pair_correlations(spectrum: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(lags, microphones, microphones), with negative lags at the end."""
    unaligned = np.zeros(len(spectrum))
    cross = direct_cross_spectra(spectrum, unaligned, _REACH + _FINE_HORIZON, _COARSE_COEFFICIENTS)
    weighted = _normalised(cross) * (weight * np.sqrt(HZ))[:, None, None]
    return np.fft.irfft(weighted, FRAME * _UPSAMPLING, axis=0)


def _polarities(pairs: list[np.ndarray]) -> np.ndarray:
    """A pair with one inverted microphone has a trough deeper than its peak. The majority is +1."""
    votes = sum(pair.max(axis=0) + pair.min(axis=0) for pair in pairs)
    signs = np.where(np.linalg.eigh(votes)[1][:, -1] < 0, -1.0, 1.0)
    return signs * (np.sign(signs.sum()) or signs[0])


def _strongest_wave(pair: np.ndarray) -> np.ndarray:
    """Each microphone proposes delays from its own peaks; those that suit all pairs best win."""
    count = len(pair)
    rows, columns = np.indices(pair.shape[1:])
    proposals = ((pair.argmax(axis=0) + count // 2) % count - count // 2).T
    lags = max(proposals, key=lambda lag: pair[(lag[:, None] - lag) % count, rows, columns].sum())
    return (lags - lags.mean()) / _UPSAMPLING


def _refine(coherence: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton steps on the steered power: delays, and each channel's coherence with the rest."""
    count = coherence.shape[1]
    delays = np.zeros(count)
    for _ in range(5):
        turns = np.exp(1j * np.outer(_RADIANS, delays))
        agreement = (np.einsum("fi,fij,fj->fi", turns, coherence, turns.conj()) - 1) / (count - 1)
        curvature = (weight * _RADIANS**2) @ np.abs(agreement).mean(axis=1) * count / (count - 1)
        delays -= (weight * _RADIANS) @ agreement.imag / curvature
    return delays, agreement


def _ripple(phases: np.ndarray, weight: np.ndarray) -> float:
    """In samples: the phase that no delay explains, and that comes back in every burst."""
    steady = np.square(phases.mean(axis=0)) - phases.var(axis=0) / max(1, len(phases) - 1)
    return float(np.sqrt(max(0, weight @ steady.mean(axis=1)) / (weight @ _RADIANS**2)))
