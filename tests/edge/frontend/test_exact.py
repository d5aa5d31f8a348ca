"""The front end equals the int64 reference bit for bit, however its input is cut."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.frontend.gcc import GccPhat, cross_spectra, phasors
from edge.frontend.mel import LogMel
from edge.frontend.resample import Resampler, polyphase_taps
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra, Stft
from edge.frontend.stream import SpectrumStream
from firmware_config.array_file import load_array
from tests.support import integer_front_end as reference

TOP = 2**23
SETTINGS = [
    FrontEndSettings(),
    FrontEndSettings(sample_rate_hz=32000, fft_samples=1024, hop_samples=320, mel_bands=96),
    FrontEndSettings(sample_rate_hz=48000, fft_samples=2048, hop_samples=480, lowest_hz=0),
    FrontEndSettings(sample_rate_hz=8000, fft_samples=256, hop_samples=100, mel_bands=32),
]
SIGNALS = {
    "noise": lambda rng, shape: rng.integers(-TOP, TOP, shape),
    "rails": lambda rng, shape: rng.choice([-TOP, TOP - 1], shape),
    "lowest": lambda rng, shape: np.full(shape, -TOP),
    "nyquist": lambda rng, shape: np.resize([-TOP, TOP - 1], shape),
    "square": lambda rng, shape: np.resize(np.repeat([-TOP, TOP - 1], 16), shape),
    "last bit": lambda rng, shape: rng.integers(-1, 2, shape),
    "one loud channel": lambda rng, shape: (
        rng.integers(-TOP, TOP, shape) >> (np.arange(shape[0])[:, None] > 0) * 16
    ),
    "silence": lambda rng, shape: np.zeros(shape, np.int64),
}
CUTS = st.lists(st.integers(0, 4000), max_size=12).map(sorted)


def in_pieces(stage, samples, cuts):
    results = [stage.process(piece) for piece in np.split(samples.astype(float), cuts, axis=1)]
    return [each for each in results if each is not None]


def joined(pieces):
    return Spectra(*map(np.concatenate, zip(*pieces, strict=True)))


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda each: str(each.fft_samples))
def test_every_stage_equals_the_reference(settings, signal):
    size, hop = settings.fft_samples, settings.hop_samples
    samples = SIGNALS[signal](np.random.default_rng(1), (3, size + 2 * hop))
    spectra = joined(in_pieces(Stft(settings, 3), samples, [1, size - 1, size + hop + 7]))
    decibels = LogMel(settings)(spectra.power, spectra.exponent)
    cross = cross_spectra(phasors(spectra))
    correlation = GccPhat(settings, 48)(cross)
    assert len(decibels) == 3
    for frame in range(3):
        real, imaginary, exponent = reference.spectrum(samples[:, frame * hop :][:, :size])
        assert np.array_equal(spectra.mantissa[frame], real + 1j * imaginary)
        assert spectra.exponent[frame] == exponent
        expected = [reference.log_mel(each, exponent, settings) for each in real**2 + imaginary**2]
        assert np.array_equal(decibels[frame], expected)
        pairs = reference.cross_spectra(*reference.phasors(real, imaginary))
        assert np.array_equal(cross[frame], pairs[0] + 1j * pairs[1])
        assert np.array_equal(correlation[frame], reference.gcc(*pairs, 48))


@pytest.mark.parametrize("signal", ["rails", "square", "last bit"])
def test_the_masked_sum_of_sixteen_channels_equals_the_reference(signal):
    rng, settings = np.random.default_rng(2), SETTINGS[0]
    samples, mask = SIGNALS[signal](rng, (16, 512)), rng.integers(0, 257, 257)
    spectra = Stft(settings, 16).process(samples.astype(float))
    summed = spectra.power.sum(axis=1, keepdims=True)
    real, imaginary, exponent = reference.spectrum(samples)
    expected = reference.log_mel((real**2 + imaginary**2).sum(axis=0), exponent, settings, mask, 16)
    assert np.array_equal(LogMel(settings, 16)(summed, spectra.exponent, mask)[0, 0], expected)


@given(CUTS)
def test_cuts_do_not_change_the_spectra(cuts):
    samples = SIGNALS["noise"](np.random.default_rng(3), (4, 9000))
    whole = Stft(SETTINGS[0], 4).process(samples.astype(float))
    pieces = joined(in_pieces(Stft(SETTINGS[0], 4), samples, cuts))
    assert all(map(np.array_equal, whole, pieces))


def test_a_pickled_transform_gives_the_same_spectra():
    stft, samples = Stft(SETTINGS[0], 4), SIGNALS["noise"](np.random.default_rng(3), (4, 1024))
    stft.process(samples)
    stft.reset()
    copy = pickle.loads(pickle.dumps(stft))
    assert all(map(np.array_equal, stft.process(samples[::-1]), copy.process(samples[::-1])))


@pytest.mark.parametrize("from_hz", [8000, 11025, 22050, 44100, 48000, 96000])
@given(cuts=CUTS, signal=st.sampled_from(["noise", "rails", "lowest", "square"]))
def test_the_resampler_equals_the_reference(from_hz, cuts, signal):
    samples = SIGNALS[signal](np.random.default_rng(4), (2, 4000))
    resampler = Resampler(from_hz, 16000, 2)
    output = np.hstack(in_pieces(resampler, samples, cuts))
    assert output.shape[1] >= (4000 - resampler.lag_samples) * 16000 / from_hz - 1
    assert np.array_equal(output, reference.resample(samples, from_hz, 16000, output.shape[1]))


@pytest.mark.parametrize(("up", "down"), [(1, 3), (160, 441), (2, 1), (1, 24)])
def test_the_taps_keep_the_resampler_within_its_bound(up, down):
    assert np.abs(polyphase_taps(up, down)).sum(axis=1).max() < 2**24


@pytest.mark.parametrize("rate_hz", [8000, 16000, 44100, 48000])
def test_a_batch_comes_with_the_last_sample_that_was_missing(rate_hz):
    stream = SpectrumStream(SETTINGS[0], load_array("tau-mic"), rate_hz, 4)
    stream.process(np.zeros((7, 4)))
    for _ in range(20):
        assert stream.process(np.zeros((stream.missing_samples - 1, 4))) is None
        assert stream.process(np.zeros((1, 4))) is not None
