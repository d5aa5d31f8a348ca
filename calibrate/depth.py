"""Check by the room's echo that a board is flat, when no burst came from off its plane.

Level bursts show only an array's outline from above. Echo comes from all sides, and its coherence
falls with the whole distance between two microphones.
"""

import numpy as np

from calibrate.channels import WIDEST_M
from calibrate.delays import frame_spectra
from calibrate.direct_sound import FRAME, HZ
from firmware_config.geometry import SPEED_OF_SOUND_M_S

_SOUNDING = 0.25  # Of a burst's loudest frame.
_AFTER_FRAMES = 6  # More takes in more echo, and more noise.
_ONE_WAVE = 0.95  # The share of a burst's power that one wave explains, where there is no echo.
_BAND = (HZ >= 250) & (HZ <= 6000)
_LEAST_COHERENCE = 0.2  # Less trusts a fainter echo.
_SHORTEST = 0.75  # Of the spacing in the outline. Less lets one echo mislead.


def unexplained_depth(samples: np.ndarray, bursts: list[slice], outline_mm: np.ndarray) -> float:
    """The share of the squared spacings that the (microphones, 2) outline cannot explain.

    Echo is seldom even, so the outline may be stretched in any way. With no echo it is 1.
    """
    spectra = np.concatenate([_echo(samples, burst) for burst in bursts])
    spectra /= np.linalg.norm(spectra, axis=2, keepdims=True).mean(axis=1, keepdims=True) + 1e-12
    spectra /= np.linalg.norm(spectra, axis=0) + 1e-12
    first, second = np.triu_indices(len(outline_mm), 1)
    coherence = np.einsum("tfi,tfj->ijf", spectra, spectra.conj()).real[first, second]
    spacings_m = np.geomspace(0.002, WIDEST_M, 600)
    diffuse = np.sinc(2 * np.outer(spacings_m, HZ[_BAND]) / SPEED_OF_SOUND_M_S)
    match = coherence @ diffuse.T / np.linalg.norm(diffuse, axis=1)
    x, y = (outline_mm[first] - outline_mm[second]).T
    # In a dry room one strong echo can mimic a spacing shorter than the outline allows.
    match[1000 * spacings_m < _SHORTEST * np.hypot(x, y)[:, None]] = 0
    best = match.argmax(axis=1)
    if np.median(match.max(axis=1) / np.linalg.norm(diffuse[best], axis=1)) < _LEAST_COHERENCE:
        return 1.0
    squares = spacings_m[best] ** 2
    scale = squares + squares.mean() / 4
    terms = np.column_stack([x * x, x * y, y * y]) / scale[:, None]
    left = squares / scale - terms @ np.linalg.lstsq(terms, squares / scale, rcond=None)[0]
    return float(np.sqrt(left @ left / (len(left) - 3)))


def _echo(samples: np.ndarray, burst: slice) -> np.ndarray:
    """(frames, _BAND, microphones), from when the source stops until noise takes over.

    Direct sound is level, so it would pass any array as flat.
    """
    spectra = frame_spectra(samples[burst.start : burst.stop + _AFTER_FRAMES * FRAME])[:, _BAND]
    waves = np.linalg.eigvalsh(np.einsum("tfi,tfj->fij", spectra, spectra.conj()))
    if np.median(waves[:, -1] / waves.sum(axis=1)) > _ONE_WAVE:
        return spectra[:0]  # Any tail is the source's own fading.
    power = np.square(np.abs(spectra[: (burst.stop - burst.start) // FRAME])).mean(axis=(1, 2))
    return spectra[np.flatnonzero(power > _SOUNDING * power.max())[-1] + 2 :]
