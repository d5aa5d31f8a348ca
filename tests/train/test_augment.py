"""Features that are varied must be those that the front end makes of the varied scene."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

from edge.fixed_array.features import FeatureExtractor
from edge.frontend.stream import SpectrumStream
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, unit_vector
from tests.support.models import untrained
from train.fixed_array.augment import Augmenter
from train.fixed_array.symmetry import ChannelSwap, symmetries
from train.models.recipe import Recipe
from train.sets.angles import cells_hold
from train.synth.pickup import RATE_HZ, Pickup

RECIPE = Recipe(mel_bands=32, inputs=("log_mel", "gcc_phat"))
NOISE = np.random.default_rng(0).normal(0, 0.02, (2, 4000))


def heard(array, sound, azimuth_deg, elevation_deg):
    filters = Pickup(array).filters(unit_vector(azimuth_deg, elevation_deg)[None])[:, 0]
    return fftconvolve(sound[None], filters, axes=1).T


def features(array, inputs, audio):
    stream = np.zeros((len(audio), array.wanted_channels))
    stream[:, array.channel_map] = audio
    spectra = SpectrumStream(RECIPE.front_end, array, RATE_HZ, 1).process(stream)
    return FeatureExtractor(RECIPE.front_end, inputs, Geometry(array))(spectra)


@pytest.mark.parametrize(
    ("name", "count", "inputs"),
    [
        ("tau-mic", 8, ("log_mel", "gcc_phat")),
        ("tau-mic", 8, ("compressed_magnitude", "phase_difference", "cross_spectrum", "real")),
        ("respeaker-6", 12, ("gcc_phat",)),
        ("ps3-eye", 4, ("gcc_phat",)),
        ("ambix", 16, ("log_mel", "intensity")),
        ("fuma", 16, ("magnitude", "phase", "imaginary", "phase_difference")),
    ],
)
def test_a_swap_gives_the_features_of_the_direction_that_it_labels(name, count, inputs):
    array = load_array(name)
    found = symmetries(Geometry(array))
    assert len(found) == count
    original = features(array, inputs, heard(array, NOISE[0], 25, 20))
    for symmetry in found:
        swapped, targets = ChannelSwap(symmetry, inputs)(original, np.radians([[[0, 25, 20]]]))
        true = features(array, inputs, heard(array, NOISE[0], *np.degrees(targets[0, 0, 1:])))
        # The lowest lag has no mirror image.
        difference = (swapped - true)[..., 1:]
        difference[np.isclose(np.abs(difference), 2 * np.pi)] = 0  # A phase of pi is also -pi.
        errors = np.linalg.norm(difference, axis=(1, 2))
        assert (errors < 0.1 * np.linalg.norm(true, axis=(1, 2))).all()


def test_a_swap_turns_the_band_directions_to_its_label():
    array, inputs = load_array("tau-mic"), ("band_directions",)
    original = features(array, inputs, heard(array, NOISE[0], 25, 20))
    for symmetry in symmetries(Geometry(array)):
        swapped, targets = ChannelSwap(symmetry, inputs)(original, np.radians([[[0, 25, 20]]]))
        found = swapped.sum(axis=(1, 2))
        assert found @ unit_vector(*np.degrees(targets[0, 0, 1:])) > 0.995 * np.linalg.norm(found)


def test_an_uneven_array_has_no_swap_and_cells_refuse_a_turn_that_leaves_them():
    positions_m = [(0, 0, 0), (0.1, 0, 0.01), (0.02, 0.07, 0), (0.03, 0.01, 0.09)]
    [identity] = symmetries(Geometry(Array(positions_m=positions_m)))
    assert np.array_equal(identity.matrix, np.eye(3))
    cells = [(0, 0), (90, 0), (-90, 0)]
    assert cells_hold(cells, np.diag([1, -1, 1]), "azimuth")
    assert not cells_hold(cells, np.diag([-1, 1, 1]), "azimuth")


def test_an_overlap_is_near_the_features_of_both_sounds_together():
    array = load_array("tau-mic")
    loud, soft = heard(array, NOISE[0], 25, 20), heard(array, NOISE[1] / 3, -120, 0)
    first, second, true = (
        features(array, RECIPE.inputs, each) for each in (loud, soft, loud + soft)
    )
    targets = np.array([[[[1, 2, 3], [0, 0, 0]]], [[[0, 0, 0], [1, 4, 5]]]])
    augmenter = Augmenter(RECIPE, untrained("tdcam").fixed_array)
    mixed, both = augmenter.overlap((first, targets[0]), (second, targets[1]))
    assert both.tolist() == [[[1, 2, 3], [1, 4, 5]]]
    assert np.abs(mixed - true)[:4].mean() < 1.5  # Decibels.
    assert np.linalg.norm((mixed - true)[4:]) < 0.3 * np.linalg.norm(true[4:])
