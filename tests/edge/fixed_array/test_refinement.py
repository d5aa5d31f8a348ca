"""Two sounds that take turns in their own bands, and a network that knows only roughly where."""

import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, sosfilt

from edge.fixed_array.features import FeatureExtractor
from edge.fixed_array.refinement import Refinement
from edge.frontend.stream import SpectrumStream
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, angle_deg, unit_vector
from tests.support.models import untrained
from train.synth.pickup import RATE_HZ, Pickup

TRUE = unit_vector(np.array([33.0, 94.0]), np.array([12.0, -23.0]))
BETWEEN = unit_vector(np.array([55.0, 70.0]), np.zeros(2))


def refined(name, direction_input, activity, refine=True):
    array, inputs, rng = load_array(name), ("log_mel", direction_input), np.random.default_rng(0)
    audio = rng.normal(0, 1e-5, (RATE_HZ, 4))
    for direction, band_hz in zip(TRUE, [(500, 2000), (4000, 9000)], strict=True):
        sound = sosfilt(
            butter(6, band_hz, "band", fs=RATE_HZ, output="sos"), rng.normal(size=RATE_HZ)
        )
        sound *= 0.05 * (np.arange(RATE_HZ) % (RATE_HZ // 5) > RATE_HZ // 10)
        filters = Pickup(array).filters(direction[None])[:, 0]
        audio += fftconvolve(sound[None], filters, axes=1).T[:RATE_HZ]
    description = untrained("tdcam", channels=7, mel_bands=32)
    changes = {"array": array, "inputs": inputs, "refine": refine}
    fixed_array = description.fixed_array.model_copy(update=changes)
    spectra = SpectrumStream(description.front_end, array, RATE_HZ, 1).process(audio)
    window = FeatureExtractor(description.front_end, inputs, Geometry(array))(spectra)[:, :64]
    output = np.tile(np.column_stack([np.ones(2), BETWEEN]) * np.c_[activity], (4, 1, 1))
    refinement = Refinement(description.model_copy(update={"fixed_array": fixed_array}))
    return output, refinement(window, output)


@pytest.mark.parametrize(
    "array", [("tau-mic", "band_directions"), ("ambix", "intensity"), ("fuma", "intensity")]
)
def test_two_classes_that_point_between_their_sounds_each_find_their_own(array):
    before, after = refined(*array, [0.9, 0.7])
    assert np.array_equal(after[..., 0], before[..., 0])
    for step in after:
        low_deg, high_deg = angle_deg(step[:, 1:] / step[:, :1], TRUE).diagonal()
        assert low_deg < 8  # From 25. Low sounds bend round a sphere more than the steering allows.
        assert high_deg < 3


def test_a_silent_class_and_a_model_that_does_not_ask_for_it_are_left_alone():
    before, after = refined("ambix", "intensity", [0.9, 0.1])
    assert np.array_equal(after[:, 1], before[:, 1])
    assert np.array_equal(*refined("ambix", "intensity", [0.9, 0.7], refine=False))
