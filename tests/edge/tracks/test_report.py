import json

import numpy as np

from edge import Listener
from tests.support.events import MILD, SQUARE, array_of, one_burst
from tests.support.voice import voice
from tools.scenes import Source, render

TURNS = [(1, 20), (3, 80), (5.1, -110), (7.2, 20), (9.3, -110), (14, 80)]  # Onset and azimuth.


def test_each_talker_keeps_an_id_and_is_the_most_active_in_their_turn():
    sources = [Source(voice(2, seed=n), at, azimuth) for n, (at, azimuth) in enumerate(TURNS)]
    with Listener(array_of(SQUARE), tracks=True) as listener:
        listener.process(render(SQUARE, sources, 16, MILD))
        blocks = listener.tracks()
    assert [each["t"] for each in blocks] == [round(0.064 * n, 3) for n in range(1, 251)]
    assert json.loads(json.dumps(blocks, allow_nan=False)) == blocks
    ids = {}
    for at, azimuth in TURNS:
        during = [each["tracks"] for each in blocks if at + 0.6 < each["t"] < at + 2]
        assert all(abs(first["azimuth"] - azimuth) < 15 for first, *_ in during)
        assert np.mean([first["activity"] for first, *_ in during]) > 0.6
        assert np.mean([sum(each["activity"] for each in rest) for _, *rest in during]) < 0.1
        ids.setdefault(azimuth, set()).update(first["id"] for first, *_ in during)
    assert sorted(map(len, ids.values())) == [1, 1, 1]
    assert len(set.union(*ids.values())) == 3


def test_an_id_outlasts_a_pause_of_minutes_but_not_of_hours():
    ids = []
    with Listener(array_of(SQUARE), tracks=True) as listener:
        for pause_s in (600, 7200, 0):
            listener.process(one_burst(duration_s=1.6))
            ids.append(listener.tracks()[-1]["tracks"][0]["id"])
            listener.skip(pause_s * 16000)
    assert ids == [1, 1, 2]


def test_one_microphone_has_activity_and_no_angles():
    with Listener(array_of([[0, 0, 0]]), tracks=True) as listener:
        listener.process(one_burst(duration_s=1.6)[:, 0])
        [track] = listener.tracks()[-1]["tracks"]
    assert list(track) == ["id", "azimuth", "elevation", "activity", "label"]
    assert (track["azimuth"], track["elevation"], track["activity"] > 0.5) == (None, None, True)
