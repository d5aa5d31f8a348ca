"""CPU at live pace on the test card, with MQTT and the outbox on, and ODAS's in the same run."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from tools.bench import Result
from tools.field.rig import Scene, background, join_scenes, ms_per_s, open_rig

_WARM_UP_S = 2


def _ms_per_audio_s(scene: Scene, odas: Path | None, seconds: float) -> dict[str, float]:
    with open_rig(scene) as rig, ExitStack() as stack:
        rig.start()
        processes = {"edge_seld": rig.process}
        if odas:
            command = [str(odas.resolve()), "-s", "-c", str(scene.array.with_suffix(".live.cfg"))]
            processes["odas"] = stack.enter_context(
                subprocess.Popen(command, cwd=rig.folder, env=rig.env, stdout=subprocess.DEVNULL)
            )
            stack.callback(processes["odas"].kill)
        time.sleep(_WARM_UP_S)
        return dict(zip(processes, ms_per_s([*processes.values()], seconds), strict=True))


def run(
    scenes: Path,
    odas: Annotated[
        Path | None,
        Option(help="An odaslive program. <array>.live.cfg, among the scenes, must read `mic`."),
    ] = None,
    seconds: float = 80,
) -> Result:
    """Milliseconds of all threads for a second of audio: in the scenes, and in their background."""
    busy = join_scenes(scenes)
    rooms = {"busy": busy, "quiet": busy._replace(audio=background(busy, 40))}
    return {name: _ms_per_audio_s(scene, odas, seconds) for name, scene in rooms.items()}
