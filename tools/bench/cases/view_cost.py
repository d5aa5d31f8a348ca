"""CPU of the demo at live pace with the view on: while no page is open, and while one is."""

import json
import time

from websockets.sync.client import connect

from edge.demo.scene import SCENE_S
from tests.support.view import viewing
from tools.bench import Result
from tools.field.rig import cpu_s


def run(scenes: int = 3) -> Result:
    """Both runs play at the same time, so that they meet the same machine."""
    with (
        viewing("--demo") as (unwatched, _),
        viewing("--demo") as (watched, url),
        connect(f"{url.replace('http', 'ws')}/news", proxy=None) as page,
    ):
        while not json.loads(page.recv()).get("events"):
            pass
        runs = {"no_page": unwatched.pid, "one_page": watched.pid}
        before_s = {name: cpu_s(pid) for name, pid in runs.items()}
        began_s, received = time.monotonic(), 0
        while (seconds := time.monotonic() - began_s) < scenes * SCENE_S:
            received += len(page.recv())
        cpu = {name: (cpu_s(pid) - before_s[name]) * 1000 / seconds for name, pid in runs.items()}
    rounded = {name: round(each, 1) for name, each in cpu.items()}
    return {"cpu_ms_per_s": rounded, "page_kb_per_s": round(received / seconds / 1000, 1)}
