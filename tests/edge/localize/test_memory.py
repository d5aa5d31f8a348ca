"""What has ended is freed at once, and does not wait for the cycle collector."""

import gc

from edge import Listener
from edge.localize.track import Track
from tests.support.events import SQUARE, array_of, one_burst


def test_a_track_is_freed_when_it_ends():
    gc.collect()
    before = sum(isinstance(each, Track) for each in gc.get_objects())
    gc.disable()
    try:
        with Listener(array_of(SQUARE)) as listener:
            assert listener.process(one_burst(duration_s=6)) + listener.flush()
            after = sum(isinstance(each, Track) for each in gc.get_objects())
    finally:
        gc.enable()
    assert after == before
