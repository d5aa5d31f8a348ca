"""Check by the room's echo that a board is flat, when no burst came from off its plane.

Level bursts show only an array's outline from above. Echo comes from all sides, and its coherence
falls with the whole distance between two microphones.
"""

import numpy as np

from calibrate.bursts import RATE_HZ
from calibrate.channels import WIDEST_M
from calibrate.delays import frame_spectra
from calibrate.direct_sound import HZ
from edge.localize.geometry import SPEED_OF_SOUND_M_S

_AROUND_END = RATE_HZ // 16, RATE_HZ // 4
_BAND = (HZ >= 250) & (HZ <= 6000)
_LEAST_COHERENCE = 0.2


def unexplained_depth(samples: np.ndarray, bursts: list[slice], outline: np.ndarray) -> float:
    """The share of the squared spacings that the (microphones, 2) outline cannot explain.

    Echo is seldom even, so the outline may be stretched in any way. With no echo it is 1.
    """
    before, after = _AROUND_END
    tails = [samples[max(0, burst.stop - before) : burst.stop + after] for burst in bursts]
    spectra = np.concatenate([frame_spectra(tail) for tail in tails])[:, _BAND]
    spectra /= np.linalg.norm(spectra, axis=2, keepdims=True).mean(axis=1, keepdims=True) + 1e-12
    spectra /= np.linalg.norm(spectra, axis=0) + 1e-12
    first, second = np.triu_indices(len(outline), 1)
    coherence = np.einsum("tfi,tfj->ijf", spectra, spectra.conj()).real[first, second]
    spacings_m = np.geomspace(0.002, WIDEST_M, 600)
    diffuse = np.sinc(2 * np.outer(spacings_m, HZ[_BAND]) / SPEED_OF_SOUND_M_S)
    match = coherence @ diffuse.T / np.linalg.norm(diffuse, axis=1)
    best = match.argmax(axis=1)
    if np.median(match.max(axis=1) / np.linalg.norm(diffuse[best], axis=1)) < _LEAST_COHERENCE:
        return 1.0
    squares = spacings_m[best] ** 2
    x, y = (outline[first] - outline[second]).T
    scale = squares + squares.mean() / 4
    terms = np.column_stack([x * x, x * y, y * y]) / scale[:, None]
    left = squares / scale - terms @ np.linalg.lstsq(terms, squares / scale, rcond=None)[0]
    return float(np.sqrt(left @ left / (len(left) - 3)))
