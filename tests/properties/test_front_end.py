"""What must hold from a raw stream to its spectra, for any samples."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.audio.floats import Mender
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stft import Spectra
from edge.frontend.stream import SpectrumStream
from tests.support.events import SQUARE, array_of

LENGTH = 12000
CUTS = st.lists(st.integers(0, LENGTH), max_size=12).map(sorted)
RATES = st.sampled_from([8000, 16000, 22050, 44100, 48000, 96000])
GAINS = st.lists(st.sampled_from([1, -1, 0.1, 1.37, -10]), min_size=4, max_size=4)


@st.composite
def streams(draw):
    """Six int16 channels, each with its own level, from silence to clipping, and offset."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels, offsets = 10 ** rng.uniform(-1, 5, 6), rng.choice([0, 0, 300, -30000], 6)
    return (rng.normal(offsets, levels, (LENGTH, 6))).clip(-32768, 32767).astype(np.int16)


def spectra(pieces, rate_hz, channels=(0, 1, 2, 3), gains=None):
    array = array_of(SQUARE, channels=channels, gains=gains)
    stream = SpectrumStream(FrontEndSettings(), array, rate_hz, 4)
    found = filter(None, (stream.process(piece) for piece in pieces if len(piece)))
    copies = [[part.copy() for part in each] for each in found]
    return Spectra(*map(np.concatenate, zip(*copies, strict=True)))


def same_bits(first, second):
    return all(map(np.array_equal, first, second))


@settings(max_examples=30)
@given(streams(), RATES, GAINS, CUTS)
def test_any_split_into_blocks_gives_the_same_bits(samples, rate_hz, gains, cuts):
    whole = spectra([samples], rate_hz, gains=gains)
    assert same_bits(spectra(np.split(samples, cuts), rate_hz, gains=gains), whole)


@given(streams(), RATES, CUTS)
def test_the_type_and_layout_of_each_block_change_no_bit(samples, rate_hz, cuts):
    forms = [
        lambda piece: piece.astype(np.int32) << 16,
        lambda piece: piece.astype(np.float32) / 32768,
        lambda piece: np.asfortranarray(piece / 32768),
        lambda piece: piece.repeat(2, axis=0)[::2],
    ]
    pieces = [forms[number % 4](piece) for number, piece in enumerate(np.split(samples, cuts))]
    assert same_bits(spectra(pieces, rate_hz), spectra([samples], rate_hz))


@given(streams(), RATES, st.permutations(range(4)))
def test_another_channel_order_only_reorders_the_spectra(samples, rate_hz, order):
    plain, reordered = spectra([samples], rate_hz), spectra([samples], rate_hz, order)
    assert np.array_equal(reordered.mantissa, plain.mantissa[:, order])
    assert np.array_equal(reordered.exponent, plain.exponent)


@given(streams(), st.integers(1, 8))
def test_quieter_by_whole_bits_changes_only_the_exponent(samples, bits):
    samples = (samples | 1) / 32768  # Neither silence nor -1, which has no positive twin.
    loud, quiet = spectra([samples], 16000), spectra([samples / 2**bits], 16000)
    assert np.array_equal(quiet.mantissa, loud.mantissa)
    assert np.array_equal(quiet.exponent, loud.exponent - bits)


@given(streams(), CUTS, st.sampled_from([0.001, 0.5, 0.999]))
def test_a_bad_sample_becomes_the_last_good_one_across_any_cut(samples, cuts, share):
    rng, samples = np.random.default_rng(0), samples / 32768
    bad = rng.random(samples.shape) < share
    samples[bad] = rng.choice([np.nan, np.inf, -np.inf, 1e30], bad.sum())
    mender = Mender("stream")
    mended = np.concatenate([mender.mend(piece) for piece in np.split(samples, cuts)])
    before = np.vstack([np.zeros(6), mended[:-1]])
    assert np.array_equal(mended, np.where(bad, before, samples))
    assert not (np.abs(samples[bad]) < 2).any()  # The caller's array is left alone.
