"""Positions from three real pipelines 200 m apart, through mosquitto and edge-hub."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from edge.hub.position import PositionMessage
from tests.support.broker import Mosquitto, parsed
from tests.support.site import NOON_S, PLACES_M, Devices, running_hub, status
from tools.bench import Result
from tools.bench.site_scenes import HEADINGS_DEG, hear_scene, read_sounds
from tools.bench.site_scores import score_positions

_SLOTS = 10  # In each scene.
_SCENES_APART_S = 1000


def run(sounds: Path, scenes: int = 10, seed: int = 0) -> Result:
    """SOUNDS holds <class>/<clip>. Each scene has ten sounds, or ten pairs of sounds.

    The scenes are dated far apart, and their messages are sent side by side at live pace.
    """
    classes, result = read_sounds(sounds), {}
    for at_once, name in enumerate(("one_source", "two_sources"), 1):
        played, messages = [], []
        for number in range(scenes):
            start_s = NOON_S + number * _SCENES_APART_S
            scene = hear_scene(
                classes, _SLOTS, at_once, start_s, 1000 * seed + 2 * number + at_once
            )
            played += [each._replace(time_s=start_s + each.time_s) for each in scene.sounds]
            messages += [dict(each) for each in scene.messages]
        result[name] = score_positions(played, _through_a_hub(messages))
    return result


def _through_a_hub(messages: list[dict]) -> list[PositionMessage]:
    with tempfile.TemporaryDirectory() as folder, closing(Mosquitto(Path(folder))) as broker:
        broker.start()
        positions = broker.subscribe("edge-hub/positions")
        with closing(Devices(broker)) as devices, running_hub(broker, Path(folder)):
            devices.announce(
                {name: status(at, heading_deg=HEADINGS_DEG[name]) for name, at in PLACES_M.items()}
            )
            began_s = time.monotonic()
            for message in sorted(messages, key=lambda each: each["t"]):
                time.sleep(max(0, began_s + message["t"] - time.monotonic()))
                devices.send([message], wait=False)
            time.sleep(3)
        return parsed(positions)
