"""Whether the array's size fits the delays between its microphones, as a slip of unit does not."""

import numpy as np

from calibrate.channels import BIN_HZ, SHORTEST_S, quiet_and_loud_spectra
from calibrate.doctor.capture import Recording
from calibrate.doctor.report import Verdict
from firmware_config.array import Array
from firmware_config.geometry import Geometry, unit_vector

_STRETCHES = 8  # Of the loud frames. More finds more directions, each less clearly.
_LAGS = 2048  # Four to a sample at 16 kHz.
_CLEAR = 0.25  # The least peak of GCC-PHAT. Echo and diffuse noise stay below it.
_LEAKAGE = 1e-5  # Weaker bins may hold only a loud tone's skirts, which have no delay.
# The longest path difference, as a share of the array's width. A slip of a decimal place gives 0.1
# at most or up to 10, and a rigid sphere up to 1.3.
_TOO_SHORT, _TOO_LONG = 0.15, 2.0
_NARROWEST_M = 0.1  # Below this, diffuse noise passes for a sound with no delay.
_COHERENT = 0.6  # Diffuse noise is incoherent where microphones are half a wavelength apart.
_UNITS = "check that positions_m is in metres, so that 32 mm is 0.032"


def check_positions(array: Array, recording: Recording) -> Verdict:
    geometry = Geometry(array)
    if array.ambisonics or not geometry.rank:
        return Verdict("skipped", "the array has no spaced microphones")
    paths_m = []
    if len(recording.samples) >= SHORTEST_S * recording.rate_hz:
        channels, signs = np.array(array.channel_map), np.sign(array.gains or (1.0,))[:, None]
        spectra = quiet_and_loud_spectra(recording.samples, recording.rate_hz, channels)
        quiet, loud = (each * signs for each in spectra)
        spreads_s = map(_spread_s, np.array_split(loud, _STRETCHES, axis=2))
        paths_m = [each * geometry.speed_of_sound_m_s for each in spreads_s if each is not None]
    if not paths_m:
        return Verdict("skipped", "no sound had a clear direction; clap beside the array")
    path_m, width_m = np.quantile(paths_m, 0.75, method="higher"), geometry.aperture_m
    finding = f"it is {1000 * width_m:.0f} mm wide, and sound crosses it in {1000 * path_m:.0f} mm"
    if np.median(paths_m) > _TOO_LONG * width_m:
        return Verdict("failed", finding, _UNITS)
    if path_m > _TOO_SHORT * width_m or width_m < _NARROWEST_M:
        return Verdict("ok", finding)
    is_sure = _is_wide_from_every_side(geometry) or _noise_is_coherent(quiet, geometry)
    fix = f"{_UNITS}; if it is, clap from one side of the array and run this again"
    return Verdict("failed" if is_sure else "warning", finding, fix)


def _spread_s(spectra: np.ndarray) -> float | None:
    """From the first arrival to the last, by GCC-PHAT, or None if no sound stands out."""
    cross = (spectra * spectra[:, :1].conj()).sum(axis=2)
    size = np.abs(cross) + 1e-30
    correlation = np.fft.irfft(cross / size * (size > _LEAKAGE * size.max()), _LAGS, axis=0)
    if correlation.max(axis=0).min() * _LAGS / 2 / len(cross) < _CLEAR:
        return None
    return float(np.ptp(np.fft.fftfreq(_LAGS)[correlation.argmax(axis=0)]) / BIN_HZ)


def _is_wide_from_every_side(geometry: Geometry) -> bool:
    """A line, or an upright board, rightly shows no delay to someone who stands before it."""
    arrivals_s = geometry.arrival_s(unit_vector(np.arange(0, 180, 5), 0))
    least_m = np.ptp(arrivals_s, axis=1).min() * geometry.speed_of_sound_m_s
    return bool(least_m > 2 * _TOO_SHORT * geometry.aperture_m)


def _noise_is_coherent(quiet: np.ndarray, geometry: Geometry) -> bool:
    """Between the two outermost microphones, from half a wavelength apart to a whole one."""
    ends = np.unravel_index(geometry.spacings_m.argmax(), geometry.spacings_m.shape)
    lowest = round(geometry.speed_of_sound_m_s / geometry.aperture_m / 2 / BIN_HZ)
    first, second = (quiet[lowest : 2 * lowest, each].ravel() for each in ends)
    return bool(
        np.vdot(first, second).real > _COHERENT * np.linalg.norm(first) * np.linalg.norm(second)
    )
