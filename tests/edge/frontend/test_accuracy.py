"""The front end against floating point, on 24-bit input."""

import numpy as np
import pytest
from scipy.signal import get_window, lfilter

from edge.demo import sounds
from edge.frontend.fixed import FULL_SCALE, to_q23
from edge.frontend.gcc import GccPhat, cross_spectra, phasors
from edge.frontend.mel import LogMel, mel_filters
from edge.frontend.resample import Resampler
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Stft

SETTINGS = [
    FrontEndSettings(),
    FrontEndSettings(sample_rate_hz=32000, fft_samples=1024, hop_samples=320, mel_bands=96),
]
SOUNDS = {
    "white": lambda rng: sounds.hiss(rng),
    "rumble": lambda rng: lfilter([1], [1, -0.995], sounds.hiss(rng)),
    "tone": lambda rng: np.sin(0.3217 * np.arange(16000)),
    "siren": lambda rng: sounds.siren(rng, 1),
    "knock": lambda rng: sounds.knock(rng),
}
DELAYS = (0, 3, 7, 12)


@pytest.mark.parametrize("level_db", [0, -20, -50, -70])
@pytest.mark.parametrize("sound", SOUNDS)
@pytest.mark.parametrize("settings", SETTINGS, ids=["16k", "32k"])
def test_features_match_floating_point(settings, sound, level_db):
    mono = SOUNDS[sound](np.random.default_rng(5))
    audio = np.array([np.roll(mono, delay) for delay in DELAYS]) / np.abs(mono).max()
    samples = to_q23(audio * 10 ** (level_db / 20))
    spectra = Stft(settings, 4).process(samples)
    frames = np.lib.stride_tricks.sliding_window_view(samples / FULL_SCALE, settings.fft_samples, 1)
    frames = frames[:, :: settings.hop_samples].transpose(1, 0, 2)
    exact = np.fft.rfft(frames * get_window("hann", settings.fft_samples))

    power = np.abs(exact) ** 2 @ mel_filters(settings)
    expected = 10 * np.log10(np.maximum(power, 10 ** (settings.floor_db / 10)))
    found = LogMel(settings)(spectra.power, spectra.exponent) / 2**16
    loud = expected > expected.max(axis=-1, keepdims=True) - 50
    assert np.abs(found - expected)[loud].max() < 0.1

    least = np.maximum(np.abs(exact[..., 2:]).max(axis=(1, 2), keepdims=True) / 2**12, 1e-30)
    unit = exact / np.maximum(np.abs(exact), least)
    i, j = np.triu_indices(4, 1)
    expected = np.roll(np.fft.irfft(unit[:, j] * unit[:, i].conj()), 48, axis=-1)[..., :96]
    found = GccPhat(settings, 96)(cross_spectra(phasors(spectra))) / 2**23
    assert np.abs(found - expected).max() < 0.02
    if sound in ("white", "rumble"):
        assert np.array_equal(found.argmax(axis=-1), expected.argmax(axis=-1))
        assert (found[:, 0].argmax(axis=-1) == 51).all()


def test_mel_bands_have_unit_area_and_slaneys_centres():
    settings = FrontEndSettings(fft_samples=2048, mel_bands=44, lowest_hz=0)
    filters, hz_per_bin = mel_filters(settings), 16000 / 2048
    assert filters.sum(axis=0) * hz_per_bin == pytest.approx(1, rel=0.01)
    centres_hz = filters.argmax(axis=0) * hz_per_bin
    assert np.diff(centres_hz[:14]) == pytest.approx(67, abs=8)
    assert centres_hz[17:] / centres_hz[16:-1] == pytest.approx(6.4 ** (1 / 27), rel=0.01)


@pytest.mark.parametrize("from_hz", [22050, 44100, 48000])
@pytest.mark.parametrize(("tone_hz", "gain"), [(100, 1), (6000, 1), (8400, 0), (10500, 0)])
def test_resampling_keeps_time_and_folds_nothing_back(from_hz, tone_hz, gain):
    tone = 0.5 * np.sin(2 * np.pi * tone_hz * np.arange(from_hz // 4) / from_hz)
    output = Resampler(from_hz, 16000, 1).process(to_q23(tone[None]))[0] / FULL_SCALE
    expected = gain * 0.5 * np.sin(2 * np.pi * tone_hz * np.arange(len(output)) / 16000)
    assert np.abs(output - expected)[100:].max() < 2e-4


def test_every_sample_type_reaches_the_same_scale():
    assert to_q23(np.array([-32768, 1], np.int16)).tolist() == [-(2**23), 256]
    assert to_q23(np.array([-(2**31), 65536], np.int32)).tolist() == [-(2**23), 256]
    assert to_q23(np.array([-3.0, 2**-15, np.nan, np.inf])).tolist() == [
        -(2**23),
        256,
        0,
        2**23 - 1,
    ]
