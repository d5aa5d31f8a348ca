import numpy as np
import pytest
from scipy.signal import resample_poly

from edge import EdgeError, Listener
from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.stream import SpectrumStream
from edge.localize.block import split_blocks
from edge.localize.tracker import Tracker
from edge.separate.overlap_add import OverlapAdd
from edge.separate.separator import Separator
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry, unit_vector
from tests.support.events import DRY, SQUARE, array_of, noise_burst, one_burst
from tests.support.voice import voice
from tools.scenes import Source, render
from train.synth.pickup import Pickup
from train.synth.room import StatisticalRoom

AZIMUTHS = (40, -80)
VOICES = (voice(4, seed=1), voice(4, seed=2))


def separated(audio, array, size=1024, **options):
    """For each id, its samples at their place in the stream, and its last azimuth."""
    with Listener(array, separate=True, **options) as listener:
        length = round(len(audio) * listener.audio_rate_hz / listener.sample_rate_hz)
        samples, azimuths = {}, {}
        for start in range(0, len(audio), size):
            listener.process(audio[start : start + size])
            for piece in listener.audio():
                place = samples.setdefault(piece.id, np.zeros(length))
                place[round(piece.start_s * 16000) :][: len(piece.samples)] += piece.samples
            azimuths |= {e["id"]: e["azimuth"] for b in listener.tracks() for e in b["tracks"]}
    return samples, azimuths


def shares_db(heard, voices):
    """How much of each voice is in `heard`, through a short filter."""
    delayed = [np.roll(each, lag) for each in voices for lag in range(-8, 40)]
    parts = np.linalg.lstsq(np.array(delayed).T, heard, rcond=None)[0][:, None] * delayed
    return 10 * np.log10(parts.reshape(len(voices), -1, len(heard)).sum(axis=1).var(axis=1))


@pytest.mark.parametrize("name", ["respeaker-usb", "tau-mic", "ambix", "fuma", "uma-16"])
def test_each_of_two_talkers_comes_out_alone(name):
    array = load_array(name).model_copy(update={"channels": None, "stream_channels": None})
    pickup, rng = Pickup(array, 16000), np.random.default_rng(0)
    voices = [np.pad(each, (16000, 0)) for each in VOICES]
    room = StatisticalRoom(0.2, -15)
    audio = pickup.diffuse(80000, rng) * 0.03
    for dry, azimuth in zip(voices, AZIMUTHS, strict=True):
        audio += room.hear(dry, pickup, np.zeros(3), 2 * unit_vector(azimuth, 15), rng)[:, :80000]
    samples, azimuths = separated(audio.T / 30, array)
    for talker, azimuth in enumerate(AZIMUTHS):
        nearest = min(azimuths, key=lambda each: abs(azimuths[each] - azimuth))
        levels_db = shares_db(samples[nearest][32000:64000], [e[32000:64000] for e in voices])
        assert levels_db[talker] - levels_db[1 - talker] > 15
        assert levels_db[talker] == pytest.approx(20 * np.log10(1 / 30), abs=6)


def test_one_microphone_gives_its_own_samples_from_a_second_before_the_onset():
    audio = one_burst(duration_s=10, onset_s=8)[:, :1]
    [samples] = separated(audio + 0.3, array_of([[0, 0, 0]]))[0].values()
    assert not samples[:108000].any()
    heard, played = samples[112000:140000], audio[112000:140000, 0]
    assert np.diff(heard) == pytest.approx(np.diff(played), abs=0.005)  # Only rumble is lost.
    assert abs(heard.mean()) < 0.001


@pytest.mark.parametrize("rate_hz", [16000, 44100])
def test_samples_come_in_order_and_at_most_a_tenth_of_a_second_behind(rate_hz):
    scene = render(SQUARE, [Source(noise_burst(), at, 60) for at in (0.5, 2.9)], 4, DRY)
    audio, size, ends_s = resample_poly(scene, rate_hz, 16000), rate_hz // 100, [0]
    with Listener(array_of(SQUARE), sample_rate_hz=rate_hz, separate=True, doze=True) as listener:
        for start in range(0, len(audio), size):
            listener.process(audio[start : start + size])
            for piece in listener.audio():
                assert piece.id == 1
                assert piece.start_s == pytest.approx(ends_s[-1], abs=1e-4)
                ends_s.append(piece.start_s + len(piece.samples) / 16000)
                assert 0 < (start + size) / rate_hz - ends_s[-1] < 0.1 - listener.block_s
    assert ends_s[-1] > 3.9


def test_cuts_do_not_change_the_samples():
    [whole], [cut] = (separated(one_burst(), array_of(SQUARE), n)[0].values() for n in (10**5, 333))
    assert np.array_equal(whole, cut)


def test_the_audio_goes_on_when_a_microphone_dies():
    audio = render(SQUARE, [Source(VOICES[0], 1, 60)], 5, DRY)
    audio[40000:, 1] = 0
    [samples] = separated(audio, array_of(SQUARE))[0].values()
    assert samples[60000:76000].std() == pytest.approx(audio[60000:76000, 0].std(), rel=0.3)


def test_a_moving_source_keeps_its_level():
    audio = render(SQUARE, [Source(noise_burst(5), 1, 0, speed_deg_s=40)], 6, DRY)
    samples = max(separated(audio, array_of(SQUARE))[0].values(), key=np.std)
    assert samples[64000:88000].std() > 0.6 * audio[64000:88000].std()


def test_no_audio_is_made_unless_asked_for():
    with Listener(array_of(SQUARE), tracks=True) as listener:
        listener.process(one_burst(duration_s=1.5))
        assert listener.tracks()[-1]["tracks"]
        assert not listener.detector.audio
        with pytest.raises(EdgeError, match="separate=True"):
            listener.audio()


@pytest.mark.parametrize(("size", "hop"), [(512, 256), (512, 160), (1024, 256)])
def test_overlap_add_undoes_the_transform(size, hop):
    samples = np.random.default_rng(0).normal(size=8000)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]
    spectrum = np.fft.rfft(frames * np.hanning(size + 1)[:-1])
    inverse = OverlapAdd(FrontEndSettings(fft_samples=size, hop_samples=hop))
    again = np.concatenate([inverse(each) for each in np.array_split(spectrum, 20)])
    assert again == pytest.approx(samples[size - hop : len(frames) * hop], abs=1e-5)


def test_audio_that_is_asked_for_now_and_then_is_that_of_every_block():
    sounds = [Source(noise_burst(4), 1, 0, speed_deg_s=20), Source(noise_burst(seed=1), 2.5, -120)]
    blocks = np.split(render(SQUARE, sounds, 6.4, DRY), 100)
    settings, geometry = FrontEndSettings(), Geometry(array_of(SQUARE))
    stream = SpectrumStream(settings, geometry.array, 16000, BLOCK_FRAMES)
    tracker, compared = Tracker(geometry, settings, 16000), 0
    eager, late = Separator(geometry, settings), Separator(geometry, settings)
    for number, samples in enumerate(blocks):
        [block] = split_blocks(stream.process(samples), tracker.beam.to_phasors)
        tracker.update(block)
        eager.update(block, tracker.sources)
        late.update(block, tracker.sources)
        for track in tracker.sources:
            expected = np.concatenate(eager.audio(track))
            if number % 7 == 0:
                assert np.concatenate(late.audio(track)) == pytest.approx(expected, abs=1e-5)
                compared += 1
    assert compared > 10
