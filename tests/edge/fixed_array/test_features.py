"""The fixed-array models' inputs, against floating point and against plain integers."""

from math import isqrt

import numpy as np
import pytest

from edge.fixed_array.features import FeatureExtractor
from edge.frontend.fixed import to_q23
from edge.frontend.intensity import MelIntensity
from edge.frontend.mel import band_weights, mel_filters
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Stft
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry

SETTINGS = FrontEndSettings(sample_rate_hz=32000, fft_samples=1024, hop_samples=320, mel_bands=96)
NOISE = np.random.default_rng(0).uniform(-1, 1, (4, 1024 + 320))


def planes_of(audio, *inputs):
    geometry = Geometry(load_array("tau-mic"))
    return FeatureExtractor(SETTINGS, inputs, geometry)(Stft(SETTINGS, 4).process(to_q23(audio)))


def test_a_microphone_array_has_ten_planes_and_a_delay_of_three_peaks_at_51():
    audio = np.array([NOISE[0], np.roll(NOISE[0], 3), NOISE[0], NOISE[0]])
    planes = planes_of(audio, "log_mel", "gcc_phat")
    assert planes.shape == (10, 2, 96)
    assert planes[4:, 0].argmax(axis=1).tolist() == [51, 48, 48, 45, 45, 48]


@pytest.mark.parametrize("gain", [1, 1e-3])
def test_ambisonics_has_seven_planes_whose_last_three_point_at_the_source(gain):
    direction = np.array([0.48, -0.6, 0.64])
    planes = planes_of(np.outer([1, *direction], NOISE[0]) * gain, "log_mel", "intensity")
    assert planes.shape == (7, 2, 96)
    assert np.abs(planes[4:] - direction[:, None, None]).max() < 0.005


def test_intensity_equals_plain_integer_arithmetic_at_full_scale():
    spectra = Stft(SETTINGS, 4).process(to_q23(np.sign(NOISE)))
    units = []
    for w, *others in spectra.mantissa[0].T.tolist():
        vector = [int(w.real) * int(c.real) + int(w.imag) * int(c.imag) for c in others]
        shift = max(map(abs, vector)).bit_length() - 20
        vector = [round(each / 2**shift) for each in vector]
        length = isqrt(sum(each**2 for each in vector))
        units.append([round(each * 2**11 / length) for each in vector])
    expected = np.array(units).T @ band_weights(mel_filters(SETTINGS)).astype(np.int64)
    assert np.array_equal(MelIntensity(SETTINGS)(spectra)[0], expected)


def test_the_spectral_inputs_equal_a_float_transform():
    spectrum = np.fft.rfft(NOISE[:, :1024] * np.hanning(1025)[:-1])
    found = planes_of(NOISE, "magnitude", "phase", "real", "imaginary")[:, 0]
    magnitude, phase, real, imaginary = np.split(found, 4)
    assert np.abs(real + 1j * imaginary - spectrum).max() < 1e-3
    assert np.abs(magnitude - np.abs(spectrum)).max() < 1e-3
    assert np.abs(np.angle(np.exp(1j * phase) / spectrum)).max() < 2e-3


def test_silence_gives_zeros():
    assert not planes_of(NOISE * 0, "gcc_phat", "intensity", "band_directions").any()
    assert not planes_of(NOISE * 0, "magnitude", "phase").any()
