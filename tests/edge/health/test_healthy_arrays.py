"""Sounds and arrays whose microphones differ for good reasons. None may lose a microphone."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from edge.demo import sounds
from firmware_config.array_file import load_array
from firmware_config.geometry import unit_vector
from tests.support.events import SQUARE, array_of, noise_burst
from tests.support.health import RATE_HZ, RING, noise, ring_scene, unwell, watch
from tools.scenes import Room, Source, diffuse_noise, render

WIDE = {
    "ring of 2 m": RING * 21,
    "three close and one far": np.vstack([RING[::2], [0.9, 0, 0.2]]),
    "two clusters": np.vstack([SQUARE, RING[:2] + np.array([0, 1.2, 0])]),
    "pair": [(0, -0.3, 0), (0, 0.3, 0)],
}


@pytest.mark.parametrize("shape", WIDE)
def test_a_wide_array_in_diffuse_noise_and_echo_with_a_source_close_to_one_microphone(shape):
    positions = np.array(WIDE[shape])
    near_m = np.linalg.norm(positions, axis=1).max() + 0.3
    sources = [
        Source(noise_burst(2), 2, 0, 5, distance_m=near_m),
        Source(sounds.siren(np.random.default_rng(0), 3), 5, 200, distance_m=2.5),
    ]
    audio = render(positions, sources, 9, Room(rt60_s=0.4, snr_db=30))
    assert not watch(array_of(positions), audio).faults()


@pytest.mark.parametrize("shape", WIDE)
def test_clicks_that_reach_a_wide_array_one_microphone_at_a_time_out_of_digital_silence(shape):
    positions = np.array(WIDE[shape])
    audio = np.zeros((6 * RATE_HZ, len(positions)))
    for channel, delay in enumerate(np.rint((positions[:, :2].sum(axis=1) + 2) * 33).astype(int)):
        audio[900 + delay :: 2085, channel] = 0.9
    assert not watch(array_of(positions), audio).faults()


def test_a_steady_tone_that_the_room_cancels_at_one_microphone():
    tone = np.sin(2 * np.pi * 740 * sounds.seconds(5))[:, None] * [0.3, 0.2, 0.001, 0.25]
    assert not watch(array_of(SQUARE), tone + noise(tone.shape) * 3e-4).faults()


@pytest.mark.parametrize("towards", [1, -1], ids=["facing", "behind"])
@pytest.mark.parametrize("lowest_hz", [0, 4000])
def test_the_lit_and_the_shadowed_side_of_a_rigid_sphere(towards, lowest_hz):
    array = load_array("tau-mic")
    outward = array.positions_m / np.linalg.norm(array.positions_m, axis=1, keepdims=True)
    size = np.linspace(1, 8000, 257)[:, None] * 2 * np.pi * array.sphere_radius_m / 343
    # Rayleigh's series for a plane wave on a rigid sphere.
    response = sum(
        (2 * n + 1)
        * 1j ** (n - 1)
        * eval_legendre(n, outward @ outward[0] * towards)
        / (size**2 * (spherical_jn(n, size, True) - 1j * spherical_yn(n, size, True)))
        for n in range(20)
    )
    response[: lowest_hz * 256 // 8000] = 0
    taps = np.roll(np.fft.irfft(response, axis=0), 256, axis=0) * np.hanning(512)[:, None]
    audio = np.stack([np.convolve(noise_burst(4), each) for each in taps.T], axis=1)
    assert not watch(array, audio * 0.02 + noise(audio.shape) * 1e-4).faults()


@pytest.mark.parametrize("own_noise", [0, 1e-4])
@pytest.mark.parametrize(("azimuth", "elevation"), [(0, 0), (90, 0), (0, 90), (45, 0)])
def test_ambisonic_channels_that_are_rightly_silent(azimuth, elevation, own_noise):
    audio = np.outer(noise_burst(3) * 0.05, [0.5**0.5, *unit_vector(azimuth, elevation)])
    assert not watch("fuma", audio + noise(audio.shape) * own_noise).faults()


@pytest.mark.parametrize("gain", [3, 8, 100])
def test_a_sound_that_clips_every_channel_is_reported_but_leaves_none_out(gain):
    watched = watch(array_of(RING), (ring_scene() * gain * [1, 1.4, 1, 0.8, 1, 1]).clip(-1, 1))
    assert not watched.ever_left_out()
    assert set(unwell(watched.at(2.5)).values()) == {"clipping"}
    assert "lower the capture gain" in watched.at(2.5).fault


def test_clipping_is_forgotten_a_few_seconds_later():
    audio = np.vstack([ring_scene()[: 3 * RATE_HZ] * 8, ring_scene()[: 4 * RATE_HZ]])
    watched = watch(array_of(RING), audio.clip(-1, 1))
    assert watched.at(3).fault
    assert watched.at(7).fault is None


@pytest.mark.parametrize("peak_steps", [1, 4, 12, 40])
def test_sound_in_the_last_bits_of_16(peak_steps):
    audio = np.rint(ring_scene()[: 6 * RATE_HZ] * 2 * peak_steps * [1, 1.3, 0.7, 1, 1, 1])
    watched = watch(array_of(RING), audio.astype(np.int16))
    assert not watched.ever_left_out()


def test_microphones_6_db_apart_with_offsets_and_one_inverted():
    audio = ring_scene() * [1, 2, 0.5, -1, 1, 0.7] * 0.5 + [0, 0.2, 0, -0.1, 0, 0.01]
    assert not watch(array_of(RING), audio).faults()


def test_a_room_quieter_than_the_microphones_with_crosstalk_between_two():
    audio = noise((8 * RATE_HZ, 4)) * 1e-4
    audio[:, :2] += noise((len(audio), 1), seed=1) * 2e-4
    assert not watch(array_of(SQUARE), audio).faults()


@pytest.mark.parametrize("start", [20000, 20400])
def test_a_tap_on_one_microphone(start):
    audio = diffuse_noise(RING, 4 * RATE_HZ, np.random.default_rng(0)) * 1e-3
    audio[start : start + 320, 1] += noise(320) * 0.1
    watched = watch(array_of(RING), audio)
    assert not watched.faults()
    assert watched.messages == []


@pytest.mark.parametrize("snr_db", [3, 6, 9])
def test_a_less_sensitive_microphone_when_the_sound_is_barely_above_its_own_noise(snr_db):
    sound = noise((6 * RATE_HZ, 1), seed=1) * 10 ** (snr_db / 20) * [1, 1, 0.6, 1]
    assert not watch(array_of(SQUARE), (sound + noise(sound.shape)) * 1e-3).faults()


def heard_from(place_m, sound, positions):
    """In free air, at unit gain on the nearest microphone."""
    distances_m = np.linalg.norm(positions - place_m, axis=1)
    hz = np.fft.rfftfreq(len(sound), 1 / RATE_HZ)[:, None]
    paths = np.exp(-2j * np.pi * hz * distances_m / 343) * distances_m.min() / distances_m
    return np.fft.irfft(np.fft.rfft(sound)[:, None] * paths, axis=0)


@pytest.mark.parametrize("positions", [RING, RING[::3]], ids=["ring", "pair"])
def test_a_source_a_few_millimetres_from_one_microphone(positions):
    audio = diffuse_noise(positions, 4 * RATE_HZ, np.random.default_rng(0)) * 3e-4
    sound = np.pad(noise(2 * RATE_HZ) * 0.1, RATE_HZ)
    audio += heard_from(positions[0] * 1.1, sound, positions)
    assert not watch(array_of(positions), audio).faults()


@pytest.mark.parametrize("drops_per_s", [3, 10, 30])
def test_rain_that_strikes_each_microphone_on_its_own(drops_per_s):
    rng = np.random.default_rng(0)
    audio = diffuse_noise(RING, 6 * RATE_HZ, rng) * 1e-3
    drops = (rng.random(audio.shape) < drops_per_s / RATE_HZ) * rng.lognormal(-4, 1, audio.shape)
    audio += lfilter(noise(100) * np.exp(-np.arange(100) / 30), 1, drops, axis=0)
    assert not watch(array_of(RING), audio).ever_left_out()
